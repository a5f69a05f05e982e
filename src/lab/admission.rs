//! Which devices are let in.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use parking_lot::Mutex;
use secrecy::SecretString;
use tokio_util::sync::CancellationToken;

use super::settings::DeviceSettings;
use crate::{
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
        if !knows_secret
            && !peer.is_certified
            && let Some(proof) = self.proof_asked()
        {
            return Err(format!("this daemon admits only devices that have {proof}"));
        }
        if let Some(allowed) = &self.allowed
            && !allowed.contains(id)
        {
            return Err(format!("the POI ID {id} is not in devices.allow"));
        }
        if self.is_open_to_all() && !peer.remote.ip().to_canonical().is_loopback() {
            Ok(DeviceTrust::Untrusted)
        } else {
            Ok(DeviceTrust::Trusted)
        }
    }

    fn proof_asked(&self) -> Option<&'static str> {
        match (&self.secret, self.asks_certificate) {
            (Some(_), true) => Some("a client certificate or the device secret"),
            (Some(_), false) => Some("the device secret (devices.secret)"),
            (None, true) => Some("a client certificate (tls.device_ca_file)"),
            (None, false) => None,
        }
    }
}

/// The connections that have not said who they are. When it is full the oldest must leave, so that
/// connections that stall cannot keep a real device out.
pub struct UnidentifiedConnections {
    limit: usize,
    waiting: Mutex<WaitingConnections>,
}

#[derive(Default)]
struct WaitingConnections {
    last_number: u64,
    /// The token that evicts each connection, in order of arrival.
    by_number: BTreeMap<u64, CancellationToken>,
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
        let mut waiting = self.waiting.lock();
        if waiting.by_number.len() >= self.limit
            && let Some((_, oldest)) = waiting.by_number.pop_first()
        {
            oldest.cancel();
        }
        waiting.last_number += 1;
        let number = waiting.last_number;
        let evicted = CancellationToken::new();
        waiting.by_number.insert(number, evicted.clone());
        UnidentifiedSlot {
            unidentified: self,
            number,
            evicted,
        }
    }
}

impl Drop for UnidentifiedSlot<'_> {
    fn drop(&mut self) {
        let mut waiting = self.unidentified.waiting.lock();
        waiting.by_number.remove(&self.number);
    }
}
