//! What stored evidence makes possible: record, diff, rejudge and history.

use crate::rig::*;

async fn swap(daemon: &Daemon, old: Process, flags: &[&str]) -> Process {
    drop(old);
    daemon
        .bench_where(POI, |bench| bench["poi"].is_null())
        .await;
    daemon.sim(flags).await
}

#[tokio::test]
async fn a_recording_fails_just_the_tests_that_a_wrong_terminal_gets_wrong_and_diff_names_the_field()
 {
    let daemon = Daemon::start().await;
    let sim = daemon.sim(&[]).await;
    daemon.cli(&["run", "example"]).await.exits(0);
    daemon.folder.write(
        "golden.json",
        daemon.cli(&["record", "last"]).await.exits(0).stdout,
    );
    std::fs::remove_dir_all(daemon.folder.path("suites")).unwrap();
    daemon.cli(&["verify", "golden.json"]).await.exits(0);
    daemon.cli(&["run", "golden.json"]).await.exits(0);
    assert_eq!(
        daemon
            .cli(&["diff", "previous", "last"])
            .await
            .exits(0)
            .stdout,
        "0 tests changed, 10 unchanged\n"
    );

    let sim = swap(&daemon, sim, &["--fault", "wrong", "--fault-every", "100"]).await;
    let run = daemon
        .cli(&["run", "golden.json", "--json"])
        .await
        .exits(1)
        .json();
    assert_eq!(
        (&run["results"][0]["verdict"], &run["counts"]["pass"]),
        (&json!("FAIL"), &json!(9))
    );
    let diff = daemon
        .cli(&["diff", "previous", "last"])
        .await
        .exits(0)
        .stdout;
    assert_has(
        &diff,
        "a small amount is approved with no CVM: PASS -> FAIL",
    );
    assert_has(
        &diff,
        "authorization.outcome_parameter_set.status: APPROVED -> DECLINED",
    );
    assert_has(&diff, "1 test changed, 9 unchanged");
    assert!(!diff.contains("9F26"), "{diff}");

    let _sim = swap(&daemon, sim, &["--fault", "wrong"]).await;
    daemon.cli(&["run", "golden.json", "2"]).await.exits(1);
    assert_has(
        &daemon
            .cli(&["diff", "previous", "last"])
            .await
            .exits(0)
            .stdout,
        "    completion: present -> absent\n",
    );
}

const PAN: &str = "5413330089020011";

/// An approval whose data record has a PAN, a counter and an AIP.
fn approval(counter: u8, aip: &str) -> String {
    format!("{APPROVED}FF8105135A08{PAN}9F360200{counter:02X}8202{aip}")
}

async fn run_with(
    daemon: &Daemon,
    poi: &mut Device,
    request: Value,
    authorizations: &[&str],
) -> String {
    let run = daemon.submit(request).await;
    let switcloud = poi.log_in().await;
    for authorization in authorizations {
        poi.pay(&switcloud, authorization).await;
    }
    daemon.ended(&run).await;
    run
}

#[tokio::test]
async fn diff_and_record_leave_out_what_changes_with_every_payment() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let tests =
        |names: [&str; 3]| json!({"tests": names.map(|name| named(name, expects_approval()))});
    let first = run_with(
        &daemon,
        &mut poi,
        tests(["a", "b", "gone"]),
        &[&approval(1, "1980"), &approval(2, "1980"), APPROVED],
    )
    .await;
    let second = run_with(
        &daemon,
        &mut poi,
        tests(["b", "a", "new"]),
        &[&approval(3, "1900"), &approval(4, "1980"), APPROVED],
    )
    .await;
    let diff = daemon.get(&format!("runs/{first}/diff/{second}")).await;
    let changes = diff["changes"].as_array().unwrap();
    assert_eq!(
        changes
            .iter()
            .map(|change| text(&change["name"]))
            .collect::<Vec<_>>(),
        ["b", "new", "gone"]
    );
    let difference = json!({"payment": 1, "field": "authorization.data_record.tags.82", "before": "1980", "after": "1900"});
    let difference = with(
        difference,
        "details",
        ["byte 2, bit 8 (EMV mode supported): set -> clear"],
    );
    assert_eq!(
        (&changes[0]["differences"], &diff["unchanged"]),
        (&json!([difference]), &json!(1))
    );

    let recorded = daemon.cli(&["record", &first]).await.exits(0).json();
    let record =
        &recorded["tests"][0]["payments"][0]["expectations"]["authorization"]["data_record"];
    assert_eq!(
        *record,
        json!({"tags_present": ["5A", "9F36"], "tags": {"82": ["1980"]}})
    );
}

