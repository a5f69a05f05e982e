//! Kernel 3's response to GET PROCESSING OPTIONS, which holds the cryptogram and the fDDA
//! signature.

use super::{Application, format_2, generate_ac::Decision};
use crate::{
    card::{
        layout::{CARD_AUTHENTICATION_DATA, IN_KERNEL_3_OPTIONS},
        signatures::{DYNAMIC_FORMAT, ONLINE_DYNAMIC_FORMAT},
    },
    emv::{Tag, apdu::CryptogramType},
};

const TTQ: Tag = Tag::new(0x9F66);
const CTQ: Tag = Tag::new(0x9F6C);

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

impl Application {
    pub(super) fn kernel_3_options(&mut self) -> Vec<u8> {
        let first_two =
            |bytes: &[u8]| u16::from_be_bytes(bytes.first_chunk().copied().unwrap_or_default());
        let ttq = first_two(&self.terminal_value(TTQ, 4));
        let has = |bits: u16| ttq & bits == bits;
        let cvm = match () {
            () if has(NEEDS_CVM | SUPPORTS_ONLINE_PIN) => ONLINE_PIN_REQUIRED,
            () if has(NEEDS_CVM | SUPPORTS_SIGNATURE) => SIGNATURE_REQUIRED,
            () => 0,
        };
        let ctq = self.layout.card.tag(CTQ).map_or(cvm, first_two);
        let needs_issuer = has(NEEDS_ONLINE_CRYPTOGRAM)
            || ctq & ONLINE_PIN_REQUIRED != 0
            || self.limit() != CryptogramType::Tc;
        let Decision {
            granted,
            cryptogram,
            details,
        } = self.decide(match (needs_issuer, has(OFFLINE_ONLY)) {
            (false, _) => CryptogramType::Tc,
            (true, false) => CryptogramType::Arqc,
            (true, true) => CryptogramType::Aac,
        });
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
            _ => return format_2(&elements),
        };
        elements.push(self.layout.element(Tag::AFL, &self.layout.afl));
        if self.layout.has_dda() {
            elements.push(self.fdda_signature(format, ctq));
        }
        format_2(&elements)
    }

    fn fdda_signature(&mut self, format: u8, ctq: u16) -> Vec<u8> {
        let computed = [
            &[FDDA_VERSION][..],
            &self.random.u32(..).to_be_bytes(),
            &ctq.to_be_bytes(),
        ]
        .concat();
        let own = self
            .layout
            .value(CARD_AUTHENTICATION_DATA, &computed)
            .unwrap_or(computed);
        let sent = [
            (Tag::UNPREDICTABLE_NUMBER, 4),
            (Tag::AMOUNT, 6),
            (Tag::CURRENCY, 2),
        ];
        let terminal_data = [
            &sent
                .map(|(tag, length)| self.terminal_value(tag, length))
                .concat()[..],
            &own,
        ]
        .concat();
        self.transaction.authentication_data = Some(own);
        self.dynamic_signature(
            format,
            &[&[2][..], &self.state.atc.to_be_bytes()].concat(),
            &terminal_data,
        )
    }
}
