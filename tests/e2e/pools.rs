//! Pools, priorities and quarantine.

use std::collections::HashSet;

use crate::rig::*;

async fn lab(ids: &[&str], more: &str) -> Daemon {
    Daemon::with(&format!(
        "{more}\n[pools.p]\npoi_ids = {ids:?}\nlabels = {{ model = 'T-1' }}\nics = ['pin']"
    ))
    .await
}

fn on_pool(count: usize) -> Value {
    with(approvals(count), "pool", "p")
}

#[tokio::test]
async fn one_retry_makes_up_for_a_bench_that_is_killed() {
    let daemon = lab(&["a", "b", "c"], "").await;
    let mut doomed = Device::named(&daemon, "a").await;
    let run = daemon.submit(with(on_pool(30), "retries", 1)).await;
    let switcloud = doomed.log_in().await;
    doomed.pay(&switcloud, APPROVED).await;
    doomed.expect(1003).await;
    let _sims = (
        daemon.sim_as("b", &[]).await,
        daemon.sim_as("c", &["--probe"]).await,
    );
    drop(doomed);

    let ended = daemon.ended(&run).await;
    let tests = daemon.tests(&run).await;
    assert_eq!(ended["verdict"], "PASS");
    assert_eq!(ended["counts"]["pass"], 30);
    assert_eq!(ended["labels"]["model"], "T-1");
    let repeated: Vec<_> = tests
        .iter()
        .filter(|test| test["earlier_attempts"].is_array())
        .collect();
    let [test] = repeated[..] else {
        panic!("{repeated:?}")
    };
    let first = &test["earlier_attempts"][0];
    assert_eq!(test["index"], 1);
    assert_eq!(first["poi_id"], "a");
    assert_eq!(first["reason"]["code"], "disconnected");

    let events = daemon.events(&run).await;
    let of = |kind: &'static str| events.iter().filter(move |event| event["type"] == kind);
    assert_eq!(
        of("payment_started")
            .map(|event| text(&event["payment_id"]))
            .collect::<HashSet<_>>()
            .len(),
        31
    );
    let mut settled: Vec<_> = of("test_ended")
        .filter(|event| event["retried"].is_null())
        .map(|event| event["test"].as_u64().unwrap())
        .collect();
    settled.sort_unstable();
    assert_eq!(settled, (0..30).collect::<Vec<_>>());
}

#[tokio::test]
async fn a_bench_that_drops_out_of_a_pool_loses_only_its_test() {
    let daemon = lab(&["a", "b"], "").await;
    let mut a = Device::named(&daemon, "a").await;
    let mut b = Device::named(&daemon, "b").await;
    let run = daemon.submit(on_pool(4)).await;
    let _ = a.log_in().await;
    let switcloud = b.log_in().await;
    a.expect(1003).await;
    b.pay(&switcloud, APPROVED).await;
    drop(a);
    b.pay(&switcloud, APPROVED).await;
    b.pay(&switcloud, APPROVED).await;
    let mut verdicts = daemon.verdicts(&run).await;
    verdicts.sort();
    assert_eq!(
        verdicts,
        ["NON CONCLUSIVE disconnected", "PASS", "PASS", "PASS"]
    );
}

#[tokio::test]
async fn a_restart_takes_up_many_runs_for_a_large_offline_pool_in_bounded_memory() {
    let ids: Vec<_> = (0..1000).map(|number| format!("b{number}")).collect();
    let daemon = Daemon::with(&format!("pools.p.poi_ids = {ids:?}")).await;
    let mut runs = Vec::new();
    for _ in 0..300 {
        runs.push(daemon.submit(on_pool(1)).await);
    }
    let daemon = daemon.restart("KILL").await;
    let _sim = daemon.sim_as("b500", &[]).await;
    for run in &runs {
        assert_eq!(daemon.ended(run).await["verdict"], "PASS");
    }
    assert!(
        daemon.process.peak_memory() < 300,
        "{} MiB",
        daemon.process.peak_memory()
    );
}

#[tokio::test]
async fn a_bench_that_cannot_log_in_costs_no_test() {
    let daemon = lab(&["a", "b"], "").await;
    let mut a = Device::named(&daemon, "a").await;
    let run = daemon.submit(on_pool(2)).await;
    let credentials = a.expect(1002).await;
    a.reply(&credentials, 9).await;
    let waiting = daemon
        .run_where(&run, |run| {
            run["waiting"]
                .as_str()
                .is_some_and(|why| why.contains("refused"))
        })
        .await;
    assert_has(text(&waiting["waiting"]), "b is offline");
    let _b = daemon.sim_as("b", &[]).await;
    assert_eq!(daemon.verdicts(&run).await, ["PASS", "PASS"]);
}

