//! A selected application, and the commands with which a terminal starts a transaction and reads
//! it.

mod generate_ac;
mod issuer_commands;
mod kernel_3;
mod pin;

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{
    Reply,
    cryptogram::Cryptogram,
    layout::{CARD_AUTHENTICATION_DATA, Layout},
    signatures::DYNAMIC_FORMAT,
};
use crate::{
    emv::{
        Tag,
        apdu::{Apdu, Dol, Instruction, StatusWord},
        tlv,
    },
    model::Spoil,
};

const LAST_ONLINE_ATC: Tag = Tag::new(0x9F13);
const PIN_TRY_COUNTER: Tag = Tag::new(0x9F17);
const LOG_FORMAT: Tag = Tag::new(0x9F4F);

pub struct Application {
    pub layout: Layout,
    pub state: ApplicationState,
    transaction: Transaction,
    random: fastrand::Rng,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApplicationState {
    atc: u16,
    last_online_atc: u16,
    pin_tries: u8,
    pub is_blocked: bool,
    /// Whether this application has carried out a CARD BLOCK.
    pub has_blocked_card: bool,
}

/// What the application knows since it was selected.
#[derive(Default)]
struct Transaction {
    stage: Stage,
    /// The latest value of each tag that the terminal has sent.
    terminal_data: HashMap<Tag, Vec<u8>>,
    /// The data of GET PROCESSING OPTIONS and of each GENERATE AC, which a CDA signature covers.
    data_for_cda: Vec<u8>,
    challenge: Option<[u8; 8]>,
    first_cryptogram: Option<Cryptogram>,
    has_checked_arpc: bool,
    /// Whether the issuer declined, or an ARPC or a script's MAC was wrong.
    must_decline: bool,
    /// Tag 9F69, which an fDDA signature covers.
    authentication_data: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Selected,
    /// GET PROCESSING OPTIONS has succeeded.
    Started,
    /// The card has given an ARQC, and waits for the second GENERATE AC.
    Online,
    Finished,
}

impl Application {
    pub fn new(layout: Layout, saved: Option<ApplicationState>, random: fastrand::Rng) -> Self {
        let number = |tag| {
            Some(
                layout
                    .card
                    .tag(tag)?
                    .iter()
                    .fold(0_u16, |sum, byte| sum << 8 | u16::from(*byte)),
            )
        };
        let state = saved.unwrap_or_else(|| ApplicationState {
            atc: number(Tag::ATC).unwrap_or(0),
            last_online_atc: number(LAST_ONLINE_ATC).unwrap_or(0),
            pin_tries: number(PIN_TRY_COUNTER)
                .map(u32::from)
                .or(layout.card.pin_tries)
                .unwrap_or(pin::USUAL_TRIES) as u8,
            is_blocked: layout.card.blocked == Some(true),
            has_blocked_card: false,
        });
        Self {
            layout,
            state,
            transaction: Transaction::default(),
            random,
        }
    }

    pub fn end_transaction(&mut self) {
        self.transaction = Transaction::default();
    }

    pub fn execute(
        &mut self,
        instruction: Instruction,
        apdu: Apdu<'_>,
    ) -> Result<Reply, StatusWord> {
        use Instruction::*;
        let data = match instruction {
            GenerateAc => return self.generate_ac(apdu),
            GetProcessingOptions => self.get_processing_options(apdu)?,
            ReadRecord => self.read_record(apdu)?,
            GetData => self.get_data(apdu)?,
            _ if self.layout.is_contactless() => return Err(StatusWord::UNKNOWN_INSTRUCTION),
            InternalAuthenticate => self.internal_authenticate(apdu)?,
            GetChallenge => self.get_challenge(apdu)?,
            Verify => self.verify(apdu).map(|()| Vec::new())?,
            ExternalAuthenticate => self.external_authenticate(apdu).map(|()| Vec::new())?,
            ApplicationBlock | ApplicationUnblock | CardBlock | PinChangeUnblock => self
                .script_command(instruction, apdu)
                .map(|()| Vec::new())?,
            _ => return Err(StatusWord::UNKNOWN_INSTRUCTION),
        };
        Ok(Reply::new(&data, StatusWord::SUCCESS))
    }

    fn get_processing_options(&mut self, apdu: Apdu<'_>) -> Result<Vec<u8>, StatusWord> {
        no_parameters(apdu)?;
        self.must_be_at(Stage::Selected)?;
        let atc = self
            .state
            .atc
            .checked_add(1)
            .ok_or(StatusWord::CONDITIONS_NOT_SATISFIED)?;
        let template = tlv::parse(apdu.data)
            .map_err(|_| StatusWord::WRONG_LENGTH)?
            .elements;
        let data = match &template[..] {
            [only] if only.tag == Tag::COMMAND_TEMPLATE => &only.value,
            [] => return Err(StatusWord::WRONG_LENGTH),
            _ => return Err(StatusWord::WRONG_DATA),
        };
        self.receive(self.dol(Tag::PDOL, Some(Dol::default())), data)?;
        self.transaction.data_for_cda = data.to_vec();
        (self.state.atc, self.transaction.stage) = (atc, Stage::Started);
        if self.layout.is_kernel_3() {
            return Ok(self.kernel_3_options());
        }
        Ok(format_2(&[
            self.layout.element(Tag::AIP, &[]),
            self.layout.element(Tag::AFL, &self.layout.afl),
        ]))
    }

