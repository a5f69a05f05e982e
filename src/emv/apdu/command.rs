//! A command's header and data, and the names of EMV's commands.

use crate::text::named_enum;

/// The bit of GENERATE AC's P1 that asks for a CDA signature.
pub const P1_CDA: u8 = 0x10;

/// A command in the short form, which is the only one that EMV uses.
#[derive(Clone, Copy)]
pub struct Apdu<'a> {
    pub cla: u8,
    pub ins: u8,
    pub p1: u8,
    pub p2: u8,
    pub data: &'a [u8],
    pub le: Option<u8>,
}

impl<'a> Apdu<'a> {
    /// The position of the data, after the header and Lc.
    pub const DATA_OFFSET: usize = 5;

    /// Returns `None` if the header is incomplete, or if Lc does not fit the bytes that follow it.
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let (&[cla, ins, p1, p2], body) = bytes.split_first_chunk()?;
        let (data, le) = match body {
            [] | [_] => (&[][..], body),
            [0, ..] => return None,
            [lc, rest @ ..] => rest
                .split_at_checked(usize::from(*lc))
                .filter(|(_, le)| le.len() <= 1)?,
        };
        Some(Self {
            cla,
            ins,
            p1,
            p2,
            data,
            le: le.first().copied(),
        })
    }
}

named_enum! {
    pub enum Instruction as "command" {
        Select = "SELECT",
        GetProcessingOptions = "GET PROCESSING OPTIONS",
        ReadRecord = "READ RECORD",
        GetData = "GET DATA",
        GetChallenge = "GET CHALLENGE",
        InternalAuthenticate = "INTERNAL AUTHENTICATE",
        Verify = "VERIFY",
        GenerateAc = "GENERATE AC",
        ExternalAuthenticate = "EXTERNAL AUTHENTICATE",
        ApplicationBlock = "APPLICATION BLOCK",
        ApplicationUnblock = "APPLICATION UNBLOCK",
        CardBlock = "CARD BLOCK",
        PinChangeUnblock = "PIN CHANGE/UNBLOCK",
        PutData = "PUT DATA",
        UpdateRecord = "UPDATE RECORD",
        GetResponse = "GET RESPONSE",
        ComputeCryptographicChecksum = "COMPUTE CRYPTOGRAPHIC CHECKSUM",
        ExchangeRelayResistanceData = "EXCHANGE RELAY RESISTANCE DATA",
        RecoverAc = "RECOVER AC",
        /// Any other instruction byte, or a command that is too short to have one.
        Unknown = "UNKNOWN",
    }
}

impl Instruction {
    /// Names a command by its instruction byte alone, so that one with a wrong class or length is
    /// still recognised.
    pub fn of(command: &[u8]) -> Self {
        // This asks a PC/SC reader for the card's UID.
        if command.starts_with(&[0xFF, 0xCA]) {
            return Self::Unknown;
        }
        let has_this_byte =
            |known: &Self| known.header().map(|[_, ins]| ins) == command.get(1).copied();
        Self::ALL
            .iter()
            .copied()
            .find(has_this_byte)
            .unwrap_or(Self::Unknown)
    }

    /// Returns the class byte and the instruction byte.
    pub fn header(self) -> Option<[u8; 2]> {
        Some(match self {
            Self::Select => [0x00, 0xA4],
            Self::GetProcessingOptions => [0x80, 0xA8],
            Self::ReadRecord => [0x00, 0xB2],
            Self::GetData => [0x80, 0xCA],
            Self::GetChallenge => [0x00, 0x84],
            Self::InternalAuthenticate => [0x00, 0x88],
            Self::Verify => [0x00, 0x20],
            Self::GenerateAc => [0x80, 0xAE],
            Self::ExternalAuthenticate => [0x00, 0x82],
            Self::ApplicationBlock => [0x84, 0x1E],
            Self::ApplicationUnblock => [0x84, 0x18],
            Self::CardBlock => [0x84, 0x16],
            Self::PinChangeUnblock => [0x84, 0x24],
            Self::PutData => [0x04, 0xDA],
            Self::UpdateRecord => [0x04, 0xDC],
            Self::GetResponse => [0x00, 0xC0],
            Self::ComputeCryptographicChecksum => [0x80, 0x2A],
            Self::ExchangeRelayResistanceData => [0x80, 0xEA],
            Self::RecoverAc => [0x80, 0xD0],
            Self::Unknown => return None,
        })
    }

    /// Fails if no command can have both this name and an instruction byte for which `fits` is
    /// true.
    pub fn check_byte(self, fits: impl Fn(&[u8]) -> bool) -> Result<(), String> {
        match self.header() {
            Some([_, ins]) if !fits(&[ins]) => Err(format!(
                "{self} has the instruction byte {ins:02X}, so no command would fit"
            )),
            _ => Ok(()),
        }
    }

    pub fn carries_pin(self) -> bool {
        matches!(self, Self::Verify | Self::PinChangeUnblock)
    }
}

named_enum! {
    /// In rising order of what they grant.
    pub enum CryptogramType as "cryptogram" {
        Aac = "AAC",
        Arqc = "ARQC",
        Tc = "TC",
    }
}

impl CryptogramType {
    /// Reads the top two bits of GENERATE AC's P1, or of the cryptogram information data.
    pub fn of(byte: u8) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|known| known.bits() == byte & 0xC0)
    }

    pub fn bits(self) -> u8 {
        match self {
            Self::Aac => 0x00,
            Self::Tc => 0x40,
            Self::Arqc => 0x80,
        }
    }
}
