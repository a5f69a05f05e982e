//! Who gets in: TLS, certificates, the allow-list, the device secret, and web pages.

use reqwest::Method;
use tokio::process::Command;

use crate::rig::*;

#[tokio::test]
async fn with_tls_only_peers_with_a_trusted_certificate_get_in() {
    let folder = Folder::with_example(
        "tls = { certificate_file = 'own.pem', key_file = 'own.pem', \
         device_ca_file = 'device-ca.pem' }",
    )
    .await;
    for name in ["own", "device", "other"] {
        write_certificates(&folder, name);
    }
    let daemon = Daemon::in_folder(folder).await;
    let url = format!("https://{}", daemon.api);
    let sim = |flags: &[&str]| {
        Process::start(
            daemon
                .command(&["sim", "--ca-file", "own-ca.pem"])
                .args(flags),
        )
    };

    for (id, transport) in [("tcp", "--probe"), ("ws", "--websocket")] {
        let _sim = sim(&["--poi-id", id, transport, "--identity-file", "device.pem"]);
        daemon
            .cli(&[
                "run",
                "example",
                "--poi",
                id,
                "--url",
                &url,
                "--ca-file",
                "own-ca.pem",
            ])
            .await
            .exits(0);
        sim(&[transport])
            .stderr
            .line_with("only devices that have a client certificate")
            .await;
    }
    assert_has(
        &daemon.cli(&["sim"]).await.exits(2).stderr,
        "with --ca-file",
    );
    let _stranger = sim(&["--identity-file", "other.pem"]);
    daemon
        .process
        .stderr
        .line_with("invalid peer certificate")
        .await;
    let output = daemon
        .cli(&["runs", "--url", &url, "--ca-file", "other-ca.pem"])
        .await
        .exits(4);
    assert_has(&output.stderr, "certificate");
    daemon.cli(&["runs"]).await.exits(4);
}

#[tokio::test]
async fn tls_may_be_left_off_the_listeners_of_devices_that_lack_it() {
    let folder = Folder::with_example(
        "tls = { certificate_file = 'own.pem', key_file = 'own.pem', listeners = ['poi'] }",
    )
    .await;
    write_certificates(&folder, "own");
    let daemon = Daemon::in_folder(folder).await;
    Device::probe(&daemon).await;
    let mut plain = Device::connect(&daemon.poi).await;
    plain.send("{}").await;
    daemon
        .process
        .stderr
        .line_with("this port speaks TLS")
        .await;
}

#[tokio::test]
async fn a_device_is_admitted_only_with_the_secret_under_an_allowed_id() {
    let daemon = Daemon::with(&format!(
        "devices = {{ secret = 'open sesame', allow = ['{}'] }}",
        POI.to_uppercase()
    ))
    .await;
    let android = async |secret| {
        Device::websocket(
            &daemon.device_http,
            &[("x-switstack-client-attestation", secret)],
        )
        .await
        .unwrap()
    };
    for (mut device, id, words) in [
        (Device::connect(&daemon.poi).await, POI, "the device secret"),
        (android("open sesam").await, POI, "the device secret"),
        (
            android("open sesame").await,
            "another",
            "another is not in devices.allow",
        ),
    ] {
        device.identify(id).await;
        assert_has(&device.dismissal().await, words);
    }
    assert_eq!(daemon.items("benches").await.len(), 0);

    drop(
        android("open sesame")
            .await
            .seated(&daemon, POI, "poi")
            .await,
    );
    let _sim = daemon.sim(&["--probe"]).await;
    daemon
        .cli(&["run", "example", "0", "--probe", "--poi", POI])
        .await
        .exits(0);
}

#[tokio::test]
async fn a_web_page_cannot_drive_the_api() {
    let daemon = Daemon::start().await;
    let own = format!("http://{}", daemon.api);
    for (headers, status) in [
        (&[("origin", "https://elsewhere.example")][..], 403),
        (&[("origin", "null")], 403),
        (&[("host", "rebound.example:8090")], 403),
        (
            &[
                ("host", "rebound.example:8090"),
                ("origin", "http://rebound.example:8090"),
            ],
            403,
        ),
        (&[("host", "localhost:8090")], 201),
        (&[("origin", own.as_str())], 201),
    ] {
        let body = json!({"poi_id": POI, "payments": [{}]});
        let mut request = daemon
            .request(Method::POST, "/api/v1/runs")
            .body(body.to_string());
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        assert_eq!(
            request.send().await.unwrap().status(),
            status,
            "{headers:?}"
        );
    }
}

#[tokio::test]
async fn a_web_page_cannot_pose_as_a_device() {
    let daemon = Daemon::start().await;
    let foreign = [("origin", "https://elsewhere.example")];
    let rebound = [
        ("host", "rebound.example"),
        ("origin", "http://rebound.example"),
    ];
    for headers in [&foreign[..], &rebound] {
        let Err(refusal) = Device::websocket(&daemon.device_http, headers).await else {
            panic!("{headers:?} was let in");
        };
        assert_has(&refusal.to_string(), "403");
    }
    let own = [
        ("host", "127.0.0.1:8091"),
        ("origin", "http://127.0.0.1:8091"),
    ];
    Device::websocket(&daemon.device_http, &own).await.unwrap();
}

#[tokio::test]
#[ignore = "needs user namespaces and iproute2, for an address that is not loopback"]
async fn a_backends_credentials_go_only_to_a_device_that_has_passed_a_check() {
    let script = r#"
        ip link set lo up && ip address add 192.0.2.1/32 dev lo
        "$0" serve --lan & daemon=$!
        "$0" sim --host 192.0.2.1 --poi-id p & sim=$!
        until "$0" runs >/dev/null 2>&1; do :; done
        "$0" pay --poi p --payment-id 1
        kill $daemon $sim"#;
    let backend =
        "[switcloud]\nurl = 'http://127.0.0.1:1'\nclient_id = 'id'\nclient_secret = 'secret'";
    for (settings, words) in [
        (
            backend.to_owned(),
            "not sent to a POI that has passed no check",
        ),
        (
            format!("{backend}\ntrust_any_device = true"),
            "cannot log in",
        ),
        (format!("devices.allow = ['p']\n{backend}"), "cannot log in"),
    ] {
        let folder = Folder::with_example(&settings).await;
        let mut isolated = Command::new("unshare");
        isolated.args([
            "--map-root-user",
            "--net",
            "sh",
            "-c",
            script,
            env!("CARGO_BIN_EXE_swittest"),
        ]);
        let output = Process::start(isolated.current_dir(folder.path("")))
            .end()
            .await;
        assert_has(&output.stdout, words);
    }
}
