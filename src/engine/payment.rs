//! One payment: creating it in Switcloud, recording it, having the devices make it, and judging it.

use tokio::task::block_in_place;

use super::{
    BenchSession, PaymentOutcome,
    exchange::PaymentExchange,
    request::{NEEDS_TRACING_PROBE, PaymentCard, PaymentRequest, PaymentSource, transaction_data},
    software_card::CardHistory,
};
use crate::{
    card,
    emv::{CardSecrets, Hex, tlv},
    issuer::Issuer,
    judge::{Faults, Observed},
    lab::{BenchGuard, ProbeUse},
    model::{AttemptId, Check, Reason, ReasonCode, RunEvent},
    protocol::StartPayment,
    store::RunJournal,
};

/// While a report of more bytes than this is judged, another thread takes over the other tasks of
/// its worker.
const LARGE_REPORT: usize = 16 << 10;

impl BenchSession {
    /// Why the daemon's settings or this bench do not allow this payment.
    pub(super) fn why_unsupported(&self, request: &PaymentRequest<'_>) -> Option<Reason> {
        let has_randoms = request
            .described()
            .is_some_and(|payment| !payment.randoms.is_empty());
        let may_trace = request.probe.unwrap_or(self.probe == ProbeUse::Always)
            && self.bench.probe_traces() != Some(false);
        let why = if has_randoms && self.context.engine.payments.randoms_tag.is_none() {
            "the test has randoms; set payments.randoms_tag to the tag under which the terminal takes them"
        } else if request.software_card().is_some() && !may_trace {
            NEEDS_TRACING_PROBE
        } else if request.issuer().is_some() && !self.account.takes_an_issuer() {
            "swittest plays the issuer only with the embedded Switcloud"
        } else {
            return None;
        };
        Some(ReasonCode::Unsupported.because(why))
    }

    /// The payment is on disk before it is sent. An error means that the run was halted, and
    /// nothing was sent.
    pub(super) async fn pay(
        &mut self,
        guard: BenchGuard,
        attempt: AttemptId,
        request: &PaymentRequest<'_>,
        journal: &RunJournal,
    ) -> Result<PaymentOutcome, Reason> {
        let (engine, poi_id) = (&self.context.engine, &self.bench.id);
        let card = request
            .software_card()
            .map(|card| card::complete(card).expect("a planned card extends only a shipped one"));
        let issuer = card
            .as_ref()
            .zip(request.issuer())
            .map(|(card, settings)| Issuer::new(card, settings));
        let has_issuer = issuer.is_some();
        let authorization_response = match &issuer {
            Some(issuer) => issuer.answer_in_advance(),
            None => request
                .described()
                .and_then(|payment| payment.authorization_response.clone()),
        };
        let (payment_id, payment, sent_trd) = match request.source {
            PaymentSource::Given(id) => (id.cloned(), None, Hex::default()),
            PaymentSource::Created(described, config) => {
                let now = jiff::ZonedDateTime::now().datetime();
                let trd = transaction_data(described, engine.payments.randoms_tag, now);
                let config = self.context.terminal_configs.get(config, card.as_ref());
                let created = journal
                    .waiting(self.account.create_payment(&config, &trd, issuer), || None)
                    .await;
                self.context.halt.check()?;
                match created {
                    Ok(payment) => (Some(payment.id()), Some(payment), trd),
                    Err(fault) => {
                        let faults = Faults {
                            backend: Some(fault),
                            ..Faults::default()
                        };
                        let observed = Observed {
                            faults,
                            ..Observed::default()
                        };
                        let (judge, _) = observed.examine(self.masking, &CardSecrets::default());
                        return Ok(PaymentOutcome {
                            payment_id: None,
                            checks: Vec::new(),
                            unmet_set_up: None,
                            judge,
                        });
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

        let opaque = if let Some(PaymentCard::Opaque(text)) = request.card {
            Some(text)
        } else {
            None
        };
        let as_json = |card| serde_json::to_string(card).expect("a card has only text keys");
        let secrets = match (&card, opaque) {
            (Some(card), _) => card::secrets(card),
            (None, opaque) => secrets_of_opaque(opaque.unwrap_or_default()),
        };
        let history = card
            .as_ref()
            .map(|card| self.card_histories.get(attempt, card))
            .unwrap_or_default();
        let exchange = PaymentExchange {
            start: StartPayment {
                payment_id: payment_id.clone(),
                vcard_data: card.as_ref().map(as_json).or(opaque.map(str::to_owned)),
                has_software_card: card.is_some(),
                card_pins: secrets.pins.clone(),
                card_state: history.state.clone(),
                authorization_response,
            },
            payment,
            expects_completion: request.expects_completion,
            limit: request.timeout.unwrap_or(engine.lab.timeouts.payment),
            probe_lead: engine.lab.devices.probe_lead,
            reply_limit: engine.lab.timeouts.reply,
            halt: self.context.halt.clone(),
            stop_limit: engine.lab.timeouts.stop,
        };
        let (mut observed, card_state) = exchange.run(guard).await;
        observed.expects_code = request.expects_code;
        observed.has_issuer = has_issuer;
        observed.sent_trd = sent_trd;
        observed.earlier_rules = history.applied_rules;
        let examine = || {
            let (judge, evidence) = observed.examine(self.masking, &secrets);
            let mut checks = judge.check_all(&request.expectations);
            let of_set_up = request.set_up.check(&evidence, &checks);
            checks.extend(
                request
                    .assertions
                    .iter()
                    .map(|assertion| judge.check(assertion)),
            );
            (judge, evidence, checks, of_set_up)
        };
        let is_large = observed.report.size() > LARGE_REPORT;
        let (judge, evidence, mut checks, of_set_up) = if is_large {
            block_in_place(examine)
        } else {
            examine()
        };
        let unmet_set_up = of_set_up.iter().find_map(Check::unchecked_reason).cloned();
        checks.extend(of_set_up);
        if let Some(card) = card {
            let state = card_state.or(history.state);
            let history = CardHistory {
                state,
                applied_rules: evidence.applied_rules.clone(),
            };
            self.card_histories.set(attempt, card, history);
        }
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
        Ok(PaymentOutcome {
            payment_id,
            checks,
            unmet_set_up,
            judge,
        })
    }
}

/// If an opaque card is TLV, its PAN is masked wherever it occurs.
fn secrets_of_opaque(card: &str) -> CardSecrets {
    let list = tlv::read(&card.parse::<Hex>().unwrap_or_default());
    CardSecrets {
        lists: vec![list],
        ..CardSecrets::default()
    }
}
