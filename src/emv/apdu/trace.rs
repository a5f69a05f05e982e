//! What passed between a reader and a card in one payment.

use std::fmt;

use super::{Exchange, transaction_log};
use crate::{emv::List, text::named_enum};

/// A real payment has about 20 exchanges of 3 KiB in all.
pub const MAX_EXCHANGES: usize = 1_000;
pub const MAX_BYTES: usize = 256 << 10;
/// After this many taps, the probe takes the card away.
pub const MAX_TAPS: u32 = 100;

/// A probe, a terminal's log and stored evidence all give this type. In stored evidence, some
/// digits are masked.
pub struct Trace {
    pub source: TraceSource,
    pub taps: Vec<Tap>,
    /// Why the trace may not be whole.
    pub gap: Option<Gap>,
}

/// The exchanges from a card's arrival or reset to the next. A tap has at least one.
pub struct Tap {
    /// A log does not say how a tap began.
    pub start: Option<TapStart>,
    pub exchanges: Vec<Exchange>,
}

named_enum! {
    /// Who recorded the exchanges. Those from a terminal's `apdus` log are only the terminal's own
    /// word.
    pub enum TraceSource as "source of the exchanges" {
        Probe = "probe",
        Terminal = "terminal",
    }
}

named_enum! {
    pub enum TapStart as "start of a tap" {
        Arrival = "arrival",
        PowerOn = "power_on",
        Reset = "reset",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gap {
    /// Exchanges are missing at the end, because there were too many.
    Cut,
    /// This line of a log has hex that is neither a command nor a response by its mark.
    UnreadLine(usize),
    /// The stored evidence does not say whether every line of the log was read.
    NotRecorded,
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cut => {
                write!(
                    f,
                    "was cut at its limit of {MAX_EXCHANGES} exchanges or {} KiB",
                    MAX_BYTES >> 10
                )
            }
            Self::UnreadLine(number) => {
                write!(
                    f,
                    "may lack a command, since line {number} of the log has hex and no known mark"
                )
            }
            Self::NotRecorded => {
                f.write_str("may lack lines of the log, which its evidence does not say")
            }
        }
    }
}

impl Trace {
    /// An exchange that comes with a [`TapStart`] begins a new tap.
    pub fn new(
        source: TraceSource,
        gap: Option<Gap>,
        exchanges: impl IntoIterator<Item = (Option<TapStart>, Exchange)>,
    ) -> Self {
        let mut taps: Vec<Tap> = Vec::new();
        for (start, exchange) in exchanges {
            match taps.last_mut() {
                Some(tap) if start.is_none() => tap.exchanges.push(exchange),
                _ => taps.push(Tap {
                    start,
                    exchanges: vec![exchange],
                }),
            }
        }
        for tap in &mut taps {
            Exchange::split_commands(&mut tap.exchanges);
            transaction_log::split_records(&mut tap.exchanges);
        }
        Self { source, taps, gap }
    }

    pub fn is_empty(&self) -> bool {
        self.taps.is_empty()
    }

    /// Returns the exchanges of all taps, in order.
    pub fn exchanges(&self) -> impl Iterator<Item = &Exchange> {
        self.taps.iter().flat_map(|tap| &tap.exchanges)
    }

    /// Returns the tags of every command and response.
    pub fn lists(&self) -> impl Iterator<Item = &List> {
        self.exchanges().flat_map(Exchange::lists)
    }

    /// Says in a heading how far the exchanges can be trusted.
    pub fn heading(&self) -> String {
        let source = match self.source {
            TraceSource::Probe => "as the probe recorded them",
            TraceSource::Terminal => "by the terminal's own word",
        };
        let gap = match self.gap {
            Some(Gap::Cut) => ", cut at the limit",
            Some(Gap::UnreadLine(_)) => ", with unread lines",
            Some(Gap::NotRecorded) | None => "",
        };
        format!("Exchanges with the card, {source}{gap}")
    }

    /// Returns each tap with its heading. The only tap of a trace needs none.
    pub(super) fn taps_with_headings(&self) -> impl Iterator<Item = (Option<String>, &Tap)> {
        self.taps.iter().zip(1..).map(|(tap, number)| {
            let start = match tap.start {
                Some(TapStart::PowerOn) => ", after the card was powered on",
                Some(TapStart::Reset) => ", after a reset",
                Some(TapStart::Arrival) | None => "",
            };
            let heading = (self.taps.len() > 1).then(|| format!("Tap {number}{start}"));
            (heading, tap)
        })
    }
}
