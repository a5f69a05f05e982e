//! Running a run's stored tests again.

use std::{collections::HashSet, sync::Arc};

use super::{SubmitError, must_have_ended, planning::PlanError, request};
use crate::{
    document::{Document, Format},
    model::{
        Place, Plan, ReasonCode, RerunFilter, RerunRequest, Run, RunId, RunOptions, TestSummary, Verdict,
    },
    runs::Runs,
    switcloud::RunSecrets,
    text::{join, plural},
};

impl Runs {
    /// `json` is a [`RerunRequest`].
    pub async fn rerun(self: &Arc<Self>, old: &Run, json: &str) -> Result<RunId, SubmitError> {
        let request = read(json)?;
        must_have_ended(old)?;
        let conflict = |why: &str| SubmitError::Conflict(format!("run {} {why}", old.id));
        let plan = self.store.plan(old).await?;
        // A page's expectations are on the page, so without it a row could pass unjudged.
        let mut plan = plan.ok_or_else(|| {
            conflict("is a wiki session or a rejudging; run the page or the suite itself again")
        })?;
        if plan.options.own_credentials {
            return Err(conflict("came with credentials, which are never stored; submit it again"));
        }

        if !request.only.is_empty() {
            let verdicts = [Verdict::Fail, Verdict::NonConclusive, Verdict::NotRun];
            let others = self.store.summaries(old.id, &verdicts, 0, old.tests as usize).await?.items;
            let is_wanted = |test: &&TestSummary| kind(test).is_some_and(|kind| request.only.contains(&kind));
            let wanted: HashSet<_> = others.iter().filter(is_wanted).map(|test| test.index).collect();
            plan.tests = plan
                .tests
                .into_iter()
                .zip(0..)
                .filter(|(_, index)| wanted.contains(index))
                .map(|(test, _)| test)
                .collect();
        }
        let left_out = plan.tests.extract_if(.., |test| test.definition.has_own_payment_id()).count();
        let warning = (left_out > 0).then(|| {
            format!(
                "left out {} with a payment_id of your own, which is never sent twice",
                plural(left_out, "test")
            )
        });
        if plan.tests.is_empty() {
            let none = format!("run {} has no such test to run again", old.id);
            return Err(SubmitError::NothingToRun(join([none].into_iter().chain(warning), ": ")));
        }
        // The labels and capabilities that a pool gave the first run do not describe the terminals of another
        // place.
        if let Some(pool) = old.pool.as_ref().and_then(|name| self.engine.lab.pools.get(name)) {
            plan.labels.retain(|name, value| pool.labels.get(name) != Some(value));
            plan.options.ics.take_if(|ics| request.poi_id.is_none() && pool.ics.as_ref() == Some(ics));
        }
        let plan = amended(
            Plan { rerun_of: Some(old.id), warnings: warning.into_iter().collect(), ..plan },
            request,
        );
        self.enqueue(None, |planner| {
            if plan.options.keep_card_data {
                planner.may_keep_card_data()?;
            }
            Ok((planner.fit_to_place(plan)?, RunSecrets::default()))
        })
        .await
    }
}

fn read(json: &str) -> Result<RerunRequest, PlanError> {
    let document = Document::parse(if json.trim().is_empty() { "{}" } else { json }, Format::Json)
        .map_err(PlanError::NotJson)?;
    let request: RerunRequest = document.read()?;
    if request.poi_id.is_some() && request.pool.is_some() {
        return Err(PlanError::Unsuitable(request::ONE_PLACE.to_owned()));
    }
    Ok(document.locate(request::common_violations(&request.labels, request.retries)).or(request)?)
}

fn kind(test: &TestSummary) -> Option<RerunFilter> {
    match (test.verdict?, test.reason.as_ref()?.code) {
        (_, ReasonCode::NotApplicable) => None,
        (Verdict::Fail, _) => Some(RerunFilter::Failed),
        _ => Some(RerunFilter::Unfinished),
    }
}

fn amended(plan: Plan, request: RerunRequest) -> Plan {
    let RerunRequest { poi_id, pool, labels, priority, retries, fail_fast, step, only: _ } = request;
    let options = RunOptions {
        priority: priority.unwrap_or(plan.options.priority),
        retries: retries.unwrap_or(plan.options.retries),
        fail_fast: fail_fast.unwrap_or(plan.options.fail_fast),
        step: step.unwrap_or(plan.options.step),
        ..plan.options
    };
    let place = poi_id.map(Place::Poi).or(pool.map(Place::Pool)).unwrap_or(plan.place);
    Plan { place, options, labels: plan.labels.into_iter().chain(labels).collect(), ..plan }
}
