//! Decides whether a payment can be checked by the books, and which of its commands are judged.

use super::{
    clause::Clause,
    commands::{CommandCursor, SentCommand},
    contactless,
    findings::{BookChecks, Findings},
    scripts::misleading_script_command,
    terminal::Circumstances,
    transaction::{ContactTransaction, PaymentView},
    unpredictable,
};
use crate::{
    emv::{
        Interface, List,
        apdu::{Exchange, Instruction, StatusWord, Trace, TraceSource},
        tlv,
    },
    judge::{Judge, NoValue},
    model::{EmvCheck, Expectations, Reason, ReasonCode},
};

impl Judge {
    /// Makes the checks that `emv` stands for, if the expectations have it.
    pub fn check_by_books(
        &self,
        expectations: &Expectations,
        circumstances: Circumstances<'_>,
    ) -> BookChecks {
        let Some(exceptions) = expectations.emv_exceptions() else {
            return BookChecks::default();
        };
        let mut findings = Findings::default();
        if let Err(reason) = self.follow_payment(circumstances, &mut findings) {
            findings.leave_unchecked(EmvCheck::All, reason);
        }
        findings.finish(exceptions)
    }

    /// Returns the unpredictable numbers that the card was sent, one for each tap.
    pub fn unpredictable_numbers(&self) -> Vec<u32> {
        let taps = self.facts.trace.iter().flat_map(|known| &known.trace.taps);
        taps.filter_map(|tap| tap.exchanges.iter().find_map(unpredictable::number_in))
            .collect()
    }

    /// An error says why the payment is not checked to its end. What was found until then stands.
    fn follow_payment(
        &self,
        circumstances: Circumstances<'_>,
        findings: &mut Findings,
    ) -> Result<(), Reason> {
        let known = self.facts.trace().map_err(|no_value| match no_value {
            NoValue::Unknowable(reason) => reason,
            NoValue::NotReported(why) => not_checked(why),
        })?;
        let trace = &known.trace;
        if let Some(doubt) = known.doubt.as_ref().filter(|_| trace.gap.is_some()) {
            return Err(doubt.clone());
        }
        self.check_scripts_can_be_followed(circumstances)?;
        let interface = self.interface_of(circumstances)?;
        let taps = numbered_taps(trace)?;
        let no_data = List::default();
        let view = PaymentView {
            circumstances,
            facts: &self.facts,
            masker: &self.masker,
            trd: self.facts.sent_trd.list().unwrap_or(&no_data),
            shows_le: trace.source == TraceSource::Probe
                && trace.exchanges().all(|one| one.rounds.is_empty()),
            is_finished: known.doubt.is_none(),
        };
        match interface {
            Interface::Contact => follow_contact_taps(view, &taps, findings),
            Interface::Contactless => contactless::follow_taps(view, &taps, findings),
        }
        unpredictable::check(circumstances, &taps, findings);
        note_right_commands(&taps, findings);
        known.doubt.clone().map_or(Ok(()), Err)
    }

    fn check_scripts_can_be_followed(
        &self,
        circumstances: Circumstances<'_>,
    ) -> Result<(), Reason> {
        let written = circumstances
            .payment
            .authorization_response
            .as_deref()
            .map(tlv::read);
        let answer = written.as_ref().or(self.facts.issuer_answer.as_ref());
        match answer.and_then(misleading_script_command) {
            Some(command) => Err(not_checked(format!(
                "`emv` cannot tell {command} in an issuer's script from the terminal's own"
            ))),
            None => Ok(()),
        }
    }

    fn interface_of(&self, circumstances: Circumstances<'_>) -> Result<Interface, Reason> {
        let Some(card) = circumstances.card else {
            return Ok(self.facts.interface.unwrap_or(Interface::Contact));
        };
        match card.on_second_tap() {
            Some(second) if second.interface() != card.interface() => Err(not_checked(
                "`emv` cannot follow a payment from one interface to the other",
            )),
            _ => Ok(card.interface()),
        }
    }
}

/// Commands that the steps did not reach are not known to be right.
pub fn note_right_commands(taps: &[Vec<SentCommand<'_>>], findings: &mut Findings) {
    if let Some(last) = taps.last().and_then(|tap| tap.last())
        && !findings.is_left_out(EmvCheck::All)
    {
        let requirement = Clause::Flow.because("the card's answers lead to these commands");
        let words = "well formed and in order";
        let found = last.followed_by(words);
        findings.judge(EmvCheck::Commands, &requirement, words, found, true);
    }
}

pub fn follow_contact_taps<'a>(
    view: PaymentView<'a>,
    taps: &'a [Vec<SentCommand<'a>>],
    findings: &mut Findings,
) {
    // A tap in which no transaction starts may be a reader's own look at the card.
    let mut judged = Vec::from_iter(taps.iter().filter(|tap| starts_transaction(tap)));
    if judged.is_empty() {
        judged.extend(taps.last());
    }
    for (index, tap) in judged.iter().enumerate() {
        follow_tap(view, tap, index + 1 == judged.len(), findings);
    }
}

/// Follows each transaction of a tap. The terminal's report is about the last one of the last tap.
fn follow_tap<'a>(
    view: PaymentView<'a>,
    tap: &'a [SentCommand<'a>],
    is_last_tap: bool,
    findings: &mut Findings,
) {
    let mut commands = CommandCursor::new(tap);
    let mut is_restart = false;
    loop {
        let transaction = ContactTransaction::new(view, commands, is_last_tap, findings);
        match transaction.follow(is_restart) {
            Some(rest) => commands = rest,
            None => return,
        }
        is_restart = true;
    }
}

pub fn starts_transaction(commands: &[SentCommand<'_>]) -> bool {
    commands.iter().any(|command| {
        command.is(Instruction::GetProcessingOptions) || command.is(Instruction::GenerateAc)
    })
}

/// Fails unless there are commands, and each can be told from the trace with its answer.
pub fn numbered_taps(trace: &Trace) -> Result<Vec<Vec<SentCommand<'_>>>, Reason> {
    if trace.is_empty() {
        return Err(not_checked("the terminal sent the card nothing"));
    }
    let mut numbers = 1..;
    let mut taps = Vec::new();
    for tap in &trace.taps {
        let mut commands = Vec::new();
        for (exchange, number) in tap.exchanges.iter().zip(&mut numbers) {
            if let Some(why) = why_unreadable(exchange, trace.source) {
                return Err(not_checked(format!("command {number} {why}")));
            }
            commands.push(SentCommand::new(number, exchange));
        }
        taps.push(commands);
    }
    Ok(taps)
}

fn why_unreadable(exchange: &Exchange, source: TraceSource) -> Option<&'static str> {
    use Instruction::*;
    let response = exchange.response.as_deref();
    let is_read = matches!(
        exchange.instruction,
        Select | GetProcessingOptions | InternalAuthenticate | GenerateAc | ExternalAuthenticate
    );
    let has_masked_data = is_read && exchange.command.contains('*');
    if has_masked_data || response.is_some_and(|digits| digits.contains('*')) {
        Some("is masked in the evidence")
    } else if exchange.is_unintelligible() {
        Some("is bytes that may be any command")
    } else if source == TraceSource::Terminal && (exchange.is_malformed() || response.is_none()) {
        Some("is not whole in the terminal's log")
    } else if exchange.has_broken_status() {
        Some("has a response without a status word")
    } else if matches!(exchange.status(), Some(StatusWord([0x61 | 0x6C, _]))) {
        Some("has a response that was not fetched")
    } else {
        None
    }
}

pub fn not_checked(why: impl Into<String>) -> Reason {
    ReasonCode::NotChecked.because(why)
}
