//! A small payment with a card, for the tests of this folder to vary.

use super::*;
use crate::emv::apdu::{RawExchange, RawTrace, TapStart};

pub const SELECT: (&str, &str) = (
    "00A4040007A000000004101000",
    "6F0B 8407A0000000041010 A500 9000",
);
pub const START: (&str, &str) = ("80A8000002830000", "8006 3C00 08010100 9000");
/// The CDOL1 asks for the amount, the TVR and the unpredictable number.
pub const READ: (&str, &str) = (
    "00B2010C00",
    "7018 5A085413330089020011 5F340101 8C089F020695059F3704 9000",
);
pub const VERIFY: (&str, &str) = ("0020008008241234FFFFFFFFFF", "9000");
pub const GENERATE_AC: (&str, &str) = (
    "80AE40000F 000000001500 0000008000 11223344 00",
    "800E 40 0001 A1A2A3A4A5A6A7A8 060112 9000",
);

pub const PAYMENT: [(&str, &str); 5] = [SELECT, START, READ, VERIFY, GENERATE_AC];

/// What an honest terminal reports of [`PAYMENT`].
pub const REPORT: &str =
    "9F0206000000001500 95050000008000 5A085413330089020011 9F2608A1A2A3A4A5A6A7A8 9F1003060112";

/// An empty command stands for a reset.
pub fn recorded(exchanges: &[(&str, &str)]) -> RawTrace {
    let mut trace = RawTrace::default();
    let mut tap_start = Some(TapStart::Arrival);
    for (command, response) in exchanges {
        if command.is_empty() {
            tap_start = Some(TapStart::Reset);
            continue;
        }
        trace.push(RawExchange {
            tap_start: tap_start.take(),
            command: command.parse().unwrap(),
            response: Some(response.parse().unwrap()),
            ..RawExchange::default()
        });
    }
    trace
}

pub fn with_trace(exchanges: &[(&str, &str)], authorization: &str) -> Observed {
    Observed {
        trace: Some(recorded(exchanges)),
        ..reported(authorization, &[])
    }
}

pub fn log_of(exchanges: &[(&str, &str)]) -> String {
    join(
        exchanges
            .iter()
            .map(|(command, response)| format!(">> {command}\n<< {response}")),
        "\n",
    )
}
