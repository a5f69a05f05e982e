//! Hides card data and PINs in what a terminal reports. Each hidden hex digit becomes `*`, so that
//! masked TLV keeps its shape and shows what was masked.

mod digits;
mod exchange;
mod free_text;
mod known_secrets;
mod masked_text;
mod masker;
mod masking;
mod pin;
mod tags;

pub use exchange::MaskedExchange;
pub use free_text::{mask_device_text, mask_script_text};
pub use known_secrets::CardSecrets;
pub use masked_text::MaskedText;
pub use masker::Masker;
pub use masking::Masking;
pub use pin::hide_pin_in_text;

#[cfg(test)]
mod tests;
