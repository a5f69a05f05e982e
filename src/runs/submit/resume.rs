//! Finishing a run that was cut short, as a new run that carries over the results that the first
//! one has.

use std::{
    collections::{BTreeMap, HashMap},
    pin::pin,
    sync::Arc,
};

use futures_util::TryStreamExt;

use super::{SubmitError, planning::PlanError, rerun};
use crate::{
    model::{
        Capabilities, Plan, Reason, ReasonCode, RerunFilter, RerunRequest, Run, RunEvent, RunId,
        TestResult, TestSummary,
    },
    runs::{
        Runs,
        cluster::placement,
        execute::{activity::Activity, closing, outline::RunOutline},
    },
    store::{NewRun, Ownership},
    switcloud::RunSecrets,
};

const EVENTS_PER_COMMIT: u64 = 200;

impl Runs {
    /// `json` is a [`RerunRequest`]. Returns when the results have been carried over.
    pub async fn resume(
        self: &Arc<Self>,
        old: Run,
        json: &str,
        idempotency_key: Option<String>,
    ) -> Result<RunId, SubmitError> {
        if let Some(first) = self.run_with_key(idempotency_key.as_deref()).await? {
            return Ok(first);
        }
        let (request, plan) = (rerun::read(json)?, self.stored_plan(&old).await?);
        if !request.only.is_empty() {
            return Err(PlanError::Unsuitable("`only` goes with a rerun".to_owned()).into());
        }
        self.check_labels(&old, &request)?;
        self.check_capabilities(&old, &plan, &request)?;
        if let Some(damage) = self.store.find_damage(&old).await? {
            return Err(SubmitError::Conflict(format!(
                "{damage}, so its results cannot be carried over; use `rerun`"
            )));
        }
        let results = self
            .store
            .summaries(old.id, &[], 0, old.tests as usize)
            .await?
            .items;
        let is_carried = |test: &&TestSummary| {
            has_final_result(test)
                || plan.tests[test.index as usize]
                    .definition
                    .has_own_payment_id()
        };
        let carried = results
            .iter()
            .filter(is_carried)
            .map(|test| test.index)
            .collect();
        // Whatever the first run left out, the new one leaves out too.
        let warnings = old
            .warnings
            .iter()
            .filter(|warning| *warning != rerun::STOPS_AT_FAIL)
            .cloned()
            .collect();
        let (runs, plan) = (
            self.clone(),
            Plan {
                resume_of: Some(old.id),
                carried,
                warnings,
                ..plan
            },
        );
        self.detached(async move {
            runs.store_resumed(old, plan, request, idempotency_key)
                .await
        })
        .await
    }

    /// The new run's labels describe the carried results too, so none of them may change.
    fn check_labels(&self, old: &Run, request: &RerunRequest) -> Result<(), PlanError> {
        let pool = request
            .pool
            .as_ref()
            .and_then(|name| self.engine.lab.pools.get(name));
        let mut labels: BTreeMap<_, _> = pool.iter().flat_map(|pool| &pool.labels).collect();
        labels.extend(&request.labels);
        let changed = old
            .labels
            .iter()
            .find(|(name, value)| labels.get(name).is_some_and(|new| new != value));
        match changed {
            Some((name, value)) => Err(PlanError::Unsuitable(format!(
                "the results that are carried over were made under {name}={value}, so that label cannot change; use `rerun`"
            ))),
            None => Ok(()),
        }
    }

    /// A test that did not apply is carried over, so it must not apply on another pool either.
    fn check_capabilities(
        &self,
        old: &Run,
        plan: &Plan,
        request: &RerunRequest,
    ) -> Result<(), PlanError> {
        let other_pool = request
            .pool
            .as_ref()
            .filter(|name| old.pool.as_ref() != Some(name));
        let pool = other_pool.and_then(|name| self.engine.lab.pools.get(name));
        let before = Capabilities(plan.options.ics.as_deref().unwrap_or_default());
        let mut offered = pool.into_iter().flat_map(|pool| pool.ics.iter().flatten());
        match offered.find(|name| !before.has(name)) {
            Some(name) if old.not_applicable > 0 => Err(PlanError::Unsuitable(format!(
                "the first run left tests out for a terminal without `{name}`, which that pool has; use `rerun`"
            ))),
            _ => Ok(()),
        }
    }

