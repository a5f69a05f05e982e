//! The protocol T=0, in which a terminal must ask for a response by its exact length.

use super::Reply;
use crate::emv::apdu::{Apdu, Instruction, StatusWord};

const MAX_CHUNK: usize = 256;

#[derive(Default)]
pub struct T0 {
    /// A response that the terminal has yet to fetch, and the header of the command that may fetch
    /// it.
    waiting: Option<(Vec<u8>, Vec<u8>)>,
}

impl T0 {
    /// A command is executed once, however many rounds its response takes.
    pub fn transmit(&mut self, command: &[u8], execute: impl FnOnce(&[u8]) -> Reply) -> Reply {
        let Some(apdu) = Apdu::parse(command) else {
            return execute(command);
        };
        let (header, fetches) = (&command[..4], apdu.data.is_empty());
        let mut reply = match self.waiting.take() {
            Some((response, expected)) if fetches && expected == header => Reply {
                response: Some(response),
                ..Reply::default()
            },
            _ if Instruction::of(command) == Instruction::GetResponse => {
                StatusWord::CONDITIONS_NOT_SATISFIED.into()
            }
            _ => execute(command),
        };
        let Some(mut response) = reply.response.take_if(|response| response.len() > 2) else {
            return reply;
        };
        // A length of 256 is written as 00.
        let next_length = |response: &[u8]| (response.len() - 2).min(MAX_CHUNK) as u8;
        let (length, get_response) = (next_length(&response), vec![0x00, 0xC0, 0x00, 0x00]);
        let (sent, fetched_by) = if !fetches {
            (vec![0x61, length], get_response)
        } else if apdu.le != Some(length) {
            (vec![0x6C, length], header.to_vec())
        } else if response.len() - 2 > MAX_CHUNK {
            let first: Vec<_> = response.drain(..MAX_CHUNK).collect();
            (
                [first, vec![0x61, next_length(&response)]].concat(),
                get_response,
            )
        } else {
            return Reply {
                response: Some(response),
                ..reply
            };
        };
        self.waiting = Some((response, fetched_by));
        Reply {
            response: Some(sent),
            ..reply
        }
    }
}
