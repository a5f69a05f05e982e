//! Running a run's stored tests again.

use std::{collections::HashSet, mem::take};

use crate::{
    document::{Document, Format},
    model::{Plan, RerunFilter, RerunRequest, Run, RunOrigin, SuiteNumbers, TestSummary, Verdict},
    runs::{
        error::{PlanError, SubmitError, must_have_ended},
        plan::request,
        runner::Runner,
    },
    store::{Store, StoreError},
    text::plural,
};

pub fn read_request(json: &str) -> Result<RerunRequest, PlanError> {
    let json = if json.trim().is_empty() { "{}" } else { json };
    let document = Document::parse(json, Format::Json).map_err(PlanError::NotJson)?;
    let request: RerunRequest = document.read()?;
    if request.poi_id.is_some() && request.pool.is_some() {
        return Err(PlanError::Unsuitable(request::ONE_PLACE.to_owned()));
    }
    let waivers = request.waivers.as_deref().unwrap_or_default();
    let violations = request::common_violations(&request.labels, request.retries, waivers);
    Ok(document.locate(violations).or(request)?)
}

/// Returns the old run's plan, with the tests that the request asks for.
pub async fn plan(runner: &Runner, old: &Run, request: &RerunRequest) -> Result<Plan, SubmitError> {
    let mut plan = stored_plan(&runner.store, old).await?;
    let mut tests = Vec::from_iter((0..).zip(take(&mut plan.tests)));
    let mut warnings = Vec::new();
    if !request.only.is_empty() {
        let wanted = indexes_of(&runner.store, old, &request.only).await?;
        tests.retain(|(index, _)| wanted.contains(index));
    }
    let with_own_id = tests
        .extract_if(.., |(_, test)| test.definition.has_own_payment_id())
        .count();
    if tests.len() < old.tests as usize {
        let numbers = runner.store.results.suite_numbers(old).await?;
        plan.suite_indexes = Vec::from_iter(tests.iter().flat_map(|(index, _)| numbers.of(*index)));
    }
    plan.tests = tests.into_iter().map(|(_, test)| test).collect();
    if with_own_id > 0 {
        let tests = plural(with_own_id, "test");
        warnings.push(format!(
            "left out {tests} with a payment_id of your own, which is never sent twice"
        ));
    }
    if plan.tests.is_empty() {
        warnings.insert(0, format!("run {} has no such test to run again", old.id));
        return Err(SubmitError::NothingToRun(warnings.join(": ")));
    }
    if !request.only.is_empty() {
        warnings.extend(left_out_failures(old, &request.only));
    }
    if old.is_partial && !old.is_exploration {
        let run = old.id.short();
        warnings.push(format!(
            "run {run} had only some of the tests of an earlier run"
        ));
    }
    // The labels and capabilities that a pool gave the first run do not describe the terminals of
    // another place.
    if let Some(pool) = old
        .pool
        .as_ref()
        .and_then(|name| runner.engine.lab.pools.get(name))
    {
        plan.heading
            .labels
            .retain(|name, value| pool.labels.get(name) != Some(value));
        if request.poi_id.is_none() && plan.options.ics == pool.ics {
            plan.options.ics = None;
        }
    }
    plan.heading.origin = RunOrigin::Rerun(old.id);
    plan.heading.is_partial |= !request.only.is_empty() || with_own_id > 0;
    plan.heading.warnings = warnings;
    Ok(plan)
}

/// Says so if the rerun could pass although the first run has failures.
fn left_out_failures(old: &Run, only: &[RerunFilter]) -> Option<String> {
    let run = old.id.short();
    let left_out = if only.contains(&RerunFilter::Failed) {
        old.waived
    } else if only.contains(&RerunFilter::New) {
        old.counts.fail.saturating_sub(old.new)
    } else {
        old.counts.fail
    };
    if left_out == 0 {
        return None;
    }
    let mut warning = format!(
        "this leaves out {} of run {run}",
        plural(left_out as usize, "FAIL")
    );
    if only == [RerunFilter::Unfinished] {
        warning += &format!("; `swittest resume {run}` gives the verdict of the whole");
    }
    Some(warning)
}

/// Returns what a run was asked to do, with its tests.
pub async fn stored_plan(store: &Store, old: &Run) -> Result<Plan, SubmitError> {
    must_have_ended(old)?;
    let conflict = |why: &str| SubmitError::Conflict(format!("run {} {why}", old.id));
    // A page's expectations are on the page, so without it a row could pass unjudged.
    let Some(mut plan) = store.runs.plan(old).await? else {
        return Err(conflict(
            "is a wiki session or a rejudging; run the page or the suite itself again",
        ));
    };
    if plan.options.own_credentials {
        return Err(conflict(
            "came with credentials, which are never stored; submit it again",
        ));
    }
    plan.tests = store.planned.read(old.id, 0..old.tests).await?;
    if let SuiteNumbers::Listed(numbers) = store.results.suite_numbers(old).await? {
        plan.suite_indexes = numbers;
    }
    Ok(plan)
}

async fn indexes_of(
    store: &Store,
    run: &Run,
    kinds: &[RerunFilter],
) -> Result<HashSet<u32>, StoreError> {
    let verdicts = [Verdict::Fail, Verdict::NonConclusive, Verdict::NotRun];
    let tests = store
        .results
        .summaries(run.id, &verdicts, 0, run.tests as usize)
        .await?;
    let is_wanted = |test: &&TestSummary| kinds.iter().any(|kind| kind.selects(test));
    Ok(tests
        .items
        .iter()
        .filter(is_wanted)
        .map(|test| test.index)
        .collect())
}
