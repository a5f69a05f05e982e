//! Known failures. A waiver never changes a verdict: it only sets a FAIL apart from new ones.

use std::fmt;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;
use wildmatch::WildMatchPattern;

use crate::{
    model::{Check, CheckResult, FieldPath, Labels, TestSummary, Verdict},
    text::{excerpt, named_enum, text_type},
};

pub const MAX_WAIVERS: usize = 1000;

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Waiver {
    /// A test's ID or name, in which `*` stands for any text.
    pub test: String,
    /// The checks that may fail, in which `*` stands for any text.
    pub fields: Vec<String>,
    pub reason: String,
    pub ticket: Option<String>,
    /// The last day on which it applies.
    pub expires: Day,
    /// It applies only to runs with these labels. In a value, `*` stands for any text.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    #[schema(value_type = BTreeMap<String, String>)]
    pub labels: Labels,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Day(pub Date);

text_type!(Day, "A day, such as 2027-03-31");

impl std::str::FromStr for Day {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong =
            |_| format!("`{}` is not a day; write year-month-day, as in 2027-03-31", excerpt(text, 40));
        text.trim().parse().map(Self).map_err(wrong)
    }
}

impl fmt::Display for Day {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

named_enum! {
    /// This is decided when a run is submitted, so a waiver does not expire in the middle of a night.
    pub enum WaiverState as "waiver state" {
        InForce = "in_force",
        Expired = "expired",
        OtherLabels = "other_labels",
    }
}

/// A waiver as it is stored with a run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RunWaiver {
    pub waiver: Waiver,
    pub state: WaiverState,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Waivers(pub Vec<RunWaiver>);

impl Waivers {
    pub fn new(waivers: impl IntoIterator<Item = Waiver>, labels: &Labels, today: Date) -> Self {
        let with_state = |waiver: Waiver| {
            let has = |(name, wanted): (&String, &String)| {
                labels.get(name).is_some_and(|value| wildcard(wanted).matches(value))
            };
            let state = if !waiver.labels.iter().all(has) {
                WaiverState::OtherLabels
            } else if waiver.expires.0 < today {
                WaiverState::Expired
            } else {
                WaiverState::InForce
            };
            RunWaiver { waiver, state }
        };
        Self(waivers.into_iter().map(with_state).collect())
    }

    pub fn into_written(self) -> Vec<Waiver> {
        self.0.into_iter().map(|one| one.waiver).collect()
    }

    /// Returns the first waiver that covers all that is wrong with a test. None covers a check that could not be made,
    /// since without its failures the test would be NON CONCLUSIVE.
    pub fn covering<'c>(
        &self,
        name: &str,
        id: Option<&str>,
        verdict: Verdict,
        checks: impl IntoIterator<Item = &'c Check>,
    ) -> Option<Box<Waiver>> {
        let unmet: Vec<_> = checks.into_iter().filter(|check| check.result != CheckResult::Held).collect();
        if verdict != Verdict::Fail || unmet.iter().any(|check| check.unchecked_reason().is_some()) {
            return None;
        }
        let in_force = self.0.iter().filter(|one| one.state == WaiverState::InForce).map(|one| &one.waiver);
        in_force
            .filter(|waiver| waiver.fits()(name, id))
            .find(|waiver| waiver.covers(&unmet))
            .cloned()
            .map(Box::new)
    }
}

impl Waiver {
    /// Returns a function that says whether the waiver is about the test of this name and ID.
    fn fits(&self) -> impl Fn(&str, Option<&str>) -> bool + use<> {
        let pattern = wildcard(&self.test);
        move |name, id| pattern.matches(name) || id.is_some_and(|id| pattern.matches(id))
    }

    fn covers(&self, failed: &[&Check]) -> bool {
        // A field may be written as short as in a wiki table.
        let in_full = |field: &String| field.parse::<FieldPath>().ok().filter(|_| !field.contains('*'));
        let spellings = self
            .fields
            .iter()
            .cloned()
            .chain(self.fields.iter().filter_map(in_full).map(|path| path.to_string()));
        let patterns: Vec<_> = spellings.map(|field| wildcard(&field)).collect();
        let has = |field: &str| patterns.iter().any(|pattern| pattern.matches(field));
        // A script can fail with no failed check, and only `*` covers that.
        if failed.is_empty() { has("") } else { failed.iter().all(|check| has(&check.field)) }
    }
}

