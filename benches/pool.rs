//! How well a run spreads over a pool, and how fast a large run's page opens.

use std::time::Instant;

use crate::{
    rig::*,
    trials::{report, sized},
};

const BENCHES: usize = 20;

pub async fn measure() {
    let mut ids = vec!["b".to_owned()];
    ids.extend((2..=BENCHES).map(|n| format!("b-{n}")));
    let daemon = Daemon::with(&format!("[pools.p]\npoi_ids = {ids:?}")).await;
    let _sims = daemon
        .sim_as("b", &["--count", &BENCHES.to_string(), "--delay", "100ms"])
        .await;
    until("the pool", async || {
        let pools = daemon.items("pools").await;
        (pools[0]["benches"]["idle"] == BENCHES).then_some(pools)
    })
    .await;
    report("1,000 tests of 100 ms on 20 benches", async || {
        let start = Instant::now();
        let run = daemon
            .submit(with(approvals(sized(1_000)), "pool", "p"))
            .await;
        assert_eq!(daemon.ended(&run).await["verdict"], "PASS");
        start.elapsed()
    })
    .await;

    let _sim = daemon
        .sim(&["--fault", "wrong", "--fault-every", "50"])
        .await;
    let run = daemon.submit(approvals(sized(10_000))).await;
    assert_eq!(
        daemon.ended(&run).await["counts"]["fail"],
        sized(10_000) / 50
    );
    report("the page of a run of 10,000 tests", async || {
        let start = Instant::now();
        assert_has(&daemon.text(&format!("/runs/{run}")).await, "Needs a look");
        start.elapsed()
    })
    .await;
}
