//! One test: whether it can run, its payments in order, and its verdict.

use super::{
    Paid, Station,
    order::{Order, Origin},
};
use crate::{
    judge,
    lab::Turn,
    model::{Definition, PlannedTest, Reason, ReasonCode, RunEvent, Step, Test, Transport, Verdict},
    store::RunJournal,
    text::same_name,
};

pub struct Tested {
    pub verdict: Verdict,
    /// Absent from a PASS.
    pub reason: Option<Reason>,
    /// The last payment that was made.
    pub last: Option<Paid>,
}

impl Tested {
    /// The verdict and its reason, in a line.
    pub fn summary(&self) -> String {
        self.reason.iter().fold(self.verdict.to_string(), |verdict, reason| format!("{verdict}, {reason}"))
    }

    fn not_run(reason: Reason) -> Self {
        Self { verdict: Verdict::NotRun, reason: Some(reason), last: None }
    }
}

impl Station {
    /// Runs a test and records its verdict. An error leaves it without one, and ends the run.
    pub async fn test(
        &mut self,
        step: Step,
        planned: &PlannedTest,
        journal: &mut RunJournal,
    ) -> Result<Tested, Reason> {
        let orders = Order::all_of(planned);
        let tested = match self.obstacle(&planned.definition, &orders) {
            Some(reason) => Tested::not_run(reason),
            None => self.pay_all(step, planned, &orders, journal).await?,
        };
        match &tested.reason {
            Some(reason) => tracing::info!(
                test = step.test,
                bench = self.bench.id.as_str(),
                verdict = tested.verdict.name(),
                reason = reason.to_string()
            ),
            None => tracing::debug!(
                test = step.test,
                bench = self.bench.id.as_str(),
                verdict = tested.verdict.name()
            ),
        }
        let (name, reason) = (planned.name.clone(), tested.reason.clone());
        journal.record(RunEvent::TestEnded { step, name, verdict: tested.verdict, reason });
        Ok(tested)
    }

    async fn pay_all(
        &mut self,
        step: Step,
        planned: &PlannedTest,
        orders: &[Order<'_>],
        journal: &mut RunJournal,
    ) -> Result<Tested, Reason> {
        let (mut doubt, mut last) = (None, None);
        for (index, order) in orders.iter().enumerate() {
            let turn = self.ready(order, journal).await?;
            if let Some(reason) = unsendable(order, &turn) {
                return Ok(Tested::not_run(reason));
            }
            if index == 0 {
                journal.record(RunEvent::TestStarted {
                    step,
                    name: planned.name.clone(),
                    poi_id: self.bench.id.clone(),
                });
            }
            let paid = last.insert(self.pay(turn, step, order, journal).await);
            let placed = |reason: Reason| match orders.len() {
                1 => Some(reason),
                count => {
                    Some(reason.code.because(format!("payment {} of {count}: {}", index + 1, reason.message)))
                }
            };
            match (judge::objection(&paid.checks), paid.fault().cloned()) {
                (Some((Verdict::Fail, reason)), _) => {
                    return Ok(Tested { verdict: Verdict::Fail, reason: placed(reason), last });
                }
                (_, Some(fault)) => {
                    return Ok(Tested { verdict: Verdict::NonConclusive, reason: placed(fault), last });
                }
                // A later payment may still fail, which says more than this does.
                (Some((_, reason)), None) => doubt = doubt.or(placed(reason)),
                (None, None) => {}
            }
        }
        if let Definition::Row(row) = &planned.definition {
            doubt = doubt.or(row.unjudged.as_ref().map(|why| ReasonCode::NotChecked.because(why)));
        }
        Ok(Tested {
            verdict: if doubt.is_some() { Verdict::NonConclusive } else { Verdict::Pass },
            reason: doubt,
            last,
        })
    }

    /// Why a test cannot run here, as far as that is known without the devices.
    fn obstacle(&self, definition: &Definition, orders: &[Order<'_>]) -> Option<Reason> {
        let ours = || orders.iter().filter_map(Order::described);
        if let (Definition::Test(test), Some(capabilities)) = (definition, &self.options.ics)
            && let Some(misfit) = misfit(test, capabilities)
        {
            Some(ReasonCode::NotApplicable.because(misfit))
        } else if ours().any(|payment| !payment.randoms.is_empty())
            && self.engine.payments.randoms_tag.is_none()
        {
            Some(ReasonCode::Unsupported.because("the test has randoms; set payments.randoms_tag to the tag under which the terminal takes them"))
        } else if ours().next().is_some() && self.engine.switcloud.remote_credentials().is_some() {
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
