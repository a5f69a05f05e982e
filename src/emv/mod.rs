//! EMV data: BER-TLV, the tag dictionary, the kernel's outcome data, and masking. No I/O.

mod amount;
mod dictionary;
mod hex;
mod mask;
pub mod outcome;
mod report;
mod tag;
pub mod tlv;

pub use amount::{Amount, Currency};
pub use hex::Hex;
pub use mask::{Masking, mask_free_text};
pub use report::{Kept, Log, RawReport};
pub use tag::Tag;
pub use tlv::Tlv;
