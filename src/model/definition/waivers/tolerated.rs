//! The wrong values that a waiver tolerates.

use std::{convert::Infallible, str::FromStr};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::definition::text_or_map::text_or_map;
use crate::{
    model::{CheckField, Failure, ValueKind},
    text::{same_name, whole_number},
};

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Tolerated {
    InEveryField(ToleratedValue),
    ByField(IndexMap<String, ToleratedValue>),
}

#[derive(Deserialize, ToSchema)]
#[serde(transparent)]
#[schema(value_type = BTreeMap<String, String>)]
struct ToleratedByField(IndexMap<String, ToleratedValue>);

text_or_map!(
    Tolerated,
    "a value, or fields with their values",
    ToleratedByField => |map| Ok(Self::ByField(map.0))
);

impl FromStr for Tolerated {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self::InEveryField(ToleratedValue(text.to_owned())))
    }
}

/// A value as a failed check shows it. `*` alone is any value; within a value it is only itself, as
/// in a masked PAN.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ToleratedValue(pub String);

impl ToleratedValue {
    /// Returns what tolerates this value and no other.
    pub fn exactly(value: &str) -> Self {
        let value = value.trim();
        if is_star(value) {
            Self(format!("\\{value}"))
        } else {
            Self(value.to_owned())
        }
    }

    pub fn tolerates(&self, failure: &Failure) -> bool {
        let mut written = self.0.trim();
        if written == "*" {
            return true;
        }
        if is_star(written) {
            written = &written[1..];
        }
        let actual = failure.actual.trim();
        // A script's own values are free text, in which a sign or a space may matter.
        if matches!(failure.field, CheckField::ScriptValue | CheckField::Script) {
            return written.eq_ignore_ascii_case(actual);
        }
        let is_number =
            matches!(failure.field, CheckField::Path(path) if path.kind() == ValueKind::Number);
        let number = |text: &str| whole_number(&text.to_ascii_lowercase());
        match number(actual) {
            Some(actual) if is_number => number(written) == Some(actual),
            _ => same_name(written, actual),
        }
    }
}

/// Whether the text is `*`, with any number of backslashes before it.
fn is_star(text: &str) -> bool {
    text.trim_start_matches('\\') == "*"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failure(field: &str, actual: &str) -> Failure {
        Failure {
            payment: 1,
            field: field.parse().unwrap(),
            actual: actual.to_owned(),
        }
    }

    #[test]
    fn a_value_may_be_spelt_in_any_way_but_must_be_the_same() {
        const CVM: &str = "authorization.outcome_parameter_set.cvm";
        const TAG: &str = "authorization.transaction_data.tags.9F6C";
        for (field, written, actual, is_tolerated) in [
            (CVM, "no_cvm", "NO CVM", true),
            (CVM, "NO CVM", "ONLINE PIN", false),
            (CVM, " * ", "ONLINE PIN", true),
            (TAG, "00 8a", "008A", true),
            (TAG, "80", "0080", false),
            (TAG, "00*", "0080", false),
            (TAG, "541333******0011", "541333******0011", true),
            (TAG, "541333******0011", "5413330089020011", false),
            ("status_code", "0x20", "32", true),
            ("status_code", "05", "5", true),
            ("status_code", "-5", "5", false),
            ("value", "5", "-5", false),
        ] {
            let value = ToleratedValue(written.to_owned());
            assert_eq!(
                value.tolerates(&failure(field, actual)),
                is_tolerated,
                "{written} for {actual}"
            );
        }
    }

    #[test]
    fn an_exact_value_tolerates_only_itself() {
        let values = ["*", r"\*", r"\\*", "**", "", "a"];
        for value in values {
            for actual in values {
                let is_tolerated =
                    ToleratedValue::exactly(value).tolerates(&failure("value", actual));
                assert_eq!(is_tolerated, value == actual, "{value} for {actual}");
            }
        }
    }
}
