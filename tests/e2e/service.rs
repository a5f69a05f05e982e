//! Running as a service: systemd, logs, backups, retention and the package.

use std::{env, fs, path::Path};

use reqwest::Method;
use tokio::{net::UnixDatagram, process::Command};

use crate::rig::*;

/// Starts a daemon as systemd would, and checks what it tells systemd from start to stop.
async fn reports_to_systemd(mut command: Command, folder: Folder) {
    let systemd = UnixDatagram::bind(folder.path("notify")).unwrap();
    let told = async |words: &str| {
        let mut datagram = [0; 1024];
        loop {
            let length = soon(words, systemd.recv(&mut datagram)).await.unwrap();
            if str::from_utf8(&datagram[..length]).unwrap().contains(words) {
                break;
            }
        }
    };
    fs::create_dir(folder.path("state")).unwrap();
    command
        .env("NOTIFY_SOCKET", folder.path("notify"))
        .env("WATCHDOG_USEC", "200000")
        .env("STATE_DIRECTORY", folder.path("state"));
    let mut daemon = Daemon::started_by(command, folder).await;
    told("READY=1").await;
    let _poi = Device::poi(&daemon).await;
    told("WATCHDOG=1\nSTATUS=benches online: 1; runs: 0 running, 0 queued").await;

    let other = Database::open(&daemon.folder.path("state/swittest.db")).await;
    let other = other.locked().await;
    told("STATUS=the store cannot write").await;
    other.close().await;
    told("STATUS=benches online").await;
    daemon.process.signal("TERM").await;
    told("STOPPING=1").await;
    daemon.process.end().await.exits(0);
}

#[tokio::test]
async fn systemd_hears_of_each_change_of_state() {
    let folder = Folder::new();
    reports_to_systemd(folder.command(&["serve"]), folder).await;
}

#[tokio::test]
async fn a_secret_comes_from_systemds_credentials() {
    let folder = Folder::with_example(
        "auth.tokens = [{ name = 'ci', token_file = 'credentials/ci.token', role = 'read' }]",
    )
    .await;
    folder.write("run/credentials_ci.token", "handed-in\n");
    let mut command = folder.command(&["serve"]);
    command.env("CREDENTIALS_DIRECTORY", folder.path("run"));
    let daemon = Daemon::started_by(command, folder).await;
    Process::start(daemon.command(&["runs"]).env("SWITTEST_TOKEN", "handed-in"))
        .end()
        .await
        .exits(0);
}

#[tokio::test]
async fn a_journal_line_has_its_priority() {
    let folder = Folder::with_example("").await;
    let daemon = Daemon::after(
        &["sh"],
        "export JOURNAL_STREAM=$(stat -Lc %d:%i /dev/stderr)",
        folder,
    )
    .await;
    let mut poi = Device::poi(&daemon).await;
    poi.alert(1, "jam").await;
    assert!(
        daemon
            .process
            .stderr
            .line_with("jam")
            .await
            .starts_with("<4>device{")
    );
}

#[tokio::test]
async fn a_json_line_names_its_run_with_its_poi() {
    let folder = Folder::with_example("log.format = 'json'\ntimeouts.bench = '0s'").await;
    let daemon = Process::start(
        folder
            .command(&["serve"])
            .envs(Daemon::listen(["127.0.0.1:0"; 4])),
    );
    let line =
        async |words| serde_json::from_str::<Value>(&daemon.stderr.line_with(words).await).unwrap();
    let url = format!("http://{}", text(&line("ready").await["api"]));
    let run = folder
        .run(&[
            "run",
            "example",
            "--poi",
            "till \"7\"",
            "--detach",
            "--url",
            &url,
        ])
        .await
        .stdout;
    let ended = line("ended early").await;
    assert_eq!(text(&ended["span"]["run"]), run.trim());
    assert_eq!(text(&ended["span"]["poi_id"]), "till \"7\"");
}

#[tokio::test]
async fn a_backup_in_mid_run_is_a_store_that_another_daemon_serves() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon
        .submit(json!({"tests": [expects_approval(), expects_approval()]}))
        .await;
    let switcloud = poi.log_in().await;
    poi.pay(&switcloud, APPROVED).await;
    let request = poi.expect(1003).await;
    let queued = daemon.submit(json!({"tests": [expects_approval()]})).await;
    let elsewhere = Folder::new();
    daemon
        .cli(&["backup", elsewhere.path("swittest.db").to_str().unwrap()])
        .await
        .exits(0);
    assert_has(
        &daemon.cli(&["backup", "swittest.db"]).await.exits(2).stderr,
        "a daemon's own store",
    );
    switcloud
        .write(&request, json!({"authorization": APPROVED}))
        .await;
    poi.reply(&request, 0).await;

    assert_eq!(daemon.verdicts(&run).await, ["PASS", "PASS"]);
    let restored = Daemon::in_folder(elsewhere).await;
    assert_eq!(
        restored.verdicts(&run).await,
        ["PASS", "NON CONCLUSIVE interrupted"]
    );
    assert_eq!(restored.verdicts(&queued).await, ["NOT RUN interrupted"]);
}

