//! A card while it is in the reader, and the messages by which a reader talks to it.
//!
//! The framing is that of vsmartcard's vpcd: a 16-bit big-endian length, and then the bytes. A message of one byte
//! controls the card's power, and any other is a command.

use std::{io, sync::OnceLock, time::Instant};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::sleep,
};
use tokio_util::sync::CancellationToken;

use crate::{
    card::{CardState, Reply, SoftwareCard},
    emv::{
        Hex,
        apdu::{RawExchange, Trace},
    },
};

const POWER_OFF: u8 = 0x00;
const POWER_ON: u8 = 0x01;
const RESET: u8 = 0x02;
const SEND_ATR: u8 = 0x04;

pub struct InsertedCard {
    card: Mutex<SoftwareCard>,
    trace: Mutex<Trace>,
    since: Instant,
    is_removed: CancellationToken,
    /// Why the terminal lost the card before it was removed.
    pub loss: OnceLock<String>,
}

impl InsertedCard {
    pub fn new(card: SoftwareCard) -> Self {
        Self {
            card: Mutex::new(card),
            trace: Mutex::default(),
            since: Instant::now(),
            is_removed: CancellationToken::new(),
            loss: OnceLock::new(),
        }
    }

    /// Answers a reader until it has powered the card on and read its ATR.
    pub async fn serve_until_powered(&self, stream: &mut TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        let mut has_power = false;
        loop {
            match self.answer_next(stream).await?[..] {
                [POWER_ON | RESET] => has_power = true,
                [POWER_OFF] => has_power = false,
                [SEND_ATR] if has_power => return Ok(()),
                _ => {}
            }
        }
    }

    /// Answers a reader until the card is removed. An error means that the connection ended first.
    pub async fn serve(&self, mut stream: TcpStream) -> io::Result<()> {
        stream.set_nodelay(true)?;
        self.card.lock().reset();
        while let Some(answered) = self.is_removed.run_until_cancelled(self.answer_next(&mut stream)).await {
            answered?;
        }
        Ok(())
    }

    pub fn remove(&self) -> Result<(Trace, CardState), String> {
        self.is_removed.cancel();
        self.loss.get().cloned().map_or(Ok(()), Err)?;
        Ok((std::mem::take(&mut self.trace.lock()), self.card.lock().state()))
    }

    /// Reads one message, acts on it and returns it.
    async fn answer_next(&self, stream: &mut TcpStream) -> io::Result<Vec<u8>> {
        let mut message = vec![0; stream.read_u16().await?.into()];
        // vpcd writes the length and the body apart, and holds the body back until the length is acknowledged.
        #[cfg(target_os = "linux")]
        stream.set_quickack(true)?;
        stream.read_exact(&mut message).await?;
        match message[..] {
            [POWER_OFF | POWER_ON | RESET] => self.card.lock().reset(),
            [SEND_ATR] => {
                let atr = self.card.lock().atr;
                send(stream, atr).await?;
            }
            [_] => {}
            _ => {
                let Reply { response, delay, .. } = self.transmit(&message);
                if !delay.is_zero() {
                    sleep(delay).await;
                }
                if let Some(response) = response {
                    send(stream, &response).await?;
                }
            }
        }
        Ok(message)
    }

    fn transmit(&self, command: &[u8]) -> Reply {
        let time_us = self.since.elapsed().as_micros().try_into().ok();
        let mut reply = self.card.lock().transmit(command);
        let (response, signed_cryptogram) = (reply.response.clone().map(Hex), reply.signed_cryptogram.take());
        let command = Hex(command.to_vec());
        self.trace.lock().push(RawExchange { command, response, time_us, signed_cryptogram });
        reply
    }
}

async fn send(stream: &mut TcpStream, message: &[u8]) -> io::Result<()> {
    let length = u16::try_from(message.len()).map_err(io::Error::other)?;
    stream.write_all(&[&length.to_be_bytes(), message].concat()).await
}
