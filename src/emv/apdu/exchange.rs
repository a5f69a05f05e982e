//! A command and its response, split into tags.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Apdu, CryptogramType, Dol, Instruction, P1_CDA, StatusWord};
use crate::emv::{Hex, Interface, List, Tag, Tlv, tlv};

/// All text here is hex, in which `*` stands for a masked digit. So fresh and stored exchanges are
/// read alike.
#[derive(Clone)]
pub struct Exchange {
    pub instruction: Instruction,
    pub command: String,
    /// The command's data by tag, with positions in `command`.
    pub fields: Result<List, NoFields>,
    /// With its status word. A mute card gives none.
    pub response: Option<String>,
    /// The response's data by tag, with positions in `response`.
    pub elements: List,
    /// Present for a record of the card's transaction log, which then has no `elements`. It has the
    /// record's values, unless the exchanges do not show their format.
    pub logged_values: Option<List>,
    pub time_us: Option<u64>,
    /// How long the card took to answer.
    pub card_us: Option<u64>,
    /// The cryptogram, if the response has it only inside a CDA signature.
    pub signed_cryptogram: Option<Hex>,
    /// The rounds of T=0 that it took to fetch the response.
    pub rounds: Vec<Round>,
    /// The indexes of the card's rules that applied to the command or to its rounds.
    pub rules: Vec<u32>,
}

/// A further command that the card asked for, before it gave its response or the rest of it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Round {
    /// The `61xx`, the `6Cxx` or the warning with which the card asked.
    pub status: Hex,
    /// The header and Le of the command that followed.
    pub command: Hex,
}

/// Why a command's data cannot be split into tags.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NoFields {
    #[error("the exchanges show no data object list for this command")]
    NoDol,
    #[error("the card asked for {asked} bytes of data, and was sent {sent}")]
    WrongLength { asked: usize, sent: usize },
    #[error("the command is malformed")]
    Malformed,
}

/// The data object lists of the selected application, as far as the card has given them.
#[derive(Default)]
struct KnownDols {
    pdol: Option<Dol>,
    ddol: Option<Dol>,
    cdol_1: Option<Dol>,
    cdol_2: Option<Dol>,
    has_first_cryptogram: bool,
}

impl Exchange {
    /// Reads an exchange alone. Its `fields` are known only after [`Self::split_commands`].
    pub fn new(command: String, response: Option<String>) -> Self {
        let instruction = Instruction::of(&bytes(&command));
        let data = without_status(response.as_deref().unwrap_or_default());
        let elements = match instruction {
            Instruction::GetChallenge => List::default(),
            _ => read_response(instruction, data),
        };
        Self {
            instruction,
            command,
            fields: Err(NoFields::NoDol),
            response,
            elements,
            logged_values: None,
            time_us: None,
            card_us: None,
            signed_cryptogram: None,
            rounds: Vec::new(),
            rules: Vec::new(),
        }
    }

    /// Splits each command's data by the list that the card gave for it earlier in the same tap.
    pub(super) fn split_commands(exchanges: &mut [Self]) {
        let mut dols = KnownDols::default();
        for exchange in exchanges {
            exchange.fields = exchange.split_data(&dols);
            dols.learn(exchange);
        }
    }

    /// Returns the command, in which a masked digit is zero.
    pub fn command_bytes(&self) -> Vec<u8> {
        bytes(&self.command)
    }

    /// Whether the header is incomplete, or Lc does not fit the bytes that follow it.
    pub fn is_malformed(&self) -> bool {
        Apdu::parse(&bytes(&self.command)).is_none()
    }

    /// Whether the bytes are no known command, and no well-formed unknown one.
    pub fn is_unintelligible(&self) -> bool {
        self.instruction == Instruction::Unknown && self.is_malformed()
    }

    /// Whether there is a response that lacks its status word.
    pub fn has_broken_status(&self) -> bool {
        self.response.is_some() && !self.status().is_some_and(StatusWord::is_valid)
    }

    /// Whether the response's data must be TLV. That of a record in a file above 10 need not be.
    pub fn answers_in_tlv(&self) -> bool {
        match self.instruction {
            Instruction::Select | Instruction::GetProcessingOptions | Instruction::GenerateAc => {
                true
            }
            _ => self.record_address().is_some_and(|(file, _)| file <= 10),
        }
    }

    /// In kernel 3, the cryptogram comes with GET PROCESSING OPTIONS.
    pub fn gives_cryptogram(&self) -> bool {
        match self.instruction {
            Instruction::GetProcessingOptions => self.elements.find(Tag::CRYPTOGRAM).is_some(),
            Instruction::GenerateAc => self.has_succeeded(),
            _ => false,
        }
    }

