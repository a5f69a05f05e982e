//! Whether a payment is made through the contacts or over the air. Some bits mean different things
//! in the two.

use super::{
    List, Tag,
    apdu::{Instruction, Trace},
    outcome::Structure,
};
use crate::text::named_enum;

named_enum! {
    pub enum Interface as "interface" {
        Contact = "contact",
        Contactless = "contactless",
    }
}

impl Interface {
    /// Returns the name of the PSE or the PPSE.
    pub fn directory_name(self) -> &'static [u8] {
        match self {
            Self::Contact => b"1PAY.SYS.DDF01",
            Self::Contactless => b"2PAY.SYS.DDF01",
        }
    }

    /// A contactless reader always starts with the PPSE, which a card gives only over the air.
    pub fn of_trace(trace: &Trace) -> Option<Self> {
        let ppse = hex::encode_upper(Self::Contactless.directory_name());
        let mut interface = None;
        for exchange in trace.exchanges() {
            if exchange.instruction != Instruction::Select {
                continue;
            }
            if exchange.data() != ppse {
                interface = Some(Self::Contact);
            } else if exchange.has_succeeded() {
                return Some(Self::Contactless);
            }
        }
        interface
    }

    /// Only a contactless kernel reports an outcome or a data record. Nothing shows that a list is
    /// from a contact payment.
    pub fn of_list(list: &List) -> Option<Self> {
        let is_from_kernel = |tag| {
            Structure::of(tag).is_some()
                || matches!(tag, Tag::DATA_RECORD | Tag::KERNEL_8_DATA_RECORD)
        };
        let is_contactless = list.walk().any(|element| is_from_kernel(element.tag));
        is_contactless.then_some(Self::Contactless)
    }
}
