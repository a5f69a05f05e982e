//! Where settings come from, and what a wrong one is told.

use crate::rig::*;

#[tokio::test]
async fn a_wrong_setting_is_named_without_its_secret() {
    let mut transcript = String::new();
    for toml in [
        "[listen]\napii = '127.0.0.1:1'",
        "[listen]\napi = '8090'",
        "[listen]\napi = '0.0.0.0:0'",
        "[timeouts]\npayment = 30",
        "[timeouts]\nreply = '0s'",
        "[store]\nurl = 'mysql://user:hunter2@db/lab'",
        "[devices]\nbyte_order = 'middle'",
        "[switcloud]\nclient_secret = hunter2",
        "[switcloud]\nurl = 'https://switcloud.example'\nadmin_password = 'hunter2'",
        "[auth]\ntokens = ['hunter2']",
        "[auth]\ntokens = 'hunter2'",
        "[auth]\ntokens = [{ name = 'ci', token_file = 'absent', role = 'full' }]",
        "[auth]\ntokens = [{ name = 'ci', token = 'hunter2', role = 'admin' }]",
    ] {
        let folder = Folder::new();
        folder.write("swittest.toml", toml);
        let error = folder.run(&["serve"]).await.exits(2).stderr;
        assert!(!error.contains("hunter2"), "{error}");
        assert!(!folder.path("swittest.db").exists());
        transcript += &format!("{}\n  {error}", toml.replace('\n', " "));
    }
    insta::assert_snapshot!(transcript);
}

#[tokio::test]
async fn a_file_that_is_asked_for_must_exist() {
    let output = Folder::new()
        .run(&["serve", "--config", "lab.toml"])
        .await
        .exits(2);
    assert_has(&output.stderr, "lab.toml");
}

/// Serves with a settings file in `lab` that names `file.db`, and with these variables.
async fn serve_from_lab(variables: &[(&str, &str)]) -> (Folder, Process) {
    let folder = Folder::new();
    folder.write(
        "lab/lab.toml",
        "\u{FEFF}[store]\r\nurl = 'sqlite://file.db'\r\n",
    );
    let mut command = folder.command(&["serve", "--config", "lab/lab.toml"]);
    command.envs(Daemon::listen(["localhost:0"; 4]));
    command.envs(variables.iter().copied());
    let daemon = Process::start(&mut command);
    daemon.stderr.line_with(" ready ").await;
    (folder, daemon)
}

#[tokio::test]
async fn paths_start_from_the_settings_file() {
    let (folder, _daemon) = serve_from_lab(&[]).await;
    assert!(folder.path("lab/file.db").exists());
}

#[tokio::test]
async fn the_environment_wins_over_the_settings_file() {
    let (folder, _daemon) = serve_from_lab(&[("SWITTEST__STORE__URL", "sqlite://007")]).await;
    assert!(folder.path("lab/007").exists());
    assert!(!folder.path("lab/file.db").exists());
}

#[tokio::test]
async fn lan_opens_only_the_device_listeners() {
    let folder = Folder::new();
    let daemon = Process::start(
        folder
            .command(&["serve", "--lan"])
            .envs(Daemon::listen(["127.0.0.1:0"; 4])),
    );
    let ready = daemon.stderr.line_with(" ready ").await;
    for listener in [
        "api=127.0.0.1:",
        "device_http=0.0.0.0:",
        "poi=0.0.0.0:",
        "probe=0.0.0.0:",
    ] {
        assert_has(&ready, listener);
    }
}

#[tokio::test]
async fn a_port_that_is_taken_is_named() {
    let daemon = Daemon::start().await;
    let folder = Folder::new();
    let free = "127.0.0.1:0";
    let mut second = Process::start(folder.command(&["serve"]).envs(Daemon::listen([
        free,
        free,
        &daemon.poi,
        free,
    ])));
    assert_has(&second.end().await.exits(2).stderr, "change listen.poi");
}
