//! Finds a tag in a part, a log or a signal, and decides what it means when the search has no
//! answer.

use std::{fmt, sync::OnceLock};

use super::tag_index::TagIndex;
use crate::{
    emv::{
        List, Log, Tag, Tlv,
        tlv::{TlvError, Unread},
    },
    model::{Occurrence, Part, Reason, ReasonCode},
};

/// Why there is no value to compare.
#[derive(Debug, Clone)]
pub enum NoValue {
    /// The terminal should have reported a value, so the check fails.
    NotReported(String),
    /// The terminal is not to blame, so the check is left unchecked.
    Unknowable(Reason),
}

impl NoValue {
    pub(super) fn not_checked(why: impl Into<String>) -> Self {
        Self::Unknowable(ReasonCode::NotChecked.because(why))
    }

    pub(super) fn made_elsewhere() -> Self {
        Self::not_checked("a payment that was made elsewhere has only status_code and duration_ms")
    }
}

#[derive(Clone, Copy)]
pub enum SourceKind {
    Part(Part),
    Log(Log),
    Exchanges,
}

impl SourceKind {
    /// Classifies a problem with this source. A terminal must write its parts, so a bad part fails
    /// a check. Logs are optional, so a bad log leaves it unchecked.
    pub fn no_value(self, problem: &str) -> NoValue {
        let message = format!("the {self} {problem}");
        match self {
            Self::Part(_) => NoValue::NotReported(message),
            Self::Log(_) | Self::Exchanges => {
                NoValue::Unknowable(ReasonCode::MissingLog.because(message))
            }
        }
    }

    pub fn unreadable(self, unread: &Unread) -> NoValue {
        match &unread.cause {
            cause @ (TlvError::AmbiguousFiller { .. } | TlvError::Masked { .. }) => {
                NoValue::not_checked(format!("the {self} cannot be read {cause}"))
            }
            cause => self.no_value(&format!("is broken TLV {cause}")),
        }
    }
}

impl fmt::Display for SourceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Part(part) => part.fmt(f),
            Self::Log(log) => write!(f, "{log} log"),
            Self::Exchanges => f.write_str("trace of the card"),
        }
    }
}

/// A part, a log or one signal.
pub struct TlvSource {
    pub kind: SourceKind,
    pub list: Result<List, NoValue>,
    index: OnceLock<TagIndex>,
}

/// The elements that a search found, in order, and the one among them that counts.
pub struct TagMatches<'a> {
    pub counted: &'a Tlv,
    pub all: Vec<&'a Tlv>,
    pub occurrence: Occurrence,
    pub source: SourceKind,
}

impl TlvSource {
    pub fn new(kind: SourceKind, list: Result<List, NoValue>) -> Self {
        Self {
            kind,
            list,
            index: OnceLock::new(),
        }
    }

    pub fn list(&self) -> Result<&List, NoValue> {
        self.list.as_ref().map_err(NoValue::clone)
    }

    /// Returns an error unless at least the first element can be read.
    pub fn is_reported(&self) -> Result<(), NoValue> {
        match self.list()? {
            List {
                elements,
                unread: Some(unread),
            } if elements.is_empty() => Err(self.kind.unreadable(unread)),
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
        let index = self.index.get_or_init(|| TagIndex::of(whole));
        let is_inside = |within: &[Tag]| {
            containers.is_empty() || within.iter().any(|tag| containers.contains(tag))
        };
        let has_container = containers.is_empty()
            || containers
                .iter()
                .any(|tag| index.find(whole, *tag).next().is_some());
        let found = tags.iter().flat_map(|tag| index.find(whole, *tag));
        let mut all: Vec<_> = found
            .filter(|(_, within)| is_inside(within))
            .map(|(element, _)| element)
            .collect();
        all.sort_by_key(|element| element.offset);
        let counted = if occurrence == Occurrence::First {
            all.first()
        } else {
            all.last()
        }
        .copied();

        let may_hold = |unread: &Unread, tags: &[Tag]| tags.iter().any(|tag| unread.may_hold(*tag));
        let inside = index
            .unread(whole)
            .filter(|(_, within)| is_inside(within))
            .map(|(unread, _)| unread);
        let outside = index
            .unread(whole)
            .map(|(unread, _)| unread)
            .filter(|unread| !has_container || may_hold(unread, containers));
        let might_change_answer = |unread: &&Unread| match (counted, occurrence, self.kind) {
            (None, ..) => true,
            (Some(counted), Occurrence::First, _) => {
                unread.offset < counted.offset && may_hold(unread, tags)
            }
            // A truncated log may have lost its latest values.
            (Some(counted), Occurrence::Last, SourceKind::Log(_)) => unread.offset > counted.offset,
            (Some(counted), Occurrence::Last, _) => {
                unread.offset > counted.offset && may_hold(unread, tags)
            }
        };
        if let Some(unread) = inside.chain(outside).find(might_change_answer) {
            return Err(self.kind.unreadable(unread));
        }
        match counted {
            Some(counted) => Ok(Some(TagMatches {
                counted,
                all,
                occurrence,
                source: self.kind,
            })),
            None => match index.after_filler(whole).find(|(one, within)| {
                is_inside(within) && tags.iter().any(|tag| one.tag.may_be_filler_before(*tag))
            }) {
                Some((Tlv { tag, .. }, _)) => Err(NoValue::not_checked(format!(
                    "tag {tag} in the {} may be the filler FF and then the tag that is looked for",
                    self.kind
                ))),
                None => Ok(None),
            },
        }
    }
}
