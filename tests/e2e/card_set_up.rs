//! What a test sets up with its card and its issuer must happen, and is judged as it happened.

use crate::rig::{card_bench::*, reader::Reader, *};

const NOT_CHECKED: &str = "NON CONCLUSIVE not_checked";
const GET_ATC: [u8; 5] = [0x80, 0xCA, 0x9F, 0x36, 0];

fn approves() -> Value {
    json!({"expectations": {"outcome_status": "APPROVED"}})
}

fn approved() -> Value {
    json!({"outcome_status": "APPROVED"})
}

fn card_with_rule(optional: bool) -> Value {
    json!({
        "extends": "contact-sda",
        "rules": [{"when": {"command": "GET DATA"}, "status": "6A88", "optional": optional}],
    })
}

#[tokio::test]
async fn a_card_that_is_sent_nothing_passes_only_a_test_that_expects_so() {
    let expects_none = json!({"expectations": {"card": {"never": [{"command": "SELECT"}]}}});
    let tests = [
        card_test("contact-sda", approves()),
        card_test("contact-sda", expects_none),
    ];
    let mut bench = CardBench::running(json!({"tests": tests})).await;
    for _ in tests {
        let request = bench.poi.expect(1003).await;
        bench.finish(&request, approved()).await;
    }
    assert_eq!(bench.verdicts().await, [NOT_CHECKED, "PASS"]);
    assert_has(&bench.reason(0).await, "the terminal sent the card nothing");
}

#[tokio::test]
async fn a_script_whose_card_is_sent_nothing_does_not_pass() {
    let script = "<TestSuite><TestCase name='a'><TestStep>
        <StartPayment amount='5.00' card='contact-sda'/>
        <TestAssertion field='outcome_status' equals='APPROVED'/>
    </TestStep></TestCase></TestSuite>";
    let mut bench = CardBench::running(json!({"script": script})).await;
    let request = bench.poi.expect(1003).await;
    bench.finish(&request, approved()).await;
    assert_eq!(bench.verdicts().await, [NOT_CHECKED]);
}

#[tokio::test]
async fn a_terminal_that_declines_without_the_forged_signature_does_not_pass() {
    let card = json!({"extends": "contact-dda", "spoil": ["dynamic_signature"]});
    let declines = json!({"expectations": {"outcome_status": "DECLINED"}});
    let mut bench = CardBench::running(json!({"tests": [card_test(card, declines)]})).await;
    let (request, mut reader) = bench.start_payment().await;
    reader.get_arqc(&SENT).await;
    let declined = json!({"outcome_status": "DECLINED"});
    bench.finish(&request, declined).await;
    assert_eq!(bench.verdicts().await, [NOT_CHECKED]);
    assert_has(&bench.reason(0).await, "dynamic_signature");
}

#[tokio::test]
async fn a_rule_must_apply_unless_it_is_optional() {
    let tests =
        [false, false, true].map(|optional| card_test(card_with_rule(optional), approves()));
    let mut bench = CardBench::running(json!({"tests": tests})).await;
    for meets_the_rule in [true, false, false] {
        let (request, mut reader) = bench.start_payment().await;
        if meets_the_rule {
            assert_eq!(reader.exchange(&GET_ATC).await.unwrap(), [0x6A, 0x88]);
        }
        bench.finish(&request, approved()).await;
    }
    assert_eq!(bench.verdicts().await, ["PASS", NOT_CHECKED, "PASS"]);
    assert_has(
        &bench.reason(1).await,
        "rule 0, for GET DATA, never applied",
    );

    let rejudge = format!("runs/{}/rejudge", bench.run);
    let (_, again) = bench.daemon.post(&rejudge, &json!({"tests": tests})).await;
    assert_eq!(
        bench.daemon.verdicts(text(&again["id"])).await,
        bench.verdicts().await
    );
}

#[tokio::test]
async fn a_rule_may_apply_in_any_payment_of_its_test() {
    let payment = with(approves(), "amount", "1.00");
    let test = json!({"card": card_with_rule(false), "payments": [payment, payment, payment]});
    let mut bench = CardBench::running(json!({"tests": [test]})).await;
    for meets_the_rule in [false, true, false] {
        let (request, mut reader) = bench.start_payment().await;
        if meets_the_rule {
            reader.exchange(&GET_ATC).await.unwrap();
        }
        bench.finish(&request, approved()).await;
    }
    assert_eq!(bench.verdicts().await, ["PASS"]);
}

