//! The parameters that are visible at one point in a script. Those that a block sets are dropped
//! when it ends.

use std::collections::HashMap;

use indexmap::IndexMap;

use crate::{
    model::{MAX_CARD_BYTES, Piece, Template},
    text::Unknown,
};

/// The most bytes that all of a script's parameters may expand to.
const MAX_EXPANDED: usize = 64 << 20;
/// The size that is counted for a placeholder, whose value is known only at run time.
const PLACEHOLDER_BYTES: usize = 32;

/// The parameter values that are submitted with a run.
pub type Parameters = IndexMap<String, String>;

pub struct VisibleParameters {
    /// The values of each name, with the innermost last.
    values: HashMap<String, Vec<Template>>,
    /// The names in the order in which they were set.
    history: Vec<String>,
    expanded: usize,
}

impl VisibleParameters {
    pub fn new(given: &Parameters) -> Self {
        let mut this = Self {
            values: HashMap::new(),
            history: Vec::new(),
            expanded: 0,
        };
        this.set("poi", Template(vec![Piece::Poi]));
        for (name, value) in given {
            this.set(name, Template(vec![Piece::Text(value.clone())]));
        }
        this
    }

    pub fn set(&mut self, name: &str, value: Template) {
        self.values.entry(name.to_owned()).or_default().push(value);
        self.history.push(name.to_owned());
    }

    /// Starts a block, and returns the mark to pass to [`Self::leave`] at its end.
    pub fn enter(&self) -> usize {
        self.history.len()
    }

    pub fn leave(&mut self, entered: usize) {
        for name in self.history.drain(entered..) {
            self.values.entry(name).or_default().pop();
        }
    }

    /// Replaces each `${name}`.
    pub fn expand(&mut self, text: &str) -> Result<Template, String> {
        let before = self.expanded;
        let mut parts = text.split("${");
        let mut pieces = Vec::new();
        let head = parts.next().unwrap_or_default();
        self.append(&mut pieces, Piece::Text(head.to_owned()), before)?;
        for part in parts {
            let (name, rest) = part.split_once('}').ok_or("a `${` has no `}`")?;
            let value = self
                .values
                .get(name.trim())
                .and_then(|values| values.last())
                .cloned()
                .ok_or_else(|| self.unknown(name))?;
            for piece in value.0 {
                self.append(&mut pieces, piece, before)?;
            }
            self.append(&mut pieces, Piece::Text(rest.to_owned()), before)?;
        }
        Ok(Template(pieces))
    }

    fn append(
        &mut self,
        pieces: &mut Vec<Piece>,
        piece: Piece,
        before: usize,
    ) -> Result<(), String> {
        self.expanded += if let Piece::Text(text) = &piece {
            text.len()
        } else {
            PLACEHOLDER_BYTES
        };
        if self.expanded - before > MAX_CARD_BYTES || self.expanded > MAX_EXPANDED {
            return Err(format!(
                "a value expands to at most {} KiB, and all together to {} MiB",
                MAX_CARD_BYTES >> 10,
                MAX_EXPANDED >> 20
            ));
        }
        match (pieces.last_mut(), piece) {
            (_, Piece::Text(text)) if text.is_empty() => {}
            (Some(Piece::Text(last)), Piece::Text(text)) => last.push_str(&text),
            (_, piece) => pieces.push(piece),
        }
        Ok(())
    }

    fn unknown(&self, name: &str) -> String {
        if self.values.contains_key(name.trim()) {
            return format!(
                "the parameter `{name}` was set inside another element, and is seen only there"
            );
        }
        let unknown = Unknown::new("parameter", name, self.history.iter().map(String::as_str));
        if unknown.has_suggestion() {
            unknown.to_string()
        } else {
            format!("unknown parameter `{name}`; set it before this, or with --set {name}=…")
        }
    }
}