#[tokio::test]
async fn record_leaves_out_a_spoiled_test_and_says_so() {
    let daemon = Daemon::start().await;
    let _sim = daemon
        .sim(&["--fault", "error", "--fault-every", "2"])
        .await;
    daemon.cli(&["run", "example", "0-1"]).await.exits(3);
    let output = daemon.cli(&["record", "last"]).await.exits(0);
    assert_has(
        &output.stderr,
        "left out a small amount is approved with no CVM: not every payment was completed",
    );
    assert_eq!(output.json()["tests"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn rejudge_holds_old_evidence_against_edited_tests_with_no_terminal() {
    let daemon = Daemon::start().await;
    let sim = daemon.sim(&[]).await;
    daemon.cli(&["run", "example"]).await.exits(0);
    drop(sim);
    daemon.cli(&["rejudge", "last", "example"]).await.exits(0);
    daemon.folder.edit(
        "suites/example/tests/01-low-value.yaml",
        "cvm: NO CVM",
        "cvm: ONLINE PIN",
    );
    daemon
        .folder
        .edit("suites/example/tests/02-cvm-limit.yaml", "75.00", "76.00");
    let run = daemon
        .cli(&["rejudge", "previous", "suites/example", "--json"])
        .await
        .exits(1)
        .json();
    assert_eq!(
        run["counts"],
        json!({"pass": 8, "fail": 1, "non_conclusive": 0, "not_run": 1})
    );
    assert_has(
        text(&run["results"][1]["reason"]["message"]),
        "only expectations may change",
    );
    let listed = daemon.cli(&["runs"]).await.exits(0).stdout;
    let marked: Vec<_> = listed
        .lines()
        .skip(1)
        .map(|row| row.contains("(rejudged)"))
        .collect();
    assert_eq!(marked, [true, true, false]);
    let history = daemon
        .cli(&[
            "history",
            "a small amount is approved with no CVM",
            "--json",
        ])
        .await
        .json();
    assert_eq!(history["items"].as_array().unwrap().len(), 1);
    assert_has(
        &daemon.cli(&["rerun", "last"]).await.exits(4).stderr,
        "a rejudging",
    );
    let one = "suites/example/tests/03-floor-limit.yaml";
    assert_has(
        &daemon.cli(&["rejudge", "last", one]).await.stderr,
        "(1 FAIL), for lack of a test",
    );
}

#[tokio::test]
async fn rejudge_concludes_nothing_from_what_is_masked_missing_or_spoiled() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon
        .submit(json!({"tests": (["good", "spoiled"].map(|name| named(name, expects_approval())))}))
        .await;
    let switcloud = poi.log_in().await;
    poi.pay(&switcloud, &approval(1, "1980")).await;
    let request = poi.expect(1003).await;
    switcloud
        .write(&request, json!({"authorization": APPROVED}))
        .await;
    poi.reply(&request, 3).await;
    daemon.ended(&run).await;

    let tags = |tags: Value| test_of(json!({"data_record": {"tags": tags}}));
    let mut completion = expects_approval();
    completion["payments"][0]["expectations"]["completion"] =
        json!({"outcome_parameter_set": {"status": "APPROVED"}});
    for (name, test, verdict) in [
        ("good", tags(json!({"82": "1980"})), "PASS"),
        ("good", tags(json!({"82": "1900"})), "FAIL expectation"),
        (
            "good",
            test_of(json!({"data_record": {"tags_present": ["5A"]}})),
            "PASS",
        ),
        (
            "good",
            tags(json!({"5A": PAN})),
            "NON CONCLUSIVE not_checked",
        ),
        (
            "good",
            tags(json!({"5A": "5413330000000011"})),
            "NON CONCLUSIVE not_checked",
        ),
        (
            "good",
            test_of(json!({"transaction_data": {"tags_not_present": ["9F66"]}})),
            "NON CONCLUSIVE missing_log",
        ),
        ("good", completion, "NON CONCLUSIVE not_checked"),
        ("spoiled", expects_approval(), "NON CONCLUSIVE device_error"),
        ("other", expects_approval(), "NOT RUN unsupported"),
    ] {
        let (status, new) = daemon
            .post(
                &format!("runs/{run}/rejudge"),
                &json!({"tests": [named(name, test.clone())]}),
            )
            .await;
        assert_eq!((status, &new["rejudge_of"]), (201, &json!(run)), "{new}");
        assert_eq!(daemon.verdicts(text(&new["id"])).await, [verdict], "{test}");
    }
}

#[tokio::test]
async fn a_test_is_flaky_only_if_it_recovers_with_nothing_changed() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    for (firmware, authorization, flaky, remark) in [
        ("1", APPROVED, false, ""),
        ("2", DECLINED, false, "passed last time"),
        ("3", APPROVED, false, ""),
        ("3", DECLINED, false, "passed last time"),
        ("3", APPROVED, true, ""),
        ("4", DECLINED, true, ">flaky<"),
    ] {
        let request = json!({"name": "s", "labels": {"firmware": firmware}, "tests": [named("t", expects_approval())]});
        let run = run_with(&daemon, &mut poi, request, &[authorization]).await;
        let history = daemon.get("history?test=t&suite=s").await;
        assert_eq!(
            (&history["flaky"], &history["items"][0]["run"]),
            (&json!(flaky), &json!(run))
        );
        assert_has(&daemon.text(&format!("/runs/{run}")).await, remark);
    }
    assert_has(
        &daemon.cli(&["history", "t"]).await.exits(0).stdout,
        "Flaky:",
    );
    assert_eq!(daemon.items("history?test=t&suite=other").await.len(), 0);
}

#[tokio::test]
async fn a_terminal_that_is_always_wrong_makes_no_test_flaky() {
    let daemon = Daemon::start().await;
    let _sims = (
        daemon.sim_as("bad", &["--fault", "wrong"]).await,
        daemon.sim_as("good", &[]).await,
    );
    for (poi, verdict) in [("bad", "FAIL"), ("good", "PASS")] {
        assert_eq!(
            daemon
                .ended(&daemon.submit(with(approvals(1), "poi_id", poi)).await)
                .await["verdict"],
            verdict
        );
    }
    assert_eq!(daemon.get("history?test=test+0").await["flaky"], false);
}

#[tokio::test]
async fn record_names_what_it_overturns_and_keeps_what_held() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let own = json!({"tags": {"9A": ["261227"]}, "tags_not_present": ["57"]});
    let test =
        test_of(json!({"outcome_parameter_set": {"status": "DECLINED"}, "data_record": own}));
    run_with(
        &daemon,
        &mut poi,
        json!({"tests": [test]}),
        &[&format!("{APPROVED}FF8105059A03261227")],
    )
    .await;

    let output = daemon.cli(&["record", "last"]).await.exits(0);
    assert_eq!(
        output.stderr,
        "warning: overturned an expectation of test 0: authorization.outcome_parameter_set.status: expected DECLINED, got APPROVED\n"
    );
    let recorded = &output.json()["tests"][0]["payments"][0]["expectations"]["authorization"];
    assert_eq!(
        (
            &recorded["data_record"],
            &recorded["outcome_parameter_set"]["status"]
        ),
        (&own, &json!(["APPROVED"]))
    );
}

