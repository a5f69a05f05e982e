//! Sorts a payment's exchanges by the directory or the application that they were with.

use super::ImportNotes;
use crate::{
    emv::{
        Hex, Interface, List, Tag,
        apdu::{Dol, Exchange, Instruction, StatusWord},
        tlv,
    },
    text::plural,
};

pub struct SeenCard<'a> {
    /// In the order of the directory, and then of their selection.
    pub applications: Vec<SeenApplication<'a>>,
    /// Each exchange, with what was selected when the card got the command.
    pub exchanges: Vec<(SeenSelection, &'a Exchange)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SeenSelection {
    Nothing,
    Directory,
    Application(usize),
}

#[derive(Default)]
pub struct SeenApplication<'a> {
    pub name: Vec<u8>,
    /// Its entry in the directory.
    pub entry: Option<&'a List>,
    /// The SELECT to which it gave its FCI.
    pub select: Option<&'a Exchange>,
    /// The other commands while it was selected.
    pub exchanges: Vec<&'a Exchange>,
}

impl<'a> SeenCard<'a> {
    pub fn of(exchanges: &'a [Exchange]) -> Self {
        let mut card = Self {
            applications: Vec::new(),
            exchanges: Vec::new(),
        };
        let mut selection = SeenSelection::Nothing;
        for exchange in exchanges {
            card.exchanges.push((selection, exchange));
            if exchange.instruction == Instruction::Select {
                selection = card.select(exchange).unwrap_or(selection);
            }
            match selection {
                SeenSelection::Directory => card.add_entries(&exchange.elements),
                SeenSelection::Application(index)
                    if exchange.instruction != Instruction::Select =>
                {
                    card.applications[index].exchanges.push(exchange);
                }
                _ => {}
            }
        }
        card
    }

    /// Returns `None` if the terminal did not ask for it.
    pub fn has_directory(&self, interface: Interface) -> Option<bool> {
        let mut exchanges = self.exchanges.iter().map(|(_, exchange)| exchange);
        let select = exchanges.find(|one| one.selected_directory() == Some(interface))?;
        Some(select.status() != Some(StatusWord::FILE_NOT_FOUND))
    }

    /// Returns `None` if the card has selected nothing new.
    fn select(&mut self, select: &'a Exchange) -> Option<SeenSelection> {
        let is_blocked = select.status() == Some(StatusWord::APPLICATION_BLOCKED);
        if select.selected_directory().is_some() {
            return select.has_succeeded().then_some(SeenSelection::Directory);
        }
        if !select.has_succeeded() && !is_blocked && select.elements.is_empty() {
            return None;
        }
        let asked = select.data().parse::<Hex>().unwrap_or_default();
        let given = select.elements.find(Tag::DEDICATED_FILE_NAME);
        let extended = self.applications.iter().find(|one| {
            let extension = one
                .entry
                .and_then(|entry| entry.find(Tag::EXTENDED_SELECTION));
            extension.is_some_and(|extension| *asked == [&one.name[..], &extension.value].concat())
        });
        let name = match (extended, given) {
            (Some(application), _) => application.name.clone(),
            (None, Some(given)) if given.value.starts_with(&asked) => given.value.to_vec(),
            (None, _) => asked.0,
        };
        let index = self.index_of(&name)?;
        self.applications[index].select.get_or_insert(select);
        Some(SeenSelection::Application(index))
    }

    fn add_entries(&mut self, response: &'a List) {
        for entry in response
            .walk()
            .filter(|one| one.tag == Tag::DIRECTORY_ENTRY)
        {
            let name = entry.children.find(Tag::AID);
            if let Some(index) = name.and_then(|name| self.index_of(&name.value)) {
                self.applications[index]
                    .entry
                    .get_or_insert(&entry.children);
            }
        }
    }

    /// Adds the application if it is new. Returns `None` if none can have this name.
    fn index_of(&mut self, name: &[u8]) -> Option<usize> {
        if !Tag::AID_BYTES.contains(&name.len()) {
            return None;
        }
        let known = self.applications.iter().position(|one| one.name == name);
        Some(known.unwrap_or_else(|| {
            self.applications.push(SeenApplication {
                name: name.to_vec(),
                ..SeenApplication::default()
            });
            self.applications.len() - 1
        }))
    }
}

impl<'a> SeenApplication<'a> {
    /// Returns the exchanges of this kind in which the card answered with success.
    pub fn answered(&self, instruction: Instruction) -> impl Iterator<Item = &'a Exchange> {
        let exchanges = self.exchanges.iter().copied();
        exchanges.filter(move |one| one.instruction == instruction && one.has_succeeded())
    }

    /// Returns the GET PROCESSING OPTIONS with which a transaction started.
    pub fn start(&self) -> Option<&'a Exchange> {
        let mut starts = self.answered(Instruction::GetProcessingOptions);
        starts.find(|one| one.elements.find(Tag::AIP).is_some())
    }
}

/// Leaves out the commands whose bytes the log does not have. Only an answer to GET PROCESSING
/// OPTIONS says what it answers, since nothing else that follows a SELECT has the AIP.
pub fn with_known_commands(exchanges: &[&Exchange], notes: &mut ImportNotes) -> Vec<Exchange> {
    let mut known: Vec<Exchange> = Vec::new();
    let mut left_out = 0;
    for &exchange in exchanges {
        if !exchange.command.is_empty() {
            known.push(exchange.clone());
            continue;
        }
        let select = known
            .last()
            .filter(|last| last.instruction == Instruction::Select);
        let start =
            select.map(|select| Exchange::new(start_after(select), exchange.response.clone()));
        match start.filter(|start| start.elements.find(Tag::AIP).is_some()) {
            Some(start) => known.push(start),
            None => left_out += 1,
        }
    }
    if left_out > 0 {
        let commands = plural(left_out, "command");
        notes.not_shown(format!(
            "the bytes of {commands}; those answers are left out"
        ));
    }
    known
}

/// Returns GET PROCESSING OPTIONS, with zeros for what the FCI asks for.
fn start_after(select: &Exchange) -> String {
    let pdol = select.elements.find(Tag::PDOL);
    let pdol = pdol.and_then(|pdol| Dol::parse(&pdol.value));
    let data = tlv::encode([(
        Tag::COMMAND_TEMPLATE,
        vec![0; pdol.unwrap_or_default().length()],
    )]);
    format!("80A80000{:02X}{}00", data.len() as u8, Hex(data))
}
