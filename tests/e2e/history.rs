//! A test's history over several runs.

use crate::{recording::run_with, rig::*};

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
        let request = json!({
            "name": "s",
            "labels": {"firmware": firmware},
            "tests": [named("t", expects_approval())],
        });
        let run = run_with(&daemon, &mut poi, request, &[authorization]).await;
        let history = daemon.get("history?test=t&suite=s").await;
        assert_eq!(history["flaky"], json!(flaky));
        assert_eq!(history["items"][0]["run"], json!(run));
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
        let run = daemon.submit(with(approvals(1), "poi_id", poi)).await;
        assert_eq!(daemon.ended(&run).await["verdict"], verdict);
    }
    assert_eq!(daemon.get("history?test=test+0").await["flaky"], false);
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
