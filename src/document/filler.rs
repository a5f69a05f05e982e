//! Puts the values of one combination's variables into a test.

use std::{borrow::Cow, cell::Cell};

use super::{
    secrecy::Secrecy,
    tree::{DocumentNode, MAX_DEPTH, MapEntry, NodeValue, SyntaxError, too_deep},
};
use crate::text::{Unknown, excerpt, join};

pub const MATRIX: &str = "matrix";
pub const CASES: &str = "cases";

/// How large one combination, and all together, may be. Each node and each byte of text counts as
/// one.
const MAX_SIZE: usize = 1_000_000;
const MAX_TOTAL_SIZE: usize = 250_000_000;
/// How many variables may lie within one another.
const MAX_NESTING: usize = 8;

#[derive(Clone, Copy)]
pub struct Variable<'d, 'a> {
    pub key: &'d DocumentNode<'a>,
    pub value: &'d DocumentNode<'a>,
}

impl Variable<'_, '_> {
    fn name(&self) -> &str {
        self.key.text().unwrap_or_default().trim()
    }
}

/// Replaces the variables of one combination.
pub struct Filler<'d, 'a> {
    variables: Vec<TrackedVariable<'d, 'a>>,
    /// How much larger the test may still grow.
    room: Cell<usize>,
}

struct TrackedVariable<'d, 'a> {
    variable: Variable<'d, 'a>,
    /// The most secret of its uses so far, if it has been used.
    usage: Cell<Option<Secrecy>>,
}

/// Where a node is in the expanded document.
#[derive(Clone, Copy, Default)]
struct Surroundings {
    /// How many nodes lie around it.
    nodes: usize,
    /// How many variables lie around it.
    variables: usize,
    secrecy: Secrecy,
    purpose: Purpose,
}

#[derive(Clone, Copy, Default)]
enum Purpose {
    #[default]
    Value,
    /// The test's name, in which secrets are masked.
    Name,
    /// The test's ID. Masking could make two the same, so it must have no secret.
    Id,
}

impl<'d, 'a> Filler<'d, 'a> {
    /// The test is one of this many combinations, which share the limit on their size.
    pub fn new(variables: impl Iterator<Item = Variable<'d, 'a>>, combinations: usize) -> Self {
        let unused = |variable| TrackedVariable {
            variable,
            usage: Cell::new(None),
        };
        Self {
            variables: variables.map(unused).collect(),
            room: Cell::new(MAX_SIZE.min(MAX_TOTAL_SIZE / combinations)),
        }
    }

    /// Lists the variables, each masked according to where the test uses it.
    pub fn label(&self, test: &DocumentNode<'a>) -> String {
        let least = match self.fill_test(test) {
            Ok(_) => Secrecy::Ordinary,
            Err(_) => Secrecy::Unknown,
        };
        let mut pairs = Vec::new();
        for TrackedVariable { variable, usage } in &self.variables {
            let secrecy = usage.get().unwrap_or_default().max(least);
            let shown = secrecy.show(variable.value);
            pairs.push(format!("{}={}", variable.name(), excerpt(&shown, 60)));
        }
        excerpt(&join(pairs, ", "), 500).into_owned()
    }

    pub fn fill_test(&self, test: &DocumentNode<'a>) -> Result<DocumentNode<'a>, SyntaxError> {
        self.spend(self.variables.len().saturating_pow(2), test.offset)?;
        let NodeValue::Map(entries) = &test.value else {
            unreachable!("only a map has cases")
        };
        let own = entries
            .iter()
            .filter(|(key, _)| !is_key(key, MATRIX) && !is_key(key, CASES));
        let mut filled = self.fill_entries(own.clone(), Surroundings::default())?;
        // Only now is it known which variables are secret.
        for ((key, value), (_, written)) in filled.iter_mut().zip(own) {
            let purpose = if is_key(key, "name") {
                Purpose::Name
            } else if is_key(key, "id") {
                Purpose::Id
            } else {
                continue;
            };
            let place = Surroundings {
                purpose,
                ..Surroundings::default()
            };
            *value = self.fill(written, place)?;
        }
        self.check_variables()?;
        Ok(DocumentNode::new(test.offset, NodeValue::Map(filled)))
    }

    /// Fails if a variable is set twice, or has not been used.
    fn check_variables(&self) -> Result<(), SyntaxError> {
        for (at, TrackedVariable { variable, usage }) in self.variables.iter().enumerate() {
            let name = excerpt(variable.name(), 80);
            let mut earlier = self.variables[..at].iter();
            if earlier.any(|other| is_key(other.variable.key, variable.name())) {
                let message = format!("the variable `{name}` is set twice");
                return Err(SyntaxError::at(variable.key.offset, message));
            }
            if usage.get().is_none() {
                let message =
                    format!("the variable `{name}` is not used; write ${{{name}}}, or remove it");
                return Err(SyntaxError::at(variable.key.offset, message));
            }
        }
        Ok(())
    }

    fn fill_entries<'e>(
        &self,
        entries: impl Iterator<Item = &'e MapEntry<'a>>,
        place: Surroundings,
    ) -> Result<Vec<MapEntry<'a>>, SyntaxError>
    where
        'a: 'e,
    {
        let mut filled = Vec::new();
        for (key, value) in entries {
            let key = self.fill(key, place)?;
            let secrecy = place.secrecy.under(&key);
            let value = self.fill(value, Surroundings { secrecy, ..place })?;
            filled.push((key, value));
        }
        Ok(filled)
    }

