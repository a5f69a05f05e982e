//! A run on a pool. Each bench has a worker, which claims one test at a time from the store.

use std::{collections::HashMap, convert::Infallible, future::pending, sync::Arc};

use futures_util::{FutureExt, future::join_all};
use parking_lot::Mutex;

use super::{Runs, prospects::Prospects, task::Cut, verdicts};
use crate::{
    engine::{Crew, Station, Terms, Tested},
    lab::{Bench, Lease, Rank},
    model::{PlannedTest, PoiId, Reason, ReasonCode, RunEvent, RunId, Step},
    store::{Claim, Prospect, RunJournal},
};

/// Why a bench stops taking tests.
enum Break {
    NoneLeft,
    /// It has dropped out, or a run of a higher priority wants it.
    Called,
    CannotLogIn(Reason),
}

pub(super) struct Spread<'a> {
    runs: &'a Runs,
    id: RunId,
    pool: &'a str,
    rank: Rank,
    tests: &'a [PlannedTest],
    terms: &'a Terms,
    benches: Vec<Arc<Bench>>,
    /// Other daemons take tests of it too.
    is_shared: bool,
    prospects: Prospects,
    /// For each test that has been retried, the bench that spoiled it first.
    spoilers: Mutex<HashMap<u32, PoiId>>,
}

impl<'a> Spread<'a> {
    pub fn new(
        runs: &'a Runs,
        id: RunId,
        pool: &'a str,
        rank: Rank,
        tests: &'a [PlannedTest],
        terms: &'a Terms,
        is_shared: bool,
    ) -> Self {
        let benches = runs.engine.lab.members(pool);
        Self {
            runs,
            id,
            pool,
            rank,
            tests,
            terms,
            benches,
            is_shared,
            prospects: Default::default(),
            spoilers: Default::default(),
        }
    }

    pub async fn run(self) -> Result<(), Cut> {
        let (store, halt) = (&self.runs.store, &self.terms.halt);
        let workers = async {
            join_all(self.benches.iter().map(|bench| self.work(bench))).await;
            let Err(halted) = halt.unless(pending::<Infallible>()).await;
            halted
        };
        let limit = self.runs.engine.lab.timeouts.bench;
        let lack = self.prospects.run_out(self.pool, &self.benches, limit, store, self.id);
        let halted = tokio::select! {
            biased;
            halted = workers => halted,
            () = store.until(self.id, |standing| standing.run.state.has_ended()) => return Ok(()),
            () = self.prospects.share(store, self.id), if self.is_shared => unreachable!("it never returns"),
            lack = lack => return Err(Cut::Short(lack)),
        };
        match store.run(self.id).await {
            Ok(Some(run)) if run.started_at.is_none() => Err(Cut::before_start(halted, self.terms)),
            _ => Err(Cut::Short(halted)),
        }
    }

    /// Returns when the run is halted and the bench's test has ended.
    async fn work(&self, bench: &Arc<Bench>) {
        let journal = self.runs.store.journal(self.id);
        while self.shift(bench, &journal).await.is_ok() {}
        journal.flush().await;
    }

    /// Waits for the bench, uses it for as long as it can, and waits for a reason to do so again.
    async fn shift(&self, bench: &Arc<Bench>, journal: &RunJournal) -> Result<(), Reason> {
        let (halt, probe) = (&self.terms.halt, self.terms.probe_at(bench));
        if bench.serves(probe).now_or_never().is_none() {
            self.prospects.set(bench, Prospect::NoneInService, None);
            halt.unless(bench.serves(probe)).await?;
        }
        let lease = self.runs.engine.lab.lease(self.id, self.rank, [&bench.id]);
        if lease.ahead().is_some() {
            self.prospects.set(bench, Prospect::Later, None);
            tokio::select! {
                granted = halt.unless(lease.granted()) => granted?,
                () = bench.drops_out(probe) => return Ok(()),
            }
        }
        let (mut stirrings, mut departures) =
            (self.runs.store.stirrings(self.id), self.prospects.departures.subscribe());
        let why = self.take_tests(bench, lease, journal).await?;
        journal.flush().await;
        if let Break::CannotLogIn(reason) = &why {
            self.prospects.set(bench, Prospect::NoneInService, Some(reason.message.clone()));
        }
        halt.unless(async {
            match why {
                Break::Called => {}
                Break::CannotLogIn(_) => bench.drops_out(probe).await,
                Break::NoneLeft => tokio::select! {
                    () = stirrings.rung() => {}
                    _ = departures.changed() => {}
                    () = bench.drops_out(probe) => {}
                },
            }
        })
        .await
    }

