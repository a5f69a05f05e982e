//! A payment's exchanges as they were on the wire, before masking.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{Apdu, Exchange, Instruction};
use crate::{emv::Hex, text::named_enum};

/// A real payment has about 20 exchanges of 3 KiB in all.
pub const MAX_EXCHANGES: usize = 1_000;
const MAX_BYTES: usize = 256 << 10;

named_enum! {
    /// Who recorded the exchanges. Those from a terminal's `apdus` log are only the terminal's own word.
    pub enum TraceSource as "source of the exchanges" {
        Probe = "probe",
        Terminal = "terminal",
    }
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RawExchange {
    pub command: Hex,
    /// With its status word. A mute card gives none.
    pub response: Option<Hex>,
    /// When the command came, counted from the moment that the card was ready.
    pub time_us: Option<u64>,
    /// The cryptogram, if the response has it only inside a CDA signature.
    pub signed_cryptogram: Option<Hex>,
}

#[derive(Clone, Default)]
pub struct Trace {
    exchanges: Vec<RawExchange>,
    bytes: usize,
    /// Whether exchanges are missing at the end, because there were too many.
    pub is_cut: bool,
    /// How many lines of a log were neither a command nor a response.
    pub skipped_lines: usize,
}

impl Trace {
    /// Adds an exchange, unless the trace has reached its limit.
    pub fn push(&mut self, exchange: RawExchange) {
        self.bytes +=
            exchange.command.len() + exchange.response.as_ref().map_or(0, |response| response.len());
        self.is_cut |= self.exchanges.len() == MAX_EXCHANGES || self.bytes > MAX_BYTES;
        if !self.is_cut {
            self.exchanges.push(exchange);
        }
    }

    pub fn into_exchanges(self) -> Vec<RawExchange> {
        self.exchanges
    }

    /// Reads the exchanges, with each `61xx` and `6Cxx` round joined into the command that caused it.
    pub fn read(&self) -> Vec<Exchange> {
        let mut joined: Vec<RawExchange> = Vec::new();
        for next in &self.exchanges {
            match joined.last_mut() {
                Some(last) if last.is_continued_by(&next.command) => last.join(next),
                _ => joined.push(next.clone()),
            }
        }
        Exchange::read_all(joined.into_iter().map(|raw| Exchange {
            time_us: raw.time_us,
            signed_cryptogram: raw.signed_cryptogram,
            ..Exchange::new(raw.command.to_string(), raw.response.map(|response| response.to_string()))
        }))
    }
}

impl FromIterator<RawExchange> for Trace {
    fn from_iter<I: IntoIterator<Item = RawExchange>>(exchanges: I) -> Self {
        let mut trace = Self::default();
        exchanges.into_iter().for_each(|exchange| trace.push(exchange));
        trace
    }
}

impl RawExchange {
    fn is_continued_by(&self, command: &[u8]) -> bool {
        let without_le = |bytes| Apdu::parse(bytes).map(|apdu| (&bytes[..4], apdu.data));
        let fetches_response = Instruction::of(command) == Instruction::GetResponse;
        match self.response.as_deref() {
            Some([.., 0x61, _]) => fetches_response,
            Some([.., 0x6C, _]) => {
                fetches_response
                    || without_le(command).is_some_and(|again| Some(again) == without_le(&self.command))
            }
            _ => false,
        }
    }

    /// Replaces the response's status word with the response of the next round.
    fn join(&mut self, next: &Self) {
        self.response = self
            .response
            .take()
            .zip(next.response.as_ref())
            .map(|(first, rest)| Hex([&first[..first.len() - 2], rest].concat()));
        self.signed_cryptogram = self.signed_cryptogram.take().or(next.signed_cryptogram.clone());
    }
}
