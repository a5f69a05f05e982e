//! The offline PIN: GET CHALLENGE and VERIFY.

use super::{CardApplication, TransactionStage, no_data, no_parameters};
use crate::{
    card::resolved::USUAL_PIN_TRIES,
    emv::apdu::{Apdu, StatusWord},
};

const PLAIN: u8 = 0x80;
const ENCIPHERED: u8 = 0x88;
const ENCIPHERED_HEADER: u8 = 0x7F;

impl CardApplication {
    pub(super) fn get_challenge(&mut self, apdu: Apdu<'_>) -> Result<Vec<u8>, StatusWord> {
        no_parameters(apdu)?;
        no_data(apdu)?;
        let challenge = self.random.u64(..).to_be_bytes();
        self.transaction.challenge = Some(challenge);
        Ok(challenge.to_vec())
    }

    pub(super) fn verify(&mut self, apdu: Apdu<'_>) -> Result<(), StatusWord> {
        self.must_be_at(TransactionStage::Started)?;
        let Some(pin) = self.layout.application.pin.clone() else {
            return Err(StatusWord::DATA_NOT_FOUND);
        };
        let block: [u8; 8] = match (apdu.p1, apdu.p2) {
            (0, PLAIN | ENCIPHERED) if self.state.pin_tries == 0 => {
                return Err(StatusWord::PIN_BLOCKED);
            }
            (0, PLAIN) => apdu.data.try_into().map_err(|_| StatusWord::WRONG_LENGTH)?,
            (0, ENCIPHERED) if self.layout.has_icc_key() => self.decipher(apdu.data)?,
            _ => return Err(StatusWord::WRONG_PARAMETERS),
        };
        if hex::encode(block) == format!("2{:x}{pin:f<14}", pin.len()) {
            self.restore_pin_tries();
            return Ok(());
        }
        self.state.pin_tries -= 1;
        Err(StatusWord([0x63, 0xC0 | self.state.pin_tries.min(0x0F)]))
    }

    /// A card whose PIN was blocked from the start gets the usual number.
    pub(super) fn restore_pin_tries(&mut self) {
        let tries = match self.layout.application.pin_tries {
            0 => USUAL_PIN_TRIES,
            tries => tries,
        };
        self.state.pin_tries = tries as u8;
    }

    /// A challenge is good for one try.
    fn decipher(&mut self, data: &[u8]) -> Result<[u8; 8], StatusWord> {
        let key = &self.layout.keys.icc;
        let challenge = self.transaction.challenge.take();
        if data.len() != key.modulus.len() {
            return Err(StatusWord::WRONG_LENGTH);
        }
        let challenge = challenge.ok_or(StatusWord::CONDITIONS_NOT_SATISFIED)?;
        let clear = key.private_operation(data).unwrap_or_default();
        let body = clear.strip_prefix(&[ENCIPHERED_HEADER]).unwrap_or_default();
        let (blocks, _) = body.as_chunks();
        match blocks {
            [block, repeated, ..] if *repeated == challenge => Ok(*block),
            _ => Err(StatusWord::DATA_INVALIDATED),
        }
    }
}
