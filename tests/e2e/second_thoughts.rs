//! A terminal cannot pass by changing, reusing or outliving what it has said.

use crate::rig::{card_bench::*, *};

fn expects_valid_arqc() -> Value {
    json!({"amount": "15.00", "expectations": {"issuer": {"arqc": "valid"}}})
}

async fn ask_issuer(bench: &mut CardBench, request: &Value, authorization: &str) {
    let update = json!({"state": "REQUESTED", "authorization": authorization});
    bench.switcloud.write(request, update).await;
    bench.finish(request, json!({})).await;
}

#[tokio::test]
async fn the_cryptogram_of_an_earlier_payment_is_invalid() {
    let payments = [expects_valid_arqc(), expects_valid_arqc()];
    let test = json!({"card": "contact-sda", "payments": payments});
    let mut bench = CardBench::running(json!({"tests": [test]})).await;
    let (request, mut reader) = bench.start_payment().await;
    let authorization = reader.get_arqc(&SENT).await;
    ask_issuer(&mut bench, &request, &authorization).await;
    let (request, _reader) = bench.start_payment().await;
    ask_issuer(&mut bench, &request, &authorization).await;
    assert_eq!(bench.verdicts().await, ["FAIL expectation"]);
    assert_has(&bench.reason(0).await, "payment 2 of 2");
}

#[tokio::test]
async fn an_aac_that_is_reported_as_an_arqc_is_invalid() {
    let declines = json!({"extends": "contact-sda", "tags": {"9F27": "00"}});
    let test = card_test(declines, expects_valid_arqc());
    let mut bench = CardBench::running(json!({"tests": [test]})).await;
    let (request, mut reader) = bench.start_payment().await;
    let authorization = reader.get_arqc(&SENT).await;
    let relabelled = authorization.replace(&tlv("9F27", "00"), &tlv("9F27", "80"));
    assert_ne!(relabelled, authorization);
    ask_issuer(&mut bench, &request, &relabelled).await;
    assert_eq!(bench.verdicts().await, ["FAIL expectation"]);
}

#[tokio::test]
async fn a_terminal_that_approves_before_it_asks_has_not_waited_for_the_issuer() {
    let test = card_test("contact-sda", expects_valid_arqc());
    let mut bench = CardBench::running(json!({"tests": [test]})).await;
    let (request, mut reader) = bench.start_payment().await;
    let authorization = reader.get_arqc(&SENT).await;
    let approval = json!({"outcome_status": "APPROVED"});
    bench.switcloud.write(&request, approval).await;
    ask_issuer(&mut bench, &request, &authorization).await;
    assert_eq!(bench.verdicts().await, ["NON CONCLUSIVE not_checked"]);
}

#[tokio::test]
async fn a_decision_that_is_written_over_is_a_contradiction() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let request = json!({"tests": [expects_approval()], "retries": 1});
    let run = daemon.submit(request).await;
    let switcloud = poi.log_in().await;
    let request = poi.expect(1003).await;
    for outcome in [DECLINED, APPROVED] {
        switcloud
            .write(&request, json!({"authorization": outcome}))
            .await;
    }
    poi.reply(&request, 32).await;
    assert_eq!(
        daemon.verdicts(&run).await,
        ["NON CONCLUSIVE contradiction"]
    );
}

#[tokio::test]
async fn a_script_follows_a_decision_to_its_fail_despite_an_error() {
    let script = "<TestSuite><TestCase name='a'>
        <TestStep><StartPayment amount='5.00'/></TestStep>
        <If>
            <TestStep><TestAssertion field='status' equals='APPROVED'/></TestStep>
            <Then><Fail/></Then>
        </If>
    </TestCase></TestSuite>";
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon.submit(json!({"script": script, "retries": 1})).await;
    let switcloud = poi.log_in().await;
    let request = poi.expect(1003).await;
    switcloud
        .write(&request, json!({"authorization": APPROVED}))
        .await;
    poi.reply(&request, 32).await;
    assert_eq!(daemon.verdicts(&run).await, ["FAIL script"]);
}

#[tokio::test]
async fn a_daemon_that_stops_judges_what_the_terminal_has_written() {
    let daemon = Daemon::with("timeouts.stop = '100ms'").await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon.submit(json!({"tests": [expects_approval()]})).await;
    let switcloud = poi.log_in().await;
    let request = poi.expect(1003).await;
    switcloud
        .write(&request, json!({"authorization": DECLINED}))
        .await;
    let daemon = daemon.restart("TERM").await;
    assert_eq!(daemon.verdicts(&run).await, ["FAIL expectation"]);
}

#[tokio::test]
async fn resuming_an_earlier_night_leaves_the_label_with_the_later_one() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let night = json!({"tests": [expects_approval()], "labels": {"fw": "1"}});
    let earlier = daemon.submit(night.clone()).await;
    let switcloud = poi.log_in().await;
    poi.pay(&switcloud, APPROVED).await;
    daemon.ended(&earlier).await;
    let later = daemon.submit(night).await;
    let switcloud = poi.log_in().await;
    poi.pay(&switcloud, DECLINED).await;
    daemon.ended(&later).await;
    daemon.cli(&["resume", &earlier]).await.exits(0);
    daemon.cli(&["wait", "fw=1"]).await.exits(1);
}
