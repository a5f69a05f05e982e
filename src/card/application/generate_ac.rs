//! GENERATE AC: the card's decision, its cryptogram, and the CDA signature over both.

use sha1::{Digest, Sha1};

use super::{Application, Stage, format_2};
use crate::{
    card::{
        Reply,
        cryptogram::{Cryptogram, TERMINAL_DATA},
        signatures::DYNAMIC_FORMAT,
    },
    emv::{
        Hex, Tag,
        apdu::{Apdu, CryptogramType, P1_CDA, StatusWord},
        tlv,
    },
    model::Spoil,
};

/// A cryptogram, with what goes with it in a response.
pub(super) struct Decision {
    pub granted: CryptogramType,
    pub cryptogram: Cryptogram,
    /// The elements for the cryptogram information data, the ATC and the issuer application data.
    pub details: Vec<u8>,
}

impl Application {
    pub(super) fn generate_ac(&mut self, apdu: Apdu<'_>) -> Result<Reply, StatusWord> {
        let asked = CryptogramType::of(apdu.p1)
            .filter(|_| apdu.p2 == 0)
            .ok_or(StatusWord::WRONG_PARAMETERS)?;
        let wants_cda = apdu.p1 & P1_CDA != 0;
        let cdol = match self.transaction.stage {
            _ if wants_cda && !self.layout.has_cda() => return Err(StatusWord::WRONG_PARAMETERS),
            Stage::Started => Tag::CDOL_1,
            Stage::Online if asked == CryptogramType::Arqc => {
                return Err(StatusWord::WRONG_PARAMETERS);
            }
            Stage::Online => Tag::CDOL_2,
            Stage::Selected | Stage::Finished => return Err(StatusWord::CONDITIONS_NOT_SATISFIED),
        };
        self.receive(self.dol(cdol, None), apdu.data)?;
        self.transaction.data_for_cda.extend(apdu.data);
        if cdol == Tag::CDOL_2 {
            self.check_arpc_in_cdol();
        }
        let Decision {
            granted,
            cryptogram,
            details,
        } = self.decide(asked);
        if !wants_cda || granted == CryptogramType::Aac {
            let data = format_2(&[details, self.layout.element(Tag::CRYPTOGRAM, &cryptogram)]);
            return Ok(Reply::new(&data, StatusWord::SUCCESS));
        }
        let hash = Sha1::new()
            .chain_update(&self.transaction.data_for_cda)
            .chain_update(&details)
            .finalize();
        let card_data = [
            &self.dynamic_number()[..],
            &[self.cryptogram_information(granted)],
            &cryptogram,
            &hash,
        ]
        .concat();
        let signature = self.dynamic_signature(
            DYNAMIC_FORMAT,
            &card_data,
            &self.terminal_value(Tag::UNPREDICTABLE_NUMBER, 4),
        );
        Ok(Reply {
            signed_cryptogram: Some(Hex(cryptogram.into())),
            ..Reply::new(&format_2(&[details, signature]), StatusWord::SUCCESS)
        })
    }

    /// Returns the most that the card grants now.
    pub(super) fn limit(&self) -> CryptogramType {
        let decision = self.layout.card.decision.as_deref().unwrap_or_default();
        match decision.get(usize::from(self.transaction.stage == Stage::Online)) {
            _ if self.state.is_blocked || self.transaction.must_decline => CryptogramType::Aac,
            limit => limit.copied().unwrap_or(CryptogramType::Tc),
        }
    }

    /// Grants at most what was asked for, and moves the transaction on.
    pub(super) fn decide(&mut self, asked: CryptogramType) -> Decision {
        let information = self.cryptogram_information(asked.min(self.limit()));
        let granted = CryptogramType::of(information).unwrap_or(CryptogramType::Aac);
        let (atc, issuer_data) = (self.state.atc.to_be_bytes(), self.issuer_data(granted));
        let covered = |(tag, length)| match self.terminal_value(tag, length) {
            value if value.len() == length => value,
            _ => vec![0; length],
        };
        let terminal_data = TERMINAL_DATA.map(covered).concat();
        let data = [
            &terminal_data[..],
            self.layout.aip(),
            &atc,
            issuer_data.as_deref().unwrap_or_default(),
        ]
        .concat();
        let mut cryptogram = self.layout.master_key.cryptogram(self.state.atc, &data);
        cryptogram[7] ^= u8::from(self.layout.card.spoil.contains(&Spoil::Cryptogram));

        let goes_online =
            granted == CryptogramType::Arqc && self.transaction.stage == Stage::Started;
        self.transaction.stage = if goes_online && !self.layout.is_contactless() {
            Stage::Online
        } else {
            Stage::Finished
        };
        self.transaction.first_cryptogram.get_or_insert(cryptogram);
        let details = [
            self.layout
                .element(Tag::CRYPTOGRAM_INFORMATION, &[information]),
            self.counter(Tag::ATC, &atc),
            tlv::encode(issuer_data.map(|data| (Tag::ISSUER_APPLICATION_DATA, data))),
        ];
        Decision {
            granted,
            cryptogram,
            details: details.concat(),
        }
    }

    /// Returns tag 9F10. In the form that the shipped cards have, its card verification results say
    /// what the second cryptogram is. Without that, the second would often equal the first, and a
    /// terminal could report either.
    fn issuer_data(&self, granted: CryptogramType) -> Option<Vec<u8>> {
        let mut data = self.layout.card.tag(Tag::ISSUER_APPLICATION_DATA)?.to_vec();
        if let ([0x06, _, _, 0x03, results, _, _, ..], Stage::Online) =
            (&mut data[..], self.transaction.stage)
        {
            *results = *results & 0x3F | granted.bits();
        }
        Some(data)
    }

    /// A card whose tags include 9F27 always answers with that, whatever was asked for.
    fn cryptogram_information(&self, granted: CryptogramType) -> u8 {
        self.layout
            .card
            .tag(Tag::CRYPTOGRAM_INFORMATION)
            .and_then(<[u8]>::first)
            .copied()
            .unwrap_or(granted.bits())
    }
}
