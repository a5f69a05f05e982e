use super::{payment_with_card::*, *};

#[test]
fn a_sequence_holds_if_its_commands_come_in_order() {
    let observed = with_trace(&PAYMENT, REPORT);
    for (sequence, expected) in [
        ("{command: SELECT}, {command: GENERATE AC}", "held held"),
        ("{command: GENERATE AC}, {command: SELECT}", "held failed"),
        ("{command: VERIFY}, {command: VERIFY}", "held failed"),
        ("{ins: B2, p1: 01, status: 9000}", "held held held"),
        ("{ins: B2, p1: 02}", "failed failed"),
        ("{command: GENERATE AC, cryptogram: ARQC}", "held failed"),
        (
            "{command: GENERATE AC, tags: {9F02: 000000001500}}",
            "held held",
        ),
        (
            "{command: GENERATE AC, tags: {9F02: 000000001501}}",
            "held failed",
        ),
        (
            "{command: GENERATE AC, tags: {9F1A: 0250}}",
            "held not_checked",
        ),
    ] {
        assert_eq!(
            results(&observed, &format!("card: {{sequence: [{sequence}]}}")),
            expected,
            "{sequence}"
        );
    }
}

#[test]
fn a_command_that_a_log_with_a_gap_lacks_is_not_known_to_be_missing() {
    let log = format!("{}\nC-APDU 0084000000", log_of(&PAYMENT));
    let yaml = "card: {sequence: [{command: VERIFY}, {command: GET CHALLENGE}]}";
    assert_eq!(
        results(&reported(REPORT, &[(Log::Apdus, &log)]), yaml),
        "held missing_log"
    );
}

#[test]
fn never_holds_only_if_each_command_is_known_to_be_another() {
    let amount = "{command: GENERATE AC, tags: {9F02: 000000001500}}";
    let aid = "{command: SELECT, data: A0000000031010}";
    let pin = "{command: VERIFY, data: 241234FFFFFFFFFF}";
    for (command, entry, expected) in [
        ("0084000000", "{command: VERIFY}", "held"),
        (VERIFY.0, "{command: VERIFY}", "failed"),
        ("00200080", "{command: VERIFY}", "failed"),
        ("0020", "{command: VERIFY, p2: 80}", "not_checked"),
        (
            "02 0020008008241234FFFFFFFFFF 1A2B",
            "{command: VERIFY}",
            "not_checked",
        ),
        (GENERATE_AC.0, amount, "failed"),
        (
            "80AE40000F 000000001501 0000008000 11223344 00",
            amount,
            "held",
        ),
        (
            "80AE40000E 000000001500 0000008000 112233 00",
            amount,
            "not_checked",
        ),
        (
            "80AE40000F 000000001500 0000008000 112233",
            amount,
            "not_checked",
        ),
        ("00A4040007A000000003101000", aid, "failed"),
        ("00A4040007A000000003101100", aid, "held"),
        ("00A4040006A0000000031000", aid, "held"),
        ("00A4040007A00000000310", aid, "not_checked"),
        ("00A4040007A0000000031000", aid, "not_checked"),
        (VERIFY.0, pin, "failed"),
        ("0020008008249999FFFFFFFFFF", pin, "held"),
        ("0020008007241234FFFFFFFF", pin, "not_checked"),
        ("0020008008241234FFFFFFFF", pin, "not_checked"),
    ] {
        let observed = with_trace(&[SELECT, START, READ, (command, "6985")], REPORT);
        assert_eq!(
            results(&observed, &format!("card: {{never: [{entry}]}}")),
            expected,
            "{command} {entry}"
        );
    }
}

#[test]
fn never_holds_on_an_empty_trace_only_if_no_exchange_is_expected() {
    for (never, expected) in [
        ("{command: VERIFY}", "not_checked"),
        ("{command: SELECT, data: A0000000031010}", "not_checked"),
        ("{command: SELECT, p2: 02}", "not_checked"),
        ("{command: SELECT}", "held"),
        ("{cla: xx}", "held"),
        ("{command: VERIFY}, {ins: A4}", "held held"),
    ] {
        assert_eq!(
            results(
                &with_trace(&[], REPORT),
                &format!("card: {{never: [{never}]}}")
            ),
            expected,
            "{never}"
        );
    }
}

#[test]
fn never_does_not_hold_on_a_log_that_is_not_read_whole() {
    let start = log_of(&[SELECT]);
    for (log, expected) in [
        (start.clone(), "held"),
        (format!("{start}\n{}\n9000", VERIFY.0), "missing_log"),
        (
            format!("{start}\nsent {}\n{}", VERIFY.0, log_of(&[VERIFY])),
            "failed",
        ),
        (
            format!(">> 00000D {} A7\n<< 000002 9000 92", VERIFY.0),
            "missing_log",
        ),
        (
            format!(">> 02 {} 1A2B\n<< 02 9000 F109", VERIFY.0),
            "missing_log",
        ),
    ] {
        let observed = reported(REPORT, &[(Log::Apdus, &log)]);
        let yaml = "card: {never: [{command: VERIFY}]}";
        assert_eq!(results(&observed, yaml), expected, "{log}");
        assert_eq!(rejudged(&observed, yaml), expected, "{log}");
    }
}
