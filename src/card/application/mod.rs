//! A selected application, and the commands with which a terminal starts a transaction and reads
//! it.

mod generate_ac;
mod issuer_commands;
mod kernel_2;
mod kernel_3;
mod pin;

use std::{collections::HashMap, sync::Arc};

use serde::{Deserialize, Serialize};

use super::{
    Reply, ResolvedApplication,
    cryptogram::Cryptogram,
    layout::Layout,
    records::RecordAddress,
    signatures::{DYNAMIC_FORMAT, Signing},
};
use crate::emv::{
    Tag,
    apdu::{Apdu, Dol, Instruction, StatusWord},
    tlv,
};

pub struct CardApplication {
    pub layout: Arc<Layout>,
    pub state: ApplicationState,
    transaction: TransactionState,
    random: fastrand::Rng,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ApplicationState {
    pub atc: u16,
    last_online_atc: u16,
    pin_tries: u8,
    pub is_blocked: bool,
    /// Whether this application has carried out a CARD BLOCK.
    pub has_blocked_card: bool,
}

impl ApplicationState {
    /// A counter starts at the value that the user gave its tag.
    fn initial(application: &ResolvedApplication) -> Self {
        let counter = |tag| application.tag(tag).map(last_two_bytes);
        let pin_tries = counter(Tag::PIN_TRY_COUNTER).map_or(application.pin_tries, u32::from);
        Self {
            atc: counter(Tag::ATC).unwrap_or(0),
            last_online_atc: counter(Tag::LAST_ONLINE_ATC).unwrap_or(0),
            pin_tries: pin_tries as u8,
            is_blocked: application.starts_blocked,
            has_blocked_card: false,
        }
    }
}

fn last_two_bytes(value: &[u8]) -> u16 {
    match *value {
        [] => 0,
        [low] => low.into(),
        [.., high, low] => u16::from_be_bytes([high, low]),
    }
}

/// What the application knows since it was selected.
#[derive(Default)]
struct TransactionState {
    stage: TransactionStage,
    /// The latest value of each tag that the terminal has sent.
    terminal_data: HashMap<Tag, Vec<u8>>,
    /// The data of GET PROCESSING OPTIONS and of each GENERATE AC, which a CDA signature covers.
    data_for_cda: Vec<u8>,
    challenge: Option<[u8; 8]>,
    first_cryptogram: Option<Cryptogram>,
    has_checked_arpc: bool,
    /// Whether the issuer declined, or an ARPC or a script's MAC was wrong.
    must_decline: bool,
    /// The values in kernel 3's records that belong to this transaction.
    record_values: Vec<(Tag, Vec<u8>)>,
    /// What kernel 2 and the card have exchanged for relay resistance.
    relay_data: Vec<u8>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum TransactionStage {
    #[default]
    Selected,
    /// GET PROCESSING OPTIONS has succeeded.
    Started,
    /// The card has given an ARQC, and waits for the second GENERATE AC.
    Online,
    Finished,
}

impl CardApplication {
    pub fn new(
        layout: Arc<Layout>,
        saved: Option<ApplicationState>,
        random: fastrand::Rng,
    ) -> Self {
        let state = saved.unwrap_or_else(|| ApplicationState::initial(&layout.application));
        Self {
            layout,
            state,
            transaction: TransactionState::default(),
            random,
        }
    }

    pub fn end_transaction(&mut self) {
        self.transaction = TransactionState::default();
    }

    pub fn execute(
        &mut self,
        instruction: Instruction,
        apdu: Apdu<'_>,
    ) -> Result<Reply, StatusWord> {
        use Instruction::*;
        let without_data = |()| Reply::success(&[]);
        let is_kernel_2 = self.layout.application.is_kernel_2();
        let data = match instruction {
            GenerateAc => return self.generate_ac(apdu),
            GetProcessingOptions => self.get_processing_options(apdu)?,
            ReadRecord => self.read_record(apdu)?,
            GetData => self.get_data(apdu)?,
            ExchangeRelayResistanceData if is_kernel_2 => self.exchange_relay_data(apdu)?,
            ComputeCryptographicChecksum if is_kernel_2 => self.compute_checksum(apdu)?,
            _ if self.layout.application.is_contactless() => {
                return Err(StatusWord::UNKNOWN_INSTRUCTION);
            }
            InternalAuthenticate => self.internal_authenticate(apdu)?,
            GetChallenge => self.get_challenge(apdu)?,
            Verify => return self.verify(apdu).map(without_data),
            ExternalAuthenticate => return self.external_authenticate(apdu).map(without_data),
            ApplicationBlock | ApplicationUnblock | CardBlock | PinChangeUnblock => {
                return self.script_command(instruction, apdu).map(without_data);
            }
            _ => return Err(StatusWord::UNKNOWN_INSTRUCTION),
        };
        Ok(Reply::success(&data))
    }

    fn get_processing_options(&mut self, apdu: Apdu<'_>) -> Result<Vec<u8>, StatusWord> {
        no_parameters(apdu)?;
        self.must_be_at(TransactionStage::Selected)?;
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
        self.state.atc = atc;
        self.transaction.stage = TransactionStage::Started;
        if self.layout.application.is_kernel_3() {
            return Ok(self.kernel_3_options());
        }
        Ok(format_2(&[
            self.layout.element(Tag::AIP, &[]),
            self.layout.element(Tag::AFL, &self.layout.afl),
        ]))
    }

