//! Finding the configuration scopes that a test names.

use std::{
    cell::LazyCell,
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    cards::Cards,
    names::{LookupError, Named, Names},
};
use crate::{
    document::{Diagnostics, KeyPath, Violation},
    model::{Card, Config, PoiConfig, Scope, ScopeKind},
    suite::{
        files::{self, CONFIGS},
        rules,
    },
    text::Unknown,
};

/// The places to look for a scope or a card, nearest first. A folder is read when it is first
/// needed.
#[derive(Default)]
pub struct Scopes {
    pub cards: Cards,
    layers: Vec<LazyCell<Layer, Box<dyn FnOnce() -> Layer>>>,
    found: HashMap<PoiConfig, Arc<Config>>,
    combined: HashMap<Vec<String>, Arc<Config>>,
    /// The errors of the broken scope files that stopped a search.
    obstacles: Diagnostics,
    /// Whether a name that is not found here is left for the daemon to look up.
    defers_to_daemon: bool,
}

/// Where to look for a scope that is not near the tests that name it.
#[derive(Clone, Default)]
pub enum ScopeFallback {
    #[default]
    Nowhere,
    /// Among the shared scopes of this suites folder.
    Folder(PathBuf),
    /// At the daemon, which looks the name up when the run is submitted.
    Daemon,
}

#[derive(Default)]
struct Layer {
    scopes: Vec<Named<Scope>>,
    diagnostics: Diagnostics,
}

impl Scopes {
    /// Appends the scopes that came with a request, each under a key, to the places to search.
    pub fn then_given(mut self, given: impl IntoIterator<Item = (String, Scope)>) -> Self {
        let named = |(key, scope): (String, Scope)| Named {
            file: PathBuf::from(key),
            name: scope.name().to_owned(),
            value: scope,
        };
        let scopes = given.into_iter().map(named).collect();
        self.layers.push(LazyCell::new(Box::new(|| Layer {
            scopes,
            diagnostics: Diagnostics::default(),
        })));
        self
    }

    /// Calls `work` with these scopes searched before all others.
    pub fn with_first<T>(
        &mut self,
        given: impl IntoIterator<Item = (String, Scope)>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let mut inner = Self::default().then_given(given);
        inner.defers_to_daemon = self.defers_to_daemon;
        inner.layers.append(&mut self.layers);
        inner.cards = std::mem::take(&mut self.cards);
        let done = work(&mut inner);
        self.layers = inner.layers.split_off(1);
        self.cards = inner.cards;
        self.obstacles.merge(inner.obstacles);
        done
    }

    /// Appends the `configs` and `cards` folders within each of these folders to the places to
    /// search.
    pub fn then_beside(mut self, folders: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        for folder in folders {
            self.cards.add_beside(folder.as_ref());
            let configs = folder.as_ref().join(CONFIGS);
            self.layers
                .push(LazyCell::new(Box::new(move || Layer::read(&configs))));
        }
        self
    }

    /// Appends the last place to search.
    pub fn then_fallback(mut self, fallback: &ScopeFallback) -> Self {
        match fallback {
            ScopeFallback::Nowhere => self,
            ScopeFallback::Folder(suites) => self.then_beside([suites]),
            ScopeFallback::Daemon => {
                self.cards.defers_to_daemon = true;
                self.defers_to_daemon = true;
                self
            }
        }
    }

