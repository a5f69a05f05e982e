//! Makes payments and tests on a bench that is already held, and records what happens.

mod crew;
mod flight;
mod halt;
mod order;
mod play;
mod station;
mod test;

use std::sync::Arc;

use serde::Deserialize;

pub use crew::Crew;
pub use halt::Halt;
pub use station::{Paid, Station};
pub use test::Tested;

use crate::{emv::Tag, lab::Lab, switcloud::Switcloud};

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PaymentSettings {
    /// The tag under which a test's `randoms` go into the transaction data.
    pub randoms_tag: Option<Tag>,
}

#[derive(Clone)]
pub struct Engine {
    pub lab: Arc<Lab>,
    pub switcloud: Arc<Switcloud>,
    pub payments: PaymentSettings,
}
