mod agreement;
mod books;
mod commands;
mod damage;
mod odd_cards;
mod payment_with_card;
mod scripted_terminal;
mod set_up;
mod unfinished;

use std::time::Duration;

use proptest::prelude::*;

use super::*;
use crate::{
    document::{Document, Format},
    emv::{CardSecrets, Hex, Log, Masking, RawReport, outcome::OutcomeStatus},
    model::{
        Assertion, Check, CheckResult, Config, Evidence, Expectations, Expected, FieldPath,
        PaymentState, ReasonCode, Status, TestPayment, Verdict,
    },
    text::join,
};

/// APPROVED with NO CVM; a data record with an amount, a PAN and a TVR; discretionary data with no
/// error.
const APPROVED: &str = "DF812908 10F0F000B0F0FF00
    FF8105 1A 9F0206000000000500 5A085413330089020011 95050000008001
    FF8106 0A DF8115060000000000FF";

const PRESENT_CARD: &str = "DF811602 1502";
const CARD_READ: &str = "DF811602 1704";
/// TRY AGAIN from start B, after a time-out on level 1.
const RESTART: &str = "DF812908 7010F0F000F0FF00 DF8115060100000000FF";

fn reported(authorization: &str, logs: &[(Log, &str)]) -> Observed {
    let logs = logs
        .iter()
        .map(|(log, text)| (*log, (*text).to_owned()))
        .collect();
    let report = RawReport {
        authorization: Some(authorization.to_owned()),
        logs,
        ..RawReport::default()
    };
    Observed {
        reply: reply(0),
        state: Some(PaymentState::Completed),
        report,
        ..Observed::default()
    }
}

fn reply(code: u32) -> Option<Status> {
    Some(Status {
        code,
        message: None,
    })
}

fn expectations(yaml: &str) -> Expectations {
    Document::parse(yaml, Format::Yaml).unwrap().read().unwrap()
}

fn judge(observed: &Observed) -> Judge {
    examine(observed, Masking::Full, &CardSecrets::default()).0
}

fn evidence(observed: &Observed) -> Evidence {
    examine(observed, Masking::Full, &CardSecrets::default()).1
}

fn checks(observed: &Observed, yaml: &str) -> Vec<Check> {
    judge(observed).check_all(&expectations(yaml))
}

fn words(checks: Vec<Check>) -> String {
    let word = |check: Check| match check.result {
        CheckResult::Held => "held",
        CheckResult::Failed(_) => "failed",
        CheckResult::Unchecked(reason) => reason.code.name(),
    };
    join(checks.into_iter().map(word), " ")
}

fn results(observed: &Observed, yaml: &str) -> String {
    words(checks(observed, yaml))
}

/// Returns the results of judging the payment's stored evidence, which was gathered for other
/// expectations.
fn rejudged(observed: &Observed, yaml: &str) -> String {
    rejudged_evidence(&evidence(observed), yaml)
}

fn rejudged_evidence(evidence: &Evidence, yaml: &str) -> String {
    let stored = StoredPayment {
        evidence,
        expectations: &Expectations::default(),
        checks: &[],
    };
    words(rejudge_for(stored, yaml).checks)
}

fn rejudge_for(stored: StoredPayment<'_>, yaml: &str) -> Rejudged {
    let circumstances = Circumstances {
        config: &Config::default(),
        payment: &TestPayment {
            expectations: expectations(yaml),
            ..TestPayment::default()
        },
        card: None,
        ics_not: &[],
        earlier_numbers: &[],
    };
    rejudge(stored, circumstances, &SetUp::default())
}

#[test]
fn the_first_of_all_failures_is_the_reason() {
    let checks = checks(
        &reported(APPROVED, &[]),
        "authorization: {outcome_parameter_set: {status: [DECLINED, APPROVED], cvm: ONLINE PIN}, error_indication: {l2: NO PPSE}}",
    );
    assert_eq!(checks.len(), 3);
    let (verdict, reason) = why_not_pass(&checks).unwrap();
    assert_eq!(verdict, Verdict::Fail);
    assert_eq!(
        reason.message,
        "authorization.outcome_parameter_set.cvm: expected ONLINE PIN, got NO CVM (and 1 more)"
    );
}

