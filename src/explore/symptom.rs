//! What a terminal got wrong in a payment, and whether two payments show the same.

use crate::{
    model::{Check, CheckField, Failure, Reason, ReasonCode, TestResult, Waiver},
    text::join,
};

pub enum Wrong {
    Check(Box<Check>),
    /// The terminal crashed, hung or contradicted itself.
    Breakdown(Reason),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Symptom {
    /// The check with its clause, or the kind of breakdown.
    rule: String,
    circumstances: String,
}

pub struct Sighting {
    pub symptom: Symptom,
    pub wrong: Wrong,
}

impl Symptom {
    pub fn of_check(check: &Check) -> Self {
        Self {
            rule: check.heading(),
            circumstances: without_values(&check.expected_in_full()),
        }
    }

    pub fn is_of_same_rule(&self, other: &Self) -> bool {
        self.rule == other.rule
    }
}

impl Sighting {
    /// A waiver names a test of a suite, so here only its checks and their values count.
    pub fn all_in(result: &TestResult, waivers: &[Waiver]) -> Vec<Self> {
        let is_waived = |check: &Check| {
            let failures = Failure::among(std::slice::from_ref(check), 1);
            let mut waivers = waivers.iter();
            waivers.any(|waiver| failures.iter().all(|one| waiver.covers_value(one)))
        };
        let mut sightings = Vec::new();
        for check in checks_by_books(result) {
            if check.has_failed() && !is_waived(check) {
                sightings.push(Self {
                    symptom: Symptom::of_check(check),
                    wrong: Wrong::Check(Box::new(check.clone())),
                });
            }
        }
        sightings.extend(breakdown(result).map(|reason| Self {
            symptom: Symptom {
                rule: reason.code.to_string(),
                circumstances: without_values(&reason.message),
            },
            wrong: Wrong::Breakdown(reason.clone()),
        }));
        sightings
    }
}

pub fn checks_by_books(result: &TestResult) -> impl Iterator<Item = &Check> {
    let checks = result.payments.iter().flat_map(|payment| &payment.checks);
    checks.filter(|check| matches!(check.field, CheckField::Emv(_)))
}

pub fn breakdown(result: &TestResult) -> Option<&Reason> {
    let evidence = result.payments.iter().flat_map(|one| &one.evidence);
    let of_terminal = evidence.filter(|evidence| !evidence.probe_failed);
    let mut faults = of_terminal.filter_map(|evidence| evidence.fault.as_ref());
    faults.find(|fault| fault.code.blames_bench() || fault.code == ReasonCode::Contradiction)
}

/// Leaves out the numbers, the tags and the hex of a sentence.
fn without_values(sentence: &str) -> String {
    let is_value = |word: &str| {
        let is_hex = word.chars().all(|c| matches!(c, 'A'..='F'));
        word.contains(|c: char| c.is_ascii_digit()) || (is_hex && word.len().is_multiple_of(2))
    };
    let words = sentence.split(|c: char| !c.is_alphanumeric());
    join(words.filter(|word| !is_value(word)), " ")
}
