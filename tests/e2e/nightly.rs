//! From a night's run to its archive: resuming, waiting, naming runs, and exporting.

use std::fs;

use tokio::process::Command;

use crate::rig::{postgres::paris_and_oslo, receiver::Receiver, till::*, *};

const POOL: &str = "[pools.night]\npoi_ids = ['a', 'b']\n";

async fn payment_ids(daemon: &Daemon, run: &str) -> Vec<Value> {
    daemon
        .tests(run)
        .await
        .iter()
        .map(|test| test["payments"][0]["payment_id"].clone())
        .collect()
}

#[tokio::test]
async fn a_pooled_run_with_waived_failures_is_killed_yet_reaches_its_archive_whole() {
    let mut receiver = Receiver::up();
    let daemon = Daemon::with(&format!("{POOL}[[webhooks]]\nurl = '{}'", receiver.url)).await;
    let test = |index| {
        with(
            with(expects_approval(), "id", format!("T-{index}")),
            "description",
            "It is approved.",
        )
    };
    let tests = Vec::from_iter((0..6).map(test));
    daemon.folder.write(
        "suites/plan/tests/all.json",
        json!({"tests": tests}).to_string(),
    );
    daemon.folder.write(
        "suites/plan/suite.yaml",
        "name: The plan\nversion: 3.1\ndefaults: { poi_config: { emv_config: shop } }",
    );
    daemon.folder.write(
        "waivers.yaml",
        "- { test: T-*, fields: status, actual: DECLINED, reason: known, expires: 2999-01-01 }",
    );
    let mut poi = Device::named(&daemon, "a").await;
    let flags = [
        "--pool",
        "night",
        "--waivers",
        "waivers.yaml",
        "--label",
        "firmware=2.4.1",
        "--detach",
    ];
    let first = daemon
        .cli(&[&["run", "suites/plan"], &flags[..]].concat())
        .await
        .exits(0)
        .stdout
        .trim()
        .to_owned();
    let switcloud = poi.log_in().await;
    for outcome in [DECLINED, APPROVED, DECLINED] {
        poi.pay(&switcloud, outcome).await;
    }
    poi.expect(1003).await;
    let daemon = daemon.restart("KILL").await;
    assert_eq!(receiver.accept().await["data"]["state"], "interrupted");
    daemon.cli(&["wait", &first]).await.exits(1);
    let before = daemon.events(&first).await;

    let _sims = (daemon.sim_as("a", &[]).await, daemon.sim_as("b", &[]).await);
    let output = daemon
        .cli(&["resume", "firmware=2.4.1", "--junit", "out.xml"])
        .await
        .exits(0);
    assert_has(
        &output.stdout,
        "FAIL: 6 tests, 4 passed, 2 failed (2 waived)",
    );
    assert_has(
        &fs::read_to_string(daemon.folder.path("out.xml")).unwrap(),
        r#"tests="6" failures="0" errors="0""#,
    );
    let second = daemon.last_run().await;
    assert_eq!(
        receiver.accept().await["text"],
        format!(
            "Run {} of plan on pool night is FAIL: 6 tests, 4 passed, \
             2 failed (2 waived); firmware=2.4.1",
            &second[28..]
        )
    );
    assert_whole(&daemon.events(&second).await, 6);
    assert_eq!(daemon.events(&first).await, before);
    let old = payment_ids(&daemon, &first).await;
    let new = payment_ids(&daemon, &second).await;
    assert!(old[..3] == new[..3] && old[3] != new[3]);
    let origins = Vec::from_iter(
        daemon
            .tests(&second)
            .await
            .iter()
            .map(|test| test["carried_from"] == first),
    );
    assert_eq!(origins, [true, true, true, false, false, false]);
    assert_eq!(daemon.items("history?test=T-0").await.len(), 1);

    daemon
        .cli(&["export", &second[28..], "new/night.zip"])
        .await
        .exits(0);
    let mut archive =
        zip::ZipArchive::new(fs::File::open(daemon.folder.path("new/night.zip")).unwrap()).unwrap();
    archive.extract(daemon.folder.path("night")).unwrap();
    let mut check = Command::new("sha256sum");
    let sums = Process::start(
        check
            .args(["-c", "SHA256SUMS"])
            .current_dir(daemon.folder.path("night")),
    )
    .end()
    .await;
    assert_eq!(
        sums.exits(0).stdout,
        "report.html: OK\njunit.xml: OK\ntrace.csv: OK\nrun.json: OK\ntests.json: OK\n"
    );
    let read = |name: &str| fs::read_to_string(daemon.folder.path("night").join(name)).unwrap();
    let version = concat!("swittest ", env!("CARGO_PKG_VERSION"));
    for fact in [
        "The plan, version 3.1",
        "It is approved.",
        "emv_config: ",
        "POI: a",
        "firmware=2.4.1",
        version,
    ] {
        assert_has(&read("report.html"), fact);
    }
    let stored: Value = serde_json::from_str(&read("run.json")).unwrap();
    assert_eq!(stored["results"], json!(daemon.tests(&second).await));
    assert_eq!(stored["waivers"][0]["waived"], 2);
    fs::remove_dir_all(daemon.folder.path("suites")).unwrap();
    let printed = daemon
        .cli(&["run", "night/tests.json", "--poi", "b"])
        .await
        .exits(0);
    assert_has(&printed.stdout, "6 passed");
}

