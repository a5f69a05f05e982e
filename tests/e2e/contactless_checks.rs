//! `emv: true` on contactless payments, with no other expectation.

use crate::rig::{
    card_bench::{AID, CardBench, card_test},
    kernel::ContactlessBench,
    reader::Reader,
    *,
};

const EMV: &str = "{emv: true}";

/// The honest terminal passes each payment, and the faulty one fails just these checks.
async fn assert_is_found(cases: &[(&str, &str, &str, &str)]) {
    let honest = ContactlessBench::start(&[]).await;
    for (fault, card, amount, checks) in cases {
        assert_eq!(honest.pay(card, amount, EMV).await, "PASS", "{card}");
        let faulty = ContactlessBench::start(&["--fault", fault]).await;
        let found = faulty.pay(card, amount, EMV).await;
        assert_eq!(found, format!("FAIL {checks}"), "{fault}");
    }
}

#[tokio::test]
async fn a_wrong_choice_of_application_is_found() {
    let two =
        "{applications: [{extends: contactless-k2, tags: {87: 02}}, {extends: contactless-k3}]}";
    let refusing =
        "{applications: [{extends: contactless-k2, blocked: true}, {extends: contactless-k3}]}";
    let low_limit = "{extends: contactless-k3, tags: {4F: A0000000039005}}";
    let extended = "{extends: contactless-k3, tags: {9F29: 01}}";
    let without_ttq = "{extends: contactless-k3, tags: {9F38: 9F0206 9F3704 5F2A02}}";
    let selection = "emv.selection";
    assert_is_found(&[
        ("ignores-priority", two, "10.00", selection),
        ("no-select-next", refusing, "10.00", selection),
        ("uses-blocked-application", refusing, "10.00", selection),
        ("allows-amount-at-limit", low_limit, "20.00", selection),
        ("always-extends-selection", extended, "10.00", selection),
        ("ignores-missing-ttq", without_ttq, "10.00", selection),
    ])
    .await;
}

#[tokio::test]
async fn an_approval_on_a_wrong_signature_is_found() {
    let k2 = "{extends: contactless-k2, spoil: [dynamic_signature.transaction_data_hash]}";
    let k3 = "{extends: contactless-k3, spoil: [icc_certificate]}";
    let unsigned = "{extends: contactless-k3, without: [9F4B]}";
    let phone = "{extends: phone-k2, tags: {DF4B: 000100, 9F27: 40}}";
    assert_is_found(&[
        ("k2-ignores-transaction-hash", k2, "10.00", "emv.outcome"),
        ("k2-skips-cda", "contactless-k2", "10.00", "emv.outcome"),
        ("k2-ignores-see-phone", phone, "10.00", "emv.outcome"),
        ("k3-skips-fdda", k3, "10.00", "emv.outcome"),
        ("k3-skips-fdda", unsigned, "10.00", "emv.outcome"),
    ])
    .await;
}

#[tokio::test]
async fn an_acceptance_that_the_cryptogram_does_not_allow_is_found() {
    let upgrading = "{extends: contactless-k2, tags: {9F27: 40}}";
    let offline = "{extends: contactless-k3, tags: {9F27: 40, 9F6C: 4000}}";
    let declining = "{extends: contactless-k3, decision: AAC, without: [9F27]}";
    let forged = "{extends: contactless-k2, spoil: [dynamic_signature]}";
    assert_is_found(&[
        (
            "k2-accepts-higher-cryptogram",
            upgrading,
            "150.00",
            "emv.outcome",
        ),
        (
            "k3-approves-above-floor-limit",
            offline,
            "150.00",
            "emv.outcome",
        ),
        ("k3-assumes-arqc", declining, "10.00", "emv.outcome"),
        ("ignores-hashes", forged, "150.00", "emv.outcome"),
    ])
    .await;
}

#[tokio::test]
async fn a_value_that_kernel_2_settles_later_may_differ_from_that_in_the_pdol() {
    let card = "{extends: contactless-k2, tags: {9F38: 9F3303 9F3403, 8C: 9505 9F3704}}";
    let bench = ContactlessBench::start(&[]).await;
    assert_eq!(bench.pay(card, "10.00", EMV).await, "PASS");
}

#[tokio::test]
async fn a_spoilt_application_that_was_never_selected_is_no_pass() {
    let bench = ContactlessBench::start(&[]).await;
    for (priority, result) in [
        ("01", "PASS"),
        ("03", "NON CONCLUSIVE card.spoil.icc_certificate"),
    ] {
        let spoilt = format!(
            "{{extends: contactless-k3, spoil: [icc_certificate], tags: {{87: {priority}}}}}"
        );
        let card =
            format!("{{applications: [{{extends: contactless-k2, tags: {{87: 02}}}}, {spoilt}]}}");
        assert_eq!(bench.pay(&card, "10.00", EMV).await, result);
    }
}

/// Reads a card of kernel 2 in each tap, as far as an ARQC if the tap `pays`, and asks the issuer.
async fn verdict_after(card: Value, taps: &[bool]) -> String {
    let mut test = card_test(card, json!({"expectations": {"emv": true}}));
    test["poi_config"] = json!({"emv_config": "shop"});
    let mut bench = CardBench::running(json!({"tests": [test]})).await;
    let request = bench.poi.expect(1003).await;
    for (pays, number) in taps.iter().zip(["11223344", "55667788"]) {
        let mut reader = Reader::power_on(&bench.probe.address).await;
        reader.select(b"2PAY.SYS.DDF01").await;
        if *pays {
            reader.select(&AID).await;
            reader.get_arqc(&[("9F37", number)]).await;
        }
    }
    bench
        .finish(
            &request,
            json!({"authorization": "DF81290830F0F000B0F0FF00"}),
        )
        .await;
    bench.verdicts().await.remove(0)
}

