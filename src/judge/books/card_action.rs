//! The two GENERATE AC commands and the card's answers: Book 3, sections 9.3 and 10.8.

use super::{
    card_data::{encoded_elements, value_in},
    cda::{SIGNS_OTHER_TYPE, SignatureVerdict},
    clause::{Clause, Requirement},
    commands::SentCommand,
    completion::{Ending, PaymentEnd},
    dol::Moment,
    due_value::DueValue,
    initiation::response_template,
    transaction::{ContactTransaction, Stop},
};
use crate::{
    emv::{
        Tag, Tlv, TsiBit, TvrBit,
        apdu::{CryptogramType, Instruction},
    },
    model::EmvCheck,
};

/// In the cryptogram information data.
const ADVICE_REQUIRED: u8 = 0x08;
const REASON: u8 = 0x07;
const SERVICE_NOT_ALLOWED: u8 = 0x01;

/// The card's answer to GENERATE AC.
pub struct CardAnswer {
    pub information: u8,
    pub signature: Option<Vec<u8>>,
    /// Every element but the signature, as the card encoded them.
    pub unsigned_elements: Vec<u8>,
}

impl CardAnswer {
    /// `template` is the whole response.
    pub fn new(command: &SentCommand<'_>, template: &Tlv, information: u8) -> Self {
        let mut unsigned_elements = Vec::new();
        for (element, bytes) in encoded_elements(&command.response, template) {
            if element.tag != Tag::DYNAMIC_SIGNATURE {
                unsigned_elements.extend(bytes);
            }
        }
        let signature = value_in(&template.children, Tag::DYNAMIC_SIGNATURE);
        Self {
            information,
            signature: signature.map(<[u8]>::to_vec),
            unsigned_elements,
        }
    }

    fn cryptogram_type(&self) -> Option<CryptogramType> {
        CryptogramType::of(self.information)
    }
}

