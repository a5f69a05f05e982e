//! Looks up a test, a scope or a card, either by the name inside it or by its file's name.

use std::{collections::HashMap, ffi::OsStr, path::PathBuf};

use crate::{document::Diagnostics, suite::files};

pub enum LookupError {
    Name(String),
    Files(Diagnostics),
}

impl LookupError {
    pub fn message(self) -> String {
        match self {
            Self::Name(message) => message,
            Self::Files(diagnostics) => diagnostics.abridged(),
        }
    }
}

pub struct Named<T> {
    pub file: PathBuf,
    pub name: String,
    pub value: T,
}

pub struct Names<'a, T> {
    by_file: HashMap<&'a OsStr, Vec<&'a Named<T>>>,
    by_name: HashMap<&'a str, Vec<&'a Named<T>>>,
    /// The entries by either name, ignoring letter case and surrounding spaces.
    loosely: HashMap<String, Vec<&'a Named<T>>>,
}

impl<'a, T> Names<'a, T> {
    pub fn of(entries: impl IntoIterator<Item = &'a Named<T>>) -> Self {
        let mut names = Self {
            by_file: HashMap::new(),
            by_name: HashMap::new(),
            loosely: HashMap::new(),
        };
        for entry in entries {
            let mut spellings = vec![
                Some(entry.file.as_os_str()),
                entry.file.file_name(),
                entry.file.file_stem(),
            ];
            spellings.dedup();
            for spelling in spellings.into_iter().flatten() {
                names.by_file.entry(spelling).or_default().push(entry);
            }
            names.by_name.entry(&entry.name).or_default().push(entry);
            let mut loose = vec![fold(&entry.name), fold(&files::stem(&entry.file))];
            loose.dedup();
            for name in loose {
                names.loosely.entry(name).or_default().push(entry);
            }
        }
        names
    }

    /// Returns the one entry with this name. File names are tried first, since copies of a file
    /// have the same name inside.
    pub fn find(&self, wanted: &str) -> Result<Option<&'a Named<T>>, String> {
        let found = self
            .by_file
            .get(OsStr::new(wanted))
            .or_else(|| self.by_name.get(wanted))
            .or_else(|| self.loosely.get(&fold(wanted)));
        match found.map(Vec::as_slice).unwrap_or_default() {
            [first, second, ..] => Err(format!(
                "`{wanted}` could be {} or {}; use a file name that only one of them has",
                first.file.display(),
                second.file.display()
            )),
            found => Ok(found.first().copied()),
        }
    }
}

fn fold(name: &str) -> String {
    name.trim().to_lowercase()
}
