//! The values of a payment that masking changes.

use super::no_value::SourceKind;
use crate::{
    emv::{Interface, List, Log, MaskedText, Tlv, apdu::Trace, outcomes_in_list, tlv},
    model::{Check, Evidence, Part},
};

/// They are unmasked for a new payment, and masked for a stored one.
pub struct Contents {
    pub authorization: Content,
    pub completion: Content,
    pub all_tags: Content,
    pub signals: Content,
    pub sent_trd: List,
    /// The PIN block, as an element with tag 99.
    pub pin_block: Option<Tlv>,
    pub trace: Option<Trace>,
    pub issuer_answer: Option<List>,
}

/// A part or a log that should be TLV in hex.
pub enum Content {
    Missing,
    Tlv(List),
    /// With the cause.
    NotHex(String),
    /// Why the stored evidence does not show what the terminal wrote.
    Unknown(String),
}

impl Contents {
    pub fn interface(&self) -> Option<Interface> {
        let by_trace = self.trace.as_ref().and_then(Interface::of_trace);
        match &self.authorization {
            Content::Tlv(list) if by_trace.is_none() => Interface::of_list(list),
            _ => by_trace,
        }
    }

    /// `earlier` has the checks that were made when the payment ran.
    pub fn of_stored(evidence: &Evidence, earlier: &[Check]) -> Self {
        // A missing part is the terminal's fault only if swittest waited for it. An earlier failed
        // check of that part shows that swittest did.
        let part = |part: Part, stored: &Option<MaskedText>| {
            let was_waited_for = earlier
                .iter()
                .any(|check| check.field.part() == Some(part) && check.has_failed());
            if stored.is_none() && !was_waited_for {
                return Content::Unknown(format!("there is no {part}, and none was waited for"));
            }
            Content::of_stored(SourceKind::Part(part), stored.as_ref())
        };
        let log = |log| Content::of_stored(SourceKind::Log(log), evidence.logs.get(&log));
        let masked_pin_block = tlv::read_masked("9901**").and_then(|mut list| list.elements.pop());
        let sent_trd = evidence.trd_as_sent().and_then(MaskedText::tlv);
        let answer = evidence
            .issuer
            .as_ref()
            .and_then(|issuer| issuer.answer.as_ref());
        Self {
            authorization: part(Part::Authorization, &evidence.authorization),
            completion: part(Part::Completion, &evidence.completion),
            all_tags: log(Log::AllTags),
            signals: log(Log::Signals),
            sent_trd: sent_trd.unwrap_or_default(),
            pin_block: masked_pin_block.filter(|_| evidence.has_pin_block == Some(true)),
            trace: evidence.trace(),
            issuer_answer: answer.and_then(MaskedText::tlv),
        }
    }
}

impl Content {
    fn of_stored(kind: SourceKind, stored: Option<&MaskedText>) -> Self {
        match stored.map(MaskedText::tlv) {
            None => Self::Missing,
            Some(Some(list)) => Self::Tlv(list),
            Some(None) => Self::Unknown(format!("the {kind} was not kept")),
        }
    }

    /// A text with only filler counts as not written, so that it cannot prove that a tag is absent.
    pub fn is_written(&self) -> bool {
        match self {
            Self::Missing | Self::Unknown(_) => false,
            Self::Tlv(list) => !list.is_empty(),
            Self::NotHex(_) => true,
        }
    }

    pub fn last_outcome(&self) -> Option<Vec<u8>> {
        let Self::Tlv(list) = self else { return None };
        outcomes_in_list(list).pop().map(|outcome| outcome.0)
    }
}
