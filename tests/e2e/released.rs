//! Stores that released versions wrote. Each has a run of the example suite, one of the example
//! scripts, and one on a terminal with faults. From format 2 on, there is also one with software
//! cards, and from format 3 on, one of an exploration.

use std::fs;

use tokio::process::Command;

use crate::rig::*;

async fn assert_is_fully_usable(format: u32) {
    let folder = Folder::with_example("").await;
    folder.add_released_store(format);
    let daemon = Daemon::in_folder(folder).await;
    let runs = daemon.items("runs").await;
    let ids: Vec<_> = runs.iter().rev().map(|run| text(&run["id"])).collect();

    let mut told = String::new();
    for id in &ids {
        till::assert_whole(
            &daemon.events(id).await,
            daemon.tests(id).await.len() as u64,
        );
        told += &daemon.cli(&["show", id]).await.exits(0).stdout;
    }
    for id in &ids {
        assert_eq!(
            daemon.get(&format!("runs/{id}/report")).await["objections"],
            json!([])
        );
        daemon
            .text(&format!("/api/v1/runs/{id}/report?format=html"))
            .await;
    }
    told += &daemon.cli(&["diff", ids[0], ids[2]]).await.exits(0).stdout;
    insta::assert_snapshot!(format!("format_{format}"), told);

    let _sim = daemon.sim(&["--probe"]).await;
    daemon.cli(&["rerun", ids[0]]).await.exits(0);
    // Before format 3, the evidence is not enough to judge one of the tests again.
    let (code, passed) = if format < 3 {
        (3, "9 passed")
    } else {
        (0, "10 passed")
    };
    let output = daemon.cli(&["rejudge", ids[0], "example"]).await;
    assert_has(&output.exits(code).stdout, passed);
}

#[tokio::test]
async fn a_store_of_format_1_is_fully_usable() {
    assert_is_fully_usable(1).await;
}

#[tokio::test]
async fn a_store_of_format_2_is_fully_usable() {
    assert_is_fully_usable(2).await;
}

#[tokio::test]
async fn a_store_of_format_3_is_fully_usable() {
    assert_is_fully_usable(3).await;
}

async fn answers(folder: Folder) -> Vec<Value> {
    let daemon = Daemon::in_folder(folder).await;
    let runs = daemon.items("runs?limit=5").await;
    let tests = daemon.tests(text(&runs[0]["id"])).await;
    let mut store = daemon.folder.database().await;
    assert_eq!(store.values::<String>("PRAGMA quick_check").await, ["ok"]);
    [runs, tests, vec![daemon.get("status").await["runs"].take()]].concat()
}

#[tokio::test]
async fn a_migration_that_is_killed_is_made_again_with_the_same_result() {
    let undisturbed = Folder::with_example("").await;
    let folder = Folder::with_example("").await;
    undisturbed.add_large_released_store(20_000).await;
    fs::copy(undisturbed.path("swittest.db"), folder.path("swittest.db")).unwrap();
    for is_committing in [false, true] {
        let mut daemon = Process::start(
            folder
                .command(&["serve"])
                .envs(Daemon::listen(["127.0.0.1:0"; 4])),
        );
        if is_committing {
            let log = async || {
                fs::metadata(folder.path("swittest.db-wal"))
                    .ok()
                    .filter(|log| log.len() > 0)
            };
            until("a write", log).await;
        } else {
            daemon
                .stderr
                .line_with("migrating the store from format 1")
                .await;
        }
        daemon.child.kill().await.unwrap();
    }
    assert_eq!(answers(folder).await, answers(undisturbed).await);
}

#[tokio::test]
#[ignore = "needs user namespaces, to mount a small disk"]
async fn a_migration_is_not_begun_on_a_disk_that_is_too_small() {
    let folder = Folder::with_example("store.url = 'sqlite://disk/swittest.db'").await;
    folder.add_released_store(1);
    let script = "mkdir disk && mount -t tmpfs -o size=2m tmpfs disk && cp swittest.db disk \
        && ! \"$0\" serve && cmp --ignore-initial=100 swittest.db disk/swittest.db";
    let mut command = Command::new("unshare");
    command.args([
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        script,
        env!("CARGO_BIN_EXE_swittest"),
    ]);
    command
        .current_dir(folder.path(""))
        .envs(Daemon::listen(["127.0.0.1:0"; 4]));
    let refusal = Process::start(&mut command).end().await.exits(0).stderr;
    assert_has(
        &refusal,
        "needs 4 MiB of free space, and its disk has 1 MiB",
    );
}
