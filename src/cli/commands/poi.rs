//! `swittest poi`.

use std::{ffi::OsString, net::SocketAddr};

use clap::{ArgGroup, Args};

use crate::{
    cli::{
        device_args::DeviceArgs,
        exit::{CommandResult, Exit},
        signals::Signals,
    },
    device,
    model::{Interval, PoiId, Role},
    poi::{HostListener, Operator, OutsidePoi, PaymentCommand, Person, PoiSettings},
};

#[derive(Args)]
#[command(group = ArgGroup::new("operator").required(true))]
pub struct PoiCommand {
    /// The terminal's ID, which its probe has too
    #[arg(long, value_name = "ID")]
    poi_id: PoiId,
    /// Tell a person what to do, and ask what the terminal showed
    #[arg(long, group = "operator")]
    ask: bool,
    /// The terminal always has this configuration, and its own clock; other tests are NOT RUN
    #[arg(long, value_name = "NAME")]
    fixed_config: Option<String>,
    /// Nobody can do what a test's `cardholder` says, so such tests are NOT RUN
    #[arg(long)]
    no_cardholder: bool,
    /// Listen here for your host simulator's authorizations and reversals, as in 127.0.0.1:7300
    #[arg(long, value_name = "IP:PORT")]
    host: Option<SocketAddr>,
    /// How long a reversal may take after the command has ended
    #[arg(long, value_name = "TIME", requires = "host", default_value = "2s")]
    host_wait: Interval,
    /// The daemon's host; the ports are those of the settings [default: the address in the
    /// settings]
    #[arg(long, value_name = "HOST")]
    daemon_host: Option<String>,
    #[command(flatten)]
    device: DeviceArgs,
    /// The program that makes one payment, and its arguments
    #[arg(last = true, value_name = "COMMAND", group = "operator")]
    command: Vec<OsString>,
}

impl PoiCommand {
    pub async fn execute(self) -> CommandResult {
        let mut signals = Signals::catch()?;
        let (target, tls) = self.device.target(Role::Poi, self.daemon_host)?;
        let mut host = None;
        if let Some(address) = self.host {
            let listener = HostListener::bind(address).map_err(|cause| {
                Exit::Usage.because(format!("cannot listen on {address}: {cause}"))
            })?;
            tracing::info!(poi_id = %self.poi_id, "the host can send its requests to {}", listener.address);
            host = Some(listener);
        }
        let operator = if self.ask {
            Operator::Person(Person::at_standard_input())
        } else {
            Operator::Command(PaymentCommand(self.command))
        };
        let settings = PoiSettings {
            fixed_config: self.fixed_config,
            plays_cardholder: !self.no_cardholder,
            host_wait: self.host_wait.0,
        };
        let poi = OutsidePoi::new(operator, host, settings, device::http_client(tls));
        tokio::select! {
            () = device::stay_connected(poi, Role::Poi, &self.poi_id, &target, None) => {}
            _ = signals.next() => {}
        }
        Ok(Exit::Done)
    }
}
