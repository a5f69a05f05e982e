//! Payments that broke off.

use super::{payment_with_card::*, *};
use crate::{
    emv::{ReportField, UnreplacedRefusal},
    judge::facts::observed::Faults,
};

const ONLINE_REQUEST: &str = "DF812908 30F0F000B0F0FF00";

fn timed_out(observed: Observed) -> Observed {
    let faults = Faults {
        waiting: Some(ReasonCode::Timeout.because("")),
        ..Faults::default()
    };
    Observed {
        reply: None,
        state: Some(PaymentState::Initiated),
        faults,
        ..observed
    }
}

#[test]
fn a_wrong_answer_that_was_written_fails() {
    let declines = "authorization: {outcome_parameter_set: {status: DECLINED}}";
    assert_eq!(
        results(&timed_out(reported(APPROVED, &[])), declines),
        "failed"
    );
    let mut observed = Observed {
        reply: reply(32),
        ..reported(ONLINE_REQUEST, &[])
    };
    observed.report.outcome_status = Some(OutcomeStatus::Approved);
    assert_eq!(results(&observed, "outcome_status: DECLINED"), "failed");
    assert_eq!(rejudged(&observed, "outcome_status: DECLINED"), "failed");
}

#[test]
fn what_the_terminal_did_not_get_to_does_not_fail() {
    let mut observed = timed_out(with_trace(&PAYMENT, ONLINE_REQUEST));
    observed.report.outcome_status = Some(OutcomeStatus::OnlineRequest);
    observed.has_issuer = true;
    for yaml in [
        "status_code: 0",
        "outcome_status: APPROVED",
        "issuer: {arqc: valid}",
        "completion: {data_record: {tags_present: 5A}}",
        "authorization: {transaction_data: {tags_present: 99}}",
        "card: {sequence: [{command: EXTERNAL AUTHENTICATE}]}",
        "card: {never: [{command: EXTERNAL AUTHENTICATE}]}",
    ] {
        assert_eq!(results(&observed, yaml), "timeout", "{yaml}");
    }
}

#[test]
fn a_forbidden_command_that_was_sent_fails() {
    let observed = timed_out(with_trace(&PAYMENT, ONLINE_REQUEST));
    assert_eq!(
        results(&observed, "card: {never: [{command: VERIFY}]}"),
        "failed"
    );
}

#[test]
fn an_outcome_that_asks_for_a_restart_is_not_the_last_word() {
    let approves = "authorization: {outcome_parameter_set: {status: APPROVED}}";
    assert_eq!(
        results(&timed_out(reported(RESTART, &[])), approves),
        "timeout"
    );
}

#[test]
fn a_part_that_a_refused_write_would_have_changed_is_not_judged() {
    let refusal = UnreplacedRefusal {
        why: String::new(),
        fields: [ReportField::Authorization].into(),
    };
    let observed = Observed {
        unreplaced_refusal: Some(refusal),
        ..reported(APPROVED, &[])
    };
    let declines = "authorization: {outcome_parameter_set: {status: DECLINED}}";
    assert_eq!(results(&observed, declines), "protocol_error");
}

#[test]
fn a_contradiction_does_not_excuse_a_wrong_answer() {
    let mut observed = reported(APPROVED, &[]);
    observed.report.outcome_status = Some(OutcomeStatus::Declined);
    assert_eq!(results(&observed, "outcome_status: APPROVED"), "failed");
}

#[test]
fn nothing_is_held_against_a_poi_whose_probe_failed() {
    let faults = Faults {
        probe: Some(ReasonCode::Disconnected.because("")),
        ..Faults::default()
    };
    let observed = Observed {
        reply: reply(32),
        faults,
        ..with_trace(&PAYMENT, APPROVED)
    };
    let yaml = "{status_code: 0, card: {never: [{command: VERIFY}]}, authorization: {outcome_parameter_set: {status: DECLINED}}}";
    assert_eq!(
        results(&observed, yaml),
        "disconnected disconnected disconnected"
    );
    assert_eq!(
        rejudged(&observed, yaml),
        "disconnected disconnected disconnected"
    );
}

#[test]
fn a_wrong_status_code_before_a_time_out_still_fails_when_it_is_rejudged() {
    let observed = Observed {
        reply: reply(0),
        expects_code: true,
        ..timed_out(Observed::default())
    };
    assert_eq!(results(&observed, "status_code: 5"), "failed");
    assert_eq!(rejudged(&observed, "status_code: 5"), "failed");
}

#[test]
fn the_fault_that_may_have_caused_the_others_is_the_payments() {
    let mut observed = reported(APPROVED, &[]);
    let code = |observed: &Observed| judge(observed).fault().map(|fault| fault.code);
    observed.unreplaced_refusal = Some(UnreplacedRefusal {
        why: String::new(),
        fields: [].into(),
    });
    assert_eq!(code(&observed), Some(ReasonCode::ProtocolError));
    observed.faults.backend = Some(ReasonCode::Switcloud.because(""));
    assert_eq!(code(&observed), Some(ReasonCode::Switcloud));
    observed.reply = reply(32);
    assert_eq!(code(&observed), Some(ReasonCode::DeviceError));
    observed.faults.probe = Some(ReasonCode::Alert.because(""));
    assert_eq!(code(&observed), Some(ReasonCode::Alert));
}

#[test]
fn a_fault_does_not_hide_a_contradiction() {
    let mut observed = timed_out(reported(APPROVED, &[]));
    observed.report.outcome_status = Some(OutcomeStatus::Declined);
    assert_eq!(
        judge(&observed).fault().unwrap().code,
        ReasonCode::Contradiction
    );
    let of_completion = "completion: {data_record: {tags_present: 5A}}";
    assert_eq!(results(&observed, of_completion), "timeout");
    assert_eq!(rejudged(&observed, of_completion), "timeout");
}

#[test]
fn a_refused_write_does_not_undo_a_decision() {
    let mut observed = reported(APPROVED, &[]);
    observed.report.outcome_status = Some(OutcomeStatus::Approved);
    observed.unreplaced_refusal = Some(UnreplacedRefusal {
        why: String::new(),
        fields: [ReportField::OutcomeStatus].into(),
    });
    assert_eq!(results(&observed, "outcome_status: DECLINED"), "failed");
}

#[test]
fn a_generate_ac_that_no_later_one_can_mend_fails() {
    let arqc = (
        "80AE80000F 000000001500 0000008000 11223344 00",
        "800E 80 0001 A1A2A3A4A5A6A7A8 060112 9000",
    );
    for (last, entry, expected) in [
        (GENERATE_AC, "cryptogram: AAC", "held failed"),
        (arqc, "cryptogram: AAC", "held timeout"),
        (arqc, "tags: {9F02: '000000009900'}", "held failed"),
        (arqc, "tags: {95: '0000000000'}", "held timeout"),
    ] {
        let observed = timed_out(with_trace(&[SELECT, START, READ, last], ONLINE_REQUEST));
        let yaml = format!("card: {{sequence: [{{command: GENERATE AC, {entry}}}]}}");
        assert_eq!(results(&observed, &yaml), expected, "{entry}");
    }
}
