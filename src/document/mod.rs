//! Reads JSON and YAML, as people write them, into typed values, and says where each fault is. No I/O.
//!
//! A document first becomes a tree in which every scalar is still the text that was typed, so that
//! `0978`, `1E10` and `15.00` keep their digits even where a value may also be a list or a map.

mod fault;
mod json;
mod reader;
mod tree;
mod yaml;

use serde::de::DeserializeOwned;

use crate::model::Key;
pub use fault::{Diagnostic, Diagnostics, KeyPath, Violation};
use tree::Node;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    Yaml,
}

/// After this many faults in a document, the rest of it is not looked at.
pub const MAX_FAULTS: usize = 20;

pub struct Document<'a> {
    text: &'a str,
    root: Node<'a>,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str, format: Format) -> Result<Self, Diagnostic> {
        let text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
        let root = match format {
            Format::Json => json::parse(text),
            Format::Yaml => yaml::parse(text),
        };
        Ok(Self { text, root: root.map_err(|(offset, message)| Diagnostic::at(text, offset, message))? })
    }

    /// Whether the document is a map with this key.
    pub fn has_key(&self, key: &str) -> bool {
        self.root.child(key).is_some()
    }

    /// Whether the document is a map in which this key is not null.
    pub fn has_value(&self, key: &str) -> bool {
        self.root.child(key).is_some_and(|value| !value.is_null())
    }

    /// Reads the value, or reports all that keeps it from being read.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Diagnostics> {
        let mut faults = Vec::new();
        // Reading stops at a fault and sets its node aside, so each further pass finds the next.
        while !self.root.is_set_aside() && faults.len() < MAX_FAULTS {
            match reader::read(&self.root) {
                Ok(value) if faults.is_empty() => return Ok(value),
                Ok(_) => break,
                Err(error) => faults.extend(error.into_fault(self.text)),
            }
        }
        faults.sort_by_key(|fault| fault.place.as_ref().map(|place| (place.line, place.column)));
        Err(Diagnostics(faults))
    }

    /// A fault for each key at or under `section` that has nothing after it. Elsewhere such a key is absent.
    pub fn blanks_in(&self, section: &str) -> Diagnostics {
        let fault = |key: &Node<'_>| {
            let name = key.text().unwrap_or_default();
            Diagnostic::at(
                self.text,
                key.offset,
                format!("`{name}` has no value, and so would check nothing; give it one, or remove it"),
            )
        };
        Diagnostics(self.root.blank_keys(Some(section)).into_iter().take(MAX_FAULTS).map(fault).collect())
    }

    /// The keys that lead to where one of this document's faults is.
    pub fn keys_to(&self, fault: &Diagnostic) -> Vec<Key> {
        let (offset, mut node, mut keys) =
            (fault.place.as_ref().map_or(0, |place| place.offset), &self.root, Vec::new());
        while let Some((key, inner)) = node.child_at(offset) {
            keys.push(key);
            node = inner;
        }
        keys
    }

    /// Places flaws that were found in the value after it was read.
    pub fn locate(&self, violations: impl IntoIterator<Item = Violation>) -> Diagnostics {
        let place = |violation: Violation| {
            Diagnostic::at(self.text, self.root.nearest(&violation.path).offset, violation.message)
        };
        Diagnostics(violations.into_iter().take(MAX_FAULTS).map(place).collect())
    }
}

#[cfg(test)]
mod tests;