#[tokio::test]
async fn a_resumed_run_keeps_the_first_halfs_fail_which_a_rerun_says_it_leaves_out() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let first = daemon
        .submit(with(
            with(approvals(3), "fail_fast", true),
            "labels",
            json!({"firmware": "1"}),
        ))
        .await;
    let switcloud = poi.log_in().await;
    assert_eq!(
        daemon
            .post(&format!("runs/{first}/resume"), &json!({}))
            .await
            .0,
        409
    );
    poi.pay(&switcloud, DECLINED).await;
    daemon.ended(&first).await;
    drop(poi);
    daemon
        .bench_where(POI, |bench| bench["poi"].is_null())
        .await;

    // A resumed run that has not started outlives a restart, like any other that is queued.
    let second = daemon.cli(&["resume", &first, "--detach"]).await.exits(0);
    assert_has(&second.stderr, "stops at the first FAIL");
    let daemon = daemon.restart("KILL").await;
    let _sim = daemon.sim(&[]).await;
    let output = daemon.cli(&["wait", second.stdout.trim()]).await.exits(1);
    assert_has(&output.stdout, "2 passed, 1 failed");
    daemon.cli(&["resume", "last"]).await.exits(1);
    assert_eq!(daemon.tests("last").await[0]["carried_from"], first);
    assert_eq!(daemon.ended("last").await["carried"], 3);

    let output = daemon
        .cli(&["rerun", &first, "--unfinished"])
        .await
        .exits(0);
    assert_has(&output.stderr, "leaves out 1 FAIL");
    assert_has(
        &daemon.cli(&["resume", "last"]).await.exits(0).stderr,
        "leaves out 1 FAIL",
    );
    daemon.cli(&["resume", "firmware=1"]).await.exits(1);
    let output = daemon
        .cli(&["resume", &first, "--label", "firmware=2"])
        .await
        .exits(4);
    assert_has(&output.stderr, "under firmware=1");
}

async fn resuming_twice_repeats_no_fail(daemon: &Daemon) {
    let sim = daemon.sim(&["--fault", "error"]).await;
    let first = daemon.submit(approvals(1)).await;
    assert_eq!(daemon.ended(&first).await["verdict"], "NON CONCLUSIVE");
    daemon.cli(&["resume", &first]).await.exits(3);
    drop(sim);
    daemon
        .bench_where(POI, |bench| bench["poi"].is_null())
        .await;
    let _sim = daemon.sim(&["--fault", "wrong"]).await;
    daemon.cli(&["resume", "last"]).await.exits(1);
    let latest = daemon.last_run().await;
    assert_has(
        &daemon.cli(&["resume", &first]).await.exits(4).stderr,
        &format!("resume {}", &latest[28..]),
    );
    daemon.cli(&["resume", &latest]).await.exits(1);
}

