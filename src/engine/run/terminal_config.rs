//! The configuration that a terminal gets: the test's, with its overrides made and the software
//! card's CA key added.

use std::{
    collections::{BTreeSet, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;

use crate::{
    card::{ResolvedCard, Rid, rids_of_shipped_keys, with_shipped_ca},
    model::Config,
};

/// Each test may have overrides of its own, so only the latest configurations are kept.
const KEPT: usize = 64;

/// They are kept because Switcloud is sent a configuration again whenever it is another `Arc`.
#[derive(Default)]
pub struct TerminalConfigs(Mutex<VecDeque<Derived>>);

struct Derived {
    original: Arc<Config>,
    rids: BTreeSet<Rid>,
    config: Arc<Config>,
}

impl TerminalConfigs {
    pub fn get(&self, original: &Arc<Config>, card: Option<&ResolvedCard>) -> Arc<Config> {
        let rids = card.map(rids_of_shipped_keys).unwrap_or_default();
        if rids.is_empty() && original.overrides().is_none() {
            return original.clone();
        }
        let mut kept = self.0.lock();
        if let Some(known) = kept
            .iter()
            .find(|known| Arc::ptr_eq(&known.original, original) && known.rids == rids)
        {
            return known.config.clone();
        }
        let config = with_shipped_ca(original, &rids).with_overrides_made();
        kept.truncate(KEPT - 1);
        kept.push_front(Derived {
            original: original.clone(),
            rids,
            config: Arc::new(config),
        });
        kept[0].config.clone()
    }
}
