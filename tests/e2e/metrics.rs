//! The metrics for Prometheus.

use crate::rig::*;

#[tokio::test]
async fn metrics_count_what_has_happened() {
    let daemon = Daemon::start().await;
    let _sim = daemon
        .sim(&["--fault", "error,wrong", "--fault-every", "5"])
        .await;
    daemon.cli(&["run", "example", "0-3, 5, 7"]).await.exits(3);
    daemon.cli(&["run", "example", "0"]).await.exits(0);
    let metrics = daemon.text("/metrics").await;
    for line in [
        r#"swittest_runs{state="finished"} 2"#,
        r#"swittest_benches{state="idle"} 1"#,
        r#"swittest_tests_total{verdict="PASS",reason=""} 6"#,
        r#"swittest_tests_total{verdict="NON CONCLUSIVE",reason="device_error"} 1"#,
        "swittest_payment_duration_seconds_count 7",
        "swittest_store_writable 1",
    ] {
        assert_has(&metrics, &format!("\n{line}\n"));
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL and promtool"]
async fn metrics_satisfy_promtool() {
    let cluster = postgres::Cluster::start();
    let daemon = Daemon::in_lab(&cluster.url(), "paris", "").await;
    let _sim = daemon.sim(&[]).await;
    let run = daemon.submit(approvals(1)).await;
    daemon.ended(&run).await;
    daemon
        .folder
        .write("metrics", daemon.text("/metrics").await);
    let check = ["-c", "promtool check metrics < metrics"];
    daemon.folder.run_tool("sh", &check).await.exits(0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn metrics_are_served_while_the_database_is_away() {
    let cluster = postgres::Cluster::start();
    let daemon = Daemon::in_lab(&cluster.url(), "paris", "store.lease = '2s'").await;
    cluster.crash();
    until_true("the gauge to fall", async || {
        let metrics = daemon.text("/metrics").await;
        metrics.contains("swittest_store_writable 0")
    })
    .await;
}
