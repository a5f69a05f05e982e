//! Finds a tag in a part, a log or a signal, and decides whether unreadable bytes leave the search
//! without an answer.

use super::no_value::{NoValue, SourceKind};
use crate::{
    emv::{List, Tag, Tlv, tlv::Unread},
    model::Occurrence,
};

/// Each search goes through the whole list, so a longer one is not judged.
const MAX_TAGS: usize = 10_000;

/// A part, a log or one signal.
pub struct TlvSource {
    pub kind: SourceKind,
    pub list: Result<List, NoValue>,
}

/// The elements that a search found, in order, and the one among them that counts.
pub struct TagMatches<'a> {
    pub counted: &'a Tlv,
    pub all: Vec<&'a Tlv>,
    pub occurrence: Occurrence,
    pub source: SourceKind,
}

impl TlvSource {
    pub fn new(kind: SourceKind, mut list: Result<List, NoValue>) -> Self {
        if list
            .as_ref()
            .is_ok_and(|list| list.walk().count() > MAX_TAGS)
        {
            let why = format!("the {kind} has more than {MAX_TAGS} tags");
            list = Err(NoValue::not_checked(why));
        }
        Self { kind, list }
    }

    pub fn list(&self) -> Result<&List, NoValue> {
        self.list.as_ref().map_err(NoValue::clone)
    }

    /// Returns an error unless at least the first element can be read.
    pub fn is_reported(&self) -> Result<(), NoValue> {
        let list = self.list()?;
        match &list.unread {
            Some(unread) if list.elements.is_empty() => Err(self.kind.unreadable(unread)),
            _ => Ok(()),
        }
    }

    /// Looks for any of `tags` inside any of `containers`, or everywhere if there are none. Returns
    /// `None` if the tag is known to be absent, and an error if unreadable bytes might change the
    /// answer.
    pub fn find(
        &self,
        containers: &[Tag],
        tags: &[Tag],
        occurrence: Occurrence,
    ) -> Result<Option<TagMatches<'_>>, NoValue> {
        let whole = self.list()?;
        let searched = lists_within(whole, containers);
        let elements = || searched.iter().flat_map(|list| list.walk());
        let all = Vec::from_iter(elements().filter(|element| tags.contains(&element.tag)));
        let counted = match occurrence {
            Occurrence::First => all.first().copied(),
            Occurrence::Last => all.last().copied(),
        };

        let inside = searched.iter().flat_map(|list| list.all_unread());
        let may_hold_container =
            |unread: &&Unread| searched.is_empty() || may_hold(unread, containers);
        for unread in inside.chain(whole.all_unread().filter(may_hold_container)) {
            if counted.is_none_or(|counted| self.may_replace(unread, counted, tags, occurrence)) {
                return Err(self.kind.unreadable(unread));
            }
        }
        if let Some(counted) = counted {
            return Ok(Some(TagMatches {
                counted,
                all,
                occurrence,
                source: self.kind,
            }));
        }
        for Tlv { tag, .. } in elements() {
            if tags.iter().any(|wanted| tag.may_be_filler_before(*wanted)) {
                return Err(NoValue::not_checked(format!(
                    "tag {tag} in the {} may be the filler FF and then the tag that is looked for",
                    self.kind
                )));
            }
        }
        Ok(None)
    }

    /// Whether the unreadable bytes may hold a value that would count in place of `counted`.
    fn may_replace(
        &self,
        unread: &Unread,
        counted: &Tlv,
        tags: &[Tag],
        occurrence: Occurrence,
    ) -> bool {
        // A truncated log may have lost its latest values.
        let is_log = matches!(self.kind, SourceKind::Log(_));
        match occurrence {
            Occurrence::First => unread.offset < counted.offset && may_hold(unread, tags),
            Occurrence::Last => {
                unread.offset > counted.offset && (is_log || may_hold(unread, tags))
            }
        }
    }
}

/// Returns the contents of the outermost containers, or the whole list if no container is named.
fn lists_within<'a>(list: &'a List, containers: &[Tag]) -> Vec<&'a List> {
    if containers.is_empty() {
        return vec![list];
    }
    let mut lists = Vec::new();
    for element in &list.elements {
        if containers.contains(&element.tag) {
            lists.push(&element.children);
        } else {
            lists.extend(lists_within(&element.children, containers));
        }
    }
    lists
}

fn may_hold(unread: &Unread, tags: &[Tag]) -> bool {
    tags.iter().any(|tag| unread.may_hold(*tag))
}
