//! Decides from how far the terminal got which of its values are its last word.
//!
//! A wrong answer that the terminal gave counts against it, even if the payment then broke off.
//! What the terminal did not get to write, or may still have changed, does not.

use super::{
    contents::Content,
    known_trace::KnownTrace,
    no_value::{NoValue, SourceKind},
    source::TlvSource,
};
use crate::{
    emv::{
        List, Log, ReportField, Tlv,
        apdu::Trace,
        outcome::{self, APPROVED, DECLINED, OutcomeStatus, STATUS},
    },
    model::{ArqcStatus, Evidence, IssuerEvidence, Part, PaymentState, Reason, ReasonCode},
};

pub struct PaymentProgress<'a> {
    evidence: &'a Evidence,
    pub unfinished: Option<&'a Reason>,
    pub probe_failed: bool,
    /// Whether the terminal has approved or declined for good, and so is done with the card.
    pub has_decided: bool,
}

impl<'a> PaymentProgress<'a> {
    pub fn of(evidence: &'a Evidence, fault: Option<&'a Reason>, authorization: &Content) -> Self {
        let probe_failed =
            fault.is_some() && (evidence.probe_failed || !evidence.is_of_current_revision());
        let unfinished =
            fault.filter(|fault| probe_failed || fault.code != ReasonCode::Contradiction);
        let unfinished = evidence.broken_off.as_ref().or(unfinished);
        let has_ended_with_decision = evidence.state == Some(PaymentState::Completed)
            && evidence
                .outcome_status
                .is_some_and(OutcomeStatus::is_decision);
        let status = authorization
            .last_outcome()
            .and_then(|outcome| STATUS.read(&outcome));
        let has_decided_offline = matches!(status.as_deref(), Some(APPROVED | DECLINED));
        let is_up_to_date = !probe_failed && evidence.out_of_date.is_empty();
        let has_decided = is_up_to_date && (has_ended_with_decision || has_decided_offline);
        Self {
            evidence,
            unfinished,
            probe_failed,
            has_decided,
        }
    }

    /// Fails if the payment broke off, unless the terminal had given its last word on the matter by
    /// then.
    fn unless_open(&self, is_last_word: bool) -> Result<(), NoValue> {
        match self.unfinished {
            Some(fault) if self.probe_failed || !is_last_word => {
                Err(NoValue::Unknowable(fault.clone()))
            }
            _ => Ok(()),
        }
    }

    fn is_completed(&self) -> bool {
        self.evidence.state == Some(PaymentState::Completed)
    }

    pub fn outcome_status(&self) -> Result<OutcomeStatus, NoValue> {
        let is_last_word = match self.evidence.outcome_status {
            None | Some(OutcomeStatus::Undefined) => false,
            // No write may change a decision, so a refused one makes no difference.
            Some(status) if status.is_decision() => true,
            Some(_) if !self.evidence.out_of_date.is_empty() => false,
            Some(status) => status.is_final() || self.is_completed(),
        };
        self.unless_open(is_last_word)?;
        if self.evidence.state.is_none() {
            return Err(NoValue::made_elsewhere());
        }
        match (self.evidence.outcome_status, &self.evidence.refusal) {
            (Some(OutcomeStatus::Undefined), _) => Err(NoValue::NotReported(
                "the terminal wrote no outcome_status".to_owned(),
            )),
            (Some(status), _) => Ok(status),
            (None, Some(refusal)) => Err(refused("outcome_status", refusal)),
            (None, None) => Err(NoValue::not_checked("the evidence has no outcome_status")),
        }
    }

    pub fn part(&self, part: Part, content: Content) -> TlvSource {
        let field = if part == Part::Completion {
            ReportField::Completion
        } else {
            ReportField::Authorization
        };
        let asks_for_restart = match content.last_outcome() {
            Some(outcome) => outcome::asks_for_restart(&outcome),
            None => self
                .evidence
                .outcome_status
                .is_some_and(OutcomeStatus::asks_for_restart),
        };
        let is_last_word = content.is_written()
            && !self.evidence.out_of_date.contains(&field)
            && (self.is_completed() || !asks_for_restart);
        self.source(SourceKind::Part(part), content, is_last_word)
    }

    pub fn log(&self, log: Log, content: Content) -> TlvSource {
        let is_last_word = self.has_decided && content.is_written();
        self.source(SourceKind::Log(log), content, is_last_word)
    }

    fn source(&self, kind: SourceKind, content: Content, is_last_word: bool) -> TlvSource {
        let list = self
            .unless_open(is_last_word)
            .and_then(|()| self.list(kind, content));
        TlvSource::new(kind, list)
    }

    fn list(&self, kind: SourceKind, content: Content) -> Result<List, NoValue> {
        if self.evidence.state.is_none() {
            return Err(NoValue::made_elsewhere());
        }
        let not_kept = match content {
            Content::Tlv(list) if !list.is_empty() => return Ok(list),
            Content::NotHex(cause) => return Err(kind.no_value(&format!("is not hex: {cause}"))),
            Content::Unknown(why) => Some(why),
            Content::Tlv(_) | Content::Missing => None,
        };
        let refusal = self.evidence.refusal.as_ref();
        if let Some(refusal) = refusal
            && let SourceKind::Part(part) = kind
        {
            return Err(refused(part.name(), refusal));
        }
        if let Some(why) = not_kept {
            return Err(NoValue::not_checked(why));
        }
        Err(match refusal {
            Some(refusal) => kind.no_value(&format!("is missing or out of date; {refusal}")),
            None => kind.no_value("was not reported"),
        })
    }

    pub fn pin_block(&self, block: Option<Tlv>) -> Result<Option<Tlv>, NoValue> {
        let is_up_to_date = !self.evidence.out_of_date.contains(&ReportField::PinBlock);
        self.unless_open(is_up_to_date && (block.is_some() || self.has_decided))?;
        match self.evidence.has_pin_block {
            Some(_) => Ok(block),
            None => Err(NoValue::not_checked(
                "the evidence does not say whether there was a PIN block",
            )),
        }
    }

    pub fn trace(&self, trace: Option<Trace>) -> Result<KnownTrace, NoValue> {
        self.unless_open(trace.is_some())?;
        let trace = trace.ok_or_else(|| {
            SourceKind::Exchanges.no_value(
                "is missing; it comes from a probe that traces, or from the terminal's apdus log",
            )
        })?;
        let gap = trace
            .gap
            .map(|gap| ReasonCode::MissingLog.because(format!("the trace of the card {gap}")));
        let unfinished = self.unfinished.filter(|_| !self.has_decided);
        Ok(KnownTrace {
            trace,
            doubt: unfinished.cloned().or(gap),
        })
    }

    pub fn reversal(&self) -> Result<bool, NoValue> {
        self.unless_open(false)?;
        let unseen = || NoValue::not_checked("only `swittest poi --host` sees a reversal");
        self.evidence.reversal.ok_or_else(unseen)
    }

    pub fn issuer(&self) -> Result<IssuerEvidence, NoValue> {
        let issuer = self.evidence.issuer.clone();
        let was_asked = issuer
            .as_ref()
            .is_some_and(|issuer| issuer.arqc != ArqcStatus::None);
        self.unless_open(self.has_decided || (was_asked && self.evidence.out_of_date.is_empty()))?;
        issuer
            .ok_or_else(|| NoValue::not_checked("swittest did not play the issuer in this payment"))
    }
}

fn refused(what: &str, refusal: &str) -> NoValue {
    NoValue::Unknowable(ReasonCode::ProtocolError.because(format!("there is no {what}; {refusal}")))
}
