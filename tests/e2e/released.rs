//! Stores that released versions wrote. Each has a run of the example suite, one of the example scripts,
//! and one on a terminal with faults.

use std::{fs, path::Path};

use crate::rig::*;

#[tokio::test]
async fn a_store_of_format_1_opens_whole_and_its_runs_can_be_used() {
    let folder = Folder::with_example("").await;
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/e2e/stores/format-1.db");
    fs::copy(stored, folder.path("swittest.db")).unwrap();
    let daemon = Daemon::in_folder(folder).await;
    let runs = daemon.items("runs").await;
    let ids: Vec<_> = runs.iter().rev().map(|run| text(&run["id"])).collect();

    let mut told = String::new();
    for id in &ids {
        till::assert_whole(&daemon.events(id).await, daemon.tests(id).await.len() as u64);
        told += &daemon.cli(&["show", id]).await.exits(0).stdout;
    }
    told += &daemon.cli(&["diff", ids[0], ids[2]]).await.exits(0).stdout;
    insta::assert_snapshot!(told);

    let _sim = daemon.sim(&["--probe"]).await;
    daemon.cli(&["rerun", ids[0]]).await.exits(0);
    assert_has(&daemon.cli(&["rejudge", ids[0], "example"]).await.exits(3).stdout, "9 passed");
}
