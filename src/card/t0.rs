//! The protocol T=0, in which a terminal must ask for a response by its exact length.

use super::Reply;
use crate::emv::apdu::{Apdu, Instruction, StatusWord};

const MAX_CHUNK: usize = 256;
const GET_RESPONSE: [u8; 4] = [0x00, 0xC0, 0x00, 0x00];

/// The first bytes of the status words whose second byte is the length to ask for.
const MORE_DATA: u8 = 0x61;
const WRONG_LE: u8 = 0x6C;

#[derive(Default)]
pub struct T0 {
    waiting: Option<WaitingResponse>,
}

/// A response that the terminal has yet to fetch.
struct WaitingResponse {
    response: Vec<u8>,
    /// The header of the command that may fetch it.
    fetched_by: [u8; 4],
}

impl T0 {
    /// A command is executed once, however many rounds its response takes.
    pub fn transmit(&mut self, command: &[u8], execute: impl FnOnce(&[u8]) -> Reply) -> Reply {
        let Some(apdu) = Apdu::parse(command) else {
            return execute(command);
        };
        let mut reply = match self.waiting.take() {
            Some(waiting) if apdu.data.is_empty() && waiting.fetched_by == header(apdu) => Reply {
                response: Some(waiting.response),
                ..Reply::default()
            },
            _ if Instruction::of(command) == Instruction::GetResponse => {
                StatusWord::CONDITIONS_NOT_SATISFIED.into()
            }
            _ => execute(command),
        };
        reply.response = reply
            .response
            .map(|response| self.next_round(apdu, response));
        reply
    }

    /// Returns what this command may get of the response, and keeps the rest.
    fn next_round(&mut self, apdu: Apdu<'_>, mut response: Vec<u8>) -> Vec<u8> {
        if response.len() <= 2 {
            return response;
        }
        let length = next_length(&response);
        if !apdu.data.is_empty() {
            self.keep(response, GET_RESPONSE);
            vec![MORE_DATA, length]
        } else if apdu.le != Some(length) {
            self.keep(response, header(apdu));
            vec![WRONG_LE, length]
        } else if response.len() - 2 > MAX_CHUNK {
            let rest = response.split_off(MAX_CHUNK);
            response.extend([MORE_DATA, next_length(&rest)]);
            self.keep(rest, GET_RESPONSE);
            response
        } else {
            response
        }
    }

    fn keep(&mut self, response: Vec<u8>, fetched_by: [u8; 4]) {
        self.waiting = Some(WaitingResponse {
            response,
            fetched_by,
        });
    }
}

fn header(apdu: Apdu<'_>) -> [u8; 4] {
    [apdu.cla, apdu.ins, apdu.p1, apdu.p2]
}

/// Returns the length of the next chunk of a response's data. A length of 256 is written as 00.
fn next_length(response: &[u8]) -> u8 {
    (response.len() - 2).min(MAX_CHUNK) as u8
}
