//! The software card: commands in, responses out. No I/O.
//!
//! It follows EMV Books 1 to 3, and Books B, C-2 and C-3 for contactless. A command first passes
//! `t0`, then the user's `rules`, then `selection`, and then reaches the selected `application`.

mod application;
mod ca_key;
mod check;
pub mod cryptogram;
mod data;
mod keys;
mod layout;
mod reading;
mod rules;
mod selection;
mod shipped;
mod signatures;
mod t0;

use std::time::Duration;

use serde::{Deserialize, Serialize};

pub use ca_key::{Rid, ca_scope, rids_of_shipped_keys, with_shipped_ca};
pub use check::{check_own_keys, check_whole};
pub use data::{applications, given_data, secrets};
pub use keys::generate_keys;
pub use reading::read_whole;
pub use shipped::{complete, pinned_name, shipped, shipped_names};

use crate::{
    emv::{Hex, apdu::StatusWord},
    model::{Card, Interface},
};
use application::{Application, ApplicationState};
use layout::Layout;
use rules::Rules;
use selection::Applications;
use signatures::Signing;
use t0::T0;

const ATR_T0: &[u8] = &[0x3B, 0x60, 0x00, 0x00];
const ATR_T1: &[u8] = &[0x3B, 0xE0, 0x00, 0x00, 0x81, 0x31, 0xFE, 0x45, 0xEB];
/// What a PC/SC reader reports for a contactless card that has no historical bytes.
const ATR_CONTACTLESS: &[u8] = &[0x3B, 0x80, 0x80, 0x01, 0x01];

pub struct SoftwareCard {
    pub atr: &'static [u8],
    t0: Option<T0>,
    rules: Rules,
    applications: Applications,
}

/// What a card remembers from one payment to the next.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CardState(Vec<ApplicationState>);

#[derive(Default)]
pub struct Reply {
    /// The data and the status word. A mute card gives none.
    pub response: Option<Vec<u8>>,
    /// How long to wait before sending the response.
    pub delay: Duration,
    /// The cryptogram, if the response has it only inside a CDA signature.
    pub signed_cryptogram: Option<Hex>,
    /// The number of the rule that applied.
    pub rule: Option<u32>,
}

impl Reply {
    fn new(data: &[u8], status: StatusWord) -> Self {
        Self {
            response: Some([data, &status.0].concat()),
            ..Self::default()
        }
    }
}

impl From<StatusWord> for Reply {
    fn from(status: StatusWord) -> Self {
        Self::new(&[], status)
    }
}

impl SoftwareCard {
    /// Lays out and signs a card that [`complete`] has returned. `seed` decides the card's random
    /// numbers.
    pub fn new(card: &Card, state: Option<CardState>, seed: u32) -> Result<Self, String> {
        let (mut saved, mut random) = (
            state.into_iter().flat_map(|state| state.0),
            fastrand::Rng::with_seed(seed.into()),
        );
        let application = |one: Card| {
            let layout = Layout::new(one, Signing::Real).map_err(|violation| violation.message)?;
            Ok(Application::new(layout, saved.next(), random.fork()))
        };
        let applications = applications(card)
            .into_iter()
            .map(application)
            .collect::<Result<_, String>>()?;
        let t0 = (card.t0 == Some(true)).then(T0::default);
        let atr = match (card.interface, &t0) {
            (_, Some(_)) => ATR_T0,
            (Some(Interface::Contactless), None) => ATR_CONTACTLESS,
            (_, None) => ATR_T1,
        };
        Ok(Self {
            atr,
            t0,
            rules: Rules::of(card),
            applications: Applications::new(card, applications),
        })
    }

    pub fn transmit(&mut self, command: &[u8]) -> Reply {
        let mut execute = |command: &[u8]| {
            self.rules.apply(command, self.applications.selected(), || {
                self.applications.execute(command)
            })
        };
        match &mut self.t0 {
            Some(t0) => t0.transmit(command, execute),
            None => execute(command),
        }
    }

    /// Forgets the selection and the transaction, as a card does when it loses power.
    pub fn reset(&mut self) {
        self.applications.deselect();
        self.t0 = self.t0.take().map(|_| T0::default());
    }

    pub fn state(&self) -> CardState {
        CardState(
            self.applications
                .all
                .iter()
                .map(|application| application.state)
                .collect(),
        )
    }
}

#[cfg(test)]
mod tests;