/// The reason, the ticket and the last day.
impl fmt::Display for Waiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ticket = self.ticket.as_ref().map(|ticket| format!("{ticket}, ")).unwrap_or_default();
        write!(f, "{} ({ticket}until {})", self.reason.trim(), self.expires)
    }
}

fn wildcard(pattern: &str) -> WildMatchPattern<'*', '\0'> {
    WildMatchPattern::new_case_insensitive(pattern.trim())
}

/// What became of a waiver in a run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct WaiverUse {
    pub waiver: Waiver,
    pub state: WaiverState,
    /// How many of the run's tests it is about.
    pub tests: u32,
    pub passed: u32,
    /// How many of them failed under any waiver.
    pub waived: u32,
    /// How many of them failed under none.
    pub failed: u32,
}

impl WaiverUse {
    pub fn new(RunWaiver { waiver, state }: RunWaiver) -> Self {
        Self { waiver, state, tests: 0, passed: 0, waived: 0, failed: 0 }
    }

    pub fn count(&mut self, tests: &[TestSummary]) {
        let fits = self.waiver.fits();
        for test in tests.iter().filter(|test| fits(&test.name, test.id.as_deref())) {
            self.tests += 1;
            match test.verdict {
                Some(Verdict::Pass) => self.passed += 1,
                Some(Verdict::Fail) if test.waiver.is_some() => self.waived += 1,
                Some(Verdict::Fail) => self.failed += 1,
                _ => {}
            }
        }
    }

    /// Says why someone should look at the waiver, if they should.
    pub fn remark(&self) -> Option<String> {
        let what = match self.state {
            WaiverState::OtherLabels => return None,
            WaiverState::Expired => "has expired",
            _ if self.tests == 0 => "fits no test of this run",
            _ if self.failed > 0 => "does not cover all that went wrong in its test",
            _ if self.waived == 0 && self.passed > 0 => "is not needed, since its test passed",
            _ => return None,
        };
        Some(format!("The waiver for {} {what}: {}", self.waiver.test, self.waiver))
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;
    use crate::model::ReasonCode;

    const CVM: &str = "authorization.outcome_parameter_set.cvm";

    fn waivers(fields: &[&str], today: Date, firmware: &str) -> Waivers {
        let labels = |value: &str| Labels::from([("firmware".to_owned(), value.to_owned())]);
        let waiver = Waiver {
            test: "cvm-*".to_owned(),
            fields: fields.iter().map(ToString::to_string).collect(),
            reason: String::new(),
            ticket: None,
            expires: Day(date(2027, 3, 31)),
            labels: labels("2.4.*"),
        };
        Waivers::new([waiver], &labels(firmware), today)
    }

    fn check(field: &str, result: CheckResult) -> Check {
        let field = field.to_owned();
        Check { field, expected: String::new(), actual: None, differences: Vec::new(), note: None, result }
    }

    #[test]
    fn a_waiver_holds_through_its_last_day_and_only_under_its_labels() {
        let state = |today, firmware| waivers(&[CVM], today, firmware).0[0].state;
        assert_eq!(state(date(2027, 3, 31), "2.4.1"), WaiverState::InForce);
        assert_eq!(state(date(2027, 4, 1), "2.4.1"), WaiverState::Expired);
        assert_eq!(state(date(2027, 3, 31), "2.5.0"), WaiverState::OtherLabels);
    }

    #[test]
    fn a_waiver_covers_a_fail_only_if_it_names_all_that_went_wrong() {
        let covers = |fields: &[&str], verdict, checks: &[Check]| {
            waivers(fields, date(2027, 1, 1), "2.4.1")
                .covering("any", Some("CVM-017"), verdict, checks)
                .is_some()
        };
        let cvm = || check(CVM, CheckResult::Failed(None));
        let status = |result| check("status_code", result);
        for field in [CVM, "cvm", "authorization.*", "*"] {
            assert!(covers(&[field], Verdict::Fail, &[cvm(), status(CheckResult::Held)]), "{field}");
        }
        assert!(!covers(&["cvm*"], Verdict::Fail, &[cvm()]));
        assert!(!covers(&[CVM], Verdict::Fail, &[cvm(), status(CheckResult::Failed(None))]));
        let unchecked = CheckResult::Unchecked(ReasonCode::MissingLog.because(""));
        assert!(!covers(&["*"], Verdict::Fail, &[cvm(), status(unchecked)]));
        assert!(!covers(&["*"], Verdict::NonConclusive, &[cvm()]));
        assert!(!covers(&[CVM], Verdict::Fail, &[]) && covers(&["*"], Verdict::Fail, &[]));
    }
}
