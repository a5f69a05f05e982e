//! The rules for a test or a scope that cannot be checked while a single value is parsed.

mod payment;
mod scope;
mod test;
pub(super) mod warnings;

pub use self::{
    scope::scope,
    test::{MAX_NAME_BYTES, capabilities, card, name, one_kind_of_card, test},
};
