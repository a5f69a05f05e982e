//! Limits, and peers that stall, trickle, flood or never read.

use futures_util::future::join_all;
use reqwest::Method;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    task::JoinSet,
};

use crate::rig::*;

#[tokio::test]
async fn devices_past_their_limit_are_refused_until_there_is_room() {
    let daemon = Daemon::with("limits.device_connections = 2").await;
    let poi = Device::android(&daemon).await;
    let _probe = Device::probe(&daemon).await;
    assert_has(
        &Device::connect(&daemon.poi).await.dismissal().await,
        "limits.device_connections",
    );
    let mut refusal = String::new();
    TcpStream::connect(&daemon.device_http)
        .await
        .unwrap()
        .read_to_string(&mut refusal)
        .await
        .unwrap();
    assert!(refusal.starts_with("HTTP/1.1 503"), "{refusal}");

    drop(poi);
    until_true("a place", async || {
        let first = Device::connect(&daemon.poi).await.next().await;
        first.is_some_and(|message| message["header"]["mid"] == 1001)
    })
    .await;
}

#[tokio::test]
async fn connections_that_give_no_id_make_way_for_one_that_does() {
    let daemon = Daemon::with("limits.unidentified_connections = 1").await;
    let mut stalling = Device::connect(&daemon.poi).await;
    stalling.expect(1001).await;
    Device::poi(&daemon).await;
    assert_has(
        &stalling.dismissal().await,
        "limits.unidentified_connections",
    );
}

#[tokio::test]
async fn runs_past_their_limit_are_refused_until_there_is_room() {
    let daemon = Daemon::with("limits.queued_runs = 1").await;
    let request = json!({"poi_id": POI, "payments": [{}]});
    let run = daemon.submit(request.clone()).await;
    let (status, problem) = daemon.post("runs", &request).await;
    assert_eq!(status, 429);
    assert_eq!(text(&problem["code"]), "too_many");

    daemon.cancel(&run).await;
    until_true("room", async || {
        daemon.post("runs", &request).await.0 == 201
    })
    .await;
}

#[tokio::test]
async fn followers_past_their_limit_are_refused_until_there_is_room() {
    let daemon = Daemon::with("limits.followers = 1").await;
    let run = daemon.submit(json!({"payments": [{}]})).await;
    let events = daemon
        .request(Method::GET, &format!("/api/v1/runs/{run}/events"))
        .send()
        .await
        .unwrap();
    assert_has(
        text(&daemon.get(&format!("runs/{run}?wait=1s")).await["detail"]),
        "limits.followers",
    );
    daemon.cancel(&run).await;
    events.text().await.unwrap();
    assert_eq!(daemon.ended(&run).await["state"], "cancelled");
}

async fn daemon_with_few_files() -> Daemon {
    let folder = Folder::with_example("").await;
    Daemon::after(&["sh"], "ulimit -Sn 50 && ulimit -Hn 256", folder).await
}

#[tokio::test]
async fn the_limit_on_open_files_is_raised() {
    let daemon = daemon_with_few_files().await;
    let pid = daemon.process.child.id().unwrap();
    let limits = std::fs::read_to_string(format!("/proc/{pid}/limits")).unwrap();
    let (_, values) = limits.split_once("Max open files").unwrap();
    assert_eq!(values.split_whitespace().next(), Some("256"));
}

#[tokio::test]
async fn idle_clients_of_the_api_leave_some_open_files_for_terminals() {
    let daemon = daemon_with_few_files().await;
    let run = daemon.submit(json!({"tests": [expects_approval()]})).await;
    let crowd = join_all((0..400).map(|_| TcpStream::connect(&daemon.api))).await;
    daemon
        .process
        .stderr
        .line_with("the limit on open files")
        .await;
    let mut poi = Device::connect(&daemon.poi).await;
    let request = poi.expect(1001).await;
    poi.answer(&request, json!({"status": {"code": 0}, "poi_id": POI}))
        .await;
    let switcloud = poi.log_in().await;
    poi.pay(&switcloud, APPROVED).await;

    drop(crowd);
    let health = async || {
        daemon
            .request(Method::GET, "/health")
            .send()
            .await
            .ok()?
            .error_for_status()
            .ok()
    };
    until("room", health).await;
    assert_eq!(daemon.verdicts(&run).await, ["PASS"]);
}

