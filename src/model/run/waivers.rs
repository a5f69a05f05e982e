//! The waivers of a run: which are in force, which failures they cover, and what became of each.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    model::{
        Failure, Failures, Labels, PlannedTest, Run, TestResult, TestSummary, Verdict, Waiver,
    },
    text::named_enum,
};

named_enum! {
    /// This is decided when a run is submitted, so a waiver does not expire in the middle of a
    /// night.
    pub enum WaiverState as "waiver state" {
        InForce = "in_force",
        Expired = "expired",
        OtherLabels = "other_labels",
        /// It was taken over from a run of an earlier version, and does not say which value it
        /// tolerates.
        NoActual = "no_actual",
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
            let state = if !waiver.fits_labels(labels) {
                WaiverState::OtherLabels
            } else if waiver.expires.0 < today {
                WaiverState::Expired
            } else if waiver.actual.is_none() {
                WaiverState::NoActual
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

    pub fn for_test<'a>(&'a self, test: &'a PlannedTest) -> TestWaivers<'a> {
        TestWaivers {
            waivers: self,
            test,
        }
    }

    /// Names each waiver that cannot apply to a test that it is about, for lack of `payment`.
    pub fn warnings(&self, tests: &[PlannedTest]) -> Vec<String> {
        let of_several: Vec<_> = tests
            .iter()
            .filter(|test| test.definition.payments() > 1)
            .collect();
        let mut warnings = Vec::new();
        for waiver in self.in_force().filter(|waiver| waiver.payment.is_none()) {
            let fits = waiver.fits();
            let fitting = of_several
                .iter()
                .find(|test| fits(&test.name, test.definition.id()));
            if let Some(test) = fitting {
                warnings.push(format!(
                    "the waiver for {} has no `payment`, so it does not apply to `{}`, which has \
                     {} payments",
                    waiver.test,
                    test.name,
                    test.definition.payments()
                ));
            }
        }
        warnings
    }

    pub fn in_force(&self) -> impl Iterator<Item = &Waiver> {
        self.0
            .iter()
            .filter(|one| one.state == WaiverState::InForce)
            .map(|one| &one.waiver)
    }
}

/// A run's waivers, as they apply to one of its tests.
#[derive(Clone, Copy)]
pub struct TestWaivers<'a> {
    waivers: &'a Waivers,
    test: &'a PlannedTest,
}

impl<'a> TestWaivers<'a> {
    /// If some waiver covers each of the failures, returns the one that covers the first.
    pub fn covering(self, failures: &[Failure]) -> Option<&'a Waiver> {
        let (first, others) = failures.split_first()?;
        let PlannedTest {
            name, definition, ..
        } = self.test;
        let fitting: Vec<_> = self
            .waivers
            .in_force()
            .filter(|waiver| waiver.fits()(name, definition.id()))
            .collect();
        let payments = definition.payments();
        let waiver_of = |failure| {
            fitting
                .iter()
                .copied()
                .find(|waiver| waiver.covers(failure, payments))
        };
        if others.iter().any(|failure| waiver_of(failure).is_none()) {
            return None;
        }
        waiver_of(first)
    }

    /// Returns the waiver of a test that has ended. There is none if more may be wrong with it than
    /// is known.
    pub fn covering_test(self, failures: &Failures) -> Option<Box<Waiver>> {
        if !failures.is_complete {
            return None;
        }
        self.covering(&failures.all).cloned().map(Box::new)
    }

    pub fn covering_result(self, result: &TestResult) -> Option<Box<Waiver>> {
        self.covering_test(&Failures::of(result, self.test.definition.payments())?)
    }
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
        Self {
            waiver,
            state,
            tests: 0,
            passed: 0,
            waived: 0,
            failed: 0,
        }
    }

    pub fn count(&mut self, tests: &[TestSummary]) {
        let fits = self.waiver.fits();
        for test in tests {
            if !fits(&test.name, test.id.as_deref()) {
                continue;
            }
            self.tests += 1;
            match test.verdict {
                Some(Verdict::Pass) => self.passed += 1,
                Some(Verdict::Fail) if test.waiver.is_some() => self.waived += 1,
                Some(Verdict::Fail) => self.failed += 1,
                _ => {}
            }
        }
    }

    /// Returns what a user should know of a run's waivers. In a run of only some tests, many fit
    /// none, which is no news.
    pub fn remarks(all: &[Self], run: &Run) -> Vec<String> {
        let relevant = all.iter().filter(|one| one.tests > 0 || !run.is_partial);
        relevant.filter_map(Self::remark).collect()
    }

    /// Says why someone should look at the waiver, if they should.
    fn remark(&self) -> Option<String> {
        let what = match self.state {
            WaiverState::OtherLabels => return None,
            WaiverState::Expired => "has expired",
            WaiverState::NoActual => {
                "has no `actual`, so it no longer applies; `swittest waivers` prints new ones"
            }
            _ if self.tests == 0 => "fits no test of this run",
            _ if self.failed > 0 => "does not cover all that went wrong in its test",
            _ if self.waived == 0 && self.passed > 0 => "is not needed, since its test passed",
            _ => return None,
        };
        Some(format!(
            "The waiver for {} {what}: {}",
            self.waiver.test, self.waiver
        ))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use jiff::civil::date;

    use super::*;
    use crate::model::{Definition, Test, TestPayment};

    const CVM: &str = "authorization.outcome_parameter_set.cvm";

    /// `keys` are in JSON.
    fn waiver(keys: &str) -> Waiver {
        serde_json::from_str(&format!(
            r#"{{"test": "cvm-*", "reason": "", "expires": "2027-03-31", {keys}}}"#
        ))
        .unwrap()
    }

    fn covers(keys: &[&str], payments: usize, failures: &[(u32, &str, &str)]) -> bool {
        let waivers = Waivers::new(
            keys.iter().map(|keys| waiver(keys)),
            &Labels::new(),
            date(2027, 1, 1),
        );
        let test = Test {
            id: Some("CVM-017".to_owned()),
            payments: vec![TestPayment::default(); payments],
            ..Test::default()
        };
        let definition = Definition::Test(Box::new(test));
        let test = PlannedTest {
            name: "any".to_owned(),
            definition,
            config: Arc::default(),
            source: None,
        };
        let failure = |&(payment, field, actual): &(u32, &str, &str)| Failure {
            payment,
            field: field.parse().unwrap(),
            actual: actual.to_owned(),
        };
        let failures: Vec<_> = failures.iter().map(failure).collect();
        waivers.for_test(&test).covering(&failures).is_some()
    }

    fn state(today: Date, firmware: &str) -> WaiverState {
        let waiver = waiver(r#""fields": ["cvm"], "actual": "*", "labels": {"firmware": "2.4.*"}"#);
        let labels = Labels::from([("firmware".to_owned(), firmware.to_owned())]);
        Waivers::new([waiver], &labels, today).0[0].state
    }

    #[test]
    fn a_waiver_holds_through_its_last_day() {
        assert_eq!(state(date(2027, 3, 31), "2.4.1"), WaiverState::InForce);
        assert_eq!(state(date(2027, 4, 1), "2.4.1"), WaiverState::Expired);
    }

    #[test]
    fn a_waiver_holds_only_under_its_labels() {
        assert_eq!(state(date(2027, 3, 31), "2.5.0"), WaiverState::OtherLabels);
    }

    #[test]
    fn a_waiver_covers_only_its_fields_with_its_values() {
        for (keys, is_covered) in [
            (r#""fields": ["cvm"], "actual": "NO CVM""#, true),
            (r#""fields": ["authorization.*"], "actual": "*""#, true),
            (
                r#""fields": ["*"], "actual": {"cvm": "no cvm", "status": "DECLINED"}"#,
                true,
            ),
            (r#""fields": ["cvm"], "actual": "ONLINE PIN""#, false),
            (r#""fields": ["cvm*"], "actual": "*""#, false),
            (r#""fields": ["status"], "actual": "*""#, false),
            (r#""fields": ["*"], "actual": {"status": "NO CVM"}"#, false),
            (
                r#""fields": ["*"], "actual": {"*": "*", "cvm": "ONLINE PIN"}"#,
                false,
            ),
            (r#""fields": ["*"]"#, false),
        ] {
            assert_eq!(
                covers(&[keys], 1, &[(1, CVM, "NO CVM")]),
                is_covered,
                "{keys}"
            );
        }
    }

    #[test]
    fn in_a_test_of_several_payments_a_waiver_covers_only_the_one_that_it_names() {
        let second = r#""fields": ["cvm"], "actual": "*", "payment": 2"#;
        assert!(covers(&[second], 2, &[(2, CVM, "NO CVM")]));
        assert!(!covers(&[second], 2, &[(1, CVM, "NO CVM")]));
        assert!(!covers(
            &[r#""fields": ["cvm"], "actual": "*""#],
            2,
            &[(1, CVM, "NO CVM")]
        ));
    }

    #[test]
    fn each_failure_needs_a_waiver_but_not_the_same_one() {
        let cvm = r#""fields": ["cvm"], "actual": "*""#;
        let code = r#""fields": ["status_code"], "actual": "5""#;
        let failures = [(1, CVM, "NO CVM"), (1, "status_code", "5")];
        assert!(covers(&[cvm, code], 1, &failures));
        assert!(!covers(&[cvm], 1, &failures));
        assert!(!covers(&[code], 1, &failures));
        assert!(!covers(&[cvm], 1, &[]));
    }
}
