//! Finding the configuration scopes that a test names.

use std::{
    cell::LazyCell,
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{
    files::{self, CONFIGS},
    names::{Named, Names},
    rules,
};
use crate::{
    document::{Diagnostics, KeyPath, Violation},
    model::{Config, PoiConfig, Scope, ScopeKind},
    text::Unknown,
};

/// The places to look for a scope, nearest first. A folder is read when it is first needed.
#[derive(Default)]
pub struct Scopes {
    layers: Vec<LazyCell<Layer, Box<dyn FnOnce() -> Layer>>>,
    found: HashMap<PoiConfig, Arc<Config>>,
    combined: HashMap<Vec<String>, Arc<Config>>,
    /// The faults of the files that stood in the way of a search.
    obstacles: Diagnostics,
    leaves_unknown_names: bool,
}

/// Where else a scope may be, if it is not near the tests that name it.
#[derive(Clone, Default)]
pub enum Elsewhere {
    #[default]
    Nowhere,
    /// Among the shared scopes of this suites folder.
    Folder(PathBuf),
    /// At the daemon, which is then left to look the name up.
    Daemon,
}

#[derive(Default)]
struct Layer {
    scopes: Vec<Named<Scope>>,
    faults: Diagnostics,
}

impl Scopes {
    /// Looks next among scopes that were given with a request, each under a key.
    pub fn then_given(mut self, given: impl IntoIterator<Item = (String, Scope)>) -> Self {
        let named = |(key, scope): (String, Scope)| Named {
            file: PathBuf::from(key),
            name: scope.name().to_owned(),
            value: scope,
        };
        let scopes = given.into_iter().map(named).collect();
        self.layers.push(LazyCell::new(Box::new(|| Layer { scopes, faults: Diagnostics::default() })));
        self
    }

    /// For the time of `work`, looks first among these scopes.
    pub fn after<T>(
        &mut self,
        given: impl IntoIterator<Item = (String, Scope)>,
        work: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let mut inner =
            Self { leaves_unknown_names: self.leaves_unknown_names, ..Self::default() }.then_given(given);
        inner.layers.append(&mut self.layers);
        let done = work(&mut inner);
        self.layers = inner.layers.split_off(1);
        self.obstacles.merge(inner.obstacles);
        done
    }

    /// Looks next in the `configs` of each of these folders.
    pub fn then_beside(mut self, folders: impl IntoIterator<Item = impl AsRef<Path>>) -> Self {
        for folder in folders {
            let configs = folder.as_ref().join(CONFIGS);
            self.layers.push(LazyCell::new(Box::new(move || Layer::read(&configs))));
        }
        self
    }

    /// Looks there last.
    pub fn then_elsewhere(self, elsewhere: &Elsewhere) -> Self {
        match elsewhere {
            Elsewhere::Nowhere => self,
            Elsewhere::Folder(suites) => self.then_beside([suites]),
            Elsewhere::Daemon => Self { leaves_unknown_names: true, ..self },
        }
    }

    /// The configuration that `wanted` names, or `None` if it names none or there is trouble. Trouble
    /// with the names goes to `flaws`, and trouble with the files to [`Self::obstacles`].
    pub fn resolve(
        &mut self,
        wanted: Option<&PoiConfig>,
        at: &KeyPath,
        violations: &mut Vec<Violation>,
    ) -> Option<Arc<Config>> {
        let wanted = wanted.filter(|wanted| wanted.scopes().next().is_some())?;
        if let Some(config) = self.found.get(wanted) {
            return Some(config.clone());
        }
        let mut config = Config { poi_config: Some(wanted.clone()), ..Config::default() };
        let mut is_whole = true;
        for (kind, name) in wanted.scopes() {
            let found = self.find(Some(kind), name);
            is_whole &= found.is_ok();
            match found {
                Ok(scope) => scope.into_iter().for_each(|scope| config.set(scope)),
                Err(Miss::Name(message)) => {
                    violations.push(at.key("poi_config").key(kind).violation(message))
                }
                Err(Miss::Files(faults)) => self.obstacles.merge(faults),
            }
        }
        is_whole.then(|| self.found.entry(wanted.clone()).or_insert(Arc::new(config)).clone())
    }

    pub fn obstacles(self) -> Diagnostics {
        self.obstacles
    }

    /// The configuration that these scopes make up, each of a different kind.
    pub fn combine(&mut self, names: &[String]) -> Result<Arc<Config>, String> {
        if let Some(config) = self.combined.get(names) {
            return Ok(config.clone());
        }
        let mut config = Config::default();
        for name in names {
            let Some(scope) = self.find_any(name)? else { continue };
            if config.scopes().any(|other| other.kind() == scope.kind()) {
                return Err(format!(
                    "`{name}` is a second {}; name at most one scope of each kind",
                    scope.kind()
                ));
            }
            config.set(scope);
        }
        Ok(self.combined.entry(names.to_vec()).or_insert(Arc::new(config)).clone())
    }

    /// The scope of this name, whatever its kind. `None` if it is left to the daemon.
    pub fn find_any(&self, name: &str) -> Result<Option<Scope>, String> {
        self.find(None, name).map_err(|miss| match miss {
            Miss::Name(message) => message,
            Miss::Files(faults) => faults.abridged(),
        })
    }

    fn find(&self, kind: Option<ScopeKind>, name: &str) -> Result<Option<Scope>, Miss> {
        for layer in &self.layers {
            if let Some(found) = Names::of(layer.of_kind(kind)).find(name).map_err(Miss::Name)? {
                return Ok(Some(found.value.clone()));
            }
            // The scope may be in the broken file, and a farther one of the same name must not stand in for it.
            layer.faults.clone().or(()).map_err(Miss::Files)?;
        }
        if self.leaves_unknown_names {
            return Ok(None);
        }
        let scopes = self.layers.iter().flat_map(|layer| layer.of_kind(kind));
        let mut known: Vec<_> =
            scopes.flat_map(|scope| [scope.name.clone(), files::stem(&scope.file)]).collect();
        known.dedup();
        Err(Miss::Name(
            Unknown::new(kind.map_or("scope", ScopeKind::name), name, known.iter().map(String::as_str))
                .to_string(),
        ))
    }
}

enum Miss {
    Name(String),
    Files(Diagnostics),
}

impl Layer {
    fn read(folder: &Path) -> Self {
        let mut layer = Self::default();
        let paths = files::under(folder).unwrap_or_else(|fault| {
            layer.faults.merge(fault);
            Vec::new()
        });
        for file in paths.into_iter().filter(|path| files::is_document(path)) {
            match read_scope(&file) {
                Ok(scope) => layer.scopes.push(Named { file, name: scope.name().to_owned(), value: scope }),
                Err(faults) => layer.faults.merge(faults),
            }
        }
        layer
    }

    fn of_kind(&self, kind: Option<ScopeKind>) -> impl Iterator<Item = &Named<Scope>> {
        self.scopes.iter().filter(move |scope| kind.is_none_or(|kind| scope.value.kind() == kind))
    }
}

pub fn read_scope(file: &Path) -> Result<Scope, Diagnostics> {
    files::read(file, |scope| rules::scope(scope, KeyPath::ROOT))
}
