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
        let mut title = self.title();
        if let Some(time) = self.time_us {
            title += &format!(", at {:.1} ms", time as f64 / 1000.0);
        }
        let (fields, command_note) = match &self.fields {
            Ok(fields) => (DecodedList::new(fields), None),
            Err(NoFields::NoDol) => (DecodedList::default(), None),
            Err(why) => (DecodedList::default(), Some(why.to_string())),
        };
        DecodedExchange {
            title,
            command: &self.command,
            fields,
            status: self.status_in_words(),
            has_succeeded: self.has_succeeded(),
            elements: DecodedList::new(&self.elements),
            command_note,
            response_note: self.response_note(),
        }
    }

    fn status_in_words(&self) -> String {
        let mut words = match self.status() {
            Some(status) => status.to_string(),
            None => "no status word".to_owned(),
        };
        for round in &self.rounds {
            words += &format!(", after {} and {}", round.status, round.command);
        }
        for rule in &self.rules {
            words += &format!(", by card.rules.{rule}");
        }
        words
    }

    fn response_note(&self) -> Option<String> {
        let response = self.response.as_deref().unwrap_or_default();
        let data = &response[..response.len().saturating_sub(4)];
        let is_untagged =
            self.instruction == Instruction::GetChallenge || self.elements.error().is_some();
        if is_untagged && !data.is_empty() {
            return Some(format!("the data is {data}"));
        }
        let cryptogram = self.signed_cryptogram.as_ref()?;
        Some(format!("the signature holds the cryptogram {cryptogram}"))
    }
}
