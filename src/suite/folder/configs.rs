//! Lists and reads the shared scopes, by paths that come from a client.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::suites::SuitesFolder;
use crate::{
    model::Scope,
    suite::{
        files::{self, CONFIGS},
        lookup::scopes::read_scope,
    },
};

#[derive(Serialize)]
pub struct Listing {
    sub_directories: Vec<String>,
    files: Vec<String>,
}

impl SuitesFolder {
    pub fn list_configs(&self, path: &Path) -> Result<Listing, String> {
        let folder = self
            .inside_configs(path)
            .filter(|folder| folder.is_dir())
            .ok_or("there is no such folder among the configs")?;
        let entries = files::list(&folder, 1).map_err(|diagnostic| diagnostic.message)?;
        let mut listing = Listing {
            sub_directories: Vec::new(),
            files: Vec::new(),
        };
        for entry in entries {
            if self.inside_configs(&entry).is_none() {
                continue;
            }
            if entry.is_dir() {
                listing.sub_directories.push(files::name(&entry));
            } else {
                listing.files.push(files::name(&entry));
            }
        }
        Ok(listing)
    }

    pub fn load_config(&self, path: &Path) -> Result<Scope, String> {
        let file = self
            .inside_configs(path)
            .filter(|file| file.is_file())
            .ok_or("there is no such file among the configs")?;
        read_scope(&file).map_err(|diagnostics| diagnostics.renaming_file(path).abridged())
    }

    /// Resolves a path and its links. Returns `None` both for a path outside the configs folder and
    /// for one that does not exist, so that a client cannot probe for other files.
    fn inside_configs(&self, path: &Path) -> Option<PathBuf> {
        let root = self.0.join(CONFIGS).canonicalize().ok()?;
        root.join(path)
            .canonicalize()
            .ok()
            .filter(|target| target.starts_with(&root))
    }
}
