//! The configuration that a terminal gets: the test's, with its overrides made and the software card's CA key added.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use parking_lot::Mutex;

use crate::{
    card::{Rid, rids_of_shipped_keys, with_shipped_ca},
    model::{Card, Config},
};

/// Each is made once in a run, since Switcloud is sent a configuration again whenever it is another `Arc`.
#[derive(Default)]
pub struct TerminalConfigs(Mutex<HashMap<(usize, BTreeSet<Rid>), Derived>>);

struct Derived {
    /// While this is kept, no other configuration can have its address.
    _original: Arc<Config>,
    config: Arc<Config>,
}

impl TerminalConfigs {
    pub fn get(&self, original: &Arc<Config>, card: Option<&Card>) -> Arc<Config> {
        let rids = card.map(rids_of_shipped_keys).unwrap_or_default();
        if rids.is_empty() && original.overrides().is_none() {
            return original.clone();
        }
        let derive = |(_, rids): &(_, BTreeSet<_>)| {
            let mut config =
                if rids.is_empty() { Config::clone(original) } else { with_shipped_ca(original, rids) };
            if let Some((scope, overrides)) = original.emv_scope.as_ref().zip(original.overrides()) {
                config.emv_scope = Some(Arc::new(scope.with(overrides)));
            }
            Derived { _original: original.clone(), config: Arc::new(config) }
        };
        self.0.lock().entry((Arc::as_ptr(original).addr(), rids)).or_insert_with_key(derive).config.clone()
    }
}
