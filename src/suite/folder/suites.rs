//! The daemon's own folder of suites. It is read afresh each time, so edits need no restart.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::Deserialize;

use super::suite::Suite;
use crate::{
    document::{Diagnostic, Diagnostics},
    model::{Config, Page, SuiteInfo},
    script::Parameters,
    suite::{
        files::{self, CARDS, CONFIGS},
        lookup::{cards::Cards, scopes::Scopes},
    },
    text::Unknown,
};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SuitesSettings {
    pub dir: PathBuf,
}

impl Default for SuitesSettings {
    fn default() -> Self {
        Self {
            dir: "suites".into(),
        }
    }
}

#[derive(Debug, thiserror::Error)]
pub enum SuiteError {
    #[error("{0} (in {folder})", folder = .1.display())]
    Unknown(Unknown, PathBuf),
    #[error("{}", .0.abridged())]
    Broken(#[from] Diagnostics),
}

#[derive(Debug, Clone)]
pub struct SuitesFolder(pub PathBuf);

impl SuitesFolder {
    pub fn names(&self) -> Result<Vec<String>, Diagnostic> {
        let mut names = Vec::new();
        for path in files::list(&self.0, 1)? {
            let name = files::name(&path);
            let is_shared = name == CONFIGS || (name == CARDS && !Suite::is_at(&path));
            if path.is_dir() && !is_shared {
                names.push(name);
            }
        }
        Ok(names)
    }

    /// Reads a suite. Its scopes are looked for in `given`, then in the suite, then among those
    /// that all suites share.
    pub fn load(
        &self,
        name: &str,
        given: Scopes,
        parameters: &Parameters,
    ) -> Result<Suite, SuiteError> {
        let folder = self.folder_of(name)?;
        let scopes = given.then_beside([&folder, &self.0]);
        Ok(Suite::load(&folder, scopes, parameters)?)
    }

    /// Only a listed name becomes a path, so no request can read outside the folder.
    pub fn folder_of(&self, name: &str) -> Result<PathBuf, SuiteError> {
        let names = self.names().map_err(Diagnostics::from)?;
        if !names.iter().any(|known| known == name) {
            return Err(SuiteError::Unknown(
                Unknown::new("suite", name, names.iter().map(String::as_str)),
                self.0.clone(),
            ));
        }
        Ok(self.0.join(name))
    }

    /// Combines these shared scopes, which must be of different kinds, into a configuration.
    pub fn config(&self, names: &[String]) -> Result<Arc<Config>, String> {
        Scopes::default().then_beside([&self.0]).combine(names)
    }

    /// Returns the cards that all suites share.
    pub fn cards(&self) -> Cards {
        Scopes::default().then_beside([&self.0]).cards
    }

    /// Returns a page of the suites whose names come after `after` in natural order.
    pub fn page(&self, after: Option<&str>, limit: usize) -> Result<Page<SuiteInfo>, Diagnostic> {
        let mut names = self.names()?;
        names.retain(|name| {
            after.is_none_or(|after| files::natural(name.as_ref(), after.as_ref()).is_gt())
        });
        let described = names
            .iter()
            .filter_map(|name| Some((name, self.describe(name).ok()?)));
        Ok(Page::of(described, limit))
    }

    /// Describes a suite. If the suite is broken, the description holds the error.
    pub fn describe(&self, name: &str) -> Result<SuiteInfo, SuiteError> {
        match self.load(name, Scopes::default(), &Parameters::new()) {
            Err(SuiteError::Broken(diagnostics)) => Ok(SuiteInfo {
                name: name.to_owned(),
                error: Some(diagnostics.abridged()),
                ..SuiteInfo::default()
            }),
            loaded => loaded.map(Suite::describe),
        }
    }
}

impl AsRef<Path> for SuitesFolder {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}
