//! What the terminal reports of a transaction: Book 4, section 12.1.

use super::{
    clause::Clause,
    commands::SentCommand,
    completion::{Ending, PaymentEnd},
    findings::{Findings, Found},
    transaction::ContactTransaction,
};
use crate::{
    emv::{List, Tag, TsiBit},
    judge::facts::payment_facts::Facts,
    model::{Check, CheckField, EmvCheck, Part},
    text::join,
};

const CRYPTOGRAM_ANSWER: [Tag; 4] = [
    Tag::CRYPTOGRAM_INFORMATION,
    Tag::ATC,
    Tag::CRYPTOGRAM,
    Tag::ISSUER_APPLICATION_DATA,
];

impl<'a> ContactTransaction<'a, '_> {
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
        let has_stopped = self.commands.peek().is_none() && !self.has_waited_for_issuer();
        if self.payment.facts.authorization_is_final() || (has_stopped && self.is_given_up()) {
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

    pub fn check_final_report(&mut self, ending: &Ending) {
        let has_one_cryptogram = self.cryptograms().len() == 1;
        let mut parts = vec![Part::Completion];
        if has_one_cryptogram || self.payment.facts.authorization_is_final() {
            parts.insert(0, Part::Authorization);
        }
        let is_given_up = self.is_given_up();
        for part in parts.into_iter().filter(|_| !is_given_up) {
            self.check_reported_bits(part);
            self.check_response_code(part, &ending.codes);
        }
        if self.payment.facts.outside.is_some() {
            self.tvr.demand_set_bits_shown(self.findings);
        }
        self.tvr.leave_out_unshown(self.findings);
        self.tsi.leave_out_unshown(self.findings);
    }

    /// Whether the terminal has ended the transaction for a cause that allows that.
    fn is_given_up(&self) -> bool {
        self.may_end && self.reported_end() == Some(PaymentEnd::Terminated)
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

    pub fn check_agreement(&mut self, is_complete: bool, is_ended: bool) {
        let cryptograms = self.cryptograms();
        let reported = ReportedTransaction {
            cryptograms: &cryptograms,
            last_command: self.commands.last(),
            is_complete,
            is_ended,
        };
        reported.check_agreement(self.payment.facts, self.findings);
    }
}

/// The transaction that the terminal's report is about.
pub struct ReportedTransaction<'a> {
    /// The commands that asked for a cryptogram.
    pub cryptograms: &'a [&'a SentCommand<'a>],
    pub last_command: &'a SentCommand<'a>,
    /// Whether the terminal had to reach a decision.
    pub is_complete: bool,
    /// Whether it had to end the transaction without one.
    pub is_ended: bool,
}

impl ReportedTransaction<'_> {
    /// A doubt counts only for a transaction that was completed. Otherwise the card's own bad data
    /// may be what cannot be read.
    pub fn check_agreement(self, facts: &Facts, findings: &mut Findings) {
        let Self {
            cryptograms,
            last_command,
            is_complete,
            is_ended,
        } = self;
        let agreement = &facts.agreement;
        let requirement = Clause::Messages
            .because("that is the value that passed between the terminal and the card");
        let place = |part| {
            let is_first = part == Part::Authorization && !facts.authorization_is_final();
            let cryptogram = if is_first {
                cryptograms.first()
            } else {
                cryptograms.last()
            };
            cryptogram.copied().unwrap_or(last_command)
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
            // If it then writes only one part, that may have what it sent last.
            let last_sent = cryptograms.last().and_then(|last| last.sent(tag));
            let is_of_last_request = is_ended
                && !facts.written_parts.contains(&Part::Completion)
                && last_sent.is_some_and(|sent| Some(sent.hex()) == objection.actual);
            let is_allowed = is_of_refused_answer || is_of_last_request;
            if !is_allowed && !findings.has_failed(EmvCheck::Dol(Some(tag))) {
                let reported = format!("{} = {}", objection.field, objection.found());
                // A value that differs in each payment is only noted, so that a waiver can name the
                // failure, and the next one is the same.
                let found = if tag.is_volatile() && objection.actual.is_some() {
                    Found {
                        note: Some(reported),
                        ..place(part).followed_by(format!("another {}", objection.field))
                    }
                } else {
                    place(part).followed_by(reported)
                };
                let expected = format!("{} = {}", objection.field, objection.expected);
                findings.fail(EmvCheck::Report, &requirement, expected, found);
            }
        }
        let doubt = agreement
            .objections
            .iter()
            .find_map(Check::unchecked_reason);
        match doubt {
            Some(reason) if is_complete => {
                findings.leave_unchecked(EmvCheck::Report, reason.clone())
            }
            _ if agreement.equal > 0 => {
                let words = "the values of the exchanges";
                let requirement =
                    Clause::Messages.because("a report has the data of its transaction");
                let found = place(Part::Completion).followed_by(words);
                findings.judge(EmvCheck::Report, &requirement, words, found, true);
            }
            _ if is_complete => {
                findings.leave_out(EmvCheck::Report, "it needs the terminal to report its data")
            }
            _ => {}
        }
    }
}
