//! What is kept of a payment's result.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    emv::{
        Log, MaskedExchange, MaskedText, ReportField,
        apdu::{Gap, Trace, TraceSource},
        outcome::OutcomeStatus,
    },
    model::{ArqcStatus, Check, EmvCheck, Reason},
    text::{join, named_enum},
};

named_enum! {
    pub enum PaymentState as "payment state" {
        Undefined = "UNDEFINED",
        Created = "CREATED",
        Ready = "READY",
        Initiated = "INITIATED",
        Requested = "REQUESTED",
        Completed = "COMPLETED",
    }
}

/// What the terminal answered and reported, masked. A payment that was made elsewhere has only
/// `status_code` and `duration_ms`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Evidence {
    /// 1 if the evidence says everything that judging it takes. Evidence without this key lacks
    /// `probe_failed`, `refusal`, `out_of_date`, `exchanges_unread_line` and `applied_rules`,
    /// whatever happened.
    #[serde(default)]
    pub revision: u32,
    /// The code of the POI's reply; null if it gave none.
    pub status_code: Option<u32>,
    /// From the start-payment message to the payment's end.
    pub duration_ms: u64,
    /// How much of that may have been spent in swittest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub own_delay_ms: Option<u64>,
    pub state: Option<PaymentState>,
    /// The decision that the terminal wrote; UNDEFINED if it wrote none. Absent if that is not
    /// known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome_status: Option<OutcomeStatus>,
    pub trd: Option<MaskedText>,
    /// The transaction data as swittest gave it, if the terminal has written other data to `trd`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent_trd: Option<MaskedText>,
    pub authorization: Option<MaskedText>,
    pub completion: Option<MaskedText>,
    /// Whether the terminal wrote a PIN block, which itself is never kept. Absent if that is not
    /// known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub has_pin_block: Option<bool>,
    pub logs: BTreeMap<Log, MaskedText>,
    /// The commands to the card and its responses. Absent if there is no trace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exchanges: Option<Vec<MaskedExchange>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exchanges_source: Option<TraceSource>,
    /// Whether there were more exchanges than are kept.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exchanges_cut: bool,
    /// The first line of the terminal's `apdus` log that may hold a command, and could not be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exchanges_unread_line: Option<usize>,
    /// The numbers of the software card's rules that have applied, in this payment or in an earlier
    /// one of the test.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub applied_rules: BTreeSet<u32>,
    /// The software card's name, and what the test changed on it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub card: Option<String>,
    /// As the `seed` of the same card, this gives the same random numbers again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub card_seed: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agreement: Option<Agreement>,
    /// The checks by the EMV books that could not be made, and that no verdict counts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOut>,
    /// Absent if swittest did not play the issuer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issuer: Option<IssuerEvidence>,
    /// Present if the POI stood outside its terminal, and so saw only a part of what that did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outside: Option<OutsideView>,
    /// Whether the terminal has its own clock, and so ignores the date and the time in `trd`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_own_clock: bool,
    /// Whether the lab's host got a reversal. Absent if that is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reversal: Option<bool>,
    /// A contradiction, or what kept the payment from its end.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<Reason>,
    /// What kept the payment from its end, if `fault` is a contradiction.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub broken_off: Option<Reason>,
    /// Whether the probe or the lab's host may have caused the fault. Nothing is then held against the terminal.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub probe_failed: bool,
    /// Why Switcloud refused one of the terminal's writes. That write may have held what the
    /// evidence lacks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
    /// What a refused write would have changed, and no later write has.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub out_of_date: BTreeSet<ReportField>,
    /// What else was seen that may explain the result, such as a probe that never answered.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct OutsideView {
    pub reported_by: Reporter,
    /// Whether the authorization is what the lab's host received.
    pub has_host: bool,
}

named_enum! {
    /// Who says what a terminal without an adapter showed.
    pub enum Reporter as "reporter" {
        Command = "command",
        Person = "person",
    }
}

/// The comparison of the terminal's report with the exchanges. It is made before masking, and so
/// cannot be made later.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Agreement {
    /// How many values were found equal.
    pub equal: u32,
    /// The comparisons that failed or could not be made. Each expects what was on the wire.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub objections: Vec<Check>,
}

/// A check by the EMV books that was not made, or only in part.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct LeftOut {
    pub check: EmvCheck,
    /// It names the setting that would let the check be made, if there is one.
    pub why: String,
}

impl std::fmt::Display for LeftOut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.check, self.why)
    }
}

/// The terminal's latest request to the issuer, and the answer.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct IssuerEvidence {
    pub arqc: ArqcStatus,
    /// Why the ARQC is invalid.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<String>,
    /// The elements of the authorization that the issuer looked at.
    pub request: Option<MaskedText>,
    pub answer: Option<MaskedText>,
    /// Whether the terminal ended the payment in the write that held its request, before it could
    /// know the answer.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub not_awaited: bool,
}

impl IssuerEvidence {
    /// Says in one line what the issuer found and did.
    pub fn summary(&self) -> String {
        let answer = if self.answer.is_some() {
            ""
        } else {
            ", and the issuer could not be reached"
        };
        let causes = self.causes.iter().map(|cause| format!("; {cause}"));
        match self.arqc {
            ArqcStatus::None => "The terminal did not ask the issuer".to_owned(),
            arqc => format!("The ARQC is {arqc}{answer}{}", join(causes, "")),
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = (&'static str, &MaskedText)> {
        let parts = [
            ("Request to the issuer", &self.request),
            ("The issuer's answer", &self.answer),
        ];
        parts
            .into_iter()
            .filter_map(|(name, text)| Some((name, text.as_ref()?)))
    }
}

impl Evidence {
    pub const REVISION: u32 = 1;

    pub fn is_of_current_revision(&self) -> bool {
        self.revision == Self::REVISION
    }

    /// Returns the transaction data as swittest gave it.
    pub fn trd_as_sent(&self) -> Option<&MaskedText> {
        self.sent_trd.as_ref().or(self.trd.as_ref())
    }

    /// Returns what the terminal wrote over its transaction data, if it did.
    pub fn trd_as_rewritten(&self) -> Option<&MaskedText> {
        self.sent_trd.as_ref().and(self.trd.as_ref())
    }

    /// Says in one line how the payment ended.
    pub fn ending(&self) -> String {
        let mut parts = Vec::new();
        if let Some(state) = self.state {
            parts.push(state.to_string());
        }
        match self.outcome_status {
            None | Some(OutcomeStatus::Undefined) => {}
            Some(status) => parts.push(format!("outcome {status}")),
        }
        if self
            .outside
            .is_some_and(|outside| outside.reported_by == Reporter::Person)
        {
            parts.push("as a person answered".to_owned());
        }
        if self.reversal == Some(true) {
            parts.push("reversed".to_owned());
        }
        match self.status_code {
            Some(code) => parts.push(format!("status code {code}")),
            None => parts.push("no reply".to_owned()),
        }
        parts.push(format!("{} ms", self.duration_ms));
        parts.join(", ")
    }

    /// Returns the exchanges, split into taps and tags.
    pub fn trace(&self) -> Option<Trace> {
        let source = self.exchanges_source?;
        let gap = if self.exchanges_cut {
            Some(Gap::Cut)
        } else if source == TraceSource::Terminal && !self.is_of_current_revision() {
            Some(Gap::NotRecorded)
        } else {
            self.exchanges_unread_line.map(Gap::UnreadLine)
        };
        Some(MaskedExchange::read_all(
            self.exchanges.as_ref()?,
            source,
            gap,
        ))
    }
}
