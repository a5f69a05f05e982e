//! Which run may be resumed, and which run a label names, when several were made from one.

use sqlx::{Connection, PgConnection};

use crate::rig::{postgres::*, *};

const LONG_AGO: &str = "2020-01-01T00:00:00.000000Z";

fn night(tests: usize) -> Value {
    with(approvals(tests), "labels", json!({"fw": "1"}))
}

/// Runs a command with a simulator that has these flags, and takes the simulator away again.
async fn on_simulator(daemon: &Daemon, flags: &[&str], command: &[&str]) -> Output {
    let sim = daemon.sim(flags).await;
    let output = daemon.cli(command).await;
    drop(sim);
    daemon
        .bench_where(POI, |bench| bench["poi"].is_null())
        .await;
    output
}

/// A run in which no test was made.
async fn cancelled_night(daemon: &Daemon, tests: usize) -> String {
    let run = daemon.submit(night(tests)).await;
    daemon.cancel(&run).await;
    daemon.ended(&run).await;
    run
}

async fn resume(daemon: &Daemon, run: &str) -> (u16, Value) {
    daemon.post(&format!("runs/{run}/resume"), &json!({})).await
}

async fn named(daemon: &Daemon, name: &str) -> Value {
    daemon.get(&format!("runs/{name}")).await["id"].take()
}

async fn one_of_many_resumes_is_accepted(one: &Daemon, other: &Daemon) {
    for _ in 0..5 {
        let first = cancelled_night(one, 1).await;
        let requests = [one, other, one, other].map(|daemon| resume(daemon, &first));
        let mut replies = futures_util::future::join_all(requests).await;
        replies.sort_by_key(|(status, _)| *status);
        assert_eq!(
            Vec::from_iter(replies.iter().map(|(status, _)| *status)),
            [201, 409, 409, 409]
        );
        assert_has(
            text(&replies[1].1["detail"]),
            &text(&replies[0].1["id"])[28..],
        );
    }
}

#[tokio::test]
async fn a_run_is_not_resumed_again_while_a_resumption_waits() {
    let daemon = Daemon::start().await;
    one_of_many_resumes_is_accepted(&daemon, &daemon).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn two_daemons_do_not_both_resume_a_run() {
    let (_cluster, paris, oslo) = paris_and_oslo("").await;
    one_of_many_resumes_is_accepted(&paris, &oslo).await;
}

#[tokio::test]
async fn two_copies_of_a_request_to_resume_get_the_same_run() {
    let daemon = Daemon::start().await;
    let path = format!("/api/v1/runs/{}/resume", cancelled_night(&daemon, 1).await);
    let send = async || {
        let request = daemon
            .request(reqwest::Method::POST, &path)
            .header("Idempotency-Key", "click");
        request
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap()
            .json::<Value>()
            .await
            .unwrap()
    };
    let (one, other) = tokio::join!(send(), send());
    assert_eq!(one["id"], other["id"]);
}

#[tokio::test]
async fn a_fail_in_another_line_of_resumptions_is_not_repeated() {
    let daemon = Daemon::start().await;
    let first = cancelled_night(&daemon, 1).await;
    for _ in 0..2 {
        on_simulator(&daemon, &["--fault", "error"], &["resume", "last"])
            .await
            .exits(3);
    }
    let third = daemon.last_run().await;
    on_simulator(&daemon, &["--fault", "wrong"], &["resume", &first])
        .await
        .exits(1);
    let failed = daemon.last_run().await;
    let refusal = on_simulator(&daemon, &[], &["resume", &third])
        .await
        .exits(4);
    assert_has(&refusal.stderr, &format!("resume {}", &failed[28..]));
}

#[tokio::test]
async fn resuming_does_not_hide_the_fail_of_a_rerun_unless_that_tested_other_firmware() {
    let daemon = Daemon::start().await;
    for (label, exit) in [("fw=1", 4), ("note=again", 4), ("fw=2", 0)] {
        let first = cancelled_night(&daemon, 1).await;
        let rerun = ["rerun", &first, "--unfinished", "--label", label];
        on_simulator(&daemon, &["--fault", "wrong"], &rerun)
            .await
            .exits(1);
        on_simulator(&daemon, &[], &["resume", &first])
            .await
            .exits(exit);
    }
}

/// Answers the next payment with an approval from the kernel, and a decline from the terminal.
async fn contradict(poi: &mut Device) {
    let switcloud = poi.log_in().await;
    let request = poi.expect(1003).await;
    let update =
        json!({"state": "COMPLETED", "authorization": APPROVED, "outcome_status": "DECLINED"});
    switcloud.write(&request, update).await;
    poi.reply(&request, 0).await;
}

#[tokio::test]
async fn a_contradiction_is_carried_over() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let first = daemon.submit(night(1)).await;
    contradict(&mut poi).await;
    daemon.ended(&first).await;
    daemon.cli(&["resume", &first]).await.exits(3);
    assert_eq!(
        daemon.verdicts("last").await,
        ["NON CONCLUSIVE contradiction"]
    );
    assert_eq!(daemon.tests("last").await[0]["carried_from"], first);
}