#[test]
fn kernel_8_has_its_own_outcome_tag() {
    assert_eq!(
        results(
            &reported("9F82100120", &[]),
            "authorization: {outcome_parameter_set: {status: DECLINED, cvm: NO CVM}}"
        ),
        "held failed"
    );
}

#[test]
fn tags_are_looked_for_only_in_their_own_group() {
    let yaml = "authorization:
      data_record:
        tags: {9F02: [000000001000, 0000000005xx], 95: {mask: 0000008000, value: 0000008000}, 5A: 54}
        tags_present: [5A, DF8115]
        tags_not_present: [57, 95]
      discretionary_data: {tags_present: [DF8115, 5A]}";
    assert_eq!(
        results(&reported(APPROVED, &[]), yaml),
        "held held failed held failed held failed held failed"
    );
}

#[test]
fn without_a_data_record_only_absence_holds() {
    let yaml =
        "authorization: {data_record: {tags: {9C: 00}, tags_present: 9C, tags_not_present: 9C}}";
    assert_eq!(
        results(&reported("9C0100", &[]), yaml),
        "failed failed held"
    );
}

#[test]
fn a_part_that_is_missing_or_broken_fails_every_check() {
    let expected = "{data_record: {tags_not_present: 57}, transaction_data: {tags_not_present: 57},
        intermediate_signals: {transaction_data: {tags_not_present: 57}}}";
    let logs = [(Log::AllTags, "9C0100"), (Log::Signals, PRESENT_CARD)];
    assert_eq!(
        results(
            &reported(APPROVED, &logs),
            &format!("authorization: {expected}")
        ),
        "held held held"
    );
    assert_eq!(
        results(
            &reported(APPROVED, &logs),
            &format!("completion: {expected}")
        ),
        "failed failed failed"
    );
    for broken in ["DF812908", "not hex", " "] {
        assert_eq!(
            results(
                &reported(broken, &logs),
                &format!("authorization: {expected}")
            ),
            "failed failed failed"
        );
    }
}

#[test]
fn transaction_data_that_the_part_lacks_needs_the_log() {
    let yaml = "authorization: {transaction_data: {tags: {9F02: 000000000500, 9C: 00}, tags_not_present: [57, 5A]}}";
    assert_eq!(
        results(
            &reported(APPROVED, &[(Log::AllTags, "9C0100 9F020101")]),
            yaml
        ),
        "held held held failed"
    );
    assert_eq!(
        results(&reported(APPROVED, &[]), yaml),
        "held missing_log missing_log failed"
    );
    assert_eq!(
        results(&reported(APPROVED, &[(Log::AllTags, "9C")]), yaml),
        "held missing_log missing_log failed"
    );
}

#[test]
fn an_unchecked_expectation_is_not_a_pass() {
    let checks = checks(
        &reported(APPROVED, &[]),
        "restart: {outcome_parameter_set: {start: B}}",
    );
    assert_eq!(
        why_not_pass(&checks),
        Some((
            Verdict::NonConclusive,
            ReasonCode::MissingLog.because("the signals log was not reported")
        ))
    );
}

#[test]
fn each_entry_takes_a_later_signal() {
    let expecting = |messages: [&str; 2]| {
        let entries = messages.map(|message| {
            format!("{{user_interface_request_data: {{message_identifier: {message}}}}}")
        });
        format!(
            "authorization: {{intermediate_signals: [{}]}}",
            entries.join(", ")
        )
    };
    let flat = format!("{PRESENT_CARD} DF811602 1E00 {CARD_READ}");
    let wrapped = format!("E106 {PRESENT_CARD} E103 9C0100 E106 {CARD_READ}");
    for log in [flat, wrapped] {
        let observed = reported(APPROVED, &[(Log::Signals, &log)]);
        assert_eq!(
            results(&observed, &expecting(["PRESENT CARD", "CARD READ OK"])),
            "held held"
        );
        assert_eq!(
            results(&observed, &expecting(["CARD READ OK", "PRESENT CARD"])),
            "held failed"
        );
        assert_eq!(
            results(&observed, &expecting(["PRESENT CARD", "PRESENT CARD"])),
            "held failed"
        );
    }
}

