//! The combinations that a matrix leaves out.

use super::{
    filler::{Variable, is_key},
    tree::{DocumentNode, NodeValue, SyntaxError},
};

pub const EXCLUDE: &str = "exclude";
const MAX_EXCLUSIONS: usize = 100;

/// One entry of `exclude`. It fits each combination that has all of its values.
pub struct Exclusion<'d> {
    values: Vec<(&'d str, &'d str)>,
    pub offset: usize,
}

impl<'d> Exclusion<'d> {
    pub fn read_all(list: &'d DocumentNode<'_>) -> Result<Vec<Self>, SyntaxError> {
        let entries = match &list.value {
            NodeValue::List(entries) => entries,
            NodeValue::Null | NodeValue::Blank => &[][..],
            _ => std::slice::from_ref(list),
        };
        if entries.len() > MAX_EXCLUSIONS {
            let message = format!("`{EXCLUDE}` has at most {MAX_EXCLUSIONS} entries");
            return Err(SyntaxError::at(list.offset, message));
        }
        entries.iter().map(Self::read).collect()
    }

    fn read(entry: &'d DocumentNode<'_>) -> Result<Self, SyntaxError> {
        let wrong = |offset| {
            let message = format!("an entry of `{EXCLUDE}` has variables, each with one value");
            SyntaxError::at(offset, message)
        };
        let pairs = match &entry.value {
            NodeValue::Map(pairs) if !pairs.is_empty() => pairs,
            _ => return Err(wrong(entry.offset)),
        };
        let mut values = Vec::new();
        for (key, value) in pairs {
            let name = key.text().ok_or_else(|| wrong(key.offset))?;
            let text = value.text().ok_or_else(|| wrong(value.offset))?;
            values.push((name.trim(), text.trim()));
        }
        Ok(Self {
            values,
            offset: entry.offset,
        })
    }

    pub fn fits(&self, variables: &[Variable<'_, '_>]) -> bool {
        self.values.iter().all(|(name, value)| {
            variables
                .iter()
                .any(|variable| is_key(variable.key, name) && is_key(variable.value, value))
        })
    }
}
