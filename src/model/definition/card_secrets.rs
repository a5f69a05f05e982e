//! The PINs and keys of a user's own cards. The store needs them to run a test again, but they are
//! not served.

use crate::{
    model::{Card, Definition, Test},
    text::named_enum,
};

named_enum! {
    /// A key of a card whose value is secret.
    pub enum CardSecret as "secret of a card" {
        Pin = "pin",
        IssuerMasterKey = "issuer_master_key",
        Keys = "keys",
    }
}

/// Whether the definitions that a client gets have their cards' secrets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Secrets {
    Withheld,
    Included,
}

impl Card {
    /// Removes the secrets, and names them in `withheld`. Without that mark, the card would take
    /// those of the card that it extends, and a test would silently run with another PIN or key.
    fn withhold_secrets(&mut self) {
        if self.pin.take().is_some() {
            self.withheld.push(CardSecret::Pin);
        }
        if self.issuer_master_key.take().is_some() {
            self.withheld.push(CardSecret::IssuerMasterKey);
        }
        if self.keys.take().is_some() {
            self.withheld.push(CardSecret::Keys);
        }
        for application in self.applications.iter_mut().flatten() {
            application.withhold_secrets();
        }
    }

    /// Returns a secret that is missing from the card or from one of its applications.
    pub fn first_withheld(&self) -> Option<CardSecret> {
        let of_applications = || {
            self.applications
                .iter()
                .flatten()
                .find_map(Self::first_withheld)
        };
        self.withheld.first().copied().or_else(of_applications)
    }
}

impl Test {
    pub fn withhold_secrets(&mut self) {
        let of_payments = self
            .payments
            .iter_mut()
            .flat_map(|payment| &mut payment.card);
        for card in self.card.iter_mut().chain(of_payments) {
            card.0.withhold_secrets();
        }
    }

    pub fn lacks_secrets(&self) -> bool {
        let of_payments = self.payments.iter().flat_map(|payment| &payment.card);
        self.card
            .iter()
            .chain(of_payments)
            .any(|card| card.0.first_withheld().is_some())
    }
}

impl Definition {
    pub fn withhold_secrets(&mut self) {
        match self {
            Self::Test(test) => test.withhold_secrets(),
            Self::Row(row) => {
                if let Some(card) = &mut row.payment.card {
                    card.0.withhold_secrets();
                }
            }
            Self::Case(case) => {
                for card in case.cards.values_mut() {
                    card.withhold_secrets();
                }
            }
            Self::Payment(_) => {}
        }
    }
}
