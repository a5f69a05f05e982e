//! A payment's exchanges as they were on the wire, before they are read.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{
    Apdu, Exchange, Gap, Instruction, Round, TapStart, Trace, TraceSource,
    trace::{MAX_BYTES, MAX_EXCHANGES},
};
use crate::emv::Hex;

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RawExchange {
    /// Present on the first exchange of a tap.
    pub tap_start: Option<TapStart>,
    pub command: Hex,
    /// With its status word. A mute card gives none.
    pub response: Option<Hex>,
    /// When the command came, counted from the moment that the card was ready.
    pub time_us: Option<u64>,
    /// How long the card took to answer.
    pub card_us: Option<u64>,
    /// The cryptogram, if the response has it only inside a CDA signature.
    pub signed_cryptogram: Option<Hex>,
    /// The index of the card's rule that applied to the command.
    pub rule: Option<u32>,
}

#[derive(Clone, Default, PartialEq)]
pub struct RawTrace {
    exchanges: Vec<RawExchange>,
    bytes: usize,
    pub gap: Option<Gap>,
}

impl RawTrace {
    /// Adds an exchange, unless the trace has reached its limit.
    pub fn push(&mut self, exchange: RawExchange) {
        self.bytes += exchange.command.len();
        if let Some(response) = &exchange.response {
            self.bytes += response.len();
        }
        if self.exchanges.len() == MAX_EXCHANGES || self.bytes > MAX_BYTES {
            self.gap.get_or_insert(Gap::Cut);
        } else {
            self.exchanges.push(exchange);
        }
    }

    /// Notes how long the card took to answer the latest command.
    pub fn set_card_time(&mut self, time: Duration) {
        if let Some(latest) = self.exchanges.last_mut().filter(|_| self.gap.is_none()) {
            latest.card_us = time.as_micros().try_into().ok();
        }
    }

    pub fn into_exchanges(self) -> Vec<RawExchange> {
        self.exchanges
    }

    /// Reads the exchanges, with each `61xx` and `6Cxx` round joined into the command that caused
    /// it.
    pub fn read(&self, source: TraceSource) -> Trace {
        let mut joined: Vec<Joined> = Vec::new();
        for next in &self.exchanges {
            match joined.last_mut() {
                Some(last) if last.is_continued_by(next) => last.join(next),
                _ => joined.push(Joined::starting_with(next)),
            }
        }
        let exchanges = joined
            .into_iter()
            .map(|one| (one.whole.tap_start, one.into_exchange()));
        Trace::new(source, self.gap, exchanges)
    }
}

impl FromIterator<RawExchange> for RawTrace {
    fn from_iter<I: IntoIterator<Item = RawExchange>>(exchanges: I) -> Self {
        let mut trace = Self::default();
        for exchange in exchanges {
            trace.push(exchange);
        }
        trace
    }
}

/// A command with the rounds in which its response was fetched.
struct Joined {
    whole: RawExchange,
    rounds: Vec<Round>,
    rules: Vec<u32>,
    /// Under T=0, a warning comes before the response's data, and is the status of the whole.
    warning: Option<[u8; 2]>,
}

impl Joined {
    fn starting_with(first: &RawExchange) -> Self {
        Self {
            whole: first.clone(),
            rounds: Vec::new(),
            rules: Vec::from_iter(first.rule),
            warning: None,
        }
    }

    fn is_continued_by(&self, next: &RawExchange) -> bool {
        if next.tap_start.is_some() {
            return false;
        }
        let Some(apdu) = Apdu::parse(&next.command) else {
            return false;
        };
        let fetches_response =
            Instruction::of(&next.command) == Instruction::GetResponse && apdu.data.is_empty();
        let repeats_command = Apdu::parse(&self.whole.command).is_some_and(|first| {
            self.whole.command[..4] == next.command[..4] && first.data == apdu.data
        });
        match self.whole.response.as_deref() {
            Some([.., 0x61, _]) => fetches_response,
            Some([.., 0x6C, _]) => fetches_response || repeats_command,
            Some([0x62 | 0x63, _]) => fetches_response && self.may_have_data_after_warning(),
            _ => false,
        }
    }

    /// These commands have data in both directions.
    fn may_have_data_after_warning(&self) -> bool {
        use Instruction::*;
        let instruction = Instruction::of(&self.whole.command);
        self.rounds.is_empty()
            && matches!(
                instruction,
                Select | GetProcessingOptions | InternalAuthenticate | GenerateAc
            )
    }

    /// Replaces the response's status word with the response of the next round.
    fn join(&mut self, next: &RawExchange) {
        let mut response = self.whole.response.take().unwrap_or_default().0;
        let status = response.split_off(response.len().saturating_sub(2));
        if let [first @ (0x62 | 0x63), second] = status[..] {
            self.warning = Some([first, second]);
        }
        let le = Apdu::parse(&next.command).and_then(|apdu| apdu.le);
        let command = [&next.command[..4], le.as_slice()].concat();
        self.rounds.push(Round {
            status: Hex(status),
            command: Hex(command),
        });
        self.rules.extend(next.rule);
        let both = self.whole.card_us.zip(next.card_us);
        self.whole.card_us = both.map(|(first, second)| first.saturating_add(second));
        if let Some(rest) = &next.response {
            self.whole.response = Some(Hex([&response[..], rest].concat()));
        }
        if self.whole.signed_cryptogram.is_none() {
            self.whole
                .signed_cryptogram
                .clone_from(&next.signed_cryptogram);
        }
    }

    fn into_exchange(mut self) -> Exchange {
        let status = self
            .whole
            .response
            .as_mut()
            .and_then(|one| one.0.last_chunk_mut());
        if let Some((status, warning)) = status.zip(self.warning)
            && !matches!(status, [0x61 | 0x6C, _])
        {
            *status = warning;
        }
        let response = self.whole.response.map(|response| response.to_string());
        Exchange {
            time_us: self.whole.time_us,
            card_us: self.whole.card_us,
            signed_cryptogram: self.whole.signed_cryptogram,
            rounds: self.rounds,
            rules: self.rules,
            ..Exchange::new(self.whole.command.to_string(), response)
        }
    }
}