impl<'a> ContactTransaction<'a, '_> {
    pub fn ask_for_cryptograms(&mut self) -> Result<Ending, Stop> {
        let requirement = Clause::TerminalAction.because("nothing has ended the transaction");
        let command = self.take_cryptogram(requirement)?;
        let asked = command.asks_for().ok_or(Stop::Lost)?;
        let has_cda_failed = self.prepare_cda(command, true);
        let code = match asked {
            CryptogramType::Tc => {
                DueValue::or_zeros(b"Y1".to_vec(), "the terminal would approve offline")
            }
            CryptogramType::Aac => {
                DueValue::or_zeros(b"Z1".to_vec(), "the terminal declines offline")
            }
            CryptogramType::Arqc => DueValue::zeros("the issuer has not answered yet"),
        };
        self.learned.insert(Tag::RESPONSE_CODE, code);
        self.check_cdol(Tag::CDOL_1, command)?;
        self.check_first_decision(command)?;
        self.check_cda_request(command, has_cda_failed, true);

        let answer = self.take_answer(command)?;
        let Some(given) = answer.cryptogram_type().filter(|given| *given <= asked) else {
            let facts = format!(
                "the card answered a request for {asked} with the type {:02X}",
                answer.information & 0xC0
            );
            return Err(Stop::EndsWithoutCryptogram(
                Clause::CryptogramTypes.because(facts),
            ));
        };
        self.tsi.set(
            TsiBit::CardRiskManagement,
            "the card has answered GENERATE AC",
        );
        self.allow_late_failure();
        // A terminal may count CDA as performed even if the card has declined, and has signed nothing.
        if self.cda.is_selected() {
            self.tsi.allow(TsiBit::DataAuthentication);
        }
        self.check_service_is_allowed(&answer)?;
        if given == CryptogramType::Aac {
            return Ok(self
                .ending_by_card(&answer, SignatureVerdict::Accept)
                .offline(asked));
        }
        let verdict = self.verify_cda(command, &answer)?;
        if given == CryptogramType::Tc {
            return Ok(self.ending_by_card(&answer, verdict).offline(asked));
        }
        self.check_authorization();
        match verdict {
            SignatureVerdict::Refuse(why) => self.decline_after_cda_failure(&why),
            SignatureVerdict::Either
                if self
                    .next_cryptogram()
                    .is_some_and(|next| self.shows_cda_failure(next)) =>
            {
                self.decline_after_cda_failure("the terminal has found that CDA failed")
            }
            SignatureVerdict::Accept | SignatureVerdict::Either => self.go_online(),
        }
    }

    /// Book 4, section 6.3.2.1.
    fn decline_after_cda_failure(&mut self, why: &str) -> Result<Ending, Stop> {
        let requirement = Clause::CdaFailure.because(why);
        self.check_issuer_is_not_asked(&requirement)?;
        if why == SIGNS_OTHER_TYPE && self.next_cryptogram().is_none() {
            return Ok(Ending::only(PaymentEnd::Declined, requirement));
        }
        self.learned.insert(Tag::RESPONSE_CODE, DueValue::Any);
        let command = self.take_second_cryptogram(requirement.clone(), false)?;
        self.check_request(command, &[CryptogramType::Aac].into(), &requirement);
        self.take_second_answer(command)
    }

    /// Takes the command, and checks all of it but the type that it asks for.
    pub fn take_second_cryptogram(
        &mut self,
        requirement: Requirement,
        is_offline: bool,
    ) -> Result<&'a SentCommand<'a>, Stop> {
        let command = self.take_cryptogram(requirement)?;
        let has_cda_failed = self.prepare_cda(command, false);
        self.check_cdol(Tag::CDOL_2, command)?;
        self.check_cda_request(command, has_cda_failed, is_offline);
        Ok(command)
    }

    /// Here, a type that is undefined or higher than the one asked for counts as an AAC.
    pub fn take_second_answer(&mut self, command: &SentCommand<'_>) -> Result<Ending, Stop> {
        let answer = self.take_answer(command)?;
        self.allow_late_failure();
        let is_approval = answer.cryptogram_type() == Some(CryptogramType::Tc);
        if answer.cryptogram_type() == Some(CryptogramType::Aac) {
            return Ok(self.ending_by_card(&answer, SignatureVerdict::Accept));
        }
        if !is_approval || command.asks_for() != Some(CryptogramType::Tc) {
            self.tvr.allow(TvrBit::CdaFailed);
            let facts = "a second cryptogram of a type that the card may not give counts as an AAC";
            return Ok(Ending::only(
                PaymentEnd::Declined,
                Clause::CryptogramTypes.because(facts),
            ));
        }
        self.check_service_is_allowed(&answer)?;
        let verdict = self.verify_cda(command, &answer)?;
        Ok(self.ending_by_card(&answer, verdict))
    }

    fn take_cryptogram(&mut self, requirement: Requirement) -> Result<&'a SentCommand<'a>, Stop> {
        let command = self.take_if(|next| next.is(Instruction::GenerateAc));
        command.ok_or_else(|| {
            Stop::NotSent(
                EmvCheck::Commands,
                Instruction::GenerateAc.to_string(),
                requirement,
            )
        })
    }

    fn check_cdol(&mut self, tag: Tag, command: &SentCommand<'_>) -> Result<(), Stop> {
        let cdol = self.card.dol(tag)?.unwrap_or_default();
        self.note_default_tdol(&cdol);
        self.check_dol(&cdol, command, 0, Moment::Cryptogram)
    }

    /// Section 6.5.5.4.
    fn take_answer(&mut self, command: &SentCommand<'_>) -> Result<CardAnswer, Stop> {
        if !command.has_succeeded() {
            return Err(match Stop::after_error(command) {
                // The books do not say whether a script for after the command is still due.
                Stop::EndsAtOnce(requirement)
                    if self.learned.contains_key(&Tag::ISSUER_AUTHENTICATION_DATA) =>
                {
                    Stop::EndsWithoutCryptogram(requirement)
                }
                stop => stop,
            });
        }
        let template = response_template(command, Clause::CryptogramResponse)?;
        let given = match template.tag {
            Tag::RESPONSE_FORMAT_1 => &command.exchange.elements,
            _ => &template.children,
        };
        let lacks = |tag| {
            let facts = format!("the answer to GENERATE AC has no tag {tag}");
            Stop::EndsWithoutCryptogram(Clause::CryptogramResponse.because(facts))
        };
        let required = |tag| value_in(given, tag).ok_or_else(|| lacks(tag));
        let wrong_length =
            || Stop::Open("a value in the answer to GENERATE AC has a wrong length".to_owned());
        let ([information], [_, _]) = (required(Tag::CRYPTOGRAM_INFORMATION)?, required(Tag::ATC)?)
        else {
            return Err(wrong_length());
        };
        let signature = value_in(given, Tag::DYNAMIC_SIGNATURE);
        let is_signed = command.asks_for_cda() && (information & 0xC0 != 0 || signature.is_some());
        if !is_signed && required(Tag::CRYPTOGRAM)?.len() != 8 {
            return Err(wrong_length());
        }
        let is_long =
            value_in(given, Tag::ISSUER_APPLICATION_DATA).is_some_and(|data| data.len() > 32);
        // By Book 4, section 12.2.5, a terminal that cannot make an advice ends the transaction.
        self.may_end |= is_long || information & ADVICE_REQUIRED != 0;
        self.may_end |= information & 0xC0 == 0
            && (signature.is_some() || information & REASON == SERVICE_NOT_ALLOWED);

        Ok(CardAnswer::new(command, &template, *information))
    }

    fn check_service_is_allowed(&self, answer: &CardAnswer) -> Result<(), Stop> {
        if answer.information & REASON == SERVICE_NOT_ALLOWED {
            let facts = "the card's cryptogram information says that the service is not allowed";
            return Err(Stop::EndsWithoutCryptogram(
                Clause::CardDecision.because(facts),
            ));
        }
        Ok(())
    }

    /// Book 4, section 6.3.7, for a TC or an AAC.
    fn ending_by_card(&self, answer: &CardAnswer, verdict: SignatureVerdict) -> Ending {
        if answer.cryptogram_type() == Some(CryptogramType::Aac) {
            return Ending::only(
                PaymentEnd::Declined,
                Clause::CardDecision.because("the card gave an AAC"),
            );
        }
        let gave_tc = Clause::CardDecision.because("the card gave a TC");
        match verdict {
            SignatureVerdict::Accept => Ending::only(PaymentEnd::Approved, gave_tc),
            SignatureVerdict::Either => {
                Ending::only(PaymentEnd::Approved, gave_tc).or(PaymentEnd::Declined)
            }
            SignatureVerdict::Refuse(why) => {
                Ending::only(PaymentEnd::Declined, Clause::CdaFailure.because(why))
            }
        }
    }
}
