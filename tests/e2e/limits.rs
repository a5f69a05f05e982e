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
async fn devices_past_their_limit_are_told_so_and_do_not_keep_operators_out() {
    let daemon = Daemon::with("limits.device_connections = 2").await;
    let (poi, _probe) = (Device::android(&daemon).await, Device::probe(&daemon).await);
    assert_has(&Device::connect(&daemon.poi).await.dismissal().await, "limits.device_connections");
    let mut refusal = String::new();
    TcpStream::connect(&daemon.device_http).await.unwrap().read_to_string(&mut refusal).await.unwrap();
    assert!(refusal.starts_with("HTTP/1.1 503"), "{refusal}");

    drop(poi);
    until("a place", async || {
        (Device::connect(&daemon.poi).await.next().await?["header"]["mid"] == 1001).then_some(())
    })
    .await;
}

#[tokio::test]
async fn connections_that_give_no_id_make_way_for_one_that_does() {
    let daemon = Daemon::with("limits.unidentified_connections = 1").await;
    let mut stalling = Device::connect(&daemon.poi).await;
    stalling.expect(1001).await;
    Device::poi(&daemon).await;
    assert_has(&stalling.dismissal().await, "limits.unidentified_connections");
}

#[tokio::test]
async fn runs_and_followers_past_their_limits_are_refused_until_there_is_room() {
    let daemon = Daemon::with("limits = { queued_runs = 1, followers = 1 }").await;
    let request = json!({"poi_id": POI, "payments": [{}]});
    let run = daemon.submit(request.clone()).await;
    let (status, problem) = daemon.post("runs", &request).await;
    assert_eq!((status, text(&problem["code"])), (429, "too_many"));

    let events = daemon.request(Method::GET, &format!("/api/v1/runs/{run}/events")).send().await.unwrap();
    assert_has(text(&daemon.get(&format!("runs/{run}?wait=1s")).await["detail"]), "limits.followers");
    daemon.cancel(&run).await;
    events.text().await.unwrap();
    assert_eq!(daemon.ended(&run).await["state"], "cancelled");
    until("room", async || (daemon.post("runs", &request).await.0 == 201).then_some(())).await;
}

#[tokio::test]
async fn the_limit_on_open_files_is_raised_and_running_out_ends_no_listener() {
    let daemon =
        Daemon::after(&["sh"], "ulimit -Sn 50 && ulimit -Hn 100", Folder::with_example("").await).await;
    let limits =
        std::fs::read_to_string(format!("/proc/{}/limits", daemon.process.child.id().unwrap())).unwrap();
    assert_eq!(limits.split_once("Max open files").unwrap().1.split_whitespace().next(), Some("100"));

    let crowd = join_all((0..120).map(|_| TcpStream::connect(&daemon.api))).await;
    let mut waiting = Device::connect(&daemon.poi).await;
    daemon.process.stderr.line_with("Too many open files").await;
    drop(crowd);
    waiting.expect(1001).await;
    let _sim = daemon.sim(&[]).await;
    daemon.cli(&["run", "example"]).await.exits(0);
}

fn frame(json: &str) -> Vec<u8> {
    [b"swittest", &(json.len() as u32).to_be_bytes()[..], json.as_bytes()].concat()
}

#[tokio::test]
async fn a_good_bench_passes_among_bad_peers_and_memory_and_the_log_stay_bounded() {
    let mut daemon = Daemon::start().await;
    let _sim = daemon.sim(&["--probe"]).await;
    let long = daemon
        .submit(json!({"poi_id": "deaf", "payments": vec![json!({"vcard_data": "x".repeat(200_000)}); 20]}))
        .await;
    let before = daemon.process.peak_memory();

    let mut stalled = Vec::new();
    for (address, start) in [
        (&daemon.poi, &b"swittest\0\x10\0\0{"[..]),
        (&daemon.probe, b""),
        (&daemon.device_http, b"POST /auth/token HTTP/1.1\r\ncontent-length: 9999\r\n\r\ngrant"),
        (&daemon.api, b"POST /api/v1/runs HTTP/1.1\r\ncontent-length: 16000000\r\n\r\n{"),
        (&daemon.api, b"GET /health HT"),
        (&daemon.api, format!("GET /api/v1/runs/{long}/events HTTP/1.1\r\n\r\n").as_bytes()),
    ] {
        for _ in 0..40 {
            stalled.push(TcpStream::connect(address).await.unwrap());
            stalled.last_mut().unwrap().write_all(start).await.unwrap();
        }
    }
    let mut deaf = Device::connect(&daemon.poi).await.seated(&daemon, "deaf", "poi").await;
    deaf.log_in().await;

    let mut floods = JoinSet::new();
    let alert = json!({"header": {"mid": 0}, "payload": {"status": {"code": 1, "message": "no paper"}}, "pad": "x".repeat(2000)});
    for (name, message) in [
        ("alerts", alert.to_string()),
        ("garbage", "x".repeat(2000)),
        ("strays", alert.to_string().replace("\"mid\":0", "\"mid\":2003")),
    ] {
        let mut device = Device::connect(&daemon.poi).await.seated(&daemon, name, "poi").await;
        daemon.submit(json!({"poi_id": name, "payments": [{}]})).await;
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
    let (output, ..) =
        tokio::join!(daemon.cli(&["run", "example", "--poi", POI]), trickle, floods.join_all());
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
