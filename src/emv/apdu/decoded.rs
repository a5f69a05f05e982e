//! An exchange with its names and meanings, ready to show.

use super::{Exchange, Instruction, NoFields, Trace};
use crate::emv::{DecodedList, Hex, Interface, List, Scheme};

pub struct DecodedExchange<'a> {
    /// Counted from 1 through the payment.
    pub number: u32,
    /// The command's number, its name and parameters, and when it came.
    pub title: String,
    pub command: &'a str,
    pub fields: DecodedList,
    /// The status word and its meaning, with the rounds and the rules that led to it, and what
    /// matters most in the data.
    pub status: String,
    /// The card answered by its own logic, with success and with data that can be read.
    pub is_ordinary: bool,
    pub elements: DecodedList,
    /// What the two lists do not show.
    pub command_note: Option<String>,
    pub response_note: Option<String>,
}

pub struct DecodedTap<'a> {
    /// The only tap of a trace needs none.
    pub heading: Option<String>,
    pub exchanges: Vec<DecodedExchange<'a>>,
}

impl Trace {
    pub fn decoded(&self) -> Vec<DecodedTap<'_>> {
        let interface = Interface::of_trace(self);
        let mut numbers = 1..;
        let mut taps = Vec::new();
        for (heading, tap) in self.taps_with_headings() {
            let mut exchanges = Vec::new();
            let mut scheme = None;
            for (exchange, number) in tap.exchanges.iter().zip(&mut numbers) {
                if exchange.instruction == Instruction::Select && !exchange.elements.is_empty() {
                    scheme = Scheme::of_aid(&exchange.data().parse::<Hex>().unwrap_or_default());
                }
                exchanges.push(exchange.decoded(number, interface, scheme));
            }
            taps.push(DecodedTap { heading, exchanges });
        }
        taps
    }
}

impl Exchange {
    /// `scheme` is that of the selected application.
    fn decoded(
        &self,
        number: u32,
        interface: Option<Interface>,
        scheme: Option<Scheme>,
    ) -> DecodedExchange<'_> {
        let mut title = format!("{number}. {}", self.title());
        if let Some(time) = self.time_us {
            title += &format!(", at {:.1} ms", time as f64 / 1000.0);
        }
        let (fields, command_note) = match &self.fields {
            _ if self.command.is_empty() => {
                let note = "the command's bytes are not known".to_owned();
                (DecodedList::default(), Some(note))
            }
            Ok(fields) => (DecodedList::of_application(interface, scheme, fields), None),
            Err(NoFields::NoDol) => (DecodedList::default(), None),
            Err(why) => (DecodedList::default(), Some(why.to_string())),
        };
        DecodedExchange {
            number,
            title,
            command: &self.command,
            fields,
            status: self.status_in_words(),
            is_ordinary: self.has_succeeded() && self.rules.is_empty() && !self.has_broken_data(),
            elements: DecodedList::of_application(interface, scheme, self.response_values()),
            command_note,
            response_note: self.response_note(),
        }
    }

    fn status_in_words(&self) -> String {
        let mut words = match self.status() {
            Some(status) => status.to_string(),
            None if self.response.is_none() => "no answer".to_owned(),
            None => "no status word".to_owned(),
        };
        if let Some(cryptogram) = self.given_cryptogram_type() {
            words += &format!(", gives {cryptogram}");
        }
        if self.has_broken_data() {
            words += ", with data that does not parse";
        }
        for round in &self.rounds {
            words += &format!(", after {} and {}", round.status, round.command);
        }
        for rule in &self.rules {
            words += &format!(", by card.rules.{rule}");
        }
        words
    }

    fn has_broken_data(&self) -> bool {
        self.answers_in_tlv() && self.elements.error().is_some()
    }

    fn response_note(&self) -> Option<String> {
        let data = self.response_data();
        if self.logged_values.as_ref().is_some_and(List::is_empty) && !data.is_empty() {
            return Some(format!(
                "no format (9F4F) fits this record of the transaction log; the data is {data}"
            ));
        }
        let is_untagged =
            self.instruction == Instruction::GetChallenge || self.elements.error().is_some();
        if is_untagged && !data.is_empty() {
            return Some(format!("the data is {data}"));
        }
        let cryptogram = self.signed_cryptogram.as_ref()?;
        Some(format!("the signature holds the cryptogram {cryptogram}"))
    }
}