    async fn store_resumed(
        self: &Arc<Self>,
        old: Run,
        plan: Plan,
        request: RerunRequest,
        idempotency_key: Option<String>,
    ) -> Result<RunId, SubmitError> {
        let prepare = move |runs: &Self| {
            let plan = runs.planner.amend(plan, request)?;
            let ownership = placement::ownership(&plan, &runs.engine.lab, &runs.store)
                .map_err(PlanError::Unsuitable)?;
            // No other daemon may take a test of the run until it is known which ones are left.
            Ok((
                NewRun::new(&plan, idempotency_key, Ownership::OneDaemon),
                plan,
                ownership,
            ))
        };
        let (new, plan, ownership) = self.prepare(prepare).await?;
        let activity = self.activate(new.id).expect("the ID is new");
        let id = self.store.create(new).await?;
        if id != activity.id {
            return Ok(id);
        }
        if let Err(reason) = self
            .guard(id, self.carry_over(&old, &plan, &activity, ownership))
            .await
            .flatten()
        {
            closing::end_early(&self.store, id, &reason).await;
            return Err(SubmitError::Conflict(format!(
                "run {id} was ended, since it could not take the results of run {}: {}",
                old.id, reason.message
            )));
        }
        if plan.carried.len() < plan.tests.len() {
            self.launch_active(
                activity,
                RunOutline::of(plan),
                RunSecrets::default(),
                ownership,
            );
        }
        Ok(id)
    }

    /// Copies the events of the carried tests, and holds each FAIL against the new run's waivers.
    async fn carry_over(
        &self,
        old: &Run,
        plan: &Plan,
        new: &Activity,
        ownership: Ownership,
    ) -> Result<(), Reason> {
        let (journal, mut under_way) = (self.store.journal(new.id), HashMap::new());
        let mut events = pin!(self.store.follow(old, 0));
        while let Some(event) = events.try_next().await? {
            if event.seq % EVENTS_PER_COMMIT == 0 {
                journal.flush().await;
            }
            let mut event = event.what;
            // Only damage gives an objection to a run that has a plan.
            if let RunEvent::Objection { message } = event {
                return Err(ReasonCode::Damaged.because(message));
            }
            let Some(attempt) = event
                .attempt()
                .filter(|attempt| plan.carried.contains(&attempt.test))
            else {
                continue;
            };
            let result = TestResult::gather(&mut under_way, event.clone());
            match &mut event {
                RunEvent::PaymentHeld { .. } => continue,
                // A prompt would ask a person for a card that is not needed.
                RunEvent::PaymentStarted { prompt, .. } => *prompt = None,
                RunEvent::TestEnded {
                    waiver,
                    carried_from,
                    retried: false,
                    ..
                } => {
                    let waivers = plan
                        .options
                        .waivers
                        .for_test(&plan.tests[attempt.test as usize]);
                    *waiver = result.and_then(|result| waivers.covering_result(&result));
                    carried_from.get_or_insert(old.id);
                }
                _ => {}
            }
            journal.record_copy(event);
        }
        journal.flush().await;
        let carried = self.store.run(new.id).await?.map_or(0, |run| run.carried);
        if (carried as usize) < plan.carried.len() {
            let why = format!(
                "only {carried} of {} results are in its events",
                plan.carried.len()
            );
            return Err(ReasonCode::Exception.because(why));
        }
        if ownership == Ownership::Shared {
            self.store.share(new.id).await?;
        }
        Ok(())
    }
}

/// A contradiction is something that the terminal did, so making the payment again must not replace
/// it with a PASS.
fn has_final_result(test: &TestSummary) -> bool {
    let is_contradiction = test
        .reason
        .as_ref()
        .is_some_and(|reason| reason.code == ReasonCode::Contradiction);
    let is_unfinished = rerun::kind(test) == Some(RerunFilter::Unfinished);
    is_contradiction || test.verdict.is_some() && !is_unfinished
}
