//! Checks what the terminal sent to the card.

use super::{
    Judge, NoValue,
    in_order::{InOrder, unmet, why_it_may_match},
    matcher::Actual,
    source::{SourceKind, TagMatches},
};
use crate::{
    emv::apdu::{Exchange, Instruction, MAX_EXCHANGES, NoFields},
    model::{
        Agreement, Assertion, CardExpectations, CardField, Check, CheckResult, CommandExpectations,
        CommandField, Expected, FieldPath, Occurrence, Reason,
    },
    text::join,
};

/// Returns the exchanges if they can be judged, which they can only if they are the whole of a finished payment.
pub fn usable(
    exchanges: Option<Vec<Exchange>>,
    is_cut: bool,
    fault: Option<&Reason>,
) -> Result<Vec<Exchange>, NoValue> {
    let missing = |problem: &str| SourceKind::Exchanges.no_value(problem);
    match (fault, exchanges) {
        (Some(fault), _) => Err(NoValue::Unknowable(fault.clone())),
        (None, None) => {
            Err(missing("is missing; it comes from a probe that traces, or from the terminal's apdus log"))
        }
        (None, Some(_)) if is_cut => {
            Err(missing(&format!("was cut at its limit of {MAX_EXCHANGES} exchanges or 256 KiB")))
        }
        (None, Some(exchanges)) => Ok(exchanges),
    }
}

impl Judge {
    pub(super) fn check_commands(&self, expected: &CardExpectations) -> Vec<Check> {
        let mut commands = InOrder::new(self.exchanges(), None);
        let mut checks = Vec::new();
        for (index, entry) in expected.sequence.iter().enumerate() {
            let is_meant =
                |exchange: &Exchange| unmet(&self.check_command(Ok(exchange), entry.identity())) == 0;
            let noun = entry.command.map_or("such command", Instruction::name);
            let found = commands.next_entry(noun, is_meant, |exchange| match exchange {
                Ok(_) => self.check_command(exchange, entry.assertions()),
                Err(_) => self.check_command(exchange, entry.identity()),
            });
            checks.extend(
                found
                    .into_iter()
                    .map(|check| Check { field: format!("card.sequence.{index}.{}", check.field), ..check }),
            );
        }
        checks.extend(expected.never.iter().enumerate().map(|(index, entry)| self.check_never(index, entry)));
        checks
    }

    /// Returns the fields that show how the terminal dealt with the card: how often it sent each command, and what it
    /// asked for in each transaction.
    pub(super) fn card_paths(&self) -> Vec<FieldPath> {
        let Ok(exchanges) = self.exchanges() else { return Vec::new() };
        let mut fields: Vec<_> = Instruction::ALL.iter().copied().map(CardField::Count).collect();
        let has_second =
            exchanges.iter().filter(|one| one.instruction == Instruction::GenerateAc).count() > 1;
        let commands = [
            (Occurrence::First, Instruction::GetProcessingOptions),
            (Occurrence::First, Instruction::GenerateAc),
        ];
        for (occurrence, instruction) in
            commands.into_iter().chain(has_second.then_some((Occurrence::Last, Instruction::GenerateAc)))
        {
            let sent = find(exchanges, occurrence, instruction).into_iter().flat_map(|one| &one.fields);
            let tags = sent.flat_map(|list| &list.elements).map(|element| CommandField::Tag(element.tag));
            let all = [CommandField::Cryptogram, CommandField::Cda].into_iter().chain(tags);
            fields.extend(all.map(|field| CardField::Command(occurrence, instruction, field)));
        }
        fields.into_iter().map(FieldPath::Card).collect()
    }

