//! Removes secrets from text that came from a remote Switcloud.

use secrecy::{ExposeSecret, SecretString};

use crate::{
    model::Redacted,
    switcloud::settings::{Logins, SwitcloudSettings},
};

/// Knows the secrets of both logins, and the value of the attestation header.
pub struct Redactor {
    secrets: Vec<SecretString>,
}

impl Redactor {
    pub fn new(logins: &Logins, settings: &SwitcloudSettings) -> Self {
        let mut secrets = Vec::new();
        if let Some(admin) = &logins.admin {
            secrets.extend(encodings(&admin.secret));
        }
        if let Some(machine) = &logins.machine {
            secrets.extend(encodings(&machine.secret));
        }
        if let Some((_, value)) = &settings.attestation_header {
            secrets.extend(encodings(value));
        }
        Self { secrets }
    }

    pub fn redact(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for secret in &self.secrets {
            text = text.replace(secret.expose_secret(), Redacted::Redacted.name());
        }
        text
    }
}

/// Returns the forms in which a server may echo a secret: URL-encoded, JSON-escaped and unchanged.
fn encodings(secret: &SecretString) -> [SecretString; 3] {
    let plain: &str = secret.expose_secret();
    let in_form: String = form_urlencoded::byte_serialize(plain.as_bytes()).collect();
    let quoted = serde_json::to_string(plain).expect("any text is JSON");
    let in_json = &quoted[1..quoted.len() - 1];
    [in_form.into(), in_json.into(), secret.clone()]
}
