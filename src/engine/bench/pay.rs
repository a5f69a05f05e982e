//! One payment: creating it in Switcloud, recording it, having the devices make it, and judging it.

use std::sync::Arc;

use tokio::task::block_in_place;

use super::{card_history::CardHistory, session::BenchSession};
use crate::{
    card::{self, ResolvedCard},
    emv::{CardSecrets, Hex, Masking, tlv},
    engine::{
        outcome::PaymentOutcome,
        payment::{
            exchange::PaymentExchange,
            request::{NEEDS_TRACING_PROBE, PaymentRequest, PaymentSource},
            transaction_data::transaction_data,
        },
    },
    issuer::Issuer,
    judge::{self, Circumstances, Observed},
    lab::{BenchGuard, ProbeUse},
    model::{
        AttemptId, Check, Config, Evidence, Interval, OutsideView, PaymentId, Reason, ReasonCode,
        RunEvent,
    },
    protocol::StartPayment,
    store::RunJournal,
    switcloud::Payment,
};

/// While a report of more bytes than this is judged, another thread takes over the other tasks of
/// its worker.
const LARGE_REPORT: usize = 16 << 10;

/// A payment that is ready to be sent.
#[derive(Default)]
struct CreatedPayment {
    id: Option<PaymentId>,
    /// The payment in Switcloud, unless the user made it elsewhere.
    payment: Option<Payment>,
    trd: Hex,
    /// As the terminal gets it.
    config: Arc<Config>,
    has_issuer: bool,
    /// The issuer's answer, for a terminal that is told it with the start-payment message.
    authorization_response: Option<Hex>,
}

impl BenchSession {
    /// Why the daemon's settings or this bench do not allow this payment.
    pub fn why_unsupported(&self, request: &PaymentRequest<'_>) -> Option<Reason> {
        let has_randoms = request
            .described()
            .is_some_and(|payment| !payment.randoms.is_empty());
        let may_trace = request.probe.unwrap_or(self.probe == ProbeUse::Always)
            && self.bench.probe_traces() != Some(false);
        let why = if has_randoms && self.context.engine.payments.randoms_tag.is_none() {
            "the test has randoms; set payments.randoms_tag \
             to the tag under which the terminal takes them"
        } else if request.software_card().is_some() && !may_trace {
            NEEDS_TRACING_PROBE
        } else if request.issuer().is_some() && !self.account.takes_an_issuer() {
            "swittest plays the issuer only with the embedded Switcloud"
        } else {
            return None;
        };
        Some(ReasonCode::Unsupported.because(why))
    }

    /// Creates, sends and judges one payment. The payment is on disk before it is sent. An error
    /// means that the run was halted, and nothing was sent; any fault is in the outcome.
    pub async fn pay(
        &mut self,
        guard: BenchGuard,
        attempt: AttemptId,
        request: &PaymentRequest<'_>,
        journal: &RunJournal,
    ) -> Result<PaymentOutcome, Reason> {
        let card = request
            .software_card()
            .map(|card| card::complete(card).expect("a planned card extends only a shipped one"));
        let created = journal
            .waiting(self.create(request, card.as_ref()), || None)
            .await;
        self.context.halt.check()?;
        let created = match created {
            Ok(created) => created,
            Err(fault) => return Ok(not_created(fault, self.masking)),
        };
        let payment_id = created.id.clone();
        journal.record(RunEvent::PaymentStarted {
            attempt,
            poi_id: self.bench.id.clone(),
            payment_id: payment_id.clone(),
            prompt: request.prompt(),
        });
        journal.flush().await;

        let mut secrets = match &card {
            Some(card) => card::secrets(card),
            None => secrets_of_opaque(request.opaque_card().unwrap_or_default()),
        };
        let cardholder = request
            .described()
            .and_then(|payment| payment.cardholder.as_ref());
        let entered = cardholder.iter().flat_map(|cardholder| &cardholder.pin);
        secrets.pins.extend(entered.map(ToString::to_string));
        let history = match &card {
            Some(card) => self.card_histories.of(attempt, card).clone(),
            None => CardHistory::default(),
        };
        let poi = guard.poi.features.clone();
        let limit = request
            .timeout
            .unwrap_or(self.context.engine.lab.timeouts.payment);
        let prompt = request
            .described()
            .and_then(|payment| payment.prompt.clone());
        let start = StartPayment {
            payment_id: payment_id.clone(),
            vcard_data: card_data(request, card.as_ref()),
            has_software_card: card.is_some(),
            card_pins: secrets.pins.clone(),
            card_state: history.state.clone(),
            authorization_response: created.authorization_response,
            cardholder: cardholder.filter(|_| poi.plays_cardholder).cloned(),
            prompt: poi.reporter.and(prompt),
            time_limit_ms: poi.reporter.map(|_| limit.0.as_millis() as u64),
        };
        let exchange = self.exchange(request, start, created.payment, limit);
        let (mut observed, card_state) = exchange.run(guard).await;
        observed.expects_code = request.expects_code;
        observed.has_issuer = created.has_issuer;
        observed.log_marks = self.context.engine.payments.log_marks.clone();
        observed.may_skip_issuer = request.set_up.allows_no_request;
        observed.has_own_clock = poi.is_fixed();
        observed.outside = poi.reporter.map(|reported_by| OutsideView {
            reported_by,
            has_host: poi.has_host,
        });
        observed.sent_trd = created.trd;
        observed.earlier_rules = history.applied_rules;

        let numbers = self.card_histories.unpredictable_numbers(attempt);
        let circumstances = request.described().map(|payment| Circumstances {
            config: &created.config,
            payment,
            card: card.as_ref(),
            ics_not: request.ics_not,
            earlier_numbers: numbers,
        });
        let judge = || judge_payment(&observed, request, circumstances, self.masking, &secrets);
        let (mut outcome, evidence) = if observed.report.size() > LARGE_REPORT {
            block_in_place(judge)
        } else {
            judge()
        };
        outcome.payment_id = payment_id.clone();
        numbers.extend(outcome.judge.unpredictable_numbers());
        if let Some(card) = &card {
            *self.card_histories.of(attempt, card) = CardHistory {
                state: card_state.or(history.state),
                applied_rules: evidence.applied_rules.clone(),
            };
        }
        journal.record(RunEvent::PaymentEnded {
            attempt,
            poi_id: self.bench.id.clone(),
            payment_id,
            checks: outcome.checks.clone(),
            evidence: Box::new(evidence),
            messages: self.recorder.take(Some(attempt.test)),
        });
        self.last_paid = Some(attempt);
        self.note_health(outcome.judge.fault(), attempt, journal);
        Ok(outcome)
    }

