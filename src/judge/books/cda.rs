//! CDA, which is authentication within GENERATE AC: Book 2, section 6.6.
//!
//! A terminal may recover the keys before its first GENERATE AC, or only when it has the answer. It
//! must have looked for the CA key before.

use sha1::{Digest, Sha1};

use super::{
    authentication::AuthenticationMethod,
    card_action::CardAnswer,
    clause::Clause,
    commands::SentCommand,
    signatures::{Invalid, InvalidKind, RecoveredKey, split_dynamic_number},
    transaction::{ContactTransaction, Stop},
};
use crate::{
    emv::{Tag, TsiBit, TvrBit, apdu::CryptogramType},
    model::EmvCheck,
};

#[derive(Default)]
pub struct CdaState {
    /// The card's key, if CDA is the selected method.
    key: Option<Result<RecoveredKey, Invalid>>,
    /// What the terminal has sent by the PDOL and the CDOLs, which the signature covers.
    pub covered_data: Vec<u8>,
}

impl CdaState {
    pub fn is_selected(&self) -> bool {
        self.key.is_some()
    }

    /// Whether a terminal that has recovered the key may find it bad.
    pub fn may_fail(&self) -> bool {
        self.key
            .as_ref()
            .is_some_and(|key| !key.as_ref().is_ok_and(|key| !key.is_doubtful))
    }
}

/// What the terminal must make of the signature that came with a cryptogram.
pub enum SignatureVerdict {
    /// It is right, or none was asked for.
    Accept,
    Either,
    Refuse(String),
}

impl ContactTransaction<'_, '_> {
    pub fn select_cda(&mut self) {
        let facts = "CDA is the strongest method that the card and the terminal both have";
        self.tvr.clear(TvrBit::NotAuthenticated, facts);
        self.tsi.allow(TsiBit::DataAuthentication);
        let key = self.key_sources().icc_key();
        if let Err(invalid) = &key
            && invalid.kind == InvalidKind::NoCaKey
        {
            self.tvr.set(TvrBit::CdaFailed, &invalid.why);
        }
        self.cda.key = Some(key);
    }

    /// Notes what the TVR of a GENERATE AC must be, by whether the terminal has found the keys bad.
    /// Returns whether it has.
    pub fn prepare_cda(&mut self, command: &SentCommand<'_>, is_first: bool) -> bool {
        let Some(key) = self.cda.key.clone() else {
            return false;
        };
        self.allow_late_failure();
        let has_failed = self.shows_cda_failure(command);
        // Without the TVR, a request that has no CDA need not mean that the keys were recovered.
        let is_certain = command.sent(Tag::TVR).is_some();
        if has_failed && is_certain && self.cda.may_fail() {
            self.note_missing_data(AuthenticationMethod::Cda, key.as_ref().err());
            self.tsi.allow(TsiBit::DataAuthentication);
        }
        let not_performed = TvrBit::NotAuthenticated;
        match command.asks_for() {
            _ if has_failed && !is_first => self.tvr.release(not_performed),
            _ if !is_first => self.tvr.clear(
                not_performed,
                "with CDA, the second GENERATE AC has it clear",
            ),
            Some(CryptogramType::Aac) => self.tvr.allow(not_performed),
            Some(CryptogramType::Arqc) if has_failed && !is_certain => {
                self.tvr.allow(not_performed);
            }
            Some(CryptogramType::Arqc) if !has_failed && !command.asks_for_cda() => {
                self.tvr.set(
                    not_performed,
                    "the terminal asks for an ARQC without a CDA signature",
                );
            }
            _ => {}
        }
        has_failed
    }

    /// If the keys are bad, the terminal may notice that at any time.
    pub fn allow_late_failure(&mut self) {
        if self.cda.may_fail() {
            self.tvr.allow(TvrBit::CdaFailed);
            self.tsi.allow(TsiBit::DataAuthentication);
        }
        if matches!(self.cda.key, Some(Err(_))) {
            self.tvr.allow(TvrBit::DataMissing);
        }
    }

    pub fn shows_cda_failure(&self, command: &SentCommand<'_>) -> bool {
        let tvr = command.sent(Tag::TVR);
        tvr.and_then(|tvr| TvrBit::CdaFailed.is_set_in(&tvr.value))
            .or(self.tvr.value(TvrBit::CdaFailed))
            .unwrap_or(!command.asks_for_cda())
    }

