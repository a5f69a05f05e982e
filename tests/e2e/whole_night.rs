//! Seeded sequences of retries, reruns, resumptions and rejudgings, on a terminal that answers at
//! random.
//!
//! A night is a `run` or a rerun of all its tests, with every resumption that comes from it. The
//! test keeps its own record of the wrong answers that the terminal gave in each night.

use std::{
    io::Cursor,
    sync::{Arc, Mutex},
};

use reqwest::Method;
use tokio::{sync::watch, task::JoinSet};

use crate::rig::*;

const SEEDS: u64 = 16;
const STEPS: usize = 8;
const TESTS: usize = 3;
/// The terminal's status code for a payment that it could not make.
const DEVICE_ERROR: u32 = 4;

/// Approves, declines or fails each payment.
struct Terminal {
    random: Arc<Mutex<fastrand::Rng>>,
    /// The IDs of the payments that it has declined.
    declined: Arc<Mutex<Vec<Value>>>,
    /// While this is true it answers nothing, so that requests can meet a run that is under way.
    is_paused: watch::Sender<bool>,
    _task: JoinSet<()>,
}

impl Terminal {
    async fn connect(daemon: &Daemon) -> Self {
        let mut poi = Device::poi(daemon).await;
        let random = Arc::new(Mutex::new(fastrand::Rng::with_seed(0)));
        let declined = Arc::new(Mutex::new(Vec::new()));
        let (is_paused, mut pause) = watch::channel(false);
        let mut task = JoinSet::new();
        let choices = random.clone();
        let record = declined.clone();
        task.spawn(async move {
            let mut switcloud = None;
            while let Some(request) = poi.next().await {
                pause.wait_for(|is_paused| !is_paused).await.unwrap();
                let mut code = 0;
                if request["header"]["mid"] == 1002 {
                    switcloud = Some(Switcloud::log_in(&request["payload"]).await);
                } else if request["header"]["mid"] == 1003 {
                    let switcloud = switcloud.as_ref().unwrap();
                    let choice = choices.lock().unwrap().u32(0..10);
                    match choice {
                        0..5 => {
                            let update = json!({"authorization": APPROVED});
                            switcloud.write(&request, update).await;
                        }
                        5..9 => code = DEVICE_ERROR,
                        _ => {
                            record
                                .lock()
                                .unwrap()
                                .push(request["payload"]["payment_id"].clone());
                            switcloud
                                .write(&request, json!({"authorization": DECLINED}))
                                .await;
                        }
                    }
                }
                poi.answer(&request, json!({"status": {"code": code}, "poi_id": POI}))
                    .await;
            }
        });
        Self {
            random,
            declined,
            is_paused,
            _task: task,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Step {
    Resume,
    RerunAll,
    RerunFailed,
    RerunUnfinished,
    Rejudge,
}

#[derive(Debug, Clone)]
struct KnownRun {
    id: String,
    /// The ID of its night's first run, unless it is only a part of a night.
    night: Option<String>,
}

/// The runs under one label.
struct Runs<'a> {
    daemon: &'a Daemon,
    terminal: &'a Terminal,
    label: String,
    known: Vec<KnownRun>,
    /// The nights in which the terminal has declined a payment.
    failed_nights: Vec<String>,
    /// What has been done so far, for the message of a failure.
    log: Vec<String>,
}

impl Runs<'_> {
    /// Returns the new run, unless the daemon refuses the step.
    async fn take(&mut self, step: Step, old: &KnownRun, retries: u32) -> Option<KnownRun> {
        let (route, body) = match step {
            Step::Resume => ("resume", json!({"retries": retries})),
            Step::RerunAll => ("rerun", json!({"retries": retries})),
            Step::RerunFailed => ("rerun", json!({"only": ["failed"], "retries": retries})),
            Step::RerunUnfinished => ("rerun", json!({"only": ["unfinished"], "retries": retries})),
            Step::Rejudge => ("rejudge", with(approvals(TESTS), "select", "0")),
        };
        let (status, run) = self
            .daemon
            .post(&format!("runs/{}/{route}", old.id), &body)
            .await;
        self.log
            .push(format!("{step:?} of {}: {status} {}", old.id, run["id"]));
        if status == 409 {
            return None;
        }
        assert_eq!(status, 201, "{run}");
        let id = text(&run["id"]).to_owned();
        let night = match step {
            Step::Resume => old.night.clone(),
            Step::RerunAll if old.night.is_some() => Some(id.clone()),
            _ => None,
        };
        Some(KnownRun { id, night })
    }

    /// Waits for the run, and notes whether the terminal declined one of its payments.
    async fn add(&mut self, run: KnownRun) {
        self.daemon.ended(&run.id).await;
        let events = self.daemon.events(&run.id).await;
        let declined = self.terminal.declined.lock().unwrap();
        if events
            .iter()
            .any(|event| declined.contains(&event["payment_id"]))
        {
            self.failed_nights.extend(run.night.clone());
        }
        self.known.push(run);
    }

    /// The latest run of the latest night, and whether that night had a FAIL.
    fn latest_whole(&self) -> (&str, bool) {
        let starts_night = |run: &&KnownRun| run.night.as_ref() == Some(&run.id);
        let night = &self.known.iter().rfind(starts_night).unwrap().id;
        let run = self
            .known
            .iter()
            .rfind(|run| run.night.as_ref() == Some(night));
        (&run.unwrap().id, self.failed_nights.contains(night))
    }

    async fn check_label(&self) {
        let (id, has_failed) = self.latest_whole();
        let named = self.daemon.get(&format!("runs/{}", self.label)).await;
        assert_eq!(named["id"], id, "{:#?}", self.log);
        assert_eq!(named["verdict"] == "FAIL", has_failed, "{:#?}", self.log);
    }

    /// Checks what a CI job gets at the end: exit codes and the archive.
    async fn check_commands(&self) {
        let (_, has_failed) = self.latest_whole();
        let waited = self.daemon.cli(&["wait", &self.label]).await;
        assert_eq!(waited.code == Some(1), has_failed, "{:#?}", self.log);

        let export = self
            .daemon
            .request(Method::GET, &format!("/api/v1/runs/{}/export", self.label));
        let bytes = export.send().await.unwrap().bytes().await.unwrap();
        let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).unwrap();
        let exported: Value =
            serde_json::from_reader(archive.by_name("run.json").unwrap()).unwrap();
        assert_eq!(exported["tests"], TESTS);
        assert_eq!(exported["verdict"] == "FAIL", has_failed, "{:#?}", self.log);

        for night in self
            .known
            .iter()
            .filter(|run| self.failed_nights.contains(&run.id))
        {
            let resumed = self.daemon.cli(&["resume", &night.id]).await;
            assert!(
                matches!(resumed.code, Some(1 | 4)),
                "{resumed:?} {:#?}",
                self.log
            );
        }
    }
}