#[test]
fn one_signal_must_fit_a_whole_entry() {
    let observed = reported(
        APPROVED,
        &[(Log::Signals, &format!("{PRESENT_CARD} {CARD_READ}"))],
    );
    let yaml = "authorization: {intermediate_signals: {user_interface_request_data:
        {message_identifier: PRESENT CARD, status: CARD READ SUCCESSFULLY}}}";
    assert_eq!(results(&observed, yaml), "held failed");
}

#[test]
fn a_restart_is_the_first_signal_with_a_start() {
    let yaml =
        "restart: {outcome_parameter_set: {start: B}, error_indication: {l1: TIME OUT ERROR}}";
    let no_restart = "DF812908 10F0F000B0F0FF00";
    assert_eq!(
        results(
            &reported(
                APPROVED,
                &[(Log::Signals, &format!("{no_restart} {RESTART}"))]
            ),
            yaml
        ),
        "held held"
    );
    assert_eq!(
        results(&reported(APPROVED, &[(Log::Signals, no_restart)]), yaml),
        "failed failed"
    );
}

#[test]
fn card_data_is_judged_before_it_is_masked() {
    let observed = reported(APPROVED, &[(Log::Apdus, "5413330089020011")]);
    let checks = checks(
        &observed,
        "authorization: {data_record: {tags: {5A: 5413330089990011}}}",
    );
    assert_eq!(checks[0].result, CheckResult::Failed(None));
    assert_eq!(
        (&*checks[0].expected, checks[0].actual.as_deref()),
        ("541333******0011", Some("541333******0011"))
    );
    assert!(
        !serde_json::to_string(&evidence(&observed))
            .unwrap()
            .contains("008902")
    );
}

#[test]
fn absence_is_proved_neither_by_padding_nor_by_the_first_copy_of_a_record() {
    let absent = "authorization: {data_record: {tags_not_present: [5A]}, transaction_data: {tags_not_present: [57]}}";
    assert_eq!(results(&reported("00 00", &[]), absent), "failed failed");
    assert_eq!(
        results(
            &reported("FF810500 FF8105035A0154", &[(Log::AllTags, "00")]),
            absent
        ),
        "failed missing_log"
    );
}

#[test]
fn a_broken_element_affects_only_the_checks_that_may_need_it() {
    let observed = reported(
        "FF81060E DF8115060000000000FF 9F6E0901  DF812908 10F0F000B0F0FF00  FF8105039C0100",
        &[(Log::AllTags, "9A03261227")],
    );
    let holds =
        "authorization: {outcome_parameter_set: {status: APPROVED}, error_indication: {l2: OK},
        data_record: {tags: {9C: 00}, tags_not_present: 57}, transaction_data: {tags_present: 9C}}";
    assert_eq!(results(&observed, holds), "held held held held held");
    let needs_it = "authorization: {discretionary_data: {tags_not_present: 57},
        transaction_data: {tags: {9A: 261227}, tags_not_present: 57}}";
    assert_eq!(results(&observed, needs_it), "failed failed failed");
    assert_eq!(
        rejudged(&observed, needs_it),
        "not_checked not_checked not_checked"
    );
}

#[test]
fn a_value_does_not_count_if_one_that_would_win_may_be_unread() {
    let observed = reported("7003 9C0520 9C0100", &[]);
    assert_eq!(
        results(
            &observed,
            "authorization: {transaction_data: {tags: {9C: 00}}}"
        ),
        "failed"
    );
    let mut observed = reported(APPROVED, &[(Log::AllTags, "9F270180 9F")]);
    observed.report.completion = observed.report.authorization.clone();
    let yaml = "{authorization: &same {transaction_data: {tags: {9F27: 80}}}, completion: *same}";
    assert_eq!(results(&observed, yaml), "held missing_log");
}

#[test]
fn no_verdict_rests_on_a_guess_about_ff() {
    let absent = |tag| format!("authorization: {{data_record: {{tags_not_present: {tag}}}}}");
    assert_eq!(
        results(&reported("FF810506 FF50039C0100", &[]), &absent("50")),
        "not_checked"
    );
    assert_eq!(
        results(&reported("FF810505 FFDF010100", &[]), &absent("DF01")),
        "not_checked"
    );
}