    pub(super) fn in_exchanges(&self, field: CardField) -> Result<Actual<'_>, NoValue> {
        let exchanges = self.exchanges()?;
        match field {
            CardField::Agrees => agreement(&self.agreement),
            CardField::Count(instruction) => {
                let count = exchanges.iter().filter(|one| one.instruction == instruction).count();
                Ok(Actual::Number { value: count as u64, too_high_by: 0 })
            }
            CardField::Command(occurrence, instruction, field) => {
                in_command(find(exchanges, occurrence, instruction)?, field)
            }
        }
    }

    fn exchanges(&self) -> Result<&[Exchange], NoValue> {
        self.exchanges.as_deref().map_err(NoValue::clone)
    }

    /// Each check's field is named without its command.
    fn check_command(
        &self,
        exchange: Result<&Exchange, NoValue>,
        assertions: impl Iterator<Item = Assertion>,
    ) -> Vec<Check> {
        let check = |assertion: Assertion| {
            let FieldPath::Card(CardField::Command(.., field)) = assertion.field else {
                unreachable!("a command's assertions are about that command")
            };
            let actual = exchange.clone().and_then(|exchange| in_command(exchange, field));
            Check { field: field.to_string(), ..self.compare(&assertion, actual) }
        };
        assertions.map(check).collect()
    }

    fn check_never(&self, index: usize, entry: &CommandExpectations) -> Check {
        let count = self.exchanges().and_then(|exchanges| {
            let each: Vec<_> =
                exchanges.iter().map(|one| self.check_command(Ok(one), entry.assertions())).collect();
            match (
                each.iter().filter(|checks| unmet(checks) == 0).count(),
                each.iter().find_map(|checks| why_it_may_match(checks)),
            ) {
                (0, Some(reason)) => Err(NoValue::Unknowable(reason.clone())),
                (count, _) => Ok(Actual::Number { value: count as u64, too_high_by: 0 }),
            }
        });
        let none = FieldPath::Card(CardField::Count(Instruction::Unknown)).is(Expected::Numbers(vec![0]));
        let described = self.check_command(Err(NoValue::not_checked("")), entry.assertions()).into_iter();
        let described = described.map(|check| format!("{} {}", check.field, check.expected));
        Check {
            field: format!("card.never.{index}"),
            expected: format!("no {}", join(described, ", ")),
            ..self.compare(&none, count)
        }
    }
}

fn find(
    exchanges: &[Exchange],
    occurrence: Occurrence,
    instruction: Instruction,
) -> Result<&Exchange, NoValue> {
    let mut all = exchanges.iter().filter(|one| one.instruction == instruction);
    let found = if occurrence == Occurrence::First { all.next() } else { all.next_back() };
    found.ok_or_else(|| NoValue::NotReported(format!("the terminal sent no {instruction}")))
}

fn in_command(exchange: &Exchange, field: CommandField) -> Result<Actual<'_>, NoValue> {
    let wrong = |why: &str| NoValue::NotReported(why.to_owned());
    let request =
        || exchange.request().ok_or_else(|| wrong("the command asks for no known type of cryptogram"));
    Ok(match field {
        CommandField::Name => Actual::Name(exchange.instruction.to_string()),
        CommandField::Header(index) => {
            Actual::Bytes(exchange.header(index).ok_or_else(|| wrong("the command is too short"))?.to_owned())
        }
        CommandField::Data => Actual::CommandData(exchange),
        CommandField::Status => Actual::Bytes(
            exchange.status().ok_or_else(|| NoValue::not_checked("the card gave no status word"))?.hex(),
        ),
        CommandField::Cryptogram => Actual::Name(request()?.0.to_string()),
        CommandField::Cda => Actual::Name(request()?.1.to_string()),
        CommandField::Tag(tag) => {
            let fields = exchange.fields.as_ref().map_err(|why| match why {
                NoFields::NoDol => NoValue::not_checked(why.to_string()),
                NoFields::WrongLength { .. } | NoFields::Malformed => wrong(&why.to_string()),
            })?;
            let all: Vec<_> = fields.elements.iter().filter(|element| element.tag == tag).collect();
            let counted = *all.first().ok_or_else(|| {
                NoValue::not_checked(format!("the card did not ask for tag {tag} in this command"))
            })?;
            Actual::Value(TagMatches {
                counted,
                all,
                occurrence: Occurrence::First,
                source: SourceKind::Exchanges,
            })
        }
    })
}

fn agreement(Agreement { equal, objections }: &Agreement) -> Result<Actual<'_>, NoValue> {
    let failed = objections.iter().filter(|check| matches!(check.result, CheckResult::Failed(_)));
    let differences: Vec<_> = failed
        .map(|check| format!("{} is {}, but {} in the exchanges", check.field, check.found(), check.expected))
        .collect();
    match objections.iter().find_map(Check::unchecked_reason) {
        _ if !differences.is_empty() => Ok(Actual::Explained(false.to_string(), differences)),
        Some(reason) => Err(NoValue::Unknowable(reason.clone())),
        None if *equal == 0 => {
            Err(NoValue::not_checked("no tag is both in the terminal's report and in the exchanges"))
        }
        None => Ok(Actual::Name(true.to_string())),
    }
}
