//! Sends an imported card the payment's commands, and gives it a rule wherever its own answer is
//! another.

use super::{
    ImportNotes, checked,
    seen::{SeenCard, SeenSelection},
};
use crate::{
    card::{SignedCard, SoftwareCard},
    emv::{
        Hex, Tag,
        apdu::{Apdu, Exchange, Instruction},
    },
    model::{Card, CardRule, CommandPattern, Pattern, SelectedKind},
};

/// The commands that one rule would fit, in their order.
struct SameCommands {
    selection: SeenSelection,
    when: CommandPattern,
    /// What the card gave each, and whether the imported one needs a rule to give that.
    answers: Vec<(Hex, bool)>,
}

pub fn add_for_other_answers(
    card: &mut Card,
    seen: &SeenCard<'_>,
    notes: &mut ImportNotes,
) -> Result<(), String> {
    let mut played = SoftwareCard::new(&SignedCard::new(checked(card)?)?, None, 0);
    let mut groups: Vec<SameCommands> = Vec::new();
    for &(mut selection, exchange) in &seen.exchanges {
        let Some(answer) = exchange
            .response
            .as_ref()
            .and_then(|digits| digits.parse().ok())
        else {
            notes.not_shown(format!("the answer to {}", exchange.instruction));
            continue;
        };
        let Some(when) = pattern_for(exchange, notes) else {
            continue;
        };
        let needs_rule = answers_otherwise(&mut played, exchange, selection, notes);
        if exchange.instruction == Instruction::Select {
            selection = SeenSelection::Nothing;
        }
        let is_same =
            |group: &&mut SameCommands| group.selection == selection && group.when == when;
        match groups.iter_mut().find(is_same) {
            Some(group) => group.answers.push((answer, needs_rule)),
            None => groups.push(SameCommands {
                selection,
                when,
                answers: vec![(answer, needs_rule)],
            }),
        }
    }
    for group in groups {
        group.add_rules_to(card);
    }
    Ok(())
}

/// Returns `None` for a command that is the terminal's or the issuer's own business.
fn pattern_for(exchange: &Exchange, notes: &mut ImportNotes) -> Option<CommandPattern> {
    use Instruction::*;
    let bytes = exchange.command_bytes();
    let apdu = Apdu::parse(&bytes)?;
    let exactly = |bytes: &[u8]| Some(Pattern::exactly(bytes));
    let mut when = CommandPattern {
        command: Some(exchange.instruction),
        ..CommandPattern::default()
    };
    match exchange.instruction {
        Select if !apdu.data.is_empty() => {
            when.p2 = exactly(&[apdu.p2]);
            when.data = exactly(apdu.data);
        }
        ReadRecord | GetData => {
            when.p1 = exactly(&[apdu.p1]);
            when.p2 = exactly(&[apdu.p2]);
        }
        GetProcessingOptions | GenerateAc | InternalAuthenticate | GetChallenge | Verify => {}
        ExternalAuthenticate | ComputeCryptographicChecksum | ExchangeRelayResistanceData => {}
        other => {
            notes.differs(format!("it answers {other} commands in its own way"));
            return None;
        }
    }
    Some(when)
}

fn answers_otherwise(
    played: &mut SoftwareCard,
    exchange: &Exchange,
    selection: SeenSelection,
    notes: &mut ImportNotes,
) -> bool {
    use Instruction::*;
    match exchange.instruction {
        // The PIN and the ARPC were for the real card, so the imported one would refuse them.
        Verify | ExternalAuthenticate => return !exchange.has_succeeded(),
        GenerateAc | InternalAuthenticate
            if !is_incomplete(exchange) && exchange.response_data().starts_with("80") =>
        {
            notes.differs(format!("it answers {} in format 2", exchange.instruction));
        }
        _ => {}
    }
    let own = played.transmit_plainly(&exchange.command_bytes()).response;
    let own = Exchange::new(exchange.command.clone(), own.map(hex::encode_upper));
    let is_counter = [Tag::ATC, Tag::PIN_TRY_COUNTER]
        .iter()
        .any(|tag| exchange.elements.find(*tag).is_some());
    match exchange.instruction {
        _ if is_incomplete(exchange) => true,
        Select => own.response != exchange.response,
        GetProcessingOptions if exchange.has_succeeded() && !exchange.gives_cryptogram() => {
            own.response != exchange.response && !has_longer_afl(&own, exchange)
        }
        ReadRecord if selection == SeenSelection::Directory => own.response != exchange.response,
        GetData if !is_counter => own.response != exchange.response,
        ReadRecord | GetData => own.status() != exchange.status(),
        // A rule cannot give a cryptogram or a signature that is right.
        _ => own.status() != exchange.status() && !exchange.has_succeeded(),
    }
}

/// Whether an answer lacks what the terminal needs to go on. Its cryptogram then does not matter.
fn is_incomplete(exchange: &Exchange) -> bool {
    let has = |tag| exchange.elements.find(tag).is_some();
    let has_signature = has(Tag::DYNAMIC_SIGNATURE);
    let is_complete = match exchange.instruction {
        Instruction::GetProcessingOptions => has(Tag::AIP),
        Instruction::InternalAuthenticate => {
            has_signature || exchange.response_data().starts_with("80")
        }
        Instruction::GenerateAc => {
            has(Tag::CRYPTOGRAM_INFORMATION)
                && has(Tag::ATC)
                && (has(Tag::CRYPTOGRAM) || has_signature)
        }
        _ => true,
    };
    exchange.has_succeeded() && !is_complete
}

/// Whether the imported card has a further record, which a rule would hide.
fn has_longer_afl(own: &Exchange, seen: &Exchange) -> bool {
    let length = |exchange: &Exchange| exchange.elements.find(Tag::AFL).map(|afl| afl.value.len());
    length(seen).is_some() && length(own) > length(seen)
}

impl SameCommands {
    fn add_rules_to(self, card: &mut Card) {
        let (rules, selected) = match (self.selection, &mut card.applications) {
            (SeenSelection::Nothing, _) => (&mut card.rules, None),
            (SeenSelection::Directory, _) => (&mut card.rules, Some(SelectedKind::Directory)),
            (SeenSelection::Application(index), Some(entries)) => (&mut entries[index].rules, None),
            (SeenSelection::Application(_), None) => {
                let is_read = self.when.command == Some(Instruction::ReadRecord);
                (
                    &mut card.rules,
                    is_read.then_some(SelectedKind::Application),
                )
            }
        };
        let is_always_same = self
            .answers
            .iter()
            .all(|(one, _)| *one == self.answers[0].0);
        for ((answer, needs_rule), instance) in self.answers.into_iter().zip(1..) {
            if !needs_rule {
                continue;
            }
            let is_status = answer.len() == 2;
            rules.push(CardRule {
                when: self.when.clone(),
                selected,
                instance: Some(instance).filter(|_| !is_always_same),
                status: Some(answer.clone()).filter(|_| is_status),
                response: Some(answer).filter(|_| !is_status),
                // Another terminal need not send the same commands.
                optional: true,
                ..CardRule::default()
            });
            if is_always_same {
                break;
            }
        }
    }
}
