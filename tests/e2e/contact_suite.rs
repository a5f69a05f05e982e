//! The suite `emv-contact`, against the outside kernel as it is and with each of its adapter's
//! faults.

use std::collections::BTreeSet;

use tokio::process::Command;

use crate::rig::{
    kernel::{Probe, emv_poi},
    *,
};

const MANUAL: &str = include_str!("../../docs/guides/emv-contact.md");

async fn daemon_with_suite(settings: &str) -> Daemon {
    let daemon = Daemon::with(settings).await;
    daemon
        .cli(&["init", "--suite", "emv-contact"])
        .await
        .exits(0);
    daemon
}

fn ids_of(tests: &[Value], verdict: &str) -> BTreeSet<String> {
    tests
        .iter()
        .filter(|test| test["verdict"] == verdict)
        .map(|test| text(&test["id"]).to_owned())
        .collect()
}

/// The first column of the manual's table of deviations.
fn documented_deviations() -> BTreeSet<String> {
    let rows = MANUAL
        .lines()
        .skip_while(|line| !line.starts_with("| Tests that fail"));
    let cells = rows.skip(2).map_while(|row| row.split('|').nth(1));
    cells
        .flat_map(|cell| cell.split(','))
        .map(|id| id.trim().to_owned())
        .collect()
}

#[tokio::test]
async fn on_a_pool_the_kernel_fails_just_the_tests_that_the_manual_lists() {
    let daemon = daemon_with_suite("pools.lab.poi_ids = ['a', 'b']").await;
    let mut benches = Vec::new();
    for id in ["a", "b"] {
        let probe = Probe::start_as(&daemon, id).await;
        benches.push((probe.start_kernel(&daemon, id, &[]).await, probe));
    }
    let run = daemon
        .submit(json!({"suite": "emv-contact", "pool": "lab"}))
        .await;
    let tests = daemon.tests(&run).await;
    let failed = ids_of(&tests, "FAIL");
    assert_eq!(failed, documented_deviations());
    assert_eq!(failed.len() + ids_of(&tests, "PASS").len(), tests.len());
    for test in &tests {
        assert!(test["requirements"][0].is_string(), "{test}");
        assert!(test["payments"][0]["checks"][0].is_object(), "{test}");
    }
}

#[tokio::test]
async fn the_suite_is_as_the_manual_describes_it() {
    let daemon = daemon_with_suite("").await;
    let listed = daemon.get("suites/emv-contact").await;
    assert!(
        listed["tests"]
            .as_array()
            .unwrap()
            .iter()
            .all(|test| test["description"].is_string())
    );
    assert_has(
        MANUAL,
        &format!("has {} tests", listed["tests"].as_array().unwrap().len()),
    );
    assert_eq!(listed["warnings"], json!([]));
}

/// Each fault of the adapter, and one of the tests that find it.
const FAULTS: [(&str, &str); 28] = [
    ("skips-authentication", "CDA-44"),
    ("ignores-revocation", "CDA-33"),
    ("skips-pin", "PIN-5"),
    ("ignores-floor-limit", "ACT-T6"),
    ("floor-limit-one-cent-high", "FLOOR-2"),
    ("ignores-own-action-codes", "ACT-T6"),
    ("no-partial-selection", "SEL-L07"),
    ("always-partial-selection", "SEL-34"),
    ("wrong-country", "AUC-14"),
    ("clock-is-behind", "RES-09"),
    ("charges-another-amount", "FLOOR-5"),
    ("fixed-unpredictable-number", "READ-49"),
    ("hides-findings-from-card", "ISS-33"),
    ("ignores-expiry", "RES-05"),
    ("uses-blocked-application", "ISS-32"),
    ("ignores-missing-record", "READ-23"),
    ("accepts-wrong-pin", "PIN-5"),
    ("ignores-wrong-arpc", "ISS-05"),
    ("ignores-script-errors", "ISS-11"),
    ("approves-when-issuer-declines", "ISS-31"),
    ("approves-when-issuer-is-unreachable", "ACT-13"),
    ("drops-arpc", "ISS-12"),
    ("drops-scripts", "ISS-32"),
    ("runs-scripts-late", "ISS-10"),
    ("reports-another-amount", "ISS-33"),
    ("reports-stale-tvr", "ISS-11"),
    ("omits-unpredictable-number", "ISS-33"),
    ("approves-when-card-declines", "ISS-31"),
];

#[tokio::test]
async fn every_fault_that_the_adapter_offers_is_tried() {
    let mut asking = Process::start(Command::new(emv_poi()).args(["--fault", "?"]));
    let refusal = asking.end().await.stderr;
    let (_, choices) = refusal.split_once("possible values: ").unwrap();
    let (choices, _) = choices.split_once(']').unwrap();
    let offered: BTreeSet<_> = choices.split(',').map(str::trim).collect();
    assert_eq!(offered, FAULTS.map(|(fault, _)| fault).into());
    assert_has(MANUAL, &format!("{} faults", offered.len()));
}

#[tokio::test]
async fn each_fault_of_the_adapter_fails_a_test_that_the_kernel_otherwise_passes() {
    let daemon = daemon_with_suite("").await;
    let deviations = documented_deviations();
    for (fault, test) in FAULTS {
        assert!(!deviations.contains(test), "{test} fails without {fault}");
        let probe = Probe::start_as(&daemon, fault).await;
        let _poi = probe
            .start_kernel(&daemon, fault, &["--fault", fault])
            .await;
        let request = json!({"suite": "emv-contact", "select": test, "poi_id": fault});
        let run = daemon.submit(request).await;
        assert_eq!(daemon.verdicts(&run).await, ["FAIL expectation"], "{fault}");
    }
}

#[tokio::test]
async fn a_terminal_with_few_capabilities_still_has_tests_that_fit_it() {
    let folder = Folder::new();
    folder
        .run(&["init", "--suite", "emv-contact"])
        .await
        .exits(0);
    let listed = folder
        .run(&["run", "suites/emv-contact", "--dry-run", "--ics", "online"])
        .await
        .exits(0)
        .stdout;
    let fitting = Vec::from_iter(listed.lines().filter(|line| !line.contains("NOT RUN")));
    assert!(fitting.len() > 100);
    for line in fitting {
        assert!(!line.contains("DDA-") && !line.contains("PIN-"), "{line}");
    }
}
