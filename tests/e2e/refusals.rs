//! Writes of the daemon's that its database refuses.

use sqlx::{AssertSqlSafe, Connection, PgConnection};

use crate::rig::{
    postgres::{Cluster, paris_and_oslo},
    till::{Tills, payments},
    *,
};

/// The database must refuse every event that mentions `bad-1`, or `cursed`.
async fn only_the_run_that_cannot_be_stored_ends(daemon: &Daemon) {
    let mut tills = Tills::default();
    for id in [POI, "other"] {
        tills.connect(daemon, id).await;
    }
    let bad = daemon.submit(payments("bad", 3)).await;
    let good = daemon
        .submit(with(payments("good", 50), "poi_id", "other"))
        .await;
    assert_eq!(daemon.ended(&good).await["verdict"], "PASS");
    assert_eq!(
        daemon.verdicts(&bad).await,
        [
            "NON CONCLUSIVE exception",
            "NOT RUN interrupted",
            "NOT RUN interrupted"
        ]
    );
    assert_has(
        text(&daemon.tests(&bad).await[0]["reason"]["message"]),
        "the store refused a write: no such thing",
    );
    assert!(!tills.sent_once().contains(&"bad-1".to_owned()));

    // Not even this test's end can be stored, so the run ends without it.
    daemon
        .folder
        .write("cursed.json", expects_approval().to_string());
    daemon
        .cli(&["run", "cursed.json", "--poi", POI])
        .await
        .exits(3);
    assert_has(
        &daemon.cli(&["show", "last"]).await.exits(0).stdout,
        "the store refused a write",
    );
    let ended = daemon.items("runs?limit=1").await[0]["id"].take();
    assert_eq!(
        daemon.events(text(&ended)).await.last().unwrap()["type"],
        "run_ended"
    );
    let run = daemon.submit(payments("next", 1)).await;
    assert_eq!(daemon.verdicts(&run).await, ["PASS"]);
    assert_eq!(daemon.health().await.0, 200);
}

const DOOMED: &str = "NEW.body LIKE '%bad-1%' OR NEW.body LIKE '%cursed%'";

#[tokio::test]
async fn an_sql_error_that_cannot_pass_ends_only_its_own_run() {
    let daemon = Daemon::start().await;
    let trigger = format!(
        "CREATE TRIGGER refuse BEFORE INSERT ON events WHEN {DOOMED} BEGIN SELECT RAISE(ABORT, \
         'no such thing'); END"
    );
    daemon.folder.execute(&trigger).await;
    only_the_run_that_cannot_be_stored_ends(&daemon).await;
}

async fn refuse_on_postgres(cluster: &Cluster, change: &str, condition: &str) {
    let trigger = format!(
        "CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN RAISE 'no such thing'; END $$;
        CREATE TRIGGER refuse BEFORE {change} FOR EACH ROW WHEN ({condition})
        EXECUTE FUNCTION refuse()"
    );
    let mut database = PgConnection::connect(&cluster.url()).await.unwrap();
    sqlx::raw_sql(AssertSqlSafe(trigger))
        .execute(&mut database)
        .await
        .unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn on_postgresql_too_an_error_that_cannot_pass_ends_only_its_own_run() {
    let cluster = Cluster::start();
    let daemon = Daemon::in_lab(&cluster.url(), "paris", "").await;
    refuse_on_postgres(&cluster, "INSERT ON events", DOOMED).await;
    only_the_run_that_cannot_be_stored_ends(&daemon).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_run_that_cannot_be_passed_to_the_daemon_that_has_its_bench_ends_with_the_cause() {
    let (cluster, paris, oslo) = paris_and_oslo("").await;
    refuse_on_postgres(&cluster, "UPDATE ON runs", "NEW.daemon = 0").await;
    let run = paris.submit(payments("stuck", 1)).await;
    let _poi = Device::poi(&oslo).await;
    assert_has(
        text(&paris.tests(&run).await[0]["reason"]["message"]),
        "could not be passed to the daemon",
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn an_attempt_that_another_daemon_has_settled_is_not_counted_again() {
    let cluster = Cluster::start();
    let daemon = Daemon::in_lab(&cluster.url(), "paris", "").await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon.submit(payments("twice", 2)).await;
    let request = poi.next_payment(POI).await.unwrap();
    let settle = "UPDATE attempts SET state = 'settled', verdict = 'NON CONCLUSIVE' \
         WHERE test = 0; UPDATE runs SET non_conclusive = 1";
    sqlx::raw_sql(settle)
        .execute(&mut PgConnection::connect(&cluster.url()).await.unwrap())
        .await
        .unwrap();
    poi.reply(&request, 0).await;
    let request = poi.next_payment(POI).await.unwrap();
    assert_eq!(
        daemon.get(&format!("runs/{run}")).await["counts"]["pass"],
        0
    );
    poi.reply(&request, 0).await;
    assert_eq!(daemon.ended(&run).await["counts"]["pass"], 1);
}
