//! A wiki session: a run that is given its tests as it goes. It holds each bench from first use to
//! its end.

use std::{collections::HashMap, sync::Arc};

use tokio::{task::spawn_blocking, time::timeout};
use tracing::Instrument;

use super::{
    closing,
    cluster::placement,
    error::SubmitError,
    execute::executor::{AttemptSource, Executor},
    plan::planner::Planner,
    runner::Runner,
};
use crate::{
    engine::{BenchSession, BenchSessions, Finality, Halt, RunContext, TestOutcome},
    lab::{Lease, ProbeUse, Rank},
    model::{
        AttemptId, BenchInfo, Card, Config, Definition, MAX_OBJECTIONS, MAX_TESTS, PlannedTest,
        PoiId, Provenance, Reason, ReasonCode, RunEvent, RunHeading, RunId, RunOptions, Waivers,
    },
    store::{AttemptProgress, NewRun, RunJournal},
    suite::Selection,
    switcloud::RunSecrets,
    text::excerpt,
};

pub struct Session {
    pub id: RunId,
    pub halt: Halt,
    planner: Arc<Planner>,
    journal: RunJournal,
    /// This comes before the leases, so that it is dropped before its benches go to another run.
    benches: BenchSessions,
    leases: Leases,
    tests: u32,
    objections: Vec<String>,
}

/// Stores a session, passes it to `work`, and ends its run however that goes. If the run ended
/// early, this returns the reason.
pub async fn host<F: Future<Output = Result<(), Reason>>>(
    runner: &Arc<Runner>,
    planner: &Arc<Planner>,
    name: &str,
    work: impl FnOnce(Session) -> F,
) -> Result<Option<Reason>, SubmitError> {
    let store = &runner.store;
    let keep_card_data = planner.evidence.keep_card_data;
    let heading = RunHeading {
        suite: Some(name.to_owned()),
        provenance: Provenance {
            keep_card_data,
            ..Provenance::default()
        },
        ..RunHeading::default()
    };
    let new = NewRun::open(heading, None, Waivers::default());
    let activity = runner.activate(new.id).expect("the ID is new");
    let id = store.runs.create(new).await?;
    let backend = runner
        .engine
        .switcloud
        .open_session(id, RunSecrets::default());
    let options = RunOptions {
        keep_card_data,
        ..RunOptions::default()
    };
    let context = RunContext::new(
        runner.engine.clone(),
        options,
        backend.clone(),
        activity.halt.clone(),
    );
    let session = Session {
        id,
        halt: activity.halt.clone(),
        planner: planner.clone(),
        journal: store.journal(id),
        benches: BenchSessions::new(Arc::new(context)),
        leases: Leases {
            run: id,
            held: Vec::new(),
            unavailable: HashMap::new(),
        },
        tests: 0,
        objections: Vec::new(),
    };
    let supervised = async {
        tracing::info!(suite = name, "session started");
        let mut ended = activity.guard(work(session)).await.flatten();
        if ended.is_ok() {
            let journal = store.journal(id);
            journal.record(RunEvent::SessionEnded);
            ended = journal.try_flush().await.map_err(Reason::from);
        }
        match &ended {
            Ok(()) => tracing::info!("ended"),
            Err(reason) => closing::end_early(store, id, reason).await,
        }
        runner.tasks.spawn(
            runner
                .aborting
                .clone()
                .run_until_cancelled_owned(backend.end()),
        );
        Ok(ended.err())
    };
    supervised
        .instrument(tracing::error_span!(parent: None, "run", run = %id))
        .await
}

impl Session {
    /// The configuration that these shared scopes make up.
    pub async fn config(&self, scopes: Vec<String>) -> Result<Arc<Config>, String> {
        self.read_files(move |planner| planner.suites.config(&scopes))
            .await
    }

    /// The software card of this name, if there is one.
    pub async fn card(&self, name: String) -> Result<Option<Card>, String> {
        self.read_files(move |planner| planner.suites.cards().named(&name))
            .await
    }

    /// The selected tests of one of the daemon's suites.
    pub async fn suite(
        &self,
        name: String,
        selection: Selection,
    ) -> Result<Vec<PlannedTest>, String> {
        self.read_files(move |planner| {
            planner
                .suite(&name, &selection)
                .map_err(|error| error.to_string())
        })
        .await
    }

