//! Whole payments between the outside kernel and the software card, and the disk that their exchanges take.

use std::time::Instant;

use tokio::process::Command;

use crate::{
    load::pool_of,
    rig::{kernel::Probe, *},
    trials::{repeats, sized, summary},
};

/// The four tests of the card example, again and again, on a pool of 20 benches.
pub async fn measure() {
    let mut build = Command::new(env!("CARGO"));
    build
        .args(["build", "--quiet", "--example", "emv-poi"])
        .args((!cfg!(debug_assertions)).then_some("--release"));
    assert!(build.status().await.unwrap().success());

    let daemon = Daemon::with(&pool_of(sized(20))).await;
    daemon.cli(&["init", "--suite", "card-example"]).await.exits(0);
    let repeat = format!("defaults:\n  matrix: {{ round: {:?} }}", Vec::from_iter(0..sized(500)));
    daemon.folder.edit("suites/card-example/suite.yaml", "defaults:", &repeat);
    let mut benches = Vec::new();
    for id in (0..sized(20)).map(|bench| format!("b{bench}")) {
        let probe = Probe::start_as(&daemon, &id).await;
        benches.push((probe.start_kernel(&daemon, &id, &[]).await, probe));
    }
    let (tests, mut rates) = (4 * sized(500), Vec::new());
    for _ in 0..repeats() {
        let start = Instant::now();
        let run = daemon.submit(json!({"suite": "card-example", "pool": "all"})).await;
        assert_eq!(daemon.ended(&run).await["counts"]["pass"], tests);
        rates.push(tests as f64 / start.elapsed().as_secs_f64());
    }
    summary("payments with the outside kernel, on 20 benches", "/s", rates);
    let each = daemon.folder.store_size() as f64 / (repeats() * tests) as f64;
    summary("disk for a test with its exchanges", "KiB", vec![each / 1024.0]);
}
