//! The suite `emv-contact`, against the outside kernel as it is and with each of its adapter's
//! faults.

use std::collections::{BTreeMap, BTreeSet};

use crate::rig::{
    kernel::{Probe, emv_poi, offered_faults},
    *,
};

const MANUAL: &str = include_str!("../../docs/guides/emv-contact.md");
const RULES: &str = include_str!("../../docs/reference/emv-rules.md");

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

fn cells(row: &str) -> Vec<&str> {
    row.split('|').skip(1).map(str::trim).collect()
}

/// Returns each test in the manual's table of deviations, with its row's checks and clauses.
fn documented_deviations() -> BTreeMap<String, (&'static str, &'static str)> {
    let rows = MANUAL
        .lines()
        .skip_while(|line| !line.starts_with("| Tests that fail"));
    let mut deviations = BTreeMap::new();
    for row in rows.skip(2).take_while(|row| row.starts_with('|')) {
        let cells = cells(row);
        for id in cells[0].split(", ") {
            deviations.insert(id.to_owned(), (cells[1], cells[2]));
        }
    }
    deviations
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
    let deviations = documented_deviations();
    assert_eq!(ids_of(&tests, "FAIL"), deviations.keys().cloned().collect());
    assert_eq!(
        ids_of(&tests, "NON CONCLUSIVE"),
        ["ISS-15".to_owned()].into()
    );
    assert_has(
        MANUAL,
        &format!("passes {} tests", ids_of(&tests, "PASS").len()),
    );
    for test in tests.iter().filter(|test| test["verdict"] == "FAIL") {
        let checks = test["payments"][0]["checks"].as_array().unwrap();
        let mut failed = checks.iter().filter(|check| check["ok"] == false);
        let (named, clauses) = deviations[text(&test["id"])];
        let requirements = test["requirements"].as_array().unwrap();
        let mut cited = clauses.split(", ");
        assert!(
            cited.any(|clause| requirements.contains(&json!(clause))),
            "{clauses}: {}",
            test["id"]
        );
        assert!(
            failed.any(|check| named.contains(&format!("`{}`", text(&check["field"])))),
            "{named}: {test}"
        );
    }
}

#[tokio::test]
async fn the_table_of_rules_is_in_line_with_the_suite() {
    let daemon = daemon_with_suite("").await;
    let listed = daemon.get("suites/emv-contact").await;
    let mut requirements = BTreeMap::new();
    for test in listed["tests"].as_array().unwrap() {
        let clauses = test["requirements"].as_array().unwrap().iter().map(text);
        requirements.insert(text(&test["id"]), BTreeSet::from_iter(clauses));
    }
    let rows = RULES
        .lines()
        .filter(|line| line.starts_with("| Book") || line.starts_with("| ISO"));
    let mut mismatches = Vec::new();
    let mut covered = BTreeSet::new();
    for row in rows.map(cells) {
        let clauses = BTreeSet::from_iter(row[0].split(", "));
        if ["Cannot be seen", "Out of scope"].contains(&row[2]) {
            continue;
        }
        for id in row[3].split(", ") {
            if requirements
                .get(id)
                .is_none_or(|own| own.is_disjoint(&clauses))
            {
                mismatches.push(format!("{id} does not cite {}", row[0]));
            }
        }
        covered.extend(clauses);
    }
    for (id, clauses) in requirements {
        if clauses.is_empty() || !clauses.is_subset(&covered) {
            mismatches.push(format!("{id} cites {clauses:?}"));
        }
    }
    assert_eq!(mismatches, [""; 0]);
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
const FAULTS: [(&str, &str); 29] = [
    ("skips-authentication", "SDA-03"),
    ("ignores-revocation", "CDA-33"),
    ("skips-pin", "PIN-5"),
    ("ignores-floor-limit", "ACT-T6"),
    ("floor-limit-one-cent-high", "FLOOR-2"),
    ("ignores-own-action-codes", "ACT-T6"),
    ("no-partial-selection", "SEL-D07"),
    ("always-partial-selection", "SEL-34"),
    ("wrong-country", "AUC-14"),
    ("clock-is-behind", "RES-09"),
    ("charges-another-amount", "FLOOR-5"),
    ("fixed-unpredictable-number", "READ-57"),
    ("hides-findings-from-card", "ISS-33"),
    ("ignores-expiry", "RES-05"),
    ("uses-blocked-application", "ISS-32"),
    ("ignores-missing-record", "READ-23"),
    ("accepts-wrong-pin", "PIN-5"),
    ("ignores-cardholder", "HOLDER-3"),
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
    let offered = offered_faults(&emv_poi()).await;
    assert_eq!(offered, FAULTS.map(|(fault, _)| fault.to_owned()).into());
    assert_has(MANUAL, &format!("{} faults", offered.len()));
}

#[tokio::test]
async fn each_fault_of_the_adapter_fails_a_test_that_the_kernel_otherwise_passes() {
    let daemon = daemon_with_suite("").await;
    let deviations = documented_deviations();
    for (fault, test) in FAULTS {
        assert!(
            !deviations.contains_key(test),
            "{test} fails without {fault}"
        );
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