    fn read_record(&self, apdu: Apdu<'_>) -> Result<Vec<u8>, StatusWord> {
        let (address, records) = (record_address(apdu)?, &self.layout.records);
        let has_file = records.keys().any(|(sfi, _)| *sfi == address.0);
        let missing = if has_file {
            StatusWord::RECORD_NOT_FOUND
        } else {
            StatusWord::FILE_NOT_FOUND
        };
        let mut record = records.get(&address).ok_or(missing)?.clone();
        if let Some(value) = &self.transaction.authentication_data
            && let Some(place) = tlv::read(&record).find(CARD_AUTHENTICATION_DATA)
            && place.value.len() == value.len()
        {
            record[place.offset..][..value.len()].copy_from_slice(value);
        }
        Ok(record)
    }

    fn get_data(&self, apdu: Apdu<'_>) -> Result<Vec<u8>, StatusWord> {
        no_data(apdu)?;
        let tag = Tag::new(u16::from_be_bytes([apdu.p1, apdu.p2]).into());
        let element = match tag {
            Tag::ATC => self.counter(tag, &self.state.atc.to_be_bytes()),
            LAST_ONLINE_ATC => self.counter(tag, &self.state.last_online_atc.to_be_bytes()),
            PIN_TRY_COUNTER => self.counter(tag, &[self.state.pin_tries]),
            LOG_FORMAT => self.layout.element(tag, &[]),
            _ => Vec::new(),
        };
        Some(element)
            .filter(|element| !element.is_empty())
            .ok_or(StatusWord::DATA_NOT_FOUND)
    }

    fn internal_authenticate(&mut self, apdu: Apdu<'_>) -> Result<Vec<u8>, StatusWord> {
        no_parameters(apdu)?;
        self.must_be_at(Stage::Started)?;
        if !self.layout.has_dda() {
            return Err(StatusWord::CONDITIONS_NOT_SATISFIED);
        }
        // Without a DDOL of the card's own, the terminal uses its default one.
        if self
            .dol(Tag::DDOL, None)
            .map_or(apdu.data.is_empty(), |dol| dol.length() != apdu.data.len())
        {
            return Err(StatusWord::WRONG_LENGTH);
        }
        let number = self.dynamic_number();
        Ok(format_2(&[self.dynamic_signature(
            DYNAMIC_FORMAT,
            &number,
            apdu.data,
        )]))
    }

    fn must_be_at(&self, stage: Stage) -> Result<(), StatusWord> {
        (self.transaction.stage == stage)
            .then_some(())
            .ok_or(StatusWord::CONDITIONS_NOT_SATISFIED)
    }

    /// Returns one of the card's data object lists. `None` means that the card takes any data, as
    /// it does if the list is malformed on purpose.
    fn dol(&self, tag: Tag, if_absent: Option<Dol>) -> Option<Dol> {
        self.layout.card.tag(tag).map_or(if_absent, Dol::parse)
    }

    /// Takes the terminal's values from a command's data.
    fn receive(&mut self, dol: Option<Dol>, data: &[u8]) -> Result<(), StatusWord> {
        let Some(dol) = dol else { return Ok(()) };
        if dol.length() != data.len() {
            return Err(StatusWord::WRONG_LENGTH);
        }
        self.transaction
            .terminal_data
            .extend(dol.positions(0).map(|(tag, at)| (tag, data[at].to_vec())));
        Ok(())
    }

    /// Returns a value that the terminal has sent, or else zeros.
    fn terminal_value(&self, tag: Tag, length: usize) -> Vec<u8> {
        self.transaction
            .terminal_data
            .get(&tag)
            .cloned()
            .unwrap_or_else(|| vec![0; length])
    }

    /// Encodes a counter. The user's value for its tag is only where it starts.
    fn counter(&self, tag: Tag, value: &[u8]) -> Vec<u8> {
        tlv::encode((!self.layout.card.without.contains(&tag)).then_some((tag, value)))
    }

    /// Returns a new ICC dynamic number, after its length.
    fn dynamic_number(&mut self) -> Vec<u8> {
        [&[8][..], &self.random.u64(..).to_be_bytes()].concat()
    }

    fn dynamic_signature(&self, format: u8, card_data: &[u8], terminal_data: &[u8]) -> Vec<u8> {
        let signing = self.layout.signing(Spoil::DynamicSignature);
        let signature =
            self.layout
                .keys
                .icc
                .sign_dynamic(format, card_data, terminal_data, signing);
        self.layout.element(Tag::DYNAMIC_SIGNATURE, &signature)
    }
}

/// Returns the file and the number that READ RECORD asks for.
pub fn record_address(apdu: Apdu<'_>) -> Result<(u8, u8), StatusWord> {
    no_data(apdu)?;
    (apdu.p1 > 0 && apdu.p2 & 0x07 == 0x04)
        .then_some((apdu.p2 >> 3, apdu.p1))
        .ok_or(StatusWord::WRONG_PARAMETERS)
}

fn no_parameters(apdu: Apdu<'_>) -> Result<(), StatusWord> {
    ((apdu.p1, apdu.p2) == (0, 0))
        .then_some(())
        .ok_or(StatusWord::WRONG_PARAMETERS)
}

fn no_data(apdu: Apdu<'_>) -> Result<(), StatusWord> {
    apdu.data
        .is_empty()
        .then_some(())
        .ok_or(StatusWord::WRONG_LENGTH)
}

fn format_2(elements: &[Vec<u8>]) -> Vec<u8> {
    tlv::encode([(Tag::RESPONSE_FORMAT_2, elements.concat())])
}
