//! An exchange with its names and meanings, ready to show.

use super::{Exchange, Instruction, NoFields};
use crate::emv::DecodedList;

pub struct DecodedExchange<'a> {
    /// The command's name and parameters, and when it came.
    pub title: String,
    pub command: &'a str,
    pub fields: DecodedList,
    /// The status word and its meaning, with the rounds and the rules that led to it.
    pub status: String,
    pub has_succeeded: bool,
    pub elements: DecodedList,
    /// What the two lists do not show.
    pub command_note: Option<String>,
    pub response_note: Option<String>,
}

impl Exchange {
    pub fn decoded(&self) -> DecodedExchange<'_> {
        let time = self
            .time_us
            .map(|time| format!(", at {:.1} ms", time as f64 / 1000.0))
            .unwrap_or_default();
        let response = self.response.as_deref().unwrap_or_default();
        let data = &response[..response.len().saturating_sub(4)];
        let is_untagged = !data.is_empty()
            && (self.instruction == Instruction::GetChallenge || self.elements.error().is_some());
        let signed = self
            .signed_cryptogram
            .as_ref()
            .map(|cryptogram| format!("the signature holds the cryptogram {cryptogram}"));
        let mut status = self
            .status()
            .map_or_else(|| "no status word".to_owned(), |status| status.to_string());
        for round in &self.rounds {
            status += &format!(", after {} and {}", round.status, round.command);
        }
        for rule in &self.rules {
            status += &format!(", by card.rules.{rule}");
        }
        DecodedExchange {
            title: self.title() + &time,
            command: &self.command,
            fields: self
                .fields
                .as_ref()
                .map(DecodedList::new)
                .unwrap_or_default(),
            status,
            has_succeeded: self.has_succeeded(),
            elements: DecodedList::new(&self.elements),
            command_note: self
                .fields
                .as_ref()
                .err()
                .filter(|why| **why != NoFields::NoDol)
                .map(ToString::to_string),
            response_note: is_untagged
                .then(|| format!("the data is {data}"))
                .or(signed),
        }
    }
}
