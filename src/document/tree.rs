//! A document's structure, with each node's offset in the text.

use std::{borrow::Cow, cell::Cell};

use super::KeyPath;
use crate::model::Key;

pub const MAX_DEPTH: usize = 32;
/// The most keys and values. The largest file of real tests has about half as many.
pub const MAX_NODES: usize = 2_500_000;

/// The byte offset and the message of a syntax error.
pub type SyntaxError = (usize, String);

#[derive(Debug, Clone)]
pub struct DocumentNode<'a> {
    pub offset: usize,
    pub value: Value<'a>,
    /// Whether a variable of `cases` or `matrix` gave this value.
    pub is_from_variable: bool,
    skipped: Cell<bool>,
}

#[derive(Debug, Clone)]
pub enum Value<'a> {
    Null,
    /// A YAML key with nothing after it. It reads as null.
    Blank,
    Text(Cow<'a, str>),
    List(Vec<DocumentNode<'a>>),
    Map(Vec<(DocumentNode<'a>, DocumentNode<'a>)>),
}

impl<'a> DocumentNode<'a> {
    pub fn new(offset: usize, value: Value<'a>) -> Self {
        Self {
            offset,
            value,
            is_from_variable: false,
            skipped: Cell::new(false),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null | Value::Blank)
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Leaves this node out of later passes, because its error has been reported.
    pub fn skip(&self) {
        self.skipped.set(true);
    }

    pub fn is_skipped(&self) -> bool {
        self.skipped.get()
    }

    pub fn has_skipped_child(&self) -> bool {
        match &self.value {
            Value::List(items) => items.iter().any(Self::is_skipped),
            Value::Map(entries) => entries
                .iter()
                .any(|(key, value)| key.is_skipped() || value.is_skipped()),
            Value::Null | Value::Blank | Value::Text(_) => false,
        }
    }

    /// Returns the last child that starts at or before this offset.
    pub fn child_at(&self, offset: usize) -> Option<(Key, &Self)> {
        match &self.value {
            Value::List(items) => items
                .iter()
                .enumerate()
                .rfind(|(_, item)| item.offset <= offset)
                .map(|(index, item)| (Key::Index(index), item)),
            Value::Map(entries) => {
                let (key, value) = entries.iter().rfind(|(key, _)| key.offset <= offset)?;
                Some((Key::Name(key.text()?.to_owned()), value))
            }
            Value::Null | Value::Blank | Value::Text(_) => None,
        }
    }

    /// Returns the value under a key of a map, or at an index of a list.
    pub fn child(&self, step: &str) -> Option<&Self> {
        match &self.value {
            Value::Map(entries) => {
                let is_step =
                    |key: &Self| key.text().is_some_and(|key| key.eq_ignore_ascii_case(step));
                entries
                    .iter()
                    .find(|(key, _)| is_step(key))
                    .map(|(_, value)| value)
            }
            Value::List(items) => items.get(step.parse::<usize>().ok()?),
            Value::Null | Value::Blank | Value::Text(_) => None,
        }
    }

    pub fn child_mut(&mut self, name: &str) -> Option<&mut Self> {
        let Value::Map(entries) = &mut self.value else {
            return None;
        };
        let found = entries
            .iter_mut()
            .find(|(key, _)| key.text().is_some_and(|key| key.eq_ignore_ascii_case(name)));
        found.map(|(_, value)| value)
    }

    /// Returns the node at the end of a path. A step that is not in the text is ignored, since it
    /// may be index 0 of a list that was written as a single value.
    pub fn nearest(&self, path: &KeyPath) -> &Self {
        path.steps()
            .fold(self, |node, step| node.child(step).unwrap_or(node))
    }
}

pub fn too_deep(offset: usize) -> SyntaxError {
    (offset, format!("nested more than {MAX_DEPTH} levels deep"))
}

pub fn too_many(offset: usize) -> SyntaxError {
    (
        offset,
        format!("a document has at most {MAX_NODES} keys and values"),
    )
}
