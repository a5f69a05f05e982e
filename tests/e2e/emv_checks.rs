//! The expectation `emv`, as users meet it: in files, flags, output, reports and waivers.

use crate::rig::{kernel::KernelBench, *};

const EXPIRED: &str = "
name: expired
poi_config: { emv_config: contact }
card: { extends: contact-dda, tags: { 5F24: 200131, 9F0F: 0000000000 } }
payments: [{ amount: 10.00, trd: { 9A: 300615 } }]";

const CLAUSE: &str = "Book 3 10.4.3";
const REASON: &str = "the card expired on 2020-01-31 (5F24) and the date is 2030-06-15 (9A)";

/// Its terminal does not notice that the card of `expired.yaml` has expired.
async fn faulty_bench() -> KernelBench {
    let bench = KernelBench::start("", &["--fault", "ignores-expiry"]).await;
    let unsigned = EXPIRED.replace("9F0F:", "82: 1C00, 9F0F:");
    bench.daemon.folder.write("expired.yaml", unsigned);
    bench
}

#[tokio::test]
async fn a_failed_check_is_explained_wherever_it_is_shown() {
    let KernelBench { daemon, .. } = &faulty_bench().await;
    let printed = daemon.cli(&["run", "expired.yaml", "--emv"]).await;
    let run = daemon.last_run().await;
    for shown in [
        printed.exits(1).stdout,
        daemon.cli(&["show", "last"]).await.stdout,
        daemon.cli(&["show", "last", "0"]).await.stdout,
        daemon.cli(&["report", "last", "junit"]).await.stdout,
        daemon.cli(&["report", "last", "html"]).await.stdout,
        daemon.text(&format!("/runs/{run}/tests/0")).await,
    ] {
        for part in ["emv.tvr.expired_application", CLAUSE, REASON, "in command "] {
            assert_has(&shown, part);
        }
    }
}

#[tokio::test]
async fn the_summary_counts_the_tests_that_fail_each_check() {
    let KernelBench { daemon, .. } = &faulty_bench().await;
    let twice = "matrix: { n: [1, 2] }\nname: expired ${n}";
    daemon.folder.edit("expired.yaml", "name: expired", twice);
    let printed = daemon.cli(&["run", "expired.yaml", "--emv"]).await;
    let line = "emv.tvr.expired_application: 2 tests";
    assert_has(&printed.exits(1).stdout, line);
    assert_has(&daemon.cli(&["report", "last", "html"]).await.stdout, line);
}

#[tokio::test]
async fn rejudge_finds_in_masked_evidence_what_the_run_did_not_look_for() {
    let KernelBench { daemon, .. } = &faulty_bench().await;
    daemon.cli(&["run", "expired.yaml"]).await.exits(0);
    let again = daemon
        .cli(&["rejudge", "last", "expired.yaml", "--emv"])
        .await;
    assert_has(&again.exits(1).stdout, REASON);
}

#[tokio::test]
async fn rejudge_verifies_the_signatures_of_masked_evidence() {
    let KernelBench { daemon, .. } = &KernelBench::start("", &[]).await;
    daemon.cli(&["run", "card-example"]).await.exits(0);
    let again = daemon
        .cli(&["rejudge", "last", "card-example", "--emv", "--json"])
        .await;
    let run = again.exits(0).json();
    let checks = run["results"][2]["payments"][0]["checks"].to_string();
    assert_has(&checks, "the hash in the dynamic signature is wrong");
}

#[tokio::test]
async fn an_excepted_check_is_not_made() {
    let KernelBench { daemon, .. } = &faulty_bench().await;
    daemon.folder.edit(
        "expired.yaml",
        "amount: 10.00,",
        "amount: 10.00, expectations: { emv: { except: [tvr, report] } },",
    );
    daemon.cli(&["run", "expired.yaml", "--emv"]).await.exits(0);
}

#[tokio::test]
async fn a_waiver_can_cover_a_check_by_the_books() {
    let KernelBench { daemon, .. } = &faulty_bench().await;
    daemon.cli(&["run", "expired.yaml", "--emv"]).await.exits(1);
    let draft = daemon
        .cli(&[
            "waivers",
            "last",
            "--reason",
            "known",
            "--expires",
            "2099-01-01",
        ])
        .await;
    daemon.folder.write("waivers.yaml", draft.exits(0).stdout);
    let waived = daemon
        .cli(&["run", "expired.yaml", "--emv", "--waivers", "waivers.yaml"])
        .await;
    assert_has(&waived.exits(0).stdout, "FAIL (waived)");
}

#[tokio::test]
async fn a_recording_excepts_the_checks_that_failed() {
    let KernelBench { daemon, .. } = &faulty_bench().await;
    daemon.cli(&["run", "expired.yaml", "--emv"]).await.exits(1);
    let recorded = daemon.cli(&["record", "last"]).await.stdout;
    assert_has(&recorded, "emv.tvr.expired_application");
    daemon.folder.write("recorded.yaml", recorded);
    daemon.cli(&["run", "recorded.yaml"]).await.exits(0);
}

#[tokio::test]
async fn a_check_that_lacks_a_setting_is_listed_with_it() {
    let KernelBench { daemon, .. } = &KernelBench::start("", &[]).await;
    let test = EXPIRED.replace("9F0F:", "8C: 9505 9F3704 9F1D02, 9F0F:");
    daemon.folder.write("test.yaml", test);
    let printed = daemon.cli(&["run", "test.yaml", "--emv"]).await.exits(0);
    assert_has(
        &printed.stdout,
        "emv.dol.9F1D: 1 test (it needs tag 9F1D in the configuration)",
    );
}

#[tokio::test]
async fn without_a_trace_the_test_is_not_conclusive() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let test = json!({"payments": [{"amount": "10.00", "expectations": {"emv": true}}]});
    let run = daemon.submit(json!({"tests": [test]})).await;
    assert_eq!(daemon.verdicts(&run).await, ["NON CONCLUSIVE missing_log"]);
}

#[tokio::test]
async fn the_flag_warns_of_tests_that_have_no_software_card() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let printed = daemon.cli(&["run", "example", "--emv"]).await.exits(0);
    assert_has(&printed.stderr, "`emv` is not added to 10 tests");
}
