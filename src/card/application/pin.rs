//! The offline PIN: GET CHALLENGE and VERIFY.

use super::{Application, Stage, no_data, no_parameters};
use crate::emv::apdu::{Apdu, StatusWord};

pub const USUAL_TRIES: u32 = 3;

const PLAIN: u8 = 0x80;
const ENCIPHERED: u8 = 0x88;
const ENCIPHERED_HEADER: u8 = 0x7F;

impl Application {
    pub(super) fn get_challenge(&mut self, apdu: Apdu<'_>) -> Result<Vec<u8>, StatusWord> {
        no_parameters(apdu)?;
        no_data(apdu)?;
        Ok(self
            .transaction
            .challenge
            .insert(self.random.u64(..).to_be_bytes())
            .to_vec())
    }

    pub(super) fn verify(&mut self, apdu: Apdu<'_>) -> Result<(), StatusWord> {
        self.must_be_at(Stage::Started)?;
        let pin = self
            .layout
            .card
            .pin
            .as_ref()
            .ok_or(StatusWord::DATA_NOT_FOUND)?
            .to_string();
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
        self.state.pin_tries = self
            .layout
            .card
            .pin_tries
            .filter(|tries| *tries > 0)
            .unwrap_or(USUAL_TRIES) as u8;
    }

    /// A challenge is good for one try.
    fn decipher(&mut self, data: &[u8]) -> Result<[u8; 8], StatusWord> {
        let (key, challenge) = (&self.layout.keys.icc, self.transaction.challenge.take());
        if data.len() != key.modulus.len() {
            return Err(StatusWord::WRONG_LENGTH);
        }
        let challenge = challenge.ok_or(StatusWord::CONDITIONS_NOT_SATISFIED)?;
        let clear = key.private_operation(data).unwrap_or_default();
        match clear
            .strip_prefix(&[ENCIPHERED_HEADER])
            .unwrap_or_default()
            .as_chunks()
            .0
        {
            [block, repeated, ..] if *repeated == challenge => Ok(*block),
            _ => Err(StatusWord::DATA_INVALIDATED),
        }
    }
}
