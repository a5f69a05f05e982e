//! `swittest sim`.

use crate::rig::*;

#[tokio::test]
async fn the_example_passes_on_every_kind_of_simulated_bench() {
    for flags in [
        &[][..],
        &["--probe"],
        &["--websocket"],
        &["--websocket", "--probe"],
    ] {
        let daemon = Daemon::start().await;
        let _sim = daemon.sim(flags).await;
        let run = daemon
            .submit(json!({"suite": "example", "probe": flags.contains(&"--probe")}))
            .await;
        assert_eq!(daemon.verdicts(&run).await, ["PASS"; 10], "{flags:?}");
        let transport = if flags.contains(&"--websocket") {
            "websocket"
        } else {
            "tcp"
        };
        assert_eq!(
            daemon.get(&format!("benches/{POI}")).await["poi"]["transport"],
            transport
        );
    }
}

#[tokio::test]
async fn each_fault_gives_its_verdict_to_its_own_test_alone() {
    let faults = [
        ("hang", "NON CONCLUSIVE timeout"),
        ("late", "NON CONCLUSIVE timeout"),
        ("disconnect", "NON CONCLUSIVE disconnected"),
        ("alert", "NON CONCLUSIVE alert"),
        ("error", "NON CONCLUSIVE device_error"),
        ("wrong", "FAIL expectation"),
    ];
    let trials = faults.map(async |(fault, verdict)| {
        let daemon = Daemon::with("timeouts.reply = '3s'").await;
        let _sim = daemon
            .sim(&["--probe", "--fault", fault, "--fault-every", "2"])
            .await;
        let test = approvals(1)["tests"][0].take();
        let run = daemon
            .submit(json!({"tests": [with(test.clone(), "timeout", "3s"), test], "probe": true}))
            .await;
        assert_eq!(daemon.verdicts(&run).await, [verdict, "PASS"], "{fault}");
    });
    futures_util::future::join_all(trials).await;
}

#[tokio::test]
async fn with_a_probe_the_poi_takes_no_card_from_the_daemon() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&["--probe"]).await;
    let output = daemon
        .cli(&["run", "example", "0", "--no-probe"])
        .await
        .exits(3);
    assert_has(&output.stdout, "only from its probe");
}

#[tokio::test]
async fn many_benches_run_side_by_side() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&["--count", "8", "--probe"]).await;
    let benches = until("8 benches", async || {
        Some(daemon.items("benches").await).filter(|all| all.len() == 8)
    })
    .await;
    let mut runs = Vec::new();
    for bench in benches {
        runs.push(
            daemon
                .submit(json!({"poi_id": bench["poi_id"], "suite": "example", "probe": true}))
                .await,
        );
    }
    for run in runs {
        assert_eq!(daemon.verdicts(&run).await, ["PASS"; 10]);
    }
    assert_has(
        &daemon.cli(&["run", "example"]).await.exits(2).stderr,
        "8 POIs are connected",
    );
}
