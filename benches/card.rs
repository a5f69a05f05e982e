//! How fast the software card answers through the probe's socket.

use std::time::Instant;

use tokio::net::TcpListener;

use crate::{
    device::frame,
    rig::{reader::Reader, *},
    trials::{millis, sized, summary},
};

/// Plays the daemon, so that nothing but the probe is timed.
pub async fn measure() {
    let daemon = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut command = Folder::new().command(&["probe", "--poi-id", POI, "--listen", "127.0.0.1:0"]);
    command.current_dir("/").env(
        "SWITTEST__LISTEN__PROBE",
        daemon.local_addr().unwrap().to_string(),
    );
    let probe = kernel::Probe::started_by(&mut command).await;
    let stream = daemon.accept().await.unwrap().0;
    stream.set_nodelay(true).unwrap();
    let mut link = Device::Tcp(stream);

    let mut ready = Vec::new();
    let mut whole = Vec::new();
    let mut plain = Vec::new();
    for _ in 0..sized(1000) {
        let start = Instant::now();
        ask(&mut link, 1003, json!({"vcard_data": "contactless-k2"})).await;
        ready.push(millis(start.elapsed()));

        let start = Instant::now();
        let mut reader = Reader::power_on(&probe.address).await;
        reader.select(b"2PAY.SYS.DDF01").await;
        reader.select(&reader.tags["4F"].clone()).await;
        reader.command([0x80, 0xA8, 0, 0], &[0x83, 0]).await;
        reader.read_records().await;
        reader
            .command([0x80, 0xAE, 0x50, 0], &reader.fill("8C", &[]))
            .await;
        whole.push(millis(start.elapsed()));
        assert!(reader.tags.contains_key("9F4B"));

        for _ in 0..10 {
            let start = Instant::now();
            reader.command([0x00, 0xB2, 1, 0x14], &[]).await;
            plain.push(millis(start.elapsed()));
        }
        ask(&mut link, 1101, json!({})).await;
    }
    for (name, mut times) in [
        ("a card made ready", ready),
        ("a whole CDA transaction", whole),
        ("READ RECORD", plain),
    ] {
        times.sort_by(f64::total_cmp);
        println!(
            "  {:56} {:>9.2} ms",
            format!("{name}, 99th percentile"),
            times[times.len() * 99 / 100]
        );
        summary(name, "ms", times);
    }
}

async fn ask(probe: &mut Device, mid: u32, payload: Value) {
    probe
        .send_raw(&frame(
            &json!({"header": {"xid": 1, "mid": mid}, "payload": payload}).to_string(),
        ))
        .await;
    assert_eq!(probe.next().await.unwrap()["payload"]["status"]["code"], 0);
}
