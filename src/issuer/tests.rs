use super::*;
use crate::card;

/// An independent implementation gave the ARQC here, and the ARPC below.
const REPORT: &str = "9F0206000000001500 9F0306000000000000 9F1A020250 95050000008000 5F2A020978 \
                      9A03261227 9C0100 9F370411223344 82023900 9F36020001 9F100706011203A00000 \
                      9F2608F5E1B09F6522F566";
const CARD: &str = r#"{"extends": "contact-dda", "tags": {"5A": "4761739001010010"}}"#;

fn authorize(card: &str, settings: &str, report: &str) -> (String, Result<(), ArqcError>) {
    let card = card::complete(&serde_json::from_str(card).unwrap()).unwrap();
    let issuer = Issuer::new(&card, serde_json::from_str(settings).unwrap());
    let report: Hex = report.parse().unwrap();
    let authorization = issuer.authorize(&tlv::read(&report));
    let answer = authorization.answer.unwrap_or_default();
    (answer.to_string(), authorization.arqc)
}

#[test]
fn a_right_arqc_gets_the_answer_that_the_test_describes() {
    for (settings, answer) in [
        ("{}", "8A02303091088C3AC83F00800000"),
        (r#"{"arpc": "wrong"}"#, "8A02303091088D3AC83F00800000"),
        (r#"{"response_code": "51", "arpc": "none"}"#, "8A023531"),
        (r#"{"decision": "unreachable"}"#, ""),
        (
            r#"{"arpc": "none", "scripts": ["7101FF", "80CA9F3600"]}"#,
            "8A0230307101FF7207860580CA9F3600",
        ),
    ] {
        assert_eq!(
            authorize(CARD, settings, REPORT),
            (answer.to_owned(), Ok(()))
        );
    }
}

#[test]
fn a_decline_has_no_approval_in_its_status_update() {
    let (answer, _) = authorize(CARD, r#"{"decision": "decline"}"#, REPORT);
    assert!(answer.ends_with("00000000"));
}

#[test]
fn a_wrong_or_incomplete_request_is_declined() {
    let declined = |error| ("8A023035".to_owned(), Err(error));
    assert_eq!(
        authorize(CARD, "{}", &REPORT.replace("1500", "1501")),
        declined(ArqcError::Wrong)
    );
    assert_eq!(
        authorize(CARD, "{}", &REPORT.replace("9F36020001", "9F360101")),
        declined(ArqcError::Wrong)
    );
    assert_eq!(
        authorize(CARD, "{}", &REPORT.replace("9C0100", "")),
        declined(ArqcError::Missing(vec![Tag::TRANSACTION_TYPE]))
    );
}

#[test]
fn any_application_of_the_card_may_have_made_the_arqc() {
    let card =
        r#"{"extends": "contact-dda", "applications": [{}, {"tags": {"5A": "4761739001010010"}}]}"#;
    assert_eq!(authorize(card, "{}", REPORT).1, Ok(()));
}

#[test]
fn a_value_that_the_card_does_not_ask_for_is_not_covered() {
    let card = CARD.replace(
        "{\"5A",
        r#"{"8C": "9F0206 9F1A02 9505 5F2A02 9A03 9C01 9F3704", "5A"#,
    );
    let report = REPORT.replace("9F0306000000000000", "9F0306000000000500");
    assert_eq!(authorize(&card, "{}", &report).1, Ok(()));
    assert_eq!(authorize(CARD, "{}", &report).1, Err(ArqcError::Wrong));
}

#[test]
fn an_other_amount_that_is_left_out_counts_as_zeros() {
    assert_eq!(
        authorize(CARD, "{}", &REPORT.replace("9F0306000000000000", "")).1,
        Ok(())
    );
}

#[test]
fn a_right_arqc_under_the_name_of_another_card_is_declined() {
    for (reported, expected) in [
        (
            "5A084761739001010010 5F340101 570B4761739001010010D49122",
            Ok(()),
        ),
        ("5A085413330089020011", Err(ArqcError::OtherCard(Tag::PAN))),
        (
            "5A084761739001010010 5A0747617390010100",
            Err(ArqcError::OtherCard(Tag::PAN)),
        ),
        (
            "5F340102",
            Err(ArqcError::OtherCard(Tag::PAN_SEQUENCE_NUMBER)),
        ),
        (
            "570B5413330089020011D49122",
            Err(ArqcError::OtherCard(Tag::TRACK_2)),
        ),
        (
            "570B4761739001010010D48122",
            Err(ArqcError::OtherCard(Tag::TRACK_2)),
        ),
    ] {
        let (answer, arqc) = authorize(CARD, "{}", &format!("{REPORT} {reported}"));
        assert_eq!(answer == "8A023035", expected.is_err(), "{reported}");
        assert_eq!(arqc, expected, "{reported}");
    }
}

#[test]
fn the_key_comes_from_the_pan_in_a_record_of_the_users_own() {
    let card = r#"{
        "extends": "contact-dda",
        "records": [{"sfi": 1, "data": "700A5A084761739001010010"}]
    }"#;
    assert_eq!(authorize(card, "{}", REPORT).1, Ok(()));
}