#[tokio::test]
async fn record_writes_nothing_that_is_too_large_to_be_read() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    // One file can hold either test, but not both.
    let mut test = expects_approval();
    test["description"] = "x".repeat(9 << 20).into();
    for file in ["a", "b"] {
        daemon
            .folder
            .write(&format!("suites/large/tests/{file}.json"), test.to_string());
    }
    run_with(&daemon, &mut poi, json!({"suite": "large"}), &[APPROVED; 2]).await;

    assert_has(
        &daemon.cli(&["record", "last"]).await.exits(2).stderr,
        "--into",
    );
    daemon
        .cli(&["record", "last", "--into", "suites/golden"])
        .await
        .exits(0);
    assert_has(
        &daemon
            .cli(&["verify", "suites/golden"])
            .await
            .exits(0)
            .stdout,
        "2 tests",
    );
}

#[tokio::test]
async fn unnamed_tests_whose_files_have_one_name_go_by_their_paths_everywhere() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    for file in ["mastercard/purchase", "visa/purchase", "visa/refund"] {
        daemon.folder.write(
            &format!("suites/cards/tests/{file}.json"),
            approvals(1)["tests"][0].to_string(),
        );
    }
    for (arguments, names) in [
        (
            &["cards"][..],
            &["mastercard/purchase", "visa/purchase", "refund"][..],
        ),
        (
            &["suites/cards", "purchase"],
            &["mastercard/purchase", "visa/purchase"],
        ),
        (
            &["suites/cards/tests/visa/purchase.json"],
            &["visa/purchase"],
        ),
    ] {
        let run = daemon
            .cli(&[&["run", "--json"], arguments].concat())
            .await
            .exits(0)
            .json();
        assert_eq!(
            run["results"]
                .as_array()
                .unwrap()
                .iter()
                .map(|test| text(&test["name"]))
                .collect::<Vec<_>>(),
            names
        );
    }
    assert_eq!(
        daemon.items("history?test=mastercard/purchase").await.len(),
        2
    );
}
