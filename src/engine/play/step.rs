//! A script's step: its delay, its payment and its checks.

use std::sync::Arc;

use tokio::time::sleep;

use super::{Ending, Outcome, Play, Thread};
use crate::{
    engine::{Paid, order::Order},
    judge::{self, Gap},
    model::{
        Assertion, Check, Claim, FieldPath, Footstep, Item, Keep, NodeId, Pay, Reason, ReasonCode, Row,
        ScriptStep, Subject, Template, Verdict,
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
                    paid.fault().cloned().map_or(Ok(()), Err)?;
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
        Ok(match (judge::objection(&footstep.checks), step.is_inverted) {
            (None, false) | (Some((Verdict::Fail, _)), true) => Outcome::True,
            (None, true) => Outcome::False(id, "its assertions hold, and matchResult is false".into()),
            (Some((_, why)), _) => Outcome::False(id, why.message.into()),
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
                && let Ok(assertion) = self.assertion(field, claim)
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
        let value = latest(thread)?.read(*field).map_err(|gap| match gap {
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

    fn check(&self, claim: &Claim, thread: &Thread) -> Result<Check, Reason> {
        match &claim.subject {
            Subject::Field(field) => Ok(latest(thread)?.assert(&self.assertion(*field, claim)?)),
            Subject::Value(value) => {
                script::compare_values(&self.filled(value)?, claim.comparison, &self.filled(&claim.operand)?)
                    .map_err(exception)
            }
        }
    }

    fn assertion(&self, field: FieldPath, claim: &Claim) -> Result<Assertion, Reason> {
        script::assertion(field, claim.comparison, &self.filled(&claim.operand)?).map_err(exception)
    }

    fn filled(&self, template: &Template) -> Result<String, Reason> {
        self.fill(template).ok_or_else(|| exception("a parameter has no value yet"))
    }
}

fn latest(thread: &Thread) -> Result<&Paid, Reason> {
    thread.latest.as_deref().ok_or_else(|| exception("this thread has made no payment to take a field from"))
}

fn exception(message: impl Into<String>) -> Reason {
    ReasonCode::Exception.because(message)
}
