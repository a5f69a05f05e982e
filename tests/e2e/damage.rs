//! A stored value that has changed affects only its own run or test, which does not pass.

use reqwest::Method;

use crate::rig::{receiver::Receiver, *};

/// Both text that is no JSON, and JSON that says something else than was stored.
const DAMAGED_RUNS: [&str; 5] = [
    "labels = '{\"fw\":'",
    "labels = '{\"fw\":\"3\"}'",
    "options = substr(options, 1, 20)",
    "options = replace(options, '\"retries\":0', '\"retries\":8')",
    "created_at = 'yesterday'",
];

fn request(tests: usize) -> Value {
    with(approvals(tests), "labels", json!({"fw": "1"}))
}

async fn finished(daemon: &Daemon, request: Value) -> String {
    let run = daemon.submit(request).await;
    daemon.ended(&run).await;
    run
}

async fn change_run(daemon: &Daemon, run: &str, change: &str) {
    daemon
        .folder
        .execute(&format!("UPDATE runs SET {change} WHERE id = '{run}'"))
        .await;
}

/// The SQL condition for the rows of one run in another table.
fn of_run(run: &str) -> String {
    format!("run = (SELECT number FROM runs WHERE id = '{run}')")
}

/// Changes one event of test 1.
async fn change_event(daemon: &Daemon, run: &str, kind: &str, change: &str) {
    let event = format!("{} AND test = 1 AND type = '{kind}'", of_run(run));
    daemon
        .folder
        .execute(&format!("UPDATE events SET {change} WHERE {event}"))
        .await;
}

async fn cut_evidence(daemon: &Daemon, run: &str) {
    change_event(
        daemon,
        run,
        "payment_ended",
        "packed = substr(packed, 1, 30)",
    )
    .await;
}

#[track_caller]
fn assert_names(message: &str, run: &str) {
    assert_has(message, run);
    assert_has(message, "is damaged in the store");
}

#[tokio::test]
async fn a_damaged_queued_run_is_ended_at_the_start_without_a_payment() {
    let daemon = Daemon::start().await;
    let mut damaged = Vec::new();
    for change in DAMAGED_RUNS.into_iter().chain(["waivers = '[]'"]) {
        let run = daemon.submit(request(1)).await;
        change_run(&daemon, &run, change).await;
        damaged.push(run);
    }
    let intact = daemon.submit(request(1)).await;

    let daemon = daemon.restart("KILL").await;
    let _sim = daemon.sim(&[]).await;
    assert_eq!(daemon.verdicts(&intact).await, ["PASS"]);
    for run in damaged {
        assert_eq!(daemon.verdicts(&run).await, ["NOT RUN damaged"]);
        assert_names(
            text(&daemon.tests(&run).await[0]["reason"]["message"]),
            &run,
        );
    }
}

#[tokio::test]
async fn a_finished_run_whose_row_is_damaged_no_longer_passes() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    for change in DAMAGED_RUNS {
        let run = finished(&daemon, request(1)).await;
        change_run(&daemon, &run, change).await;
        assert_eq!(
            daemon.ended(&run).await["verdict"],
            "NON CONCLUSIVE",
            "{change}"
        );
        assert_names(&daemon.cli(&["wait", "fw=1"]).await.exits(3).stderr, &run);
        assert_names(&daemon.cli(&["rerun", &run]).await.exits(4).stderr, &run);
    }
    assert_eq!(daemon.items("runs?verdict=PASS").await.len(), 0);
}

#[tokio::test]
async fn a_damaged_run_breaks_no_list_or_page() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let intact = finished(&daemon, request(1)).await;
    for change in DAMAGED_RUNS
        .into_iter()
        .chain(["waivers = '['", "state = 'finishee'"])
    {
        let run = finished(&daemon, request(1)).await;
        change_run(&daemon, &run, change).await;
        for path in [
            "/".to_owned(),
            "/runs".to_owned(),
            format!("/runs/{run}"),
            format!("/runs/{intact}/tests/0"),
        ] {
            daemon.text(&path).await;
        }
        assert_names(
            &daemon
                .text(&format!("/api/v1/runs/{run}/report?format=junit"))
                .await,
            &run,
        );
    }
    let passed = daemon.items("runs?verdict=PASS").await;
    assert_eq!(
        Vec::from_iter(passed.iter().map(|run| &run["id"])),
        [&intact]
    );
    assert_eq!(daemon.items("runs").await.len(), 8);
}