#[tokio::test]
async fn no_sequence_of_retries_reruns_or_resumptions_makes_a_night_with_a_fail_pass() {
    const CHOICES: [Step; 8] = [
        Step::Resume,
        Step::Resume,
        Step::Resume,
        Step::Resume,
        Step::RerunAll,
        Step::RerunFailed,
        Step::RerunUnfinished,
        Step::Rejudge,
    ];
    let daemon = Daemon::start().await;
    let terminal = Terminal::connect(&daemon).await;
    let mut failed_nights = 0;
    for seed in 0..SEEDS {
        let mut random = fastrand::Rng::with_seed(seed);
        *terminal.random.lock().unwrap() = random.fork();
        let mut runs = Runs {
            daemon: &daemon,
            terminal: &terminal,
            label: format!("fw={seed}"),
            known: Vec::new(),
            failed_nights: Vec::new(),
            log: vec![format!("seed {seed}")],
        };
        let request = with(approvals(TESTS), "labels", json!({"fw": seed.to_string()}));
        let id = daemon
            .submit(with(request, "retries", random.u32(0..2)))
            .await;
        runs.add(KnownRun {
            night: Some(id.clone()),
            id,
        })
        .await;

        while runs.log.len() <= STEPS {
            terminal.is_paused.send_replace(true);
            let mut started = Vec::new();
            for _ in 0..random.u32(1..=2) {
                let old = random.choice(&runs.known).unwrap().clone();
                started.extend(
                    runs.take(random.choice(CHOICES).unwrap(), &old, random.u32(0..2))
                        .await,
                );
            }
            terminal.is_paused.send_replace(false);
            for run in started {
                runs.add(run).await;
            }
            runs.check_label().await;
        }
        runs.check_commands().await;
        failed_nights += runs.failed_nights.len();
    }
    assert!(
        failed_nights >= 5,
        "the seeds give too few FAILs to show anything: {failed_nights}"
    );
}
