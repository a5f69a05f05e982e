//! Checks `sequence` and `never`, which say what commands the terminal must send to the card and
//! must not.

use super::{
    Judge, NoValue,
    agreement::FIXED,
    card::in_command,
    in_order::{InOrder, unmet},
    matcher::Actual,
};
use crate::{
    emv::apdu::{Apdu, CryptogramType, Exchange, Instruction, NoFields, Trace},
    model::{
        Assertion, CardExpectations, CardField, Check, CheckResult, CommandExpectations,
        CommandField, CommandFit, Expected, FieldPath, Matcher, Reason, ReasonCode,
    },
    text::join,
};

impl Judge {
    pub(super) fn check_sequence(&self, entries: &[CommandExpectations]) -> Vec<Check> {
        let known = self.facts.trace();
        let commands = known
            .clone()
            .map(|known| Vec::from_iter(known.trace.exchanges()));
        let mut commands = InOrder::new(commands.as_deref().map_err(NoValue::clone), None);
        let mut checks = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            if let Ok(known) = known {
                commands.doubt = known
                    .doubt
                    .clone()
                    .filter(|_| self.may_yet_come(entry, &known.trace));
            }
            let pattern = entry.pattern();
            let is_meant = |one: &&Exchange| pattern.fit(&one.command_bytes()) == CommandFit::Yes;
            let noun = entry.command.map_or("such command", Instruction::name);
            let found = commands.next_entry(noun, is_meant, |exchange| match exchange {
                Ok(exchange) => self.check_command(Ok(exchange), entry.assertions()),
                Err(no_value) => self.check_command(Err(no_value), entry.identity()),
            });
            for check in found {
                checks.push(Check {
                    field: format!("card.sequence.{index}.{}", check.field),
                    ..check
                });
            }
        }
        checks
    }

    /// Whether a command that fits the entry may be missing from the trace, or might have followed
    /// it. No GENERATE AC follows a TC, and a later one cannot mend a wrong amount or date.
    fn may_yet_come(&self, entry: &CommandExpectations, trace: &Trace) -> bool {
        if entry.command != Some(Instruction::GenerateAc) || trace.gap.is_some() {
            return true;
        }
        let is_fixed = |assertion: &Assertion| matches!(command_field(assertion), CommandField::Tag(tag) if FIXED.contains(&tag));
        for exchange in trace
            .exchanges()
            .filter(|one| one.instruction == Instruction::GenerateAc)
        {
            let checks = self.check_command(Ok(exchange), entry.details().filter(is_fixed));
            let has_wrong_value = checks
                .iter()
                .any(|check| check.has_failed() && check.actual.is_some());
            if has_wrong_value || exchange.given_cryptogram_type() == Some(CryptogramType::Tc) {
                return false;
            }
        }
        true
    }

    pub(super) fn check_never(&self, expected: &CardExpectations, index: usize) -> Check {
        let entry = &expected.never[index];
        let count = self.count_fitting(entry, expected.expects_no_exchange());
        let none =
            FieldPath::Card(CardField::Count(Instruction::Unknown)).is(Expected::Numbers(vec![0]));
        let described = self
            .check_command(Err(NoValue::not_checked("")), entry.assertions())
            .into_iter();
        let described = described.map(|check| format!("{} {}", check.field, check.expected));
        Check {
            field: format!("card.never.{index}"),
            expected: format!("no {}", join(described, ", ")),
            ..self.compare(
                &none,
                count.map(|value| Actual::Number {
                    value,
                    too_high_by: 0,
                }),
            )
        }
    }

    /// Returns 0 only if the trace is whole, and each of its commands is known not to fit.
    fn count_fitting(
        &self,
        entry: &CommandExpectations,
        may_be_empty: bool,
    ) -> Result<u64, NoValue> {
        let known = self.facts.trace()?;
        let mut doubt = known.doubt.clone();
        if known.trace.is_empty() && !may_be_empty {
            doubt.get_or_insert(
                ReasonCode::NotChecked.because("the terminal sent the card nothing"),
            );
        }
        let mut count = 0;
        for exchange in known.trace.exchanges() {
            match self.is_the_command(entry, exchange) {
                Ok(fits) => count += u64::from(fits),
                Err(unknown) => doubt = doubt.or(Some(unknown)),
            }
        }
        match doubt {
            Some(doubt) if count == 0 => Err(NoValue::Unknowable(doubt)),
            _ => Ok(count),
        }
    }

    /// An error says why it cannot be known.
    fn is_the_command(
        &self,
        entry: &CommandExpectations,
        exchange: &Exchange,
    ) -> Result<bool, Reason> {
        let malformed = |why: &str| {
            ReasonCode::NotChecked.because(format!(
                "a command ({}) may be the one: {why}",
                exchange.instruction
            ))
        };
        match entry.pattern().fit(&exchange.command_bytes()) {
            CommandFit::No => return Ok(false),
            CommandFit::Unknown => return Err(malformed("it is malformed")),
            CommandFit::Yes => {}
        }
        let checks = self.check_command(Ok(exchange), entry.details());
        if unmet(&checks) == 0 {
            return Ok(true);
        }
        let mut doubt = None;
        for (check, assertion) in checks.iter().zip(entry.details()) {
            match &check.result {
                CheckResult::Held => {}
                CheckResult::Unchecked(reason) => doubt = Some(reason.clone()),
                CheckResult::Failed(Some(reason)) => doubt = Some(malformed(&reason.message)),
                CheckResult::Failed(None) => match why_damage_may_explain(&assertion, exchange) {
                    Some(why) => doubt = Some(malformed(why)),
                    None => return Ok(false),
                },
            }
        }
        doubt.map_or(Ok(false), Err)
    }

    /// Each check's field is named without its command.
    fn check_command(
        &self,
        exchange: Result<&Exchange, NoValue>,
        assertions: impl Iterator<Item = Assertion>,
    ) -> Vec<Check> {
        let check = |assertion: Assertion| {
            let field = command_field(&assertion);
            let actual = exchange
                .clone()
                .and_then(|exchange| in_command(exchange, field));
            Check {
                field: field.to_string(),
                ..self.compare(&assertion, actual)
            }
        };
        assertions.map(check).collect()
    }
}

