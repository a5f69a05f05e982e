//! Tells from the bytes alone whether they are a command or a whole response.

use crate::emv::{
    Tag,
    apdu::{Apdu, Instruction, StatusWord},
};

/// The class of the commands that a PC/SC reader answers itself.
const READER_CLASS: u8 = 0xFF;

/// Tells a command, even a malformed one, from a block of a link protocol with a command inside.
/// EMV uses only the basic logical channel, which rules out the first byte of an ISO 14443-4 block.
/// The second byte of T=1's first block is 00.
pub fn is_command(bytes: &[u8]) -> bool {
    let [cla, ins, _, _, ..] = *bytes else {
        return false;
    };
    if cla & 0x03 != 0 && cla != READER_CLASS {
        return false;
    }
    let is_valid_instruction = ins != 0 && ins % 2 == 0 && !matches!(ins >> 4, 0x6 | 0x9);
    Instruction::of(bytes) != Instruction::Unknown
        || (is_valid_instruction && Apdu::parse(bytes).is_some())
}

/// Whether the header of one of EMV's commands is anywhere in the bytes.
pub fn has_known_header(bytes: &[u8]) -> bool {
    let is_header = |four: &[u8]| Instruction::of(four).header() == Some([four[0], four[1]]);
    bytes.windows(4).any(is_header)
}

pub fn last_status(response: &[u8]) -> Option<StatusWord> {
    let status = StatusWord(*response.last_chunk()?);
    status.is_valid().then_some(status)
}

/// Whether the response's own lengths say that it ends here: it is a status word, after one data
/// object or none.
pub fn is_exact_response(response: &[u8]) -> bool {
    last_status(response).is_some()
        && (response.len() == 2 || is_one_object(&response[..response.len() - 2]))
}

pub fn is_one_object(data: &[u8]) -> bool {
    let (length, value) = match Tag::split(data) {
        Some((_, [0x81, length, value @ ..])) => (usize::from(*length), value),
        Some((_, [0x82, high, low, value @ ..])) => {
            (usize::from(u16::from_be_bytes([*high, *low])), value)
        }
        Some((_, [length @ 0..=0x7F, value @ ..])) => (usize::from(*length), value),
        _ => return false,
    };
    length == value.len()
}

/// Whether these bytes begin as a card's answer to a reset does.
pub fn is_answer_to_reset(bytes: &[u8]) -> bool {
    matches!(bytes, [0x3B | 0x3F, _, ..])
}
