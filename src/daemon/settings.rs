//! The settings: defaults, then a TOML file, then the environment.

use std::{
    fs,
    num::NonZeroUsize,
    path::{Path, PathBuf},
    time::Duration,
};

use config::{ConfigError, Environment, File, FileFormat};
use serde::{Deserialize, de::IgnoredAny};

use super::log::LogSettings;
use crate::{
    api::AuthSettings,
    engine::PaymentSettings,
    lab::{DeviceSettings, Pools, Timeouts},
    net::{Listen, tls::TlsSettings},
    runs::EvidenceSettings,
    store::StoreSettings,
    suite::SuitesSettings,
    switcloud::SwitcloudToml,
    text::join,
    webhooks::Webhook,
};

/// The settings file that is read from the working folder when no other is named. It need not
/// exist.
pub const SETTINGS_FILE: &str = "swittest.toml";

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
    pub pools: Pools,
    /// [`Self::webhooks`] reads these.
    pub webhooks: IgnoredAny,
    pub auth: AuthSettings,
    pub tls: TlsSettings,
    pub limits: Limits,
    pub log: LogSettings,
    /// The folder of the settings file, which relative paths start from.
    #[serde(skip)]
    pub folder: PathBuf,
    #[serde(skip)]
    pub file: Option<PathBuf>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub device_connections: NonZeroUsize,
    pub unidentified_connections: NonZeroUsize,
    pub api_connections: NonZeroUsize,
    pub followers: NonZeroUsize,
    pub queued_runs: NonZeroUsize,
}

impl Default for Limits {
    fn default() -> Self {
        let limit = |limit| NonZeroUsize::new(limit).expect("no default is zero");
        Self {
            device_connections: limit(100_000),
            unidentified_connections: limit(20_000),
            api_connections: limit(10_000),
            followers: limit(5_000),
            queued_runs: limit(10_000),
        }
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the settings are wrong: {0}")]
pub struct SettingsError(pub(super) String);

impl From<ConfigError> for SettingsError {
    fn from(error: ConfigError) -> Self {
        Self(describe(error))
    }
}

/// Says where the error is and why, without the line or value that the library quotes, which may be
/// a secret.
fn describe(error: ConfigError) -> String {
    match error {
        ConfigError::FileParse { uri, cause } => {
            let cause = cause.to_string();
            let words = cause.lines().filter(|line| !line.contains(" |"));
            format!("{}: {}", uri.unwrap_or_default(), join(words, ": "))
        }
        ConfigError::At {
            error,
            key: Some(key),
            ..
        } => format!("{key}: {}", describe(*error)),
        ConfigError::Type { expected, key, .. } => {
            format!("{}: expected {expected}", key.unwrap_or_default())
        }
        other => without_value(other.to_string()),
    }
}

/// Removes the value that serde quotes when a key has the wrong type.
fn without_value(message: String) -> String {
    match message
        .strip_prefix("invalid type")
        .and_then(|rest| rest.rsplit_once(", expected "))
    {
        Some((_, expected)) => format!("expected {expected}"),
        None => message,
    }
}

impl Settings {
    pub fn suites_folder(&self) -> PathBuf {
        self.folder.join(&self.suites.dir)
    }

    pub fn webhooks(&self) -> Result<Vec<Webhook>, SettingsError> {
        let Some(file) = &self.file else {
            return Ok(Vec::new());
        };
        let toml = fs::read_to_string(file)
            .map_err(|cause| SettingsError(format!("{}: {cause}", file.display())))?;
        Webhook::read_all(&toml, &self.folder).map_err(|(line, message)| {
            SettingsError(format!(
                "{}:{line}: webhooks: {}",
                file.display(),
                without_value(message)
            ))
        })
    }

    pub fn load(file: Option<&Path>) -> Result<Self, SettingsError> {
        let path = file.unwrap_or(Path::new(SETTINGS_FILE));
        let toml = File::from(path)
            .format(FileFormat::Toml)
            .required(file.is_some());
        let mut settings: Self = config::Config::builder()
            .add_source(toml)
            .add_source(Environment::with_prefix("SWITTEST").separator("__"))
            .build()?
            .try_deserialize()?;
        settings.check()?;
        settings.folder = path.parent().map(Path::to_owned).unwrap_or_default();
        settings.file = path.is_file().then(|| path.to_owned());
        Ok(settings)
    }

    fn check(&self) -> Result<(), SettingsError> {
        let Timeouts {
            identify,
            reply,
            payment,
            session,
            ..
        } = self.timeouts;
        let waits = [
            ("timeouts.identify", identify),
            ("timeouts.reply", reply),
            ("timeouts.payment", payment),
            ("timeouts.session", session),
            ("devices.keep_alive", self.devices.keep_alive),
        ];
        if let Some((key, _)) = waits.iter().find(|(_, wait)| wait.0.is_zero()) {
            return Err(SettingsError(format!("{key} must be longer than 0s")));
        }
        if self.store.lease.0 < Duration::from_secs(1) {
            return Err(SettingsError("store.lease must be at least 1s".to_owned()));
        }
        for (name, pool) in &self.pools {
            if pool.poi_ids.is_empty() {
                return Err(SettingsError(format!("pools.{name}.poi_ids names no POI")));
            }
        }
        Ok(())
    }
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
        assert_eq!(
            format!("{:#?}", read(SHIPPED).unwrap()),
            format!("{:#?}", Settings::default())
        );
    }

    #[test]
    fn the_shipped_file_names_every_key() {
        let tables: Vec<_> = SHIPPED
            .split("\n[")
            .skip(1)
            .map(|table| table.split_once(']').unwrap())
            .collect();
        let keys = |toml: &str| {
            let error = read(toml).unwrap_err().to_string();
            let known = error
                .split_once("expected")
                .unwrap()
                .1
                .split(" for key")
                .next()
                .unwrap();
            known
                .split('`')
                .skip(1)
                .step_by(2)
                .map(str::to_owned)
                .collect::<Vec<_>>()
        };
        let mut top_keys = keys("unknown = 1");
        top_keys.retain(|key| !SHIPPED.contains(&format!("# [[{key}]]")));
        assert_eq!(
            top_keys,
            tables.iter().map(|(name, _)| *name).collect::<Vec<_>>()
        );
        for (name, body) in tables {
            let name = if name == "pools" { "pools.any" } else { name };
            for key in keys(&format!("{name}.unknown = 1")) {
                assert!(body.contains(&format!("{key} = ")), "{name}.{key}");
            }
        }
    }
}
