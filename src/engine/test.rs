//! One test: whether it can run, its payments in order, and its verdict.

use super::{Paid, Station, order::Order};
use crate::{
    judge::Reckoning,
    model::{Definition, PlannedTest, Reason, ReasonCode, RunEvent, Step, Test, Verdict},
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

    /// What becomes of a test that cannot go on for this reason.
    pub fn cut_short(step: Step, has_payment: bool, reason: &Reason) -> Self {
        if step.attempt > 1 && !has_payment {
            let reason = reason.code.because(format!("the retry was not made: {}", reason.message));
            return Self { verdict: Verdict::NonConclusive, reason: Some(reason), last: None };
        }
        let (verdict, code) = match (has_payment, reason.code) {
            (false, ReasonCode::Exception) => (Verdict::NotRun, ReasonCode::Interrupted),
            (false, code) => (Verdict::NotRun, code),
            (true, ReasonCode::BenchUnavailable) => (Verdict::NonConclusive, ReasonCode::Disconnected),
            (true, ReasonCode::CredentialsRefused) => (Verdict::NonConclusive, ReasonCode::DeviceError),
            (true, code) => (Verdict::NonConclusive, code),
        };
        Self { verdict, reason: Some(code.because(&reason.message)), last: None }
    }

    /// Whether a bench or the backend kept the terminal from showing what it does.
    pub fn is_spoiled(&self) -> bool {
        let is_fault = |reason: &Reason| reason.code.blames_bench() || reason.code == ReasonCode::Switcloud;
        self.verdict == Verdict::NonConclusive && self.reason.as_ref().is_some_and(is_fault)
    }

    /// The event that ends the attempt.
    pub fn ending(&self, step: Step, name: String, retried: bool) -> RunEvent {
        RunEvent::TestEnded { step, name, verdict: self.verdict, reason: self.reason.clone(), retried }
    }

    fn not_run(reason: Reason) -> Self {
        Self { verdict: Verdict::NotRun, reason: Some(reason), last: None }
    }
}

impl Station {
    pub(super) async fn test(
        &mut self,
        step: Step,
        planned: &PlannedTest,
        journal: &RunJournal,
    ) -> Result<Tested, Reason> {
        let mut orders = Order::all_of(planned);
        if self.terms.options.skips_checks {
            orders.iter_mut().for_each(|order| (order.expectations, order.assertions) = Default::default());
        }
        let misfit = planned
            .definition
            .as_test()
            .zip(self.terms.options.ics.as_deref())
            .and_then(|(test, ics)| misfit(test, ics));
        let misfit = misfit.map(|why| ReasonCode::NotApplicable.because(why));
        match misfit.or_else(|| orders.iter().find_map(|order| self.obstacle_to(order))) {
            Some(reason) => Ok(Tested::not_run(reason)),
            None => self.pay_all(step, planned, &orders, journal).await,
        }
    }

    async fn pay_all(
        &mut self,
        step: Step,
        planned: &PlannedTest,
        orders: &[Order<'_>],
        journal: &RunJournal,
    ) -> Result<Tested, Reason> {
        let (mut reckoning, mut last) = (Reckoning::of(orders.len()), None);
        for (index, order) in orders.iter().enumerate() {
            let turn = self.ready(step, order, journal).await?;
            if let Some(reason) = order.unsendable(&turn) {
                return Ok(Tested::not_run(reason));
            }
            if index == 0 {
                journal.record(RunEvent::TestStarted {
                    step,
                    name: planned.name.clone(),
                    poi_id: self.bench.id.clone(),
                });
            }
            let paid = last.insert(self.pay(turn, step, order, journal).await?);
            if let Some((verdict, reason)) = reckoning.take(&paid.checks, paid.judge.fault()) {
                return Ok(Tested { verdict, reason: Some(reason), last });
            }
        }
        let mut doubt = reckoning.doubt();
        if self.terms.options.skips_checks {
            doubt = Some(ReasonCode::NotChecked.because("check_expectations is false"));
        } else if let Definition::Row(row) = &planned.definition {
            doubt = doubt.or(row.unjudged.as_ref().map(|why| ReasonCode::NotChecked.because(why)));
        }
        Ok(Tested {
            verdict: if doubt.is_some() { Verdict::NonConclusive } else { Verdict::Pass },
            reason: doubt,
            last,
        })
    }

    /// Why a payment cannot be made here, as far as that is known without the devices.
    pub(super) fn obstacle_to(&self, order: &Order<'_>) -> Option<Reason> {
        let why =
            "the test has randoms; set payments.randoms_tag to the tag under which the terminal takes them";
        (!order.described()?.randoms.is_empty() && self.engine.payments.randoms_tag.is_none())
            .then(|| ReasonCode::Unsupported.because(why))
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