    fn read_record(&self, apdu: Apdu<'_>) -> Result<Vec<u8>, StatusWord> {
        let address = record_address(apdu)?;
        let records = &self.layout.records;
        let has_file = records.keys().any(|known| known.sfi == address.sfi);
        let missing = if has_file {
            StatusWord::RECORD_NOT_FOUND
        } else {
            StatusWord::FILE_NOT_FOUND
        };
        let mut record = records.get(&address).ok_or(missing)?.clone();
        for (tag, value) in &self.transaction.record_values {
            if let Some(place) = tlv::read(&record).find(*tag)
                && place.value.len() == value.len()
            {
                record[place.offset..][..value.len()].copy_from_slice(value);
            }
        }
        Ok(record)
    }

    fn get_data(&self, apdu: Apdu<'_>) -> Result<Vec<u8>, StatusWord> {
        no_data(apdu)?;
        let tag = Tag::new(u16::from_be_bytes([apdu.p1, apdu.p2]).into());
        let element = match tag {
            Tag::ATC => self.counter(tag, &self.state.atc.to_be_bytes()),
            Tag::LAST_ONLINE_ATC => self.counter(tag, &self.state.last_online_atc.to_be_bytes()),
            Tag::PIN_TRY_COUNTER => self.counter(tag, &[self.state.pin_tries]),
            Tag::LOG_FORMAT => self.layout.element(tag, &[]),
            _ => Vec::new(),
        };
        if element.is_empty() {
            return Err(StatusWord::DATA_NOT_FOUND);
        }
        Ok(element)
    }

    fn internal_authenticate(&mut self, apdu: Apdu<'_>) -> Result<Vec<u8>, StatusWord> {
        no_parameters(apdu)?;
        self.must_be_at(TransactionStage::Started)?;
        if !self.layout.has_dda() {
            return Err(StatusWord::CONDITIONS_NOT_SATISFIED);
        }
        let has_right_length = match self.dol(Tag::DDOL, None) {
            Some(ddol) => ddol.length() == apdu.data.len(),
            // Without a DDOL of the card's own, the terminal uses its default one.
            None => !apdu.data.is_empty(),
        };
        if !has_right_length {
            return Err(StatusWord::WRONG_LENGTH);
        }
        let number = self.dynamic_number();
        let layout = &self.layout;
        let signature = layout.sign_dynamic(DYNAMIC_FORMAT, &number, apdu.data, Signing::Real);
        Ok(format_2(&[
            layout.element(Tag::DYNAMIC_SIGNATURE, &signature)
        ]))
    }

    fn must_be_at(&self, stage: TransactionStage) -> Result<(), StatusWord> {
        if self.transaction.stage != stage {
            return Err(StatusWord::CONDITIONS_NOT_SATISFIED);
        }
        Ok(())
    }

    /// Returns one of the card's data object lists. `None` means that the card takes any data, as
    /// it does if the list is malformed on purpose.
    fn dol(&self, tag: Tag, if_absent: Option<Dol>) -> Option<Dol> {
        self.layout
            .application
            .tag(tag)
            .map_or(if_absent, Dol::parse)
    }

    /// Takes the terminal's values from a command's data.
    fn receive(&mut self, dol: Option<Dol>, data: &[u8]) -> Result<(), StatusWord> {
        let Some(dol) = dol else { return Ok(()) };
        if dol.length() != data.len() {
            return Err(StatusWord::WRONG_LENGTH);
        }
        for (tag, position) in dol.positions(0) {
            let value = data[position].to_vec();
            self.transaction.terminal_data.insert(tag, value);
        }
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
        if self.layout.application.without.contains(&tag) {
            return Vec::new();
        }
        tlv::encode([(tag, value)])
    }

    /// Returns a new ICC dynamic number, after its length.
    fn dynamic_number(&mut self) -> Vec<u8> {
        [&[8][..], &self.random.u64(..).to_be_bytes()].concat()
    }
}

/// Returns the file and the number that READ RECORD asks for.
pub fn record_address(apdu: Apdu<'_>) -> Result<RecordAddress, StatusWord> {
    no_data(apdu)?;
    let is_by_number = apdu.p2 & 0x07 == 0x04;
    if apdu.p1 == 0 || !is_by_number {
        return Err(StatusWord::WRONG_PARAMETERS);
    }
    Ok(RecordAddress {
        sfi: apdu.p2 >> 3,
        number: apdu.p1,
    })
}

fn no_parameters(apdu: Apdu<'_>) -> Result<(), StatusWord> {
    if apdu.p1 != 0 || apdu.p2 != 0 {
        return Err(StatusWord::WRONG_PARAMETERS);
    }
    Ok(())
}

fn no_data(apdu: Apdu<'_>) -> Result<(), StatusWord> {
    if !apdu.data.is_empty() {
        return Err(StatusWord::WRONG_LENGTH);
    }
    Ok(())
}

fn format_2(elements: &[Vec<u8>]) -> Vec<u8> {
    tlv::encode([(Tag::RESPONSE_FORMAT_2, elements.concat())])
}
