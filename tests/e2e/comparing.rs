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

fn expects_country() -> Value {
    test_of(json!({"transaction_data": {"tags": {"9F1A": "0250"}}}))
}

/// Returns the logs and the authorization of a payment, which has `more` among its exchanges.
fn report(country: &str, iad: &str, tvr: &str, signal: &str, more: &str) -> (Value, String) {
    let apdus = format!(">> 00B2010C00\n<< 9000\n{more}>> 00B2020C00\n<< 9000\n");
    let logs = json!({"all_tags": tlv("9F1A", country), "signals": signal, "apdus": apdus});
    let authorization = format!("{APPROVED}{}{}", tlv("9F10", iad), tlv("95", tvr));
    (logs, authorization)
}

fn usual_report() -> (Value, String) {
    report("0250", "06011203A00000", "0000000000", APPROVED, "")
}

#[tokio::test]
async fn a_change_in_any_kind_of_evidence_is_listed() {
    let get_atc = ">> 80CA9F3600\n<< 6A88\n";
    let changed = report("0251", "0601", "0040000000", DECLINED, get_atc);
    let output = diff(expects_country(), [usual_report(), changed]).await;
    insta::assert_snapshot!(output.exits(1).stdout);
}

#[tokio::test]
async fn other_issuer_data_of_the_same_length_is_no_change() {
    let other = report("0250", "06011203A00001", "0000000000", APPROVED, "");
    let output = diff(expects_country(), [usual_report(), other]).await;
    assert_eq!(output.exits(0).stdout, "0 tests changed, 1 unchanged\n");
}

#[tokio::test]
async fn a_test_that_became_much_slower_is_named_without_counting_as_changed() {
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
    let output = daemon
        .cli(&["diff", "previous", "last", "--exit-code"])
        .await
        .exits(0);
    assert_has(&output.stdout, "much slower: ");
}
