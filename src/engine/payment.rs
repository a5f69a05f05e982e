//! One payment: creating it in Switcloud, recording it, having the devices make it, and judging it.

use super::{
    BenchSession, PaymentOutcome,
    exchange::PaymentExchange,
    request::{PaymentRequest, PaymentSource, transaction_data},
};
use crate::{
    judge::Observed,
    lab::BenchGuard,
    model::{AttemptId, Reason, ReasonCode, RunEvent},
    protocol::StartPayment,
    store::RunJournal,
};

impl BenchSession {
    /// Why the daemon's settings do not allow this payment.
    pub(super) fn why_unsupported(&self, request: &PaymentRequest<'_>) -> Option<Reason> {
        let why =
            "the test has randoms; set payments.randoms_tag to the tag under which the terminal takes them";
        (!request.described()?.randoms.is_empty() && self.context.engine.payments.randoms_tag.is_none())
            .then(|| ReasonCode::Unsupported.because(why))
    }

    /// The payment is on disk before it is sent. An error means that the run was halted, and nothing was sent.
    pub(super) async fn pay(
        &mut self,
        guard: BenchGuard,
        attempt: AttemptId,
        request: &PaymentRequest<'_>,
        journal: &RunJournal,
    ) -> Result<PaymentOutcome, Reason> {
        let (engine, poi_id) = (&self.context.engine, &self.bench.id);
        let (payment_id, payment) = match request.source {
            PaymentSource::Given(id) => (id.cloned(), None),
            PaymentSource::Created(described, config) => {
                let now = jiff::ZonedDateTime::now().datetime();
                let trd = transaction_data(described, engine.payments.randoms_tag, now);
                let created = journal.waiting(self.account.create_payment(config, &trd), || None).await;
                self.context.halt.check()?;
                match created {
                    Ok(payment) => (Some(payment.id()), Some(payment)),
                    Err(fault) => {
                        let observed = Observed { fault: Some(fault), ..Observed::default() };
                        let (judge, _) = observed.examine(self.masking, None);
                        return Ok(PaymentOutcome { payment_id: None, checks: Vec::new(), judge });
                    }
                }
            }
        };
        journal.record(RunEvent::PaymentStarted {
            attempt,
            poi_id: poi_id.clone(),
            payment_id: payment_id.clone(),
            prompt: request.prompt(),
        });
        journal.flush().await;

        let exchange = PaymentExchange {
            start: StartPayment {
                payment_id: payment_id.clone(),
                vcard_data: request.card.map(str::to_owned),
                authorization_response: request
                    .described()
                    .and_then(|payment| payment.authorization_response.clone()),
            },
            payment,
            expects_code: request.expects_code,
            expects_completion: request.expects_completion,
            limit: request.timeout.unwrap_or(engine.lab.timeouts.payment),
            probe_lead: engine.lab.devices.probe_lead,
        };
        let (judge, evidence) = exchange.run(guard).await.examine(self.masking, request.card);
        let mut checks = judge.check_all(&request.expectations);
        checks.extend(request.assertions.iter().map(|assertion| judge.check(assertion)));
        journal.record(RunEvent::PaymentEnded {
            attempt,
            poi_id: poi_id.clone(),
            payment_id: payment_id.clone(),
            checks: checks.clone(),
            evidence: Box::new(evidence),
            messages: self.recorder.take(Some(attempt.test)),
        });

        self.last_paid = Some(attempt);
        match judge.fault() {
            Some(fault) if fault.code.blames_bench() && self.excused_attempt != Some(attempt) => {
                engine.count_fault(&self.bench, fault, journal)
            }
            Some(_) => {}
            None => self.bench.reset_faults(),
        }
        Ok(PaymentOutcome { payment_id, checks, judge })
    }
}
