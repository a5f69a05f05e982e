//! EMV data: BER-TLV, the tag dictionary, the kernel's outcome data, APDUs, and masking. No I/O.

mod amount;
pub mod apdu;
mod bit;
mod contactless;
mod decoded;
mod dictionary;
mod hex;
mod interface;
mod layouts;
mod mask;
pub mod outcome;
mod pasted;
mod report;
mod schemes;
mod sections;
mod status_bits;
mod tag;
pub mod tlv;

pub use amount::{Amount, Currency};
pub use bit::Bit;
pub use contactless::{ContactlessKernel, asks_for_second_tap, default_kernel_id};
pub use decoded::{Decoded, DecodedList};
pub use hex::Hex;
pub use interface::Interface;
pub use mask::{
    CardSecrets, MaskedExchange, MaskedText, Masker, Masking, hide_pin_in_text, mask_device_text,
    mask_script_text,
};
pub use pasted::{PasteError, Pasted};
pub use report::{Log, RawReport, ReportField, UnreplacedRefusal, outcomes_in, outcomes_in_list};
pub use schemes::Scheme;
pub use sections::{Extent, Reading, Section};
pub use status_bits::{TsiBit, TvrBit};
pub use tag::Tag;
pub use tlv::{List, Tlv};
