//! The card reader: a connection to `swittest probe --listen`. Each message has a 16-bit length
//! before it.

use std::{
    io::{self, Read, Write},
    net::TcpStream,
    time::Duration,
};

use emv::core::{
    apdu::{Command, Response},
    card_reader::CardReader,
};

use crate::faults::Fault;

const POWER_ON: u8 = 0x01;
const SEND_ATR: u8 = 0x04;
/// A card that says nothing for this long is taken to be mute.
const CARD_WAIT: Duration = Duration::from_secs(5);
/// A response is fetched in at most this many rounds.
const MAX_ROUNDS: usize = 16;

pub struct Reader {
    card: TcpStream,
    fault: Option<Fault>,
}

impl Reader {
    pub fn power_on(address: &str, fault: Option<Fault>) -> io::Result<Self> {
        let mut reader = Self {
            card: TcpStream::connect(address)?,
            fault,
        };
        reader.card.set_nodelay(true)?;
        reader.card.set_read_timeout(Some(CARD_WAIT))?;
        reader.send(&[POWER_ON])?;
        reader.exchange(&[SEND_ATR])?;
        Ok(reader)
    }

    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        self.card
            .write_all(&[&(message.len() as u16).to_be_bytes(), message].concat())
    }

    fn exchange(&mut self, message: &[u8]) -> io::Result<Vec<u8>> {
        self.send(message)?;
        let mut length = [0; 2];
        self.card.read_exact(&mut length)?;
        let mut response = vec![0; u16::from_be_bytes(length).into()];
        self.card.read_exact(&mut response)?;
        Ok(response)
    }

    /// The kernel leaves the rounds of T=0 to its reader: `61xx` offers more bytes, and `6Cxx` asks
    /// for another Le.
    fn whole_response(&mut self, mut next: Vec<u8>) -> io::Result<Response> {
        let mut data = Vec::new();
        for _ in 0..MAX_ROUNDS {
            let response = Response::parse(&self.exchange(&next)?).map_err(io::Error::other)?;
            data.extend(response.data());
            next = match (response.sw1(), response.sw2()) {
                (0x61, length) => vec![0x00, 0xC0, 0x00, 0x00, length],
                (0x6C, length) => [&next[..4], &[length]].concat(),
                (sw1, sw2) => return Response::new(data, sw1, sw2).map_err(io::Error::other),
            };
        }
        Err(io::Error::other("the card's response does not end"))
    }
}

impl CardReader for Reader {
    type Error = io::Error;

    fn transmit(&mut self, command: &Command) -> io::Result<Response> {
        let mut bytes = command.to_bytes().map_err(io::Error::other)?;
        let Some(fault) = self.fault else {
            return self.whole_response(bytes);
        };
        fault.change_command(&mut bytes);
        Ok(fault.change_response(bytes[1], self.whole_response(bytes)?))
    }
}
