use super::{payment_with_card::*, *};
use crate::{emv::outcome::OutcomeStatus, model::Test};

/// Returns the fields of the set-up that is not met in the payment with this index.
fn unmet(test: &str, index: usize, evidence: &Evidence) -> String {
    let test: Test = Document::parse(test, Format::Yaml).unwrap().read().unwrap();
    let checks = SetUp::of_test(&test, index).check(evidence, &[]);
    join(checks.iter().map(|check| &check.field), " ")
}

#[test]
fn a_card_must_be_sent_something_unless_no_exchange_is_expected() {
    let evidence = evidence(&with_trace(&[], APPROVED));
    assert_eq!(
        unmet("{card: contact-sda, payments: [{}]}", 0, &evidence),
        "card"
    );
    let expecting_none =
        "{card: contact-sda, payments: [{expectations: {card: {never: [{command: SELECT}]}}}]}";
    assert_eq!(unmet(expecting_none, 0, &evidence), "");
}

#[test]
fn each_rule_that_is_not_optional_must_apply_by_the_cards_last_payment() {
    let test = "
        card:
          rules:
            - {when: {command: VERIFY}, status: 6983}
            - {when: {command: GET DATA}, status: 6A88}
            - {when: {command: GET CHALLENGE}, status: 6985, optional: true}
        payments: [{}, {}]";
    let evidence = evidence(&Observed {
        earlier_rules: [0].into(),
        ..with_trace(&PAYMENT, APPROVED)
    });
    assert_eq!(unmet(test, 0, &evidence), "");
    assert_eq!(unmet(test, 1, &evidence), "card.rules.1");
}

#[test]
fn an_issuer_must_be_asked_unless_the_test_allows_otherwise() {
    let evidence = evidence(&Observed {
        has_issuer: true,
        ..with_trace(&PAYMENT, APPROVED)
    });
    for (payment, expected) in [
        ("{issuer: {decision: decline}}", "issuer"),
        ("{issuer: {decision: decline, optional: true}}", ""),
        (
            "{issuer: {decision: decline}, expectations: {issuer: {arqc: [none, valid]}}}",
            "",
        ),
    ] {
        assert_eq!(
            unmet(
                &format!("{{card: contact-sda, payments: [{payment}]}}"),
                0,
                &evidence
            ),
            expected
        );
    }
}

#[test]
fn bytes_that_are_no_command_do_not_count_as_using_the_card() {
    let evidence = evidence(&with_trace(&[("FFFF", "6700")], APPROVED));
    assert_eq!(
        unmet("{card: contact-sda, payments: [{}]}", 0, &evidence),
        "card"
    );
}

#[test]
fn a_further_look_at_the_card_is_not_its_second_tap() {
    let test = "{card: {extends: contactless-k2, second_tap: {decision: AAC}}, payments: [{}]}";
    for (first, second, expected) in [
        (&PAYMENT[..], &[SELECT][..], "card.second_tap"),
        (&PAYMENT, &[SELECT, START], ""),
        (&[SELECT, START], &[SELECT], ""),
    ] {
        let exchanges = [first, &[("", "")], second].concat();
        let evidence = evidence(&with_trace(&exchanges, APPROVED));
        assert_eq!(unmet(test, 0, &evidence), expected);
    }
}

#[test]
fn a_cardholder_must_be_asked_what_the_test_answers() {
    let without_pin = [SELECT, START, READ, GENERATE_AC];
    let with_tvr = |tvr| format!("{APPROVED} 9505{tvr}");
    let online_pin = "DF812908 30F0F020B0F0FF00";
    for (cardholder, exchanges, report, expected) in [
        ("pin: '1234'", &PAYMENT[..], APPROVED, ""),
        ("pin: '1234'", &without_pin, APPROVED, "cardholder"),
        ("pin: '1234'", &without_pin, &with_tvr("0000040000"), ""),
        (
            "pin: '1234'",
            &without_pin,
            &with_tvr("0000080000"),
            "cardholder",
        ),
        ("pin: '1234'", &without_pin, online_pin, ""),
        ("bypass_pin: true", &PAYMENT, APPROVED, "cardholder"),
        (
            "bypass_pin: true",
            &without_pin,
            &with_tvr("0000080000"),
            "",
        ),
        ("bypass_pin: true", &without_pin, online_pin, ""),
        ("choose: A0000000041010", &PAYMENT, APPROVED, ""),
        ("choose: A0000000041010", &[SELECT], APPROVED, "cardholder"),
        ("choose: A0000000043060", &PAYMENT, APPROVED, "cardholder"),
    ] {
        let test = format!("{{card: contact-sda, payments: [{{cardholder: {{{cardholder}}}}}]}}");
        let evidence = evidence(&with_trace(exchanges, report));
        assert_eq!(
            unmet(&test, 0, &evidence),
            expected,
            "{cardholder} {report}"
        );
    }
}

#[test]
fn a_payment_that_the_cardholder_cancels_must_not_be_accepted() {
    let test = "{payments: [{cardholder: {cancel: true}}]}";
    for (status, expected) in [
        (OutcomeStatus::Approved, "cardholder"),
        (OutcomeStatus::OnlineRequest, "cardholder"),
        (OutcomeStatus::Declined, ""),
    ] {
        let evidence = Evidence {
            outcome_status: Some(status),
            ..evidence(&reported(APPROVED, &[]))
        };
        assert_eq!(unmet(test, 0, &evidence), expected, "{status}");
    }
}