#[test]
fn signals_before_a_break_in_their_log_still_count() {
    let observed = reported(
        APPROVED,
        &[(Log::Signals, &format!("E106 {PRESENT_CARD} E17F"))],
    );
    let expecting = |message| {
        format!(
            "authorization: {{intermediate_signals: {{user_interface_request_data: {{message_identifier: {message}}}}}}}"
        )
    };
    assert_eq!(results(&observed, &expecting("PRESENT CARD")), "held");
    assert_eq!(
        results(&observed, &expecting("CARD READ OK")),
        "missing_log"
    );
    assert_eq!(
        results(&observed, "restart: {outcome_parameter_set: {start: B}}"),
        "missing_log"
    );
}

#[test]
fn evidence_that_does_not_say_whether_there_was_a_pin_block_proves_no_absence() {
    let observed = reported(APPROVED, &[(Log::AllTags, "9C0100")]);
    let yaml = "authorization: {transaction_data: {tags_not_present: 99}}";
    assert_eq!(rejudged(&observed, yaml), "held");
    let mut evidence = evidence(&observed);
    evidence.has_pin_block = None;
    assert_eq!(rejudged_evidence(&evidence, yaml), "not_checked");
}

#[test]
fn only_an_approval_on_one_side_is_a_contradiction() {
    use OutcomeStatus::*;
    let [approved, declined, online, ended] =
        ["10", "20", "30", "40"].map(|status| format!("DF812901{status}"));
    for (authorization, completion, stated, is_contradiction) in [
        (&approved, None, Declined, true),
        (&approved, None, EndApplication, true),
        (&declined, None, Approved, true),
        (&ended, None, Approved, true),
        (&online, Some(&declined), Approved, true),
        (&approved, None, Undefined, false),
        (&ended, None, Declined, false),
        (&online, None, Approved, false),
        (&online, None, Declined, false),
        (&online, Some(&approved), OnlineRequest, false),
        (&online, Some(&ended), Approved, false),
    ] {
        let mut observed = reported(authorization, &[]);
        (observed.report.completion, observed.report.outcome_status) =
            (completion.cloned(), Some(stated));
        assert_eq!(
            judge(&observed).fault().is_some(),
            is_contradiction,
            "{authorization} {completion:?} {stated}"
        );
    }
}

#[test]
fn a_bound_on_the_duration_is_judged_only_if_our_own_delay_cannot_change_the_answer() {
    let [duration, own_delay] = [1600, 1500].map(Duration::from_millis);
    let judge = judge(&Observed {
        duration,
        own_delay,
        ..reported(APPROVED, &[])
    });
    let bounds = [
        Expected::AtMost(99),
        Expected::AtMost(1000),
        Expected::AtMost(1600),
        Expected::AtLeast(101),
    ];
    let checks = bounds.map(|bound| judge.check(&FieldPath::Duration.is(bound)));
    assert_eq!(words(checks.into()), "failed not_checked held not_checked");
    assert!(judge.read(FieldPath::Duration).is_err());
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..crate::seeded() })]

    #[test]
    fn cutting_a_report_short_or_spoiling_a_length_never_makes_a_check_hold(
        (field, written) in prop::sample::select(vec![
            ("status", "DECLINED"), ("not status", "APPROVED"), ("l2", "NO PPSE"), ("not l2", "OK"),
            ("9F02", "000000000600"), ("not 9F02", "0000000005xx"), ("not data_record.95", "0000008001"),
            ("not 9F26", "0000000000000000"), ("data_record.57", "present"),
        ]),
        at: prop::sample::Index,
        overlong in prop::option::of(prop::sample::select(vec![3, 15, 18, 26, 36, 45, 49])),
    ) {
        let (negated, field) = (field.starts_with("not "), field.trim_start_matches("not "));
        let assertion = Assertion { negated, ..assertion(field.parse().unwrap(), written).unwrap() };
        let mut bytes = APPROVED.parse::<Hex>().unwrap().0;
        prop_assert_ne!(judge(&reported(APPROVED, &[])).check(&assertion).result, CheckResult::Held);
        match overlong {
            Some(length) => bytes[length] = 0x7F,
            None => bytes.truncate(at.index(bytes.len())),
        }
        let damaged = reported(&Hex(bytes).to_string(), &[(Log::AllTags, "9C0100")]);
        prop_assert_ne!(judge(&damaged).check(&assertion).result, CheckResult::Held);
    }
}

