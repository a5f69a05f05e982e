//! Takes the commands and responses out of the blocks of T=1 (ISO 7816-3) or of ISO 14443-4.

use crc::{CRC_16_IBM_SDLC, CRC_16_ISO_IEC_14443_3_A, Crc};

use super::{LogError, entries::LogEntry, marks::Speaker, shape::is_answer_to_reset};

/// That of type A, and that of type B.
const CRCS: [Crc<u16>; 2] = [
    Crc::<u16>::new(&CRC_16_ISO_IEC_14443_3_A),
    Crc::<u16>::new(&CRC_16_IBM_SDLC),
];

#[derive(Clone, Copy)]
enum LinkProtocol {
    T1,
    Iso14443,
}

enum LinkBlock {
    Information(InformationBlock),
    /// It acknowledges a block, asks for time, or changes a setting.
    Control,
}

#[derive(Clone, PartialEq)]
struct InformationBlock {
    /// It alternates within a chain.
    number: bool,
    has_more: bool,
    data: Vec<u8>,
}

/// A log has blocks if a command and its answer are both whole blocks, and then every entry must be
/// one. Any other log is returned as it is.
pub fn without_link_bytes(entries: Vec<LogEntry>) -> Result<Vec<LogEntry>, LogError> {
    for protocol in [LinkProtocol::T1, LinkProtocol::Iso14443] {
        let is_pair_of_blocks = |[first, second]: &[LogEntry; 2]| {
            let is_block = |entry| protocol.block(&whole(entry)).is_some();
            first.speaker != second.speaker && is_block(first) && is_block(second)
        };
        if entries.array_windows().any(is_pair_of_blocks) {
            return protocol.unwrap(&entries);
        }
    }
    Ok(entries)
}

impl LinkProtocol {
    fn unwrap(self, entries: &[LogEntry]) -> Result<Vec<LogEntry>, LogError> {
        let mut unwrapped: Vec<LogEntry> = Vec::new();
        let mut latest: Option<(Speaker, InformationBlock)> = None;
        let mut is_activating = true;
        for entry in entries {
            let bytes = whole(entry);
            if entry.speaker == Speaker::Terminal {
                is_activating = self.is_activation(&bytes);
            }
            let block = match self.block(&bytes) {
                _ if is_activating => continue,
                Some(LinkBlock::Information(block)) => block,
                Some(LinkBlock::Control) => continue,
                None if is_answer_to_reset(&bytes) => continue,
                None => return Err(LogError::BrokenBlock(entry.line, self.name())),
            };
            match (&latest, unwrapped.last_mut()) {
                // A block that was not acknowledged is sent again.
                (Some((speaker, before)), _) if *speaker == entry.speaker && *before == block => {}
                (Some((speaker, before)), Some(chain)) if before.has_more => {
                    if *speaker != entry.speaker || before.number == block.number {
                        return Err(LogError::BrokenChain(chain.line));
                    }
                    chain.bytes.extend(&block.data);
                }
                _ => unwrapped.push(LogEntry::new(entry.speaker, entry.line, block.data.clone())),
            }
            latest = Some((entry.speaker, block));
        }
        match latest.zip(unwrapped.last()) {
            Some(((_, last), chain)) if last.has_more => Err(LogError::BrokenChain(chain.line)),
            _ => Ok(unwrapped),
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::T1 => "T=1",
            Self::Iso14443 => "ISO 14443-4",
        }
    }

    /// Whether the reader sends these bytes to find the card, or to agree on a speed with it.
    fn is_activation(self, bytes: &[u8]) -> bool {
        match self {
            Self::T1 => bytes.first() == Some(&0xFF) && lrc(bytes) == 0,
            Self::Iso14443 => matches!(
                bytes,
                [0x26 | 0x52]
                    | [
                        0x05 | 0x1D | 0x50 | 0x6A | 0x93 | 0x95 | 0x97 | 0xD0..=0xE0,
                        _,
                        ..
                    ]
            ),
        }
    }

    /// Returns `None` unless the length and the checksum hold.
    fn block(self, bytes: &[u8]) -> Option<LinkBlock> {
        match self {
            Self::T1 => t1_block(bytes),
            Self::Iso14443 => iso_14443_block(bytes),
        }
    }
}

/// A block has a NAD, a PCB, a length, its data and an LRC.
fn t1_block(bytes: &[u8]) -> Option<LinkBlock> {
    let [_, pcb, length, data @ .., _] = bytes else {
        return None;
    };
    if usize::from(*length) != data.len() || lrc(bytes) != 0 {
        return None;
    }
    match pcb {
        0x00 | 0x20 | 0x40 | 0x60 => Some(LinkBlock::Information(InformationBlock {
            number: pcb & 0x40 != 0,
            has_more: pcb & 0x20 != 0,
            data: data.to_vec(),
        })),
        0x80..=0x82 | 0x90..=0x92 | 0xC0..=0xC3 | 0xE0..=0xE3 => Some(LinkBlock::Control),
        _ => None,
    }
}

/// A block has a PCB, a CID and a NAD if that says so, its data and a CRC.
fn iso_14443_block(bytes: &[u8]) -> Option<LinkBlock> {
    let (body, crc) = bytes.split_last_chunk()?;
    let (pcb, rest) = body.split_first()?;
    let is_right = |kind: &Crc<u16>| kind.checksum(body) == u16::from_le_bytes(*crc);
    if !CRCS.iter().any(is_right) {
        return None;
    }
    match pcb & 0xE2 {
        0x02 => {
            let addresses = (pcb & 0x0C).count_ones() as usize;
            Some(LinkBlock::Information(InformationBlock {
                number: pcb & 0x01 != 0,
                has_more: pcb & 0x10 != 0,
                data: rest.get(addresses..)?.to_vec(),
            }))
        }
        0xA2 | 0xC2 | 0xE2 => Some(LinkBlock::Control),
        _ => None,
    }
}

fn lrc(bytes: &[u8]) -> u8 {
    bytes.iter().fold(0, |sum, byte| sum ^ byte)
}

fn whole(entry: &LogEntry) -> Vec<u8> {
    entry.joined(entry.below.len())
}
