//! Masks a card's exchanges.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::{digits::hidden, masked_text::MaskedText, masker::Masker, masking::Masking};
use crate::emv::{
    Hex, List,
    apdu::{Exchange, Gap, Instruction, Round, TapStart, Trace, TraceSource},
};

/// A command to the card and its response, in hex with `*` for each masked digit.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct MaskedExchange {
    /// Present on the first exchange of a tap, if a probe recorded it.
    tap_start: Option<TapStart>,
    command: MaskedText,
    /// With its status word. A mute card gives none.
    response: Option<MaskedText>,
    /// When the command came, counted from the moment that the card was ready.
    time_us: Option<u64>,
    /// How long the card took to answer.
    card_us: Option<u64>,
    /// The cryptogram, if the response has it only inside a CDA signature.
    signed_cryptogram: Option<Hex>,
    /// The rounds of T=0 that it took to fetch the response.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    rounds: Vec<Round>,
    /// The indexes of the card's rules that applied.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    rules: Vec<u32>,
}

impl MaskedExchange {
    pub fn read_all(stored: &[Self], source: TraceSource, gap: Option<Gap>) -> Trace {
        let exchanges = stored.iter().map(|one| (one.tap_start, one.read()));
        Trace::new(source, gap, exchanges)
    }

    fn read(&self) -> Exchange {
        let command = stored_digits(&self.command);
        let response = self.response.as_ref().map(stored_digits);
        Exchange {
            time_us: self.time_us,
            card_us: self.card_us,
            signed_cryptogram: self.signed_cryptogram.clone(),
            rounds: self.rounds.clone(),
            rules: self.rules.clone(),
            ..Exchange::new(command, response)
        }
    }
}

impl Trace {
    /// Returns the exchanges as they would be stored.
    pub fn masked(&self, masking: Masking) -> Self {
        let masked = Masker::new(masking, None, self.lists()).mask_trace(self);
        MaskedExchange::read_all(&masked, self.source, self.gap)
    }
}

/// Returns no digits if the text was withheld or is not hex.
fn stored_digits(stored: &MaskedText) -> String {
    match stored.text() {
        Some(digits) if stored.tlv().is_some() => digits.to_owned(),
        _ => String::new(),
    }
}

impl Masker {
    pub fn mask_trace(&self, trace: &Trace) -> Vec<MaskedExchange> {
        let mut masked = Vec::new();
        for tap in &trace.taps {
            let mut start = tap.start;
            for exchange in &tap.exchanges {
                masked.push(self.mask_exchange(exchange, start.take()));
            }
        }
        masked
    }

    fn mask_exchange(&self, exchange: &Exchange, tap_start: Option<TapStart>) -> MaskedExchange {
        let mut command = exchange.command.clone();
        command.replace_range(exchange.data_digits(), &self.command_data(exchange));
        let signed_cryptogram = exchange.signed_cryptogram.clone();
        MaskedExchange {
            tap_start,
            command: MaskedText::masked(command),
            response: self.mask_response(exchange),
            time_us: exchange.time_us,
            card_us: exchange.card_us,
            signed_cryptogram: signed_cryptogram.filter(|cryptogram| cryptogram.len() == 8),
            rounds: exchange.rounds.clone(),
            rules: exchange.rules.clone(),
        }
    }

    fn mask_response(&self, exchange: &Exchange) -> Option<MaskedText> {
        let response = exchange.response.as_deref()?;
        let (data, status) = response.split_at(response.len().saturating_sub(4));
        let may_be_wrapped = exchange.is_unintelligible() && !exchange.command.is_empty();
        let has_no_tags = exchange.logged_values.as_ref().is_some_and(List::is_empty);
        let masked_data = if may_be_wrapped || (has_no_tags && self.masking == Masking::Full) {
            hidden(data)
        } else {
            self.list(data, exchange.response_values())
        };
        Some(MaskedText::masked(masked_data + status))
    }

    /// Returns a command's data, masked.
    pub fn command_data(&self, exchange: &Exchange) -> String {
        match &exchange.fields {
            Ok(fields) => self.list(&exchange.command, fields)[exchange.data_digits()].to_owned(),
            // It may be any command, with the bytes of a link protocol around it.
            Err(_) if exchange.is_unintelligible() => hidden(exchange.data()),
            Err(_) => self.untagged_data(exchange.instruction, exchange.data()),
        }
    }

    /// Masks a command's data, or a pattern for it, without knowing its tags.
    pub fn untagged_data(&self, instruction: Instruction, digits: &str) -> String {
        let may_hold_card_data = match instruction {
            Instruction::PutData | Instruction::UpdateRecord | Instruction::Unknown => true,
            // The card's list may have asked for the PAN.
            Instruction::GenerateAc | Instruction::InternalAuthenticate => {
                !self.secrets.knows_a_pan
            }
            _ => false,
        };
        if instruction.carries_pin() || (may_hold_card_data && self.masking == Masking::Full) {
            hidden(digits)
        } else {
            self.secrets.hide(digits, digits.to_owned())
        }
    }
}
