//! What is left after a crash or a stop.

use crate::rig::*;

#[tokio::test]
async fn after_a_kill_each_run_is_left_as_it_stood() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon
        .submit(json!({"tests": vec![expects_approval(); 4]}))
        .await;
    let queued = daemon
        .submit(json!({"payments": [{"payment_id": "queued"}]}))
        .await;
    let credentials =
        json!({"switcloud_url": "http://backend.example", "client_id": "a", "client_secret": "b"});
    let with_credentials = daemon
        .submit(json!({"payments": [{}], "credentials": credentials}))
        .await;
    let switcloud = poi.log_in().await;
    poi.pay(&switcloud, APPROVED).await;
    poi.pay(&switcloud, DECLINED).await;
    let in_flight = poi.expect(1003).await;
    let shown = daemon.items(&format!("runs/{run}/tests")).await;

    let daemon = daemon.restart("KILL").await;
    let after = daemon.tests(&run).await;
    assert_eq!(after[..2], shown[..2]);
    assert_eq!(
        after[2]["payments"][0]["payment_id"],
        in_flight["payload"]["payment_id"]
    );
    assert_eq!(
        daemon.verdicts(&run).await,
        [
            "PASS",
            "FAIL expectation",
            "NON CONCLUSIVE interrupted",
            "NOT RUN interrupted"
        ]
    );
    assert_eq!(daemon.ended(&run).await["state"], "interrupted");
    assert_eq!(
        daemon.verdicts(&with_credentials).await,
        ["NOT RUN interrupted"]
    );

    let mut poi = Device::poi(&daemon).await;
    poi.log_in().await;
    let first = poi.expect(1003).await;
    assert_eq!(first["payload"], json!({"payment_id": "queued"}));
    poi.reply(&first, 0).await;
    assert_eq!(daemon.verdicts(&queued).await, ["PASS"]);
}

#[tokio::test]
async fn every_verdict_that_a_follower_printed_survives_a_kill() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let test = approvals(1)["tests"][0].take();
    for index in 0..1000 {
        daemon
            .folder
            .write(&format!("suites/long/tests/{index}.json"), test.to_string());
    }
    let mut follower = Process::start(&mut daemon.command(&["run", "long"]));
    follower.stdout.line_with("  20  PASS").await;

    let daemon = daemon.restart("KILL").await;
    follower.signal("KILL").await;
    let printed = follower.end().await.stdout.matches("  PASS  ").count();
    let run = daemon.items("runs").await.remove(0);
    assert_eq!(run["state"], "interrupted");
    assert_eq!(run["verdict"], "NON CONCLUSIVE");
    assert_eq!(
        daemon.verdicts(text(&run["id"])).await[..printed],
        vec!["PASS"; printed]
    );
}

#[tokio::test]
async fn sigterm_lets_the_payment_in_flight_finish() {
    let mut daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let mut follower = Process::start(&mut daemon.command(&["run", "example", "0-1"]));
    let switcloud = poi.log_in().await;
    let request = poi.expect(1003).await;
    follower.stdout.line_with("without a probe").await;
    daemon.process.signal("TERM").await;
    until_true("503", async || daemon.health().await.0 == 503).await;
    assert_eq!(
        daemon
            .post("runs", &json!({"poi_id": POI, "payments": [{}]}))
            .await
            .1["code"],
        "stopping"
    );
    switcloud
        .write(
            &request,
            json!({"authorization": format!("{APPROVED}DF81160103")}),
        )
        .await;
    poi.reply(&request, 0).await;

    assert_eq!(poi.dismissal().await, "the daemon is stopping");
    daemon.process.end().await.exits(0);
    assert_has(
        &follower.end().await.exits(3).stdout,
        "NON CONCLUSIVE (interrupted): 2 tests, 1 passed, 1 not run",
    );
}

#[tokio::test]
async fn a_stop_does_not_wait_for_ever_for_a_payment() {
    let daemon = Daemon::with("timeouts.stop = '100ms'").await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon.submit(json!({"tests": [expects_approval()]})).await;
    let queued = daemon.submit(json!({"tests": [expects_approval()]})).await;
    poi.log_in().await;
    poi.expect(1003).await;

    let daemon = daemon.restart("TERM").await;
    assert_eq!(daemon.verdicts(&run).await, ["NON CONCLUSIVE interrupted"]);
    assert_eq!(
        daemon.get(&format!("runs/{queued}")).await["state"],
        "queued"
    );
}
