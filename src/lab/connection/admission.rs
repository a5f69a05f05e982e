//! Which devices are let in.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use parking_lot::Mutex;
use secrecy::SecretString;
use tokio_util::sync::CancellationToken;

use crate::{
    lab::DeviceSettings,
    model::PoiId,
    net::{DeviceTrust, Peer},
    secret,
};

#[derive(Default)]
pub struct Admission {
    allowed: Option<BTreeSet<PoiId>>,
    secret: Option<SecretString>,
    asks_certificate: bool,
}

impl Admission {
    pub fn new(
        settings: &DeviceSettings,
        device_ca_file: Option<&Path>,
        folder: &Path,
    ) -> Result<Self, String> {
        let secret = secret::resolve(
            "devices.secret",
            settings.secret.clone(),
            settings.secret_file.clone(),
            folder,
        )?;
        Ok(Self {
            allowed: settings.allow.clone(),
            secret,
            asks_certificate: device_ca_file.is_some(),
        })
    }

    pub fn secret(&self) -> Option<&SecretString> {
        self.secret.as_ref()
    }

    pub fn is_open_to_all(&self) -> bool {
        self.allowed.is_none() && self.secret.is_none() && !self.asks_certificate
    }

    /// Refuses a device, or returns whether it can be trusted with a backend's credentials. Where
    /// both a secret and a certificate are set, either will do, since few devices can give both.
    pub fn check(
        &self,
        id: &PoiId,
        peer: &Peer,
        given: Option<&str>,
    ) -> Result<DeviceTrust, String> {
        let knows_secret = self
            .secret
            .as_ref()
            .zip(given)
            .is_some_and(|(secret, given)| secret::is(secret, given));
        let lacks = match (&self.secret, self.asks_certificate) {
            _ if knows_secret || peer.is_certified => None,
            (Some(_), true) => Some("a client certificate or the device secret"),
            (Some(_), false) => Some("the device secret (devices.secret)"),
            (None, true) => Some("a client certificate (tls.device_ca_file)"),
            (None, false) => None,
        };
        if let Some(proof) = lacks {
            Err(format!("this daemon admits only devices that have {proof}"))
        } else if self
            .allowed
            .as_ref()
            .is_some_and(|allowed| !allowed.contains(id))
        {
            Err(format!("the POI ID {id} is not in devices.allow"))
        } else if self.is_open_to_all() && !peer.remote.ip().to_canonical().is_loopback() {
            Ok(DeviceTrust::Untrusted)
        } else {
            Ok(DeviceTrust::Trusted)
        }
    }
}

/// The connections that have not said who they are. When it is full the oldest must leave, so that
/// connections that stall cannot keep a real device out.
pub struct UnidentifiedConnections {
    limit: usize,
    waiting: Mutex<(u64, BTreeMap<u64, CancellationToken>)>,
}

pub struct UnidentifiedSlot<'a> {
    unidentified: &'a UnidentifiedConnections,
    number: u64,
    pub evicted: CancellationToken,
}

impl UnidentifiedConnections {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            waiting: Mutex::default(),
        }
    }

    pub fn enter(&self) -> UnidentifiedSlot<'_> {
        let (count, waiting) = &mut *self.waiting.lock();
        if waiting.len() >= self.limit {
            waiting.pop_first().inspect(|(_, oldest)| oldest.cancel());
        }
        *count += 1;
        UnidentifiedSlot {
            unidentified: self,
            number: *count,
            evicted: waiting.entry(*count).or_default().clone(),
        }
    }
}

impl Drop for UnidentifiedSlot<'_> {
    fn drop(&mut self) {
        self.unidentified.waiting.lock().1.remove(&self.number);
    }
}
