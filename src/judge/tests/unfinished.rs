//! Payments that broke off.

use super::{payment_with_card::*, *};
use crate::emv::{ReportField, UnreplacedRefusal};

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
    observed.report.outcome_status = Some(OutcomeStatus::Declined);
    assert_eq!(code(&observed), Some(ReasonCode::Contradiction));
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
