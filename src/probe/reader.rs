//! The ways for a terminal to reach the card.

use std::{collections::VecDeque, io, sync::Arc, time::Duration};

use tokio::{
    net::{TcpListener, TcpStream},
    sync::watch,
    time::{sleep, timeout},
};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use super::{
    inserted::{Departure, InsertedCard},
    link::ReaderLink,
    relay::{NfcRelay, RelayAddress},
};

/// The pause after a failed `accept`, such as for lack of descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// pcscd polls every 400 ms. It needs one poll to see a card leave, and another to power the next
/// one on.
const POWER_ON_TIMEOUT: Duration = Duration::from_millis(1500);

/// How many connections to `--listen` are kept open: the one that has the card, and those that had
/// it last.
const MAX_CONNECTIONS: usize = 8;

pub struct Reader(ReaderAccess);

enum ReaderAccess {
    /// The probe connects to this address for each card, which then appears in a PC/SC reader.
    Vpcd(String),
    Relay(NfcRelay),
    /// The terminal connects to the probe.
    Listening {
        latest_card: watch::Sender<Option<Arc<InsertedCard>>>,
        _accepting: AbortOnDropHandle<()>,
    },
}

impl Reader {
    pub fn vpcd(address: String) -> Self {
        Self(ReaderAccess::Vpcd(address))
    }

    pub fn relay(address: RelayAddress) -> Self {
        Self(ReaderAccess::Relay(NfcRelay::start(address)))
    }

    pub(super) fn is_relay(&self) -> bool {
        matches!(self.0, ReaderAccess::Relay(_))
    }

    /// Fails if the terminal cannot have had the card.
    pub(super) fn remove(&self) -> Result<(), String> {
        match &self.0 {
            ReaderAccess::Relay(relay) => relay.remove(),
            ReaderAccess::Vpcd(_) | ReaderAccess::Listening { .. } => Ok(()),
        }
    }

    pub fn listening(listener: TcpListener) -> Self {
        let (latest_card, cards) = watch::channel(None);
        Self(ReaderAccess::Listening {
            latest_card,
            _accepting: AbortOnDropHandle::new(tokio::spawn(accept(listener, cards))),
        })
    }

    /// Returns when a terminal can read the card.
    pub(super) async fn insert(&self, card: Arc<InsertedCard>) -> Result<(), String> {
        match &self.0 {
            ReaderAccess::Listening { latest_card, .. } => {
                latest_card.send_replace(Some(card));
                Ok(())
            }
            ReaderAccess::Relay(relay) => {
                relay.insert(card);
                Ok(())
            }
            ReaderAccess::Vpcd(address) => insert_into_vpcd(address, card).await,
        }
    }
}

async fn insert_into_vpcd(address: &str, card: Arc<InsertedCard>) -> Result<(), String> {
    card.arrive();
    let link = connect_until_powered(address, &card).await?;
    let address = address.to_owned();
    tokio::spawn(async move {
        let served = card
            .until_removed(serve_in_vpcd(&address, link, &card))
            .await;
        if let Some(Err(why)) = served {
            card.loss.get_or_init(|| why);
        }
    });
    Ok(())
}

/// A card that has left the field comes back at once.
async fn serve_in_vpcd(
    address: &str,
    mut link: ReaderLink,
    card: &InsertedCard,
) -> Result<(), String> {
    loop {
        let served = card.serve(link, CancellationToken::new()).await;
        if served.map_err(connection_ended)? == Departure::Gone {
            return Ok(());
        }
        card.arrive();
        link = connect_until_powered(address, card).await?;
    }
}

/// When a terminal touches a card that has just been removed, vpcd reports the removal to that call
/// and not to pcscd's polling. pcscd then takes the next card for the same one, and never powers it
/// on. Connecting again shows it a removal.
async fn connect_until_powered(address: &str, card: &InsertedCard) -> Result<ReaderLink, String> {
    loop {
        let stream = TcpStream::connect(address)
            .await
            .map_err(|cause| format!("cannot reach vpcd at {address}: {cause}"))?;
        let mut link = ReaderLink::new(stream).map_err(connection_ended)?;
        if let Ok(served) = timeout(POWER_ON_TIMEOUT, card.serve_until_powered(&mut link)).await {
            served.map_err(connection_ended)?;
            return Ok(link);
        }
        tracing::info!("the reader has not powered the card on, so the probe inserts it again");
    }
}

fn connection_ended(cause: io::Error) -> String {
    format!("the connection to vpcd ended with the card in the reader: {cause}")
}

/// A card is in one reader at a time, so a new connection replaces the one before. Without a card,
/// it is closed at once.
async fn accept(listener: TcpListener, latest_card: watch::Receiver<Option<Arc<InsertedCard>>>) {
    let mut connections = VecDeque::new();
    let mut taken = CancellationToken::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let Some(card) = latest_card.borrow().clone() else {
            continue;
        };
        taken.cancel();
        taken = CancellationToken::new();
        card.arrive();
        if connections.len() == MAX_CONNECTIONS {
            connections.pop_front();
        }
        let taken = taken.clone();
        let serving = async move { card.serve(ReaderLink::new(stream)?, taken).await };
        connections.push_back(AbortOnDropHandle::new(tokio::spawn(serving)));
    }
}
