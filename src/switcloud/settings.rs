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
        let machine = NamedSecret {
            name_key: "client_id",
            name: self.client_id,
            secret_key: "client_secret",
            secret: self.client_secret,
            secret_file: self.client_secret_file,
        };
        let machine = machine.resolve(folder)?;
        let admin = NamedSecret {
            name_key: "admin_email",
            name: self.admin_email,
            secret_key: "admin_password",
            secret: self.admin_password,
            secret_file: self.admin_password_file,
        };
        let admin = admin.resolve(folder)?;
        let header = NamedSecret {
            name_key: "attestation_header_name",
            name: self.attestation_header_name,
            secret_key: "attestation_header_value",
            secret: self.attestation_header_value,
            secret_file: self.attestation_header_value_file,
        };
        let header = header.resolve(folder)?;
        if let Some(header) = &header {
            check_header(&header.name, &header.secret)?;
        }
        if let Some(url) = &self.url {
            check_url("url", url)?;
        }
        if let Some(url) = &self.public_url {
            check_url("public_url", url)?;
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
            attestation_header: header.map(|header| (header.name, header.secret)),
            trust_any_device: self.trust_any_device,
        })
    }
}

/// A name and a secret that must be set together, with their keys in the file.
struct NamedSecret {
    name_key: &'static str,
    name: Option<String>,
    secret_key: &'static str,
    secret: Option<SecretString>,
    secret_file: Option<PathBuf>,
}

impl NamedSecret {
    fn resolve(self, folder: &Path) -> Result<Option<SwitcloudLogin>, String> {
        let name_key = format!("switcloud.{}", self.name_key);
        let secret_key = format!("switcloud.{}", self.secret_key);
        let secret = secret::resolve(&secret_key, self.secret, self.secret_file, folder)?;
        match (self.name, secret) {
            (Some(name), Some(secret)) => Ok(Some(SwitcloudLogin { name, secret })),
            (None, None) => Ok(None),
            _ => Err(format!("{name_key} and {secret_key} go together")),
        }
    }
}

fn check_header(name: &str, value: &SecretString) -> Result<(), String> {
    let is_valid_name = HeaderName::try_from(name).is_ok();
    let is_valid_value = HeaderValue::try_from(value.expose_secret()).is_ok();
    if is_valid_name && is_valid_value {
        return Ok(());
    }
    Err("switcloud.attestation_header_name or its value cannot be in an HTTP header".to_owned())
}

fn check_url(key: &str, url: &str) -> Result<(), String> {
    let is_http = url.starts_with("http://") || url.starts_with("https://");
    if is_http && !url.contains('@') {
        return Ok(());
    }
    Err(format!(
        "switcloud.{key} must start with http:// or https://, and hold no password"
    ))
}