    async fn read_files<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Planner) -> Result<T, String> + Send + 'static,
    ) -> Result<T, String> {
        let planner = self.planner.clone();
        spawn_blocking(move || read(&planner))
            .await
            .map_err(|panic| panic.to_string())?
    }

    pub fn benches(&self) -> Vec<BenchInfo> {
        self.planner.lab.benches(None, usize::MAX).items
    }

    /// Adds tests to the run and runs them. An error means that none was added.
    pub async fn run(
        &mut self,
        poi: &PoiId,
        tests: &[PlannedTest],
    ) -> Result<Vec<TestOutcome>, Reason> {
        self.halt.check()?;
        if self.tests as usize + tests.len() > MAX_TESTS {
            return Err(
                ReasonCode::Unsupported.because(format!("a session has at most {MAX_TESTS} tests"))
            );
        }
        let first = self.tests;
        self.tests += tests.len() as u32;
        self.journal.add_tests(first, tests);
        let Self {
            journal,
            benches,
            leases,
            ..
        } = self;
        let mut source = PageTests {
            first,
            tests,
            poi,
            last_bench: poi.clone(),
            leases,
            journal,
            outcomes: Vec::new(),
        };
        Executor {
            poi,
            benches,
            journal,
        }
        .run(&mut source)
        .await;
        Ok(source.outcomes)
    }

    /// Sends the POI its credentials, even if it has them.
    pub async fn send_credentials(&mut self, poi: &PoiId) -> Result<(), Reason> {
        let journal = &self.journal;
        let sent = match self
            .leases
            .open(poi, ProbeUse::Never, &mut self.benches, journal)
            .await
        {
            Ok(bench) => bench.log_in_again(journal).await,
            Err(reason) => Err(reason),
        };
        if let Err(reason) = &sent {
            self.leases.unavailable.insert(poi.clone(), reason.clone());
        }
        sent
    }

    /// Notes something on the page, other than a test's verdict, that must keep the run from
    /// passing.
    pub fn add_objection(&mut self, message: &str) {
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
}

/// The benches that a session has asked for.
struct Leases {
    run: RunId,
    held: Vec<Lease>,
    /// The benches that were waited for in vain. None is waited for twice.
    unavailable: HashMap<PoiId, Reason>,
}

impl Leases {
    /// Leases and opens a bench, unless the session already has it.
    async fn open<'b>(
        &mut self,
        poi: &PoiId,
        probe: ProbeUse,
        benches: &'b mut BenchSessions,
        journal: &RunJournal,
    ) -> Result<&'b mut BenchSession, Reason> {
        let context = benches.context.clone();
        let lab = &context.engine.lab;
        let halt = &context.halt;
        halt.check()?;
        if let Some(reason) = self.unavailable.get(poi)
            && !lab
                .bench(poi)
                .is_some_and(|bench| bench.is_ready_for(self.run, probe))
        {
            return Err(reason.clone());
        }
        self.unavailable.remove(poi);
        if let Some(bench) = self.held.iter().find_map(|lease| lease.bench(poi)) {
            return benches.open(bench, journal).await;
        }
        placement::check_within_reach_of_session(lab, poi)?;
        let lease = lab.lease(self.run, Rank::now(0), [poi]);
        let limit = lab.timeouts.bench;
        let bench = &lease.benches()[0];
        let holder = || {
            bench
                .info()
                .run
                .map(|holder| format!("bench {poi} is held by run {holder}"))
        };
        let granting = halt.unless(timeout(limit.0, lease.granted()));
        if journal.waiting(granting, holder).await?.is_err() {
            let why = format!("after {limit}, {}", holder().unwrap_or_default());
            return Err(ReasonCode::BenchUnavailable.because(why));
        }
        let session = benches.open(bench, journal).await?;
        self.held.push(lease);
        Ok(session)
    }
}

/// The tests of one table or row. An obstacle ends only its own test, so that the rest of the page
/// still runs.
struct PageTests<'t> {
    /// The index in the run of the first of these tests.
    first: u32,
    tests: &'t [PlannedTest],
    poi: &'t PoiId,
    /// The bench that was opened last, which an obstacle is put down to.
    last_bench: PoiId,
    leases: &'t mut Leases,
    journal: &'t RunJournal,
    outcomes: Vec<TestOutcome>,
}

impl AttemptSource for PageTests<'_> {
    type End = ();

    async fn next(&mut self) -> Result<(AttemptId, Arc<PlannedTest>), ()> {
        let done = self.outcomes.len();
        let test = self.tests.get(done).ok_or(())?;
        let attempt = AttemptId::first(self.first + done as u32);
        Ok((attempt, Arc::new(test.clone())))
    }

    async fn prepare(
        &mut self,
        attempt: AttemptId,
        benches: &mut BenchSessions,
    ) -> Result<(), Reason> {
        let test = &self.tests[(attempt.test - self.first) as usize];
        let probe = if let Definition::Row(row) = &test.definition {
            row.probe
        } else {
            None
        };
        for bench in test.benches(self.poi) {
            self.last_bench = bench;
            self.leases
                .open(&self.last_bench, probe.into(), benches, self.journal)
                .await?;
        }
        Ok(())
    }

    fn on_obstacle(&mut self, _: AttemptId, _: AttemptProgress, reason: &Reason) -> Result<(), ()> {
        self.leases
            .unavailable
            .insert(self.last_bench.clone(), reason.clone());
        Ok(())
    }

    /// A session has no retries, so each verdict is final.
    fn on_verdict(&mut self, _: AttemptId, outcome: TestOutcome, _: Finality) {
        self.outcomes.push(outcome);
    }
}