fn command_field(assertion: &Assertion) -> CommandField {
    let FieldPath::Card(CardField::Command(.., field)) = assertion.field else {
        unreachable!("a command's assertions are about that command")
    };
    field
}

/// Returns why an exchange may differ from the assertion only because bytes of it were lost or
/// added.
fn why_damage_may_explain(assertion: &Assertion, exchange: &Exchange) -> Option<&'static str> {
    match (command_field(assertion), &assertion.expected) {
        (CommandField::Status, _) if exchange.has_broken_status() => {
            Some("its response has no status word")
        }
        (CommandField::Data, Expected::Patterns(matchers)) => {
            let has_wrong_length = matches!(
                exchange.fields,
                Err(NoFields::WrongLength { .. } | NoFields::Malformed)
            );
            if exchange.is_malformed() || has_wrong_length {
                Some("its data has the wrong length")
            } else if may_have_lost_its_end(exchange, matchers) {
                Some("its data is the start of the data that is forbidden")
            } else {
                None
            }
        }
        _ => None,
    }
}

fn may_have_lost_its_end(exchange: &Exchange, matchers: &[Matcher]) -> bool {
    let bytes = exchange.command_bytes();
    let Some(apdu) = Apdu::parse(&bytes) else {
        return true;
    };
    let is_start = |data: &[u8]| {
        matchers.iter().any(
            |matcher| matches!(matcher, Matcher::Pattern(pattern) if pattern.matches_start(data)),
        )
    };
    // If the data has lost a byte, Le is taken for its last.
    if let (None, [data @ .., 0]) = (apdu.le, apdu.data)
        && is_start(data)
    {
        return true;
    }
    // A SELECT by the start of a name is a command in its own right.
    exchange.instruction != Instruction::Select && is_start(apdu.data)
}