#[tokio::test]
async fn a_retry_goes_to_another_bench_if_there_is_one() {
    let daemon = lab(&["a", "b"], "").await;
    let mut a = Device::named(&daemon, "a").await;
    let mut b = Device::named(&daemon, "b").await;
    let run = daemon.submit(with(on_pool(2), "retries", 1)).await;
    let _ = a.log_in().await;
    let switcloud = b.log_in().await;
    let request = a.expect(1003).await;
    a.reply(&request, 5).await;
    a.identify("a").await;
    daemon
        .bench_where("a", |bench| bench["state"] == "idle")
        .await;
    b.pay(&switcloud, APPROVED).await;
    b.pay(&switcloud, APPROVED).await;
    assert_eq!(daemon.verdicts(&run).await, ["PASS", "PASS"]);
}

#[tokio::test]
async fn three_faults_in_a_row_quarantine_a_bench_until_it_is_released() {
    let daemon = lab(&["a"], "").await;
    let sim = daemon.sim_as("a", &["--fault", "error"]).await;
    let run = daemon.submit(on_pool(5)).await;
    let waiting = daemon
        .run_where(&run, |run| {
            run["waiting"]
                .as_str()
                .is_some_and(|why| why.contains("a is quarantined"))
        })
        .await;
    assert_eq!(
        waiting["counts"],
        json!({"pass": 0, "fail": 0, "non_conclusive": 3, "not_run": 0})
    );
    drop(sim);

    let daemon = daemon.restart("KILL").await;
    let _sim = daemon.sim_as("a", &[]).await;
    assert_has(
        &daemon.cli(&["benches"]).await.exits(0).stdout,
        "fault 3 in a row was device_error",
    );
    let pooled = daemon.submit(on_pool(1)).await;
    let direct = daemon.submit(with(approvals(1), "poi_id", "a")).await;
    assert_eq!(daemon.verdicts(&direct).await, ["PASS"]);
    assert_eq!(
        daemon.get(&format!("runs/{pooled}")).await["state"],
        "queued"
    );
    daemon.cli(&["release", "a"]).await.exits(0);
    assert_eq!(daemon.verdicts(&pooled).await, ["PASS"]);
}

#[tokio::test]
async fn faults_that_a_wrong_answer_separates_quarantine_nothing() {
    let daemon = lab(&["a"], "").await;
    let _sim = daemon.sim_as("a", &["--fault", "error,error,wrong"]).await;
    let run = daemon.submit(on_pool(9)).await;
    assert_eq!(
        daemon.ended(&run).await["counts"],
        json!({"pass": 0, "fail": 3, "non_conclusive": 6, "not_run": 0})
    );
}

#[tokio::test]
async fn a_pool_with_no_bench_in_service_gives_up_with_the_cause() {
    let daemon = lab(&["a", "b"], "[timeouts]\nbench = '100ms'").await;
    let _sim = daemon.sim_as("a", &[]).await;
    daemon
        .cli(&["quarantine", "a", "--reason", "new antenna"])
        .await
        .exits(0);
    assert_has(
        &daemon.cli(&["pools"]).await.exits(0).stdout,
        "1 offline, 1 quarantined",
    );
    let output = daemon
        .cli(&["run", "example", "0", "--pool", "p"])
        .await
        .exits(3);
    assert_has(
        &output.stdout,
        "bench_unavailable: after 100ms, pool p has no bench in service: a is quarantined; b is \
         offline",
    );
}

#[tokio::test]
async fn a_higher_priority_takes_a_pools_bench_between_tests() {
    let daemon = lab(&[POI], "").await;
    let mut poi = Device::poi(&daemon).await;
    let night = daemon.submit(on_pool(2)).await;
    let switcloud = poi.log_in().await;
    let request = poi.expect(1003).await;
    let later = daemon.submit(on_pool(1)).await;
    let urgent = daemon.submit(with(approvals(1), "priority", 5)).await;
    daemon
        .run_where(&later, |run| {
            run["waiting"] == "the benches of pool p serve other runs first"
        })
        .await;
    switcloud
        .write(&request, json!({"authorization": APPROVED}))
        .await;
    poi.reply(&request, 0).await;

    for run in [urgent, night, later] {
        let switcloud = poi.log_in().await;
        assert_eq!(daemon.get(&format!("benches/{POI}")).await["run"], run);
        poi.pay(&switcloud, APPROVED).await;
        assert_eq!(daemon.ended(&run).await["verdict"], "PASS");
    }
}

