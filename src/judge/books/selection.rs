//! Application selection: Book 1, section 12.

use super::{
    card_data::{BadResponse, only_object, value_in},
    clause::Clause,
    commands::SentCommand,
    fci::{Fci, selected_by},
    terminal::is_match,
    transaction::{ContactTransaction, Stop},
};
use crate::{
    emv::{
        Interface, List, Tag,
        apdu::{Instruction, StatusWord},
    },
    model::{Capabilities, Emv, EmvCheck},
    text::join,
};

const NEXT_OCCURRENCE: u8 = 2;

/// An application that both the card and the terminal have.
pub struct CandidateApplication {
    name: Vec<u8>,
    /// The application priority indicator, or zero if there is none.
    indicator: u8,
}

impl CandidateApplication {
    fn new(name: &[u8], list: &List) -> Result<Self, Stop> {
        // Terminals differ in whether an empty one is absent, or an error of form.
        let indicator = match list.find(Tag::PRIORITY).map(|one| &one.value[..]) {
            None => 0,
            Some([indicator]) => *indicator,
            Some(_) => return Err(Stop::Open("a priority has a wrong length".to_owned())),
        };
        Ok(Self {
            name: name.to_vec(),
            indicator,
        })
    }

    fn needs_confirmation(&self) -> bool {
        self.indicator & 0x80 != 0
    }

    /// 1 is the highest.
    fn priority(&self) -> Option<u8> {
        Some(self.indicator & 0x0F).filter(|priority| *priority != 0)
    }
}

