//! A terminal that loses its card by the probe's fault is not blamed for what it does then.

use tokio::net::TcpStream;

use crate::rig::{card_bench::*, reader::Reader, *};

fn expects_approval_of_card() -> Value {
    json!({
        "tests": [
            card_test("contact-sda", json!({"expectations": {"outcome_status": "APPROVED"}})),
        ],
    })
}

#[tokio::test]
async fn a_probe_that_was_paused_fails_the_payment() {
    let mut bench = CardBench::running(expects_approval_of_card()).await;
    let (request, mut reader) = bench.start_payment().await;
    bench.probe.process.signal("STOP").await;
    // The terminal gives up on the card after a second.
    let patience = std::time::Duration::from_secs(1);
    while tokio::time::timeout(patience, reader.exchange(&[0x80, 0xCA, 0x9F, 0x36, 0]))
        .await
        .is_ok()
    {}
    bench
        .finish(&request, json!({"outcome_status": "DECLINED"}))
        .await;
    bench.probe.process.signal("CONT").await;
    assert_eq!(bench.verdicts().await, ["NON CONCLUSIVE device_error"]);
    assert_has(&bench.reason(0).await, "the probe did not run for");
}

#[tokio::test]
async fn a_stray_connection_that_sends_nothing_fails_the_payment() {
    let mut bench = CardBench::running(expects_approval_of_card()).await;
    let (request, mut reader) = bench.start_payment().await;
    drop(TcpStream::connect(&bench.probe.address).await.unwrap());
    until_true("the card to be gone", async || {
        reader.exchange(&[0x04]).await.is_none()
    })
    .await;
    bench
        .finish(&request, json!({"outcome_status": "DECLINED"}))
        .await;
    assert_eq!(bench.verdicts().await, ["NON CONCLUSIVE device_error"]);
    assert_has(&bench.reason(0).await, "took the card away");
}

#[tokio::test]
async fn another_reader_that_takes_the_card_from_the_terminal_fails_the_payment() {
    let mut bench = CardBench::running(expects_approval_of_card()).await;
    let (request, mut reader) = bench.start_payment().await;
    let mut other = Reader::power_on(&bench.probe.address).await;
    assert_eq!(
        reader.exchange(&[0x80, 0xA8, 0, 0, 2, 0x83, 0, 0]).await,
        None
    );
    other.select(&AID).await;
    bench
        .finish(&request, json!({"outcome_status": "DECLINED"}))
        .await;
    assert_eq!(bench.verdicts().await, ["NON CONCLUSIVE device_error"]);
}

#[tokio::test]
async fn a_late_trace_without_an_xid_is_not_taken_for_the_next_payments() {
    let daemon = Daemon::with("timeouts.reply = '1s'").await;
    let mut probe = Device::connect(&daemon.probe).await;
    let identity = json!({"status": {"code": 0}, "poi_id": POI, "features": ["trace"]});
    let request = probe.expect(1001).await;
    probe.answer(&request, identity.clone()).await;
    daemon
        .bench_where(POI, |bench| !bench["probe"].is_null())
        .await;
    let _sim = daemon.sim(&[]).await;
    let test = card_test(
        "contact-sda",
        json!({"expectations": {"card": {"never": [{"command": "VERIFY"}]}}}),
    );
    let test = with(test, "poi_config", json!({"emv_config": "shop"}));
    let run = daemon.submit(json!({"tests": [test, test]})).await;

    let request = probe.expect(1003).await;
    probe.reply(&request, 0).await;
    probe.expect(1101).await;
    let request = probe.expect(1001).await;
    probe.answer(&request, identity).await;
    let request = probe.expect(1003).await;
    probe.reply(&request, 0).await;
    probe.expect(1101).await;
    for command in ["0084000000", "0020008008241234FFFFFFFFFF"] {
        let payload =
            json!({"status": {"code": 0}, "apdus": [{"command": command, "response": "6985"}]});
        probe
            .send(&json!({"header": {"mid": 2101}, "payload": payload}).to_string())
            .await;
    }
    assert_eq!(
        daemon.verdicts(&run).await,
        ["NON CONCLUSIVE timeout", "FAIL expectation"]
    );
}
