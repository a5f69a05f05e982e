//! A script's step: its delay, its payment and its checks.

use std::sync::Arc;

use tokio::time::sleep;

use super::{Ending, Outcome, Play, Thread};
use crate::{
    emv::mask_script_text,
    engine::{Paid, order::Order},
    judge::{self, Gap},
    model::{
        ABSENT, Check, CheckResult, Claim, Comparison, Footstep, Item, Keep, NodeId, Pay, Piece, Reason,
        ReasonCode, Row, ScriptStep, Subject, Template,
    },
    script,
};

impl Play<'_> {
    /// An error is neither true nor false, and ends the case.
    pub(super) async fn step(
        &self,
        id: NodeId,
        step: &ScriptStep,
        thread: &mut Thread,
        footstep: &mut Footstep,
    ) -> Result<Outcome, Reason> {
        if !step.delay.0.is_zero() && self.unless_stopped(thread, sleep(step.delay.0)).await.is_none() {
            return Ok(Outcome::Stopped);
        }
        for (index, item) in step.items.iter().enumerate() {
            match item {
                Item::Keep(keep) => self.keep(keep, thread)?,
                Item::Pay(pay) => {
                    let Some(paid) = self.pay(pay, step, &step.items[index..], thread).await? else {
                        return Ok(Outcome::Stopped);
                    };
                    footstep.payment_id.clone_from(&paid.payment_id);
                    paid.judge.fault().cloned().map_or(Ok(()), Err)?;
                    thread.latest = Some(Arc::new(paid));
                }
                Item::Assertion(claim) => footstep.checks.push(self.check(claim, thread)?),
                Item::Precondition(claim) => {
                    let check = self.check(claim, thread)?;
                    if let Some((_, why)) = judge::objection(std::slice::from_ref(&check)) {
                        footstep.checks.push(check);
                        return Err(ReasonCode::Precondition.because(why.message));
                    }
                    footstep.checks.push(check);
                }
            }
        }
        // Unlike a test's, an inverted failure would pass, so one unchecked assertion spoils them all.
        footstep.checks.iter().find_map(Check::doubt).cloned().map_or(Ok(()), Err)?;
        let lacks_value =
            footstep.checks.iter().find(|check| matches!(check.result, CheckResult::Failed(Some(_))));
        Ok(match (judge::objection(&footstep.checks), step.is_inverted, lacks_value) {
            (None, false, _) | (Some(_), true, None) => Outcome::True,
            (None, true, _) => Outcome::False(id, "its assertions hold, and matchResult is false".into()),
            (Some(_), true, Some(check)) => Outcome::False(
                id,
                format!("matchResult is false, but that needs a value; {}", check.summary()).into(),
            ),
            (Some((_, why)), false, _) => Outcome::False(id, why.message.into()),
        })
    }

    /// `None` if the thread had to stop before the payment was sent. `rest` is the step from here on.
    async fn pay(
        &self,
        pay: &Pay,
        step: &ScriptStep,
        rest: &[Item],
        thread: &Thread,
    ) -> Result<Option<Paid>, Reason> {
        let mut row = Row::default();
        for (input, value) in &pay.inputs {
            input.fill(&mut row, &self.filled(value)?).map_err(exception)?;
        }
        row.check().map_err(exception)?;
        // So that they are stored with the payment, and a stated status code is an answer.
        for item in rest {
            if let Item::Assertion(claim) = item
                && let Subject::Field(field) = claim.subject
                && let Ok(Some(operand)) = self.reported(&claim.operand)
                && let Ok(assertion) = script::assertion(field, claim.comparison, &operand)
            {
                row.assert(assertion);
            }
        }
        let config =
            pay.config.checked_sub(1).map_or(&self.planned.config, |more| &self.case.more_configs[more]);
        let order = Order { timeout: step.duration, ..Order::of_row(&row, config) };

        let station = self
            .crew
            .0
            .get(&pay.bench(self.poi).map_err(exception)?)
            .expect("the crew has the case's benches");
        let Some(mut station) = self.unless_stopped(thread, station.lock()).await else { return Ok(None) };
        let turn = match station.ready(self.step, &order, self.journal).await {
            _ if self.must_stop(thread) => return Ok(None),
            Ok(turn) => turn,
            Err(reason) => {
                self.end(thread, Ending::Cut(reason));
                return Ok(None);
            }
        };
        station.obstacle_to(&order).or_else(|| order.unsendable(&turn)).map_or(Ok(()), Err)?;
        Ok(station
            .pay(turn, self.step, &order, self.journal)
            .await
            .map_err(|reason| self.end(thread, Ending::Cut(reason)))
            .ok())
    }

    pub(super) fn keep(&self, Keep { slot, field }: &Keep, thread: &Thread) -> Result<(), Reason> {
        let value = latest(thread)?.judge.read(*field).map_err(|gap| match gap {
            Gap::NotReported(why) => exception(format!("{field} cannot be kept: {why}")),
            Gap::Unknowable(reason) => reason,
        })?;
        if value.contains('*') {
            return Err(exception(format!(
                "{field} is masked, so it cannot be kept; assert on it, or keep card data"
            )));
        }
        self.kept.lock().insert(*slot, value);
        Ok(())
    }

    fn check(
        &self,
        Claim { subject, comparison, operand }: &Claim,
        thread: &Thread,
    ) -> Result<Check, Reason> {
        match (subject, self.reported(operand)?) {
            (Subject::Field(field), Some(operand)) => {
                let assertion = script::assertion(*field, *comparison, &operand).map_err(exception)?;
                Ok(latest(thread)?.judge.check(&assertion))
            }
            (Subject::Field(field), None) => {
                let check = judge::compare_text(None, Comparison::Equals, None).map_err(exception)?;
                Ok(Check {
                    field: field.to_string(),
                    actual: latest(thread)?.judge.read(*field).ok(),
                    ..check
                })
            }
            (Subject::Value(value), operand) => {
                judge::compare_text(self.reported(value)?.as_deref(), *comparison, operand.as_deref())
                    .map_err(exception)
            }
        }
    }

    /// `None` if the text uses a parameter that was kept from an absent tag.
    fn reported(&self, template: &Template) -> Result<Option<String>, Reason> {
        let is_absent = |piece: &Piece| matches!(piece, Piece::Kept(slot) if self.kept.lock().get(slot).is_some_and(|value| value == ABSENT));
        Ok(Some(self.filled(template)?).filter(|_| !template.0.iter().any(is_absent)))
    }

    fn filled(&self, template: &Template) -> Result<String, Reason> {
        self.fill(template).ok_or_else(|| exception("a parameter has no value yet"))
    }
}

fn latest(thread: &Thread) -> Result<&Paid, Reason> {
    thread.latest.as_deref().ok_or_else(|| exception("this thread has made no payment to take a field from"))
}

/// The message may quote a parameter, and so a card.
fn exception(message: impl AsRef<str>) -> Reason {
    ReasonCode::Exception.because(mask_script_text(message.as_ref()))
}
