//! The `[timeouts]`, `[devices]` and `[pools]` settings.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use secrecy::SecretString;
use serde::{Deserialize, Deserializer};

use crate::{
    model::{Interval, Labels, PoiId},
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

pub type Pools = BTreeMap<String, Pool>;

/// A named group of benches that can stand in for each other.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pool {
    pub poi_ids: BTreeSet<PoiId>,
    #[serde(default, deserialize_with = "quoted")]
    pub labels: Labels,
    pub ics: Option<Vec<String>>,
}

/// Refuses a label that is not in quotes, since version 1.10 would become 1.1.
fn quoted<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Labels, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "a label's value is text; put it in quotes")]
    enum QuotedLabel {
        Text(String),
    }
    let labels = BTreeMap::deserialize(deserializer)?;
    Ok(labels
        .into_iter()
        .map(|(name, QuotedLabel::Text(value))| (name, value))
        .collect())
}
