//! The flags with which `sim`, `probe` and `poi` find the daemon's device ports.

use std::{path::PathBuf, sync::Arc};

use clap::Args;
use tokio_rustls::rustls::ClientConfig;

use super::{
    exit::{CommandError, Exit},
    flags::SettingsArgs,
};
use crate::{
    device::{Ports, Target},
    lab::DeviceSettings,
    model::Role,
    net::tls::{self, Listener, Trust},
    secret,
};

#[derive(Args)]
pub struct DaemonHostArgs {
    /// The daemon's host; the ports are those of the settings [default: the address in the
    /// settings]
    #[arg(long)]
    pub host: Option<String>,
}

#[derive(Args)]
pub struct DeviceArgs {
    /// Connect by WebSocket, and not by framed TCP
    #[arg(long)]
    websocket: bool,
    /// Connect with TLS, trusting the authorities in this PEM file
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// A client certificate and its key, in one PEM file
    #[arg(long, value_name = "FILE", requires = "ca_file")]
    identity_file: Option<PathBuf>,
    #[command(flatten)]
    settings: SettingsArgs,
}

impl DeviceArgs {
    /// Reads the settings and starts the log. Also returns the TLS for a POI's calls to Switcloud.
    pub fn target(
        self,
        role: Role,
        host: Option<String>,
    ) -> Result<(Target, ClientConfig), CommandError> {
        let settings = self.settings.load()?;
        settings.log.start_logging();
        let listen = settings.listen;
        let framed = Ports::Framed {
            poi: listen.poi.port(),
            probe: listen.probe.port(),
            byte_order: settings.devices.byte_order,
        };
        let (listener, address, ports) = match role {
            _ if self.websocket => (
                Listener::DeviceHttp,
                listen.device_http,
                Ports::WebSocket(listen.device_http.port()),
            ),
            Role::Poi => (Listener::Poi, listen.poi, framed),
            Role::Probe => (Listener::Probe, listen.probe, framed),
        };
        if settings.tls.covers(listener) && self.ca_file.is_none() {
            return Err(Exit::Usage.because(format!(
                "the settings give listen.{listener} TLS; name its certificate's authority with \
                 --ca-file"
            )));
        }
        let host = match host {
            Some(host) => host,
            None if address.ip().is_unspecified() => "localhost".to_owned(),
            None => address.ip().to_string(),
        };
        let unusable = |cause| Exit::Usage.because(cause);
        let trust = self
            .ca_file
            .as_deref()
            .map_or(Trust::SystemAnd(None), Trust::Only);
        let tls = tls::client(trust, self.identity_file.as_deref()).map_err(unusable)?;
        let DeviceSettings {
            secret,
            secret_file,
            ..
        } = settings.devices;
        let target = Target {
            host,
            ports,
            tls: self.ca_file.map(|_| Arc::new(tls.clone())),
            secret: secret::resolve("devices.secret", secret, secret_file, &settings.folder)
                .map_err(unusable)?,
        };
        Ok((target, tls))
    }
}
