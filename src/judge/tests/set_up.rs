use super::{payment_with_card::*, *};
use crate::model::Test;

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