impl<'a> ContactTransaction<'a, '_> {
    /// Section 12.3. A terminal need not use the directory.
    pub fn build_candidates(&mut self, listed: &[&Emv]) -> Result<Vec<CandidateApplication>, Stop> {
        let is_for_directory = |command: &SentCommand<'_>| {
            command.is(Instruction::Select) && command.data() == Interface::Contact.directory_name()
        };
        let before_start = self.commands.before(&[Instruction::GetProcessingOptions]);
        let is_listed =
            |command: &&SentCommand<'_>| listed.iter().any(|emv| *emv.aid == *command.data());
        let first = before_start
            .iter()
            .find(|one| is_for_directory(one) || is_listed(one));
        if let Some(select) = first.filter(|command| is_for_directory(command)) {
            self.take(select);
            let candidates = self.read_directory(select, listed)?;
            if !candidates.is_empty() {
                return Ok(candidates);
            }
        }
        self.try_each_aid(listed)
    }

    /// Section 12.3.2. Returns no candidates if the terminal must go on to its list of AIDs.
    fn read_directory(
        &mut self,
        select: &SentCommand<'_>,
        listed: &[&Emv],
    ) -> Result<Vec<CandidateApplication>, Stop> {
        if matches!(select.status, None | Some(StatusWord::NOT_SUPPORTED)) {
            return Err(Stop::EndsAtOnce(
                Clause::Directory.because(select.answer_in_words()),
            ));
        }
        let fci = Fci::of_contact(select)?.filter(|_| select.has_succeeded());
        let file = fci
            .as_ref()
            .and_then(|fci| value_in(&fci.proprietary.children, Tag::DIRECTORY_FILE));
        let Some(&[file @ 1..=10]) = file else {
            return Ok(Vec::new());
        };
        let mut candidates = Vec::new();
        let mut has_bad_entry = false;
        for number in 1..=u8::MAX {
            let facts = "the directory is read until the card answers 6A83";
            let read = match self.read_record(file, number, Clause::Directory.because(facts)) {
                Err(Stop::NotSent(..)) if has_bad_entry => return Ok(Vec::new()),
                Err(Stop::NotSent(_, expected, requirement)) => {
                    return Err(Stop::NotSent(EmvCheck::Selection, expected, requirement));
                }
                other => other?,
            };
            let record = match (read.status, only_object(&read.response)) {
                (None, _) => return Err(Stop::after_error(read)),
                (Some(StatusWord::RECORD_NOT_FOUND), _) => break,
                (Some(StatusWord::SUCCESS), Ok(record)) if record.tag == Tag::RECORD => record,
                (Some(StatusWord::SUCCESS), Err(BadResponse::Disputed)) => {
                    return Err(Stop::Open("the directory has filler".to_owned()));
                }
                _ => return Ok(Vec::new()),
            };
            let entries = record.children.elements.iter();
            for entry in entries.filter(|entry| entry.tag == Tag::DIRECTORY_ENTRY) {
                let name = value_in(&entry.children, Tag::AID);
                let priority = entry.children.find(Tag::PRIORITY);
                has_bad_entry |= name.is_none_or(|name| !Tag::AID_BYTES.contains(&name.len()))
                    || value_in(&entry.children, Tag::LABEL).is_none()
                    || priority.is_some_and(|priority| priority.value.len() != 1);
                if let Some(name) = name.filter(|name| listed.iter().any(|emv| is_match(emv, name)))
                {
                    candidates.push(CandidateApplication::new(name, &entry.children)?);
                }
            }
        }
        // A terminal may take an incomplete or malformed entry for an error, or pass over that.
        if has_bad_entry && self.selects_each_aid(listed) {
            candidates.clear();
        }
        Ok(candidates)
    }

    fn selects_each_aid(&self, listed: &[&Emv]) -> bool {
        let sent = self.commands.before(&[Instruction::GetProcessingOptions]);
        listed
            .iter()
            .all(|emv| sent.iter().any(|command| *emv.aid == *command.data()))
    }

    /// Section 12.3.3. The terminal may try its AIDs in any order, and others between them.
    fn try_each_aid(&mut self, listed: &[&Emv]) -> Result<Vec<CandidateApplication>, Stop> {
        let mut untried = listed.to_vec();
        let mut candidates = Vec::new();
        while let Some(next) = untried.first() {
            let Some(select) = self.take_if(is_for_selection) else {
                let expected = format!("SELECT {}", next.aid);
                let requirement = Clause::ListOfAids.because("that AID is in the terminal's list");
                return Err(Stop::NotSent(EmvCheck::Selection, expected, requirement));
            };
            let is_first = untried.len() == listed.len();
            let aid = select.data();
            if select.status.is_none() {
                return Err(Stop::after_error(select));
            }
            if !untried.iter().any(|emv| *emv.aid == *aid) {
                continue;
            }
            untried.retain(|emv| *emv.aid != *aid);
            // The steps of the section make 6A81 final only for the first AID.
            if select.status == Some(StatusWord::NOT_SUPPORTED) {
                if is_first {
                    let requirement = Clause::ListOfAids.because(select.answer_in_words());
                    return Err(Stop::EndsAtOnce(requirement));
                }
                self.may_end = true;
            }
            self.take_occurrences(select, listed, &mut candidates)?;
        }
        Ok(candidates)
    }

    /// Adds each application that the card has for one AID.
    fn take_occurrences(
        &mut self,
        mut select: &'a SentCommand<'a>,
        listed: &[&Emv],
        candidates: &mut Vec<CandidateApplication>,
    ) -> Result<(), Stop> {
        let aid = select.data();
        loop {
            let is_blocked = select.status == Some(StatusWord::APPLICATION_BLOCKED);
            let fci = Fci::of_contact(select)?.filter(|_| select.has_succeeded() || is_blocked);
            let is_matched = |fci: &Fci| {
                listed
                    .iter()
                    .any(|emv| *emv.aid == *aid && is_match(emv, &fci.name))
            };
            let fci = fci.filter(is_matched);
            if let Some(fci) = fci.as_ref().filter(|_| !is_blocked) {
                candidates.retain(|known| known.name != fci.name);
                candidates.push(CandidateApplication::new(
                    &fci.name,
                    &fci.proprietary.children,
                )?);
            }
            let is_next = |command: &SentCommand<'_>| {
                command.is(Instruction::Select)
                    && command.parameters()[1] == NEXT_OCCURRENCE
                    && command.data() == aid
            };
            match self.take_if(is_next) {
                Some(next) => select = next,
                None if fci.is_some_and(|fci| fci.name != aid) => {
                    let expected = format!("SELECT {}, next", hex::encode_upper(aid));
                    let facts = "the card's name is longer than the AID, which may match in part";
                    let requirement = Clause::ListOfAids.because(facts);
                    return Err(Stop::NotSent(EmvCheck::Selection, expected, requirement));
                }
                None => return Ok(()),
            }
        }
    }

    /// Takes the commands up to GET PROCESSING OPTIONS, and returns the last SELECT. A candidate
    /// that cannot be selected is removed.
    pub fn take_final_selects(
        &mut self,
        candidates: &mut Vec<CandidateApplication>,
    ) -> Result<Option<&'a SentCommand<'a>>, Stop> {
        let mut last = self.commands.latest();
        while let Some(command) = self.take_if(is_for_selection) {
            if command.status.is_none() {
                return Err(Stop::after_error(command));
            }
            if command.is(Instruction::Select) {
                let is_final = command.parameters()[1] != NEXT_OCCURRENCE;
                if is_final && selected_by(command)?.is_none() {
                    candidates.retain(|candidate| candidate.name != command.data());
                }
                last = command;
            }
        }
        Ok(Some(last).filter(|command| command.is(Instruction::Select)))
    }

    /// Section 12.4, for a terminal that starts no transaction.
    pub fn without_application(&mut self, candidates: &[CandidateApplication]) -> Stop {
        let automatic = Vec::from_iter(candidates.iter().filter(|one| !one.needs_confirmation()));
        if automatic.is_empty() {
            let facts = "no application is left that the terminal may select by itself";
            return Stop::EndsWithoutCryptogram(Clause::FinalSelection.because(facts));
        }
        // A cardholder who is asked may refuse.
        let cardholder = self.cardholder();
        let cancels = cardholder.is_some_and(|cardholder| cardholder.cancel);
        self.may_end |= (candidates.len() > 1 || cancels) && !self.lacks_cardholder_selection();
        let expected = format!("a transaction with {}", self.names(&automatic));
        let requirement = Clause::FinalSelection.because("the card and the terminal both have it");
        Stop::NotSent(EmvCheck::Selection, expected, requirement)
    }

    /// Section 12.4. Removes the application from the candidates, since it is not selected twice.
    pub fn check_choice(
        &mut self,
        select: &SentCommand<'_>,
        candidates: &mut Vec<CandidateApplication>,
    ) -> Result<(), Stop> {
        let automatic = Vec::from_iter(candidates.iter().filter(|one| !one.needs_confirmation()));
        let highest = automatic.iter().filter_map(|one| one.priority()).min();
        // The books do not rank an application without a priority.
        let is_best =
            |one: &&CandidateApplication| one.priority().is_none() || one.priority() == highest;
        let best = Vec::from_iter(automatic.into_iter().filter(is_best));
        let is_among =
            |some: &[&CandidateApplication]| some.iter().any(|one| one.name == select.data());

        let may_be_chosen = !self.lacks_cardholder_selection() && !is_among(&best);
        let cardholder = self.cardholder();
        let choice = cardholder.and_then(|cardholder| cardholder.choose.as_deref());
        let chosen = candidates.iter().find(|one| Some(&one.name[..]) == choice);
        let (allowed, facts) = if let Some(chosen) = chosen.filter(|_| may_be_chosen) {
            (vec![chosen], "the cardholder chose it")
        } else if may_be_chosen {
            (
                Vec::from_iter(candidates.iter()),
                "the card and the terminal both have it",
            )
        } else {
            (
                best,
                "it is the first of the applications that the card and the terminal both have",
            )
        };
        let is_usable = selected_by(select)?.is_some();
        let holds = is_usable && is_among(&allowed);
        if holds && may_be_chosen && chosen.is_none() {
            let why = "a cardholder may have chosen; it needs `ics_not: [cardholder-selection]`";
            self.findings.leave_out(EmvCheck::Selection, why);
        }
        let mut actual = self.payment.masker.value(Tag::AID, select.exchange.data());
        if !is_usable {
            actual += ", which the card did not select by that name";
        }
        let (expected, facts) = if allowed.is_empty() {
            (
                "no application".to_owned(),
                "none is left that the terminal may select",
            )
        } else {
            (self.names(&allowed), facts)
        };
        let requirement = Clause::FinalSelection.because(facts);
        self.findings.judge(
            EmvCheck::Selection,
            &requirement,
            expected,
            select.showing(actual),
            holds,
        );
        candidates.retain(|candidate| candidate.name != select.data());
        if is_usable { Ok(()) } else { Err(Stop::Lost) }
    }

    fn lacks_cardholder_selection(&self) -> bool {
        Capabilities(self.payment.circumstances.ics_not).has("cardholder-selection")
    }

    fn names(&self, candidates: &[&CandidateApplication]) -> String {
        let masked = |one: &&CandidateApplication| {
            self.payment
                .masker
                .value(Tag::AID, &hex::encode_upper(&one.name))
        };
        join(candidates.iter().map(masked), " or ")
    }
}

fn is_for_selection(command: &SentCommand<'_>) -> bool {
    command.is(Instruction::Select) || command.is(Instruction::ReadRecord)
}
