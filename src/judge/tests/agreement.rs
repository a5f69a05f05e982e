use super::{payment_with_card::*, *};

const AGREES: &str = "card: {agrees: true}";

#[test]
fn a_reported_value_must_equal_the_one_on_the_wire() {
    for (report, expected) in [
        (REPORT, "held"),
        ("9F1E080102030405060708", "not_checked"),
        ("9F02050000000015", "failed"),
        ("9F02050000001500", "failed"),
        ("9F020700000000001500", "failed"),
        ("9F0206000000001500 9F0206000000001501", "failed"),
        ("9F10020601", "failed"),
        ("9F100406011200", "failed"),
        ("5A0754133300890200", "failed"),
        ("5A095413330089020011FF", "failed"),
        ("9F2607A2A3A4A5A6A7A8", "failed"),
        ("9F2609A1A2A3A4A5A6A7A800", "failed"),
        ("9F0206000000001500 9F2600", "failed"),
        ("95050400008000", "failed"),
        ("95050000008010", "failed"),
    ] {
        assert_eq!(
            results(&with_trace(&PAYMENT, report), AGREES),
            expected,
            "{report}"
        );
    }
}

#[test]
fn a_terminal_may_find_after_the_cryptogram_that_cda_lacks_data() {
    let with_cda = (START.0, "8006 3D00 08010100 9000");
    let observed = with_trace(&[SELECT, with_cda, READ, GENERATE_AC], "95052400008000");
    assert_eq!(results(&observed, AGREES), "held");
}

#[test]
fn a_value_that_a_list_asked_for_in_another_length_is_cut_or_padded_by_its_format() {
    for (list, sent, report, expected) in [
        ("9F0204", "00001500", "9F0206000000001500", "held"),
        ("9F0204", "00000000", "9F0206000000001500", "failed"),
        ("9F0207", "00000000001500", "9F0206000000001500", "held"),
        ("9F0207", "00000000150000", "9F0206000000001500", "failed"),
        ("9F0207", "00000000001500", "9F02021500", "failed"),
        ("9F3702", "1122", "9F370411223344", "held"),
        ("9F3702", "3344", "9F370411223344", "failed"),
        ("9F3705", "1122334400", "9F370411223344", "held"),
        ("9F3705", "11223344FF", "9F370411223344", "failed"),
        ("9F2003", "1234FF", "9F20021234", "held"),
        ("9F2003", "123400", "9F20021234", "failed"),
        ("DF7F03", "123400", "DF7F021234", "held"),
        ("DF7F03", "001234", "DF7F021234", "not_checked"),
        ("DF7F02", "0000", "DF7F00", "held"),
    ] {
        let record = format!("7005 8C03 {list} 9000");
        let command = format!("80AE4000{:02X} {sent} 00", sent.len() / 2);
        let observed = with_trace(
            &[SELECT, START, (READ.0, &record), (&command, GENERATE_AC.1)],
            report,
        );
        assert_eq!(
            results(&observed, AGREES),
            expected,
            "{list} {sent} {report}"
        );
    }
}

#[test]
fn a_terminals_tag_in_a_record_is_not_compared() {
    let record = ("00B2020C00", "7005 9F1A020840 9000");
    let observed = with_trace(
        &[SELECT, START, READ, record, GENERATE_AC],
        &format!("{REPORT} 9F1A020250"),
    );
    assert_eq!(results(&observed, AGREES), "held");
}

#[test]
fn the_report_is_about_the_last_transaction_that_was_started() {
    let second = (GENERATE_AC.0, "800E 40 0002 B1B2B3B4B5B6B7B8 060112 9000");
    let two_taps = [
        SELECT,
        START,
        READ,
        GENERATE_AC,
        ("", ""),
        SELECT,
        START,
        READ,
        second,
    ];
    let looked_again = [SELECT, START, READ, GENERATE_AC, ("", ""), SELECT];
    let given_up = [
        SELECT,
        START,
        READ,
        GENERATE_AC,
        ("", ""),
        SELECT,
        (START.0, "6985"),
    ];
    let of_first = "9F36020001 9F2608A1A2A3A4A5A6A7A8";
    for (exchanges, report, expected) in [
        (&two_taps[..], "9F36020002 9F2608B1B2B3B4B5B6B7B8", "held"),
        (&two_taps[..], of_first, "failed"),
        (&looked_again[..], of_first, "held"),
        (&given_up[..], "8407A0000000041010", "held"),
        (
            &given_up[..],
            "8407A0000000041010 9F2608A1A2A3A4A5A6A7A8",
            "failed",
        ),
    ] {
        assert_eq!(
            results(&with_trace(exchanges, report), AGREES),
            expected,
            "{} {report}",
            exchanges.len()
        );
    }
}

#[test]
fn a_part_that_cannot_be_read_is_not_made_up_for_by_the_other() {
    let mut observed = with_trace(&PAYMENT, "not hex");
    observed.report.completion = Some(REPORT.to_owned());
    assert_eq!(results(&observed, AGREES), "not_checked");
}

#[test]
fn an_agreement_of_an_earlier_revision_is_made_anew() {
    let mut evidence = evidence(&with_trace(
        &PAYMENT,
        "9F02050000000015 5A085413330089020011",
    ));
    evidence.revision = 0;
    evidence.agreement = Some(crate::model::Agreement {
        equal: 2,
        objections: Vec::new(),
    });
    assert_eq!(rejudged_evidence(&evidence, AGREES), "failed");
}

#[test]
fn what_the_last_generate_ac_was_not_sent_may_have_changed() {
    let record = "700D 8C07 95058A029F0202 8D02 9C01 9000";
    let first = ("80AE400009 0000008000 5931 1500 00", GENERATE_AC.1);
    let second = ("80AE400001 00 00", GENERATE_AC.1);
    let trace = [SELECT, START, (READ.0, record), first, second];
    for (report, expected) in [
        ("95050000008040 8A023030", "held"),
        ("9F0206000000001501", "failed"),
    ] {
        let observed = with_trace(&trace, &format!("9F2608A1A2A3A4A5A6A7A8 {report}"));
        assert_eq!(results(&observed, AGREES), expected, "{report}");
    }
}
