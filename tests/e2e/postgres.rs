//! PostgreSQL as the store of one daemon, and moving a history into it.

use std::env;

use sqlx::{Connection, PgConnection};
use tokio::process::Command;

use crate::rig::{postgres::*, till::*, *};

/// The tests that store and read runs.
const ON_BOTH: [&str; 22] = [
    "api::",
    "commands::",
    "damage::",
    "dashboard::",
    "faults::",
    "fit::",
    "pools::",
    "reports::",
    "reruns::",
    "resuming::",
    "runs::",
    "scripts::",
    "nightly::",
    "recording::",
    "rejudging::",
    "history::",
    "stopping::",
    "unusable_store::",
    "triage::",
    "waivers::",
    "webhooks::",
    "whole_night::",
];
/// Those of them that are about the SQLite file, or about a daemon that has it to itself.
const ONLY_ON_SQLITE: [&str; 10] = [
    "a_request_that_a_locked_store_refuses",
    "a_newer_versions_database",
    "a_second_daemon_on_the_same_store",
    "while_the_store_cannot_write",
    "digits_that_fit_two_runs",
    "a_resumption_that_lacks_results",
    "an_upgrade_",
    "text_that_is_not_utf8",
    "a_daemon_that_starts_on",
    "a_pooled_run_with_waived_failures_is_killed",
];

/// How `serve` ends on a store that it cannot open.
async fn fail_to_serve(folder: &Folder, store: &str) -> Output {
    let mut serve = folder.command(&["serve"]);
    serve
        .envs(Daemon::listen(["127.0.0.1:0"; 4]))
        .env("SWITTEST__STORE__URL", store);
    Process::start(&mut serve).end().await
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_tests_of_the_store_pass_on_it_too() {
    let cluster = Cluster::start();
    let mut tests = Command::new(env::current_exe().unwrap());
    tests
        .args(ON_BOTH)
        .args(ONLY_ON_SQLITE.iter().flat_map(|name| ["--skip", name]))
        .env(SERVER_FOR_ALL, cluster.server());
    let output = tests.output().await.unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stdout)
    );
    let mut server = PgConnection::connect(&cluster.url()).await.unwrap();
    assert!(
        sqlx::query_scalar::<_, i64>("SELECT count(*) FROM pg_database")
            .fetch_one(&mut server)
            .await
            .unwrap()
            > 50
    );
}