#[tokio::test]
async fn damage_holds_up_no_later_webhook() {
    let mut receiver = Receiver::down();
    let daemon = Daemon::with(&format!("[[webhooks]]\nurl = '{}'", receiver.url)).await;
    let _sim = daemon.sim(&[]).await;
    let with_damaged_delivery = finished(&daemon, request(1)).await;
    let damaged = finished(&daemon, request(1)).await;
    change_run(&daemon, &damaged, DAMAGED_RUNS[0]).await;
    let delivery = format!(
        "UPDATE deliveries SET kind = 'run.endee' WHERE subject = '{with_damaged_delivery}'"
    );
    daemon.folder.execute(&delivery).await;
    receiver.listen();
    let notice = receiver.accept().await;
    assert_eq!(notice["data"]["id"], damaged);
    assert_eq!(notice["data"]["verdict"], "NON CONCLUSIVE");
    let intact = finished(&daemon, request(1)).await;
    assert_eq!(receiver.accept().await["data"]["id"], intact);
}

#[tokio::test]
async fn retention_deletes_a_damaged_run_like_any_other() {
    let daemon = Daemon::with("store.keep_days = 30").await;
    let _sim = daemon.sim(&[]).await;
    let damaged = finished(&daemon, request(1)).await;
    finished(&daemon, request(1)).await;
    change_run(&daemon, &damaged, DAMAGED_RUNS[0]).await;
    daemon
        .folder
        .execute("UPDATE runs SET ended_at = '2020-01-01T00:00:00.000000Z'")
        .await;
    let daemon = daemon.restart("TERM").await;
    assert_has(&daemon.deleted_old_runs().await, "runs=2");
}

#[tokio::test]
async fn a_report_is_whole_although_one_event_is_damaged() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    for (kind, change) in [
        ("payment_ended", "packed = substr(packed, 1, 30)"),
        ("payment_ended", "size = -1"),
        ("payment_ended", "size = 4000000000000, checksum = NULL"),
        (
            "test_started",
            "body = replace(body, '\"attempt\":1', '\"attempt\":3')",
        ),
        ("test_ended", "body = substr(body, 1, 30)"),
        ("test_ended", "body = substr(body, 1, 30), checksum = NULL"),
    ] {
        let run = finished(&daemon, request(3)).await;
        change_event(&daemon, &run, kind, change).await;
        let report = daemon.get(&format!("runs/{run}/report")).await;
        assert_eq!(report["verdict"], "NON CONCLUSIVE", "{change}");
        assert_eq!(
            report["counts"],
            json!({"pass": 2, "fail": 0, "non_conclusive": 1, "not_run": 0})
        );
        assert_names(
            text(&report["results"][1]["reason"]["message"]),
            &format!("{run}, test 1"),
        );
        assert_eq!(
            daemon.verdicts(&run).await,
            ["PASS", "NON CONCLUSIVE damaged", "PASS"]
        );
        for format in ["html", "junit"] {
            assert_names(
                &daemon
                    .text(&format!("/api/v1/runs/{run}/report?format={format}"))
                    .await,
                &run,
            );
        }
        assert_names(&daemon.text(&format!("/runs/{run}/tests/1")).await, &run);
    }
}

#[tokio::test]
async fn whichever_command_meets_a_damaged_event_first_does_not_say_pass() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    for (command, exit) in [("wait", 3), ("show", 0)] {
        let run = finished(&daemon, request(3)).await;
        cut_evidence(&daemon, &run).await;
        let output = daemon.cli(&[command, &run]).await.exits(exit);
        assert_has(
            &output.stdout,
            "NON CONCLUSIVE: 3 tests, 2 passed, 1 non conclusive",
        );
        assert_names(&output.stdout, &run);
    }
    assert_eq!(daemon.items("runs?verdict=PASS").await.len(), 0);
}

#[tokio::test]
async fn a_run_with_a_lost_or_damaged_event_of_any_type_is_followed_to_an_end_that_is_no_pass() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let types = ["run_queued", "test_started", "payment_ended", "test_ended"];
    let losses = types.map(|kind| ("DELETE FROM events", kind));
    let changes = ["run_queued", "test_ended", "run_ended"]
        .map(|kind| ("UPDATE events SET body = '{'", kind));
    for (statement, kind) in losses.into_iter().chain(changes) {
        let run = finished(&daemon, request(2)).await;
        daemon
            .folder
            .execute(&format!(
                "{statement} WHERE {} AND type = '{kind}'",
                of_run(&run)
            ))
            .await;
        let events = daemon.events(&run).await;
        assert!(
            events
                .iter()
                .zip(1..)
                .all(|(event, seq)| event["seq"] == seq),
            "{events:?}"
        );
        assert_eq!(
            events.last().unwrap()["verdict"],
            "NON CONCLUSIVE",
            "{statement} {kind}"
        );
    }
}