    async fn take_tests(
        &self,
        bench: &Arc<Bench>,
        lease: Lease,
        journal: &RunJournal,
    ) -> Result<Break, Reason> {
        let (halt, probe) = (&self.terms.halt, self.terms.probe_at(bench));
        let mut crew = Crew::default();
        loop {
            if bench.serves(probe).now_or_never().is_none() {
                self.prospects.set(bench, Prospect::NoneInService, None);
                journal.flush().await;
                tokio::select! {
                    recovered = halt.unless(bench.serves(probe)) => recovered?,
                    () = bench.drops_out(probe) => return Ok(Break::Called),
                }
            }
            if halt.unless(async { lease.is_outranked() }).await? {
                return Ok(Break::Called);
            }
            self.prospects.set(bench, Prospect::AtHand, None);
            let is_alone = self.prospects.is_alone(bench);
            let Some(step) = journal.claim(Claim { bench: bench.id.clone(), is_alone }).await else {
                return Ok(Break::NoneLeft);
            };
            if let Some(why) = self.attempt(bench, &mut crew, step, journal).await? {
                return Ok(why);
            }
        }
    }

    /// Gives a claimed attempt its verdict, or else returns it and says why the bench must stop.
    async fn attempt(
        &self,
        bench: &Arc<Bench>,
        crew: &mut Crew,
        step: Step,
        journal: &RunJournal,
    ) -> Result<Option<Break>, Reason> {
        let (engine, test) = (&self.runs.engine, &self.tests[step.test as usize]);
        let prepared = async {
            if crew.station(&bench.id).is_none() {
                crew.add(Station::start(engine, bench.clone(), self.terms, journal).await?);
            }
            let station = crew.station(&bench.id).expect("it has just been added");
            station.excused =
                self.spoilers.lock().get(&step.test).is_some_and(|first| *first != bench.id).then_some(step);
            station.prepare(journal).await
        };
        let (is_prepared, tested) = match prepared.await {
            Ok(()) => (true, crew.test(&bench.id, step, test, journal).await),
            Err(reason) => (false, Err(reason)),
        };
        let (has_paid, is_in_service) =
            (crew.has_paid(step), bench.is_in_service(self.terms.probe_at(bench)));
        let tested = match tested {
            Ok(tested) => tested,
            Err(halted) if matches!(halted.code, ReasonCode::Cancelled | ReasonCode::Interrupted) => {
                return Err(halted);
            }
            Err(reason) if has_paid || (is_prepared && is_in_service) => {
                Tested::cut_short(step, has_paid, &reason)
            }
            Err(reason) => {
                journal.record(RunEvent::TestReturned {
                    step,
                    poi_id: bench.id.clone(),
                    reason: reason.clone(),
                });
                if !is_prepared {
                    engine.blame(bench, &reason, journal);
                }
                return Ok(Some(if is_in_service { Break::CannotLogIn(reason) } else { Break::Called }));
            }
        };
        if verdicts::settle(&tested, step, test, &bench.id, self.terms, journal) {
            self.spoilers.lock().entry(step.test).or_insert_with(|| bench.id.clone());
        }
        Ok(None)
    }
}
