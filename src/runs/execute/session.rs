//! A run that is given its tests as it goes. It holds each bench from first use to its end.

use std::{collections::HashMap, sync::Arc};

use tokio::{task::spawn_blocking, time::timeout};
use tracing::Instrument;

use super::{closing, verdicts};
use crate::{
    engine::{BenchSession, BenchSessions, Halt, RunContext, TestOutcome},
    lab::{Lease, Rank},
    model::{
        AttemptId, BenchInfo, Config, Definition, MAX_OBJECTIONS, PlannedTest, PoiId, Reason, ReasonCode,
        RunEvent, RunId, RunOptions,
    },
    runs::{Planner, Runs, SubmitError, submit::request::MAX_TESTS},
    store::{NewRun, RunJournal},
    switcloud::RunSecrets,
    text::excerpt,
};

pub struct Session {
    pub id: RunId,
    pub halt: Halt,
    runs: Arc<Runs>,
    journal: RunJournal,
    context: RunContext,
    /// Before the leases, so that it is dropped before its benches go to another run.
    benches: BenchSessions,
    leases: Vec<Lease>,
    /// The benches that have been waited for in vain. None is waited for twice.
    unavailable: HashMap<PoiId, Reason>,
    tests: u32,
    objections: Vec<String>,
}

impl Runs {
    /// Stores a session, lends it to `work`, and ends its run however that ends. Gives the reason if
    /// it was cut short.
    pub async fn host<F: Future<Output = Result<(), Reason>>>(
        self: &Arc<Self>,
        name: &str,
        work: impl FnOnce(Session) -> F,
    ) -> Result<Option<Reason>, SubmitError> {
        let _under_way = self.tasks.token();
        self.has_room()?;
        self.store.in_epoch(self.host_in_epoch(name, work)).await.unwrap_or(Err(SubmitError::GivenUp))
    }

    async fn host_in_epoch<F: Future<Output = Result<(), Reason>>>(
        self: &Arc<Self>,
        name: &str,
        work: impl FnOnce(Session) -> F,
    ) -> Result<Option<Reason>, SubmitError> {
        let new = NewRun::session(Some(name.to_owned()));
        let activity = self.activate(new.id).expect("the ID is new");
        let (id, halt) = (self.store.create(new).await?, activity.halt.clone());
        let backend = self.engine.switcloud.open_session(id, RunSecrets::default());
        let options =
            RunOptions { keep_card_data: self.planner.evidence.keep_card_data, ..RunOptions::default() };
        let session = Session {
            context: RunContext::new(options, backend.clone(), halt.clone()),
            id,
            halt,
            runs: self.clone(),
            journal: self.store.journal(id),
            benches: BenchSessions::default(),
            leases: Vec::new(),
            unavailable: HashMap::new(),
            tests: 0,
            objections: Vec::new(),
        };
        let supervised = async {
            tracing::info!(suite = name, "session started");
            let mut cut = self.guard(id, work(session)).await.flatten().err();
            if cut.is_none() {
                let journal = self.store.journal(id);
                journal.record(RunEvent::SessionEnded);
                cut = journal.try_flush().await.err().map(Reason::from);
            }
            match &cut {
                Some(reason) => closing::end_early(&self.store, id, reason).await,
                None => tracing::info!("ended"),
            }

            let abort = self.abort.clone();
            self.tasks.spawn(abort.run_until_cancelled_owned(backend.end()));
            Ok(cut)
        };
        supervised.instrument(tracing::error_span!(parent: None, "run", run = %id)).await
    }
}

impl Session {
    /// The configuration that these shared scopes make up.
    pub async fn config(&self, scopes: Vec<String>) -> Result<Arc<Config>, String> {
        self.read_files(move |planner| planner.suites.config(&scopes)).await
    }

    /// The selected tests of one of the daemon's suites.
    pub async fn suite(&self, name: String, selection: Option<String>) -> Result<Vec<PlannedTest>, String> {
        self.read_files(move |planner| {
            planner.suite(&name, selection.as_deref()).map_err(|error| error.to_string())
        })
        .await
    }

