//! A bench that misbehaves gives NON CONCLUSIVE with the right reason, and comes back.

use reqwest::Method;

use crate::rig::*;

fn impatient() -> Value {
    with(expects_approval(), "timeout", "1s")
}

/// A run of two tests, with its first payment just started.
async fn in_mid_payment(
    daemon: &Daemon,
    poi: &mut Device,
    first: Value,
) -> (String, Switcloud, Value) {
    let run = daemon
        .submit(json!({"tests": [first, expects_approval()]}))
        .await;
    let switcloud = poi.log_in().await;
    (run, switcloud, poi.expect(1003).await)
}

async fn first_reason(daemon: &Daemon, run: &str) -> String {
    text(&daemon.tests(run).await[0]["reason"]["message"]).to_owned()
}

#[tokio::test]
async fn after_a_hang_has_timed_out_the_bench_must_show_that_it_is_ready() {
    let daemon = Daemon::with("timeouts.reply = '3s'").await;
    let mut poi = Device::poi(&daemon).await;
    let (run, switcloud, _) = in_mid_payment(&daemon, &mut poi, impatient()).await;
    daemon
        .bench_where(POI, |bench| bench["state"] == "recovering")
        .await;
    poi.identify(POI).await;
    poi.pay(&switcloud, APPROVED).await;

    assert_eq!(
        daemon.verdicts(&run).await,
        ["NON CONCLUSIVE timeout", "PASS"]
    );
    assert_has(
        &first_reason(&daemon, &run).await,
        "never fetched the payment",
    );
    assert_eq!(daemon.ended(&run).await["verdict"], "NON CONCLUSIVE");
}

#[tokio::test]
async fn after_a_disconnect_the_poi_gets_its_credentials_again() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let (run, _, lost) = in_mid_payment(&daemon, &mut poi, expects_approval()).await;
    drop(poi);
    let mut poi = Device::poi(&daemon).await;
    let switcloud = poi.log_in().await;
    let next = poi.pay(&switcloud, APPROVED).await;

    assert_ne!(next["payload"]["payment_id"], lost["payload"]["payment_id"]);
    assert_eq!(
        daemon.verdicts(&run).await,
        ["NON CONCLUSIVE disconnected", "PASS"]
    );
}

#[tokio::test]
async fn an_alert_ends_the_payment_with_its_words() {
    let daemon = Daemon::start().await;
    let mut poi = Device::android(&daemon).await;
    let (run, switcloud, _) = in_mid_payment(&daemon, &mut poi, expects_approval()).await;
    poi.alert(16, "reader jammed").await;
    poi.identify(POI).await;
    poi.pay(&switcloud, APPROVED).await;

    assert_eq!(
        daemon.verdicts(&run).await,
        ["NON CONCLUSIVE alert", "PASS"]
    );
    assert_has(&first_reason(&daemon, &run).await, "reader jammed");
}

#[tokio::test]
async fn an_error_code_is_no_pass_even_with_the_right_outcome() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let (run, switcloud, request) = in_mid_payment(&daemon, &mut poi, expects_approval()).await;
    switcloud
        .write(&request, json!({"authorization": APPROVED}))
        .await;
    poi.reply(&request, u32::MAX).await;
    poi.identify(POI).await;
    poi.pay(&switcloud, APPROVED).await;

    assert_eq!(
        daemon.verdicts(&run).await,
        ["NON CONCLUSIVE device_error", "PASS"]
    );
    assert_has(&first_reason(&daemon, &run).await, "0xffffffff");
}

#[tokio::test]
async fn a_message_that_is_not_json_spoils_only_its_payment() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon.submit(json!({"tests": [expects_approval()]})).await;
    poi.log_in().await;
    poi.expect(1003).await;
    poi.send("{not json").await;

    assert_eq!(
        daemon.verdicts(&run).await,
        ["NON CONCLUSIVE protocol_error"]
    );
    assert!(daemon.get(&format!("benches/{POI}")).await["poi"].is_object());
}