    /// Returns the cryptogram that the card gave, in hex.
    pub fn cryptogram(&self) -> Option<String> {
        let signed = self.signed_cryptogram.as_ref().map(Hex::to_string);
        signed.or_else(|| self.elements.find(Tag::CRYPTOGRAM).map(Tlv::hex))
    }

    /// Returns the type of the cryptogram that the card gave, by its cryptogram information data.
    pub fn given_cryptogram_type(&self) -> Option<CryptogramType> {
        let information = self.elements.find(Tag::CRYPTOGRAM_INFORMATION)?;
        CryptogramType::of(*information.value.first()?)
    }

    /// Returns the tags of the command and those of the response.
    pub fn lists(&self) -> impl Iterator<Item = &List> {
        self.fields.iter().chain([self.response_values()])
    }

    /// Returns the response's data by tag, whether or not it is TLV.
    pub fn response_values(&self) -> &List {
        self.logged_values.as_ref().unwrap_or(&self.elements)
    }

    /// Returns the response without its status word.
    pub fn response_data(&self) -> &str {
        without_status(self.response.as_deref().unwrap_or_default())
    }

    /// For READ RECORD: the file, and the record's number in it.
    pub fn record_address(&self) -> Option<(u8, u8)> {
        let [_, _, number, p2] = *self.command_bytes().first_chunk()?;
        (self.instruction == Instruction::ReadRecord).then_some((p2 >> 3, number))
    }

    /// For SELECT of the PSE or the PPSE: the interface that it belongs to.
    pub fn selected_directory(&self) -> Option<Interface> {
        let mut interfaces = Interface::ALL.iter().copied();
        let is_named = |interface: &Interface| bytes(self.data()) == interface.directory_name();
        interfaces
            .find(is_named)
            .filter(|_| self.instruction == Instruction::Select)
    }

    /// Returns a byte of the header: CLA, INS, P1 or P2 for 0 to 3.
    pub fn header(&self, index: usize) -> Option<&str> {
        self.command.get(index * 2..index * 2 + 2)
    }

    /// Returns the position of the data in `command`. In a malformed command, everything after Lc
    /// counts as data.
    pub fn data_digits(&self) -> Range<usize> {
        let start = self.command.len().min(Apdu::DATA_OFFSET * 2);
        match Apdu::parse(&bytes(&self.command)) {
            Some(apdu) => start..start + apdu.data.len() * 2,
            None => start..self.command.len(),
        }
    }

    pub fn data(&self) -> &str {
        &self.command[self.data_digits()]
    }

    pub fn status(&self) -> Option<StatusWord> {
        bytes(self.response.as_deref()?)
            .last_chunk()
            .copied()
            .map(StatusWord)
    }

    pub fn has_succeeded(&self) -> bool {
        self.status() == Some(StatusWord::SUCCESS)
    }

    /// For GENERATE AC: the type of cryptogram that it asks for, and whether it asks for CDA.
    pub fn request(&self) -> Option<(CryptogramType, bool)> {
        if self.instruction != Instruction::GenerateAc {
            return None;
        }
        let p1 = *bytes(&self.command).get(2)?;
        Some((CryptogramType::of(p1)?, p1 & 0x18 == P1_CDA))
    }

    /// Returns the command's name, with what its parameters mean.
    pub fn title(&self) -> String {
        match self.parameters_in_words() {
            Some(parameters) => format!("{} {parameters}", self.instruction),
            None => self.instruction.to_string(),
        }
    }

    fn parameters_in_words(&self) -> Option<String> {
        if let Some((cryptogram, wants_cda)) = self.request() {
            let cda = if wants_cda { " with CDA" } else { "" };
            return Some(format!("{cryptogram}{cda}"));
        }
        let [_, _, p1, p2] = *self.command_bytes().first_chunk()?;
        match self.instruction {
            Instruction::Select if p2 == 2 => Some(self.selected_name() + ", next"),
            Instruction::Select => Some(self.selected_name()),
            Instruction::ReadRecord => Some(format!("file {}, record {p1}", p2 >> 3)),
            Instruction::GetData => Some(self.command[4..8].trim_start_matches("00").to_owned()),
            Instruction::Verify if p2 == 0x80 => Some("plain PIN".to_owned()),
            Instruction::Verify if p2 == 0x88 => Some("enciphered PIN".to_owned()),
            _ => None,
        }
    }

    /// Returns SELECT's data as text if it is printable, and otherwise in hex.
    fn selected_name(&self) -> String {
        match String::from_utf8(bytes(self.data())) {
            Ok(name) if name.bytes().all(|byte| byte.is_ascii_graphic()) => name,
            _ => self.data().to_owned(),
        }
    }