    /// Creates the payment in Switcloud, unless the user has made it elsewhere.
    async fn create(
        &mut self,
        request: &PaymentRequest<'_>,
        card: Option<&ResolvedCard>,
    ) -> Result<CreatedPayment, Reason> {
        let (described, config) = match request.source {
            PaymentSource::Created(described, config) => (described, config),
            PaymentSource::Given(id) => {
                return Ok(CreatedPayment {
                    id: id.cloned(),
                    ..CreatedPayment::default()
                });
            }
        };
        let issuer = card.zip(request.issuer());
        let issuer = issuer.map(|(card, settings)| Issuer::new(card, settings));
        let has_issuer = issuer.is_some();
        let authorization_response = match &issuer {
            Some(issuer) => issuer.answer_in_advance(),
            None => described.authorization_response.clone(),
        };
        let now = jiff::ZonedDateTime::now().datetime();
        let trd = transaction_data(described, self.context.engine.payments.randoms_tag, now);
        let config = self.context.terminal_configs.get(config, card);
        let payment = self.account.create_payment(&config, &trd, issuer).await?;
        Ok(CreatedPayment {
            id: Some(payment.id()),
            payment: Some(payment),
            trd,
            config,
            has_issuer,
            authorization_response,
        })
    }

    fn exchange(
        &self,
        request: &PaymentRequest<'_>,
        start: StartPayment,
        payment: Option<Payment>,
        limit: Interval,
    ) -> PaymentExchange {
        let lab = &self.context.engine.lab;
        PaymentExchange {
            start,
            payment,
            expects_completion: request.expects_completion,
            limit,
            probe_lead: lab.devices.probe_lead,
            reply_limit: lab.timeouts.reply,
            halt: self.context.halt.clone(),
            stop_limit: lab.timeouts.stop,
        }
    }

    /// Counts the payment's fault against the bench, or clears its count if there was none.
    fn note_health(&self, fault: Option<&Reason>, attempt: AttemptId, journal: &RunJournal) {
        let Some(fault) = fault else {
            return self.bench.reset_faults();
        };
        if fault.code.blames_bench() && self.excused_attempt != Some(attempt) {
            self.context.engine.count_fault(&self.bench, fault, journal);
        }
    }
}

fn judge_payment(
    observed: &Observed,
    request: &PaymentRequest<'_>,
    circumstances: Option<Circumstances<'_>>,
    masking: Masking,
    secrets: &CardSecrets,
) -> (PaymentOutcome, Evidence) {
    let (judge, mut evidence) = judge::examine(observed, masking, secrets);
    let mut checks = judge.check_all(&request.expectations);
    if let Some(circumstances) = circumstances {
        let by_books = judge.check_by_books(&request.expectations, circumstances);
        checks.extend(by_books.checks);
        evidence.left_out = by_books.left_out;
    }
    let of_set_up = request.set_up.check(&evidence, &checks);
    let unmet_set_up = of_set_up.iter().find_map(Check::unchecked_reason).cloned();
    for assertion in request.assertions {
        checks.push(judge.check(assertion));
    }
    checks.extend(of_set_up);
    if let Some((source, index)) = request.written {
        source.locate(index, &mut checks);
        evidence.card = source.card(index);
    }
    let outcome = PaymentOutcome {
        payment_id: None,
        checks,
        unmet_set_up,
        judge,
    };
    (outcome, evidence)
}

/// Returns the outcome of a payment that Switcloud could not create.
fn not_created(fault: Reason, masking: Masking) -> PaymentOutcome {
    let mut observed = Observed::default();
    observed.faults.backend = Some(fault);
    let (judge, _) = judge::examine(&observed, masking, &CardSecrets::default());
    PaymentOutcome {
        payment_id: None,
        checks: Vec::new(),
        unmet_set_up: None,
        judge,
    }
}

/// Returns the card as the start-payment message carries it.
fn card_data(request: &PaymentRequest<'_>, card: Option<&ResolvedCard>) -> Option<String> {
    match card {
        Some(card) => Some(serde_json::to_string(card).expect("a card has only text keys")),
        None => request.opaque_card().map(str::to_owned),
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
