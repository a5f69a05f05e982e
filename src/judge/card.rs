//! Looks up the fields of a card's exchanges, such as `card.generate_ac.95`.

use super::{
    Judge, NoValue,
    facts::KnownTrace,
    matcher::Actual,
    source::{SourceKind, TagMatches},
};
use crate::{
    emv::apdu::{Exchange, Instruction, NoFields},
    model::{CardField, CommandField, FieldPath, Occurrence},
};

impl Judge {
    /// Returns the fields that show how the terminal dealt with the card: how often it sent each
    /// command, and what it asked for in each transaction.
    pub(super) fn card_paths(&self) -> Vec<FieldPath> {
        let Ok(known) = &self.facts.trace else {
            return Vec::new();
        };
        let mut fields: Vec<_> = Instruction::ALL
            .iter()
            .copied()
            .map(CardField::Count)
            .collect();
        let mut commands = vec![
            (Occurrence::First, Instruction::GetProcessingOptions),
            (Occurrence::First, Instruction::GenerateAc),
        ];
        if known
            .count(Instruction::GenerateAc)
            .is_ok_and(|count| count > 1)
        {
            commands.push((Occurrence::Last, Instruction::GenerateAc));
        }
        for (occurrence, instruction) in commands {
            let sent = known
                .find(occurrence, instruction)
                .into_iter()
                .flat_map(|one| &one.fields);
            let tags = sent
                .flat_map(|list| &list.elements)
                .map(|element| CommandField::Tag(element.tag));
            let all = [CommandField::Cryptogram, CommandField::Cda]
                .into_iter()
                .chain(tags);
            fields.extend(all.map(|field| CardField::Command(occurrence, instruction, field)));
        }
        fields.into_iter().map(FieldPath::Card).collect()
    }

    pub(super) fn in_exchanges(&self, field: CardField) -> Result<Actual<'_>, NoValue> {
        let known = self.facts.trace()?;
        match field {
            CardField::Agrees => self.agrees(known),
            CardField::Count(instruction) => Ok(Actual::Number {
                value: known.count(instruction)? as u64,
                too_high_by: 0,
            }),
            CardField::Command(occurrence, instruction, field) => {
                in_command(known.find(occurrence, instruction)?, field)
            }
        }
    }
}

impl KnownTrace {
    /// Fails unless the trace shows every command that the terminal sent or would have sent.
    fn must_be_whole(&self) -> Result<(), NoValue> {
        if let Some(doubt) = &self.doubt {
            return Err(NoValue::Unknowable(doubt.clone()));
        }
        if self.trace.exchanges().any(Exchange::is_unintelligible) {
            return Err(NoValue::not_checked(
                "the exchanges have bytes that may be any command",
            ));
        }
        Ok(())
    }

    fn count(&self, instruction: Instruction) -> Result<usize, NoValue> {
        if instruction != Instruction::Unknown || self.doubt.is_some() {
            self.must_be_whole()?;
        }
        Ok(self
            .trace
            .exchanges()
            .filter(|one| one.instruction == instruction)
            .count())
    }

    fn find(&self, occurrence: Occurrence, instruction: Instruction) -> Result<&Exchange, NoValue> {
        let is_wanted = |one: &&Exchange| one.instruction == instruction;
        // The first stays the first, whatever the terminal would have sent after it.
        let first = self
            .trace
            .exchanges()
            .take_while(|one| !one.is_unintelligible())
            .find(is_wanted);
        if let (Occurrence::First, None, Some(first)) = (occurrence, self.trace.gap, first) {
            return Ok(first);
        }
        self.must_be_whole()?;
        let last = self.trace.exchanges().filter(is_wanted).last();
        last.ok_or_else(|| NoValue::NotReported(format!("the terminal sent no {instruction}")))
    }
}

pub(super) fn in_command(exchange: &Exchange, field: CommandField) -> Result<Actual<'_>, NoValue> {
    let wrong = |why: &str| NoValue::NotReported(why.to_owned());
    let request = || {
        exchange
            .request()
            .ok_or_else(|| wrong("the command asks for no known type of cryptogram"))
    };
    Ok(match field {
        CommandField::Name => Actual::Name(exchange.instruction.to_string()),
        CommandField::Header(index) => Actual::Bytes(
            exchange
                .header(index)
                .ok_or_else(|| wrong("the command is too short"))?
                .to_owned(),
        ),
        CommandField::Data => Actual::CommandData(exchange),
        CommandField::Status => Actual::Bytes(
            exchange
                .status()
                .ok_or_else(|| NoValue::not_checked("the card gave no status word"))?
                .hex(),
        ),
        CommandField::Cryptogram => Actual::Name(request()?.0.to_string()),
        CommandField::Cda => Actual::Name(request()?.1.to_string()),
        CommandField::Tag(tag) => {
            let fields = exchange.fields.as_ref().map_err(|why| match why {
                NoFields::NoDol => NoValue::not_checked(why.to_string()),
                NoFields::WrongLength { .. } | NoFields::Malformed => wrong(&why.to_string()),
            })?;
            let all: Vec<_> = fields
                .elements
                .iter()
                .filter(|element| element.tag == tag)
                .collect();
            let counted = *all.first().ok_or_else(|| {
                NoValue::not_checked(format!(
                    "the card did not ask for tag {tag} in this command"
                ))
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
