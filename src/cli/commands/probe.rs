//! `swittest probe`.

use std::net::SocketAddr;

use clap::{ArgGroup, Args};
use tokio::net::TcpListener;

use crate::{
    cli::{
        device_args::DeviceArgs,
        exit::{CommandResult, Exit},
        signals::Signals,
    },
    device,
    model::{Interval, PoiId, Role},
    probe::{DEFAULT_MAX_PAUSE, Probe, Reader},
};

#[derive(Args)]
#[command(group = ArgGroup::new("reader").required(true))]
pub struct ProbeCommand {
    /// The ID of the terminal that reads the cards
    #[arg(long, value_name = "ID")]
    poi_id: PoiId,
    /// Connect to vsmartcard's vpcd, so that each card appears in a PC/SC reader; usually
    /// 127.0.0.1:35963
    #[arg(long, value_name = "HOST:PORT", group = "reader", value_parser = host_and_port)]
    vpcd: Option<String>,
    /// Let the terminal connect to this address, such as 127.0.0.1:7200, and speak vpcd's framing
    #[arg(long, value_name = "IP:PORT", group = "reader")]
    listen: Option<SocketAddr>,
    /// A payment is NON CONCLUSIVE if the probe did not run for longer than this, with the card in
    /// the reader
    #[arg(long, value_name = "TIME", default_value_t = DEFAULT_MAX_PAUSE)]
    max_pause: Interval,
    #[command(flatten)]
    device: DeviceArgs,
}

impl ProbeCommand {
    pub async fn execute(self) -> CommandResult {
        let mut signals = Signals::catch()?;
        let (target, _) = self.device.target(Role::Probe)?;
        let reader = if let Some(address) = self.listen {
            let unusable =
                |cause| Exit::Usage.because(format!("cannot listen on {address}: {cause}"));
            let listener = TcpListener::bind(address).await.map_err(unusable)?;
            let address = listener.local_addr().map_err(unusable)?;
            tracing::info!(poi_id = %self.poi_id, "the terminal can reach its cards at {address}");
            Reader::listening(listener)
        } else {
            let address = self.vpcd.expect("one of the two flags is required");
            tracing::info!(poi_id = %self.poi_id, "each card goes into vpcd's reader at {address}");
            Reader::vpcd(address)
        };
        let probe = Probe::new(reader, self.max_pause.0);
        tokio::select! {
            () = device::stay_connected(probe, Role::Probe, &self.poi_id, &target, None) => {}
            _ = signals.next() => {}
        }
        Ok(Exit::Done)
    }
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
