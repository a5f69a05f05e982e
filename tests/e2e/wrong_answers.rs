//! A wrong answer that the terminal gave is a FAIL, whatever happens after it.

use crate::rig::{card_bench::*, *};

fn script_expecting_approval() -> &'static str {
    "<TestSuite><TestCase name='a'>
        <TestStep><StartPayment amount='5.00'/>
            <TestAssertion field='status' equals='APPROVED'/></TestStep>
        <TestStep><StartPayment amount='6.00'/>
            <TestAssertion field='status' equals='APPROVED'/></TestStep>
    </TestCase></TestSuite>"
}

#[tokio::test]
async fn an_approval_after_the_issuer_declined_is_not_retried_for_an_error_that_follows() {
    let payment =
        json!({"issuer": {"decision": "decline"}, "expectations": {"outcome_status": "DECLINED"}});
    let mut bench =
        CardBench::running(json!({"tests": [card_test("contact-sda", payment)], "retries": 2}))
            .await;
    let (request, mut reader) = bench.start_payment().await;
    let authorization = reader.get_arqc(&SENT).await;
    bench
        .switcloud
        .write(
            &request,
            json!({"state": "REQUESTED", "authorization": authorization}),
        )
        .await;
    bench
        .switcloud
        .write(&request, json!({"outcome_status": "APPROVED"}))
        .await;
    bench.poi.reply(&request, 32).await;
    assert_eq!(bench.verdicts().await, ["FAIL expectation"]);
}

#[tokio::test]
async fn a_result_that_the_terminal_did_not_get_to_write_is_no_fail() {
    let payment =
        json!({"issuer": {"decision": "decline"}, "expectations": {"outcome_status": "DECLINED"}});
    let mut bench = CardBench::running(json!({"tests": [card_test("contact-sda", payment)]})).await;
    let (request, mut reader) = bench.start_payment().await;
    let authorization = reader.get_arqc(&SENT).await;
    let update = json!({
        "state": "REQUESTED",
        "outcome_status": "ONLINE_REQUEST",
        "authorization": authorization,
    });
    bench.switcloud.write(&request, update).await;
    bench.poi.reply(&request, 32).await;
    assert_eq!(bench.verdicts().await, ["NON CONCLUSIVE device_error"]);
}

#[tokio::test]
async fn a_script_fails_for_a_wrong_result_that_an_error_follows() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon
        .submit(json!({"script": script_expecting_approval()}))
        .await;
    let switcloud = poi.log_in().await;
    let request = poi.expect(1003).await;
    switcloud
        .write(&request, json!({"authorization": DECLINED}))
        .await;
    poi.reply(&request, 32).await;
    assert_eq!(daemon.verdicts(&run).await, ["FAIL expectation"]);
}

#[tokio::test]
async fn a_script_that_is_not_to_be_checked_makes_its_payments_without_a_verdict() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon
        .submit(json!({"script": script_expecting_approval(), "check_expectations": false}))
        .await;
    let switcloud = poi.log_in().await;
    poi.pay(&switcloud, DECLINED).await;
    poi.pay(&switcloud, APPROVED).await;
    assert_eq!(daemon.verdicts(&run).await, ["NON CONCLUSIVE not_checked"]);
}

#[tokio::test]
async fn a_wrong_status_code_before_a_time_out_is_a_fail_when_it_is_rejudged() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let test = json!({
        "name": "a",
        "timeout": "500ms",
        "payments": [{"amount": "1.00", "expectations": {"status_code": 5}}],
    });
    let run = daemon.submit(json!({"tests": [test]})).await;
    poi.log_in().await;
    let request = poi.expect(1003).await;
    poi.reply(&request, 0).await;
    assert_eq!(daemon.verdicts(&run).await, ["FAIL expectation"]);
    let (_, again) = daemon
        .post(&format!("runs/{run}/rejudge"), &json!({"tests": [test]}))
        .await;
    assert_eq!(
        daemon.verdicts(text(&again["id"])).await,
        ["FAIL expectation"]
    );
}

#[tokio::test]
async fn transaction_data_that_the_terminal_rewrote_is_not_shown_as_what_was_sent() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon.submit(json!({"tests": [expects_approval()]})).await;
    let switcloud = poi.log_in().await;
    poi.report(
        &switcloud,
        json!({}),
        json!({"authorization": APPROVED, "trd": tlv("9F02", "000000000001")}),
    )
    .await;
    daemon.ended(&run).await;
    let shown = daemon.cli(&["show", "last", "0"]).await.stdout;
    let page = daemon.text(&format!("/runs/{run}/tests/0")).await;
    for output in [shown, page] {
        let (as_sent, rewritten) = output.split_once("as the terminal rewrote it").unwrap();
        assert!(
            as_sent.contains("000000000500") && !as_sent.contains("000000000001"),
            "{as_sent}"
        );
        assert_has(rewritten, "000000000001");
    }
}
