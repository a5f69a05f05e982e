//! What the cardholder does when the terminal asks.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::{emv::Hex, model::Pin, text::join};

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Cardholder {
    /// Entered in this order. The last is repeated, unless the cardholder then bypasses or cancels.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub pin: Vec<Pin>,
    /// Whether the cardholder skips the PIN, after those in `pin`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub bypass_pin: bool,
    /// Whether the cardholder cancels at the first question that `pin` and `choose` do not answer.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub cancel: bool,
    /// The AID to choose or to confirm.
    pub choose: Option<Hex>,
    /// Whether the daemon left `pin` out when it served the test. Such a test cannot be used.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub withheld: bool,
}

impl Cardholder {
    pub fn withhold_secrets(&mut self) {
        self.withheld |= !self.pin.is_empty();
        self.pin.clear();
    }

    /// Tells a person what to do. `name` says what to call a PIN.
    pub fn in_words(&self, name: impl Fn(&Pin) -> String) -> String {
        let mut sentences = Vec::new();
        match &self.choose {
            Some(aid) => sentences.push(format!("Choose the application {aid}.")),
            None if self.cancel => {
                sentences.push("If you are asked for an application, cancel.".to_owned())
            }
            None => {}
        }
        let mut at_pin = Vec::from_iter(self.pin.iter().map(|pin| format!("enter {}", name(pin))));
        if self.bypass_pin {
            at_pin.push("bypass it".to_owned());
        } else if self.cancel {
            at_pin.push("cancel".to_owned());
        } else if at_pin.is_empty() {
            at_pin.push("enter 1234".to_owned());
        }
        sentences.push(format!(
            "When you are asked for a PIN, {}.",
            join(at_pin, ", then ")
        ));
        join(sentences, " ")
    }
}
