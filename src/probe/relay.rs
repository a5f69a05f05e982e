//! An NFC relay, which keeps one connection for as long as it runs. The card changes behind it.

use std::{io, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    net::{TcpListener, TcpStream},
    time::sleep,
};
use tokio_util::task::AbortOnDropHandle;

use super::{
    inserted::{InsertedCard, POWER_ON, RESET, SEND_ATR},
    link::ReaderLink,
};
use crate::{
    card::ATR_CONTACTLESS,
    emv::apdu::{Instruction, StatusWord},
};

const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

pub enum RelayAddress {
    /// The relay connects to the probe, as the Android card emulator does.
    Listener(TcpListener),
    /// The relay listens there, as `pcsc-relay` does by default.
    Remote(String),
}

pub struct NfcRelay {
    state: Arc<Mutex<RelayState>>,
    _serving: AbortOnDropHandle<()>,
}

#[derive(Default)]
struct RelayState {
    card: Option<Arc<InsertedCard>>,
    /// Whether a terminal has begun with this card. Until then, commands are the rest of something
    /// earlier.
    has_begun: bool,
    is_connected: bool,
}

impl NfcRelay {
    pub fn start(address: RelayAddress) -> Self {
        let state = Arc::default();
        let serving = tokio::spawn(stay_connected(address, Arc::clone(&state)));
        Self {
            state,
            _serving: AbortOnDropHandle::new(serving),
        }
    }

    /// A relay need not be connected yet, since a phone connects when it meets the antenna.
    pub fn insert(&self, card: Arc<InsertedCard>) {
        card.arrive();
        let mut state = self.state.lock();
        state.card = Some(card);
        state.has_begun = false;
    }

    /// Fails if the terminal cannot have had the card.
    pub fn remove(&self) -> Result<(), String> {
        let mut state = self.state.lock();
        if state.card.take().is_some() && !state.is_connected && !state.has_begun {
            return Err("no relay is connected to the probe".to_owned());
        }
        Ok(())
    }
}

/// A relay that connects again replaces its earlier connection, which may be dead without a sign.
async fn stay_connected(address: RelayAddress, state: Arc<Mutex<RelayState>>) {
    let mut stream = next_connection(&address).await;
    loop {
        tracing::info!("a relay is connected");
        state.lock().is_connected = true;
        let newer = async {
            match &address {
                RelayAddress::Listener(_) => next_connection(&address).await,
                RelayAddress::Remote(_) => std::future::pending().await,
            }
        };
        let newer = tokio::select! {
            _ = serve(stream, &state) => None,
            newer = newer => Some(newer),
        };
        tracing::info!("the relay's connection has ended");
        state.lock().lose_connection(newer.is_some());
        stream = match newer {
            Some(newer) => newer,
            None => next_connection(&address).await,
        };
    }
}

async fn next_connection(address: &RelayAddress) -> TcpStream {
    loop {
        let connected = match address {
            RelayAddress::Listener(listener) => listener.accept().await.map(|(stream, _)| stream),
            RelayAddress::Remote(address) => {
                sleep(RECONNECT_PAUSE).await;
                TcpStream::connect(address).await
            }
        };
        match connected {
            Ok(stream) => return stream,
            Err(_) => sleep(RECONNECT_PAUSE).await,
        }
    }
}

async fn serve(stream: TcpStream, state: &Mutex<RelayState>) -> io::Result<()> {
    let mut link = ReaderLink::new(stream)?;
    loop {
        let message = link.receive().await?;
        let card = state.lock().card_for(&message);
        let mut response = None;
        if let Some(card) = card {
            let answered = card.until_removed(card.answer(&message)).await;
            response = answered.and_then(|reply| reply.response);
        }
        if let Some(response) = response.or_else(|| answer_without_card(&message)) {
            link.send(&response).await?;
        }
    }
}

impl RelayState {
    fn card_for(&mut self, message: &[u8]) -> Option<Arc<InsertedCard>> {
        let card = self.card.clone()?;
        self.has_begun |= matches!(message, [POWER_ON | RESET])
            || Instruction::of(message) == Instruction::Select;
        (self.has_begun || message.len() == 1).then_some(card)
    }

    fn lose_connection(&mut self, is_replaced: bool) {
        self.is_connected = false;
        if let Some(card) = self
            .card
            .as_ref()
            .filter(|_| self.has_begun || !is_replaced)
        {
            let why = "the relay's connection ended in the middle of the payment";
            card.loss.get_or_init(|| why.to_owned());
        }
    }
}

/// Answers as a card that has no application. A control other than that for the ATR gets no answer.
fn answer_without_card(message: &[u8]) -> Option<Vec<u8>> {
    let status = match message {
        [SEND_ATR] => return Some(ATR_CONTACTLESS.to_vec()),
        [_] => return None,
        _ if Instruction::of(message) == Instruction::Select => StatusWord::FILE_NOT_FOUND,
        _ => StatusWord::CONDITIONS_NOT_SATISFIED,
    };
    Some(status.0.to_vec())
}
