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

/// A tag without a value is removed.
pub type Overrides = BTreeMap<OverrideTarget, BTreeMap<Tag, Option<Hex>>>;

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
        let listed = self.listed_applications();
        if listed
            .iter()
            .any(|application| target.includes(application))
        {
            return Ok(());
        }
        let aids = BTreeSet::from_iter(listed.iter().map(|application| &application.aid));
        Err(format!(
            "`{}` has no application {target}; it has {}",
            self.emv_config.name,
            join(aids, ", ")
        ))
    }

    /// Returns the applications of the nominal list and of the failsafe list.
    pub fn listed_applications(&self) -> Vec<&Emv> {
        let mut names = vec![&self.emv_config.emv_nominal_list];
        names.extend(&self.emv_config.emv_failsafe_list);
        let mut applications = Vec::new();
        for list in names
            .into_iter()
            .filter_map(|name| self.emv_lists.get(name))
        {
            applications.extend(list.emvs.iter().filter_map(|key| self.emvs.get(key)));
        }
        applications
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
fn changed(settings: &[u8], changes: &BTreeMap<&Tag, &Option<Hex>>) -> Hex {
    let list = tlv::read(settings);
    let mut bytes = replaced(&list, changes);
    for (&&tag, value) in changes {
        if let Some(value) = value
            && list.find(tag).is_none()
        {
            bytes.extend(tlv::encode([(tag, &value[..])]));
        }
    }
    Hex(bytes)
}

fn replaced(list: &List, changes: &BTreeMap<&Tag, &Option<Hex>>) -> Vec<u8> {
    let mut elements = Vec::new();
    for element in &list.elements {
        let value = match changes.get(&element.tag) {
            Some(Some(value)) => value.to_vec(),
            Some(None) => continue,
            None if element.tag.is_constructed() => replaced(&element.children, changes),
            None => element.value.to_vec(),
        };
        elements.push((element.tag, value));
    }
    tlv::encode(elements)
}