#[test]
fn each_matcher_holds_fails_or_has_no_answer() {
    let report = "95050040000000 9F0206000000001500 9F36020100 500456495341 8407A0000000041010 9F030600000000001A 9F1A0102";
    let observed = Observed {
        sent_trd: "9F0206000000001500 9F36020001".parse().unwrap(),
        ..reported(report, &[(Log::AllTags, "9C0100")])
    };
    for (tag, matcher, expected) in [
        ("95", "{bits: {B2b7: true, new card: false}}", "held"),
        ("95", "{bits: {expired application: false}}", "failed"),
        ("84", "{prefix: A000000004, length: 7}", "held"),
        ("84", "{prefix: A000000004, length: 8}", "failed"),
        ("84", "{prefix: A000000004101000}", "failed"),
        ("9F02", "{min: 1500, max: 1500}", "held"),
        ("9F02", "{max: 1499}", "failed"),
        ("9F36", "{min: 256, max: 256}", "held"),
        ("50", "{text: VISA}", "held"),
        ("50", "{text: visa}", "failed"),
        ("84", "{not: [A0000000031010, {prefix: B0}]}", "held"),
        ("84", "{not: {not: A0000000031010}}", "failed"),
        ("9F02", "{same_as: trd}", "held"),
        ("9F36", "{same_as: trd}", "failed"),
        ("95", "{not: {same_as: trd}}", "not_checked"),
        // A value that is absent or malformed holds under no negation.
        ("9F26", "{not: 0000000000000000}", "failed"),
        ("9F1A", "{not: 0250}", "failed"),
        ("9F03", "{not: {min: 5}}", "failed"),
        ("50", "{not: {bits: {B5b1: true}}}", "failed"),
    ] {
        let yaml = format!("authorization: {{transaction_data: {{tags: {{{tag}: {matcher}}}}}}}");
        assert_eq!(results(&observed, &yaml), expected, "{tag}: {matcher}");
        let in_a_cell = assertion(tag.parse().unwrap(), matcher).unwrap();
        assert_eq!(
            words(vec![judge(&observed).check(&in_a_cell)]),
            expected,
            "{tag}: {matcher}"
        );
    }
}

#[test]
fn a_terminal_that_rewrites_its_transaction_data_is_still_held_to_what_it_was_sent() {
    let mut observed = reported("9F0206000000000001", &[]);
    (observed.sent_trd, observed.report.trd) = (
        "9F0206000000001500".parse().unwrap(),
        Some("9F0206000000000001".into()),
    );
    let yaml = "authorization: {transaction_data: {tags: {9F02: {same_as: trd}}}}";
    assert_eq!(
        [results(&observed, yaml), rejudged(&observed, yaml)],
        ["failed"; 2]
    );
}

#[test]
fn a_failed_matcher_shows_what_differs_unless_that_is_card_data() {
    let judge = judge(&reported(
        "95050040000000 9F0206000000001500 5F200441424344",
        &[],
    ));
    let check =
        |tag: &str, matcher| judge.check(&assertion(tag.parse().unwrap(), matcher).unwrap());
    assert_eq!(
        check("95", "{bits: {B2b7: false}}").differences,
        ["byte 2, bit 7 (expired application): expected clear, is set"]
    );
    assert_eq!(
        check("9F02", "{max: 1000}").differences,
        ["its number is 1500"]
    );
    let name = check("5F20", "{text: ABCE}");
    assert_eq!((&*name.expected, name.differences.len()), ("********", 0));
}

#[test]
fn a_part_with_more_tags_than_the_limit_is_not_judged() {
    let yaml = "authorization: {transaction_data: {tags: {9C: 00}}}";
    assert_eq!(
        results(&reported(&"9C0100".repeat(10_000), &[]), yaml),
        "held"
    );
    assert_eq!(
        results(&reported(&"9C0100".repeat(10_001), &[]), yaml),
        "not_checked"
    );
}
