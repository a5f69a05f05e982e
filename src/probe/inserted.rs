//! A card while it is in the reader, and the messages by which a reader talks to it.
//!
//! The framing is that of vsmartcard's vpcd: a 16-bit big-endian length, and then the bytes. A message of one byte
//! controls the card's power, and any other is a command.

use std::{convert::Infallible, io, sync::OnceLock, time::Instant};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    sync::Notify,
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
    /// Notified when the reader has powered the card on and read its ATR.
    pub is_seen: Notify,
    pub is_removed: CancellationToken,
    /// Why the terminal lost the card before it was removed.
    pub loss: OnceLock<String>,
}

impl InsertedCard {
    pub fn new(card: SoftwareCard) -> Self {
        Self {
            card: Mutex::new(card),
            trace: Mutex::default(),
            since: Instant::now(),
            is_seen: Notify::new(),
            is_removed: CancellationToken::new(),
            loss: OnceLock::new(),
        }
    }

    /// Answers a reader until the card is removed. An error means that the connection ended first.
    pub async fn serve(&self, stream: TcpStream) -> io::Result<()> {
        self.card.lock().reset();
        self.is_removed.run_until_cancelled(self.answer_all(stream)).await.transpose().map(drop)
    }

    pub fn remove(&self) -> Result<(Trace, CardState), String> {
        self.is_removed.cancel();
        self.loss.get().cloned().map_or(Ok(()), Err)?;
        Ok((std::mem::take(&mut self.trace.lock()), self.card.lock().state()))
    }

    async fn answer_all(&self, mut stream: TcpStream) -> io::Result<Infallible> {
        stream.set_nodelay(true)?;
        let mut has_power = false;
        loop {
            let mut message = vec![0; stream.read_u16().await?.into()];
            // vpcd writes the length and the body apart, and holds the body back until the length is acknowledged.
            #[cfg(target_os = "linux")]
            stream.set_quickack(true)?;
            stream.read_exact(&mut message).await?;
            match message[..] {
                [control @ (POWER_OFF | POWER_ON | RESET)] => {
                    has_power = control != POWER_OFF;
                    self.card.lock().reset();
                }
                [SEND_ATR] => {
                    let atr = self.card.lock().atr;
                    send(&mut stream, atr).await?;
                    if has_power {
                        self.is_seen.notify_one();
                    }
                }
                [_] => {}
                _ => {
                    let Reply { response, delay, .. } = self.transmit(message);
                    if !delay.is_zero() {
                        sleep(delay).await;
                    }
                    if let Some(response) = response {
                        send(&mut stream, &response).await?;
                    }
                }
            }
        }
    }

    fn transmit(&self, command: Vec<u8>) -> Reply {
        let time_us = self.since.elapsed().as_micros().try_into().ok();
        let mut reply = self.card.lock().transmit(&command);
        let (response, signed_cryptogram) = (reply.response.clone().map(Hex), reply.signed_cryptogram.take());
        self.trace.lock().push(RawExchange { command: Hex(command), response, time_us, signed_cryptogram });
        reply
    }
}

async fn send(stream: &mut TcpStream, message: &[u8]) -> io::Result<()> {
    let length = u16::try_from(message.len()).map_err(io::Error::other)?;
    stream.write_all(&[&length.to_be_bytes(), message].concat()).await
}
