//! A parsed document, from which typed values are read.

use serde::de::DeserializeOwned;

use super::{
    Diagnostic, Diagnostics, MAX_DIAGNOSTICS, Violation, json, reader,
    tree::{DocumentNode, NodeValue, SyntaxError},
    yaml,
};
use crate::model::Key;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Json,
    Yaml,
}

pub struct Document<'a> {
    pub(super) text: &'a str,
    pub(super) root: DocumentNode<'a>,
}

impl<'a> Document<'a> {
    pub fn parse(text: &'a str, format: Format) -> Result<Self, Diagnostic> {
        let text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
        let root = match format {
            Format::Json => json::parse(text),
            Format::Yaml => yaml::parse(text),
        };
        let root = root.map_err(|error| Diagnostic::at(text, error.offset, error.message))?;
        Ok(Self { text, root })
    }

    /// Whether the document is a map with this key.
    pub fn has_key(&self, key: &str) -> bool {
        self.root.child(key).is_some()
    }

    /// Whether the document is a map in which this key is not null.
    pub fn has_value(&self, key: &str) -> bool {
        self.root.child(key).is_some_and(|value| !value.is_null())
    }

    /// Takes the items of the list under this key out as documents of their own, and leaves the
    /// list empty. They keep their positions in the text.
    pub fn take_items(&mut self, key: &str) -> Vec<Self> {
        let Some(list) = self.root.child_mut(key).filter(|list| !list.is_null()) else {
            return Vec::new();
        };
        let items = match std::mem::replace(&mut list.value, NodeValue::List(Vec::new())) {
            NodeValue::List(items) => items,
            only => vec![DocumentNode::new(list.offset, only)],
        };
        items
            .into_iter()
            .map(|root| Self {
                text: self.text,
                root,
            })
            .collect()
    }

    pub(super) fn diagnostic(&self, error: SyntaxError) -> Diagnostic {
        Diagnostic::at(self.text, error.offset, error.message)
    }

    /// Reads the value, or returns every error that prevents it.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Diagnostics> {
        let mut diagnostics = Vec::new();
        // Serde stops at the first error. The failing node is then marked as skipped, so the next
        // pass finds the next error.
        while !self.root.is_skipped() && diagnostics.len() < MAX_DIAGNOSTICS {
            match reader::read(&self.root) {
                Ok(value) if diagnostics.is_empty() => return Ok(value),
                Ok(_) => break,
                Err(error) => diagnostics.extend(error.into_diagnostic(self.text)),
            }
        }
        diagnostics.sort_by_key(|diagnostic| {
            diagnostic
                .place
                .as_ref()
                .map(|place| (place.line, place.column))
        });
        Err(Diagnostics(diagnostics))
    }

    /// Returns the keys that lead to the position of a diagnostic of this document.
    pub fn keys_to(&self, diagnostic: &Diagnostic) -> Vec<Key> {
        let offset = diagnostic.place.as_ref().map_or(0, |place| place.offset);
        let mut node = &self.root;
        let mut keys = Vec::new();
        while let Some((key, inner)) = node.child_at(offset) {
            keys.push(key);
            node = inner;
        }
        keys
    }

    /// Turns violations into diagnostics that have a line and a column.
    pub fn locate(&self, violations: impl IntoIterator<Item = Violation>) -> Diagnostics {
        let mut diagnostics = Vec::new();
        for violation in violations.into_iter().take(MAX_DIAGNOSTICS) {
            let offset = self.root.nearest(&violation.path).offset;
            diagnostics.push(Diagnostic::at(self.text, offset, violation.message));
        }
        Diagnostics(diagnostics)
    }
}
