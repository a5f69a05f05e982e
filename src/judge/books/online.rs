//! Online processing, and what follows from the issuer's answer: Book 3, section 10.9.

use std::collections::BTreeSet;

use super::{
    card_data::value_in,
    clause::{Clause, Requirement},
    commands::SentCommand,
    completion::{Ending, PaymentEnd},
    due_value::DueValue,
    scripts::{IssuerScripts, Timing},
    terminal::Connectivity,
    transaction::{ContactTransaction, Stop},
};
use crate::{
    emv::{
        List, Tag, TsiBit, TvrBit,
        apdu::{CryptogramType, Instruction, StatusWord},
        tlv,
    },
    model::{ArqcStatus, EmvCheck},
};

const AIP_ISSUER_AUTHENTICATION: u8 = 0x04;
const AUTHORISATION_CODE: Tag = Tag::new(0x89);

enum IssuerAnswer {
    /// It has a response code.
    Given(List),
    Unreachable,
    /// The terminal did not get it from swittest, or may not have.
    Unknown,
}

impl ContactTransaction<'_, '_> {
    pub fn go_online(&mut self) -> Result<Ending, Stop> {
        let answer = self.issuer_answer();
        let no_answer = List::default();
        let given = match &answer {
            IssuerAnswer::Given(list) => Some(list),
            IssuerAnswer::Unreachable => Some(&no_answer),
            IssuerAnswer::Unknown => None,
        };
        self.learn_answer(given);
        let scripts = given.and_then(IssuerScripts::read);
        if scripts.is_none() {
            let why = "it needs an `issuer` that the terminal waits for, \
                       with scripts that every terminal must take";
            self.findings.leave_out(EmvCheck::Issuer, why);
        }
        let sent = self
            .commands
            .before(&[Instruction::GenerateAc, Instruction::Select]);
        if given.is_none() && self.commands.peek().is_none() {
            // An adapter may leave the completion of an online payment to its host.
            self.findings.leave_out(
                EmvCheck::All,
                "what follows the ARQC needs an `issuer` that the terminal waits for",
            );
            let requirement =
                Clause::Online.because("the card gave an ARQC, and no second cryptogram");
            return Ok(
                Ending::only(PaymentEnd::OnlineRequest, requirement).or(PaymentEnd::Terminated)
            );
        }
        let authentication = sent
            .iter()
            .find(|command| command.is(Instruction::ExternalAuthenticate));
        self.check_issuer_authentication(given, authentication);
        let others = sent
            .iter()
            .filter(|command| authentication.is_none_or(|it| it.number != command.number));
        self.check_scripts(scripts.as_ref(), Timing::Before, others)?;
        self.pass_issuer_commands(sent)?;

        let next = self.next_cryptogram();
        let is_offline = matches!(answer, IssuerAnswer::Unreachable);
        let codes = self.response_codes(&answer, next.and_then(SentCommand::asks_for));
        if is_offline {
            self.learned.insert(
                Tag::RESPONSE_CODE,
                DueValue::any_of(&codes, "the issuer was not reached"),
            );
        }
        let requirement = Clause::Completion.because("the card gave an ARQC");
        let command = self.take_second_cryptogram(requirement, is_offline)?;
        match &answer {
            IssuerAnswer::Given(list) => self.check_online_decision(command, list),
            IssuerAnswer::Unreachable => self.check_default_decision(command)?,
            IssuerAnswer::Unknown => {
                let requirement = Clause::CryptogramTypes.because("this is the second GENERATE AC");
                self.check_request(
                    command,
                    &[CryptogramType::Aac, CryptogramType::Tc].into(),
                    &requirement,
                );
            }
        }
        let ending = self.take_second_answer(command)?;

        let sent = self
            .commands
            .before(&[Instruction::GenerateAc, Instruction::Select]);
        self.check_scripts(scripts.as_ref(), Timing::After, sent.iter())?;
        if let Some(last) = sent.last() {
            self.commands.pass(last);
        }
        Ok(ending.with_codes(codes, is_offline))
    }

    fn issuer_answer(&self) -> IssuerAnswer {
        if self.terminal.connectivity() == Some(Connectivity::OfflineOnly) {
            return IssuerAnswer::Unreachable;
        }
        let facts = self.payment.facts;
        let list = match &self.payment.circumstances.payment.authorization_response {
            Some(bytes) => tlv::read(bytes),
            None if !self.has_waited_for_issuer() => return IssuerAnswer::Unknown,
            None => match &facts.issuer_answer {
                Some(list) => list.clone(),
                None => return IssuerAnswer::Unreachable,
            },
        };
        let has_code = value_in(&list, Tag::RESPONSE_CODE).is_some_and(|code| code.len() == 2);
        let data = value_in(&list, Tag::ISSUER_AUTHENTICATION_DATA);
        if list.unread.is_some()
            || !has_code
            || data.is_some_and(|data| !(8..=16).contains(&data.len()))
        {
            return IssuerAnswer::Unknown;
        }
        IssuerAnswer::Given(list)
    }

    pub fn has_waited_for_issuer(&self) -> bool {
        let issuer = self
            .payment
            .facts
            .issuer
            .as_ref()
            .ok()
            .filter(|_| self.is_reported());
        issuer.is_some_and(|issuer| issuer.arqc != ArqcStatus::None && !issuer.not_awaited)
    }