    async fn read_files<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Planner) -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        let runs = self.runs.clone();
        spawn_blocking(move || read(&runs.planner)).await.map_err(|panic| panic.to_string())?
    }

    pub fn benches(&self) -> Vec<BenchInfo> {
        self.runs.engine.lab.benches(None, usize::MAX).items
    }

    /// Adds tests to the run and runs them. An error means that none was added.
    pub async fn run(&mut self, poi: &PoiId, tests: &[PlannedTest]) -> Result<Vec<TestOutcome>, Reason> {
        self.halt.unless(async {}).await?;
        if self.tests as usize + tests.len() > MAX_TESTS {
            return Err(ReasonCode::Unsupported.because(format!("a session has at most {MAX_TESTS} tests")));
        }
        let first = self.tests;
        self.tests += tests.len() as u32;
        self.journal.add_tests(first, tests);
        let mut results = Vec::new();
        for (test, index) in tests.iter().zip(first..) {
            results.push(self.test(poi, AttemptId::first(index), test).await);
        }
        Ok(results)
    }

    async fn test(&mut self, poi: &PoiId, attempt: AttemptId, test: &PlannedTest) -> TestOutcome {
        let probe = if let Definition::Row(row) = &test.definition { row.probe } else { None };
        let mut last_bench = poi.clone();
        let outcome = async {
            for bench in test.benches(poi) {
                last_bench = bench;
                self.take(&last_bench, probe).await?;
            }
            self.benches.test(poi, attempt, test, &self.journal).await
        };
        let outcome = outcome.await;
        let is_cut = outcome.is_err();
        let outcome = outcome.unwrap_or_else(|reason| {
            let outcome = TestOutcome::ended_early(attempt, self.benches.has_paid(attempt), &reason);
            self.unavailable.insert(last_bench, reason);
            outcome
        });
        verdicts::settle(&outcome, attempt, test, poi, &self.context, &self.journal);
        if is_cut {
            self.journal.flush().await;
        }
        outcome
    }

    /// Sends the POI its credentials, even if it has them.
    pub async fn send_credentials(&mut self, poi: &PoiId) -> Result<(), Reason> {
        let sent = async {
            self.take(poi, Some(false)).await?;
            self.benches
                .session(poi)
                .expect("the bench has just been taken")
                .log_in_again(&self.journal)
                .await
        };
        sent.await.inspect_err(|reason| drop(self.unavailable.insert(poi.clone(), reason.clone())))
    }

    /// Notes something on the page, other than a test's verdict, that must keep the run from passing.
    pub fn object(&mut self, message: &str) {
        let message = excerpt(message, 500).into_owned();
        if self.objections.len() < MAX_OBJECTIONS && !self.objections.contains(&message) {
            self.objections.push(message.clone());
            self.journal.record(RunEvent::Objection { message });
        }
    }

    /// Returns when all that the session knows is on disk, and so may be shown.
    pub async fn flush(&mut self) {
        self.journal.flush().await;
    }

    /// Makes a bench the session's, unless it already is.
    async fn take(&mut self, poi: &PoiId, probe: Option<bool>) -> Result<(), Reason> {
        let Self { id, halt, runs, journal, context, benches, leases, unavailable, .. } = self;
        halt.unless(async {}).await?;
        let lab = &runs.engine.lab;
        if let Some(reason) = unavailable.get(poi)
            && !lab.bench(poi).is_some_and(|bench| bench.is_ready_for(*id, probe))
        {
            return Err(reason.clone());
        }
        unavailable.remove(poi);
        if benches.session(poi).is_some() {
            return Ok(());
        }
        if let Some(daemon) = lab.bench(poi).and_then(|bench| bench.host()) {
            return Err(ReasonCode::BenchUnavailable.because(format!(
                "bench {poi} is at daemon {daemon}; a wiki session must connect to that one"
            )));
        }
        let (lease, limit) = (lab.lease(*id, Rank::now(0), [poi]), lab.timeouts.bench);
        let bench = lease.benches()[0].clone();
        let whose = || bench.info().run.map(|holder| format!("bench {poi} is held by run {holder}"));
        journal.waiting(halt.unless(timeout(limit.0, lease.granted())), whose).await?.map_err(|_| {
            ReasonCode::BenchUnavailable.because(format!("after {limit}, {}", whose().unwrap_or_default()))
        })?;
        benches.add(BenchSession::start(&runs.engine, bench, context, journal).await?);
        leases.push(lease);
        Ok(())
    }
}