#[tokio::test]
async fn late_reply_does_not_answer_the_next_request() {
    let daemon = Daemon::with("timeouts.reply = '3s'").await;
    let mut poi = Device::poi(&daemon).await;
    let (run, switcloud, first) = in_mid_payment(&daemon, &mut poi, impatient()).await;
    poi.identify(POI).await;
    let second = poi.expect(1003).await;
    switcloud
        .write(&second, json!({"authorization": APPROVED}))
        .await;
    poi.reply(&first, 0).await;
    poi.reply(&second, 32).await;

    assert_eq!(
        daemon.verdicts(&run).await,
        ["NON CONCLUSIVE timeout", "NON CONCLUSIVE device_error"]
    );
    let messages = daemon.items(&format!("runs/{run}/messages")).await;
    let stray = messages
        .iter()
        .find(|message| message["note"] == "answers no open request")
        .unwrap();
    assert_eq!(stray["xid"], first["header"]["xid"]);
}

#[tokio::test]
async fn a_reply_without_a_completed_payment_is_no_pass() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon
        .submit(json!({"tests": [{"timeout": "2s", "payments": [{"amount": "1"}]}]}))
        .await;
    let switcloud = poi.log_in().await;
    poi.pay(&switcloud, "DF81290830F0F000B0F0FF00").await;

    assert_eq!(daemon.verdicts(&run).await, ["NON CONCLUSIVE timeout"]);
}

#[tokio::test]
async fn a_reply_may_come_before_the_result() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let (run, switcloud, request) = in_mid_payment(&daemon, &mut poi, expects_approval()).await;
    poi.send(r#"{"header": {"mid": 2003}, "payload": {"status": {"code": 0}, "unknown": [1]}}"#)
        .await;
    switcloud.get(&Switcloud::path_of(&request)).await;
    switcloud
        .write(&request, json!({"authorization": APPROVED}))
        .await;
    poi.pay(&switcloud, DECLINED).await;

    assert_eq!(daemon.verdicts(&run).await, ["PASS", "FAIL expectation"]);
}

#[tokio::test]
async fn a_missing_or_broken_part_fails() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon
        .submit(json!({"tests": [expects_approval(), expects_approval()]}))
        .await;
    let switcloud = poi.log_in().await;
    let request = poi.expect(1003).await;
    switcloud
        .write(&request, json!({"state": "COMPLETED"}))
        .await;
    poi.reply(&request, 0).await;
    poi.pay(&switcloud, &APPROVED[..20]).await;
    assert_eq!(daemon.verdicts(&run).await, ["FAIL expectation"; 2]);
}

#[tokio::test]
async fn a_missing_log_leaves_its_check_unmade() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let needs_log = test_of(json!({"transaction_data": {"tags_not_present": ["9F1A"]}}));
    let run = daemon.submit(json!({"tests": [needs_log]})).await;
    let switcloud = poi.log_in().await;
    poi.pay(&switcloud, APPROVED).await;

    assert_eq!(daemon.verdicts(&run).await, ["NON CONCLUSIVE missing_log"]);
    let test = daemon.tests(&run).await.remove(0);
    assert_eq!(test["payments"][0]["checks"][0]["ok"], Value::Null);
}

#[tokio::test]
async fn a_probes_error_ends_the_payment_at_once() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let mut probe = Device::probe(&daemon).await;
    let run = daemon.submit(json!({"tests": [expects_approval()]})).await;
    poi.log_in().await;
    let card = probe.expect(1003).await;
    probe.reply(&card, 7).await;

    assert_eq!(daemon.verdicts(&run).await, ["NON CONCLUSIVE device_error"]);
    assert_has(
        &first_reason(&daemon, &run).await,
        "the probe answered with code 7",
    );
}

#[tokio::test]
async fn a_payment_that_never_read_the_card_is_judged_while_the_bench_recovers() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let mut probe = Device::probe(&daemon).await;
    let run = daemon.submit(json!({"tests": [expects_approval()]})).await;
    let switcloud = poi.log_in().await;
    probe.expect(1003).await;
    poi.pay(&switcloud, APPROVED).await;

    assert_eq!(daemon.verdicts(&run).await, ["PASS"]);
    assert_has(
        &daemon.cli(&["show", &run]).await.stdout,
        "note: the probe never answered",
    );
    assert_eq!(
        daemon.get(&format!("benches/{POI}")).await["state"],
        "recovering"
    );
    poi.identify(POI).await;
    probe.identify(POI).await;
    daemon
        .bench_where(POI, |bench| bench["state"] == "idle")
        .await;
}

