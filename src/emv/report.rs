//! What a terminal reports about a payment, before masking.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Hex, List,
    outcome::{OutcomeStatus, Structure},
    tlv,
};
use crate::text::named_enum;

named_enum! {
    pub enum Log as "log" {
        MetaData = "meta_data",
        Telemetry = "telemetry",
        Config = "config",
        Trd = "trd",
        AllTags = "all_tags",
        Apdus = "apdus",
        Trace = "trace",
        Signals = "signals",
    }
}

impl Log {
    pub fn is_tlv(self) -> bool {
        matches!(self, Self::Trd | Self::AllTags | Self::Signals)
    }
}

named_enum! {
    /// The keys of a payment in Switcloud that a verdict depends on.
    pub enum ReportField as "field of a payment" {
        OutcomeStatus = "outcome_status",
        Authorization = "authorization",
        Completion = "completion",
        PinBlock = "pin_block",
    }
}

/// A write to a payment that Switcloud refused, and that no later write has replaced.
#[derive(Clone)]
pub struct UnreplacedRefusal {
    pub why: String,
    /// What the write would have changed.
    pub fields: BTreeSet<ReportField>,
}

/// A terminal's report, as the terminal wrote it. It has neither `Serialize` nor `Debug`, so it
/// cannot reach the store or a log until it has been turned into [`super::MaskedText`].
#[derive(Clone, Default)]
pub struct RawReport {
    pub outcome_status: Option<OutcomeStatus>,
    pub trd: Option<String>,
    pub authorization: Option<String>,
    pub completion: Option<String>,
    pub pin_block: Option<String>,
    pub logs: BTreeMap<Log, String>,
    /// How the terminal first changed an approval or a decline that it had written.
    pub changed_decision: Option<String>,
    /// The PIN blocks that the terminal has written over. Its other data may still hold them.
    pub earlier_pin_blocks: Vec<String>,
}

/// Returns the value of each outcome parameter set in an authorization or a completion, in order.
pub fn outcomes_in(part: Option<&str>) -> Vec<Hex> {
    let bytes: Hex = part.unwrap_or_default().parse().unwrap_or_default();
    outcomes_in_list(&tlv::read(&bytes))
}

pub fn outcomes_in_list(list: &List) -> Vec<Hex> {
    let outcomes = list
        .walk()
        .filter(|element| Structure::of(element.tag) == Some(Structure::Outcome));
    outcomes
        .map(|outcome| Hex(outcome.value.to_vec()))
        .collect()
}

impl RawReport {
    pub fn size(&self) -> usize {
        [&self.trd, &self.authorization, &self.completion]
            .into_iter()
            .flatten()
            .chain(self.logs.values())
            .map(String::len)
            .sum()
    }

    /// Returns the value of each outcome parameter set, in the order in which the kernel reported
    /// them.
    pub fn outcomes(&self) -> Vec<Hex> {
        [&self.authorization, &self.completion]
            .iter()
            .flat_map(|part| outcomes_in(part.as_deref()))
            .collect()
    }
}
