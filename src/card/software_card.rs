//! A card that is ready to be played, and that card during one payment.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Reply, ResolvedCard,
    application::{ApplicationState, CardApplication},
    layout::Layout,
    rules::Rules,
    selection::Applications,
    signatures::Signing,
    t0::T0,
};
use crate::emv::Interface;

const ATR_T0: &[u8] = &[0x3B, 0x60, 0x00, 0x00];
const ATR_T1: &[u8] = &[0x3B, 0xE0, 0x00, 0x00, 0x81, 0x31, 0xFE, 0x45, 0xEB];
/// What a PC/SC reader reports for a contactless card that has no historical bytes.
const ATR_CONTACTLESS: &[u8] = &[0x3B, 0x80, 0x80, 0x01, 0x01];

/// A card with its records laid out and its certificates signed. No payment changes it.
pub struct SignedCard {
    pub card: ResolvedCard,
    /// One for each application.
    pub(super) layouts: Vec<Arc<Layout>>,
}

impl SignedCard {
    pub fn new(card: ResolvedCard) -> Result<Self, String> {
        let mut layouts = Vec::new();
        for application in card.applications() {
            let layout =
                Layout::new(application, Signing::Real).map_err(|violation| violation.message)?;
            layouts.push(Arc::new(layout));
        }
        Ok(Self { card, layouts })
    }
}

/// A card during one payment.
pub struct SoftwareCard {
    pub atr: &'static [u8],
    t0: Option<T0>,
    rules: Rules,
    applications: Applications,
}

/// What a card remembers from one payment to the next.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CardState(Vec<ApplicationState>);

impl SoftwareCard {
    /// `seed` decides the card's random numbers.
    pub fn new(signed: &SignedCard, state: Option<CardState>, seed: u32) -> Self {
        let saved = state.map(|state| state.0).unwrap_or_default();
        let mut random = fastrand::Rng::with_seed(seed.into());
        let mut applications = Vec::new();
        for (index, layout) in signed.layouts.iter().enumerate() {
            let state = saved.get(index).copied();
            applications.push(CardApplication::new(layout.clone(), state, random.fork()));
        }
        let card = &signed.card;
        let atr = match card.interface() {
            _ if card.uses_t0() => ATR_T0,
            Interface::Contact => ATR_T1,
            Interface::Contactless => ATR_CONTACTLESS,
        };
        Self {
            atr,
            t0: card.uses_t0().then(T0::default),
            rules: Rules::of(card),
            applications: Applications::new(card, applications),
        }
    }

    pub fn transmit(&mut self, command: &[u8]) -> Reply {
        let mut execute = |command: &[u8]| {
            let selected = self.applications.selected();
            let own_logic = || self.applications.execute(command);
            self.rules.apply(command, selected, own_logic)
        };
        match &mut self.t0 {
            Some(t0) => t0.transmit(command, execute),
            None => execute(command),
        }
    }

    /// Answers as the card would without its rules and without T=0.
    pub(super) fn transmit_plainly(&mut self, command: &[u8]) -> Reply {
        self.applications.execute(command)
    }

    /// Forgets the selection and the transaction, as a card does when it loses power.
    pub fn reset(&mut self) {
        self.applications.deselect();
        if let Some(t0) = &mut self.t0 {
            *t0 = T0::default();
        }
    }

    pub fn state(&self) -> CardState {
        let applications = self.applications.all.iter();
        CardState(applications.map(|application| application.state).collect())
    }
}
