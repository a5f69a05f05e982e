//! What a test is known by besides its name, and how it is found again in another run.

use std::collections::{HashMap, VecDeque};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct TestIdentity {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<String>,
}

/// The tests of one run, to be paired with those of another: by ID if both have one, and otherwise
/// by name. Tests that share a name are paired in order.
pub struct Counterparts<T> {
    unpaired: Vec<Option<(Option<String>, T)>>,
    by_id: HashMap<String, usize>,
    by_name: HashMap<String, VecDeque<usize>>,
}

impl<T> Default for Counterparts<T> {
    fn default() -> Self {
        Self {
            unpaired: Vec::new(),
            by_id: HashMap::new(),
            by_name: HashMap::new(),
        }
    }
}

impl<T> Counterparts<T> {
    pub fn add(&mut self, name: String, id: Option<String>, value: T) {
        self.by_id
            .extend(id.clone().map(|id| (id, self.unpaired.len())));
        self.by_name
            .entry(name)
            .or_default()
            .push_back(self.unpaired.len());
        self.unpaired.push(Some((id, value)));
    }

    pub fn take(&mut self, name: &str, id: Option<&str>) -> Option<T> {
        let index = id.and_then(|id| self.by_id.remove(id)).or_else(|| {
            let may_be_same = |index: &usize| matches!(&self.unpaired[*index], Some((other, _)) if other.is_none() || id.is_none());
            let same_name = self.by_name.get_mut(name)?;
            same_name.remove(same_name.iter().position(may_be_same)?)
        })?;
        self.unpaired[index].take().map(|(_, value)| value)
    }

    /// Returns the tests that were not taken, in order.
    pub fn rest(self) -> impl Iterator<Item = T> {
        self.unpaired.into_iter().flatten().map(|(_, value)| value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_wins_over_a_name_and_a_name_serves_where_one_side_has_no_id() {
        let mut old = Counterparts::default();
        for (index, (name, id)) in [("a", Some("A")), ("b", None), ("b", None), ("c", Some("C"))]
            .into_iter()
            .enumerate()
        {
            old.add(name.to_owned(), id.map(str::to_owned), index);
        }
        let found = [
            ("b", Some("A")),
            ("b", Some("B")),
            ("b", None),
            ("c", Some("D")),
            ("a", None),
        ];
        assert_eq!(
            found.map(|(name, id)| old.take(name, id)),
            [Some(0), Some(1), Some(2), None, None]
        );
        assert_eq!(Vec::from_iter(old.rest()), [3]);
    }
}
