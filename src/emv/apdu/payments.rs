//! The payments in a log, which does not say where one ends and the next begins.

use std::ops::Range;

use super::{Exchange, Instruction, Trace};
use crate::emv::{Interface, Tag};

/// The exchanges of one payment. There is at least one.
pub struct LoggedPayment<'a> {
    pub exchanges: Vec<&'a Exchange>,
    /// Their place among all the exchanges of the trace.
    pub place: Range<usize>,
}

impl Trace {
    /// A payment begins where the terminal selects a directory after it has started a transaction
    /// or has found the other interface's directory, or selects anything after a cryptogram. What it
    /// selects after the last transaction belongs to that payment.
    pub fn payments(&self) -> Vec<LoggedPayment<'_>> {
        let all = Vec::from_iter(self.exchanges());
        let last_start = all.iter().rposition(|one| starts_transaction(one));
        let mut starts = vec![0];
        let mut has_started = false;
        let mut has_cryptogram = false;
        let mut interface = None;
        for (index, exchange) in all.iter().enumerate().take(last_start.unwrap_or(0)) {
            let directory = exchange.selected_directory();
            let starts_again = directory.is_some_and(|directory| {
                has_started || interface.is_some_and(|earlier| earlier != directory)
            });
            if exchange.instruction == Instruction::Select && (has_cryptogram || starts_again) {
                starts.push(index);
                has_started = false;
                has_cryptogram = false;
                interface = None;
            }
            has_started |= starts_transaction(exchange);
            has_cryptogram |= exchange.gives_cryptogram();
            interface = interface.or(directory.filter(|_| exchange.has_succeeded()));
        }
        starts.push(all.len());
        let places = starts.array_windows().map(|&[start, end]| start..end);
        places
            .filter(|place| !place.is_empty())
            .map(|place| LoggedPayment {
                exchanges: all[place.clone()].to_vec(),
                place,
            })
            .collect()
    }
}

impl LoggedPayment<'_> {
    /// A log may begin after the PPSE, and some tools ask a contact card for it first.
    pub fn interface(&self) -> Interface {
        let mut interface = Interface::Contact;
        for exchange in &self.exchanges {
            let asks_for_ttq = exchange
                .fields
                .iter()
                .any(|sent| sent.find(Tag::TTQ).is_some());
            let has_early_cryptogram = exchange.instruction != Instruction::GenerateAc
                && exchange.elements.find(Tag::CRYPTOGRAM).is_some();
            match exchange.selected_directory() {
                Some(directory) if exchange.has_succeeded() => return directory,
                Some(directory) => interface = directory,
                None if asks_for_ttq || has_early_cryptogram => return Interface::Contactless,
                None => {}
            }
        }
        interface
    }
}

fn starts_transaction(exchange: &Exchange) -> bool {
    exchange.instruction == Instruction::GetProcessingOptions
}
