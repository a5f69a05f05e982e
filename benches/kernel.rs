//! Whole payments between the outside kernel and the software card, and the disk that their
//! exchanges take.

use std::time::Instant;

use tokio::process::Command;

use crate::{
    load::{Usage, pool_of},
    rig::{kernel::Probe, *},
    trials::{repeats, sized, summary},
};

pub async fn build_kernel() {
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--quiet", "--example", "emv-poi"]);
    if !cfg!(debug_assertions) {
        build.arg("--release");
    }
    assert!(build.status().await.unwrap().success());
}

/// The four tests of the card example, again and again, on a pool of 20 benches.
pub async fn measure() {
    build_kernel().await;
    let daemon = Daemon::with(&pool_of(sized(20))).await;
    daemon
        .cli(&["init", "--suite", "card-example"])
        .await
        .exits(0);
    let repeated = format!(
        "matrix: {{ round: {:?} }}\nname: round ${{round}},",
        Vec::from_iter(0..sized(500))
    );
    for test in ["1-offline", "2-cda", "3-forged", "4-expired"] {
        daemon.folder.edit(
            &format!("suites/card-example/tests/{test}.yaml"),
            "name:",
            &repeated,
        );
    }
    let mut benches = Vec::new();
    for id in (0..sized(20)).map(|bench| format!("b{bench}")) {
        let probe = Probe::start_as(&daemon, &id).await;
        benches.push((probe.start_kernel(&daemon, &id, &[]).await, probe));
    }
    let tests = 4 * sized(500);
    let mut rates = Vec::new();
    for _ in 0..repeats() {
        let start = Instant::now();
        let run = daemon
            .submit(json!({"suite": "card-example", "pool": "all"}))
            .await;
        assert_eq!(daemon.ended(&run).await["counts"]["pass"], tests);
        rates.push(tests as f64 / start.elapsed().as_secs_f64());
    }
    summary(
        "payments with the outside kernel, on 20 benches",
        "/s",
        rates,
    );
    let cpu = |processes: Vec<&Process>| {
        let seconds: f64 = processes
            .into_iter()
            .map(|process| Usage::of(process).cpu_seconds())
            .sum();
        vec![1000.0 * seconds / (repeats() * tests) as f64]
    };
    let (kernels, probes) = benches
        .iter()
        .map(|(kernel, probe)| (kernel, &probe.process))
        .unzip();
    for (name, processes) in [
        ("the kernels", kernels),
        ("the probes", probes),
        ("the daemon", vec![&daemon.process]),
    ] {
        summary(
            &format!("processor time for each payment: {name}"),
            "ms",
            cpu(processes),
        );
    }
    let each = daemon.folder.store_size().await as f64 / (repeats() * tests) as f64;
    summary(
        "disk for a test with its exchanges",
        "KiB",
        vec![each / 1024.0],
    );
}
