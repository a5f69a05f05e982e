//! EMV data: BER-TLV, the tag dictionary, the kernel's outcome data, and masking. No I/O.

mod amount;
mod decoded;
mod dictionary;
mod hex;
mod layouts;
mod mask;
pub mod outcome;
mod report;
mod sections;
mod tag;
pub mod tlv;

pub use amount::{Amount, Currency};
pub use decoded::Decoded;
pub use hex::Hex;
pub use mask::{Masking, mask_free_text};
pub use report::{Kept, Log, RawReport};
pub use sections::{Reading, Section, Span};
pub use tag::Tag;
pub use tlv::Tlv;
