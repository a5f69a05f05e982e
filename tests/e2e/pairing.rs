//! Connecting, framing, and becoming a bench.

use tokio::{io::AsyncReadExt, net::TcpStream};

use crate::rig::*;

async fn first_bytes<const COUNT: usize>(daemon: &Daemon) -> [u8; COUNT] {
    let mut bytes = [0; COUNT];
    TcpStream::connect(&daemon.poi)
        .await
        .unwrap()
        .read_exact(&mut bytes)
        .await
        .unwrap();
    bytes
}

#[tokio::test]
async fn the_daemon_opens_with_1001_without_a_payload() {
    let daemon = Daemon::start().await;
    assert_eq!(
        &first_bytes(&daemon).await,
        b"swittest\0\0\0\x1F{\"header\":{\"xid\":1,\"mid\":1001}}"
    );
}

#[tokio::test]
async fn the_length_may_be_little_endian() {
    let daemon = Daemon::with("devices.byte_order = 'little'").await;
    assert_eq!(&first_bytes(&daemon).await, b"swittest\x1F\0\0\0");
    let _sim = daemon.sim(&[]).await;
    daemon.cli(&["run", "example", "0"]).await.exits(0);
}

#[tokio::test]
async fn a_probe_pairs_before_its_poi_in_any_letter_case() {
    let daemon = Daemon::start().await;
    let _probe = Device::connect(&daemon.probe)
        .await
        .seated(&daemon, &POI.to_uppercase(), "probe")
        .await;
    assert_eq!(
        daemon.get(&format!("benches/{POI}")).await["state"],
        "offline"
    );
    let _poi = Device::poi(&daemon).await;
    assert_eq!(daemon.items("benches").await.len(), 1);
}

#[tokio::test]
async fn the_card_goes_to_the_poi_only_in_a_run_without_the_probe() {
    let daemon = Daemon::start().await;
    let mut probe = Device::probe(&daemon).await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon.submit(json!({"tests": [expects_approval()]})).await;
    let switcloud = poi.log_in().await;
    let card = probe.expect(1003).await;
    let payment = poi.pay(&switcloud, APPROVED).await;
    probe.reply(&card, 0).await;
    assert_eq!(card["payload"], json!({"vcard_data": MASTERCARD}));
    assert_eq!(
        payment["payload"]
            .as_object()
            .unwrap()
            .keys()
            .collect::<Vec<_>>(),
        ["payment_id"]
    );
    assert_eq!(daemon.verdicts(&run).await, ["PASS"]);

    daemon
        .submit(json!({"tests": [expects_approval()], "probe": false}))
        .await;
    poi.log_in().await;
    assert_eq!(poi.expect(1003).await["payload"]["vcard_data"], MASTERCARD);
}

#[tokio::test]
async fn a_bench_that_has_lost_its_probe_waits_for_it() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    drop(Device::probe(&daemon).await);
    daemon
        .bench_where(POI, |bench| bench["probe"].is_null())
        .await;
    let run = daemon.submit(json!({"tests": [expects_approval()]})).await;
    let waiting = daemon
        .run_where(&run, |run| run["waiting"].is_string())
        .await;
    assert_has(text(&waiting["waiting"]), "probe");

    let mut probe = Device::probe(&daemon).await;
    poi.log_in().await;
    assert_eq!(
        probe.expect(1003).await["payload"]["vcard_data"],
        MASTERCARD
    );
}

#[tokio::test]
async fn a_device_type_wins_over_the_port() {
    let daemon = Daemon::start().await;
    let mut device = Device::connect(&daemon.poi).await;
    let request = device.expect(1001).await;
    device
        .answer(
            &request,
            json!({"status": {"code": 0}, "poi_id": "till 7", "device_type": "probe"}),
        )
        .await;
    assert!(
        daemon
            .bench_where("till 7", |bench| bench["probe"].is_object())
            .await["poi"]
            .is_null()
    );
}