    /// `is_offline_approval` says that a TC would approve the payment without the issuer.
    pub fn check_cda_request(
        &mut self,
        command: &SentCommand<'_>,
        has_failed: bool,
        is_offline_approval: bool,
    ) {
        let (is_due, facts) = match command.asks_for() {
            _ if self.cda.key.is_none() && !command.asks_for_cda() => return,
            _ if self.cda.key.is_none() => (false, "CDA is not the selected method"),
            _ if has_failed => (false, "the terminal has found that CDA failed"),
            Some(CryptogramType::Aac) => (false, "an AAC is never signed"),
            Some(CryptogramType::Tc) if is_offline_approval => (
                true,
                "CDA is the selected method, and the issuer has not approved",
            ),
            _ => return,
        };
        let words = |has_cda| if has_cda { "with CDA" } else { "without CDA" };
        if command.asks_for_cda() != is_due {
            let found = command.showing(words(!is_due));
            self.findings.fail(
                EmvCheck::Decision,
                &Clause::CdaRequest.because(facts),
                words(is_due),
                found,
            );
            self.tvr.release(TvrBit::NotAuthenticated);
        }
    }

    /// Book 2, section 6.6.2, for a TC or an ARQC.
    pub fn verify_cda(
        &mut self,
        command: &SentCommand<'_>,
        answer: &CardAnswer,
    ) -> Result<SignatureVerdict, Stop> {
        if !command.asks_for_cda() {
            return Ok(SignatureVerdict::Accept);
        }
        let key = self.cda.key.clone().ok_or(Stop::Lost)?;
        self.note_missing_data(AuthenticationMethod::Cda, key.as_ref().err());
        self.tsi.set(
            TsiBit::DataAuthentication,
            "the terminal asked for a CDA signature",
        );
        // A table of the book makes the signature mandatory.
        self.may_end |= answer.signature.is_none();
        // The card signs an unpredictable number that it was not sent, unless its list asks for one.
        let number = command
            .sent(Tag::UNPREDICTABLE_NUMBER)
            .filter(|number| number.value.len() == 4);
        let verified = match number {
            Some(number) => key.and_then(|key| {
                let covered = &self.cda.covered_data;
                let dynamic_number = verify_cda_signature(&key, answer, covered, &number.value)?;
                Ok((key.is_doubtful, dynamic_number))
            }),
            None => key.map(|_| (true, Vec::new())),
        };
        let is_doubtful = verified.as_ref().map(|(is_doubtful, _)| *is_doubtful);
        self.note_authentication(TvrBit::CdaFailed, is_doubtful);
        let verdict = match is_doubtful {
            Ok(false) => SignatureVerdict::Accept,
            Err(invalid) if invalid.kind != InvalidKind::KeysUnknown => {
                SignatureVerdict::Refuse(invalid.why.clone())
            }
            Ok(true) | Err(_) => SignatureVerdict::Either,
        };
        self.learn_signed_value(Tag::DYNAMIC_NUMBER, verified);
        Ok(verdict)
    }
}

/// Returns the ICC dynamic number. `covered_data` is what the terminal has sent by the PDOL and the
/// CDOLs, and `number` is its unpredictable number.
pub fn verify_cda_signature(
    key: &RecoveredKey,
    answer: &CardAnswer,
    covered_data: &[u8],
    number: &[u8],
) -> Result<Vec<u8>, Invalid> {
    let signature = answer.signature.as_ref();
    let signature = signature.ok_or_else(|| Invalid::new("the answer has no signature"))?;
    // The book compares the cryptogram information before the hash.
    let (data, hash_check) = key.recover_dynamic_data(signature, number)?;
    let Some((dynamic_number, &[information, _, _, _, _, _, _, _, _, ref hash @ ..])) =
        split_dynamic_number(&data)
    else {
        return Err(Invalid::new(
            "the dynamic signature is too short for its data",
        ));
    };
    if information != answer.information {
        return Err(Invalid::new(SIGNS_OTHER_TYPE));
    }
    hash_check?;
    let expected = Sha1::new()
        .chain_update(covered_data)
        .chain_update(&answer.unsigned_elements)
        .finalize();
    if !hash.starts_with(&expected) {
        return Err(Invalid::new(
            "the transaction data hash in the signature is wrong",
        ));
    }
    Ok(dynamic_number.to_vec())
}

/// A terminal may then go by either type, depending on when it compares the two.
pub const SIGNS_OTHER_TYPE: &str = "the signature has other cryptogram information than the answer";