#[tokio::test]
async fn backups_never_pile_up_on_the_disk() {
    let folder = Folder::with_example("").await;
    folder.add_large_released_store(20_000).await;
    let daemon = Daemon::in_folder(folder).await;
    let back_up = || daemon.request(Method::POST, "/api/v1/backup").send();
    let stalled = back_up().await.unwrap();
    let second = tokio::spawn(back_up());
    daemon
        .process
        .stderr
        .line_with("a backup waits for the one before it")
        .await;
    assert!(!second.is_finished());
    drop(stalled);
    let copy = second.await.unwrap().unwrap().bytes().await.unwrap();
    assert!(copy.starts_with(b"SQLite format 3"));

    let _third = tokio::spawn(back_up());
    let copying = daemon.folder.path("swittest.db.copying");
    until_true("the copy", async || copying.join("copy.db").exists()).await;
    let _daemon = daemon.restart("KILL").await;
    assert!(!copying.exists());
}

#[tokio::test]
async fn old_runs_that_have_ended_are_deleted_only_with_retention_set() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let old = daemon.submit(json!({"tests": [expects_approval()]})).await;
    let new = daemon.submit(json!({"suite": "example"})).await;
    let queued = daemon
        .submit(json!({"poi_id": "absent", "suite": "example"}))
        .await;
    let kept = daemon.tests(&new).await;
    let long_ago = "'2020-01-01T00:00:00.000000Z'";
    let age = format!(
        "UPDATE runs SET created_at = {long_ago},
         ended_at = iif(id = '{old}', {long_ago}, ended_at)"
    );
    daemon.folder.execute(&age).await;

    let daemon = daemon.restart("TERM").await;
    assert_eq!(daemon.items("runs").await.len(), 3);
    daemon.folder.write("swittest.toml", "store.keep_days = 30");
    let daemon = daemon.restart("TERM").await;
    daemon.deleted_old_runs().await;
    assert_eq!(
        daemon
            .items("runs")
            .await
            .iter()
            .map(|run| text(&run["id"]))
            .collect::<Vec<_>>(),
        [&queued, &new]
    );
    assert_eq!(daemon.tests(&new).await, kept);
    assert_eq!(daemon.get("status").await["runs"]["finished"], 1);
    let mut store = daemon.folder.database().await;
    let events = format!(
        "SELECT run FROM events WHERE run NOT IN (SELECT number FROM runs WHERE id <> '{old}')"
    );
    assert_eq!(store.values::<i64>(&events).await, [0; 0]);
    assert_eq!(
        store.values::<i64>("SELECT count(*) FROM configs").await,
        [1]
    );
}

#[tokio::test]
#[ignore = "needs dpkg-deb, systemd-analyze, and the output of deploy/package in SWITTEST_DEB"]
async fn the_unpacked_package_is_a_working_sandboxed_service() {
    let folder = Folder::new();
    let package = env::var("SWITTEST_DEB").expect("SWITTEST_DEB names the package");
    let in_folder = |program: &Path, arguments: &[&str]| {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(folder.path(""));
        command
    };
    let run = async |program: &str, arguments: &[&str]| {
        Process::start(&mut in_folder(program.as_ref(), arguments))
            .end()
            .await
            .exits(0)
    };
    run("dpkg-deb", &["--raw-extract", &package, "root"]).await;
    for file in [
        "man/man1/swittest-run.1.gz",
        "bash-completion/completions/swittest",
        "swittest/examples/suites/configs/shop.yaml",
    ] {
        assert!(folder.path("root/usr/share").join(file).is_file(), "{file}");
    }
    assert_eq!(
        fs::read_to_string(folder.path("root/DEBIAN/conffiles"))
            .unwrap()
            .trim(),
        "/etc/swittest/swittest.toml"
    );

    let binary = folder.path("root/usr/bin/swittest");
    let unit = "root/usr/lib/systemd/system/swittest.service";
    folder.edit(
        unit,
        "=/usr/bin/swittest",
        &format!("={}", binary.display()),
    );
    assert_eq!(run("systemd-analyze", &["verify", unit]).await.stderr, "");
    run(
        "systemd-analyze",
        &["security", "--offline=true", "--threshold=15", unit],
    )
    .await;
    let nightly = "root/usr/lib/systemd/system/swittest-nightly@";
    folder.edit(
        &format!("{nightly}.service"),
        "=/usr/bin/swittest",
        &format!("={}", binary.display()),
    );
    let instance = ["service", "timer"].map(|kind| format!("{nightly}example.{kind}"));
    assert_eq!(
        run("systemd-analyze", &["verify", &instance[0], &instance[1]])
            .await
            .stderr,
        ""
    );
    assert_has(
        &run(binary.to_str().unwrap(), &["demo"]).await.stdout,
        "PASS: ",
    );
    reports_to_systemd(
        in_folder(
            &binary,
            &["serve", "--config", "root/etc/swittest/swittest.toml"],
        ),
        folder,
    )
    .await;
}
