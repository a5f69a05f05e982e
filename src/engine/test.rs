//! One test: whether it can run, its payments in order, and its verdict.

use super::{
    Station,
    order::{Order, Origin},
};
use crate::{
    judge,
    lab::Turn,
    model::{Definition, PlannedTest, Reason, ReasonCode, RunEvent, Step, Test, Transport, Verdict},
    store::RunJournal,
    text::same_name,
};

/// A verdict, with its reason unless it is PASS.
type Conclusion = (Verdict, Option<Reason>);

impl Station<'_> {
    /// Runs a test and records its verdict. An error leaves it without one, and ends the run.
    pub async fn test(
        &mut self,
        step: Step,
        planned: &PlannedTest,
        journal: &mut RunJournal,
    ) -> Result<(), Reason> {
        let (verdict, reason) = match self.obstacle(&planned.definition) {
            Some(reason) => (Verdict::NotRun, Some(reason)),
            None => self.pay_all(step, planned, journal).await?,
        };
        journal.record(RunEvent::TestEnded { step, name: planned.name.clone(), verdict, reason });
        Ok(())
    }

    async fn pay_all(
        &mut self,
        step: Step,
        planned: &PlannedTest,
        journal: &mut RunJournal,
    ) -> Result<Conclusion, Reason> {
        let orders = Order::all_of(planned);
        let mut doubt = None;
        for (index, order) in orders.iter().enumerate() {
            let turn = self.ready(order, journal).await?;
            if let Some(reason) = unsendable(order, &turn) {
                return Ok((Verdict::NotRun, Some(reason)));
            }
            if index == 0 {
                journal.record(RunEvent::TestStarted {
                    step,
                    name: planned.name.clone(),
                    poi_id: self.bench.id.clone(),
                });
            }
            let paid = self.pay(turn, step, order, journal).await;
            let placed = |reason: Reason| match orders.len() {
                1 => Some(reason),
                count => {
                    Some(reason.code.because(format!("payment {} of {count}: {}", index + 1, reason.message)))
                }
            };
            match (judge::objection(&paid.checks), paid.fault) {
                (Some((Verdict::Fail, reason)), _) => return Ok((Verdict::Fail, placed(reason))),
                (_, Some(fault)) => return Ok((Verdict::NonConclusive, placed(fault))),
                // A later payment may still fail, which says more than this does.
                (Some((_, reason)), None) => doubt = doubt.or(placed(reason)),
                (None, None) => {}
            }
        }
        Ok((if doubt.is_some() { Verdict::NonConclusive } else { Verdict::Pass }, doubt))
    }

    /// Why a test cannot run here, as far as that is known without the devices.
    fn obstacle(&self, definition: &Definition) -> Option<Reason> {
        let Definition::Test(test) = definition else { return None };
        let has_randoms = test.payments.iter().any(|payment| !payment.randoms.is_empty());
        if let Some(misfit) = self.options.ics.as_deref().and_then(|capabilities| misfit(test, capabilities))
        {
            Some(ReasonCode::NotApplicable.because(misfit))
        } else if has_randoms && self.engine.payments.randoms_tag.is_none() {
            Some(ReasonCode::Unsupported.because("the test has randoms; set payments.randoms_tag to the tag under which the terminal takes them"))
        } else if self.engine.switcloud.remote_credentials().is_some() {
            Some(ReasonCode::Unsupported.because(
                "switcloud.url is set, and swittest creates payments only in its embedded Switcloud",
            ))
        } else {
            None
        }
    }
}

fn misfit(test: &Test, capabilities: &[String]) -> Option<String> {
    let has = |wanted: &&String| capabilities.iter().any(|capability| same_name(capability, wanted));
    let lacking = test
        .ics
        .iter()
        .find(|wanted| !has(wanted))
        .map(|name| format!("the test needs `{name}`, which the terminal lacks"));
    lacking.or_else(|| {
        test.ics_not.iter().find(has).map(|name| format!("the test is for terminals without `{name}`"))
    })
}

/// A start-payment message without a UUID stops the known WebSocket terminals for good.
fn unsendable(order: &Order<'_>, turn: &Turn) -> Option<Reason> {
    let lacks_uuid = matches!(order.origin, Origin::Users(id) if !id.is_some_and(|id| id.is_uuid()));
    (lacks_uuid && turn.poi.connection.transport == Transport::WebSocket).then(|| {
        ReasonCode::Unsupported.because("a WebSocket POI is only sent a payment whose payment_id is a UUID")
    })
}
