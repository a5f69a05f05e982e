//! A document's structure, with each node's offset in the text.

use std::{borrow::Cow, cell::Cell};

use super::KeyPath;
use crate::model::Key;

pub const MAX_DEPTH: usize = 32;
/// The most keys and values. The largest file of real tests has about half as many.
pub const MAX_NODES: usize = 2_500_000;

pub struct SyntaxError {
    /// In bytes, from the start of the text.
    pub offset: usize,
    pub message: String,
}

impl SyntaxError {
    pub fn at(offset: usize, message: impl ToString) -> Self {
        Self {
            offset,
            message: message.to_string(),
        }
    }
}

/// A key of a map, and its value.
pub type MapEntry<'a> = (DocumentNode<'a>, DocumentNode<'a>);

#[derive(Debug, Clone)]
pub struct DocumentNode<'a> {
    pub offset: usize,
    pub value: NodeValue<'a>,
    /// Whether a variable of `cases` or `matrix` gave this value.
    pub is_from_variable: bool,
    skipped: Cell<bool>,
}

#[derive(Debug, Clone)]
pub enum NodeValue<'a> {
    Null,
    /// A YAML key with nothing after it. It reads as null.
    Blank,
    Text(Cow<'a, str>),
    List(Vec<DocumentNode<'a>>),
    Map(Vec<MapEntry<'a>>),
}

impl<'a> DocumentNode<'a> {
    pub fn new(offset: usize, value: NodeValue<'a>) -> Self {
        Self {
            offset,
            value,
            is_from_variable: false,
            skipped: Cell::new(false),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, NodeValue::Null | NodeValue::Blank)
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            NodeValue::Text(text) => Some(text),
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
            NodeValue::List(items) => items.iter().any(Self::is_skipped),
            NodeValue::Map(entries) => entries
                .iter()
                .any(|(key, value)| key.is_skipped() || value.is_skipped()),
            NodeValue::Null | NodeValue::Blank | NodeValue::Text(_) => false,
        }
    }

    /// Returns the last child that starts at or before this offset.
    pub fn child_at(&self, offset: usize) -> Option<(Key, &Self)> {
        match &self.value {
            NodeValue::List(items) => items
                .iter()
                .enumerate()
                .rfind(|(_, item)| item.offset <= offset)
                .map(|(index, item)| (Key::Index(index), item)),
            NodeValue::Map(entries) => {
                let (key, value) = entries.iter().rfind(|(key, _)| key.offset <= offset)?;
                Some((Key::Name(key.text()?.to_owned()), value))
            }
            NodeValue::Null | NodeValue::Blank | NodeValue::Text(_) => None,
        }
    }

    /// Returns the value under a key of a map, or at an index of a list.
    pub fn child(&self, step: &str) -> Option<&Self> {
        match &self.value {
            NodeValue::Map(entries) => {
                let is_step =
                    |key: &Self| key.text().is_some_and(|key| key.eq_ignore_ascii_case(step));
                entries
                    .iter()
                    .find(|(key, _)| is_step(key))
                    .map(|(_, value)| value)
            }
            NodeValue::List(items) => items.get(step.parse::<usize>().ok()?),
            NodeValue::Null | NodeValue::Blank | NodeValue::Text(_) => None,
        }
    }

    pub fn child_mut(&mut self, name: &str) -> Option<&mut Self> {
        let NodeValue::Map(entries) = &mut self.value else {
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
        let mut node = self;
        for step in path.steps() {
            node = node.child(step).unwrap_or(node);
        }
        node
    }
}

pub fn too_deep(offset: usize) -> SyntaxError {
    SyntaxError::at(offset, format!("nested more than {MAX_DEPTH} levels deep"))
}

pub fn too_many(offset: usize) -> SyntaxError {
    SyntaxError::at(
        offset,
        format!("a document has at most {MAX_NODES} keys and values"),
    )
}