#[tokio::test]
async fn a_contradiction_in_one_resumption_is_not_repeated_by_another() {
    let daemon = Daemon::start().await;
    let first = cancelled_night(&daemon, 1).await;
    let mut poi = Device::poi(&daemon).await;
    let second = resume(&daemon, &first).await.1;
    contradict(&mut poi).await;
    daemon.ended(text(&second["id"])).await;
    let (status, problem) = resume(&daemon, &first).await;
    assert_eq!(status, 409);
    assert_has(
        text(&problem["detail"]),
        &format!("resume {}", &text(&second["id"])[28..]),
    );
}

#[tokio::test]
async fn a_label_names_the_latest_whole_run() {
    let daemon = Daemon::start().await;
    let run = ["run", "example", "0-1", "--label", "fw=1"];
    on_simulator(&daemon, &["--fault", "wrong", "--fault-every", "2"], &run)
        .await
        .exits(1);
    let first = daemon.last_run().await;
    let _sim = daemon.sim(&[]).await;
    for partial in [
        &["rerun", "fw=1", "--failed", "--label", "try=2"][..],
        &["resume", "last"],
        &["rerun", "last"],
        &["rejudge", "fw=1", "example", "1"],
    ] {
        daemon.cli(partial).await.exits(0);
        assert_eq!(daemon.get("runs/last").await["is_partial"], true);
        assert_eq!(named(&daemon, "fw=1").await, first, "{partial:?}");
        daemon.cli(&["wait", "fw=1"]).await.exits(1);
    }
    assert_has(
        &daemon.cli(&["wait", "try=2"]).await.exits(4).stderr,
        "no whole run has the label try=2",
    );

    for (whole, exit) in [("resume", 1), ("rerun", 0)] {
        daemon.cli(&[whole, "fw=1"]).await.exits(exit);
        assert_eq!(named(&daemon, "fw=1").await, daemon.last_run().await);
    }
}

#[tokio::test]
async fn a_run_that_is_being_deleted_is_in_no_history() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let run = daemon
        .submit(json!({"tests": [with(expects_approval(), "id", "T-1")]}))
        .await;
    daemon.ended(&run).await;
    assert_eq!(daemon.items("history?test=T-1").await.len(), 1);
    daemon
        .folder
        .execute("UPDATE runs SET is_deleted = TRUE")
        .await;
    assert_eq!(daemon.items("history?test=T-1").await.len(), 0);
}

