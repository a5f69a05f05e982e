//! Pools: named groups of benches that can stand in for each other.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Deserializer};

use crate::{
    lab::{Bench, Lab},
    model::{Labels, PoiId},
    text::Unknown,
};

pub type Pools = BTreeMap<String, Pool>;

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

impl Lab {
    pub fn pool(&self, name: &str) -> Result<&Pool, Unknown> {
        self.pools
            .get(name)
            .ok_or_else(|| Unknown::new("pool", name, self.pools.keys().map(String::as_str)))
    }

    /// The benches of a pool. There are none if the settings no longer have that pool.
    pub fn members(&self, pool: &str) -> Vec<Arc<Bench>> {
        self.pools
            .get(pool)
            .into_iter()
            .flat_map(|pool| &pool.poi_ids)
            .filter_map(|id| self.bench(id))
            .collect()
    }
}