#[tokio::test]
async fn a_run_is_not_resumed_again_once_a_resumption_has_found_a_fail() {
    resuming_twice_repeats_no_fail(&Daemon::start().await).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn on_postgresql_a_run_is_not_resumed_again_once_a_resumption_has_found_a_fail() {
    let (_cluster, paris, _oslo) = paris_and_oslo("").await;
    resuming_twice_repeats_no_fail(&paris).await;
}

#[tokio::test]
async fn a_run_is_not_resumed_on_a_pool_where_its_left_out_tests_would_apply() {
    let daemon = Daemon::with(&format!("{POOL}ics = ['cda']")).await;
    let _sim = daemon.sim(&[]).await;
    let tests = [
        expects_approval(),
        with(expects_approval(), "ics", json!(["cda"])),
    ];
    let first = daemon.submit(json!({"tests": tests, "ics": ["pin"]})).await;
    assert_eq!(daemon.ended(&first).await["not_applicable"], 1);
    let output = daemon
        .cli(&["resume", &first, "--pool", "night"])
        .await
        .exits(4);
    assert_has(&output.stderr, "without `cda`");
}

#[tokio::test]
async fn resuming_never_sends_a_payment_id_of_the_users_again() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let first = daemon
        .submit(json!({"payments": [{"payment_id": "mine"}, {}]}))
        .await;
    poi.next_payment(POI).await;
    let daemon = daemon.restart("KILL").await;
    let mut poi = Device::poi(&daemon).await;
    daemon
        .post(&format!("runs/{first}/resume"), &json!({}))
        .await;
    let request = poi.next_payment(POI).await.unwrap();
    assert_ne!(request["payload"]["payment_id"], "mine");
    poi.reply(&request, 0).await;
    assert_eq!(
        daemon.verdicts("last").await,
        ["NON CONCLUSIVE interrupted", "PASS"]
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_run_that_is_resumed_at_one_daemon_uses_the_benches_of_another() {
    let (_cluster, paris, oslo) = paris_and_oslo(POOL).await;
    let _sim = oslo
        .sim_as("a", &["--fault", "error", "--fault-every", "100"])
        .await;
    let first = paris.submit(with(approvals(3), "pool", "night")).await;
    assert_eq!(
        paris.verdicts(&first).await,
        ["NON CONCLUSIVE device_error", "PASS", "PASS"]
    );
    paris.cli(&["resume", &first]).await.exits(0);
    assert_eq!(
        payment_ids(&oslo, "last").await[1..],
        payment_ids(&oslo, &first).await[1..]
    );
}

#[tokio::test]
async fn ctrl_c_ends_wait_but_not_the_run() {
    let daemon = Daemon::start().await;
    let run = daemon.submit(approvals(1)).await;
    let mut wait = Process::start(&mut daemon.command(&["wait", "last"]));
    wait.stderr.line_with(POI).await;
    wait.signal("INT").await;
    assert_has(&wait.end().await.exits(3).stderr, "it goes on");
    let _sim = daemon.sim(&[]).await;
    assert_eq!(
        daemon.cli(&["wait", &run, "--json"]).await.exits(0).json()["verdict"],
        "PASS"
    );
}

#[tokio::test]
async fn a_run_is_named_by_its_last_digits_or_by_a_label() {
    let daemon = Daemon::start().await;
    let mut ids = Vec::new();
    for firmware in ["a/1 b", "2", "2"] {
        ids.push(
            daemon
                .submit(with(approvals(1), "labels", json!({"firmware": firmware})))
                .await,
        );
    }
    let short = &ids[1][28..];
    assert_has(&daemon.cli(&["runs"]).await.stdout, &format!("\n{short}  "));
    for (name, index) in [
        (short, 1),
        (&ids[1][19..].to_uppercase(), 1),
        ("firmware=a/1 b", 0),
        ("firmware=2", 2),
        ("previous", 1),
    ] {
        assert_eq!(
            daemon.cli(&["show", name, "--json"]).await.exits(0).json()["id"],
            ids[index],
            "{name}"
        );
    }
    assert_eq!(
        daemon
            .cli(&["runs", "--after", short, "--json"])
            .await
            .json()["items"][0]["id"],
        ids[0]
    );
    daemon.cli(&["show", &short[1..]]).await.exits(2);
    assert_has(
        &daemon.cli(&["show", "firmware=3"]).await.exits(4).stderr,
        "no run has the label",
    );
}

#[tokio::test]
async fn digits_that_fit_two_runs_are_an_error() {
    let mut daemon = Daemon::start().await;
    for _ in 0..2 {
        let run = daemon.submit(approvals(1)).await;
        daemon.cancel(&run).await;
    }
    daemon.process.signal("TERM").await;
    daemon.process.end().await;
    let same_ending = "UPDATE runs SET id = substr(id, 1, 27) || number || 'abcdef01'";
    daemon.folder.execute(same_ending).await;
    let daemon = Daemon::in_folder(daemon.folder).await;
    assert_has(
        &daemon.cli(&["show", "abcdef01"]).await.exits(4).stderr,
        "give more digits",
    );
    daemon.cli(&["show", "2abcdef01"]).await.exits(0);
}
