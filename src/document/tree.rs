//! A document's structure, with each node's place in the text.

use std::{borrow::Cow, cell::Cell};

use super::KeyPath;
use crate::model::Key;

pub const MAX_DEPTH: usize = 32;

/// What is wrong with a document's syntax, and at which byte.
pub type SyntaxError = (usize, String);

#[derive(Debug, Clone)]
pub struct Node<'a> {
    pub offset: usize,
    pub value: Value<'a>,
    set_aside: Cell<bool>,
}

#[derive(Debug, Clone)]
pub enum Value<'a> {
    Null,
    /// A YAML key with nothing after it. It reads as null.
    Blank,
    Text(Cow<'a, str>),
    List(Vec<Node<'a>>),
    Map(Vec<(Node<'a>, Node<'a>)>),
}

impl<'a> Node<'a> {
    pub fn new(offset: usize, value: Value<'a>) -> Self {
        Self { offset, value, set_aside: Cell::new(false) }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null | Value::Blank)
    }

    /// The keys at any depth whose values are blank, if they are `section` or within one.
    pub fn blank_keys(&self, section: Option<&str>) -> Vec<&Self> {
        match &self.value {
            Value::List(items) => items.iter().flat_map(|item| item.blank_keys(section)).collect(),
            Value::Map(entries) => {
                let within = entries.iter().flat_map(|(key, value)| {
                    let section =
                        section.filter(|name| !key.text().is_some_and(|key| key.eq_ignore_ascii_case(name)));
                    if matches!((&value.value, section), (Value::Blank, None)) {
                        vec![key]
                    } else {
                        value.blank_keys(section)
                    }
                });
                within.collect()
            }
            Value::Null | Value::Blank | Value::Text(_) => Vec::new(),
        }
    }

    pub fn text(&self) -> Option<&str> {
        match &self.value {
            Value::Text(text) => Some(text),
            _ => None,
        }
    }

    /// Leaves this node out of further reading, because its fault has been found.
    pub fn set_aside(&self) {
        self.set_aside.set(true);
    }

    pub fn is_set_aside(&self) -> bool {
        self.set_aside.get()
    }

    pub fn has_child_set_aside(&self) -> bool {
        match &self.value {
            Value::List(items) => items.iter().any(Self::is_set_aside),
            Value::Map(entries) => {
                entries.iter().any(|(key, value)| key.is_set_aside() || value.is_set_aside())
            }
            Value::Null | Value::Blank | Value::Text(_) => false,
        }
    }

    /// The last child that starts at or before this offset.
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

    /// The value under a key of a map, or at an index of a list.
    pub fn child(&self, step: &str) -> Option<&Self> {
        match &self.value {
            Value::Map(entries) => {
                let is_step = |key: &Self| key.text().is_some_and(|key| key.eq_ignore_ascii_case(step));
                entries.iter().find(|(key, _)| is_step(key)).map(|(_, value)| value)
            }
            Value::List(items) => items.get(step.parse::<usize>().ok()?),
            Value::Null | Value::Blank | Value::Text(_) => None,
        }
    }

    /// The node at the end of a path. A step that is not in the text is passed over: it may be
    /// index 0 of a list that was written as a single value.
    pub fn nearest(&self, path: &KeyPath) -> &Self {
        path.steps().fold(self, |node, step| node.child(step).unwrap_or(node))
    }
}

pub fn too_deep(offset: usize) -> SyntaxError {
    (offset, format!("nested more than {MAX_DEPTH} levels deep"))
}
