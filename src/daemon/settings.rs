//! The settings: defaults, then a TOML file, then the environment.

use std::{
    net::{Ipv4Addr, SocketAddr, ToSocketAddrs},
    path::{Path, PathBuf},
};

use config::{ConfigError, Environment, File, FileFormat};
use serde::{Deserialize, Deserializer, de};

use super::{log::LogSettings, ports::Limits};
use crate::{
    api::AuthSettings,
    engine::PaymentSettings,
    lab::{DeviceSettings, Timeouts},
    net::tls::TlsSettings,
    runs::EvidenceSettings,
    store::StoreSettings,
    suite::SuitesSettings,
    switcloud::SwitcloudToml,
    text::join,
};

/// Read from the working folder, if it is there and no other file is named.
pub const FILE_NAME: &str = "swittest.toml";

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub listen: Listen,
    pub store: StoreSettings,
    pub suites: SuitesSettings,
    pub timeouts: Timeouts,
    pub devices: DeviceSettings,
    pub payments: PaymentSettings,
    pub evidence: EvidenceSettings,
    pub switcloud: SwitcloudToml,
    pub auth: AuthSettings,
    pub tls: TlsSettings,
    pub limits: Limits,
    pub log: LogSettings,
    /// What relative paths start from: the folder of the file.
    #[serde(skip)]
    pub folder: PathBuf,
}

#[derive(Debug, thiserror::Error)]
#[error("the settings are wrong: {0}")]
pub struct SettingsError(pub(super) String);

impl From<ConfigError> for SettingsError {
    fn from(error: ConfigError) -> Self {
        Self(describe(error))
    }
}

/// The place and the cause, but not the line or the value that the library quotes: it may be a secret.
fn describe(error: ConfigError) -> String {
    match error {
        ConfigError::FileParse { uri, cause } => {
            let cause = cause.to_string();
            let words = cause.lines().filter(|line| !line.contains(" |"));
            format!("{}: {}", uri.unwrap_or_default(), join(words, ": "))
        }
        ConfigError::At { error, key: Some(key), .. } => format!("{key}: {}", describe(*error)),
        ConfigError::Type { expected, key, .. } => {
            format!("{}: expected {expected}", key.unwrap_or_default())
        }
        other => {
            let message = other.to_string();
            match message.strip_prefix("invalid type").and_then(|rest| rest.rsplit_once(", expected ")) {
                Some((_, expected)) => format!("expected {expected}"),
                None => message,
            }
        }
    }
}

impl Settings {
    pub fn load(file: Option<&Path>) -> Result<Self, SettingsError> {
        let path = file.unwrap_or(Path::new(FILE_NAME));
        let settings: Self = config::Config::builder()
            .add_source(File::from(path).format(FileFormat::Toml).required(file.is_some()))
            .add_source(Environment::with_prefix("SWITTEST").separator("__"))
            .build()?
            .try_deserialize()?;
        let Timeouts { identify, reply, payment, session, .. } = settings.timeouts;
        let waits = [
            ("timeouts.identify", identify),
            ("timeouts.reply", reply),
            ("timeouts.payment", payment),
            ("timeouts.session", session),
            ("devices.keep_alive", settings.devices.keep_alive),
        ];
        if let Some((key, _)) = waits.iter().find(|(_, wait)| wait.0.is_zero()) {
            return Err(SettingsError(format!("{key} must be longer than 0s")));
        }
        Ok(Self { folder: path.parent().map(Path::to_owned).unwrap_or_default(), ..settings })
    }
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Listen {
    #[serde(deserialize_with = "address")]
    pub api: SocketAddr,
    #[serde(deserialize_with = "address")]
    pub device_http: SocketAddr,
    #[serde(deserialize_with = "address")]
    pub poi: SocketAddr,
    #[serde(deserialize_with = "address")]
    pub probe: SocketAddr,
}

impl Default for Listen {
    fn default() -> Self {
        Self::on_loopback([8090, 8091, 7101, 7102])
    }
}

impl Listen {
    pub fn on_loopback(ports: [u16; 4]) -> Self {
        let [api, device_http, poi, probe] = ports.map(|port| (Ipv4Addr::LOCALHOST, port).into());
        Self { api, device_http, poi, probe }
    }

    /// Lets devices connect from the network. The API stays as it is.
    pub fn open_to_lan(&mut self) {
        for address in [&mut self.device_http, &mut self.poi, &mut self.probe] {
            if address.ip().is_loopback() {
                address.set_ip(Ipv4Addr::UNSPECIFIED.into());
            }
        }
    }
}

fn address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    let text = String::deserialize(deserializer)?;
    let found = text.trim().to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| {
        de::Error::custom(format!("`{text}` is not an address and a port, such as 127.0.0.1:8090"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHIPPED: &str = include_str!("../../config/swittest.toml");

    fn read(toml: &str) -> Result<Settings, ConfigError> {
        config::Config::builder()
            .add_source(File::from_str(toml, FileFormat::Toml))
            .build()?
            .try_deserialize()
    }

    #[test]
    fn the_shipped_file_holds_the_defaults() {
        assert_eq!(format!("{:#?}", read(SHIPPED).unwrap()), format!("{:#?}", Settings::default()));
    }

    #[test]
    fn the_shipped_file_names_every_key() {
        let tables: Vec<_> =
            SHIPPED.split("\n[").skip(1).map(|table| table.split_once(']').unwrap()).collect();
        let keys = |toml: &str| {
            let error = read(toml).unwrap_err().to_string();
            let known = error.split_once("expected").unwrap().1.split(" for key").next().unwrap();
            known.split('`').skip(1).step_by(2).map(str::to_owned).collect::<Vec<_>>()
        };
        assert_eq!(keys("unknown = 1"), tables.iter().map(|(name, _)| *name).collect::<Vec<_>>());
        for (name, body) in tables {
            for key in keys(&format!("{name}.unknown = 1")) {
                assert!(body.contains(&format!("{key} = ")), "{name}.{key}");
            }
        }
    }
}
