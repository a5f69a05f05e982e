//! A known failure, as its author writes it. A waiver never changes a verdict: it only sets a FAIL
//! apart from new ones.

use std::fmt;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;
use wildmatch::WildMatchPattern;

use crate::{
    model::{Failure, FieldPath, Labels, Tolerated},
    text::{excerpt, text_type},
};

pub const MAX_WAIVERS: usize = 1000;
/// A waiver is stored with each result that it covers, so it is kept small.
pub const MAX_WAIVER_BYTES: usize = 4 << 10;

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    /// A test's ID or name, in which `*` stands for any text, and `\*` for a star.
    pub test: String,
    /// The payment that may fail, from 1. A waiver without it covers only tests of one payment.
    pub payment: Option<u32>,
    /// The checks that may fail, in which `*` stands for any text.
    pub fields: Vec<String>,
    /// The wrong value that is tolerated; `*` is any. Only a waiver that an earlier version stored
    /// lacks it.
    pub actual: Option<Tolerated>,
    pub reason: String,
    pub ticket: Option<String>,
    /// The last day on which it applies.
    pub expires: Day,
    /// It applies only to runs with these labels. In a value, `*` stands for any text.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[schema(value_type = BTreeMap<String, String>)]
    pub labels: Labels,
}

impl Waiver {
    /// Returns a waiver that is about nothing yet.
    pub fn template(reason: String, ticket: Option<String>, expires: Day) -> Self {
        Self {
            test: String::new(),
            payment: None,
            fields: Vec::new(),
            actual: None,
            reason,
            ticket,
            expires,
            labels: Labels::new(),
        }
    }

    /// Returns the `test` that fits this ID or name, even if that has a `*` in it.
    pub fn exact_test(name: &str) -> String {
        name.trim().replace('*', r"\*")
    }

    /// Returns a function that says whether the waiver is about the test of this name and ID.
    pub fn fits(&self) -> impl Fn(&str, Option<&str>) -> bool + use<> {
        let pattern = wildcard(&self.test);
        move |name, id| pattern.matches(name.trim()) || id.is_some_and(|id| pattern.matches(id))
    }

    pub fn fits_labels(&self, labels: &Labels) -> bool {
        self.labels.iter().all(|(name, wanted)| {
            labels
                .get(name)
                .is_some_and(|value| wildcard(wanted).matches(value))
        })
    }

    /// Whether it covers this failure of a test that it is about, and that has this many payments.
    pub fn covers(&self, failure: &Failure, payments: usize) -> bool {
        let is_same_payment = match self.payment {
            Some(payment) => payment == failure.payment,
            None => payments <= 1,
        };
        is_same_payment && self.covers_value(failure)
    }

    /// Whether it names the failure's check, and tolerates its value.
    pub fn covers_value(&self, failure: &Failure) -> bool {
        let field = failure.field.to_string();
        let mut fields = self.fields.iter();
        fields.any(|written| Self::names_field(written, &field)) && self.tolerates(failure)
    }

    /// Whether an entry of `fields`, or a key of `actual`, stands for this field. Both may be
    /// written as short as in a wiki table.
    pub fn names_field(written: &str, field: &str) -> bool {
        wildcard(written).matches(field) || wildcard(&in_full(written)).matches(&in_full(field))
    }

    /// If several keys of `actual` stand for the field, each must tolerate its value.
    fn tolerates(&self, failure: &Failure) -> bool {
        match &self.actual {
            None => false,
            Some(Tolerated::InEveryField(value)) => value.tolerates(failure),
            Some(Tolerated::ByField(values)) => {
                let of_field: Vec<_> = values
                    .iter()
                    .filter(|(written, _)| Self::names_field(written, &failure.field.to_string()))
                    .collect();
                !of_field.is_empty() && of_field.iter().all(|(_, value)| value.tolerates(failure))
            }
        }
    }

    /// The size of its text, which [`MAX_WAIVER_BYTES`] limits.
    pub fn bytes(&self) -> usize {
        let mut texts = vec![&self.test, &self.reason];
        texts.extend(&self.fields);
        texts.extend(&self.ticket);
        for (name, value) in &self.labels {
            texts.extend([name, value]);
        }
        match &self.actual {
            None => {}
            Some(Tolerated::InEveryField(value)) => texts.push(&value.0),
            Some(Tolerated::ByField(values)) => {
                for (field, value) in values {
                    texts.extend([field, &value.0]);
                }
            }
        }
        texts.into_iter().map(String::len).sum()
    }
}

/// The reason, the ticket and the last day.
impl fmt::Display for Waiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ticket = self
            .ticket
            .as_ref()
            .map(|ticket| format!("{ticket}, "))
            .unwrap_or_default();
        write!(f, "{} ({ticket}until {})", self.reason.trim(), self.expires)
    }
}

fn in_full(field: &str) -> String {
    match field.parse::<FieldPath>() {
        Ok(path) if !field.contains('*') => path.to_string(),
        _ => field.to_owned(),
    }
}

/// The library cannot escape its wildcards, so it is given two code points that Unicode never
/// assigns.
const ANY_TEXT: char = '\u{FDD0}';
const ANY_CHARACTER: char = '\u{FDD1}';

fn wildcard(pattern: &str) -> WildMatchPattern<ANY_TEXT, ANY_CHARACTER> {
    let pattern = pattern.trim().replace('*', &ANY_TEXT.to_string());
    let pattern = pattern.replace(&format!("\\{ANY_TEXT}"), "*");
    WildMatchPattern::new_case_insensitive(&pattern)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Day(pub Date);

text_type!(Day, "A day, such as 2027-03-31");

impl std::str::FromStr for Day {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = |_| {
            format!(
                "`{}` is not a day; write year-month-day, as in 2027-03-31",
                excerpt(text, 40)
            )
        };
        text.trim().parse().map(Self).map_err(wrong)
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Waivers that cover the failures of one run.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct WaiverDraft {
    pub waivers: Vec<Waiver>,
    /// Each failure that they leave out, and each test of which more may be wrong than the run
    /// shows.
    pub warnings: Vec<String>,
}
