//! Completion, and the outcome that follows from it: Book 3, section 10.11.

use super::{
    clause::{Clause, Requirement},
    commands::SentCommand,
    transaction::{ContactTransaction, Stop},
};
use crate::{
    emv::{
        apdu::{CryptogramType, Instruction},
        outcome::OutcomeStatus,
    },
    judge::NoValue,
    model::EmvCheck,
    text::{join, named_enum},
};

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
    pub codes: Vec<Vec<u8>>,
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

    pub fn has_decision(&self) -> bool {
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

    pub fn reported_end(&self) -> Option<PaymentEnd> {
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
    pub fn cryptograms(&self) -> Vec<&'a SentCommand<'a>> {
        let all = self.commands.all();
        let start = all
            .iter()
            .rposition(|command| command.is(Instruction::GetProcessingOptions));
        let since = all[start.unwrap_or(0)..].iter();
        since
            .filter(|command| command.is(Instruction::GenerateAc))
            .collect()
    }
}
