//! Finding a tag in a part, a log or a signal, and what it means when that cannot be done.

use std::fmt;

use crate::{
    emv::{
        List, Log, Tag, Tlv,
        tlv::{TlvError, Unread},
    },
    model::{Part, Reason, ReasonCode},
};

/// Why there is no value to compare.
#[derive(Debug, Clone)]
pub enum NoValue {
    /// The terminal should have given one, so the check fails.
    NotReported(String),
    /// Nothing can be said against the terminal, so the check is not made.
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
pub enum Kind {
    Part(Part),
    Log(Log),
}

impl Kind {
    /// A terminal must write its parts, but need not write its logs.
    pub fn gap(self, trouble: &str) -> NoValue {
        let message = format!("the {self} {trouble}");
        match self {
            Self::Part(_) => NoValue::NotReported(message),
            Self::Log(_) => NoValue::Unknowable(ReasonCode::MissingLog.because(message)),
        }
    }

    pub fn gap_of(self, unread: &Unread) -> NoValue {
        match &unread.cause {
            cause @ (TlvError::AmbiguousFiller { .. } | TlvError::Masked { .. }) => {
                NoValue::not_checked(format!("the {self} cannot be read {cause}"))
            }
            cause => self.gap(&format!("is broken TLV {cause}")),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Part(part) => part.fmt(f),
            Self::Log(log) => write!(f, "{log} log"),
        }
    }
}

/// A part, a log or one signal.
pub struct Source {
    pub kind: Kind,
    pub list: Result<List, NoValue>,
}

/// Which value counts if a tag has several.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeats {
    First,
    Last,
}

/// Every element that a search has found, in order.
pub struct Found<'a> {
    pub counted: &'a Tlv,
    pub all: Vec<&'a Tlv>,
    pub repeats: Repeats,
    pub source: Kind,
}

impl Source {
    pub fn list(&self) -> Result<&List, NoValue> {
        self.list.as_ref().map_err(NoValue::clone)
    }

    /// It is a gap if not even the first element can be read.
    pub fn is_reported(&self) -> Result<(), NoValue> {
        match self.list()? {
            List { elements, unread: Some(unread) } if elements.is_empty() => Err(self.kind.gap_of(unread)),
            _ => Ok(()),
        }
    }

    /// Looks for any of `tags` inside any of `containers`, or everywhere if there are none. `None` means that
    /// the tag is known not to be there. It is a gap if bytes that could not be read might change the answer.
    pub fn find(
        &self,
        containers: &[Tag],
        tags: &[Tag],
        repeats: Repeats,
    ) -> Result<Option<Found<'_>>, NoValue> {
        let whole = self.list()?;
        let lists: Vec<_> = match containers {
            [] => vec![whole],
            _ => whole.walk().filter(|one| containers.contains(&one.tag)).map(|one| &one.children).collect(),
        };
        let elements = || lists.iter().flat_map(|list| list.walk());
        let all: Vec<_> = elements().filter(|element| tags.contains(&element.tag)).collect();
        let counted = if repeats == Repeats::First { all.first() } else { all.last() }.copied();

        let may_hold = |unread: &Unread, tags: &[Tag]| tags.iter().any(|tag| unread.may_hold(*tag));
        let inside = lists.iter().flat_map(|list| list.all_unread());
        let outside = whole.all_unread().filter(|unread| lists.is_empty() || may_hold(unread, containers));
        let might_change_answer = |unread: &&Unread| match (counted, repeats, self.kind) {
            (None, ..) => true,
            (Some(counted), Repeats::First, _) => unread.offset < counted.offset && may_hold(unread, tags),
            // A log that breaks off may have lost its latest values.
            (Some(counted), Repeats::Last, Kind::Log(_)) => unread.offset > counted.offset,
            (Some(counted), Repeats::Last, _) => unread.offset > counted.offset && may_hold(unread, tags),
        };
        if let Some(unread) = inside.chain(outside).find(might_change_answer) {
            return Err(self.kind.gap_of(unread));
        }
        match counted {
            Some(counted) => Ok(Some(Found { counted, all, repeats, source: self.kind })),
            None => match elements().find(|one| tags.iter().any(|tag| one.tag.may_be_filler_before(*tag))) {
                Some(Tlv { tag, .. }) => Err(NoValue::not_checked(format!(
                    "tag {tag} in the {} may be the filler FF and then the tag that is looked for",
                    self.kind
                ))),
                None => Ok(None),
            },
        }
    }
}
