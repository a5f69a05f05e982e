//! What the engine has collected of one payment.

use std::{collections::BTreeSet, time::Duration};

use crate::{
    emv::{
        Hex, RawReport, UnreplacedRefusal,
        apdu::{LogMarks, RawTrace},
    },
    issuer::Authorization,
    model::{OutsideView, PaymentState, Reason, Status},
};

/// Everything that was observed of one payment, unmasked.
#[derive(Clone, Default)]
pub struct Observed {
    /// The POI's reply to the start-payment message.
    pub reply: Option<Status>,
    /// The test states a status code, so any code is an answer to be checked and none is a fault.
    pub expects_code: bool,
    pub duration: Duration,
    /// How much of the duration may have been spent in swittest and not in the terminal.
    pub own_delay: Duration,
    /// The payment's state in Switcloud, or `None` for a payment that swittest did not create.
    pub state: Option<PaymentState>,
    pub report: RawReport,
    /// The marks that the report's `apdus` log may have, besides the usual ones.
    pub log_marks: Option<LogMarks>,
    /// The transaction data as swittest gave it. The terminal may write over that in `report`.
    pub sent_trd: Hex,
    /// The exchanges with the card, if a probe recorded them.
    pub trace: Option<RawTrace>,
    pub card_seed: Option<u32>,
    /// The card's rules that applied in the test's earlier payments.
    pub earlier_rules: BTreeSet<u32>,
    /// Whether swittest played the issuer, and if so the terminal's latest request to it.
    pub has_issuer: bool,
    /// Whether the test expects that the terminal may ask no issuer.
    pub may_skip_issuer: bool,
    pub online_request: Option<Authorization>,
    pub outside: Option<OutsideView>,
    pub has_own_clock: bool,
    pub reversal: Option<bool>,
    pub faults: Faults,
    pub is_probe_silent: bool,
    /// Why Switcloud refused one of the terminal's writes.
    pub refusal: Option<String>,
    pub unreplaced_refusal: Option<UnreplacedRefusal>,
}

/// What went wrong in a payment, by where the engine saw it.
#[derive(Clone, Default)]
pub struct Faults {
    pub probe: Option<Reason>,
    /// Why the wait for the POI's reply and for its result ended without them.
    pub waiting: Option<Reason>,
    /// Why Switcloud could not create the payment, or give its result.
    pub backend: Option<Reason>,
}

impl Faults {
    pub fn is_empty(&self) -> bool {
        self.probe.is_none() && self.waiting.is_none() && self.backend.is_none()
    }
}
