//! Offline data authentication: Book 3, section 10.3. What CDA adds to GENERATE AC is in `cda.rs`.

use super::{
    card_data::{value_in, well_formed_dol},
    clause::Clause,
    commands::SentCommand,
    dol::Moment,
    due_value::DueValue,
    initiation::response_template,
    signatures::{Invalid, InvalidKind, KeySources, RecoveredKey, split_dynamic_number},
    transaction::{ContactTransaction, Stop},
};
use crate::{
    emv::{
        Tag, TsiBit, TvrBit,
        apdu::{Dol, Instruction},
    },
    model::EmvCheck,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AuthenticationMethod {
    Xda,
    Cda,
    Dda,
    Sda,
}

use AuthenticationMethod::*;

/// From the strongest, each with its bit in the AIP and in the terminal's security capabilities.
const METHODS: [(AuthenticationMethod, u8, u8); 4] = [
    (Xda, 0x80, 0x04),
    (Cda, 0x01, 0x08),
    (Dda, 0x20, 0x40),
    (Sda, 0x40, 0x80),
];

pub const NEEDS_CAPABILITIES: &str =
    "it needs the terminal's capabilities (9F33) in the configuration";

impl ContactTransaction<'_, '_> {
    pub fn authenticate(&mut self, sent: &[SentCommand<'_>]) -> Result<(), Stop> {
        let mut commands = sent
            .iter()
            .filter(|command| command.is(Instruction::InternalAuthenticate));
        let Some(method) = self.method(commands.clone().next().is_some()) else {
            return Ok(());
        };
        match method {
            None => {
                let facts = "the card and the terminal have no method in common";
                self.tvr.set(TvrBit::NotAuthenticated, facts);
                self.tsi.clear(TsiBit::DataAuthentication, facts);
            }
            Some(Xda) => return Err(Stop::Open("XDA is not modelled".to_owned())),
            Some(Cda) => self.select_cda(),
            Some(Dda) => self.check_dda(commands.next())?,
            Some(Sda) => self.check_sda(),
        }
        if let Some(command) = commands.next() {
            let requirement =
                Clause::Authentication.because("only DDA has that command, and only once");
            self.refuse(EmvCheck::Commands, &requirement, command);
        }
        Ok(())
    }

    /// Returns the strongest method that both sides have, if that is known. Without the terminal's
    /// capabilities, its commands may show which method it chose.
    fn method(&mut self, asks_for_dda: bool) -> Option<Option<AuthenticationMethod>> {
        let mut of_card = METHODS
            .into_iter()
            .filter(|(_, in_aip, _)| self.card.supports(*in_aip));
        if let Some([_, _, security]) = self.terminal.value(Tag::TERMINAL_CAPABILITIES) {
            let common = of_card.find(|(_, _, in_terminal)| security & in_terminal != 0);
            return Some(common.map(|(method, ..)| method));
        }
        let of_card = Vec::from_iter(of_card.map(|(method, ..)| method));
        let later = self.commands.before(&[Instruction::Select]);
        if of_card.is_empty() {
            return Some(None);
        } else if of_card.contains(&Cda) && later.iter().any(SentCommand::asks_for_cda) {
            return Some(Some(Cda));
        } else if of_card.contains(&Dda) && asks_for_dda {
            return Some(Some(Dda));
        }
        use TvrBit::*;
        for bit in [
            NotAuthenticated,
            SdaFailed,
            DataMissing,
            DdaFailed,
            CdaFailed,
            SdaSelected,
            XdaSelected,
        ] {
            self.tvr.leave_out(bit, NEEDS_CAPABILITIES);
        }
        self.tsi
            .leave_out(TsiBit::DataAuthentication, NEEDS_CAPABILITIES);
        None
    }

    fn check_sda(&mut self) {
        let facts = "SDA is the strongest method that the card and the terminal both have";
        self.tvr.set(TvrBit::SdaSelected, facts);
        self.tvr.clear(TvrBit::NotAuthenticated, facts);
        self.tsi.set(TsiBit::DataAuthentication, facts);
        let verified = self.key_sources().verify_static_signature();
        self.note_missing_data(Sda, verified.as_ref().err());
        let is_doubtful = verified.as_ref().map(|(key, _)| key.is_doubtful);
        self.note_authentication(TvrBit::SdaFailed, is_doubtful);
        let code = verified.map(|(key, code)| (key.is_doubtful, code));
        self.learn_signed_value(Tag::DATA_AUTHENTICATION_CODE, code);
    }

    /// Book 2, section 6.5. A terminal may send the command although it has found the keys bad.
    fn check_dda(&mut self, command: Option<&SentCommand<'_>>) -> Result<(), Stop> {
        let facts = "DDA is the strongest method that the card and the terminal both have";
        self.tvr.clear(TvrBit::NotAuthenticated, facts);
        self.tsi.set(TsiBit::DataAuthentication, facts);
        let ddol = self.ddol()?;
        let mut key = self.key_sources().icc_key();
        self.note_missing_data(Dda, key.as_ref().err());
        match &ddol {
            Some(ddol) if !ddol.has(Tag::UNPREDICTABLE_NUMBER) => {
                key = Err(Invalid::new("the DDOL lacks the unpredictable number"));
            }
            Some(_) => {}
            None => key = key.map(RecoveredKey::doubtful),
        }
        let Some(command) = command else {
            if key.as_ref().is_ok_and(|key| !key.is_doubtful) && !self.is_cut_short {
                let found = self.commands.latest().followed_by("none");
                let requirement = Clause::DdaCommand.because(facts);
                self.findings.fail(
                    EmvCheck::Commands,
                    &requirement,
                    "INTERNAL AUTHENTICATE",
                    found,
                );
                self.tvr.release(TvrBit::NotAuthenticated);
                self.tvr.release(TvrBit::SdaSelected);
                self.tsi.release(TsiBit::DataAuthentication);
            }
            self.note_authentication(TvrBit::DdaFailed, key.as_ref().map(|_| true));
            return Ok(());
        };
        if let Some(ddol) = &ddol {
            self.check_dol(ddol, command, 0, Moment::Authentication)?;
        }
        if !command.has_succeeded() {
            return Ok(());
        }
        let signature = dynamic_signature(command)?;
        let verified = key.and_then(|key| {
            let data = key.verify_dynamic_signature(&signature, command.data())?;
            let number = split_dynamic_number(&data).map(|(number, _)| number.to_vec());
            Ok((
                key.is_doubtful || number.is_none(),
                number.unwrap_or_default(),
            ))
        });
        self.note_authentication(
            TvrBit::DdaFailed,
            verified.as_ref().map(|(is_doubtful, _)| *is_doubtful),
        );
        self.learn_signed_value(Tag::DYNAMIC_NUMBER, verified);
        Ok(())
    }

    /// Returns the card's list, or else the terminal's default one if that is known.
    fn ddol(&mut self) -> Result<Option<Dol>, Stop> {
        if let Some(own) = self.card.dol(Tag::DDOL)? {
            return Ok(Some(own));
        }
        let default = self.terminal.given(Tag::DDOL).and_then(well_formed_dol);
        if default.is_none() {
            let why = "it needs the default DDOL (9F49) in the configuration";
            self.findings.leave_out(EmvCheck::Dol(None), why);
        }
        Ok(default)
    }

    pub fn key_sources(&self) -> KeySources<'_> {
        KeySources {
            config: self.payment.circumstances.config,
            card: &self.card,
            rid: self.card.name.get(..5).unwrap_or_default(),
            date: self.terminal.value(Tag::DATE),
        }
    }

    /// `Ok` says whether the terminal may refuse what is otherwise right.
    pub fn note_authentication(&mut self, failed: TvrBit, is_doubtful: Result<bool, &Invalid>) {
        match is_doubtful {
            Ok(false) => self.tvr.set_if(
                failed,
                false,
                "the certificates and the signature are right",
            ),
            Ok(true) => self.tvr.allow(failed),
            Err(invalid) if invalid.kind == InvalidKind::KeysUnknown => {
                self.tvr.leave_out(
                    failed,
                    "it needs the CA keys (capk_list) in the configuration",
                );
            }
            Err(invalid) => self.tvr.set(failed, &invalid.why),
        }
    }

    /// Table 35 in section 7.5. Only a certificate that can be read says whether its key has a
    /// remainder.
    pub fn note_missing_data(&mut self, method: AuthenticationMethod, invalid: Option<&Invalid>) {
        let mut needed = vec![
            Tag::CA_KEY_INDEX,
            Tag::ISSUER_CERTIFICATE,
            Tag::ISSUER_EXPONENT,
        ];
        let mut remainders = vec![Tag::ISSUER_REMAINDER];
        if method == Sda {
            needed.push(Tag::STATIC_SIGNATURE);
        } else {
            needed.extend([Tag::ICC_CERTIFICATE, Tag::ICC_EXPONENT]);
            remainders.push(Tag::ICC_REMAINDER);
        }
        if let Some(tag) = needed.iter().find(|tag| !self.card.has(**tag)) {
            let facts = format!("the authentication needs tag {tag}, which the card lacks");
            return self.tvr.set(TvrBit::DataMissing, facts);
        }
        match invalid {
            Some(invalid) if invalid.kind == InvalidKind::NoRemainder => {
                self.tvr.set(TvrBit::DataMissing, &invalid.why);
            }
            Some(_) if remainders.iter().any(|tag| !self.card.has(*tag)) => {
                self.tvr.allow(TvrBit::DataMissing);
            }
            // A terminal may take a value of a wrong length for a missing one.
            Some(_) if needed.iter().any(|tag| self.card.has_wrong_length(*tag)) => {
                self.tvr.allow(TvrBit::DataMissing);
            }
            _ => {}
        }
    }

    /// Notes a value that the terminal has only if it trusts a signature. `Ok` says first whether it
    /// may refuse that.
    pub fn learn_signed_value(&mut self, tag: Tag, verified: Result<(bool, Vec<u8>), Invalid>) {
        let value = match verified {
            Ok((false, value)) => DueValue::one(value, "the card's signature holds that"),
            Ok((true, _)) | Err(_) => DueValue::Any,
        };
        self.learned.insert(tag, value);
    }
}

fn dynamic_signature(command: &SentCommand<'_>) -> Result<Vec<u8>, Stop> {
    let template = response_template(command, Clause::SignatureResponse)?;
    if template.tag == Tag::RESPONSE_FORMAT_1 {
        if template.value.is_empty() {
            return Err(Stop::Open(
                "the answer to INTERNAL AUTHENTICATE is empty".to_owned(),
            ));
        }
        return Ok(template.value.to_vec());
    }
    let signature = value_in(&template.children, Tag::DYNAMIC_SIGNATURE).ok_or_else(|| {
        let facts = "the answer to INTERNAL AUTHENTICATE has no signature";
        Stop::EndsWithoutCryptogram(Clause::SignatureResponse.because(facts))
    })?;
    Ok(signature.to_vec())
}