async fn everything(daemon: &Daemon) -> Vec<String> {
    let mut paths = [
        "runs",
        "runs?label=firmware",
        "runs?suite=example",
        "history?test=caf%C3%A9",
    ]
    .map(str::to_owned)
    .to_vec();
    for run in daemon.items("runs").await {
        let parts = [
            "",
            "/tests",
            "/tests/0",
            "/messages",
            "/events",
            "/report?format=junit",
            "/report?format=html",
        ];
        paths.extend(parts.map(|part| format!("runs/{}{part}", text(&run["id"]))));
    }
    let mut bodies = vec![
        daemon.get("status").await["runs"].to_string(),
        daemon.get("benches/spare").await["quarantine"].to_string(),
    ];
    for path in paths {
        bodies.push(daemon.text(&format!("/api/v1/{path}")).await);
    }
    bodies
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_history_goes_on_unchanged_after_the_copy() {
    let cluster = Cluster::start();
    let mut old = Daemon::with(&format!("pools.p.poi_ids = ['{POI}', 'spare']")).await;
    let store = cluster.url();
    let sim = old
        .sim(&["--probe", "--fault", "wrong", "--fault-every", "4"])
        .await;
    old.cli(&["quarantine", "spare", "--reason", "it's \"broken\""])
        .await
        .exits(0);
    let long: String = std::iter::repeat_with(fastrand::alphanumeric)
        .take(1_000)
        .collect();
    let tests = ["café", "a\0b", &long].map(|name| named(name, approvals(1)["tests"][0].take()));
    let odd = json!({"name": long, "tests": tests, "labels": {"a\0": "c", "a␀": "c"}});
    let labelled = json!({"suite": "example", "pool": "p", "labels": {"firmware": "1.10"}});
    for request in [odd.clone(), labelled, approvals(300)] {
        let submitted = old.submit(request).await;
        old.ended(&submitted).await;
    }
    let before = everything(&old).await;
    let copy = async |folder: &Folder| {
        folder
            .run(&["store", "copy", "sqlite://swittest.db", &store])
            .await
    };
    assert_has(&copy(&old.folder).await.exits(2).stderr, "stop it first");
    old.process.signal("TERM").await;
    old.process.end().await;
    drop(sim);

    assert_has(&copy(&old.folder).await.exits(0).stdout, "runs: 3 rows");
    assert_has(&copy(&old.folder).await.exits(2).stderr, "already has runs");
    let new = Daemon::in_lab(&store, "paris", "").await;
    assert_eq!(everything(&new).await, before);
    let _sim = new.sim(&[]).await;
    let submitted = new.submit(odd).await;
    assert_eq!(new.verdicts(&submitted).await, ["PASS"; 3]);
    assert_eq!(new.items("history?test=caf%C3%A9").await.len(), 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_copy_that_does_not_read_back_leaves_nothing() {
    let cluster = Cluster::start();
    let mut old = Daemon::start().await;
    let store = cluster.url();
    old.submit(payments("queued", 1)).await;
    old.process.signal("TERM").await;
    old.process.end().await;
    let new = Daemon::in_lab(&store, "paris", "").await;
    let mut database = PgConnection::connect(&store).await.unwrap();
    sqlx::raw_sql("CREATE RULE forgetful AS ON INSERT TO attempts DO INSTEAD NOTHING")
        .execute(&mut database)
        .await
        .unwrap();
    let copy = async || {
        old.folder
            .run(&["store", "copy", "sqlite://swittest.db", &store])
            .await
    };
    assert_has(
        &copy().await.exits(2).stderr,
        "row 1 of `attempts` does not read back",
    );
    assert_eq!(new.items("runs").await.len(), 0);

    sqlx::raw_sql("DROP RULE forgetful ON attempts")
        .execute(&mut database)
        .await
        .unwrap();
    copy().await.exits(0);
    let mut tills = Tills::default();
    tills.connect(&new, POI).await;
    assert_eq!(
        new.verdicts(text(&new.items("runs").await[0]["id"])).await,
        ["PASS"]
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn old_runs_are_deleted() {
    let cluster = Cluster::start();
    let store = cluster.url();
    let daemon = Daemon::in_lab(&store, "paris", "store.keep_days = 30").await;
    let mut tills = Tills::default();
    tills.connect(&daemon, POI).await;
    let run = daemon
        .submit(with(payments("old", 1), "labels", json!({"a": "b"})))
        .await;
    daemon.ended(&run).await;
    let mut database = PgConnection::connect(&store).await.unwrap();
    sqlx::query("UPDATE runs SET ended_at = '2020-01-01T00:00:00.000000Z'")
        .execute(&mut database)
        .await
        .unwrap();
    let submitted = daemon.submit(payments("new", 1)).await;
    daemon.ended(&submitted).await;
    let daemon = daemon.restart("TERM").await;
    daemon.deleted_old_runs().await;
    assert_eq!(daemon.items("runs").await.len(), 1);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_backup_is_left_to_pg_dump() {
    let cluster = Cluster::start();
    let daemon = Daemon::in_lab(&cluster.url(), "paris", "").await;
    assert_has(&daemon.cli(&["backup", "copy.db"]).await.stderr, "pg_dump");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_newer_versions_tables_are_refused() {
    let cluster = Cluster::start();
    let daemon = Daemon::in_lab(&cluster.url(), "paris", "").await;
    let mut database = PgConnection::connect(&cluster.url()).await.unwrap();
    sqlx::query("INSERT INTO _sqlx_migrations VALUES (9999, 'later', now(), TRUE, '', 0)")
        .execute(&mut database)
        .await
        .unwrap();
    let mut serve = daemon.folder.command(&["serve"]);
    let output = Process::start(serve.envs(Daemon::listen(["127.0.0.1:0"; 4])))
        .end()
        .await;
    assert_has(&output.stderr, "a newer version");
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn retention_keeps_a_definition_that_another_daemon_is_storing_again() {
    let cluster = Cluster::start();
    let store = cluster.url();
    let paris = Daemon::in_lab(&store, "paris", "").await;
    let _sim = paris.sim(&[]).await;
    let submitted = paris.submit(approvals(1)).await;
    paris.ended(&submitted).await;

    // The next run's transaction stops at its tests, when it has already claimed their definitions.
    let mut database = PgConnection::connect(&store).await.unwrap();
    let pause = "UPDATE runs SET ended_at = '2020-01-01T00:00:00.000000Z';
        SELECT pg_advisory_lock(7, 7);
        CREATE FUNCTION pause() RETURNS trigger LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_advisory_xact_lock(7, 7); RETURN NEW; END';
        CREATE TRIGGER pause BEFORE INSERT ON tests FOR EACH ROW EXECUTE FUNCTION pause()";
    sqlx::raw_sql(pause).execute(&mut database).await.unwrap();
    let (run, oslo) = tokio::join!(paris.submit(approvals(1)), async {
        until_blocked(&mut database, "INSERT INTO tests%").await;
        let oslo = Daemon::in_lab(&store, "oslo", "store.keep_days = 30").await;
        until_blocked(&mut database, "DELETE FROM con%").await;
        sqlx::query("SELECT pg_advisory_unlock_all()")
            .execute(&mut database)
            .await
            .unwrap();
        oslo
    });

    oslo.deleted_old_runs().await;
    assert_eq!(paris.verdicts(&run).await, ["PASS"]);
    assert_eq!(oslo.items("runs").await.len(), 1);
    oslo.cli(&["rerun", &run]).await.exits(0);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_dump_that_is_restored_as_the_manual_says_sends_no_payment_again() {
    let cluster = Cluster::start();
    let folder = Folder::new();
    let pool = format!("pools.p.poi_ids = ['{POI}']");
    let daemon = Daemon::in_lab(&cluster.url(), "paris", &pool).await;
    let mut device = Device::named(&daemon, POI).await;
    let running = daemon
        .submit(with(payments("running", 2), "pool", "p"))
        .await;
    device.next_payment(POI).await.unwrap();
    let queued = daemon.submit(payments("queued", 1)).await;
    let dump = folder.path("dump.sql").display().to_string();
    let client = async |program, arguments: &[&str]| {
        Process::start(Command::new(program).args(arguments))
            .end()
            .await
            .exits(0);
    };
    client("pg_dump", &["--file", &dump, &cluster.url()]).await;
    drop(daemon);

    let restored = format!("{}/restored", cluster.server());
    let statement = include_str!("../../docs/guides/scaling.md")
        .split('`')
        .find(|code| code.starts_with("UPDATE"));
    client(
        "psql",
        &["--command", "CREATE DATABASE restored", &cluster.url()],
    )
    .await;
    client(
        "psql",
        &[
            "--set=ON_ERROR_STOP=1",
            "--quiet",
            "--file",
            &dump,
            &restored,
        ],
    )
    .await;
    client("psql", &["--command", statement.unwrap(), &restored]).await;
    let daemon = Daemon::in_lab(&restored, "paris", &pool).await;
    let mut tills = Tills::default();
    tills.connect(&daemon, POI).await;
    for run in [running, queued] {
        assert_eq!(daemon.ended(&run).await["state"], "interrupted");
    }
    let submitted = daemon.submit(payments("new", 1)).await;
    daemon.ended(&submitted).await;
    assert_eq!(tills.sent_once(), ["new-0"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_run_that_takes_many_statements_is_stored_whole() {
    let cluster = Cluster::start();
    let daemon = Daemon::in_lab(&cluster.url(), "paris", "").await;
    let run = daemon.submit(payments("p", 10_000)).await;
    daemon.cancel(&run).await;
    assert_whole(&daemon.events(&run).await, 10_000);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn over_tls_the_server_is_trusted_only_by_its_authority() {
    let cluster = Cluster::start();
    let folder = Folder::new();
    let verified = format!("{}?sslmode=verify-full", cluster.url());
    let trusting = format!("{verified}&sslrootcert={}", cluster.require_tls().display());
    let daemon = Daemon::in_lab(&trusting, "paris", "").await;
    let mut tills = Tills::default();
    tills.connect(&daemon, POI).await;
    let run = daemon.submit(payments("p", 1)).await;
    assert_eq!(daemon.verdicts(&run).await, ["PASS"]);

    assert_has(
        &fail_to_serve(&folder, &verified).await.stderr,
        "invalid peer certificate",
    );
}

#[tokio::test]
async fn no_message_repeats_the_password_of_a_database() {
    let folder = Folder::new();
    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    for (url, words) in [
        (
            format!("postgres://lab:hunter2@{closed}/lab"),
            "cannot open the store postgres://lab@127.0.0.1",
        ),
        (
            format!("postgres://lab:hunter2#@{closed}/lab"),
            "percent-encoded",
        ),
        (
            format!("postgres://lab:p@{closed}/hunter2@{closed}/lab"),
            "percent-encoded",
        ),
        (
            format!("postgres://lab:hunter2@{closed}/lab?sslmod=require"),
            "its parameters can be",
        ),
        (
            format!("mysql://lab:hunter2@{closed}/lab"),
            "or postgres://",
        ),
    ] {
        let served = fail_to_serve(&folder, &url).await;
        assert_has(&served.stderr, words);
        let copied = folder
            .run(&["store", "copy", "sqlite://absent.db", &url])
            .await
            .exits(2);
        assert!(!format!("{served:?}{copied:?}").contains("hunter2"));
    }
}

#[tokio::test]
async fn a_database_that_is_away_does_not_exit_as_wrong_settings_do_which_systemd_never_retries() {
    let folder = Folder::new();
    let closed = std::net::TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    fail_to_serve(&folder, &format!("postgres://lab@{closed}/lab"))
        .await
        .exits(4);
}
