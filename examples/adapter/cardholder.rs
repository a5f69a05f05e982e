//! What a test's cardholder does, from message 1003.

use serde::Deserialize;

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct Cardholder {
    pub pin: Vec<String>,
    pub bypass_pin: bool,
    pub cancel: bool,
    /// An AID, in hex.
    pub choose: Option<String>,
}

pub enum PinEntry<'a> {
    Digits(&'a str),
    Bypass,
    Cancel,
}

impl Cardholder {
    /// Returns `None` if the test does not say what the cardholder does at the first prompt.
    pub fn first_entry(&self) -> Option<PinEntry<'_>> {
        match self.pin.first() {
            Some(pin) => Some(PinEntry::Digits(pin)),
            None if self.bypass_pin => Some(PinEntry::Bypass),
            None if self.cancel => Some(PinEntry::Cancel),
            None => None,
        }
    }
}
