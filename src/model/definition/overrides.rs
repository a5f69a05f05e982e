//! The tags that one test changes in the terminal's configuration.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    str::FromStr,
};

use super::scope::{Emv, EmvScope};
use crate::{
    emv::{Hex, List, Tag, tlv},
    text::{join, text_type},
};

pub type Overrides = BTreeMap<OverrideTarget, BTreeMap<Tag, Hex>>;

/// `All` sorts first, so that the tags for one AID win over it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum OverrideTarget {
    All,
    Aid(Hex),
}

text_type!(OverrideTarget, "An application's AID, or `all`");

impl FromStr for OverrideTarget {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("all") {
            return Ok(Self::All);
        }
        text.parse()
            .map(Self::Aid)
            .map_err(|error| format!("{error}; a key of `override` is an AID, or `all`"))
    }
}

impl fmt::Display for OverrideTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("all"),
            Self::Aid(aid) => aid.fmt(f),
        }
    }
}

impl OverrideTarget {
    fn includes(&self, application: &Emv) -> bool {
        matches!(self, Self::All) || *self == Self::Aid(application.aid.clone())
    }
}

impl EmvScope {
    /// Fails unless the terminal gets an application that the target includes.
    pub fn check_target(&self, target: &OverrideTarget) -> Result<(), String> {
        let lists = [&self.emv_config.emv_nominal_list]
            .into_iter()
            .chain(&self.emv_config.emv_failsafe_list);
        let keys = lists
            .filter_map(|list| self.emv_lists.get(list))
            .flat_map(|list| &list.emvs);
        let listed = keys.filter_map(|key| self.emvs.get(key));
        if listed
            .clone()
            .any(|application| target.includes(application))
        {
            return Ok(());
        }
        let aids = BTreeSet::from_iter(listed.map(|application| &application.aid));
        Err(format!(
            "`{}` has no application {target}; it has {}",
            self.emv_config.name,
            join(aids, ", ")
        ))
    }

    pub fn with(&self, overrides: &Overrides) -> Self {
        let mut scope = self.clone();
        for application in scope.emvs.values_mut() {
            let own = overrides
                .iter()
                .filter(|(target, _)| target.includes(application));
            let changes: BTreeMap<_, _> = own.flat_map(|(_, tags)| tags).collect();
            if !changes.is_empty() {
                application.tlv = changed(&application.tlv, &changes);
            }
        }
        scope
    }
}

/// A tag keeps its place if it has one, and is otherwise added at the end.
fn changed(settings: &[u8], changes: &BTreeMap<&Tag, &Hex>) -> Hex {
    fn replaced(list: &List, changes: &BTreeMap<&Tag, &Hex>) -> Vec<u8> {
        tlv::encode(
            list.elements
                .iter()
                .map(|element| match changes.get(&element.tag) {
                    Some(value) => (element.tag, value.to_vec()),
                    None if element.tag.is_constructed() => {
                        (element.tag, replaced(&element.children, changes))
                    }
                    None => (element.tag, element.value.to_vec()),
                }),
        )
    }
    let list = tlv::read(settings);
    let added = changes
        .iter()
        .filter(|(tag, _)| list.find(***tag).is_none())
        .map(|(tag, value)| (**tag, &value[..]));
    Hex([replaced(&list, changes), tlv::encode(added)].concat())
}
