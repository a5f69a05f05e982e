//! A card or a test as a file for the user to keep.

use serde::Serialize;

use crate::{
    document::to_yaml,
    emv::{Hex, Scheme, Tag},
};

/// Each tag has its name and its meaning beside it, unless those depend on the scheme.
pub fn definition_as_yaml(heading: &[String], definition: &impl Serialize) -> String {
    to_yaml(heading, definition, &|map, key, value| match (map, key) {
        ("tags" | "trd", _) => tag_in_words(key.parse().ok()?, &value.parse().ok()?),
        ("rules", "delay") => Some("The test does not pass unless this rule applies".to_owned()),
        _ => None,
    })
}

fn tag_in_words(tag: Tag, value: &Hex) -> Option<String> {
    let name = tag.name().filter(|_| !Scheme::any_renames(tag))?;
    Some(match tag.meaning(value) {
        Some(meaning) => format!("{name}: {meaning}"),
        None => name.to_owned(),
    })
}
