//! Masks a card's exchanges.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::{MaskedText, Masker, Masking, hidden};
use crate::emv::{
    Hex,
    apdu::{Exchange, Instruction},
};

/// A command to the card and its response, in hex with `*` for each masked digit.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct MaskedExchange {
    command: MaskedText,
    /// With its status word. A mute card gives none.
    response: Option<MaskedText>,
    /// When the command came, counted from the moment that the card was ready.
    time_us: Option<u64>,
    /// The cryptogram, if the response has it only inside a CDA signature.
    signed_cryptogram: Option<Hex>,
}

impl MaskedExchange {
    pub fn read_all(stored: &[Self]) -> Vec<Exchange> {
        let digits = |text: &MaskedText| text.tlv().and(text.text()).unwrap_or_default().to_owned();
        Exchange::read_all(stored.iter().map(|one| Exchange {
            time_us: one.time_us,
            signed_cryptogram: one.signed_cryptogram.clone(),
            ..Exchange::new(digits(&one.command), one.response.as_ref().map(digits))
        }))
    }
}

impl Masker {
    pub fn mask_exchange(&self, exchange: &Exchange) -> MaskedExchange {
        let mut command = exchange.command.clone();
        command.replace_range(exchange.data_digits(), &self.command_data(exchange));
        let response = exchange.response.as_deref().map(|response| {
            let (data, status) = response.split_at(response.len().saturating_sub(4));
            self.list(data, &exchange.elements) + status
        });
        MaskedExchange {
            command: MaskedText::masked(command),
            response: response.map(MaskedText::masked),
            time_us: exchange.time_us,
            signed_cryptogram: exchange.signed_cryptogram.clone().filter(|cryptogram| cryptogram.len() == 8),
        }
    }

    /// Returns a command's data, masked.
    pub fn command_data(&self, exchange: &Exchange) -> String {
        match &exchange.fields {
            Ok(fields) => self.list(&exchange.command, fields)[exchange.data_digits()].to_owned(),
            Err(_) => self.untagged_data(exchange.instruction, exchange.data()),
        }
    }

    /// Masks a command's data, or a pattern for it, without knowing its tags.
    pub fn untagged_data(&self, instruction: Instruction, digits: &str) -> String {
        let may_hold_card_data =
            matches!(instruction, Instruction::PutData | Instruction::UpdateRecord | Instruction::Unknown);
        if instruction.carries_pin() || (may_hold_card_data && self.masking == Masking::Full) {
            hidden(digits)
        } else {
            self.hide_known(digits, digits.to_owned())
        }
    }
}
