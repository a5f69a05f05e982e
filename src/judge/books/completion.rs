//! Completion, and what the terminal reports of it: Book 3, section 10.11, and Book 4, section 12.1.

use super::{
    clause::{Clause, Requirement},
    commands::SentCommand,
    transaction::{ContactTransaction, Stop},
};
use crate::{
    emv::{
        List, Tag, TsiBit,
        apdu::{CryptogramType, Instruction},
        outcome::OutcomeStatus,
    },
    judge::NoValue,
    model::{Check, CheckField, EmvCheck, Part},
    text::{join, named_enum},
};

const CRYPTOGRAM_ANSWER: [Tag; 4] = [
    Tag::CRYPTOGRAM_INFORMATION,
    Tag::ATC,
    Tag::CRYPTOGRAM,
    Tag::ISSUER_APPLICATION_DATA,
];

named_enum! {
    pub enum PaymentEnd as "end of a payment" {
        Approved = "APPROVED",
        Declined = "DECLINED",
        OnlineRequest = "ONLINE REQUEST",
        /// Any outcome that is no decision.
        Terminated = "END APPLICATION",
    }
}

/// How a transaction may end.
pub struct Ending {
    allowed: Vec<PaymentEnd>,
    requirement: Requirement,
    /// The response codes that the terminal may report. If there are none, any will do.
    codes: Vec<Vec<u8>>,
}

impl Ending {
    pub fn only(end: PaymentEnd, requirement: Requirement) -> Self {
        Self {
            allowed: vec![end],
            requirement,
            codes: Vec::new(),
        }
    }

    pub fn or(mut self, end: PaymentEnd) -> Self {
        self.allowed.push(end);
        self
    }

    /// Adds the codes of Book 4, section 6.3.6, for a payment that ends with its first cryptogram.
    pub fn offline(self, asked: CryptogramType) -> Self {
        let code = if asked == CryptogramType::Tc {
            b"Y1"
        } else {
            b"Z1"
        };
        self.with_codes(vec![code.to_vec()], true)
    }

    /// If the card declines what the terminal would approve, the terminal may change its own code.
    pub fn with_codes(mut self, codes: Vec<Vec<u8>>, are_own: bool) -> Self {
        for code in codes {
            if let [b'Y', digit] = code[..]
                && are_own
                && self.allowed.contains(&PaymentEnd::Declined)
            {
                self.codes.push(vec![b'Z', digit]);
            }
            self.codes.push(code);
        }
        self
    }

    fn is_termination(&self) -> bool {
        self.allowed[0] == PaymentEnd::Terminated
    }

    fn has_decision(&self) -> bool {
        matches!(self.allowed[0], PaymentEnd::Approved | PaymentEnd::Declined)
    }
}