#[tokio::test]
async fn a_silent_tcp_poi_is_given_up_for_the_rest_of_the_run() {
    let daemon = Daemon::with("timeouts = { reply = '2s', bench = '5s' }").await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon
        .submit(json!({"tests": [impatient(), impatient(), impatient()]}))
        .await;
    poi.log_in().await;
    poi.expect(1003).await;
    poi.expect(1001).await;

    assert_has(&poi.dismissal().await, "no reply to 1001");
    assert_eq!(
        daemon.verdicts(&run).await,
        [
            "NON CONCLUSIVE timeout",
            "NOT RUN bench_unavailable",
            "NOT RUN bench_unavailable"
        ]
    );
}

#[tokio::test]
async fn a_silent_websocket_poi_waits_for_a_person() {
    let daemon = Daemon::with("timeouts.reply = '2s'").await;
    let mut poi = Device::android(&daemon).await;
    let (run, switcloud, _) = in_mid_payment(&daemon, &mut poi, impatient()).await;
    daemon
        .bench_where(POI, |bench| {
            bench["note"]
                .as_str()
                .is_some_and(|note| note.contains("needs a person"))
        })
        .await;
    poi.identify(POI).await;
    poi.pay(&switcloud, APPROVED).await;

    assert_eq!(
        daemon.verdicts(&run).await,
        ["NON CONCLUSIVE timeout", "PASS"]
    );
}

#[tokio::test]
async fn refused_credentials_leave_every_test_not_run() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon
        .submit(json!({"tests": [expects_approval(), expects_approval()]}))
        .await;
    let credentials = poi.expect(1002).await;
    poi.reply(&credentials, 32).await;

    assert_eq!(
        daemon.verdicts(&run).await,
        ["NOT RUN credentials_refused"; 2]
    );
    assert_eq!(daemon.ended(&run).await["verdict"], "NOT RUN");
}

#[tokio::test]
async fn a_timeout_says_that_switcloud_refused_the_result() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon
        .submit(json!({"tests": [with(expects_approval(), "timeout", "3s")]}))
        .await;
    let switcloud = poi.log_in().await;
    let path = Switcloud::path_of(&poi.expect(1003).await);
    let written = switcloud
        .request(Method::PUT, &path)
        .json(&json!({"authorisation": APPROVED}))
        .send()
        .await;

    assert_eq!(written.unwrap().status(), 422);
    assert_has(
        &first_reason(&daemon, &run).await,
        "unknown field `authorisation`",
    );
}

#[tokio::test]
async fn a_part_that_switcloud_refused_is_not_held_against_the_terminal() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon.submit(json!({"tests": [expects_approval()]})).await;
    let switcloud = poi.log_in().await;
    let request = poi.expect(1003).await;
    let refused = json!({"authorization": APPROVED, "completion": ""});
    switcloud
        .request(Method::PATCH, &Switcloud::path_of(&request))
        .json(&refused)
        .send()
        .await
        .unwrap();
    switcloud
        .write(&request, json!({"state": "COMPLETED"}))
        .await;
    poi.reply(&request, 0).await;

    assert_eq!(
        daemon.verdicts(&run).await,
        ["NON CONCLUSIVE protocol_error"]
    );
    assert_has(
        &first_reason(&daemon, &run).await,
        "refused a write: completion: ",
    );
}

#[tokio::test]
async fn an_expected_completion_may_come_after_the_reply() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let completion = json!({"completion": {"outcome_parameter_set": {"status": "APPROVED"}}});
    let run = daemon
        .submit(json!({"tests": [{"payments": [{"expectations": completion}]}]}))
        .await;
    let switcloud = poi.log_in().await;
    let request = poi.pay(&switcloud, APPROVED).await;
    switcloud
        .write(&request, json!({"completion": APPROVED}))
        .await;

    assert_eq!(daemon.verdicts(&run).await, ["PASS"]);
}
