//! A script's step: its delay, its payment and its checks.

use std::sync::Arc;

use tokio::time::sleep;

use super::{CaseRun, FalseStep, NodeOutcome, ThreadState, shape::has_alternative};
use crate::{
    emv::mask_script_text,
    engine::{outcome::PaymentOutcome, payment::request::PaymentRequest},
    judge,
    judge::NoValue,
    model::{
        ABSENT, Check, CheckField, CheckResult, Comparison, Item, Keep, NodeId, Pay, Piece, Reason,
        ReasonCode, Row, ScriptCheck, ScriptStep, Subject, Template, TrailEntry,
    },
    script,
};

impl CaseRun<'_> {
    /// An error is neither true nor false, and ends the case.
    pub(super) async fn step(
        &self,
        id: NodeId,
        step: &ScriptStep,
        thread: &mut ThreadState,
        entry: &mut TrailEntry,
    ) -> Result<NodeOutcome, Reason> {
        if !step.delay.0.is_zero()
            && self
                .unless_stopped(thread, sleep(step.delay.0))
                .await
                .is_none()
        {
            return Ok(NodeOutcome::Stopped);
        }
        let has_alternative = has_alternative(self.case, id);
        // A run that checks nothing must still choose its branches.
        let is_checked = has_alternative || !self.benches.context.options.skips_checks;
        let mut fault = None;
        let mut is_cut_short = false;
        for (index, item) in step.items.iter().enumerate() {
            let done = match item {
                Item::Pay(_) if fault.is_some() => {
                    is_cut_short = true;
                    break;
                }
                Item::Pay(pay) => {
                    if let Some(latest) = &thread.latest
                        && let Some(earlier) = latest.judge.fault()
                    {
                        return Err(earlier.clone());
                    }
                    let Some(outcome) = self.pay(pay, step, &step.items[index..], thread).await?
                    else {
                        return Ok(NodeOutcome::Stopped);
                    };
                    entry.payment_id.clone_from(&outcome.payment_id);
                    fault = outcome.judge.fault().cloned();
                    if let Some(reason) = &outcome.unmet_set_up {
                        self.keep_from_passing(thread, id, reason);
                    }
                    thread.latest = Some(Arc::new(outcome));
                    Ok(())
                }
                // After a fault, the step goes on only to find a wrong answer.
                Item::Keep(keep) if fault.is_some() => self.keep(keep, thread).or(Ok(())),
                Item::Keep(keep) => self.keep(keep, thread),
                Item::Assertion(_) if !is_checked => Ok(()),
                Item::Assertion(claim) => self
                    .check(claim, thread)
                    .map(|check| entry.checks.push(check)),
                Item::Precondition(claim) => self.require(claim, thread, entry),
            };
            done.map_err(|reason| fault.clone().unwrap_or(reason))?;
        }
        let outcome = if is_checked {
            outcome_of(id, step, entry)
        } else {
            Ok(NodeOutcome::True)
        };
        let Some(fault) = fault else { return outcome };
        match outcome {
            // A wrong answer fails the case, whatever came after it.
            Ok(NodeOutcome::False(_)) if !has_alternative => outcome,
            // The terminal's decision may yet lead to a `Fail`, but the thread pays no more.
            Ok(_) if !is_cut_short && latest(thread)?.judge.has_decided() => {
                self.keep_from_passing(thread, id, &fault);
                outcome
            }
            _ => Err(fault),
        }
    }

    fn require(
        &self,
        claim: &ScriptCheck,
        thread: &ThreadState,
        entry: &mut TrailEntry,
    ) -> Result<(), Reason> {
        let check = self.check(claim, thread)?;
        let objection = judge::why_not_pass(std::slice::from_ref(&check));
        entry.checks.push(check);
        match objection {
            Some((_, why)) => Err(ReasonCode::Precondition.because(why.message)),
            None => Ok(()),
        }
    }

    /// `None` if the thread had to stop before the payment was sent. `rest` is the step from here
    /// on.
    async fn pay(
        &self,
        pay: &Pay,
        step: &ScriptStep,
        rest: &[Item],
        thread: &ThreadState,
    ) -> Result<Option<PaymentOutcome>, Reason> {
        let mut row = Row::default();
        for (input, value) in &pay.inputs {
            input
                .fill(&mut row, &self.filled(value)?)
                .map_err(exception)?;
        }
        row.check().map_err(exception)?;
        if let Some(card) = row.card.as_ref().and_then(|name| self.case.cards.get(name)) {
            row.use_software_card(card.clone());
        }
        // The assertions go with the payment, so that they are stored with it and an expected error
        // code is no fault.
        for item in rest {
            if let Item::Assertion(claim) = item
                && let Subject::Field(field) = claim.subject
                && let Ok(Some(operand)) = self.reported(&claim.operand)
                && let Ok(assertion) = script::assertion(field, claim.comparison, &operand)
            {
                row.assert(assertion);
            }
        }
        let config = match pay.config.checked_sub(1) {
            Some(index) => &self.case.more_configs[index],
            None => &self.planned.config,
        };
        let mut request = PaymentRequest {
            timeout: step.duration,
            ..PaymentRequest::of_row(&row, config)
        };
        if self.benches.context.options.skips_checks {
            request.drop_checks();
        }

        let bench = pay.bench(self.poi).map_err(exception)?;
        let session = self
            .benches
            .get(&bench)
            .expect("the run holds the case's benches");
        let Some(mut session) = self.unless_stopped(thread, session.lock()).await else {
            return Ok(None);
        };
        let locked = session.lock_for(self.attempt, &request, self.journal).await;
        if self.must_stop(thread) {
            return Ok(None);
        }
        let Some(guard) = self.unless_run_ended(thread, locked) else {
            return Ok(None);
        };
        let unsupported = session
            .why_unsupported(&request)
            .or_else(|| request.why_poi_cannot(&guard.poi.features, false));
        if let Some(reason) = unsupported.or_else(|| request.why_unsendable(&guard)) {
            return Err(reason);
        }
        let paid = session
            .pay(guard, self.attempt, &request, self.journal)
            .await;
        Ok(self.unless_run_ended(thread, paid))
    }

    pub(super) fn keep(&self, keep: &Keep, thread: &ThreadState) -> Result<(), Reason> {
        let Keep { slot, field } = keep;
        let value = match latest(thread)?.judge.read(*field) {
            Ok(value) => value,
            Err(NoValue::NotReported(why)) => {
                return Err(exception(format!("{field} cannot be kept: {why}")));
            }
            Err(NoValue::Unknowable(reason)) => return Err(reason),
        };
        if value.contains('*') {
            return Err(exception(format!(
                "{field} is masked, so it cannot be kept; assert on it, or keep card data"
            )));
        }
        self.kept.lock().insert(*slot, value);
        Ok(())
    }

    fn check(&self, claim: &ScriptCheck, thread: &ThreadState) -> Result<Check, Reason> {
        let ScriptCheck {
            subject,
            comparison,
            operand,
        } = claim;
        match (subject, self.reported(operand)?) {
            (Subject::Field(field), Some(operand)) => {
                let assertion =
                    script::assertion(*field, *comparison, &operand).map_err(exception)?;
                Ok(latest(thread)?.judge.check(&assertion))
            }
            (Subject::Field(field), None) => {
                let check =
                    judge::compare_text(None, Comparison::Equals, None).map_err(exception)?;
                Ok(Check {
                    field: CheckField::Path(*field),
                    actual: latest(thread)?.judge.read(*field).ok(),
                    ..check
                })
            }
            (Subject::Value(value), operand) => {
                let value = self.reported(value)?;
                judge::compare_text(value.as_deref(), *comparison, operand.as_deref())
                    .map_err(exception)
            }
        }
    }

    /// `None` if the text uses a parameter that was kept from an absent tag.
    fn reported(&self, template: &Template) -> Result<Option<String>, Reason> {
        let text = self.filled(template)?;
        let kept = self.kept.lock();
        for piece in &template.0 {
            if let Piece::Kept(slot) = piece
                && kept.get(slot).is_some_and(|value| value == ABSENT)
            {
                return Ok(None);
            }
        }
        Ok(Some(text))
    }

    fn filled(&self, template: &Template) -> Result<String, Reason> {
        self.fill(template)
            .ok_or_else(|| exception("a parameter has no value yet"))
    }
}

