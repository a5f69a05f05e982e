//! A card that is ready to be played, and that card during one payment.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Reply, ResolvedCard,
    application::{ApplicationState, CardApplication},
    layout::Layout,
    rules::{CardSituation, Rules},
    selection::Applications,
    signatures::Signing,
    t0::T0,
};
use crate::emv::Interface;

const ATR_T0: &[u8] = &[0x3B, 0x60, 0x00, 0x00];
const ATR_T1: &[u8] = &[0x3B, 0xE0, 0x00, 0x00, 0x81, 0x31, 0xFE, 0x45, 0xEB];
/// What a PC/SC reader reports for a contactless card that has no historical bytes.
pub const ATR_CONTACTLESS: &[u8] = &[0x3B, 0x80, 0x80, 0x01, 0x01];

/// A card with its records laid out and its certificates signed. No payment changes it.
pub struct SignedCard {
    pub card: ResolvedCard,
    /// One for each application.
    pub(super) layouts: Vec<Arc<Layout>>,
    pub(super) second_tap: Option<Box<SignedCard>>,
}

impl SignedCard {
    pub fn new(card: ResolvedCard) -> Result<Self, String> {
        let mut layouts = Vec::new();
        for application in card.applications() {
            let layout =
                Layout::new(application, Signing::Real).map_err(|violation| violation.message)?;
            layouts.push(Arc::new(layout));
        }
        let second_tap = card.on_second_tap().map(Self::new).transpose()?;
        Ok(Self {
            card,
            layouts,
            second_tap: second_tap.map(Box::new),
        })
    }
}

/// A card during one payment.
pub struct SoftwareCard {
    rules: Rules,
    first: PresentedCard,
    /// What the reader meets from the second tap on, if that differs.
    later: Option<PresentedCard>,
    /// Whether both are one card, whose transaction counter goes on.
    is_one_card: bool,
    /// Counted from 1. A tap in which the reader sends no command does not count.
    tap: u32,
    has_command_in_tap: bool,
}

/// What the reader meets in one tap.
struct PresentedCard {
    atr: &'static [u8],
    t0: Option<T0>,
    applications: Applications,
}

/// What a card remembers from one payment to the next.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CardState(Vec<ApplicationState>);

impl SoftwareCard {
    /// `seed` decides the card's random numbers.
    pub fn new(signed: &SignedCard, state: Option<CardState>, seed: u32) -> Self {
        let has_paid_before = state.is_some();
        let mut saved = state.into_iter().flat_map(|state| state.0);
        let mut random = fastrand::Rng::with_seed(seed.into());
        let mut first = PresentedCard::new(signed, &mut saved, &mut random);
        let second_tap = signed.second_tap.as_deref();
        let later = second_tap.map(|signed| PresentedCard::new(signed, &mut saved, &mut random));
        let is_one_card = second_tap.is_some_and(|second| !second.card.written_out().separate);
        if let Some(later) = &later
            && is_one_card
            && has_paid_before
        {
            first.applications.count_on_from(&later.applications);
        }
        Self {
            rules: Rules::of(&signed.card),
            first,
            later,
            is_one_card,
            tap: 1,
            has_command_in_tap: false,
        }
    }

    pub fn tap(&self) -> u32 {
        self.tap
    }

    pub fn atr(&self) -> &'static [u8] {
        let later = self.later.as_ref().filter(|_| self.tap > 1);
        later.unwrap_or(&self.first).atr
    }

    pub fn transmit(&mut self, command: &[u8]) -> Reply {
        self.has_command_in_tap = true;
        let tap = self.tap;
        let later = self.later.as_mut().filter(|_| tap > 1);
        let PresentedCard {
            t0, applications, ..
        } = later.unwrap_or(&mut self.first);
        let mut execute = |command: &[u8]| {
            let situation = CardSituation {
                tap,
                selected: applications.selected(),
                selected_kind: applications.selected_kind(),
            };
            let own_logic = || applications.execute(command);
            self.rules.apply(command, situation, own_logic)
        };
        match t0 {
            Some(t0) => t0.transmit(command, execute),
            None => execute(command),
        }
    }

    /// Answers as the card would in its first tap, without its rules and without T=0.
    pub(super) fn transmit_plainly(&mut self, command: &[u8]) -> Reply {
        self.first.applications.execute(command)
    }

    /// Ends the tap. The card forgets the selection and the transaction, as it does when it loses
    /// power.
    pub fn reset(&mut self) {
        if std::mem::take(&mut self.has_command_in_tap) {
            self.tap += 1;
        }
        self.first.reset();
        if let Some(later) = self.later.as_mut().filter(|_| self.tap > 1) {
            later.reset();
            if self.is_one_card {
                later.applications.count_on_from(&self.first.applications);
            }
        }
    }

    pub fn state(&self) -> CardState {
        let mut states = Vec::new();
        for presented in [&self.first].into_iter().chain(&self.later) {
            let applications = &presented.applications.all;
            states.extend(applications.iter().map(|application| application.state));
        }
        CardState(states)
    }
}

impl PresentedCard {
    fn new(
        signed: &SignedCard,
        saved: &mut impl Iterator<Item = ApplicationState>,
        random: &mut fastrand::Rng,
    ) -> Self {
        let mut applications = Vec::new();
        for layout in &signed.layouts {
            let state = saved.next();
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
            applications: Applications::new(card, applications),
        }
    }

    fn reset(&mut self) {
        self.applications.deselect();
        if let Some(t0) = &mut self.t0 {
            *t0 = T0::default();
        }
    }
}
