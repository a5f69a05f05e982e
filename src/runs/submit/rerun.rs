//! Running a run's stored tests again.

use std::{
    collections::{BTreeSet, HashSet},
    mem::take,
    sync::Arc,
};

use super::{SubmitError, must_have_ended, planning::PlanError, request};
use crate::{
    document::{Document, Format},
    model::{
        MAX_PAGE, Place, Plan, ReasonCode, RerunFilter, RerunRequest, Run, RunId, TestSummary,
        Verdict,
    },
    runs::{Planner, Runs},
    store::StoreError,
    switcloud::RunSecrets,
    text::{join, plural},
};

pub const STOPS_AT_FAIL: &str =
    "like the first run, this one stops at the first FAIL; --no-fail-fast prevents that";

pub struct RerunChoices {
    pub has_failed: bool,
    pub has_unfinished: bool,
    /// Whether the first run stopped at its first FAIL, as a new one will unless it is told
    /// otherwise.
    pub fail_fast: bool,
}

impl Runs {
    /// `json` is a [`RerunRequest`].
    pub async fn rerun(
        self: &Arc<Self>,
        old: &Run,
        json: &str,
        idempotency_key: Option<String>,
    ) -> Result<RunId, SubmitError> {
        let request = read(json)?;
        let mut plan = self.stored_plan(old).await?;
        let mut warnings = Vec::new();
        if !request.only.is_empty() {
            let verdicts = [Verdict::Fail, Verdict::NonConclusive, Verdict::NotRun];
            let others = self
                .store
                .summaries(old.id, &verdicts, 0, old.tests as usize)
                .await?
                .items;
            let is_wanted =
                |test: &&TestSummary| kind(test).is_some_and(|kind| request.only.contains(&kind));
            let wanted: HashSet<_> = others
                .iter()
                .filter(is_wanted)
                .map(|test| test.index)
                .collect();
            let indexed = plan.tests.into_iter().zip(0..);
            plan.tests = indexed
                .filter(|(_, index)| wanted.contains(index))
                .map(|(test, _)| test)
                .collect();
            if old.counts.fail > 0 && !request.only.contains(&RerunFilter::Failed) {
                warnings.push(format!(
                    "this leaves out {} of run {1}; `swittest resume {1}` gives the verdict of the whole",
                    plural(old.counts.fail as usize, "FAIL"),
                    old.id.short()
                ));
            }
        }
        if let left_out @ 1.. = plan
            .tests
            .extract_if(.., |test| test.definition.has_own_payment_id())
            .count()
        {
            warnings.push(format!(
                "left out {} with a payment_id of your own, which is never sent twice",
                plural(left_out, "test")
            ));
        }
        if plan.tests.is_empty() {
            let none = format!("run {} has no such test to run again", old.id);
            return Err(SubmitError::NothingToRun(join(
                [none].into_iter().chain(warnings),
                ": ",
            )));
        }
        // The labels and capabilities that a pool gave the first run do not describe the terminals
        // of another place.
        if let Some(pool) = old
            .pool
            .as_ref()
            .and_then(|name| self.engine.lab.pools.get(name))
        {
            plan.labels
                .retain(|name, value| pool.labels.get(name) != Some(value));
            plan.options
                .ics
                .take_if(|ics| request.poi_id.is_none() && pool.ics.as_ref() == Some(ics));
        }
        let is_partial =
            old.is_partial || !request.only.is_empty() || plan.tests.len() < old.tests as usize;
        let plan = Plan {
            rerun_of: Some(old.id),
            is_partial,
            warnings,
            ..plan
        };
        self.enqueue(idempotency_key, |planner| {
            Ok((planner.amend(plan, request)?, RunSecrets::default()))
        })
        .await
    }

    /// Returns what can be run again of a run that has ended, or `None` if nothing can.
    pub async fn rerun_choices(&self, run: &Run) -> Result<Option<RerunChoices>, StoreError> {
        match self.read_rerun_choices(run).await {
            Err(error) if error.is_damage() => Ok(None),
            other => other,
        }
    }

