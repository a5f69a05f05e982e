//! Cardholder verification: Book 3, section 10.5, with the results of Book 4, section 6.3.4.5.

use super::{
    authentication::NEEDS_CAPABILITIES,
    clause::Clause,
    commands::SentCommand,
    cvm_list::{ANY_OFFLINE_PIN, BIOMETRICS, CvRule, CvmList, VerificationMethod},
    due_value::DueValue,
    payment::not_checked,
    pin::PinCommands,
    reading::bad_data,
    transaction::{ContactTransaction, Stop},
};
use crate::{
    emv::{Tag, TsiBit, TvrBit, apdu::CryptogramType},
    model::EmvCheck,
};

const AIP_CARDHOLDER_VERIFICATION: u8 = 0x10;
const NO_CVM_PERFORMED: u8 = 0x3F;

/// The bits that this step decides.
const BITS: [TvrBit; 12] = [
    TvrBit::CvmFailed,
    TvrBit::UnrecognisedCvm,
    TvrBit::PinTryLimit,
    TvrBit::NoPinPad,
    TvrBit::PinNotEntered,
    TvrBit::OnlinePin,
    TvrBit::BiometricSuccessful,
    TvrBit::BiometricFormat,
    TvrBit::NoBiometricDevice,
    TvrBit::BiometricNotEntered,
    TvrBit::BiometricTryLimit,
    TvrBit::BiometricType,
];

/// The third byte of the CVM results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CvmResult {
    Unknown = 0,
    Failed = 1,
    Successful = 2,
}

/// Why the list cannot be followed to its end.
pub enum CvmGap {
    /// With what it would take.
    LeftOut(&'static str),
    /// The terminal has been blamed for a wrong step, or has not come so far.
    Departed,
    /// The cardholder has cancelled the payment.
    Cancelled,
}

/// What the CVM results must say.
struct DueResults {
    /// The last rule whose method was performed.
    rule: Option<CvRule>,
    result: CvmResult,
    because: String,
}

impl ContactTransaction<'_, '_> {
    pub fn verify_cardholder(&mut self, sent: &[SentCommand<'_>]) -> Result<(), Stop> {
        let mut commands = PinCommands::among(sent);
        let followed = match self.cvm_list()? {
            Ok(list) => {
                self.tsi
                    .set(TsiBit::CardholderVerification, "the card has a CVM list");
                self.follow_rules(&list, &mut commands)
            }
            Err(facts) => {
                self.tsi.clear(TsiBit::CardholderVerification, facts);
                Ok(DueResults {
                    rule: None,
                    result: CvmResult::Unknown,
                    because: facts.to_owned(),
                })
            }
        };
        self.learned.insert(Tag::CVM_RESULTS, DueValue::Any);
        // Where the rules cannot be followed, the terminal may have asked for a PIN.
        self.may_end |= followed.is_err() && self.cardholder().is_some_and(|one| one.cancel);
        let awaits_question = self
            .cardholder()
            .is_some_and(|one| !one.pin.is_empty() || one.bypass_pin || one.cancel);
        if awaits_question && followed.is_ok() && !commands.was_due {
            let why = "the test's cardholder was never asked for a PIN";
            self.findings
                .leave_unchecked(EmvCheck::Cvm, not_checked(why));
        }
        match followed {
            Ok(due) => match commands.next_for_pin() {
                Some(command) => self.refuse(
                    EmvCheck::Cvm,
                    &Clause::Cardholder.because(due.because),
                    command,
                ),
                None => self.check_cvm_results(&due),
            },
            Err(CvmGap::LeftOut(why)) => {
                self.findings.leave_out(EmvCheck::Cvm, why);
                for bit in BITS {
                    self.tvr.leave_out(bit, why);
                }
            }
            Err(CvmGap::Departed) => self.release_cvm_bits(),
            Err(CvmGap::Cancelled) => return Err(self.stop_for_cancellation()),
        }
        if self.findings.has_failed(EmvCheck::Cvm) {
            self.release_cvm_bits();
        }
        Ok(())
    }

    /// The terminal may end the transaction at once, or have the card decline it.
    fn stop_for_cancellation(&mut self) -> Stop {
        let facts = "the cardholder cancelled when asked for a PIN";
        let requirement = Clause::Cancelling.because(facts);
        let expected = "the end of the transaction";
        match self.next_cryptogram() {
            Some(request) if request.asks_for() != Some(CryptogramType::Aac) => {
                let found = request.showing(request.title());
                self.findings
                    .fail(EmvCheck::Cvm, &requirement, expected, found);
            }
            _ => {
                let found = self.commands.latest().followed_by(expected);
                self.findings
                    .judge(EmvCheck::Cvm, &requirement, expected, found, true);
            }
        }
        Stop::Open(facts.to_owned())
    }

    fn release_cvm_bits(&mut self) {
        for bit in BITS {
            self.tvr.release(bit);
        }
    }

    /// The inner error says why no cardholder is verified.
    fn cvm_list(&mut self) -> Result<Result<CvmList, &'static str>, Stop> {
        let bytes = self.card.get(Tag::CVM_LIST);
        let list = bytes.map(CvmList::read);
        if !self.card.supports(AIP_CARDHOLDER_VERIFICATION) {
            return Ok(Err("by its AIP, the card does not verify cardholders"));
        }
        match list {
            Some(Some(list)) if !list.rules.is_empty() => Ok(Ok(list)),
            Some(None) => Err(bad_data("the CVM list ends within an amount or a rule")),
            _ => {
                let facts = "the AIP announces a CVM list, and the card has none with a rule";
                self.tvr.set(TvrBit::DataMissing, facts);
                Ok(Err(facts))
            }
        }
    }