    /// Returns the configuration that `wanted` names, or `None` if it names no scope or a lookup
    /// fails. A bad name is added to `violations`, and a broken file to [`Self::obstacles`].
    pub fn resolve(
        &mut self,
        wanted: Option<&PoiConfig>,
        at: &KeyPath,
        violations: &mut Vec<Violation>,
    ) -> Option<Arc<Config>> {
        let wanted = wanted?;
        if wanted.emv_config.is_none() && !wanted.r#override.is_empty() {
            let at = at.key("poi_config").key("override");
            violations.push(at.violation("`override` needs an `emv_config` to change"));
            return None;
        }
        if wanted.scopes().count() == 0 {
            return None;
        }
        if let Some(config) = self.found.get(wanted) {
            return Some(config.clone());
        }
        let mut config = Config {
            poi_config: Some(wanted.clone()),
            ..Config::default()
        };
        let mut is_complete = true;
        for (kind, name) in wanted.scopes() {
            let found = self.find(Some(kind), name);
            is_complete &= found.is_ok();
            match found {
                Ok(Some(scope)) => config.set(scope),
                Ok(None) => {}
                Err(LookupError::Name(message)) => {
                    violations.push(at.key("poi_config").key(kind).violation(message))
                }
                Err(LookupError::Files(diagnostics)) => self.obstacles.merge(diagnostics),
            }
        }
        for target in wanted.r#override.keys() {
            if let Some(scope) = &config.emv_scope
                && let Err(why) = scope.check_target(target)
            {
                let at = at.key("poi_config").key("override").key(target);
                violations.push(at.violation(why));
                is_complete = false;
            }
        }
        if !is_complete {
            return None;
        }
        let config = Arc::new(config);
        self.found.insert(wanted.clone(), config.clone());
        Some(config)
    }

    /// Returns the errors of the broken scope and card files that stopped a search.
    pub fn obstacles(mut self) -> Diagnostics {
        self.obstacles.merge(self.cards.obstacles);
        self.obstacles
    }

    /// Combines these scopes, which must be of different kinds, into a configuration.
    pub fn combine(&mut self, names: &[String]) -> Result<Arc<Config>, String> {
        if let Some(config) = self.combined.get(names) {
            return Ok(config.clone());
        }
        let mut config = Config::default();
        for name in names {
            let Some(scope) = self.find_any(name)? else {
                continue;
            };
            if config.scopes().any(|other| other.kind() == scope.kind()) {
                return Err(format!(
                    "`{name}` is a second {}; name at most one scope of each kind",
                    scope.kind()
                ));
            }
            config.set(scope);
        }
        let config = Arc::new(config);
        self.combined.insert(names.to_vec(), config.clone());
        Ok(config)
    }

    /// Returns the scope of this name and of any kind, or `None` if the lookup is left to the
    /// daemon.
    pub fn find_any(&self, name: &str) -> Result<Option<Scope>, String> {
        self.find(None, name).map_err(LookupError::message)
    }

    fn find(&self, kind: Option<ScopeKind>, name: &str) -> Result<Option<Scope>, LookupError> {
        for layer in &self.layers {
            let names = Names::of(layer.of_kind(kind));
            if let Some(found) = names.find(name).map_err(LookupError::Name)? {
                return Ok(Some(found.value.clone()));
            }
            // The scope may be in a broken file, so a more distant scope of the same name must not
            // be used instead.
            if !layer.diagnostics.0.is_empty() {
                return Err(LookupError::Files(layer.diagnostics.clone()));
            }
        }
        if self.defers_to_daemon {
            return Ok(None);
        }
        let scopes = self.layers.iter().flat_map(|layer| layer.of_kind(kind));
        let mut known: Vec<_> = scopes
            .flat_map(|scope| [scope.name.clone(), files::stem(&scope.file)])
            .collect();
        known.dedup();
        let what = kind.map_or("scope", ScopeKind::name);
        let unknown = Unknown::new(what, name, known.iter().map(String::as_str));
        Err(LookupError::Name(unknown.to_string()))
    }
}

impl Layer {
    fn read(folder: &Path) -> Self {
        let mut layer = Self::default();
        let paths = files::under(folder).unwrap_or_else(|diagnostic| {
            layer.diagnostics.merge(diagnostic);
            Vec::new()
        });
        for file in paths.into_iter().filter(|path| files::is_document(path)) {
            match read_scope(&file) {
                Ok(scope) => layer.scopes.push(Named {
                    file,
                    name: scope.name().to_owned(),
                    value: scope,
                }),
                Err(diagnostics) => layer.diagnostics.merge(diagnostics),
            }
        }
        layer
    }

    fn of_kind(&self, kind: Option<ScopeKind>) -> impl Iterator<Item = &Named<Scope>> {
        self.scopes
            .iter()
            .filter(move |scope| kind.is_none_or(|kind| scope.value.kind() == kind))
    }
}

pub fn read_scope(file: &Path) -> Result<Scope, Diagnostics> {
    files::read(file, |scope| rules::scope(scope, KeyPath::ROOT))
}

/// Reads a card's file. The cards that it extends are looked for as they would be for a test beside
/// it.
pub fn read_card(file: &Path, fallback: &ScopeFallback) -> Result<Card, Diagnostics> {
    Scopes::default()
        .then_beside(files::parents(file))
        .then_fallback(fallback)
        .cards
        .read(file)
}
