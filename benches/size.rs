//! What a large run, a long queue and a large old store cost.

use std::time::Instant;

use crate::{
    load::{Load, Work},
    rig::*,
    trials::{MIB, ratio, repeats, sized, summary},
};

pub async fn large_run() {
    let mut medians = Vec::new();
    for tests in [sized(2_000), sized(20_000)] {
        let mut rounds: Vec<[f64; 3]> = Vec::new();
        for _ in 0..repeats() {
            let load = Load::start(1).await;
            let before = load.daemon.process.memory("VmHWM");
            let micros = 1e6 / load.rate(Work::Bare, tests).await;
            let run = load.daemon.last_run().await;
            let start = Instant::now();
            for format in ["junit", "html", "json"] {
                let path = format!("/api/v1/runs/{run}/report?format={format}");
                let report = load.get(&path).await;
                assert!(report.len() > 50 * tests);
            }
            let each = |total: f64| total / tests as f64;
            rounds.push([
                micros,
                each(start.elapsed().as_secs_f64() * 1e6),
                each((load.daemon.process.memory("VmHWM") - before) * 1024.0),
            ]);
        }
        let median = |column: usize, name: &str, unit: &str| {
            let values = rounds.iter().map(|round| round[column]).collect();
            summary(
                &format!("a run of {tests} tests, for each: {name}"),
                unit,
                values,
            )
        };
        medians.push([
            median(0, "running", "µs"),
            median(1, "its three reports", "µs"),
            median(2, "peak memory", "KiB"),
        ]);
    }
    for (column, name) in ["running", "reports", "memory"].into_iter().enumerate() {
        ratio(
            &format!("{name}, large to small"),
            medians[1][column] / medians[0][column],
        );
    }
}

/// A million full tests in runs of 1,000, for a bench that is not there.
pub async fn queue() {
    let load = Load::start(1).await;
    let tests = Work::Full.tests(1_000);
    let idle = load.daemon.process.memory("VmRSS");
    for _ in 0..sized(1_000) {
        load.submit(format!(r#"{{"poi_id":"absent",{tests}}}"#))
            .await;
    }
    let above_idle = |daemon: &Daemon| vec![daemon.process.memory("VmHWM") - idle];
    summary(
        "a million queued: peak memory above idle",
        "MiB",
        above_idle(&load.daemon),
    );
    let daemon = load.daemon.restart("KILL").await;
    assert_eq!(daemon.get("status").await["runs"]["queued"], sized(1_000));
    summary("the same after a restart", "MiB", above_idle(&daemon));
}

/// The daemon is restarted after the run, so that only the export is measured.
pub async fn export() {
    let load = Load::start(sized(100)).await;
    let matrix = json!({"a": Vec::from_iter(0..100), "b": Vec::from_iter(0..sized(1_000))});
    let test = with(named("${a} and ${b}", expects_approval()), "matrix", matrix);
    let request =
        json!({"pool": "all", "tests": [with(test, "poi_config", json!({"emv_config": "shop"}))]});
    load.pass(request.to_string(), 100 * sized(1_000)).await;
    let daemon = Daemon::in_folder(load.stop().await).await;
    let start = Instant::now();
    let mut command = daemon.command(&["export", "last", "run.zip"]);
    assert!(command.output().await.unwrap().status.success());
    summary(
        "exporting a run of 100,000 tests",
        "s",
        vec![start.elapsed().as_secs_f64()],
    );
    summary(
        "the daemon's peak memory",
        "MiB",
        vec![daemon.process.memory("VmHWM")],
    );
}

pub async fn migration() {
    let folder = Folder::with_example("").await;
    folder.add_large_released_store(sized(1_000_000)).await;
    let before = folder.store_size().await;
    let start = Instant::now();
    let daemon = Daemon::in_folder(folder).await;
    summary(
        "a million tests of format 1: start to ready",
        "s",
        vec![start.elapsed().as_secs_f64()],
    );
    summary("the file before", "MiB", vec![before as f64 / MIB]);
    summary(
        "the file after",
        "MiB",
        vec![daemon.folder.store_size().await as f64 / MIB],
    );
}