#[tokio::test]
async fn a_second_claim_to_an_id_is_refused_while_the_holder_answers() {
    let daemon = Daemon::start().await;
    let mut holder = Device::poi(&daemon).await;
    let mut newcomer = Device::connect(&daemon.poi).await;
    let before = daemon.get(&format!("benches/{POI}")).await;
    newcomer.identify(POI).await;
    holder.identify(POI).await;
    assert_has(&newcomer.dismissal().await, "probe");
    assert_eq!(
        daemon.get(&format!("benches/{POI}")).await["poi"],
        before["poi"]
    );
}

#[tokio::test]
async fn a_rebooted_terminal_replaces_its_dead_connection() {
    let daemon = Daemon::start().await;
    let _dead = Device::poi(&daemon).await;
    let mut rebooted = Device::poi(&daemon).await;
    let run = daemon.submit(json!({"tests": [expects_approval()]})).await;
    let switcloud = rebooted.log_in().await;
    rebooted.pay(&switcloud, APPROVED).await;
    assert_eq!(daemon.verdicts(&run).await, ["PASS"]);
}

#[tokio::test]
async fn a_second_claim_does_not_disturb_a_payment() {
    let daemon = Daemon::start().await;
    let mut holder = Device::android(&daemon).await;
    let run = daemon.submit(json!({"tests": [expects_approval()]})).await;
    let switcloud = holder.log_in().await;
    let request = holder.expect(1003).await;
    let mut newcomer = Device::connect(&daemon.poi).await;
    newcomer.identify(POI).await;
    switcloud
        .write(&request, json!({"authorization": APPROVED}))
        .await;
    holder.reply(&request, 0).await;
    holder.identify(POI).await;

    newcomer.dismissal().await;
    assert_eq!(daemon.verdicts(&run).await, ["PASS"]);
}

#[tokio::test]
async fn a_bad_frame_closes_only_its_own_connection_with_the_cause() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    for (bytes, cause) in [
        (&b"GET / HTTP/1.1\r\n\r\n"[..], "HTTP"),
        (b"\x16\x03\x01\x02\x00\x01\x00\x01\xFC\x03\x03\x00", "TLS"),
        (b"swittest\x40\0\0\0", "byte_order"),
        (b"swittest\xFF\xFF\xFF\xFF", "4294967295"),
    ] {
        let mut device = Device::connect(&daemon.poi).await;
        device.expect(1001).await;
        device.send_raw(bytes).await;
        assert_has(&device.dismissal().await, cause);
        assert_has(
            &daemon.process.stderr.line_with(cause).await,
            "peer=127.0.0.1:",
        );
    }
    daemon.cli(&["run", "example"]).await.exits(0);
}

#[tokio::test]
async fn a_device_that_gives_no_usable_id_is_dropped() {
    let daemon = Daemon::with("timeouts.identify = '2s'").await;
    let mut silent = Device::connect(&daemon.poi).await;
    let mut garbled = Device::connect(&daemon.poi).await;
    garbled.identify("line\nbreak").await;
    assert_has(&garbled.dismissal().await, "ID");
    silent.expect(1001).await;
    assert_has(&silent.dismissal().await, "within 2s");
    assert_eq!(daemon.items("benches").await, [Value::Null; 0]);
}

#[tokio::test]
async fn an_alert_with_no_request_open_is_shown_on_the_bench_as_text() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    poi.alert(3, "out of paper\n\u{1B}[2Jforged").await;
    daemon
        .bench_where(POI, |bench| bench["alert"]["code"] == 3)
        .await;
    for line in [
        daemon.cli(&["benches"]).await.stdout,
        daemon.process.stderr.line_with("out of paper").await,
    ] {
        assert_has(&line, r"out of paper\n\u{1b}[2Jforged");
    }
}

#[tokio::test]
async fn a_websocket_that_answers_no_ping_is_dropped() {
    let daemon = Daemon::with("devices.keep_alive = '1s'").await;
    let _deaf = Device::android(&daemon).await;
    daemon
        .bench_where(POI, |bench| bench["state"] == "offline")
        .await;
    daemon
        .process
        .stderr
        .line_with("does not answer pings")
        .await;
}