/// Decides a step by its checks. An error says why they do not decide it.
fn outcome_of(id: NodeId, step: &ScriptStep, entry: &TrailEntry) -> Result<NodeOutcome, Reason> {
    // An inverted step would turn a failure into a pass, so it needs every one of its assertions to
    // be checked.
    let is_decided = !step.is_inverted && entry.checks.iter().any(Check::has_failed);
    if !is_decided && let Some(reason) = entry.checks.iter().find_map(Check::unchecked_reason) {
        return Err(reason.clone());
    }
    let without_value = entry
        .checks
        .iter()
        .find(|check| matches!(check.result, CheckResult::Failed(Some(_))));
    let why = match judge::why_not_pass(&entry.checks) {
        None if step.is_inverted => "its assertions hold, and matchResult is false".to_owned(),
        None => return Ok(NodeOutcome::True),
        Some(_) if step.is_inverted => {
            let Some(check) = without_value else {
                return Ok(NodeOutcome::True);
            };
            format!(
                "matchResult is false, but that needs a value; {}",
                check.summary()
            )
        }
        Some((_, reason)) => reason.message,
    };
    let has_wrong_value = entry
        .checks
        .iter()
        .any(|check| check.result == CheckResult::Failed(None));
    let lacks_value = without_value.is_some() && (step.is_inverted || !has_wrong_value);
    Ok(NodeOutcome::False(Arc::new(FalseStep {
        node: id,
        why,
        lacks_value,
    })))
}

fn latest(thread: &ThreadState) -> Result<&PaymentOutcome, Reason> {
    thread
        .latest
        .as_deref()
        .ok_or_else(|| exception("this thread has made no payment to take a field from"))
}

/// The message may quote a parameter, and so a card.
fn exception(message: impl AsRef<str>) -> Reason {
    ReasonCode::Exception.because(mask_script_text(message.as_ref()))
}