#[tokio::test]
async fn a_decided_payment_may_be_made_again_only_if_its_answer_was_late() {
    let card = json!({"extends": "contactless-k2", "tags": {"8C": "9F3704"}});
    let late = json!([{"when": {"command": "GENERATE AC"}, "tap": 1, "delay": "1ms"}]);
    assert_eq!(
        verdict_after(with(card.clone(), "rules", late), &[true, true]).await,
        "PASS"
    );
    assert_eq!(verdict_after(card, &[true, true]).await, "FAIL expectation");
}

#[tokio::test]
async fn a_reader_may_look_for_the_card_after_the_payment() {
    let card = json!({"extends": "contactless-k2", "tags": {"8C": "9F3704"}});
    assert_eq!(verdict_after(card.clone(), &[true, false]).await, "PASS");
    assert_eq!(verdict_after(card, &[false]).await, "FAIL expectation");
}

#[tokio::test]
async fn wrong_commands_and_values_are_found() {
    let declining = "{extends: contactless-k3, decision: AAC}";
    let missing = "{extends: contactless-k2, rules: [{when: {command: READ RECORD}, instance: 1, status: 6A83}]}";
    let leaving =
        "{extends: contactless-k2, rules: [{when: {command: GENERATE AC}, tap: 1, leave: true}]}";
    assert_is_found(&[
        ("restarts-after-decline", declining, "10.00", "emv.commands"),
        ("ignores-missing-record", missing, "10.00", "emv.commands"),
        (
            "sends-another-amount",
            "contactless-k2",
            "10.00",
            "emv.dol.9F02",
        ),
        (
            "cvm-limit-excludes-itself",
            "contactless-k3",
            "50.00",
            "emv.dol.9F66",
        ),
        (
            "fixed-unpredictable-number",
            leaving,
            "10.00",
            "emv.unpredictable_number",
        ),
        (
            "reports-another-amount",
            "contactless-k3",
            "10.00",
            "emv.report",
        ),
    ])
    .await;
}

#[tokio::test]
async fn a_limit_that_the_configuration_lacks_is_not_held_against_the_terminal() {
    let bench = ContactlessBench::start(&[]).await;
    let without = "{all: {9F820D: ~, 9F820E: null}}";
    let expected = "{emv: true, card: {sequence: [{command: GET PROCESSING OPTIONS, tags: {9F66: 36004000}}]}}";
    assert_eq!(
        bench
            .pay_with(without, "contactless-k3", "150.00", expected)
            .await,
        "PASS"
    );
    assert_eq!(
        bench.pay("contactless-k3", "150.00", expected).await,
        "FAIL card.sequence.0.9F66"
    );
}

#[tokio::test]
async fn an_approval_without_cda_is_judged_only_if_the_terminals_capability_is_known() {
    let bench = ContactlessBench::start(&[]).await;
    let card = "{extends: contactless-k2, tags: {9F0D: '0000000000', 9F0F: '0000000000'}}";
    for (capability, is_left_out) in [("'00'", false), ("null", true)] {
        let overrides = format!("{{all: {{DF811F: {capability}}}}}");
        let expected = "{emv: true, outcome_status: APPROVED}";
        let verdict = bench.pay_with(&overrides, card, "10.00", expected).await;
        assert_eq!(verdict, "PASS");
        let tests = bench.daemon.tests(&bench.daemon.last_run().await).await;
        let left_out = tests[0]["payments"][0]["evidence"]["left_out"].to_string();
        assert_eq!(left_out.contains("DF811F"), is_left_out, "{left_out}");
    }
}

#[tokio::test]
async fn the_outcome_of_an_unknown_kernel_is_not_judged_by_an_earlier_transaction() {
    let refusal = json!({"when": {"command": "GET PROCESSING OPTIONS"}, "status": "6985"});
    let card = json!({"applications": [
        {"extends": "contactless-k2", "rules": [refusal]},
        {"extends": "contactless-k2", "tags": {"4F": "A0000009991010"}},
    ]});
    let test = card_test(card, json!({"expectations": {"emv": true}}));
    let mut bench = CardBench::running(json!({"tests": [test]})).await;
    let (request, mut reader) = bench.start_payment().await;
    let start = [0x80, 0xA8, 0, 0, 2, 0x83, 0, 0];
    assert_eq!(reader.exchange(&start).await.unwrap(), [0x69, 0x85]);
    reader.select(&[0xA0, 0, 0, 0x09, 0x99, 0x10, 0x10]).await;
    reader.exchange(&start).await.unwrap();
    bench
        .finish(&request, json!({"authorization": APPROVED}))
        .await;
    let tests = bench.daemon.tests(&bench.run).await;
    let payment = &tests[0]["payments"][0];
    assert_has(
        &payment["evidence"]["left_out"].to_string(),
        "only kernels 2 and 3",
    );
    let checks = payment["checks"].as_array().unwrap();
    assert!(
        checks.iter().all(|check| check["field"] != "emv.outcome"),
        "{payment}"
    );
}

#[tokio::test]
async fn a_malformed_afl_leaves_out_only_what_needs_a_signature() {
    let bench = crate::rig::kernel::ContactlessBench::start(&[]).await;
    let card = "{extends: contactless-k2, tags: {82: 1880, 94: 10010100 08020100}, \
                records: [{sfi: 2, tags: [5A, 57, 5F24, 8C, 8E]}]}";
    let only_outcome = "{emv: {except: [selection, commands, dol, unpredictable_number, report]}}";
    assert_eq!(bench.pay(card, "150.00", only_outcome).await, "PASS");
}
