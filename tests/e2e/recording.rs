//! `swittest record`, and comparing a later run with what was recorded.

use crate::rig::*;

async fn swap(daemon: &Daemon, old: Process, flags: &[&str]) -> Process {
    drop(old);
    daemon
        .bench_where(POI, |bench| bench["poi"].is_null())
        .await;
    daemon.sim(flags).await
}

#[tokio::test]
async fn a_recording_fails_just_the_fields_that_a_wrong_terminal_gets_wrong() {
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
    assert_eq!(run["results"][0]["verdict"], "FAIL");
    assert_eq!(run["counts"]["pass"], 9);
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
    let output = daemon.cli(&["diff", "previous", "last"]).await.exits(0);
    assert_has(&output.stdout, "    completion: present -> absent\n");
}

pub const PAN: &str = "5413330089020011";

/// An approval whose data record has a PAN, a counter and an AIP.
pub fn approval(counter: u8, aip: &str) -> String {
    format!("{APPROVED}FF8105135A08{PAN}9F360200{counter:02X}8202{aip}")
}

pub async fn run_with(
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
async fn diff_leaves_out_what_changes_with_every_payment() {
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
    let difference = json!({
        "payment": 1,
        "field": "authorization.data_record.tags.82",
        "before": "1980",
        "after": "1900",
    });
    let difference = with(
        difference,
        "details",
        ["byte 2, bit 8 (EMV mode supported): set -> clear"],
    );
    assert_eq!(changes[0]["differences"], json!([difference]));
    assert_eq!(diff["unchanged"], 1);
}

#[tokio::test]
async fn record_leaves_out_what_changes_with_every_payment() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let request = json!({"tests": [expects_approval()]});
    let first = run_with(&daemon, &mut poi, request, &[&approval(1, "1980")]).await;
    let recorded = daemon.cli(&["record", &first]).await.exits(0).json();
    let record =
        &recorded["tests"][0]["payments"][0]["expectations"]["authorization"]["data_record"];
    assert_eq!(
        *record,
        json!({"tags_present": ["5A", "9F36"], "tags": {"82": ["1980"]}})
    );
}

#[tokio::test]
async fn record_names_a_spoiled_test_that_it_leaves_out() {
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
async fn record_overturns_only_what_did_not_hold() {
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
        "warning: overturned an expectation of test 0: \
         authorization.outcome_parameter_set.status: expected DECLINED, got APPROVED\n"
    );
    let recorded = &output.json()["tests"][0]["payments"][0]["expectations"]["authorization"];
    assert_eq!(recorded["data_record"], own);
    assert_eq!(
        recorded["outcome_parameter_set"]["status"],
        json!(["APPROVED"])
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
    let output = daemon.cli(&["verify", "suites/golden"]).await.exits(0);
    assert_has(&output.stdout, "2 tests");
}
