//! The card's applications, its directory of them, and SELECT.

use super::{
    Reply, ResolvedCard,
    application::{CardApplication, record_address},
    tags::{FCI_DISCRETIONARY, PREFERRED_NAME},
};
use crate::{
    emv::{
        Interface, Tag,
        apdu::{Apdu, Instruction, StatusWord},
        tlv,
    },
    model::SelectedKind,
};

pub const DIRECTORY_SFI: u8 = 1;

/// SELECT's P1, and its two values of P2.
const BY_NAME: u8 = 0x04;
const FIRST_OCCURRENCE: u8 = 0x00;
const NEXT_OCCURRENCE: u8 = 0x02;

pub struct Applications {
    pub all: Vec<CardApplication>,
    directory: Option<Interface>,
    selection: SelectedFile,
}

#[derive(Clone, Copy)]
enum SelectedFile {
    Nothing,
    Directory,
    Application(usize),
}

impl Applications {
    pub fn new(card: &ResolvedCard, all: Vec<CardApplication>) -> Self {
        Self {
            all,
            directory: card.has_directory().then_some(card.interface()),
            selection: SelectedFile::Nothing,
        }
    }

    pub fn selected(&self) -> Option<usize> {
        if let SelectedFile::Application(index) = self.selection {
            Some(index)
        } else {
            None
        }
    }

    pub fn selected_kind(&self) -> Option<SelectedKind> {
        match self.selection {
            SelectedFile::Nothing => None,
            SelectedFile::Directory => Some(SelectedKind::Directory),
            SelectedFile::Application(_) => Some(SelectedKind::Application),
        }
    }

    pub fn deselect(&mut self) {
        for application in &mut self.all {
            application.end_transaction();
        }
        self.selection = SelectedFile::Nothing;
    }

    /// Makes each application count on from the one with its AID among `earlier`.
    pub fn count_on_from(&mut self, earlier: &Self) {
        for application in &mut self.all {
            let is_same = |other: &&CardApplication| other.layout.aid() == application.layout.aid();
            if let Some(same) = earlier.all.iter().find(is_same) {
                application.state.atc = application.state.atc.max(same.state.atc);
            }
        }
    }

    pub fn execute(&mut self, command: &[u8]) -> Reply {
        self.try_execute(command).unwrap_or_else(Reply::from)
    }

    fn try_execute(&mut self, command: &[u8]) -> Result<Reply, StatusWord> {
        let apdu = Apdu::parse(command).ok_or(StatusWord::WRONG_LENGTH)?;
        let instruction = Instruction::of(command);
        let is_emv_class = matches!(apdu.cla, 0x00 | 0x80 | 0x84);
        if instruction == Instruction::Unknown && is_emv_class {
            return Err(StatusWord::UNKNOWN_INSTRUCTION);
        }
        if instruction.header() != Some([apdu.cla, apdu.ins]) {
            return Err(StatusWord::UNKNOWN_CLASS);
        }
        if instruction == Instruction::Select {
            return self.select(apdu);
        }
        match self.selection {
            SelectedFile::Application(index) => self.all[index].execute(instruction, apdu),
            SelectedFile::Directory if instruction == Instruction::ReadRecord => {
                self.read_directory(apdu)
            }
            _ => Err(StatusWord::CONDITIONS_NOT_SATISFIED),
        }
    }

    fn select(&mut self, apdu: Apdu<'_>) -> Result<Reply, StatusWord> {
        if self.all.iter().any(|one| one.state.has_blocked_card) {
            return Err(StatusWord::NOT_SUPPORTED);
        }
        let name = apdu.data;
        if !(1..=16).contains(&name.len()) {
            return Err(StatusWord::WRONG_LENGTH);
        }
        let first_candidate = match (apdu.p1, apdu.p2) {
            (BY_NAME, FIRST_OCCURRENCE) => 0,
            (BY_NAME, NEXT_OCCURRENCE) => self.selected().map_or(0, |index| index + 1),
            _ => return Err(StatusWord::WRONG_PARAMETERS),
        };
        if let Some(interface) = self.directory
            && interface.directory_name() == name
        {
            self.deselect();
            self.selection = SelectedFile::Directory;
            return Ok(Reply::success(&self.directory_fci(interface)));
        }
        let index = (first_candidate..self.all.len())
            .find(|index| has_name(&self.all[*index], name))
            .ok_or(StatusWord::FILE_NOT_FOUND)?;
        self.deselect();
        self.selection = SelectedFile::Application(index);
        let application = &self.all[index];
        let status = if application.state.is_blocked {
            StatusWord::APPLICATION_BLOCKED
        } else {
            StatusWord::SUCCESS
        };
        Ok(Reply::new(&application.layout.fci(), status))
    }

    /// A PSE names the file that holds its entries. A PPSE holds them itself.
    fn directory_fci(&self, interface: Interface) -> Vec<u8> {
        let proprietary = match interface {
            Interface::Contact => tlv::encode([(Tag::DIRECTORY_FILE, [DIRECTORY_SFI])]),
            Interface::Contactless => {
                let extra = [Tag::KERNEL_ID, Tag::EXTENDED_SELECTION];
                let entries = self.all.iter().flat_map(|one| entry(one, &extra));
                tlv::encode([(FCI_DISCRETIONARY, Vec::from_iter(entries))])
            }
        };
        let content = tlv::encode([
            (Tag::DEDICATED_FILE_NAME, interface.directory_name()),
            (Tag::FCI_PROPRIETARY, &proprietary),
        ]);
        tlv::encode([(Tag::FCI, content)])
    }

    fn read_directory(&self, apdu: Apdu<'_>) -> Result<Reply, StatusWord> {
        let address = record_address(apdu)?;
        if address.sfi != DIRECTORY_SFI || self.directory != Some(Interface::Contact) {
            return Err(StatusWord::FILE_NOT_FOUND);
        }
        let index = usize::from(address.number) - 1;
        let application = self.all.get(index).ok_or(StatusWord::RECORD_NOT_FOUND)?;
        let record = tlv::encode([(Tag::RECORD, entry(application, &[PREFERRED_NAME]))]);
        Ok(Reply::success(&record))
    }
}

/// The name may be the start of the AID, or the AID with its extended selection after it.
fn has_name(application: &CardApplication, name: &[u8]) -> bool {
    let layout = &application.layout;
    let extension = layout.application.tag(Tag::EXTENDED_SELECTION);
    layout.aid().starts_with(name)
        || extension.is_some_and(|extension| name == [layout.aid(), extension].concat())
}

/// `extra` has the tags in which the entries of a PSE and a PPSE differ.
fn entry(application: &CardApplication, extra: &[Tag]) -> Vec<u8> {
    let tags = [&[Tag::AID, Tag::LABEL, Tag::PRIORITY], extra].concat();
    let elements = application.layout.elements(&tags);
    tlv::encode([(Tag::DIRECTORY_ENTRY, elements)])
}
