//! Two daemons as one lab.

use std::collections::HashSet;

use crate::rig::{cloud::Cloud, fitnesse::*, postgres::paris_and_oslo, till::*, *};

const POOL: &str = "pools.p.poi_ids = ['a', 'b']";

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_pool_run_spans_both_daemons_as_one_run() {
    let ids = |site: &'static str| {
        (1..=10).map(move |n| {
            if n == 1 {
                site.to_owned()
            } else {
                format!("{site}-{n}")
            }
        })
    };
    let all: Vec<_> = ids("p").chain(ids("o")).collect();
    let (_cluster, paris, oslo) = paris_and_oslo(&format!("pools.p.poi_ids = {all:?}")).await;
    let flags = ["--count", "10", "--probe", "--delay", "50ms"];
    let _sims = (
        paris.sim_as("p", &flags).await,
        oslo.sim_as("o", &flags).await,
    );
    for daemon in [&paris, &oslo] {
        until_true("the pool", async || {
            daemon.items("pools").await[0]["benches"]["idle"] == 20
        })
        .await;
    }
    let run = paris.submit(with(approvals(600), "pool", "p")).await;
    let events = oslo.events(&run).await;
    assert_whole(&events, 600);
    assert_eq!(events.last().unwrap()["verdict"], "PASS");
    let used: HashSet<_> = events
        .iter()
        .filter(|event| event["type"] == "payment_started")
        .map(|event| text(&event["poi_id"]))
        .collect();
    assert_eq!(used.len(), 20);
    assert_eq!(events, paris.events(&run).await);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_run_is_steered_from_a_daemon_that_does_not_have_its_bench() {
    let (_cluster, paris, oslo) = paris_and_oslo("").await;
    let early = paris.submit(payments("early", 1)).await;
    paris
        .run_where(&early, |run| run["waiting"].is_string())
        .await;
    let mut poi = Device::poi(&oslo).await;
    let request = poi.next_payment(POI).await.unwrap();
    assert_eq!(
        paris.bench_where(POI, |bench| bench["run"] == early).await["daemon"],
        "oslo"
    );
    assert_has(&paris.cli(&["benches"]).await.exits(0).stdout, "at oslo");
    poi.reply(&request, 0).await;
    assert_eq!(paris.verdicts(&early).await, ["PASS"]);

    let run = paris.submit(with(payments("held", 3), "step", true)).await;
    paris.run_where(&run, |run| run["held"].is_object()).await;
    paris.cli(&["continue", &run]).await.exits(0);
    let request = poi.next_payment(POI).await.unwrap();
    paris.cancel(&run).await;
    poi.reply(&request, 0).await;
    assert_eq!(
        paris.verdicts(&run).await,
        ["PASS", "NOT RUN cancelled", "NOT RUN cancelled"]
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_cancelled_pool_run_sees_each_daemons_payment_to_its_end() {
    let (_cluster, paris, oslo) = paris_and_oslo(POOL).await;
    let mut a = Device::named(&paris, "a").await;
    let mut b = Device::named(&oslo, "b").await;
    let run = paris.submit(with(payments("P", 5), "pool", "p")).await;
    let first = a.next_payment("a").await.unwrap();
    let second = b.next_payment("b").await.unwrap();
    oslo.cancel(&run).await;
    a.reply(&first, 0).await;
    paris
        .run_where(&run, |run| run["counts"]["not_run"] == 3)
        .await;
    b.reply(&second, 0).await;
    assert_whole(&paris.events(&run).await, 5);
    let run = oslo.ended(&run).await;
    assert_eq!(run["state"], "cancelled");
    assert_eq!(run["counts"]["pass"], 2);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_pool_run_lacks_benches_only_when_no_daemon_has_one() {
    let (_cluster, paris, oslo) =
        paris_and_oslo(&format!("{POOL}\ntimeouts.bench = '500ms'")).await;
    let mut b = Device::named(&oslo, "b").await;
    let run = paris.submit(with(payments("P", 3), "pool", "p")).await;
    let request = b.next_payment("b").await.unwrap();
    // This one ends once the first has been without a bench in Paris for longer than the limit.
    let hopeless = paris
        .submit(with(with(approvals(1), "pool", "p"), "probe", true))
        .await;
    assert_eq!(
        paris.verdicts(&hopeless).await,
        ["NOT RUN bench_unavailable"]
    );
    b.reply(&request, 0).await;
    b.next_payment("b").await.unwrap();
    drop(b);
    assert_eq!(
        paris.verdicts(&run).await,
        [
            "PASS",
            "NON CONCLUSIVE disconnected",
            "NOT RUN bench_unavailable"
        ]
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_bench_that_spoils_a_test_is_passed_over_at_every_daemon() {
    let (_cluster, paris, oslo) =
        paris_and_oslo(&format!("{POOL}\ndevices.quarantine_after = 1")).await;
    let mut a = Device::named(&paris, "a").await;
    let run = oslo
        .submit(with(with(approvals(1), "pool", "p"), "retries", 1))
        .await;
    let request = a.next_payment("a").await.unwrap();
    let _b = oslo.sim_as("b", &[]).await;
    a.reply(&request, 9).await;
    assert_eq!(oslo.verdicts(&run).await, vec!["PASS".to_owned()]);
    assert_eq!(oslo.tests(&run).await[0]["poi_id"], "b");
    oslo.bench_where("a", |bench| bench["quarantine"].is_object())
        .await;
    oslo.cli(&["release", "a"]).await.exits(0);
    paris
        .bench_where("a", |bench| bench["quarantine"].is_null())
        .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_release_elsewhere_counts_however_soon_it_follows_the_quarantine() {
    let (_cluster, paris, oslo) = paris_and_oslo(POOL).await;
    let _a = Device::named(&paris, "a").await;
    for _ in 0..10 {
        assert_eq!(
            paris.post("benches/a/quarantine", &json!({})).await.1["state"],
            "quarantined"
        );
        assert_eq!(oslo.post("benches/a/release", &json!({})).await.0, 200);
        paris
            .bench_where("a", |bench| bench["state"] == "idle")
            .await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn what_cannot_reach_another_daemons_bench_names_that_daemon() {
    let (_cluster, paris, oslo) = paris_and_oslo("").await;
    let mut tills = Tills::default();
    tills.connect(&oslo, POI).await;
    paris
        .bench_where(POI, |bench| bench["daemon"] == "oslo")
        .await;
    let output = paris.cli(&["run", "scripts", "--poi", POI]).await.exits(4);
    assert_has(&output.stderr, "is at daemon oslo");
    let table = format!("|Query:Suite|{POI}|example|0|\n|verdict|\n|PASS|");
    let mut fit = Fit::start(paris.command(&[])).await;
    assert_eq!(fit.page(&html(&table)).await.1[0], 0);
    let session = fit.run_id().await;
    fit.end().await;
    assert_has(
        text(&oslo.tests(&session).await[0]["reason"]["message"]),
        "is at daemon oslo",
    );

    let mut probe = Device::connect(&paris.probe).await;
    probe.identify(POI).await;
    let split =
        "its POI is at daemon oslo and its probe at daemon paris; connect both to the same one";
    for daemon in [&paris, &oslo] {
        daemon
            .bench_where(POI, |bench| bench["note"] == split)
            .await;
    }
    let run = paris.submit(approvals(1)).await;
    paris
        .run_where(&run, |run| {
            run["waiting"]
                .as_str()
                .is_some_and(|why| why.contains(split))
        })
        .await;
    paris.cancel(&run).await;
    assert_eq!(paris.verdicts(&run).await, ["NOT RUN cancelled"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_daemon_that_joins_leaves_the_uploads_of_a_living_one_alone() {
    let cloud = Cloud::start().await;
    let cluster = postgres::Cluster::start();
    let store = cluster.url();
    let paris = Daemon::in_lab(&store, "paris", &cloud.settings()).await;
    let mut poi = Device::poi(&paris).await;
    paris.submit(approvals(1)).await;
    poi.next_payment(POI).await.unwrap();
    let deletions = || cloud.count("DELETE");
    let oslo = Daemon::in_lab(&store, "oslo", &cloud.settings()).await;
    oslo.bench_where(POI, |bench| bench["state"] == "busy")
        .await;
    assert_eq!(deletions(), 0);
    let _paris = paris.restart("KILL").await;
    until_true("the clean-up", async || deletions() > 0).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn one_id_at_two_daemons_leaves_no_retry_waiting() {
    let (_cluster, paris, oslo) = paris_and_oslo(POOL).await;
    let mut twins = [
        Device::named(&paris, "a").await,
        Device::named(&oslo, "a").await,
    ];
    paris
        .bench_where("a", |bench| {
            bench["note"] == "a POI with this ID is also at daemon oslo"
        })
        .await;
    let run = paris
        .submit(with(with(approvals(2), "pool", "p"), "retries", 1))
        .await;
    let [first, second] = &mut twins;
    let requests = [
        first.next_payment("a").await.unwrap(),
        second.next_payment("a").await.unwrap(),
    ];
    first.reply(&requests[0], 9).await;
    second.reply(&requests[1], 9).await;
    let refuse_all = async |twin: &mut Device| {
        while let Some(request) = twin.next_payment("a").await {
            twin.reply(&request, 9).await;
        }
    };
    let refusing = async { tokio::join!(refuse_all(first), refuse_all(second)) };
    let tests = tokio::select! {
        tests = paris.tests(&run) => tests,
        _ = refusing => panic!("the daemons hung up"),
    };
    assert!(tests.iter().all(|test| test["earlier_attempts"].is_array()));
}
