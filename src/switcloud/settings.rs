//! The `[switcloud]` settings.

use std::path::{Path, PathBuf};

use secrecy::SecretString;
use serde::Deserialize;

use crate::{model::Credentials, secret};

/// The settings as they are written.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SwitcloudToml {
    public_url: Option<String>,
    url: Option<String>,
    client_id: Option<String>,
    client_secret: Option<SecretString>,
    client_secret_file: Option<PathBuf>,
    attestation_header_name: Option<String>,
    attestation_header_value: Option<SecretString>,
    attestation_header_value_file: Option<PathBuf>,
    trust_any_device: bool,
}

#[derive(Debug, Clone, Default)]
pub struct SwitcloudSettings {
    pub(super) public_url: Option<String>,
    pub(super) trust_any_device: bool,
    pub(super) remote: Option<Credentials>,
    pub(super) attestation_header: Option<(String, SecretString)>,
}

impl SwitcloudToml {
    /// Reads the secrets that are in files, which are relative to `folder`, and checks that the keys fit together.
    pub fn resolve(self, folder: &Path) -> Result<SwitcloudSettings, String> {
        let client_secret =
            secret::resolve("switcloud.client_secret", self.client_secret, self.client_secret_file, folder)?;
        let header_value = secret::resolve(
            "switcloud.attestation_header_value",
            self.attestation_header_value,
            self.attestation_header_value_file,
            folder,
        )?;
        if self.attestation_header_name.is_some() != header_value.is_some() {
            return Err(
                "switcloud.attestation_header_name and switcloud.attestation_header_value go together"
                    .to_owned(),
            );
        }
        for (key, url) in [("url", &self.url), ("public_url", &self.public_url)] {
            if url.as_ref().is_some_and(|url| !url.starts_with("http://") && !url.starts_with("https://")) {
                return Err(format!("switcloud.{key} must start with http:// or https://"));
            }
        }
        let remote = match (self.url, self.client_id, client_secret) {
            (None, None, None) => None,
            (Some(switcloud_url), Some(client_id), Some(client_secret)) => Some(Credentials {
                switcloud_url,
                client_id,
                client_secret,
                attestation_header_name: self.attestation_header_name.clone(),
                attestation_header_value: header_value.clone(),
            }),
            _ => {
                return Err(
                    "switcloud.url, switcloud.client_id and switcloud.client_secret go together".to_owned()
                );
            }
        };
        Ok(SwitcloudSettings {
            public_url: self.public_url,
            trust_any_device: self.trust_any_device,
            remote,
            attestation_header: self.attestation_header_name.zip(header_value),
        })
    }
}