    fn follow_rules(
        &mut self,
        list: &CvmList,
        commands: &mut PinCommands<'_>,
    ) -> Result<DueResults, CvmGap> {
        let capabilities = self.terminal.value(Tag::TERMINAL_CAPABILITIES);
        let [_, capabilities, _] = capabilities.ok_or(CvmGap::LeftOut(NEEDS_CAPABILITIES))?;
        let mut last_performed = None;
        let mut because = "the condition of no rule in the CVM list holds".to_owned();
        for &rule in &list.rules {
            self.check_is_modelled(rule, capabilities)?;
            let applies = list.applies(rule, capabilities, &self.terminal, &self.card);
            if !applies.map_err(CvmGap::LeftOut)? {
                continue;
            }
            if rule.method().is_supported(capabilities) {
                let result = self.perform(rule, commands)?;
                if result != CvmResult::Failed {
                    let because = format!("{rule} is the first that applies and succeeds");
                    self.tvr.clear(TvrBit::CvmFailed, &because);
                    return Ok(DueResults {
                        rule: Some(rule),
                        result,
                        because,
                    });
                }
                last_performed = Some(rule);
                because = format!("{rule} fails, and no later one succeeds");
            } else {
                self.note_unsupported(rule, capabilities);
                if last_performed.is_none() {
                    because = format!("the terminal cannot perform {rule}, and performs no other");
                }
            }
            if !rule.goes_on() || rule.method() == VerificationMethod::Fail {
                break;
            }
        }
        self.tvr.set(TvrBit::CvmFailed, &because);
        Ok(DueResults {
            rule: last_performed,
            result: CvmResult::Failed,
            because,
        })
    }

    /// A terminal may know a proprietary method or condition. That shows in its results.
    fn check_is_modelled(&self, rule: CvRule, capabilities: u8) -> Result<(), CvmGap> {
        let is_proprietary =
            rule.method() == VerificationMethod::Proprietary || rule.condition >= 0x80;
        let shown = self.shown_cvm_results();
        if is_proprietary
            && shown
                .is_none_or(|[code, condition, _]| [code, condition] == [rule.code, rule.condition])
        {
            return Err(CvmGap::LeftOut(
                "the terminal may know a proprietary rule of the CVM list",
            ));
        }
        if rule.method() == VerificationMethod::Biometric && capabilities & BIOMETRICS != 0 {
            return Err(CvmGap::LeftOut("biometric verification is not modelled"));
        }
        Ok(())
    }

