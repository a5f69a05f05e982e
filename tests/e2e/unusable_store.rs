//! A store that cannot write, or that a daemon must not open.

use crate::rig::*;

#[tokio::test]
async fn a_run_waits_unharmed_while_the_store_cannot_write() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon
        .submit(json!({"tests": [expects_approval(), expects_approval()]}))
        .await;
    let switcloud = poi.log_in().await;
    let request = poi.expect(1003).await;

    let other = daemon.folder.database().await.locked().await;
    switcloud
        .write(&request, json!({"authorization": APPROVED}))
        .await;
    poi.reply(&request, 0).await;
    until_true("503", async || daemon.health().await.0 == 503).await;
    assert_eq!(
        daemon.get(&format!("runs/{run}")).await["counts"]["pass"],
        0
    );
    assert_eq!(
        daemon
            .post("runs", &json!({"poi_id": POI, "payments": [{}]}))
            .await
            .1["code"],
        "store_unavailable"
    );
    let Device::Tcp(stream) = &poi else {
        unreachable!()
    };
    assert_eq!(
        stream.try_read(&mut [0]).unwrap_err().kind(),
        std::io::ErrorKind::WouldBlock
    );

    other.close().await;
    poi.pay(&switcloud, APPROVED).await;
    assert_eq!(daemon.verdicts(&run).await, ["PASS", "PASS"]);
}

#[tokio::test]
async fn a_request_that_a_locked_store_refuses_has_no_effect_later() {
    let daemon = Daemon::start().await;
    let queued = daemon.submit(approvals(2)).await;
    let other = daemon.folder.database().await.locked().await;
    let request = with(approvals(1), "poi_id", POI);
    let cancel = format!("runs/{queued}/cancel");
    let (submitted, cancelled) = tokio::join!(
        daemon.post("runs", &request),
        daemon.post(&cancel, &request)
    );
    assert_eq!(submitted.0, 503);
    assert_eq!(cancelled.0, 503);

    other.close().await;
    let _sim = daemon.sim(&[]).await;
    assert_eq!(daemon.verdicts(&queued).await, ["PASS", "PASS"]);
    assert_eq!(daemon.items("runs").await.len(), 1);
}

/// Kills a daemon in the middle of a payment. Returns its folder, the run that was under way, and a
/// queued one.
async fn killed_in_mid_run(mut daemon: Daemon) -> (Folder, String, String) {
    let mut poi = Device::poi(&daemon).await;
    let under_way = daemon.submit(approvals(1)).await;
    let queued = daemon.submit(approvals(1)).await;
    poi.log_in().await;
    poi.expect(1003).await;
    daemon.process.child.kill().await.unwrap();
    (daemon.folder, under_way, queued)
}

/// `make_room` lets the store write again.
async fn assert_refuses_until(
    daemon: &Daemon,
    cause: &str,
    runs: [&str; 2],
    make_room: impl Future<Output = ()>,
) {
    let [under_way, queued] = runs;
    let (status, why) = daemon.health().await;
    assert_eq!(status, 503);
    assert_has(&why, cause);
    let (status, problem) = daemon
        .post("runs", &with(approvals(1), "poi_id", POI))
        .await;
    assert_eq!(status, 503);
    assert_has(text(&problem["detail"]), cause);
    assert_eq!(daemon.items("runs").await.len(), 2);

    make_room.await;
    assert_eq!(
        daemon.verdicts(under_way).await,
        ["NON CONCLUSIVE interrupted"]
    );
    let _sim = daemon.sim(&[]).await;
    assert_eq!(daemon.verdicts(queued).await, ["PASS"]);
}

#[tokio::test]
async fn a_daemon_that_starts_on_a_locked_store_answers_with_the_cause() {
    let (folder, under_way, queued) = killed_in_mid_run(Daemon::start().await).await;
    let other = folder.database().await.locked().await;
    let daemon = Daemon::in_folder(folder).await;
    assert_refuses_until(
        &daemon,
        "database is locked",
        [&under_way, &queued],
        other.close(),
    )
    .await;
}

