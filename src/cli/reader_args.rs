//! The flags that say how a terminal reaches the software card.

use std::net::SocketAddr;

use clap::Args;
use tokio::net::TcpListener;

use super::exit::{CommandError, Exit};
use crate::probe::{Reader, RelayAddress};

#[derive(Args)]
#[group(id = "reader", multiple = false)]
pub struct ReaderArgs {
    /// Connect to vsmartcard's vpcd, so that each card appears in a PC/SC reader; usually
    /// 127.0.0.1:35963
    #[arg(long, value_name = "HOST:PORT", value_parser = host_and_port)]
    vpcd: Option<String>,
    /// Let the terminal connect to this address, such as 127.0.0.1:7200, and speak vpcd's framing
    #[arg(long, value_name = "IP:PORT")]
    listen: Option<SocketAddr>,
    /// Let an NFC relay connect to this address, such as 0.0.0.0:35963, and stay connected
    #[arg(long, value_name = "IP:PORT")]
    relay: Option<SocketAddr>,
    /// Connect to an NFC relay that listens at this address, and stay connected
    #[arg(long, value_name = "HOST:PORT", value_parser = host_and_port)]
    relay_at: Option<String>,
}

impl ReaderArgs {
    /// Also returns a sentence that says where the cards are. Without any of the flags, there is no
    /// reader.
    pub async fn open(self) -> Result<Option<(Reader, String)>, CommandError> {
        Ok(Some(if let Some(address) = self.listen {
            let (listener, address) = bind(address).await?;
            (
                Reader::listening(listener),
                format!("the terminal can reach its cards at {address}"),
            )
        } else if let Some(address) = self.relay {
            let (listener, address) = bind(address).await?;
            let place = format!("a relay can reach its cards at {address}");
            (Reader::relay(RelayAddress::Listener(listener)), place)
        } else if let Some(address) = self.relay_at {
            let place = format!("each card goes to the relay at {address}");
            (Reader::relay(RelayAddress::Remote(address)), place)
        } else if let Some(address) = self.vpcd {
            let place = format!("each card goes into vpcd's reader at {address}");
            (Reader::vpcd(address), place)
        } else {
            return Ok(None);
        }))
    }
}

async fn bind(address: SocketAddr) -> Result<(TcpListener, SocketAddr), CommandError> {
    let unusable = |cause| Exit::Usage.because(format!("cannot listen on {address}: {cause}"));
    let listener = TcpListener::bind(address).await.map_err(unusable)?;
    let address = listener.local_addr().map_err(unusable)?;
    Ok((listener, address))
}

fn host_and_port(text: &str) -> Result<String, &'static str> {
    let is_valid = text
        .rsplit_once(':')
        .is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok());
    if is_valid {
        Ok(text.to_owned())
    } else {
        Err("expected a host and a port, such as 127.0.0.1:35963")
    }
}
