//! The `[tls]` settings, and the TLS configurations for servers and clients.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::Deserialize;
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ClientConfig, RootCertStore, ServerConfig,
        crypto::{CryptoProvider, ring},
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
        server::WebPkiClientVerifier,
    },
};

use crate::{secret, text::named_enum};

const VERSIONS: &str = "ring has TLS 1.2 and 1.3";

named_enum! {
    /// A listener, named by its key under `[listen]`.
    pub enum Listener as "listener" {
        Api = "api",
        DeviceHttp = "device_http",
        Poi = "poi",
        Probe = "probe",
    }
}

#[derive(Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TlsSettings {
    certificate_file: Option<PathBuf>,
    key_file: Option<PathBuf>,
    listeners: Vec<Listener>,
    pub device_ca_file: Option<PathBuf>,
}

impl Default for TlsSettings {
    fn default() -> Self {
        Self {
            certificate_file: None,
            key_file: None,
            listeners: Listener::ALL.to_vec(),
            device_ca_file: None,
        }
    }
}

impl TlsSettings {
    pub fn covers(&self, listener: Listener) -> bool {
        self.certificate_file.is_some() && self.listeners.contains(&listener)
    }

    /// Returns `None` if this listener does not use TLS. File paths are relative to `folder`.
    pub fn acceptor(
        &self,
        listener: Listener,
        folder: &Path,
    ) -> Result<Option<TlsAcceptor>, String> {
        if self.certificate_file.is_none()
            && self.key_file.is_none()
            && self.device_ca_file.is_none()
        {
            return Ok(None);
        }
        let Some((certificate, key)) = self.certificate_file.as_ref().zip(self.key_file.as_ref())
        else {
            return Err("TLS needs both tls.certificate_file and tls.key_file".to_owned());
        };
        if !self.covers(listener) {
            return Ok(None);
        }
        let certificate = secret::locate(certificate, folder);
        let key = secret::locate(key, folder);
        let verifier = match &self.device_ca_file {
            Some(ca) if listener != Listener::Api => {
                let authorities = roots(&secret::locate(ca, folder))?;
                // A device without a certificate is refused after the handshake, with a message
                // that it can show.
                WebPkiClientVerifier::builder_with_provider(authorities.into(), provider())
                    .allow_unauthenticated()
                    .build()
                    .map_err(|error| format!("tls.device_ca_file: {error}"))?
            }
            _ => WebPkiClientVerifier::no_client_auth(),
        };
        let config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .expect(VERSIONS)
            .with_client_cert_verifier(verifier)
            .with_single_cert(certificates(&certificate)?, private_key(&key)?);
        let config = config.map_err(|error| {
            format!("tls.certificate_file and tls.key_file do not fit: {error}")
        })?;
        Ok(Some(Arc::new(config).into()))
    }
}

/// Whose certificates a client accepts.
#[derive(Clone, Copy)]
pub enum Trust<'a> {
    /// No authority. This saves a client that uses only plain HTTP the time to load certificates.
    Nobody,
    /// The system's authorities, and those in this PEM file.
    SystemAnd(Option<&'a Path>),
    /// The authorities in this PEM file.
    Only(&'a Path),
}

/// Builds a client's configuration. `identity` is a PEM file with a client certificate and its key.
pub fn client(trust: Trust<'_>, identity: Option<&Path>) -> Result<ClientConfig, String> {
    let mut authorities = RootCertStore::empty();
    match trust {
        Trust::Nobody => {}
        Trust::SystemAnd(file) => {
            if let Some(file) = file {
                authorities = roots(file)?;
            }
            authorities.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        Trust::Only(file) => authorities = roots(file)?,
    }
    let config = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .expect(VERSIONS)
        .with_root_certificates(authorities);
    match identity {
        Some(file) => config
            .with_client_auth_cert(certificates(file)?, private_key(file)?)
            .map_err(|error| unusable(file, error)),
        None => Ok(config.with_no_client_auth()),
    }
}

/// Returns a builder for an HTTP client that uses this TLS configuration and no proxy.
pub fn http_client(tls: ClientConfig) -> reqwest::ClientBuilder {
    reqwest::Client::builder()
        .no_proxy()
        .tls_backend_preconfigured(tls)
}

#[allow(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds in a fraction of aws-lc's time"
)]
fn provider() -> Arc<CryptoProvider> {
    ring::default_provider().into()
}

fn roots(file: &Path) -> Result<RootCertStore, String> {
    let mut roots = RootCertStore::empty();
    for certificate in certificates(file)? {
        roots
            .add(certificate)
            .map_err(|error| unusable(file, error))?;
    }
    Ok(roots)
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_file_iter(file).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(none) if none.is_empty() => Err(unusable(file, "it holds no certificate in PEM")),
        read => read.map_err(|error| unusable(file, error)),
    }
}

fn private_key(file: &Path) -> Result<PrivateKeyDer<'static>, String> {
    PrivateKeyDer::from_pem_file(file)
        .map_err(|error| unusable(file, format!("expected a private key in PEM: {error}")))
}

fn unusable(file: &Path, cause: impl ToString) -> String {
    format!("cannot use {}: {}", file.display(), cause.to_string())
}
