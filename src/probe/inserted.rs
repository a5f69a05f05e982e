//! A card while it is in the reader, and the messages by which a reader talks to it.
//!
//! A message of one byte controls the card's power, and any other is a command.

use std::{
    io,
    sync::OnceLock,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::link::ReaderLink;
use crate::{
    card::{CardState, Reply, SoftwareCard},
    emv::{
        Hex,
        apdu::{MAX_TAPS, RawExchange, RawTrace, TapStart},
    },
};

const POWER_OFF: u8 = 0x00;
pub const POWER_ON: u8 = 0x01;
pub const RESET: u8 = 0x02;
pub const SEND_ATR: u8 = 0x04;

const TAKEN_AWAY: &str = "a second connection to the probe took the card away from the terminal";

pub struct InsertedCard {
    session: Mutex<CardSession>,
    since: Instant,
    is_removed: CancellationToken,
    /// Why the terminal lost the card before it was removed.
    pub loss: OnceLock<String>,
}

/// What the connections that have had the card did with it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Readers {
    /// No connection that is open has sent anything.
    Idle,
    InUse,
    /// The card was taken from a reader that was using it, by a connection that has sent nothing
    /// yet.
    TakenBySilentOne,
}

/// Why a reader no longer has the card.
#[derive(PartialEq, Eq)]
pub enum Departure {
    /// It has left the field by one of its rules, and is back for the next connection.
    Left,
    /// It was removed, or another reader has taken it.
    Gone,
}

struct CardSession {
    card: SoftwareCard,
    trace: RawTrace,
    /// How the tap began that the next command is the first of.
    next_tap: Option<TapStart>,
    readers: Readers,
}

impl InsertedCard {
    pub fn new(card: SoftwareCard) -> Self {
        let session = CardSession {
            card,
            trace: RawTrace::default(),
            next_tap: None,
            readers: Readers::Idle,
        };
        Self {
            session: Mutex::new(session),
            since: Instant::now(),
            is_removed: CancellationToken::new(),
            loss: OnceLock::new(),
        }
    }

    /// Answers a reader until it has powered the card on and read its ATR.
    pub async fn serve_until_powered(&self, link: &mut ReaderLink) -> io::Result<()> {
        let mut has_power = false;
        loop {
            let message = self.answer_next(link).await?;
            match message.ok_or(io::ErrorKind::ConnectionAborted)?[..] {
                [POWER_ON | RESET] => has_power = true,
                [POWER_OFF] => has_power = false,
                [SEND_ATR] if has_power => return Ok(()),
                _ => {}
            }
        }
    }

    /// Puts the card into a new connection's reader.
    pub fn arrive(&self) {
        let mut session = self.session.lock();
        session.start_tap(TapStart::Arrival);
        if session.readers == Readers::InUse {
            session.readers = Readers::TakenBySilentOne;
        }
    }

    /// Answers a reader for as long as it has the card, and then closes the connection. An error
    /// means that the connection ended first.
    pub async fn serve(
        &self,
        mut link: ReaderLink,
        taken: CancellationToken,
    ) -> io::Result<Departure> {
        let serving = async {
            let departure = self.serve_until_departure(&mut link, &taken).await?;
            if departure == Departure::Gone {
                self.watch_former_reader(link).await?;
            }
            Ok(departure)
        };
        let served = self.until_removed(serving).await;
        served.unwrap_or(Ok(Departure::Gone))
    }

    /// Returns `None` if the card is removed before the work is done.
    pub async fn until_removed<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        self.is_removed.run_until_cancelled(work).await
    }

    async fn serve_until_departure(
        &self,
        link: &mut ReaderLink,
        taken: &CancellationToken,
    ) -> io::Result<Departure> {
        loop {
            match taken.run_until_cancelled(self.answer_next(link)).await {
                None => return Ok(Departure::Gone),
                Some(Ok(Some(_))) => {}
                Some(Ok(None)) => {
                    self.session.lock().reader_has_left();
                    return Ok(Departure::Left);
                }
                Some(Err(cause)) => {
                    self.session.lock().reader_has_left();
                    return Err(cause);
                }
            }
        }
    }

    /// A terminal may connect anew for a second tap, and leave its first connection open. It has
    /// lost the card if it uses the first again.
    async fn watch_former_reader(&self, mut link: ReaderLink) -> io::Result<()> {
        link.stop_sending().await?;
        while link.receive().await? == [POWER_OFF] {}
        self.loss.get_or_init(|| TAKEN_AWAY.to_owned());
        Ok(())
    }

    /// Fails if the terminal may have lost the card by no fault of its own.
    pub fn remove(&self) -> Result<(RawTrace, CardState), String> {
        self.is_removed.cancel();
        let mut session = self.session.lock();
        if let Some(loss) = self.loss.get() {
            return Err(loss.clone());
        }
        if session.readers == Readers::TakenBySilentOne {
            return Err(TAKEN_AWAY.to_owned());
        }
        Ok((std::mem::take(&mut session.trace), session.card.state()))
    }

    /// Reads one message, acts on it and returns it. Returns `None` if the card leaves the field.
    async fn answer_next(&self, link: &mut ReaderLink) -> io::Result<Option<Vec<u8>>> {
        let message = link.receive().await?;
        let reply = self.answer(&message).await;
        if reply.leaves {
            return Ok(None);
        }
        if let Some(response) = reply.response {
            link.send(&response).await?;
        }
        Ok(Some(message))
    }

    /// Acts on a control or a command.
    pub async fn answer(&self, message: &[u8]) -> Reply {
        self.session.lock().readers = Readers::InUse;
        let mut reply = Reply::default();
        match message {
            [POWER_OFF | POWER_ON] => self.session.lock().start_tap(TapStart::PowerOn),
            [RESET] => self.session.lock().start_tap(TapStart::Reset),
            [SEND_ATR] => reply.response = Some(self.session.lock().card.atr().to_vec()),
            [_] => {}
            command => reply = self.answer_command(command).await,
        }
        reply
    }

    /// Returns when the reply is due.
    async fn answer_command(&self, command: &[u8]) -> Reply {
        if self.session.lock().card.tap() > MAX_TAPS {
            self.loss.get_or_init(|| {
                format!("the terminal tapped the card {MAX_TAPS} times, which is the limit")
            });
            self.is_removed.cancel();
            return Reply::default();
        }
        let arrival = self.since.elapsed();
        let reply = self.session.lock().transmit(command, arrival);
        if !reply.delay.is_zero() {
            sleep(reply.delay).await;
        }
        let card_time = self.since.elapsed() - arrival;
        self.session.lock().trace.set_card_time(card_time);
        reply
    }
}

impl CardSession {
    fn reader_has_left(&mut self) {
        if self.readers == Readers::InUse {
            self.readers = Readers::Idle;
        }
    }

    /// The power that a card gets when it arrives is part of its arrival.
    fn start_tap(&mut self, start: TapStart) {
        self.card.reset();
        if self.next_tap != Some(TapStart::Arrival) {
            self.next_tap = Some(start);
        }
    }

    fn transmit(&mut self, command: &[u8], time: Duration) -> Reply {
        let reply = self.card.transmit(command);
        self.trace.push(RawExchange {
            tap_start: self.next_tap.take(),
            command: Hex(command.to_vec()),
            response: reply.response.clone().map(Hex),
            time_us: time.as_micros().try_into().ok(),
            card_us: None,
            signed_cryptogram: reply.signed_cryptogram.clone(),
            rule: reply.rule,
        });
        reply
    }
}
