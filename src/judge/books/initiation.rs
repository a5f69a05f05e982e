//! Initiate application processing: Book 3, section 10.1.

use super::{
    card_data::{BadResponse, CardData, only_object, value_in},
    clause::Clause,
    commands::SentCommand,
    dol::Moment,
    due_value::{DueValue, check_command_template},
    fci::{Fci, selected_by},
    terminal::{TerminalValues, is_match},
    transaction::{ContactTransaction, Stop},
};
use crate::{
    emv::{
        Tag, Tlv,
        apdu::{Instruction, StatusWord},
    },
    model::{Emv, EmvCheck, TechnologyType},
};

impl ContactTransaction<'_, '_> {
    /// An application that refuses to start sends the terminal back to its other candidates.
    pub fn select_and_initiate(&mut self, is_restart: bool) -> Result<(), Stop> {
        let listed = self
            .payment
            .circumstances
            .applications(TechnologyType::Contact, self.payment.trd);
        if listed.is_empty() {
            let why = "it needs the terminal's CONTACT applications in the configuration";
            self.findings.leave_out(EmvCheck::Selection, why);
        }
        let knows_candidates = !listed.is_empty() && !is_restart;
        let mut candidates = Vec::new();
        if knows_candidates {
            candidates = self.build_candidates(&listed)?;
        }
        loop {
            let select = self.take_final_selects(&mut candidates)?;
            let Some(start) = self.take_if(|next| next.is(Instruction::GetProcessingOptions))
            else {
                return Err(self.without_application(&candidates));
            };
            let Some(select) = select else {
                let requirement = Clause::FinalSelection.because("no application is selected");
                self.refuse(EmvCheck::Selection, &requirement, start);
                return Err(Stop::Lost);
            };
            if knows_candidates {
                self.check_choice(select, &mut candidates)?;
            }
            let fci = selected_by(select)?;
            let fci = fci.ok_or_else(|| Stop::Open("no application is selected".to_owned()))?;
            self.begin(&fci, &listed, start);
            self.check_processing_data(start)?;
            match start.status {
                Some(StatusWord::SUCCESS) => return self.take_processing_options(start),
                Some(StatusWord::CONDITIONS_NOT_SATISFIED) => {}
                _ => return Err(Stop::after_error(start)),
            }
        }
    }

    /// Forgets any earlier application, and takes the data and the settings of this one.
    fn begin(&mut self, fci: &Fci, listed: &[&Emv], start: &SentCommand<'_>) {
        let entries = Vec::from_iter(
            listed
                .iter()
                .copied()
                .filter(|emv| is_match(emv, &fci.name)),
        );
        let later = self.commands.before(&[Instruction::Select]);
        let cryptogram = later
            .iter()
            .find(|command| command.is(Instruction::GenerateAc));
        let commands = [Some(start), cryptogram].into_iter().flatten();
        let sent = commands.flat_map(|command| command.unmasked_fields(self.payment.masker));
        let reports = self.reports().into_iter().map(|(_, list)| list);
        self.terminal = TerminalValues::new(&entries, self.payment.trd, sent, reports);
        self.card = CardData::named(&fci.name);
        for element in fci.proprietary.children.walk() {
            self.card.add(element);
        }
        let name = DueValue::one(fci.name.clone(), "that is the selected application");
        self.learned = [(Tag::TERMINAL_AID, name)].into();
    }

    fn check_processing_data(&mut self, start: &SentCommand<'_>) -> Result<(), Stop> {
        let pdol = self.card.dol(Tag::PDOL)?.unwrap_or_default();
        let offset = check_command_template(start, self.findings).ok_or(Stop::Lost)?;
        self.check_dol(&pdol, start, offset, Moment::Start)
    }

    fn take_processing_options(&mut self, start: &SentCommand<'_>) -> Result<(), Stop> {
        let template = response_template(start, Clause::OptionsResponse)?;
        let given = match template.tag {
            Tag::RESPONSE_FORMAT_1 => &start.exchange.elements,
            _ => &template.children,
        };
        for (tag, name) in [(Tag::AIP, "AIP"), (Tag::AFL, "AFL")] {
            if value_in(given, tag).is_none() {
                let facts = format!("the answer to GET PROCESSING OPTIONS has no {name}");
                return Err(Stop::EndsWithoutCryptogram(
                    Clause::OptionsResponse.because(facts),
                ));
            }
        }
        for element in &given.elements {
            self.may_end |= self.card.has(element.tag);
            self.card.add(element);
        }
        self.card.fixed::<2>(Tag::AIP)?;
        Ok(())
    }
}

/// Returns a response in format 1 or 2. With any other, the transaction must end.
pub fn response_template(command: &SentCommand<'_>, clause: Clause) -> Result<Tlv, Stop> {
    let name = command.exchange.instruction;
    match only_object(&command.response) {
        Ok(template)
            if matches!(
                template.tag,
                Tag::RESPONSE_FORMAT_1 | Tag::RESPONSE_FORMAT_2
            ) =>
        {
            Ok(template)
        }
        Ok(_) | Err(BadResponse::Broken) => {
            let facts = format!("the answer to {name} is neither in format 1 nor in format 2");
            Err(Stop::EndsWithoutCryptogram(clause.because(facts)))
        }
        Err(BadResponse::Disputed) => Err(Stop::Open(format!("the answer to {name} has filler"))),
    }
}