#[tokio::test]
async fn an_issuer_must_be_asked_unless_it_is_optional() {
    let tests = [false, true].map(|optional| {
        card_test(
            "contact-sda",
            with(approves(), "issuer", json!({"optional": optional})),
        )
    });
    let mut bench = CardBench::running(json!({"tests": tests})).await;
    for _ in tests {
        let (request, _reader) = bench.start_payment().await;
        bench.finish(&request, approved()).await;
    }
    assert_eq!(bench.verdicts().await, [NOT_CHECKED, "PASS"]);
    assert_has(&bench.reason(0).await, "did not ask the issuer");
}

#[tokio::test]
async fn a_terminal_that_does_not_wait_for_the_issuer_does_not_pass() {
    let test = card_test(
        "contact-sda",
        json!({"expectations": {"issuer": {"arqc": "valid"}}}),
    );
    let mut bench = CardBench::running(json!({"tests": [test, test]})).await;
    for waits in [false, true] {
        let (request, mut reader) = bench.start_payment().await;
        let authorization = reader.get_arqc(&SENT).await;
        if waits {
            bench
                .switcloud
                .write(
                    &request,
                    json!({"state": "REQUESTED", "authorization": authorization}),
                )
                .await;
        }
        bench
            .finish(&request, json!({"authorization": authorization}))
            .await;
    }
    assert_eq!(bench.verdicts().await, [NOT_CHECKED, "PASS"]);
    assert_has(&bench.reason(0).await, "did not wait for the answer");
}

#[tokio::test]
async fn the_issuer_declines_an_arqc_that_comes_with_another_cards_pan() {
    let test = card_test(
        "contact-sda",
        json!({"expectations": {"issuer": {"arqc": "valid"}}}),
    );
    let mut bench = CardBench::running(json!({"tests": [test]})).await;
    let (request, mut reader) = bench.start_payment().await;
    let honest = reader.get_arqc(&SENT).await;
    let update = json!({
        "state": "REQUESTED",
        "authorization": honest.clone() + &tlv("5A", "4761739001010010"),
    });
    bench.switcloud.write(&request, update).await;
    assert_eq!(
        bench.switcloud.get(&Switcloud::path_of(&request)).await["authorization_response"],
        "8A023035"
    );
    bench
        .finish(&request, json!({"authorization": honest}))
        .await;
    assert_eq!(bench.verdicts().await, ["FAIL expectation"]);
    assert_has(&bench.reason(0).await, "the reported 5A is not this card's");
}

#[tokio::test]
async fn after_a_second_tap_the_report_must_agree_with_that_tap() {
    let test = card_test(
        "contact-sda",
        json!({"expectations": {"card": {"agrees": true}}}),
    );
    let mut bench = CardBench::running(json!({"tests": [test, test]})).await;
    for reported_tap in [1, 0] {
        let (request, mut first) = bench.start_payment().await;
        let abandoned = first.get_arqc(&SENT).await;
        let mut second = Reader::power_on(&bench.probe.address).await;
        second.select(&AID).await;
        let reports = [abandoned, second.get_arqc(&SENT).await];
        bench
            .finish(&request, json!({"authorization": reports[reported_tap]}))
            .await;
    }
    assert_eq!(bench.verdicts().await, ["PASS", "FAIL expectation"]);
    assert_has(
        &bench.daemon.cli(&["show", "last", "0"]).await.stdout,
        "Tap 2",
    );
}

#[tokio::test]
async fn the_recorded_seed_gives_the_same_random_numbers_again() {
    async fn challenge(card: Value) -> (Vec<u8>, Value) {
        let mut bench = CardBench::running(json!({"tests": [card_test(card, approves())]})).await;
        let (request, mut reader) = bench.start_payment().await;
        reader.command([0x80, 0xA8, 0, 0], &[0x83, 0]).await;
        let challenge = reader.exchange(&[0x00, 0x84, 0, 0, 0]).await.unwrap();
        bench.finish(&request, approved()).await;
        (
            challenge,
            bench.daemon.tests(&bench.run).await[0]["payments"][0]["evidence"]["card_seed"].take(),
        )
    }
    let (first, seed) = challenge(json!("contact-dda")).await;
    assert_eq!(first.len(), 10);
    let (again, _) = challenge(json!({"extends": "contact-dda", "seed": seed})).await;
    assert_eq!(again, first);
}

#[tokio::test]
async fn a_run_stores_a_shipped_card_with_its_version() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let run = daemon
        .submit(json!({"tests": [card_test("Contact SDA", approves())]}))
        .await;
    daemon.ended(&run).await;
    assert_has(
        &daemon.get(&format!("runs/{run}/tests/0")).await.to_string(),
        r#""extends":"contact-sda@1""#,
    );
}