#[tokio::test]
async fn a_fail_whose_event_is_changed_to_pass_stays_a_fail() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&["--fault", "wrong"]).await;
    let run = finished(&daemon, request(2)).await;
    change_event(
        &daemon,
        &run,
        "test_ended",
        "body = replace(body, 'FAIL', 'PASS')",
    )
    .await;
    assert_eq!(
        daemon.verdicts(&run).await,
        ["FAIL expectation", "FAIL damaged"]
    );
    daemon.cli(&["wait", &run]).await.exits(1);
}

#[tokio::test]
async fn no_reader_finds_damage_in_an_intact_run() {
    let daemon = Daemon::start().await;
    let _sim = daemon
        .sim(&["--fault", "wrong", "--fault-every", "2"])
        .await;
    let run = finished(&daemon, request(2)).await;
    for page in ["", "/tests/0", "/tests/1"] {
        daemon.text(&format!("/runs/{run}{page}")).await;
    }
    for route in ["events", "messages", "export"] {
        daemon.text(&format!("/api/v1/runs/{run}/{route}")).await;
    }
    assert_eq!(daemon.ended(&run).await["objections"], json!([]));
}

#[tokio::test]
async fn damaged_results_are_not_carried_over() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let run = finished(&daemon, request(2)).await;
    cut_evidence(&daemon, &run).await;
    assert_names(&daemon.cli(&["resume", &run]).await.exits(4).stderr, &run);
    assert_eq!(daemon.last_run().await, run);
}

fn paying(amount: &str) -> Value {
    let mut request = request(1);
    request["tests"][0]["payments"][0]["amount"] = json!(amount);
    request
}

/// Statements that damage what the first run's test is made of. The first gives it the second run's
/// definition.
const DAMAGED_TESTS: [&str; 4] = [
    "UPDATE contents SET (size, packed) =
     (SELECT size, packed FROM contents JOIN tests ON digest = content WHERE run = 2)
     WHERE digest = (SELECT content FROM tests WHERE run = 1)",
    "UPDATE contents SET packed = substr(packed, 1, 30) WHERE digest NOT IN (SELECT content \
     FROM tests)",
    "UPDATE configs SET body = replace(body, 'shop', 'shoq')",
    "UPDATE configs SET scopes = substr(scopes, 1, 0)",
];

#[tokio::test]
async fn a_damaged_test_is_not_run_until_it_has_been_submitted_again() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let first = finished(&daemon, paying("91.37")).await;
    finished(&daemon, paying("11.37")).await;
    let before = daemon.get(&format!("runs/{first}/tests/0")).await;
    for statement in DAMAGED_TESTS {
        daemon.folder.execute(statement).await;
        let refusal = daemon.cli(&["rerun", &first]).await.exits(4).stderr;
        assert_names(&refusal, &format!("{first}, test 0"));
        let export = daemon
            .request(Method::GET, &format!("/api/v1/runs/{first}/export"))
            .send()
            .await
            .unwrap();
        assert_eq!(export.json::<Value>().await.unwrap()["code"], "damaged");

        let again = finished(&daemon, paying("91.37")).await;
        assert_eq!(
            daemon.get(&format!("runs/{again}/tests/0")).await["definition"],
            before["definition"]
        );
        assert_eq!(daemon.get(&format!("runs/{first}/tests/0")).await, before);
    }
}

#[tokio::test]
async fn a_run_ends_when_it_comes_to_a_damaged_test() {
    let daemon = Daemon::start().await;
    let tests = json!([paying("5.00")["tests"][0], paying("91.37")["tests"][0]]);
    let run = daemon.submit(json!({"tests": tests})).await;
    let cut =
        "UPDATE contents SET size = 9 WHERE digest = (SELECT content FROM tests WHERE test = 1)";
    daemon.folder.execute(cut).await;
    let _sim = daemon.sim(&[]).await;
    assert_eq!(daemon.verdicts(&run).await, ["PASS", "NOT RUN damaged"]);
}

#[tokio::test]
async fn text_that_is_not_utf8_hides_no_other_run() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    finished(&daemon, request(1)).await;
    let damaged = finished(&daemon, request(1)).await;
    change_run(
        &daemon,
        &damaged,
        "labels = replace(labels, 'w', CAST(x'F7' AS TEXT))",
    )
    .await;
    let runs = daemon.items("runs").await;
    assert_eq!(
        Vec::from_iter(runs.iter().map(|run| &run["verdict"])),
        ["NON CONCLUSIVE", "PASS"]
    );
}
