//! Whether costs stay flat as a run, the store and the daemon's age grow.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::Stdio,
    time::{Duration, Instant},
};

use crate::{
    load::{Load, Usage, Work},
    rig::*,
    trials::{ratio, repeats, report, sized, summary},
};

pub async fn large_run() {
    let mut medians = Vec::new();
    for tests in [sized(10_000), sized(100_000)] {
        let mut rounds = Vec::new();
        for _ in 0..repeats() {
            let load = Load::start(1).await;
            let usage = Usage::of(&load.daemon.process);
            let (before, micros) = (usage.memory("VmHWM"), 1e6 / load.rate(Work::Bare, tests).await);
            let (run, start) = (newest(&load).await, Instant::now());
            for format in ["junit", "html", "json"] {
                assert!(
                    load.get(&format!("/api/v1/runs/{run}/report?format={format}")).await.len() > 50 * tests
                );
            }
            let each = |total: f64| total / tests as f64;
            rounds.push([
                micros,
                each(start.elapsed().as_secs_f64() * 1e6),
                each((usage.memory("VmHWM") - before) * 1024.0),
            ]);
        }
        let columns =
            [("running", "µs"), ("its three reports", "µs"), ("peak memory", "KiB")].into_iter().enumerate();
        let median = |(column, (name, unit))| {
            summary(
                &format!("a run of {tests} tests, for each: {name}"),
                unit,
                rounds.iter().map(|round: &[f64; 3]| round[column]).collect(),
            )
        };
        medians.push(columns.map(median).collect::<Vec<_>>());
    }
    for (column, name) in ["running", "reports", "memory"].into_iter().enumerate() {
        ratio(&format!("{name}, large to small"), medians[1][column] / medians[0][column]);
    }
}

async fn newest(load: &Load) -> String {
    text(&load.daemon.items("runs?limit=1").await[0]["id"]).to_owned()
}

const BATCHES: usize = 10;

/// Ten runs of 100 full tests on each bench.
async fn fill(load: &Load) {
    for _ in 0..BATCHES {
        load.rate(Work::Full, sized(100)).await;
    }
}

/// Ten rounds of 100,000 full tests on one daemon, and then the store that they leave beside that of one round.
pub async fn soak() {
    let (benches, tests) = (sized(100), BATCHES * sized(100));
    let load = Load::start(benches).await;
    let usage = Usage::of(&load.daemon.process);
    for round in 1..=10 {
        let start = Instant::now();
        fill(&load).await;
        let rate = (benches * tests) as f64 / start.elapsed().as_secs_f64();
        let size =
            |name| fs::metadata(load.daemon.folder.path(name)).unwrap().len() as f64 / f64::from(1 << 20);
        println!(
            "  after {:>7} payments: {rate:.0}/s, {:.0} MiB resident, {} descriptors, WAL {:.1} MiB, store {:.0} MiB",
            round * benches * tests,
            usage.memory("VmRSS"),
            usage.descriptors(),
            size("swittest.db-wal"),
            size("swittest.db"),
        );
    }
    let large = reads(load, 10 * benches * tests).await;
    let load = Load::start(benches).await;
    fill(&load).await;
    for ((name, large), (_, small)) in large.into_iter().zip(reads(load, benches * tests).await) {
        ratio(&format!("{name}, large store to small"), large / small);
    }
    report("start to ready, with no store yet", async || start_to_ready(&Folder::new())).await;
}

async fn reads(mut load: Load, stored: usize) -> Vec<(&'static str, f64)> {
    const EACH: u32 = 50;
    let (run, mut medians) = (newest(&load).await, Vec::new());
    for (name, path) in [
        ("the list of runs", "/api/v1/runs".to_owned()),
        ("the runs that failed", "/api/v1/runs?verdict=FAIL".to_owned()),
        ("a run's tests", format!("/api/v1/runs/{run}/tests")),
        ("a run's page", format!("/runs/{run}")),
        ("a test's history", "/api/v1/history?test=test+1".to_owned()),
    ] {
        let trial = async || {
            let start = Instant::now();
            for _ in 0..EACH {
                load.get(&path).await;
            }
            start.elapsed() / EACH
        };
        medians.push((name, report(&format!("{stored} tests stored: {name}"), trial).await));
    }
    load.daemon.process.signal("TERM").await;
    load.daemon.process.end().await;
    let start = report(&format!("{stored} tests stored: start to ready"), async || {
        start_to_ready(&load.daemon.folder)
    })
    .await;
    medians.push(("start to ready", start));
    medians
}

/// Reads the log as it comes, which the rig's polling does not.
fn start_to_ready(folder: &Folder) -> Duration {
    let (mut command, start) = (folder.command(&["serve"]).into_std(), Instant::now());
    let mut daemon = command.envs(Daemon::listen(["127.0.0.1:0"; 4])).stderr(Stdio::piped()).spawn().unwrap();
    assert!(
        BufReader::new(daemon.stderr.as_mut().unwrap()).lines().any(|line| line.unwrap().contains("ready"))
    );
    let took = start.elapsed();
    daemon.kill().and_then(|()| daemon.wait()).unwrap();
    took
}
