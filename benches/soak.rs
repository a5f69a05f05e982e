//! Whether costs stay flat as the store and the daemon's age grow, and while old runs are deleted.

use std::{
    fs,
    io::{BufRead, BufReader},
    process::Stdio,
    time::{Duration, Instant},
};

use crate::{
    load::{Load, Usage, Work},
    rig::*,
    trials::{MIB, ratio, repeats, report, sized, summary},
};

/// Ten rounds on one daemon, each a run of 300 full tests on each of 100 benches. Then the store
/// that they leave is read, beside that of one round, and its runs are deleted.
pub async fn measure() {
    let benches = sized(100);
    let tests = sized(300);
    let load = Load::start(benches).await;
    let usage = Usage::of(&load.daemon.process);
    for round in 1..=10 {
        let rate = load.rate(Work::Full, tests).await;
        let wal = fs::metadata(load.daemon.folder.path("swittest.db-wal")).unwrap();
        println!(
            "  after {:>7} payments: {rate:.0}/s, {:.0} MiB resident, at most {:.0}, {} \
             descriptors, WAL {:.1} MiB, store {:.0} MiB",
            round * benches * tests,
            load.daemon.process.memory("VmRSS"),
            load.daemon.process.memory("VmHWM"),
            usage.descriptors(),
            wal.len() as f64 / MIB,
            load.daemon.folder.store_size().await as f64 / MIB,
        );
    }
    let each = load.daemon.folder.store_size().await as f64 / (10 * benches * tests) as f64;
    summary("disk for a full test", "KiB", vec![each / 1024.0]);
    let (folder, large) = reads(load, 10 * benches * tests).await;
    let load = Load::start(benches).await;
    load.rate(Work::Full, tests).await;
    let (_, small) = reads(load, benches * tests).await;
    for ((name, large), (_, small)) in large.into_iter().zip(small) {
        ratio(&format!("{name}, large store to small"), large / small);
    }
    report("start to ready, with no store yet", async || {
        start_to_ready(&Folder::new())
    })
    .await;
    retention(folder, benches).await;
}

/// Makes all the stored runs old, and measures the rate with and without `store.keep_days`, in
/// turn.
async fn retention(mut folder: Folder, benches: usize) {
    let age = "UPDATE runs SET ended_at = '2020-01-01T00:00:00.000000Z'";
    folder.execute(age).await;
    let mut rates = [Vec::new(), Vec::new()];
    for _ in 0..repeats() {
        for (index, settings) in ["", "store.keep_days = 30"].into_iter().enumerate() {
            folder.write("swittest.toml", settings);
            let load = Load::on(Daemon::in_folder(folder).await, benches).await;
            rates[index].push(load.rate(Work::Full, sized(100)).await);
            folder = load.stop().await;
        }
    }
    let [without, with] = rates;
    let without = summary("full tests without retention", "/s", without);
    ratio(
        "with retention, to without",
        summary("while it deletes", "/s", with) / without,
    );

    let load = Load::on(Daemon::in_folder(folder).await, benches).await;
    let start = Instant::now();
    let left = "SELECT total(tests) FROM runs WHERE ended_at < '2021'";
    let mut store = load.daemon.folder.database().await;
    let tests = store.values::<f64>(left).await[0];
    while store.values::<f64>(left).await[0] > 0.0 {
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
    summary(
        &format!("deleting the last {tests} tests, when idle"),
        "s",
        vec![start.elapsed().as_secs_f64()],
    );
    let before = load.daemon.folder.store_size().await;
    load.rate(Work::Full, sized(300)).await;
    let growth = (load.daemon.folder.store_size().await - before) as f64 / MIB;
    summary("the file's growth in one more round", "MiB", vec![growth]);
}

async fn reads(load: Load, stored: usize) -> (Folder, Vec<(&'static str, f64)>) {
    const EACH: u32 = 50;
    let run = load.daemon.last_run().await;
    let mut medians = Vec::new();
    for (name, path) in [
        ("the list of runs", "/api/v1/runs".to_owned()),
        (
            "the runs that failed",
            "/api/v1/runs?verdict=FAIL".to_owned(),
        ),
        (
            "100 tests of a run",
            format!("/api/v1/runs/{run}/tests?limit=100"),
        ),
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
        medians.push((
            name,
            report(&format!("{stored} tests stored: {name}"), trial).await,
        ));
    }
    let folder = load.stop().await;
    let start = report(
        &format!("{stored} tests stored: start to ready"),
        async || start_to_ready(&folder),
    )
    .await;
    medians.push(("start to ready", start));
    (folder, medians)
}

/// Reads the log as it comes, which the rig's polling does not.
fn start_to_ready(folder: &Folder) -> Duration {
    let mut command = folder.command(&["serve"]).into_std();
    let start = Instant::now();
    let mut daemon = command
        .envs(Daemon::listen(["127.0.0.1:0"; 4]))
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut log = BufReader::new(daemon.stderr.as_mut().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().contains("ready")));
    let took = start.elapsed();
    daemon.kill().unwrap();
    daemon.wait().unwrap();
    took
}