#[tokio::test]
async fn a_request_head_of_more_than_64_kib_is_refused() {
    let daemon = Daemon::start().await;
    for (length, status) in [(60_000, "200"), (70_000, "431"), (100_000, "431")] {
        let mut stream = TcpStream::connect(&daemon.api).await.unwrap();
        let mut start = [0; 12];
        let head = format!(
            "GET /health HTTP/1.1\r\nhost: localhost\r\nx-pad: {}\r\n\r\n",
            "x".repeat(length)
        );
        stream.write_all(head.as_bytes()).await.unwrap();
        stream.read_exact(&mut start).await.unwrap();
        assert_eq!(&start[9..], status.as_bytes(), "{length}");
    }
}

#[tokio::test]
async fn a_scope_that_many_configurations_share_is_stored_once() {
    let daemon = Daemon::start().await;
    daemon.folder.add_scope("large", 200);
    let test = |n| {
        with(
            expects_approval(),
            "poi_config",
            json!({"name": format!("{n}"), "emv_config": "large"}),
        )
    };
    let run = daemon
        .submit(json!({"tests": Vec::from_iter((0..500).map(test))}))
        .await;

    // A compressed copy for each test would take 10 MB.
    assert!(
        daemon.folder.store_size().await < 1_000_000,
        "{}",
        daemon.folder.store_size().await
    );
    let config = &daemon.get(&format!("runs/{run}/tests/499")).await["config"];
    assert_eq!(config["poi_config"]["name"], "499");
    assert_eq!(config["emv_scope"]["emvs"].as_object().unwrap().len(), 200);
}

fn frame(json: &str) -> Vec<u8> {
    [
        b"swittest",
        &(json.len() as u32).to_be_bytes()[..],
        json.as_bytes(),
    ]
    .concat()
}

#[tokio::test]
async fn bad_peers_cost_a_good_bench_nothing_within_bounded_resources() {
    let mut daemon = Daemon::start().await;
    let _sim = daemon.sim(&["--probe"]).await;
    let long = daemon
        .submit(json!({
            "poi_id": "deaf",
            "payments": vec![json!({"vcard_data": "x".repeat(200_000)}); 20],
        }))
        .await;
    let before = daemon.process.peak_memory();

    let mut stalled = Vec::new();
    for (address, start) in [
        (&daemon.poi, &b"swittest\0\x10\0\0{"[..]),
        (&daemon.probe, b""),
        (
            &daemon.device_http,
            b"POST /auth/token HTTP/1.1\r\ncontent-length: 9999\r\n\r\ngrant",
        ),
        (
            &daemon.api,
            b"POST /api/v1/runs HTTP/1.1\r\ncontent-length: 16000000\r\n\r\n{",
        ),
        (&daemon.api, b"GET /health HT"),
        (
            &daemon.api,
            format!("GET /api/v1/runs/{long}/events HTTP/1.1\r\n\r\n").as_bytes(),
        ),
    ] {
        for _ in 0..40 {
            stalled.push(TcpStream::connect(address).await.unwrap());
            stalled.last_mut().unwrap().write_all(start).await.unwrap();
        }
    }
    let mut deaf = Device::named(&daemon, "deaf").await;
    deaf.log_in().await;

    let mut floods = JoinSet::new();
    let alert = json!({
        "header": {"mid": 0},
        "payload": {"status": {"code": 1, "message": "no paper"}},
        "pad": "x".repeat(2000),
    });
    for (name, message) in [
        ("alerts", alert.to_string()),
        ("garbage", "x".repeat(2000)),
        (
            "strays",
            alert.to_string().replace("\"mid\":0", "\"mid\":2003"),
        ),
    ] {
        let mut device = Device::named(&daemon, name).await;
        daemon
            .submit(json!({"poi_id": name, "payments": [{}]}))
            .await;
        floods.spawn(async move {
            for _ in 0..200 {
                device.send_raw(&frame(&message).repeat(100)).await;
            }
        });
    }
    let trickle = async {
        for _ in 0..100 {
            for stream in &mut stalled[..40] {
                stream.write_u8(b' ').await.ok();
            }
        }
    };
    let (output, ..) = tokio::join!(
        daemon.cli(&["run", "example", "--poi", POI]),
        trickle,
        floods.join_all()
    );
    output.exits(0);

    // The floods alone were 120 MB.
    assert!(
        daemon.process.peak_memory() < before + 40,
        "from {before} to {} MiB",
        daemon.process.peak_memory()
    );
    daemon.process.signal("KILL").await;
    assert!(daemon.process.end().await.stderr.lines().count() < 1000);
}
