//! The choice of how much to mask.

/// What to hide.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Masking {
    /// PINs and card data.
    Full,
    /// Only PINs, for labs that use only test cards.
    PinsOnly,
}