    pub fn check_issuer_is_not_asked(&mut self, requirement: &Requirement) -> Result<(), Stop> {
        if !self.has_waited_for_issuer() {
            return Ok(());
        }
        let found = self
            .commands
            .latest()
            .followed_by("a request to the issuer");
        self.findings.fail(
            EmvCheck::Issuer,
            requirement,
            "no request to the issuer",
            found,
        );
        Err(Stop::Lost)
    }

    fn learn_answer(&mut self, answer: Option<&List>) {
        for tag in [
            Tag::RESPONSE_CODE,
            Tag::ISSUER_AUTHENTICATION_DATA,
            AUTHORISATION_CODE,
        ] {
            let value = match answer.map(|list| value_in(list, tag)) {
                Some(Some(value)) => DueValue::one(value.to_vec(), "the issuer's answer has that"),
                Some(None) => DueValue::zeros("the issuer gave no such value"),
                None => DueValue::Any,
            };
            self.learned.insert(tag, value);
        }
    }

    fn check_issuer_authentication(
        &mut self,
        answer: Option<&List>,
        command: Option<&SentCommand<'_>>,
    ) {
        let data = answer.map(|list| value_in(list, Tag::ISSUER_AUTHENTICATION_DATA));
        let is_supported = self.card.supports(AIP_ISSUER_AUTHENTICATION);
        let name = Instruction::ExternalAuthenticate.name();
        let due = match data {
            _ if !is_supported => Some((
                format!("no {name}"),
                "by its AIP, the card does not take it",
            )),
            Some(None) => Some((format!("no {name}"), "the issuer gave no ARPC")),
            Some(Some(_)) => Some((
                format!("{name} with the issuer's data"),
                "the issuer gave an ARPC (91)",
            )),
            None => None,
        };
        let found = match command {
            Some(command) if data == Some(Some(command.data())) => {
                Some(command.showing(format!("{name} with the issuer's data")))
            }
            Some(command) => Some(command.showing(format!("{name} with other data"))),
            None if self.commands.peek().is_none() => None,
            None => Some(self.commands.latest().followed_by(format!("no {name}"))),
        };
        if let Some(((expected, facts), found)) = due.zip(found) {
            let holds = expected == found.actual;
            self.findings.judge(
                EmvCheck::Issuer,
                &Clause::Online.because(facts),
                expected,
                found,
                holds,
            );
        }

        let Some(command) = command else {
            return self.tsi.clear(
                TsiBit::IssuerAuthentication,
                format!("the card was sent no {name}"),
            );
        };
        command.check_form(self.payment.shows_le, self.findings);
        self.tsi.set(
            TsiBit::IssuerAuthentication,
            format!("the card was sent {name}"),
        );
        self.tvr.set_if(
            TvrBit::IssuerAuthenticationFailed,
            !command.has_succeeded(),
            command.answer_in_words(),
        );
        // Annex F.
        self.may_end |= command.status == Some(StatusWord::CONDITIONS_NOT_SATISFIED);
    }

    /// The issuer decides the form of its commands, so that is not checked.
    fn pass_issuer_commands(&mut self, sent: &[SentCommand<'_>]) -> Result<(), Stop> {
        for command in sent {
            self.commands.pass(command);
            if command.status.is_none() {
                return Err(Stop::after_error(command));
            }
        }
        Ok(())
    }

    /// The books leave it to the schemes which codes approve, and which refer to a person.
    fn check_online_decision(&mut self, command: &SentCommand<'_>, answer: &List) {
        let code = value_in(answer, Tag::RESPONSE_CODE).unwrap_or_default();
        let mut allowed = BTreeSet::new();
        if code != b"00" || self.cda.may_fail() {
            allowed.insert(CryptogramType::Aac);
        }
        if matches!(
            code,
            b"00" | b"01" | b"02" | b"08" | b"10" | b"11" | b"85" | [b'Y', _]
        ) {
            allowed.insert(CryptogramType::Tc);
        }
        let facts = format!("the issuer's response code is {}", code.escape_ascii());
        self.check_request(command, &allowed, &Clause::IssuerDecision.because(facts));
    }

    /// Returns the response codes that the terminal may have. Book 4, section 12.2.1, gives those
    /// for an issuer that was not reached.
    fn response_codes(&self, answer: &IssuerAnswer, asked: Option<CryptogramType>) -> Vec<Vec<u8>> {
        let letter = if asked == Some(CryptogramType::Tc) {
            b'Y'
        } else {
            b'Z'
        };
        match answer {
            IssuerAnswer::Given(list) => {
                Vec::from_iter(value_in(list, Tag::RESPONSE_CODE).map(<[u8]>::to_vec))
            }
            IssuerAnswer::Unreachable
                if self.terminal.connectivity() == Some(Connectivity::OfflineOnly) =>
            {
                vec![vec![letter, b'3'], vec![letter, b'1']]
            }
            IssuerAnswer::Unreachable => vec![vec![letter, b'3']],
            IssuerAnswer::Unknown => Vec::new(),
        }
    }
}
