//! Running a run's stored tests again.

use std::{collections::HashSet, mem::take};

use crate::{
    document::{Document, Format},
    model::{
        MAX_PAGE, Plan, ReasonCode, RerunFilter, RerunRequest, Run, RunOrigin, TestSummary, Verdict,
    },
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
    let mut warnings = Vec::new();
    if !request.only.is_empty() {
        let wanted = indexes_of(&runner.store, old, &request.only).await?;
        for (index, test) in (0..).zip(take(&mut plan.tests)) {
            if wanted.contains(&index) {
                plan.tests.push(test);
            }
        }
        if old.counts.fail > 0 && !request.only.contains(&RerunFilter::Failed) {
            let fails = plural(old.counts.fail as usize, "FAIL");
            let run = old.id.short();
            warnings.push(format!(
                "this leaves out {fails} of run {run}; \
                 `swittest resume {run}` gives the verdict of the whole"
            ));
        }
    }
    let with_own_id = plan
        .tests
        .extract_if(.., |test| test.definition.has_own_payment_id())
        .count();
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
    let is_wanted = |test: &&TestSummary| kind(test).is_some_and(|kind| kinds.contains(&kind));
    Ok(tests
        .items
        .iter()
        .filter(is_wanted)
        .map(|test| test.index)
        .collect())
}

/// Returns the filter that selects this test, if one does.
pub fn kind(test: &TestSummary) -> Option<RerunFilter> {
    if test.reason.as_ref()?.code == ReasonCode::NotApplicable {
        return None;
    }
    match test.verdict? {
        Verdict::Fail => Some(RerunFilter::Failed),
        _ => Some(RerunFilter::Unfinished),
    }
}

pub struct RerunChoices {
    pub has_failed: bool,
    pub has_unfinished: bool,
    /// Whether the first run stopped at its first FAIL, as a new one will unless it is told
    /// otherwise.
    pub fail_fast: bool,
}

impl RerunChoices {
    pub(in crate::runs) async fn read(
        runner: &Runner,
        run: &Run,
    ) -> Result<Option<Self>, StoreError> {
        let store = &runner.store;
        let Some(options) = store.runs.options(run.id).await? else {
            return Ok(None);
        };
        let pools = &runner.engine.lab.pools;
        let has_place = run
            .pool
            .as_ref()
            .is_none_or(|pool| pools.contains_key(pool));
        if !has_place || options.own_credentials || !can_repeat_any(store, run, None).await? {
            return Ok(None);
        }
        Ok(Some(Self {
            has_failed: can_repeat_any(store, run, Some(RerunFilter::Failed)).await?,
            has_unfinished: can_repeat_any(store, run, Some(RerunFilter::Unfinished)).await?,
            fail_fast: options.fail_fast,
        }))
    }
}

/// Whether the filter selects a test that may be sent again.
async fn can_repeat_any(
    store: &Store,
    run: &Run,
    filter: Option<RerunFilter>,
) -> Result<bool, StoreError> {
    let verdicts: &[Verdict] = match filter {
        None => &[],
        Some(RerunFilter::Failed) => &[Verdict::Fail],
        Some(RerunFilter::Unfinished) => &[Verdict::NonConclusive, Verdict::NotRun],
    };
    let mut first = 0;
    loop {
        let tests = store
            .results
            .summaries(run.id, verdicts, first, MAX_PAGE)
            .await?
            .items;
        let Some(last) = tests.last() else {
            return Ok(false);
        };
        first = last.index + 1;
        for test in tests
            .iter()
            .filter(|test| filter.is_none() || kind(test) == filter)
        {
            let planned = store
                .planned
                .read(run.id, test.index..test.index + 1)
                .await?;
            if planned
                .iter()
                .any(|test| !test.definition.has_own_payment_id())
            {
                return Ok(true);
            }
        }
    }
}
