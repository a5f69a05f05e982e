//! The terminal's unpredictable number: Book 4, section 6.5.6.

use super::{clause::Clause, commands::SentCommand, findings::Findings, terminal::Circumstances};
use crate::{
    emv::{Tag, apdu::Exchange},
    model::EmvCheck,
};

/// A number that is this close to an earlier one comes from a counter.
const NEAR: u32 = 16;
/// With this many earlier numbers, a random one fails by chance once in 16 million payments.
const COMPARED: usize = 8;

pub fn number_in(exchange: &Exchange) -> Option<u32> {
    let sent = exchange
        .fields
        .as_ref()
        .ok()?
        .find(Tag::UNPREDICTABLE_NUMBER)?;
    let bytes = sent.value.first_chunk().filter(|_| !sent.is_masked())?;
    Some(u32::from_be_bytes(*bytes))
}

/// A terminal may keep its number through a transaction, so only the first of each tap is compared.
pub fn check(
    circumstances: Circumstances<'_>,
    taps: &[Vec<SentCommand<'_>>],
    findings: &mut Findings,
) {
    // A test that gives the terminal its random numbers may give the same ones again.
    if !circumstances.payment.randoms.is_empty() {
        return;
    }
    let mut earlier = circumstances.earlier_numbers.to_vec();
    for tap in taps {
        let mut numbers = tap
            .iter()
            .map(|command| (command, number_in(command.exchange)));
        let Some((command, Some(number))) = numbers.find(|(_, number)| number.is_some()) else {
            continue;
        };
        let recent = earlier.iter().rev().take(COMPARED);
        if let Some(distance) = recent.map(|other| other.abs_diff(number)).min() {
            let actual = match distance {
                0 => "the same as before",
                1..=NEAR => "counted on from an earlier one",
                _ => "a new number",
            };
            let requirement =
                Clause::UnpredictableNumber.because("this is not the test's first transaction");
            let found = command.showing(actual);
            let check = EmvCheck::UnpredictableNumber;
            findings.judge(check, &requirement, "a new number", found, distance > NEAR);
        }
        earlier.push(number);
    }
}
