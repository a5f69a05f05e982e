//! Retries, reruns, fail-fast, labels, and runs that wait for a person.

use tokio::io::AsyncWriteExt;

use crate::rig::*;

#[tokio::test]
async fn retries_repeat_only_what_the_bench_spoiled() {
    let daemon = Daemon::start().await;
    let _sim = daemon
        .sim(&["--fault", "error,alert,error,error,wrong"])
        .await;
    let output = daemon
        .cli(&["run", "example", "0-1", "--retries", "2"])
        .await
        .exits(1);
    assert_has(&output.stdout, "attempt 2, on POI");
    let run = daemon.last_run().await;
    assert_eq!(
        daemon.verdicts(&run).await,
        ["NON CONCLUSIVE device_error", "FAIL expectation"]
    );
    let tests = daemon.tests(&run).await;
    assert_eq!(
        tests
            .iter()
            .map(|test| test["earlier_attempts"].as_array().unwrap().len())
            .collect::<Vec<_>>(),
        [2, 1]
    );
    assert_eq!(
        daemon.ended(&run).await["counts"],
        json!({"pass": 0, "fail": 1, "non_conclusive": 1, "not_run": 0})
    );
}

#[tokio::test]
async fn a_rerun_warns_that_it_too_keeps_card_data() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let first = ["run", "example", "0", "--keep-card-data"];
    daemon.cli(&first).await.exits(0);
    for _ in 0..2 {
        let again = daemon.cli(&["rerun", "last"]).await.exits(0);
        assert_eq!(again.stderr.matches("card data unmasked").count(), 1);
    }
}

#[tokio::test]
async fn a_payment_id_of_the_users_is_sent_by_neither_a_retry_nor_a_rerun() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon
        .submit(json!({"retries": 3, "payments": [{"payment_id": "mine"}]}))
        .await;
    poi.log_in().await;
    let request = poi.expect(1003).await;
    poi.reply(&request, 4).await;
    assert_eq!(daemon.verdicts(&run).await, ["NON CONCLUSIVE device_error"]);
    assert_has(
        &daemon.cli(&["rerun", &run]).await.exits(3).stderr,
        "which is never sent twice",
    );
}

#[tokio::test]
async fn a_rerun_takes_the_stored_tests_that_were_asked_for() {
    let daemon = Daemon::start().await;
    let sim = daemon
        .sim(&["--fault", "wrong,error", "--fault-every", "2"])
        .await;
    daemon
        .cli(&[
            "run",
            "example",
            "0-3",
            "--label",
            "firmware=1",
            "--label",
            "team=blue",
        ])
        .await
        .exits(1);
    let first = daemon.last_run().await;
    let names = async |run: &str| {
        daemon
            .tests(run)
            .await
            .iter()
            .map(|test| text(&test["name"]).to_owned())
            .collect::<Vec<_>>()
    };
    let all = names(&first).await;
    drop(sim);
    daemon
        .bench_where(POI, |bench| bench["poi"].is_null())
        .await;
    let _sim = daemon.sim(&[]).await;
    std::fs::remove_dir_all(daemon.folder.path("suites")).unwrap();

    for (flags, indexes) in [
        (&["--failed"][..], &[0][..]),
        (&["--unfinished"], &[2]),
        (&["--failed", "--unfinished"], &[0, 2]),
        (&[], &[0, 1, 2, 3]),
    ] {
        daemon
            .cli(&[&["rerun", &first, "--label", "firmware=2"], flags].concat())
            .await
            .exits(0);
        assert_eq!(
            names(&daemon.last_run().await).await,
            indexes
                .iter()
                .map(|&index: &usize| all[index].clone())
                .collect::<Vec<_>>()
        );
    }
    let again = daemon.items("runs?label=firmware%3D2").await;
    assert_eq!(again.len(), 4);
    assert_eq!(again[0]["rerun_of"], json!(first));
    assert_eq!(again[0]["labels"]["team"], "blue");
    assert_eq!(daemon.items("runs?label=firmware").await.len(), 5);
    let output = daemon.cli(&["rerun", "last", "--failed"]).await.exits(3);
    assert_has(&output.stderr, "has no such test");
}

#[tokio::test]
async fn fail_fast_stops_only_at_the_first_fail() {
    let daemon = Daemon::with(&format!("[pools.p]\npoi_ids = ['{POI}']")).await;
    let _sim = daemon.sim(&["--fault", "error,wrong"]).await;
    for request in [approvals(4), with(approvals(4), "pool", "p")] {
        let run = daemon.submit(with(request, "fail_fast", true)).await;
        assert_eq!(
            daemon.verdicts(&run).await,
            [
                "NON CONCLUSIVE device_error",
                "FAIL expectation",
                "NOT RUN cancelled",
                "NOT RUN cancelled"
            ]
        );
        assert_has(
            text(&daemon.tests(&run).await[3]["reason"]["message"]),
            "test 1 failed",
        );
    }
}

#[tokio::test]
async fn step_holds_each_payment_until_enter_or_a_continue() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let payments = [
        "Tap the blue card",
        "Tap the red card",
        "Tap the green card",
    ]
    .map(|prompt| json!({"amount": "1", "prompt": prompt}));
    daemon.folder.write(
        "cards.json",
        json!({"vcard": MASTERCARD, "payments": payments}).to_string(),
    );
    let mut cli = Process::start(&mut daemon.command(&["run", "cards.json", "--step"]));
    cli.stderr.line_with("> Tap the blue card").await;
    let run = daemon.last_run().await;
    let made = async || {
        daemon.get(&format!("runs/{run}/tests/0")).await["payments"]
            .as_array()
            .unwrap()
            .len()
    };
    let first_hold = daemon.get(&format!("runs/{run}")).await["held"]["event"].clone();
    assert_eq!(made().await, 0);

    cli.child
        .stdin
        .as_mut()
        .unwrap()
        .write_all(b"\r\n")
        .await
        .unwrap();
    cli.stderr.line_with("> Tap the red card").await;
    let (_, twice) = daemon
        .post(
            &format!("runs/{run}/continue?held={first_hold}"),
            &json!({}),
        )
        .await;
    assert_eq!(twice["held"]["prompt"], "Tap the red card");
    assert_eq!(made().await, 1);

    daemon.cli(&["continue", "last"]).await.exits(0);
    cli.stderr.line_with("> Tap the green card").await;
    daemon.cancel(&run).await;
    cli.end().await.exits(3);
    assert_eq!(made().await, 2);
    assert_eq!(
        daemon
            .post(&format!("runs/{run}/continue"), &json!({}))
            .await
            .0,
        409
    );
}