#[tokio::test]
async fn retention_leaves_a_run_until_its_resumption_has_ended() {
    let daemon = Daemon::with("store.keep_days = 30").await;
    let first = cancelled_night(&daemon, 250).await;
    cancelled_night(&daemon, 250).await;
    daemon
        .folder
        .execute(&format!("UPDATE runs SET ended_at = '{LONG_AGO}'"))
        .await;
    let second = resume(&daemon, &first).await.1;

    let daemon = daemon.restart("TERM").await;
    assert_has(&daemon.deleted_old_runs().await, "runs=1");
    assert_eq!(named(&daemon, &first).await, first);
    daemon.cancel(text(&second["id"])).await;
    daemon.ended(text(&second["id"])).await;

    let daemon = daemon.restart("TERM").await;
    daemon.deleted_old_runs().await;
    assert_eq!(daemon.items("runs").await.len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_run_that_retention_hides_while_it_is_being_resumed_gives_no_new_run() {
    let cluster = Cluster::start();
    let daemon = Daemon::in_lab(&cluster.url(), "paris", "").await;
    let first = cancelled_night(&daemon, 1).await;
    let mut retention = PgConnection::connect(&cluster.url()).await.unwrap();
    let mut observer = PgConnection::connect(&cluster.url()).await.unwrap();
    sqlx::raw_sql("BEGIN; UPDATE runs SET is_deleted = TRUE")
        .execute(&mut retention)
        .await
        .unwrap();
    let commit = async {
        until_blocked(&mut observer, "WITH RECURSIVE%").await;
        sqlx::raw_sql("COMMIT")
            .execute(&mut retention)
            .await
            .unwrap();
    };
    let ((status, problem), ()) = tokio::join!(resume(&daemon, &first), commit);
    assert_eq!(status, 404, "{problem}");
    assert_eq!(daemon.items("runs").await.len(), 0);
}

#[tokio::test]
async fn a_resumption_that_lacks_results_counts_only_those_it_has() {
    let daemon = Daemon::start().await;
    let (first, second) = resume_with_a_break(&daemon).await;
    let copied = daemon
        .tests(&second)
        .await
        .iter()
        .filter(|test| test["carried_from"] == first)
        .count();
    assert!((1..90).contains(&copied), "{copied}");
    assert_eq!(daemon.ended(&second).await["carried"], copied);
}

#[tokio::test]
async fn a_resumption_that_lacks_results_does_not_stand_for_the_night() {
    let daemon = Daemon::start().await;
    let (first, second) = resume_with_a_break(&daemon).await;
    assert_has(
        text(&resume(&daemon, &second).await.1["detail"]),
        &format!("resume {}", &first[28..]),
    );
    assert_eq!(named(&daemon, "fw=1").await, first);
    assert_eq!(resume(&daemon, "fw=1").await.1["carried"], 100);
}

/// Makes a night with one FAIL, and a resumption of it that is cut off while it copies. Returns
/// both.
async fn resume_with_a_break(daemon: &Daemon) -> (String, String) {
    let _sim = daemon
        .sim(&["--fault", "wrong", "--fault-every", "100"])
        .await;
    let first = daemon.submit(night(100)).await;
    daemon.ended(&first).await;
    let refuse = "CREATE TRIGGER refuse BEFORE INSERT ON events
                  WHEN NEW.test = 90 AND NEW.type = 'test_started'
                  BEGIN SELECT RAISE(ABORT, 'no such thing'); END";
    daemon.folder.execute(refuse).await;
    assert_eq!(resume(daemon, &first).await.0, 409);
    daemon.folder.execute("DROP TRIGGER refuse").await;
    (first, daemon.last_run().await)
}

/// Returns the runs of a store of format 2 that this statement has changed, oldest first.
async fn runs_after_upgrade(statement: &str) -> Vec<Value> {
    let folder = Folder::with_example("").await;
    folder.add_released_store(2);
    folder.execute(statement).await;
    let mut runs = Daemon::in_folder(folder).await.items("runs").await;
    runs.reverse();
    runs
}

#[tokio::test]
async fn an_upgrade_finds_the_partial_runs() {
    // Run 3 has fewer tests than run 1.
    let relate =
        "UPDATE runs SET rerun_of = (SELECT id FROM runs WHERE number = 1) WHERE number = 3;
        UPDATE runs SET resume_of = (SELECT id FROM runs WHERE number = 3) WHERE number = 4";
    let runs = runs_after_upgrade(relate).await;
    assert_eq!(
        Vec::from_iter(runs.iter().map(|run| run["is_partial"] == true)),
        [false, false, true, true]
    );
}

#[tokio::test]
async fn an_upgrade_counts_only_the_results_that_were_copied() {
    // None of the results of run 2 is a copy.
    let relate = "UPDATE runs SET resume_of = (SELECT id FROM runs WHERE number = 1), \
         carried = 2 WHERE number = 2";
    assert_eq!(runs_after_upgrade(relate).await[1]["carried"], Value::Null);
}