    fn fill(
        &self,
        node: &DocumentNode<'a>,
        place: Surroundings,
    ) -> Result<DocumentNode<'a>, SyntaxError> {
        self.spend(1 + node.text().map_or(0, str::len), node.offset)?;
        if place.nodes > MAX_DEPTH {
            return Err(too_deep(node.offset));
        }
        let inner = Surroundings {
            nodes: place.nodes + 1,
            ..place
        };
        let value = match &node.value {
            NodeValue::List(items) => {
                let filled = items.iter().map(|item| self.fill(item, inner));
                NodeValue::List(filled.collect::<Result<_, _>>()?)
            }
            NodeValue::Map(entries) => NodeValue::Map(self.fill_entries(entries.iter(), inner)?),
            NodeValue::Text(text) if text.contains("${") => {
                if let Some(name) = sole_variable(text) {
                    return self.value_of(name, node.offset, place);
                }
                NodeValue::Text(Cow::Owned(self.fill_text(text, node.offset, place)?))
            }
            other => other.clone(),
        };
        let mut filled = DocumentNode::new(node.offset, value);
        filled.is_from_variable = place.variables > 0;
        Ok(filled)
    }

    fn fill_text(
        &self,
        mut rest: &str,
        offset: usize,
        place: Surroundings,
    ) -> Result<String, SyntaxError> {
        let mut filled = String::new();
        while let Some((before, after)) = rest.split_once("${") {
            filled += before;
            if before.ends_with('$') {
                filled.push('{');
                rest = after;
                continue;
            }
            let Some((name, after)) = after.split_once('}') else {
                let message = "a `${` has no `}`; for the text itself, write `$${`";
                return Err(SyntaxError::at(offset, message));
            };
            let value = self.value_of(name, offset, place)?;
            let Some(text) = value.text() else {
                let message =
                    format!("`${{{name}}}` is not a single value, so it cannot be part of a text");
                return Err(SyntaxError::at(offset, message));
            };
            filled += text;
            rest = after;
        }
        Ok(filled + rest)
    }

    fn value_of(
        &self,
        name: &str,
        offset: usize,
        place: Surroundings,
    ) -> Result<DocumentNode<'a>, SyntaxError> {
        let TrackedVariable { variable, usage } = self.find(name, offset)?;
        if place.variables == MAX_NESTING {
            let message = format!(
                "`${{{name}}}` refers to itself, or lies within {MAX_NESTING} other variables"
            );
            return Err(SyntaxError::at(offset, message));
        }
        let secrecy = usage.get().unwrap_or_default().max(place.secrecy);
        usage.set(Some(secrecy));
        let inner = Surroundings {
            variables: place.variables + 1,
            ..place
        };
        let mut value = self.fill(variable.value, inner)?;
        let Some(text) = value.text() else {
            return Ok(value);
        };
        match place.purpose {
            Purpose::Name => value.value = NodeValue::Text(Cow::Owned(secrecy.show_text(text))),
            Purpose::Id if secrecy != Secrecy::Ordinary && secrecy.show_text(text) != text => {
                let message = format!(
                    "`${{{name}}}` is card data, a PIN or a key, \
                     which an id would show in every report"
                );
                return Err(SyntaxError::at(offset, message));
            }
            Purpose::Id | Purpose::Value => {}
        }
        Ok(value)
    }

    fn find(&self, name: &str, offset: usize) -> Result<&TrackedVariable<'d, 'a>, SyntaxError> {
        for tracked in &self.variables {
            if is_key(tracked.variable.key, name.trim()) {
                return Ok(tracked);
            }
        }
        let names = self.variables.iter().map(|one| one.variable.name());
        Err(SyntaxError::at(
            offset,
            Unknown::new("variable", name, names),
        ))
    }

    fn spend(&self, size: usize, offset: usize) -> Result<(), SyntaxError> {
        let Some(left) = self.room.get().checked_sub(size) else {
            let message = format!(
                "a case expands to at most {MAX_SIZE} values and characters, \
                 and all together to {MAX_TOTAL_SIZE}"
            );
            return Err(SyntaxError::at(offset, message));
        };
        self.room.set(left);
        Ok(())
    }
}

/// Returns the variable's name, if the text is one variable and nothing else.
fn sole_variable(text: &str) -> Option<&str> {
    let name = text.strip_prefix("${")?.strip_suffix('}')?;
    (!name.contains('}')).then_some(name)
}

pub fn is_key(key: &DocumentNode<'_>, name: &str) -> bool {
    key.text()
        .is_some_and(|key| key.trim().eq_ignore_ascii_case(name))
}
