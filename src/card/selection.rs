//! The card's applications, its directory of them, and SELECT.

use super::{
    Reply,
    application::Application,
    layout::{FCI, FCI_DISCRETIONARY, FCI_PROPRIETARY, KERNEL_ID, LABEL, PREFERRED_NAME, PRIORITY},
};
use crate::{
    emv::{
        Tag,
        apdu::{Apdu, Instruction, StatusWord},
        tlv,
    },
    model::{Card, Interface},
};

const DIRECTORY_ENTRY: Tag = Tag::new(0x61);
const DIRECTORY_FILE: Tag = Tag::new(0x88);
const DIRECTORY_SFI: u8 = 1;

pub struct Applications {
    pub all: Vec<Application>,
    directory: Option<Interface>,
    selection: Selection,
}

#[derive(Clone, Copy)]
enum Selection {
    Nothing,
    Directory,
    Application(usize),
}

/// Returns the name of the PSE or the PPSE.
pub fn directory_name(interface: Interface) -> &'static [u8] {
    match interface {
        Interface::Contact => b"1PAY.SYS.DDF01",
        Interface::Contactless => b"2PAY.SYS.DDF01",
    }
}

impl Applications {
    pub fn new(card: &Card, all: Vec<Application>) -> Self {
        let directory =
            (card.directory != Some(false)).then(|| card.interface.unwrap_or(Interface::Contact));
        Self {
            all,
            directory,
            selection: Selection::Nothing,
        }
    }

    pub fn selected(&self) -> Option<usize> {
        if let Selection::Application(index) = self.selection {
            Some(index)
        } else {
            None
        }
    }

    pub fn deselect(&mut self) {
        self.all.iter_mut().for_each(Application::end_transaction);
        self.selection = Selection::Nothing;
    }

    pub fn execute(&mut self, command: &[u8]) -> Reply {
        let Some(apdu) = Apdu::parse(command) else {
            return StatusWord::WRONG_LENGTH.into();
        };
        let instruction = Instruction::of(command);
        let reply = match (instruction, instruction.header(), self.selection) {
            (_, None, _) if matches!(apdu.cla, 0x00 | 0x80 | 0x84) => {
                Err(StatusWord::UNKNOWN_INSTRUCTION)
            }
            (_, header, _) if header != Some([apdu.cla, apdu.ins]) => {
                Err(StatusWord::UNKNOWN_CLASS)
            }
            (Instruction::Select, ..) => self.select(apdu),
            (_, _, Selection::Application(index)) => self.all[index].execute(instruction, apdu),
            (Instruction::ReadRecord, _, Selection::Directory) => self.read_directory(apdu),
            _ => Err(StatusWord::CONDITIONS_NOT_SATISFIED),
        };
        reply.unwrap_or_else(Reply::from)
    }

    fn select(
        &mut self,
        Apdu {
            p1, p2, data: name, ..
        }: Apdu<'_>,
    ) -> Result<Reply, StatusWord> {
        let skipped = match (p1, p2) {
            _ if self
                .all
                .iter()
                .any(|application| application.state.has_blocked_card) =>
            {
                return Err(StatusWord::NOT_SUPPORTED);
            }
            _ if !(1..=16).contains(&name.len()) => return Err(StatusWord::WRONG_LENGTH),
            (0x04, 0x00) => 0,
            (0x04, 0x02) => self.selected().map_or(0, |index| index + 1),
            _ => return Err(StatusWord::WRONG_PARAMETERS),
        };
        if let Some(interface) = self
            .directory
            .filter(|interface| directory_name(*interface) == name)
        {
            self.deselect();
            self.selection = Selection::Directory;
            return Ok(Reply::new(
                &self.directory_fci(interface),
                StatusWord::SUCCESS,
            ));
        }
        let mut fitting = (skipped..self.all.len())
            .filter(|index| self.all[*index].layout.aid().starts_with(name));
        let index = fitting.next().ok_or(StatusWord::FILE_NOT_FOUND)?;
        self.deselect();
        self.selection = Selection::Application(index);
        let Application { layout, state, .. } = &self.all[index];
        Ok(Reply::new(
            &layout.fci(),
            if state.is_blocked {
                StatusWord::APPLICATION_BLOCKED
            } else {
                StatusWord::SUCCESS
            },
        ))
    }

    /// A PSE names the file that holds its entries. A PPSE holds them itself.
    fn directory_fci(&self, interface: Interface) -> Vec<u8> {
        let proprietary = match interface {
            Interface::Contact => (DIRECTORY_FILE, vec![DIRECTORY_SFI]),
            Interface::Contactless => (
                FCI_DISCRETIONARY,
                self.all
                    .iter()
                    .flat_map(|one| entry(one, KERNEL_ID))
                    .collect(),
            ),
        };
        let name = (Tag::DEDICATED_FILE_NAME, directory_name(interface).to_vec());
        tlv::encode([(
            FCI,
            tlv::encode([name, (FCI_PROPRIETARY, tlv::encode([proprietary]))]),
        )])
    }

    fn read_directory(&self, apdu: Apdu<'_>) -> Result<Reply, StatusWord> {
        let (sfi, number) = super::application::record_address(apdu)?;
        if sfi != DIRECTORY_SFI || self.directory != Some(Interface::Contact) {
            return Err(StatusWord::FILE_NOT_FOUND);
        }
        let application = self
            .all
            .get(usize::from(number) - 1)
            .ok_or(StatusWord::RECORD_NOT_FOUND)?;
        Ok(Reply::new(
            &tlv::encode([(Tag::RECORD, entry(application, PREFERRED_NAME))]),
            StatusWord::SUCCESS,
        ))
    }
}

/// `extra` is the one tag in which the entries of a PSE and a PPSE differ.
fn entry(application: &Application, extra: Tag) -> Vec<u8> {
    tlv::encode([(
        DIRECTORY_ENTRY,
        application
            .layout
            .elements(&[Tag::AID, LABEL, PRIORITY, extra]),
    )])
}
