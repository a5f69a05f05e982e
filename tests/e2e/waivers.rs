//! Known failures.

use crate::rig::*;

/// On the simulator, A and B fail their status, B also its CVM, and C passes.
const TESTS: &str = "
name: limit ${id}
id: ${id}
poi_config: { emv_config: shop }
vcard: 4F07A0000000041010
cases:
  - { id: A, status: DECLINED, cvm: NO CVM }
  - { id: B, status: DECLINED, cvm: ONLINE PIN }
  - { id: C, status: APPROVED, cvm: NO CVM }
payments:
  - amount: 5.00
    expectations:
      authorization:
        outcome_parameter_set:
          status: ${status}
          cvm: ${cvm}
";

fn waiver(test: &str, fields: &str, more: &str) -> String {
    format!("- test: {test}\n  fields: [{fields}]\n  reason: known <b>\n  expires: 2999-01-01\n  {more}\n")
}

async fn lab() -> (Daemon, Process) {
    let daemon = Daemon::start().await;
    daemon.folder.write("suites/limits/tests/all.yaml", TESTS);
    let sim = daemon.sim(&[]).await;
    (daemon, sim)
}

async fn run(daemon: &Daemon, waivers: &[String], flags: &[&str]) -> Output {
    daemon.folder.write("waivers.yaml", waivers.concat());
    daemon.cli(&[&["run", "limits", "--waivers", "waivers.yaml", "--junit", "out.xml"], flags].concat()).await
}

#[tokio::test]
async fn waived_failures_stay_fail_and_let_the_job_succeed() {
    let (daemon, _sim) = lab().await;
    let waivers = [
        waiver("A", "authorization.outcome_parameter_set.status", "ticket: FW-812"),
        waiver("limit b*", "authorization.*", "labels: { firmware: 2.4.* }"),
    ];
    let output = run(&daemon, &waivers, &["--fail-fast", "--label", "firmware=2.4.1"]).await.exits(0);
    assert_has(&output.stdout, "waived: known <b> (FW-812, until 2999-01-01)");
    assert_has(&output.stdout, "FAIL: 3 tests, 1 passed, 2 failed (2 waived)");
    let id = daemon.last_run().await;
    assert_eq!(daemon.verdicts(&id).await, ["FAIL expectation", "FAIL expectation", "PASS"]);
    assert_eq!(daemon.tests(&id).await[0]["waiver"]["ticket"], "FW-812");
    let junit = std::fs::read_to_string(daemon.folder.path("out.xml")).unwrap();
    assert_has(&junit, r#"tests="3" failures="0" errors="0""#);
    assert_eq!(junit.matches(r#"<skipped message="waived FAIL: known &lt;b&gt;"#).count(), 2);
    for page in ["", "/tests/0", "/report?format=html"] {
        assert_has(&daemon.text(&format!("/runs/{id}{page}")).await, ">waived<");
    }

    daemon.cli(&["wait", &id]).await.exits(0);
    daemon.cli(&["rejudge", &id, "limits", "--waivers", "waivers.yaml"]).await.exits(0);
    daemon.cli(&["rerun", &id]).await.exits(0);
    assert_has(&daemon.cli(&["rerun", &id, "--label", "firmware=2.5"]).await.exits(1).stdout, "(1 waived)");
}

#[tokio::test]
async fn a_waiver_that_does_not_apply_is_named() {
    let (daemon, _sim) = lab().await;
    let expired = waiver("A", "status", "").replace("2999", "2020");
    let waivers = [expired, waiver("B", "status", ""), waiver("C", "status", ""), waiver("D", "status", "")];
    let output = run(&daemon, &waivers, &[]).await.exits(1);
    for remark in [
        "A has expired",
        "B does not cover all",
        "C is not needed, since its test passed",
        "D fits no test",
        "2 failed in",
    ] {
        assert_has(&output.stdout, remark);
    }
    assert_has(&daemon.cli(&["show", "last"]).await.stdout, "A has expired");
    assert_eq!(daemon.items("runs/last/waivers").await[0]["state"], "expired");
}

#[tokio::test]
async fn no_waiver_hides_a_test_that_did_not_end() {
    let daemon = Daemon::start().await;
    daemon.folder.write("suites/limits/tests/all.yaml", TESTS);
    let _sim = daemon.sim(&["--fault", "error", "--fault-every", "2"]).await;
    run(&daemon, &[waiver("'*'", "'*'", "")], &[]).await.exits(1);
    let waived: Vec<_> = daemon.tests("last").await.iter().map(|test| test["waiver"].is_object()).collect();
    assert_eq!(waived, [false, true, false]);
}

#[tokio::test]
async fn a_wrong_waiver_is_an_error_at_its_line_before_anything_runs() {
    let (daemon, _sim) = lab().await;
    let (good, mut transcript) = (waiver("A", "status", ""), String::new());
    for (from, to) in [
        ("2999-01-01", "31/03/2027"),
        ("2999-01-01", "2027-02-30"),
        ("expires", "expire"),
        ("[status]", "[]"),
        ("known <b>", "' '"),
        ("[status]", "[*]"),
    ] {
        transcript += &run(&daemon, &[good.clone(), good.replace(from, to)], &[]).await.exits(2).stderr;
    }
    insta::assert_snapshot!(transcript);
    let waivers = json!([{"test": "A", "fields": [], "reason": "known", "expires": "2999-01-01"}]);
    assert_eq!(
        daemon.post("runs", &json!({"poi_id": POI, "suite": "limits", "waivers": waivers})).await.0,
        422
    );
    assert!(daemon.items("runs").await.is_empty());
    run(&daemon, &["# None is left.\n".to_owned()], &[]).await.exits(1);
}
