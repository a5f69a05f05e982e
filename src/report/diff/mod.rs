//! Compares two results of a test.

mod payment;

use std::collections::HashMap;

use sha2::{Digest, Sha256};

use crate::model::{Change, PaymentResult, Side, Slowdown, TestResult, Verdict};
use payment::ComparedPayment;

/// Enough of a result to tell that another does not differ from it. It lets two runs be compared
/// without holding either in memory.
pub struct Fingerprint {
    verdict: Option<Verdict>,
    digest: [u8; 32],
    terminal_ms: u64,
}

impl Fingerprint {
    pub fn of(test: &TestResult) -> Self {
        let mut hash = Sha256::new();
        for (key, index) in keyed_payments(test) {
            hash.update(format!("{key:?}\n"));
            ComparedPayment::of(&test.payments[index])
                .iter()
                .for_each(|payment| payment.add_to(&mut hash));
        }
        Self {
            verdict: test.verdict,
            digest: hash.finalize().into(),
            terminal_ms: test.payments.iter().filter_map(terminal_ms).sum(),
        }
    }

    pub fn is_unchanged_in(&self, later: &Self) -> bool {
        (self.verdict, self.digest) == (later.verdict, later.digest)
            && Slowdown::of(self.terminal_ms, later.terminal_ms).is_none()
    }
}

/// Returns the change between two results, if any. Only payments that finished in both results are
/// compared.
pub fn change(before: Option<&TestResult>, after: Option<&TestResult>) -> Option<Change> {
    let pairs = before
        .zip(after)
        .map(|(before, after)| paired_payments(before, after))
        .unwrap_or_default();
    let differences = pairs.iter().filter_map(|&(number, before, after)| {
        Some(ComparedPayment::of(before)?.differences(&ComparedPayment::of(after)?, number))
    });
    let times = pairs
        .iter()
        .filter_map(|(_, before, after)| terminal_ms(before).zip(terminal_ms(after)));
    let (before_ms, after_ms) = times.fold((0, 0), |sum, (before, after)| {
        (sum.0 + before, sum.1 + after)
    });
    let side = |test: &TestResult| Side {
        index: test.index,
        verdict: test.verdict,
        is_waived: test.waiver.is_some(),
    };
    let change = Change {
        name: after.or(before)?.name.clone(),
        before: before.map(side),
        after: after.map(side),
        differences: differences.flatten().collect(),
        slower: Slowdown::of(before_ms, after_ms),
    };
    (change.is_in_result() || change.slower.is_some()).then_some(change)
}

/// The name of the script's step that made a payment, and how many payments before it have the
/// same.
type PaymentKey<'a> = (Option<&'a str>, usize);

/// Returns each payment's key and index. A script's payments are in the order written, since its
/// threads may make them in any order.
fn keyed_payments(test: &TestResult) -> Vec<(PaymentKey<'_>, usize)> {
    let named: Vec<_> = match &test.trail {
        Some(trail) => trail
            .steps_that_paid(&test.payments)
            .into_iter()
            .map(|(step, index)| (step.origin.name.as_deref(), index))
            .collect(),
        None => (0..test.payments.len())
            .map(|index| (None, index))
            .collect(),
    };
    let mut seen = HashMap::new();
    named
        .into_iter()
        .map(|(name, index)| {
            (
                (
                    name,
                    *seen
                        .entry(name)
                        .and_modify(|count| *count += 1)
                        .or_default(),
                ),
                index,
            )
        })
        .collect()
}

/// Returns the payments that both results have, each with its number in the second.
fn paired_payments<'a>(
    before: &'a TestResult,
    after: &'a TestResult,
) -> Vec<(u32, &'a PaymentResult, &'a PaymentResult)> {
    let earlier: HashMap<_, _> = keyed_payments(before).into_iter().collect();
    let pair = |(key, index): (_, usize)| {
        Some((
            index as u32 + 1,
            &before.payments[*earlier.get(&key)?],
            &after.payments[index],
        ))
    };
    keyed_payments(after).into_iter().filter_map(pair).collect()
}

/// The time that a finished payment took, without what swittest may have added.
fn terminal_ms(payment: &PaymentResult) -> Option<u64> {
    let evidence = payment
        .evidence
        .as_ref()
        .filter(|evidence| evidence.fault.is_none())?;
    Some(
        evidence
            .duration_ms
            .saturating_sub(evidence.own_delay_ms.unwrap_or_default()),
    )
}