#[tokio::test]
#[ignore = "needs user namespaces, to mount a small disk"]
async fn a_daemon_that_starts_on_a_full_disk_answers_with_the_cause() {
    let (folder, under_way, queued) = killed_in_mid_run(Daemon::start().await).await;
    folder.write("swittest.toml", "store.url = 'sqlite://disk/swittest.db'");
    let fill = "mkdir disk && mount -t tmpfs -o size=8m tmpfs disk && cp swittest.db* disk \
        && ! head -c 9M /dev/zero > disk/filler";
    let daemon = Daemon::after(
        &["unshare", "--map-root-user", "--mount", "sh"],
        fill,
        folder,
    )
    .await;
    let filler = format!(
        "/proc/{}/cwd/disk/filler",
        daemon.process.child.id().unwrap()
    );
    let make_room = async { std::fs::remove_file(filler).unwrap() };
    assert_refuses_until(&daemon, "disk is full", [&under_way, &queued], make_room).await;
}

#[tokio::test]
async fn a_second_daemon_on_the_same_store_is_refused() {
    let daemon = Daemon::start().await;
    let mut second = Process::start(
        daemon
            .folder
            .command(&["serve"])
            .envs(Daemon::listen(["127.0.0.1:0"; 4])),
    );
    assert_has(
        &second.end().await.exits(2).stderr,
        "another daemon is using it",
    );
}

#[tokio::test]
async fn a_newer_versions_database_is_refused_untouched() {
    let mut daemon = Daemon::start().await;
    daemon.submit(json!({"suite": "example"})).await;
    daemon.process.signal("TERM").await;
    daemon.process.end().await;
    let file = daemon.folder.path("swittest.db");
    let newer = "INSERT INTO _sqlx_migrations VALUES (9999, 'from the future', 0, TRUE, x'00', 0)";
    daemon.folder.execute(newer).await;
    let before = std::fs::read(&file).unwrap();

    let mut older = Process::start(
        daemon
            .folder
            .command(&["serve"])
            .envs(Daemon::listen(["127.0.0.1:0"; 4])),
    );
    assert_has(
        &older.end().await.exits(2).stderr,
        "written by a newer version",
    );
    assert!(std::fs::read(&file).unwrap() == before);
}

#[tokio::test]
#[ignore = "needs user namespaces, to mount a small disk"]
async fn on_a_full_disk_a_run_waits_until_there_is_room() {
    let folder = Folder::with_example("store.url = 'sqlite://disk/swittest.db'").await;
    let daemon = Daemon::after(
        &["unshare", "--map-root-user", "--mount", "sh"],
        "mkdir disk && mount -t tmpfs -o size=24m tmpfs disk",
        folder,
    )
    .await;
    let filler = format!(
        "/proc/{}/cwd/disk/filler",
        daemon.process.child.id().unwrap()
    );
    let run = daemon.submit(approvals(100)).await;
    assert_eq!(
        std::fs::write(&filler, vec![0; 25 << 20])
            .unwrap_err()
            .kind(),
        std::io::ErrorKind::StorageFull
    );
    let _sim = daemon.sim(&[]).await;

    let (_, why) = until("503", async || {
        Some(daemon.health().await).filter(|(status, _)| *status == 503)
    })
    .await;
    assert_has(&why, "disk is full");
    assert_eq!(
        daemon
            .post("runs", &json!({"poi_id": POI, "payments": [{}]}))
            .await
            .0,
        503
    );
    assert_eq!(
        daemon
            .post(&format!("runs/{run}/cancel"), &json!({}))
            .await
            .0,
        503
    );
    assert_eq!(
        daemon.get(&format!("runs/{run}")).await["verdict"],
        Value::Null
    );

    std::fs::remove_file(filler).unwrap();
    assert_eq!(daemon.verdicts(&run).await, ["PASS"; 100]);
    assert_eq!(daemon.health().await.0, 200);
}
