//! The task that carries out one run.

use std::{collections::BTreeSet, sync::Arc};

use tracing::{Instrument, field};

use super::{Runs, activity::Activity, closing, pool::Spread, verdicts};
use crate::{
    engine::{Crew, Gate, Station, Terms},
    lab::{Lease, Rank},
    model::{Place, Plan, PlannedTest, PoiId, Reason, ReasonCode, RunEvent, RunId, Step},
    store::{Prospect, RunJournal},
    switcloud::RunSecrets,
};

/// Why a run's task ends before the run does.
pub(super) enum Cut {
    /// The tests that are left get this reason.
    Short(Reason),
    /// The daemon is stopping, and another or the next takes the run up.
    Left,
    /// The run has not started, and its bench is at another daemon.
    Elsewhere,
}

impl Cut {
    pub fn before_start(reason: Reason, terms: &Terms) -> Self {
        match reason.code {
            ReasonCode::Interrupted if !terms.options.own_credentials => Self::Left,
            _ => Self::Short(reason),
        }
    }
}

/// Where a run stands in line.
enum Line {
    Poi(PoiId, Lease),
    Pool { name: String, rank: Rank, is_shared: bool },
}

impl Runs {
    /// Puts a stored run in the queue for its benches. Only for work that is in a term.
    pub(super) fn launch(self: &Arc<Self>, id: RunId, plan: Plan, secrets: RunSecrets, is_shared: bool) {
        let Some(activity) = self.activate(id) else { return };
        let Plan { suite, place, options, tests, .. } = plan;
        let span =
            tracing::error_span!(parent: None, "run", run = %id, poi_id = field::Empty, pool = field::Empty);
        let rank = Rank::now(options.priority);
        let terms = Terms {
            gate: options.step.then(|| Arc::new(Gate::new(self.store.clone(), id))),
            is_pooled: matches!(place, Place::Pool(_)),
            ..Terms::new(options, self.engine.switcloud.tenancy(id, secrets), activity.halt.clone())
        };
        let line = match place {
            Place::Poi(poi) => {
                span.record("poi_id", poi.as_str());
                let benches: BTreeSet<_> = tests.iter().flat_map(|test| test.benches(&poi)).collect();
                Line::Poi(poi, self.engine.lab.lease(id, rank, &benches))
            }
            Place::Pool(name) => {
                span.record("pool", &name);
                Line::Pool { name, rank, is_shared }
            }
        };
        span.in_scope(|| tracing::info!(tests = tests.len(), suite, "queued"));
        let runs = self.clone();
        let task = async move { runs.supervise(id, tests, terms, line, activity).await };
        self.tasks.spawn(self.store.in_term(task.instrument(span)));
    }

    /// Sees to it that the run ends, or goes to another daemon, however its work does.
    async fn supervise(
        &self,
        id: RunId,
        tests: Vec<PlannedTest>,
        terms: Terms,
        line: Line,
        activity: Activity,
    ) {
        let (journal, is_shared) =
            (self.store.journal(id), matches!(line, Line::Pool { is_shared: true, .. }));
        let work = async {
            match line {
                Line::Poi(poi, lease) => self.carry_out(&poi, lease, &tests, &terms, &journal).await,
                Line::Pool { name, rank, .. } => {
                    Box::pin(Spread::new(self, id, &name, rank, &tests, &terms, is_shared).run()).await
                }
            }
        };
        let outcome = self.guard(id, work).await.map_err(Cut::Short).flatten();
        let outcome = journal.try_flush().await.map_err(|refused| Cut::Short(refused.into())).and(outcome);
        match &outcome {
            Ok(()) => tracing::info!("ended"),
            Err(Cut::Short(reason)) if is_shared && reason.code == ReasonCode::Interrupted => {}
            Err(Cut::Short(reason)) => closing::end_early(&self.store, id, reason).await,
            Err(Cut::Left | Cut::Elsewhere) => {}
        }
        if is_shared && let Err(error) = self.store.attend(id, Prospect::NoneInService).await {
            tracing::warn!(%error, "cannot tell the other daemons that this one has left the run");
        }
        drop(activity);
        if let Err(Cut::Elsewhere) = outcome {
            tracing::info!("left to the daemon that has its bench");
            // Otherwise the run would stay this daemon's, with no task to carry it out.
            if let Err(error) = self.store.release(id).await {
                let why = format!("the run could not be passed to the daemon that has its bench: {error}");
                closing::end_early(&self.store, id, &ReasonCode::Exception.because(why)).await;
            }
        }
        self.abort.run_until_cancelled(terms.tenancy.end()).await;
    }

    /// Owns the lease, so that the bench is free by the time that anyone sees the run's end.
    async fn carry_out(
        &self,
        poi: &PoiId,
        lease: Lease,
        tests: &[PlannedTest],
        terms: &Terms,
        journal: &RunJournal,
    ) -> Result<(), Cut> {
        let can_move =
            !terms.options.own_credentials && lease.benches().len() == 1 && lease.benches()[0].id == *poi;
        let mut crew = tokio::select! {
            biased;
            () = lease.benches()[0].appears_elsewhere(), if can_move => return Err(Cut::Elsewhere),
            crew = self.muster(&lease, terms, journal) => crew.map_err(|reason| Cut::before_start(reason, terms))?,
        };
        for (test, index) in tests.iter().zip(0..) {
            let mut step = Step::first(index);
            loop {
                let tested = crew.test(poi, step, test, journal).await.map_err(Cut::Short)?;
                if !verdicts::settle(&tested, step, test, poi, terms, journal) {
                    break;
                }
                step = step.again();
            }
        }
        Ok(())
    }

    /// Waits for the run's turn at its benches, and for their devices.
    async fn muster(&self, lease: &Lease, terms: &Terms, journal: &RunJournal) -> Result<Crew, Reason> {
        while let Some((ahead, bench)) = lease.ahead() {
            journal
                .record(RunEvent::RunWaiting { message: format!("bench {bench} serves run {ahead} first") });
            journal.flush().await;
            terms.halt.unless(lease.moved()).await?;
        }
        let mut crew = Crew::default();
        for bench in lease.benches() {
            crew.add(Station::start(&self.engine, bench.clone(), terms, journal).await?);
        }
        Ok(crew)
    }
}