    fn split_data(&self, dols: &KnownDols) -> Result<List, NoFields> {
        let digits = self.data_digits();
        let mut data = digits.start / 2..digits.end / 2;
        let whole_as = |tag| {
            let element = Tlv::untagged(tag, &self.command, data.clone());
            Ok(List::from_iter([element]))
        };
        let dol = match self.instruction {
            instruction if instruction.carries_pin() => return whole_as(Tag::PIN_DATA),
            _ if self.is_malformed() => return Err(NoFields::Malformed),
            Instruction::ExternalAuthenticate => return whole_as(Tag::ISSUER_AUTHENTICATION_DATA),
            Instruction::GetProcessingOptions => {
                let list = tlv::read_masked(self.data()).unwrap_or_default();
                let template =
                    only_element(&list, Tag::COMMAND_TEMPLATE).ok_or(NoFields::Malformed)?;
                data.start += template.offset;
                &dols.pdol
            }
            Instruction::InternalAuthenticate => &dols.ddol,
            Instruction::GenerateAc if dols.has_first_cryptogram => &dols.cdol_2,
            Instruction::GenerateAc => &dols.cdol_1,
            _ => &None,
        };
        let dol = dol.as_ref().ok_or(NoFields::NoDol)?;
        if dol.length() != data.len() {
            return Err(NoFields::WrongLength {
                asked: dol.length(),
                sent: data.len(),
            });
        }
        Ok(dol
            .positions(data.start)
            .map(|(tag, at)| Tlv::untagged(tag, &self.command, at))
            .collect())
    }
}

impl KnownDols {
    fn learn(&mut self, exchange: &Exchange) {
        let given = |tag| {
            let element = exchange.elements.find(tag)?;
            if element.is_masked() {
                None
            } else {
                Dol::parse(&element.value)
            }
        };
        match exchange.instruction {
            Instruction::Select if !exchange.elements.is_empty() => {
                let pdol = match exchange.elements.find(Tag::PDOL) {
                    Some(_) => given(Tag::PDOL),
                    None => Some(Dol::default()),
                };
                *self = Self {
                    pdol,
                    ..Self::default()
                };
            }
            Instruction::ReadRecord => {
                self.cdol_1 = self.cdol_1.take().or(given(Tag::CDOL_1));
                self.cdol_2 = self.cdol_2.take().or(given(Tag::CDOL_2));
                self.ddol = self.ddol.take().or(given(Tag::DDOL));
            }
            Instruction::GenerateAc => self.has_first_cryptogram |= exchange.has_succeeded(),
            _ => {}
        }
    }
}

/// In format 1, a response has its values under tag 80, in a fixed order and without their own
/// tags.
fn read_response(instruction: Instruction, data: &str) -> List {
    let list = tlv::read_masked(data).unwrap_or_default();
    if let Some(template) = only_element(&list, Tag::RESPONSE_FORMAT_1)
        && let Some(layout) = format_1_layout(instruction, template.value.len())
    {
        let positions = layout.positions(template.offset);
        return positions
            .map(|(tag, at)| Tlv::untagged(tag, data, at))
            .collect();
    }
    list
}

/// Returns `None` if the command has no response in format 1, or if this length is too short.
fn format_1_layout(instruction: Instruction, length: usize) -> Option<Dol> {
    let (mut entries, last) = match instruction {
        Instruction::GetProcessingOptions => (vec![(Tag::AIP, 2)], Tag::AFL),
        Instruction::InternalAuthenticate => (Vec::new(), Tag::DYNAMIC_SIGNATURE),
        Instruction::GenerateAc => (
            vec![
                (Tag::CRYPTOGRAM_INFORMATION, 1),
                (Tag::ATC, 2),
                (Tag::CRYPTOGRAM, 8),
            ],
            Tag::ISSUER_APPLICATION_DATA,
        ),
        _ => return None,
    };
    let fixed_length = entries.iter().map(|(_, length)| length).sum();
    let rest = length.checked_sub(fixed_length)?;
    if rest > 0 {
        entries.push((last, rest));
    }
    Some(Dol::from_iter(entries))
}

/// Returns the element with this tag, if the list holds nothing else.
pub(super) fn only_element(list: &List, tag: Tag) -> Option<&Tlv> {
    match &list.elements[..] {
        [only] if only.tag == tag && list.unread.is_none() => Some(only),
        _ => None,
    }
}

fn without_status(response: &str) -> &str {
    &response[..response.len().saturating_sub(4)]
}

fn bytes(digits: &str) -> Vec<u8> {
    tlv::zeroing_masked(digits).unwrap_or_default()
}
