//! What the issuer sends to the card through the terminal: the ARPC, and script commands.

use super::{CardApplication, TransactionStage, no_parameters};
use crate::{
    card::cryptogram::ISSUER_APPROVES,
    emv::{
        Tag,
        apdu::{Apdu, Instruction, StatusWord},
    },
};

impl CardApplication {
    pub(super) fn external_authenticate(&mut self, apdu: Apdu<'_>) -> Result<(), StatusWord> {
        no_parameters(apdu)?;
        self.must_be_at(TransactionStage::Online)?;
        if !(8..=16).contains(&apdu.data.len()) {
            return Err(StatusWord::WRONG_LENGTH);
        }
        if self.transaction.has_checked_arpc {
            self.transaction.must_decline = true;
            return Err(StatusWord::CONDITIONS_NOT_SATISFIED);
        }
        self.check_arpc(apdu.data)
    }

    /// A terminal sends zeros if the issuer gave no tag 91.
    pub(super) fn check_arpc_in_cdol(&mut self) {
        let sent = self.terminal_value(Tag::ISSUER_AUTHENTICATION_DATA, 0);
        if sent.iter().any(|byte| *byte != 0) {
            // The result shows only in the card's decision.
            _ = self.check_arpc(&sent[..sent.len().min(8)]);
        }
    }

    fn check_arpc(&mut self, data: &[u8]) -> Result<(), StatusWord> {
        let (arpc, update) = data.split_at(data.len().min(4));
        let expected = self
            .transaction
            .first_cryptogram
            .map(|arqc| self.layout.master_key.arpc(self.state.atc, arqc, update));
        let is_valid = expected.is_some_and(|expected| expected == arpc);
        let is_approved = is_valid
            && update
                .get(1)
                .is_some_and(|byte| byte & ISSUER_APPROVES != 0);
        self.transaction.has_checked_arpc = true;
        self.transaction.must_decline |= !is_approved;
        if is_approved {
            self.state.last_online_atc = self.state.atc;
        }
        if !is_valid {
            return Err(StatusWord::AUTHENTICATION_FAILED);
        }
        Ok(())
    }

    /// These commands have no data but their MAC. The card cannot change its PIN.
    pub(super) fn script_command(
        &mut self,
        instruction: Instruction,
        apdu: Apdu<'_>,
    ) -> Result<(), StatusWord> {
        no_parameters(apdu)?;
        let first = self
            .transaction
            .first_cryptogram
            .ok_or(StatusWord::CONDITIONS_NOT_SATISFIED)?;
        let header = [apdu.cla, apdu.ins, apdu.p1, apdu.p2, apdu.data.len() as u8];
        let mac = self
            .layout
            .master_key
            .script_mac(header, self.state.atc, first);
        if apdu.data.len() < 4 || !mac.starts_with(apdu.data) {
            self.transaction.must_decline = true;
            return Err(if apdu.data.is_empty() {
                StatusWord::MAC_MISSING
            } else {
                StatusWord::MAC_WRONG
            });
        }
        match instruction {
            Instruction::ApplicationBlock => self.state.is_blocked = true,
            Instruction::ApplicationUnblock => self.state.is_blocked = false,
            Instruction::CardBlock => {
                self.state.is_blocked = true;
                self.state.has_blocked_card = true;
            }
            _ => self.restore_pin_tries(),
        }
        Ok(())
    }
}
