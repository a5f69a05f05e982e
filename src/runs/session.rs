//! A run that is given its tests as it goes. It holds each bench from first use to its end.

use std::{collections::HashMap, sync::Arc};

use tokio::{task::spawn_blocking, time::timeout};
use tracing::Instrument;

use super::{Planner, Runs, SubmitError, closing, planning::MAX_TESTS, verdicts};
use crate::{
    engine::{Crew, Halt, Station, Terms, Tested},
    lab::{Lease, Rank},
    model::{
        BenchInfo, Config, Definition, MAX_OBJECTIONS, PlannedTest, PoiId, Reason, ReasonCode, RunEvent,
        RunId, RunOptions, Step,
    },
    store::{NewRun, RunJournal},
    switcloud::RunSecrets,
    text::excerpt,
};

pub struct Session {
    pub id: RunId,
    pub halt: Halt,
    runs: Arc<Runs>,
    journal: RunJournal,
    terms: Terms,
    /// Before the leases, so that it is dropped before its benches go to another run.
    crew: Crew,
    leases: Vec<Lease>,
    /// The benches that have been waited for in vain. None is waited for twice.
    given_up: HashMap<PoiId, Reason>,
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
        self.store.in_term(self.host_in_term(name, work)).await.unwrap_or(Err(SubmitError::GivenUp))
    }

    async fn host_in_term<F: Future<Output = Result<(), Reason>>>(
        self: &Arc<Self>,
        name: &str,
        work: impl FnOnce(Session) -> F,
    ) -> Result<Option<Reason>, SubmitError> {
        let new = NewRun::session(Some(name.to_owned()));
        let activity = self.activate(new.id).expect("the ID is new");
        let (id, halt) = (self.store.create(new).await?, activity.halt.clone());
        let tenancy = self.engine.switcloud.tenancy(id, RunSecrets::default());
        let options =
            RunOptions { keep_card_data: self.planner.evidence.keep_card_data, ..RunOptions::default() };
        let session = Session {
            terms: Terms::new(options, tenancy.clone(), halt.clone()),
            id,
            halt,
            runs: self.clone(),
            journal: self.store.journal(id),
            crew: Crew::default(),
            leases: Vec::new(),
            given_up: HashMap::new(),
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
            self.tasks.spawn(abort.run_until_cancelled_owned(tenancy.end()));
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
    pub async fn run(&mut self, poi: &PoiId, tests: &[PlannedTest]) -> Result<Vec<Tested>, Reason> {
        self.halt.unless(async {}).await?;
        if self.tests as usize + tests.len() > MAX_TESTS {
            return Err(ReasonCode::Unsupported.because(format!("a session has at most {MAX_TESTS} tests")));
        }
        let first = self.tests;
        self.tests += tests.len() as u32;
        self.journal.add_tests(first, tests);
        let mut results = Vec::new();
        for (test, index) in tests.iter().zip(first..) {
            results.push(self.test(poi, Step::first(index), test).await);
        }
        Ok(results)
    }

    async fn test(&mut self, poi: &PoiId, step: Step, test: &PlannedTest) -> Tested {
        let probe = if let Definition::Row(row) = &test.definition { row.probe } else { None };
        let mut culprit = poi.clone();
        let tested = async {
            for bench in test.benches(poi) {
                culprit = bench;
                self.take(&culprit, probe).await?;
            }
            self.crew.test(poi, step, test, &self.journal).await
        };
        let tested = tested.await;
        let is_cut = tested.is_err();
        let tested = tested.unwrap_or_else(|reason| {
            let tested = Tested::cut_short(step, self.crew.has_paid(step), &reason);
            self.given_up.insert(culprit, reason);
            tested
        });
        verdicts::settle(&tested, step, test, poi, &self.terms, &self.journal);
        if is_cut {
            self.journal.flush().await;
        }
        tested
    }

    /// Sends the POI its credentials, even if it has them.
    pub async fn send_credentials(&mut self, poi: &PoiId) -> Result<(), Reason> {
        let sent = async {
            self.take(poi, Some(false)).await?;
            self.crew.station(poi).expect("the bench has just been taken").log_in_again(&self.journal).await
        };
        sent.await.inspect_err(|reason| drop(self.given_up.insert(poi.clone(), reason.clone())))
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
        let Self { id, halt, runs, journal, terms, crew, leases, given_up, .. } = self;
        halt.unless(async {}).await?;
        let lab = &runs.engine.lab;
        if let Some(reason) = given_up.get(poi)
            && !lab.bench(poi).is_some_and(|bench| bench.is_ready_for(*id, probe))
        {
            return Err(reason.clone());
        }
        given_up.remove(poi);
        if crew.station(poi).is_some() {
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
        crew.add(Station::start(&runs.engine, bench, terms, journal).await?);
        leases.push(lease);
        Ok(())
    }
}
