//! What `diff` finds besides a changed outcome.

use crate::rig::*;

/// Runs a test twice, with the terminal writing these logs and this authorization, and compares the
/// runs.
async fn diff(test: Value, reports: [(Value, String); 2]) -> Output {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    for (logs, authorization) in reports {
        let run = daemon
            .submit(json!({"tests": [named("t", test.clone())]}))
            .await;
        let switcloud = poi.log_in().await;
        poi.report(&switcloud, logs, json!({"authorization": authorization}))
            .await;
        daemon.ended(&run).await;
    }
    daemon
        .cli(&["diff", "previous", "last", "--exit-code"])
        .await
}

#[tokio::test]
async fn lengths_signals_commands_and_judged_fields_are_compared() {
    let test = test_of(json!({"transaction_data": {"tags": {"9F1A": "0250"}}}));
    let report = |country: &str, iad: &str, tvr: &str, signal: &str, more: &str| {
        let apdus = format!(">> 00B2010C00\n<< 9000\n{more}>> 00B2020C00\n<< 9000\n");
        let logs = json!({"all_tags": tlv("9F1A", country), "signals": signal, "apdus": apdus});
        (
            logs,
            format!("{APPROVED}{}{}", tlv("9F10", iad), tlv("95", tvr)),
        )
    };
    let first = || report("0250", "06011203A00000", "0000000000", APPROVED, "");
    let second = report(
        "0251",
        "0601",
        "0040000000",
        DECLINED,
        ">> 80CA9F3600\n<< 6A88\n",
    );
    insta::assert_snapshot!(diff(test.clone(), [first(), second]).await.exits(1).stdout);
    let other_cryptogram = report("0250", "06011203A00001", "0000000000", APPROVED, "");
    assert_eq!(
        diff(test, [first(), other_cryptogram])
            .await
            .exits(0)
            .stdout,
        "0 tests changed, 1 unchanged\n"
    );
}

#[tokio::test]
async fn a_test_that_became_much_slower_is_named_and_is_no_changed_result() {
    let daemon = Daemon::start().await;
    let _sims = (
        daemon.sim_as("quick", &[]).await,
        daemon.sim_as("slow", &["--delay", "3s"]).await,
    );
    for poi in ["quick", "slow"] {
        daemon
            .cli(&["run", "example", "0", "--poi", poi])
            .await
            .exits(0);
    }
    assert_has(
        &daemon
            .cli(&["diff", "previous", "last", "--exit-code"])
            .await
            .exits(0)
            .stdout,
        "much slower: ",
    );
}