    fn perform(
        &mut self,
        rule: CvRule,
        commands: &mut PinCommands<'_>,
    ) -> Result<CvmResult, CvmGap> {
        Ok(match rule.method() {
            VerificationMethod::NoCvm => CvmResult::Successful,
            VerificationMethod::Signature => CvmResult::Unknown,
            VerificationMethod::OnlinePin => self.enter_online_pin(rule, commands)?,
            VerificationMethod::OfflinePin {
                is_enciphered,
                with_signature,
            } => match self.verify_offline_pin(rule, is_enciphered, commands)? {
                CvmResult::Successful if with_signature => CvmResult::Unknown,
                result => result,
            },
            _ => CvmResult::Failed,
        })
    }

    fn note_unsupported(&mut self, rule: CvRule, capabilities: u8) {
        let no_pad = format!("{rule} needs a kind of PIN that the terminal does not support");
        match rule.method() {
            VerificationMethod::OnlinePin => self.tvr.set(TvrBit::NoPinPad, no_pad),
            VerificationMethod::OfflinePin { .. } if capabilities & ANY_OFFLINE_PIN == 0 => {
                self.tvr.set(TvrBit::NoPinPad, no_pad);
            }
            VerificationMethod::Undefined => {
                let facts = format!("{rule} has a method that the books do not define");
                self.tvr.set(TvrBit::UnrecognisedCvm, facts);
            }
            VerificationMethod::Proprietary => self.tvr.allow(TvrBit::UnrecognisedCvm),
            VerificationMethod::Biometric => {
                self.tvr.allow(TvrBit::UnrecognisedCvm);
                self.tvr.allow(TvrBit::BiometricType);
            }
            _ => {}
        }
    }

    fn shown_cvm_results(&self) -> Option<[u8; 3]> {
        let reported = self.terminal.reported(Tag::CVM_RESULTS);
        reported.or(self.terminal.sent(Tag::CVM_RESULTS))
    }

    /// Without a performed rule, the second byte has no meaning. The top bit of the first is
    /// reserved.
    fn check_cvm_results(&mut self, due: &DueResults) {
        let Some(cryptogram) = self.next_cryptogram() else {
            return;
        };
        let Some(shown @ [code, condition, result]) = self.shown_cvm_results() else {
            let why = "it needs the CVM results (9F34) in the terminal's report, or in the CDOL1";
            return self.findings.leave_out(EmvCheck::Cvm, why);
        };
        let (expected, is_right_rule) = match due.rule {
            Some(rule) => (
                format!("{:02X}{:02X}", rule.code, rule.condition),
                code & 0x7F == rule.code & 0x7F && condition == rule.condition,
            ),
            None => ("3Fxx".to_owned(), code == NO_CVM_PERFORMED),
        };
        let holds = is_right_rule && result == due.result as u8;
        let was_left_out = self.is_cut_short && matches!(code, 0 | NO_CVM_PERFORMED) && result == 0;
        if was_left_out && !holds {
            return;
        }
        let actual = hex::encode_upper(shown);
        let found = if self.terminal.was_reported(Tag::CVM_RESULTS) {
            cryptogram.followed_by(actual).in_report()
        } else {
            cryptogram.showing(actual)
        };
        let expected = format!("{expected}{:02X}", due.result as u8);
        self.findings.judge(
            EmvCheck::Cvm,
            &Clause::CvmResults.because(&due.because),
            expected,
            found,
            holds,
        );
        if holds {
            let value = DueValue::one(shown.to_vec(), "those are the CVM results");
            self.learned.insert(Tag::CVM_RESULTS, value);
        }
    }
}