impl<'a> ContactTransaction<'a, '_> {
    /// A terminal may read the card's data after the transaction, or start another.
    pub fn check_nothing_follows(&mut self) -> Result<(), Stop> {
        for command in self.commands.before(&[Instruction::Select]) {
            if !command.is_harmless() && !command.is(Instruction::ReadRecord) {
                let requirement =
                    Clause::Completion.because("the card has given its last cryptogram");
                self.refuse(EmvCheck::Commands, &requirement, command);
                return Err(Stop::Lost);
            }
            self.commands.pass(command);
        }
        Ok(())
    }

    /// Returns the parts that the terminal has written about this transaction.
    pub fn reports(&self) -> Vec<(Part, &'a List)> {
        let facts = self.payment.facts;
        let parts = facts.written_parts.iter().filter(|_| self.is_reported());
        parts
            .filter_map(|&part| Some((part, facts.part(part).list.as_ref().ok()?)))
            .collect()
    }

    /// Checks the request to the issuer, which is made between the two cryptograms.
    pub fn check_authorization(&mut self) {
        if self.payment.facts.authorization_is_final() {
            return;
        }
        // A terminal that writes everything at once may have the final TSI there.
        for bit in [TsiBit::IssuerAuthentication, TsiBit::ScriptProcessing] {
            self.tsi.allow(bit);
        }
        self.check_reported_bits(Part::Authorization);
        for bit in [TsiBit::IssuerAuthentication, TsiBit::ScriptProcessing] {
            self.tsi
                .clear(bit, "the issuer's answer has nothing for it");
        }
        if self.cda.is_selected() {
            self.tsi.allow(TsiBit::DataAuthentication);
        }
    }

    /// Checks the terminal's report of its last transaction. Without an `ending`, the model has not
    /// followed the terminal so far.
    pub fn check_result(&mut self, ending: Option<Ending>) {
        let is_complete = ending.as_ref().is_some_and(Ending::has_decision);
        if let Some(ending) = ending
            .as_ref()
            .filter(|_| is_complete && self.payment.is_finished)
        {
            self.check_final_report(ending);
        }
        let is_ended = ending.as_ref().is_some_and(Ending::is_termination);
        self.check_outcome(ending);
        self.check_agreement(is_complete, is_ended);
    }

    fn check_final_report(&mut self, ending: &Ending) {
        let has_one_cryptogram = self.cryptograms().len() == 1;
        let mut parts = vec![Part::Completion];
        if has_one_cryptogram || self.payment.facts.authorization_is_final() {
            parts.insert(0, Part::Authorization);
        }
        let is_given_up = self.may_end && self.reported_end() == Some(PaymentEnd::Terminated);
        for part in parts.into_iter().filter(|_| !is_given_up) {
            self.check_reported_bits(part);
            self.check_response_code(part, &ending.codes);
        }
        self.tvr.leave_out_unshown(self.findings);
        self.tsi.leave_out_unshown(self.findings);
    }

    fn reported(&self, part: Part, tag: Tag) -> Option<&'a [u8]> {
        let (_, list) = self
            .reports()
            .into_iter()
            .find(|(written, _)| *written == part)?;
        let mut values = list.walk().filter(|one| one.tag == tag && !one.is_masked());
        let value = if part == Part::Completion {
            values.last()
        } else {
            values.next()
        };
        value
            .map(|element| &element.value[..])
            .filter(|value| !value.is_empty())
    }

    fn check_reported_bits(&mut self, part: Part) {
        let place = self.commands.latest().followed_by("").in_report();
        // If the TVR is not the one that the card was sent, `report` says so.
        let objections = &self.payment.facts.agreement.objections;
        let differs = objections
            .iter()
            .any(|check| check.field == CheckField::Reported(part, Tag::TVR));
        if let Some(tvr) = self.reported(part, Tag::TVR).filter(|_| !differs) {
            self.tvr.check(tvr, &place, self.findings);
        }
        if let Some(tsi) = self.reported(part, Tag::TSI) {
            self.tsi.check(tsi, &place, self.findings);
        }
    }

    fn check_response_code(&mut self, part: Part, codes: &[Vec<u8>]) {
        let reported = self
            .reported(part, Tag::RESPONSE_CODE)
            .filter(|code| *code != [0, 0]);
        let Some(code) =
            reported.filter(|code| !codes.is_empty() && !codes.iter().any(|right| right == code))
        else {
            return;
        };
        let words = |code: &[u8]| {
            format!(
                "the response code {}",
                code.get(..2).unwrap_or(code).escape_ascii()
            )
        };
        let expected = join(codes.iter().map(|code| words(code)), " or ");
        let requirement = Clause::ResponseCode
            .because("that is the issuer's code, or else the terminal's own for its decision");
        let found = self.commands.latest().followed_by(words(code)).in_report();
        self.findings
            .fail(EmvCheck::Decision, &requirement, expected, found);
    }

    fn reported_end(&self) -> Option<PaymentEnd> {
        match self.payment.facts.outcome_status.as_ref().ok()? {
            OutcomeStatus::Approved => Some(PaymentEnd::Approved),
            OutcomeStatus::Declined => Some(PaymentEnd::Declined),
            OutcomeStatus::OnlineRequest => Some(PaymentEnd::OnlineRequest),
            OutcomeStatus::Undefined | OutcomeStatus::NotApplicable => None,
            _ => Some(PaymentEnd::Terminated),
        }
    }

    fn check_outcome(&mut self, ending: Option<Ending>) {
        let Some(end) = self.reported_end() else {
            match &self.payment.facts.outcome_status {
                Err(NoValue::Unknowable(reason)) => self
                    .findings
                    .leave_unchecked(EmvCheck::Outcome, reason.clone()),
                _ => self.findings.leave_out(
                    EmvCheck::Outcome,
                    "it needs the terminal to write outcome_status",
                ),
            }
            return;
        };
        let cryptograms = self.cryptograms();
        let last = cryptograms.last().copied().unwrap_or(self.commands.last());
        let found = last.followed_by(end.name());
        let Some(mut ending) = ending else {
            // Whatever else has happened, only a TC approves a payment.
            if end == PaymentEnd::Approved
                && last.exchange.given_cryptogram_type() != Some(CryptogramType::Tc)
            {
                let requirement = Clause::Completion.because("the card gave no TC");
                self.findings
                    .fail(EmvCheck::Outcome, &requirement, "no approval", found);
            }
            return;
        };
        if self.may_end && ending.has_decision() {
            ending.allowed.push(PaymentEnd::Terminated);
        }
        let holds = ending.allowed.contains(&end);
        self.findings.judge(
            EmvCheck::Outcome,
            &ending.requirement,
            join(&ending.allowed, " or "),
            found,
            holds,
        );
    }

    /// Returns the GENERATE AC commands since the last GET PROCESSING OPTIONS of the tap.
    fn cryptograms(&self) -> Vec<&'a SentCommand<'a>> {
        let all = self.commands.all();
        let start = all
            .iter()
            .rposition(|command| command.is(Instruction::GetProcessingOptions));
        let since = all[start.unwrap_or(0)..].iter();
        since
            .filter(|command| command.is(Instruction::GenerateAc))
            .collect()
    }

    /// A doubt counts only for a transaction that was completed. Otherwise the card's own bad data
    /// may be what cannot be read.
    fn check_agreement(&mut self, is_complete: bool, is_ended: bool) {
        let agreement = &self.payment.facts.agreement;
        let cryptograms = self.cryptograms();
        let requirement = Clause::Messages
            .because("that is the value that passed between the terminal and the card");
        let place = |part| {
            let is_first =
                part == Part::Authorization && !self.payment.facts.authorization_is_final();
            let cryptogram = if is_first {
                cryptograms.first()
            } else {
                cryptograms.last()
            };
            cryptogram.copied().unwrap_or(self.commands.last())
        };
        for objection in agreement
            .objections
            .iter()
            .filter(|check| check.has_failed())
        {
            let CheckField::Reported(part, tag) = objection.field else {
                continue;
            };
            // A terminal that refuses the card's answer may keep the values of an earlier one.
            let is_last = cryptograms
                .last()
                .is_some_and(|last| last.number == place(part).number);
            let is_of_refused_answer = is_ended && is_last && CRYPTOGRAM_ANSWER.contains(&tag);
            if !is_of_refused_answer && !self.findings.has_failed(EmvCheck::Dol(Some(tag))) {
                let found =
                    place(part).followed_by(format!("{} = {}", objection.field, objection.found()));
                let expected = format!("{} = {}", objection.field, objection.expected);
                self.findings
                    .fail(EmvCheck::Report, &requirement, expected, found);
            }
        }
        let doubt = agreement
            .objections
            .iter()
            .find_map(Check::unchecked_reason);
        match doubt {
            Some(reason) if is_complete => self
                .findings
                .leave_unchecked(EmvCheck::Report, reason.clone()),
            _ if agreement.equal > 0 => {
                let words = "the values of the exchanges";
                let requirement =
                    Clause::Messages.because("a report has the data of its transaction");
                let found = place(Part::Completion).followed_by(words);
                self.findings
                    .judge(EmvCheck::Report, &requirement, words, found, true);
            }
            _ if is_complete => self
                .findings
                .leave_out(EmvCheck::Report, "it needs the terminal to report its data"),
            _ => {}
        }
    }
}
