//! The `[timeouts]` and `[devices]` settings.

use std::{collections::BTreeSet, path::PathBuf};

use secrecy::SecretString;
use serde::Deserialize;

use crate::{
    model::{Interval, PoiId},
    protocol::ByteOrder,
};

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Timeouts {
    pub identify: Interval,
    pub reply: Interval,
    pub payment: Interval,
    pub bench: Interval,
    pub session: Interval,
    pub stop: Interval,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self {
            identify: Interval::seconds(10),
            reply: Interval::seconds(30),
            payment: Interval::seconds(120),
            bench: Interval::seconds(120),
            session: Interval::seconds(600),
            stop: Interval::seconds(10),
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DeviceSettings {
    pub byte_order: ByteOrder,
    pub probe_lead: Interval,
    pub keep_alive: Interval,
    /// Zero means never.
    pub quarantine_after: u32,
    pub allow: Option<BTreeSet<PoiId>>,
    pub secret: Option<SecretString>,
    pub secret_file: Option<PathBuf>,
}

impl Default for DeviceSettings {
    fn default() -> Self {
        Self {
            byte_order: ByteOrder::default(),
            probe_lead: Interval::default(),
            keep_alive: Interval::seconds(30),
            quarantine_after: 3,
            allow: None,
            secret: None,
            secret_file: None,
        }
    }
}
