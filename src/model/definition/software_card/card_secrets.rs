//! The PINs and keys of a user's own cards. The store needs them to run a test again, but they are
//! not served.

use crate::model::Definition;

/// Whether the definitions that a client gets have their cards' secrets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Secrets {
    Withheld,
    Included,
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