#[tokio::test]
async fn a_cancel_judges_what_is_in_flight() {
    let daemon = lab(&["a"], "").await;
    let mut a = Device::named(&daemon, "a").await;
    let first = daemon.submit(on_pool(2)).await;
    let switcloud = a.log_in().await;
    let request = a.expect(1003).await;
    daemon.cancel(&first).await;
    switcloud
        .write(&request, json!({"authorization": APPROVED}))
        .await;
    a.reply(&request, 0).await;
    assert_eq!(daemon.verdicts(&first).await, ["PASS", "NOT RUN cancelled"]);
}

#[tokio::test]
async fn a_queued_run_outlives_the_daemon() {
    let daemon = lab(&["a"], "").await;
    let _a = Device::named(&daemon, "a").await;
    daemon.cli(&["quarantine", "a"]).await.exits(0);
    let queued = daemon.submit(on_pool(2)).await;

    let daemon = daemon.restart("TERM").await;
    daemon.cli(&["release", "a"]).await.exits(0);
    let _sim = daemon.sim_as("a", &[]).await;
    assert_eq!(daemon.verdicts(&queued).await, ["PASS", "PASS"]);
}

#[tokio::test]
async fn a_pool_lends_its_capabilities_to_a_run() {
    let daemon = lab(&["a"], "").await;
    let _sim = daemon.sim_as("a", &[]).await;
    let mut request = on_pool(2);
    request["tests"][0]["ics_not"] = json!(["pin"]);
    let run = daemon.submit(request).await;
    assert_eq!(
        daemon.verdicts(&run).await,
        ["NOT RUN not_applicable", "PASS"]
    );
}

#[tokio::test]
async fn a_request_that_a_pool_cannot_serve_is_refused() {
    let daemon = lab(&["a"], "").await;
    let script = "<TestSuite><TestCase><TestStep><StartPayment bench='x' \
         amount='1'/></TestStep></TestCase></TestSuite>";
    for (request, cause) in [
        (with(on_pool(1), "pool", "q"), "unknown pool `q`"),
        (
            with(on_pool(1), "poi_id", "a"),
            "exactly one of `poi_id` and `pool`",
        ),
        (approvals(1), "exactly one of `poi_id` and `pool`"),
        (
            with(on_pool(1), "step", true),
            "needs a person at one bench",
        ),
        (
            json!({"pool": "p", "script": script}),
            "names its own benches",
        ),
        (with(on_pool(1), "retries", 11), "at most 10 times"),
        (
            with(on_pool(1), "labels", json!({"a=b": "c"})),
            "a name without `=`",
        ),
    ] {
        let (status, problem) = daemon.post("runs", &request).await;
        assert_eq!(status, 422);
        assert_has(text(&problem["detail"]), cause);
    }
}

#[tokio::test]
async fn a_pools_settings_are_checked() {
    for (settings, cause) in [
        ("poi_ids = []", "names no POI"),
        (
            "poi_ids = ['a']\nlabels = { firmware = 1.10 }",
            "put it in quotes",
        ),
    ] {
        let folder = Folder::with_example(&format!("[pools.p]\n{settings}")).await;
        assert_has(&folder.run(&["serve"]).await.exits(2).stderr, cause);
    }
}

#[tokio::test]
async fn a_test_that_spoils_everywhere_takes_at_most_one_bench_with_it() {
    let daemon = lab(&["a", "b"], "").await;
    let _sims = (
        daemon.sim_as("a", &["--fault", "error"]).await,
        daemon.sim_as("b", &["--fault", "error"]).await,
    );
    let run = daemon.submit(with(on_pool(1), "retries", 9)).await;
    assert_eq!(daemon.verdicts(&run).await, ["NON CONCLUSIVE device_error"]);
    assert!(daemon.get("status").await["benches"]["quarantined"].as_u64() < Some(2));
}

#[tokio::test]
async fn a_retry_that_finds_no_bench_says_so() {
    let daemon = lab(&["a"], "[timeouts]\nbench = '100ms'").await;
    let mut a = Device::named(&daemon, "a").await;
    let run = daemon.submit(with(on_pool(1), "retries", 1)).await;
    a.log_in().await;
    a.expect(1003).await;
    drop(a);
    assert_eq!(
        daemon.verdicts(&run).await,
        ["NON CONCLUSIVE bench_unavailable"]
    );
}
