//! The `[switcloud]` settings.

use std::path::{Path, PathBuf};

use reqwest::header::{HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::secret;

/// The settings as they are written in the file.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SwitcloudToml {
    public_url: Option<String>,
    url: Option<String>,
    ca_file: Option<PathBuf>,
    client_id: Option<String>,
    client_secret: Option<SecretString>,
    client_secret_file: Option<PathBuf>,
    admin_email: Option<String>,
    admin_password: Option<SecretString>,
    admin_password_file: Option<PathBuf>,
    attestation_header_name: Option<String>,
    attestation_header_value: Option<SecretString>,
    attestation_header_value_file: Option<PathBuf>,
    trust_any_device: bool,
}

/// The settings after they have been checked and their secret files have been read.
#[derive(Debug, Clone, Default)]
pub struct SwitcloudSettings {
    pub(super) public_url: Option<String>,
    /// The URL of a remote Switcloud. Without it, the embedded one is used.
    pub(super) url: Option<String>,
    pub(super) ca_file: Option<PathBuf>,
    pub(super) logins: Logins,
    pub(super) attestation_header: Option<(String, SecretString)>,
    pub trust_any_device: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Logins {
    /// The login that uploads configurations.
    pub admin: Option<SwitcloudLogin>,
    /// The login that creates and reads payments. A POI is sent this login, never the admin's.
    pub machine: Option<SwitcloudLogin>,
}

#[derive(Debug, Clone)]
pub struct SwitcloudLogin {
    pub name: String,
    pub secret: SecretString,
}

impl SwitcloudToml {
    /// Reads the secret files, whose paths are relative to `folder`, and checks that the settings
    /// are consistent.
    pub fn resolve(self, folder: &Path) -> Result<SwitcloudSettings, String> {
        let pair = |keys: [&str; 2], name: Option<String>, given, file| match (
            name,
            secret::resolve(&format!("switcloud.{}", keys[1]), given, file, folder)?,
        ) {
            (Some(name), Some(secret)) => Ok(Some(SwitcloudLogin { name, secret })),
            (None, None) => Ok(None),
            _ => Err(format!(
                "switcloud.{} and switcloud.{} go together",
                keys[0], keys[1]
            )),
        };
        let machine = pair(
            ["client_id", "client_secret"],
            self.client_id,
            self.client_secret,
            self.client_secret_file,
        )?;
        let admin = pair(
            ["admin_email", "admin_password"],
            self.admin_email,
            self.admin_password,
            self.admin_password_file,
        )?;
        let keys = ["attestation_header_name", "attestation_header_value"];
        let header = pair(
            keys,
            self.attestation_header_name,
            self.attestation_header_value,
            self.attestation_header_value_file,
        )?;
        if header.as_ref().is_some_and(|header| {
            HeaderName::try_from(&header.name).is_err()
                || HeaderValue::try_from(header.secret.expose_secret()).is_err()
        }) {
            return Err(
                "switcloud.attestation_header_name or its value cannot be in an HTTP header"
                    .to_owned(),
            );
        }
        for (key, url) in [("url", &self.url), ("public_url", &self.public_url)] {
            if url.as_ref().is_some_and(|url| {
                !url.starts_with("http://") && !url.starts_with("https://") || url.contains('@')
            }) {
                return Err(format!(
                    "switcloud.{key} must start with http:// or https://, and hold no password"
                ));
            }
        }
        if self.url.is_none() && (machine.is_some() || admin.is_some()) {
            return Err(
                "the logins under [switcloud] are for a remote one, and switcloud.url is not set"
                    .to_owned(),
            );
        }
        Ok(SwitcloudSettings {
            public_url: self.public_url,
            url: self.url,
            ca_file: self.ca_file.map(|file| secret::locate(&file, folder)),
            logins: Logins { admin, machine },
            attestation_header: header.map(|SwitcloudLogin { name, secret }| (name, secret)),
            trust_any_device: self.trust_any_device,
        })
    }
}
