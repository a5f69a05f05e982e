//! The suite `emv-contact`, against the outside kernel as it is and with each of its adapter's
//! faults.

use std::collections::BTreeSet;

use tokio::process::Command;

use crate::rig::{
    kernel::{Probe, emv_poi},
    *,
};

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
    let rows = include_str!("../../docs/emv-contact.md")
        .lines()
        .skip_while(|line| !line.starts_with("| Tests that fail"));
    let cells = rows.skip(2).map_while(|row| row.split('|').nth(1));
    cells
        .flat_map(|cell| cell.split(','))
        .map(|id| id.trim().to_owned())
        .collect()
}

#[tokio::test]
async fn on_a_pool_the_kernel_fails_just_the_tests_that_the_manual_lists_on_every_run() {
    let daemon = daemon_with_suite("pools.lab.poi_ids = ['a', 'b']").await;
    let mut benches = Vec::new();
    for id in ["a", "b"] {
        let probe = Probe::start_as(&daemon, id).await;
        benches.push((probe.start_kernel(&daemon, id, &[]).await, probe));
    }
    for _ in 0..3 {
        let tests = daemon
            .tests(
                &daemon
                    .submit(json!({"suite": "emv-contact", "pool": "lab"}))
                    .await,
            )
            .await;
        assert_eq!(ids_of(&tests, "FAIL"), documented_deviations());
        assert_eq!(
            ids_of(&tests, "FAIL").len() + ids_of(&tests, "PASS").len(),
            tests.len()
        );
        assert!(tests.iter().all(|test| test["requirements"][0].is_string()
            && test["payments"][0]["checks"][0].is_object()));
    }
    let listed = daemon.get("suites/emv-contact").await;
    assert!(
        listed["tests"]
            .as_array()
            .unwrap()
            .iter()
            .all(|test| test["description"].is_string())
    );
    assert_has(
        include_str!("../../docs/emv-contact.md"),
        &format!("has {} tests", listed["tests"].as_array().unwrap().len()),
    );
    assert_eq!(listed["warnings"], json!([]));
}

#[tokio::test]
async fn each_fault_of_the_adapter_fails_a_test_that_the_kernel_otherwise_passes() {
    let refused = Process::start(Command::new(emv_poi()).args(["--fault", "?"]))
        .end()
        .await
        .stderr;
    let faults = Vec::from_iter(
        refused
            .split_once("possible values: ")
            .unwrap()
            .1
            .split_once(']')
            .unwrap()
            .0
            .split(','),
    );
    assert_has(
        include_str!("../../docs/emv-contact.md"),
        &format!("{} faults", faults.len()),
    );

    let daemon = daemon_with_suite("").await;
    let all = daemon.get("suites/emv-contact").await["tests"].take();
    let (deviations, ids) = (
        documented_deviations(),
        all.as_array().unwrap().iter().map(|test| text(&test["id"])),
    );
    // The tests of the issuer come first, since they find the most.
    let passing = Vec::from_iter(ids.rev().filter(|id| !deviations.contains(*id))).join(",");
    let mut missed = Vec::new();
    for fault in faults.into_iter().map(str::trim) {
        let probe = Probe::start_as(&daemon, fault).await;
        let _poi = probe
            .start_kernel(&daemon, fault, &["--fault", fault])
            .await;
        let run = daemon
            .submit(json!({"suite": "emv-contact", "select": passing, "poi_id": fault, "fail_fast": true}))
            .await;
        missed.extend((daemon.ended(&run).await["verdict"] != "FAIL").then_some(fault));
    }
    assert_eq!(missed, [""; 0]);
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
    assert!(
        fitting.len() > 100
            && !fitting
                .iter()
                .any(|line| line.contains("DDA-") || line.contains("PIN-"))
    );
}
