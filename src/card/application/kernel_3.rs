//! Kernel 3's response to GET PROCESSING OPTIONS, which holds the cryptogram and the fDDA
//! signature.

use super::{CardApplication, format_2, generate_ac::CardDecision};
use crate::{
    card::{
        signatures::{DYNAMIC_FORMAT, ONLINE_DYNAMIC_FORMAT, Signing},
        tags::{CTQ, IN_KERNEL_3_OPTIONS},
    },
    emv::{Tag, apdu::CryptogramType},
};

/// Bits of the TTQ's first two bytes.
const OFFLINE_ONLY: u16 = 0x0800;
const SUPPORTS_ONLINE_PIN: u16 = 0x0400;
const SUPPORTS_SIGNATURE: u16 = 0x0200;
const AUTHENTICATES_ONLINE_PAYMENTS: u16 = 0x0100;
const NEEDS_ONLINE_CRYPTOGRAM: u16 = 0x0080;
const NEEDS_CVM: u16 = 0x0040;

/// Bits of the CTQ.
const ONLINE_PIN_REQUIRED: u16 = 0x8000;
const SIGNATURE_REQUIRED: u16 = 0x4000;

const FDDA_VERSION: u8 = 0x01;

impl CardApplication {
    pub(super) fn kernel_3_options(&mut self) -> Vec<u8> {
        let ttq = first_two_bytes(&self.terminal_value(Tag::TTQ, 4));
        let has = |bits: u16| ttq & bits == bits;
        let ctq = match self.layout.application.tag(CTQ) {
            Some(given) => first_two_bytes(given),
            None if has(NEEDS_CVM | SUPPORTS_ONLINE_PIN) => ONLINE_PIN_REQUIRED,
            None if has(NEEDS_CVM | SUPPORTS_SIGNATURE) => SIGNATURE_REQUIRED,
            None => 0,
        };
        let needs_issuer = has(NEEDS_ONLINE_CRYPTOGRAM)
            || ctq & ONLINE_PIN_REQUIRED != 0
            || self.limit() != CryptogramType::Tc;
        let asked = if !needs_issuer {
            CryptogramType::Tc
        } else if has(OFFLINE_ONLY) {
            CryptogramType::Aac
        } else {
            CryptogramType::Arqc
        };
        let CardDecision {
            granted,
            cryptogram,
            details,
        } = self.decide(asked);
        let mut elements = vec![
            self.layout.element(Tag::AIP, &[]),
            self.layout.elements(IN_KERNEL_3_OPTIONS),
            details,
            self.layout.element(Tag::CRYPTOGRAM, &cryptogram),
            self.layout.element(CTQ, &ctq.to_be_bytes()),
        ];
        let format = match granted {
            CryptogramType::Tc => DYNAMIC_FORMAT,
            CryptogramType::Arqc if has(AUTHENTICATES_ONLINE_PAYMENTS) => ONLINE_DYNAMIC_FORMAT,
            _ => {
                if self.layout.application.has_numbered_records() {
                    elements.push(self.layout.element(Tag::AFL, &[]));
                }
                return format_2(&elements);
            }
        };
        elements.push(self.layout.element(Tag::AFL, &self.layout.afl));
        if self.layout.has_dda() {
            let signature = self.fdda_signature(format, ctq);
            if !self.layout.has_signature_in_record {
                elements.push(self.layout.element(Tag::DYNAMIC_SIGNATURE, &signature));
            } else if let Some(value) = self.layout.value(Tag::DYNAMIC_SIGNATURE, &signature) {
                let in_record = (Tag::DYNAMIC_SIGNATURE, value);
                self.transaction.record_values.push(in_record);
            }
        }
        format_2(&elements)
    }

    fn fdda_signature(&mut self, format: u8, ctq: u16) -> Vec<u8> {
        let mut computed = vec![FDDA_VERSION];
        computed.extend(self.random.u32(..).to_be_bytes());
        computed.extend(ctq.to_be_bytes());
        let authentication_data = self
            .layout
            .value(Tag::CARD_AUTHENTICATION_DATA, &computed)
            .unwrap_or(computed);

        let mut terminal_data = self.terminal_value(Tag::UNPREDICTABLE_NUMBER, 4);
        terminal_data.extend(self.terminal_value(Tag::AMOUNT, 6));
        terminal_data.extend(self.terminal_value(Tag::CURRENCY, 2));
        terminal_data.extend(&authentication_data);
        let in_record = (Tag::CARD_AUTHENTICATION_DATA, authentication_data);
        self.transaction.record_values.push(in_record);

        // The dynamic number is the ATC, after its length.
        let [high, low] = self.state.atc.to_be_bytes();
        self.layout
            .sign_dynamic(format, &[2, high, low], &terminal_data, Signing::Real)
    }
}

fn first_two_bytes(value: &[u8]) -> u16 {
    u16::from_be_bytes(value.first_chunk().copied().unwrap_or_default())
}