    async fn read_rerun_choices(&self, run: &Run) -> Result<Option<RerunChoices>, StoreError> {
        let has_place = run
            .pool
            .as_ref()
            .is_none_or(|pool| self.engine.lab.pools.contains_key(pool));
        let Some(options) = self
            .store
            .options(run.id)
            .await?
            .filter(|options| has_place && !options.own_credentials)
        else {
            return Ok(None);
        };
        let has_any = async |verdicts: &[Verdict], is_wanted: fn(&TestSummary) -> bool| {
            let mut first = 0;
            loop {
                let tests = self
                    .store
                    .summaries(run.id, verdicts, first, MAX_PAGE)
                    .await?
                    .items;
                let Some(last) = tests.last() else {
                    return Ok::<_, StoreError>(false);
                };
                first = last.index + 1;
                for test in tests.iter().filter(|test| is_wanted(test)) {
                    let planned = self
                        .store
                        .planned_tests(run.id, test.index..test.index + 1)
                        .await?;
                    if planned
                        .iter()
                        .any(|test| !test.definition.has_own_payment_id())
                    {
                        return Ok(true);
                    }
                }
            }
        };
        if !has_any(&[], |_| true).await? {
            return Ok(None);
        }
        Ok(Some(RerunChoices {
            has_failed: has_any(&[Verdict::Fail], |_| true).await?,
            has_unfinished: has_any(&[Verdict::NonConclusive, Verdict::NotRun], |test| {
                kind(test).is_some()
            })
            .await?,
            fail_fast: options.fail_fast,
        }))
    }

    /// Returns what a run was asked to do, as the plan of a new run.
    pub(super) async fn stored_plan(&self, old: &Run) -> Result<Plan, SubmitError> {
        must_have_ended(old)?;
        let conflict = |why: &str| SubmitError::Conflict(format!("run {} {why}", old.id));
        match self.store.plan(old).await? {
            // A page's expectations are on the page, so without it a row could pass unjudged.
            None => Err(conflict(
                "is a wiki session or a rejudging; run the page or the suite itself again",
            )),
            Some(plan) if plan.options.own_credentials => Err(conflict(
                "came with credentials, which are never stored; submit it again",
            )),
            Some(plan) => Ok(Plan {
                rerun_of: None,
                resume_of: None,
                carried: BTreeSet::new(),
                warnings: Vec::new(),
                tests: self.store.planned_tests(old.id, 0..old.tests).await?,
                ..plan
            }),
        }
    }
}

pub fn read(json: &str) -> Result<RerunRequest, PlanError> {
    let document = Document::parse(
        if json.trim().is_empty() { "{}" } else { json },
        Format::Json,
    )
    .map_err(PlanError::NotJson)?;
    let request: RerunRequest = document.read()?;
    if request.poi_id.is_some() && request.pool.is_some() {
        return Err(PlanError::Unsuitable(request::ONE_PLACE.to_owned()));
    }
    let waivers = request.waivers.as_deref().unwrap_or_default();
    Ok(document
        .locate(request::common_violations(
            &request.labels,
            request.retries,
            waivers,
        ))
        .or(request)?)
}

pub fn kind(test: &TestSummary) -> Option<RerunFilter> {
    match (test.verdict?, test.reason.as_ref()?.code) {
        (_, ReasonCode::NotApplicable) => None,
        (Verdict::Fail, _) => Some(RerunFilter::Failed),
        _ => Some(RerunFilter::Unfinished),
    }
}

impl Planner {
    /// Applies what a request changes in a stored plan.
    pub(super) fn amend(&self, mut plan: Plan, request: RerunRequest) -> Result<Plan, PlanError> {
        let RerunRequest {
            poi_id,
            pool,
            labels,
            waivers,
            priority,
            retries,
            fail_fast,
            step,
            only: _,
        } = request;
        let options = &mut plan.options;
        if options.keep_card_data {
            self.may_keep_card_data()?;
        }
        if options.fail_fast && fail_fast.is_none() {
            plan.warnings.push(STOPS_AT_FAIL.to_owned());
        }
        options.priority = priority.unwrap_or(options.priority);
        options.retries = retries.unwrap_or(options.retries);
        options.fail_fast = fail_fast.unwrap_or(options.fail_fast);
        options.step = step.unwrap_or(options.step);
        let waivers = waivers.unwrap_or_else(|| take(&mut options.waivers).into_written());
        plan.place = poi_id
            .map(Place::Poi)
            .or(pool.map(Place::Pool))
            .unwrap_or(plan.place);
        plan.labels.extend(labels);
        self.fit_to_place(plan, waivers)
    }
}
