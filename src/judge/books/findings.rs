//! Collects the checks of one payment, and those that are left out.

use std::collections::BTreeMap;

use super::clause::Requirement;
use crate::model::{
    Check, CheckField, CheckResult, CitedExchange, EmvCheck, LeftOut, Reason, ReasonCode,
};

/// What `emv` gives for one payment.
#[derive(Default)]
pub struct BookChecks {
    pub checks: Vec<Check>,
    pub left_out: Vec<LeftOut>,
}

/// A check that is made at several points of a payment is kept once if it held at all of them.
/// Otherwise each different failure is kept.
#[derive(Default)]
pub struct Findings {
    made: BTreeMap<EmvCheck, Vec<Check>>,
    left_out: BTreeMap<EmvCheck, String>,
}

/// What the terminal did, and where that shows.
#[derive(Clone)]
pub struct Found {
    pub actual: String,
    pub exchange: CitedExchange,
    pub note: Option<String>,
}

impl Found {
    /// Says that this shows in the terminal's report, and not in a command.
    pub fn in_report(self) -> Self {
        Self {
            note: Some("this is what the terminal reported".to_owned()),
            ..self
        }
    }
}

impl Findings {
    pub fn judge(
        &mut self,
        check: EmvCheck,
        requirement: &Requirement,
        expected: impl Into<String>,
        found: Found,
        holds: bool,
    ) {
        let result = if holds {
            CheckResult::Held
        } else {
            CheckResult::Failed(None)
        };
        let new = Check {
            actual: Some(found.actual),
            clause: Some(requirement.clause.to_string()),
            because: Some(requirement.because.clone()),
            exchange: Some(found.exchange),
            note: found.note,
            ..Check::new(CheckField::Emv(check), expected, result)
        };
        let kept = self.made.entry(check).or_default();
        let is_repeated = kept
            .iter()
            .any(|old| old.expected == new.expected && old.actual == new.actual);
        if is_repeated || (holds && kept.iter().any(Check::has_failed)) {
            return;
        }
        kept.retain(|old| !old.has_held());
        kept.push(new);
    }

    pub fn fail(
        &mut self,
        check: EmvCheck,
        requirement: &Requirement,
        expected: impl Into<String>,
        found: Found,
    ) {
        self.judge(check, requirement, expected, found, false);
    }

    /// Keeps the payment from a PASS, without blaming the terminal.
    pub fn leave_unchecked(&mut self, check: EmvCheck, reason: Reason) {
        self.made
            .entry(check)
            .or_default()
            .push(unchecked(check, reason));
    }

    /// `why` names what would let the check be made, if anything would.
    pub fn leave_out(&mut self, check: EmvCheck, why: impl Into<String>) {
        self.left_out.entry(check).or_insert_with(|| why.into());
    }

    pub fn has_failed(&self, check: EmvCheck) -> bool {
        let made = self.made.get(&check);
        made.is_some_and(|made| made.iter().any(Check::has_failed))
    }

    pub fn is_left_out(&self, check: EmvCheck) -> bool {
        self.left_out.contains_key(&check)
    }

    /// A payment of which no check remains does not pass.
    pub fn finish(self, exceptions: &[EmvCheck]) -> BookChecks {
        let is_wanted = |check| !exceptions.iter().any(|except| except.includes(check));
        let mut result = BookChecks::default();
        for (check, made) in self.made {
            if is_wanted(check) || check == EmvCheck::All {
                result.checks.extend(made);
            }
        }
        for (check, why) in self.left_out {
            if is_wanted(check) {
                result.left_out.push(LeftOut { check, why });
            }
        }
        if result.checks.is_empty() {
            let why = match result.left_out.first() {
                Some(first) => format!("no check of this payment could be made: {}", first.why),
                None => "every check of this payment is in `except`".to_owned(),
            };
            let reason = ReasonCode::NotChecked.because(why);
            result.checks.push(unchecked(EmvCheck::All, reason));
        }
        result
    }
}

fn unchecked(check: EmvCheck, reason: Reason) -> Check {
    let result = CheckResult::Unchecked(reason);
    Check::new(CheckField::Emv(check), "what the books require", result)
}
