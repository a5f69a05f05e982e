//! How two results of a test differ.

use sha2::{Digest, Sha256};

use crate::{
    judge::Judge,
    model::{Change, Difference, FieldPath, PRESENT, Part, PaymentResult, Side, TestResult, Verdict},
};

/// Equal for two results between which there is no change, so that a whole run need not be kept to compare it.
#[derive(PartialEq)]
pub struct Fingerprint(Option<Verdict>, [u8; 32]);

impl Fingerprint {
    pub fn of(test: &TestResult) -> Self {
        let mut hash = Sha256::new();
        for (number, payment) in test.payments.iter().enumerate() {
            stable_facts(payment)
                .iter()
                .flatten()
                .for_each(|(path, value)| hash.update(format!("{number} {path} {value}\n")));
        }
        Self(test.verdict, hash.finalize().into())
    }
}

/// `None` if nothing has changed. Only payments that reached their end in both are compared.
pub fn change(before: Option<&TestResult>, after: Option<&TestResult>) -> Option<Change> {
    let side = |test: &TestResult| Side { index: test.index, verdict: test.verdict };
    let pairs =
        before.zip(after).into_iter().flat_map(|(before, after)| before.payments.iter().zip(&after.payments));
    let differences: Vec<_> =
        pairs.zip(1..).flat_map(|((before, after), number)| differences(number, before, after)).collect();
    let is_same = differences.is_empty() && before.map(|test| test.verdict) == after.map(|test| test.verdict);
    let name = after.or(before)?.name.clone();
    (!is_same).then(|| Change { name, before: before.map(side), after: after.map(side), differences })
}

/// Of a tag that changes with every payment, only that it is there.
fn stable_facts(payment: &PaymentResult) -> Option<Vec<(FieldPath, String)>> {
    let stable = |(path, value)| match path {
        FieldPath::Value(_, _, tag) if tag.is_volatile() => (path, PRESENT.to_owned()),
        _ => (path, value),
    };
    let evidence = payment.evidence.as_ref().filter(|evidence| evidence.fault.is_none())?;
    Some(Judge::of_stored(evidence).fields().into_iter().map(stable).collect())
}

fn differences(payment: u32, before: &PaymentResult, after: &PaymentResult) -> Vec<Difference> {
    let Some((before, after)) = stable_facts(before).zip(stable_facts(after)) else { return Vec::new() };
    let find = |facts: &[(FieldPath, String)], path: &FieldPath| {
        facts.iter().find(|(known, _)| known == path).map(|(_, value)| value.clone())
    };
    let has = |facts: &[(FieldPath, String)], part| facts.iter().any(|(path, _)| path.part() == Some(part));
    // A part that only one of them has is one difference, and not one for each of its fields.
    let lopsided: Vec<_> =
        Part::ALL.iter().copied().filter(|part| has(&before, *part) != has(&after, *part)).collect();
    let presence = |facts, part| has(facts, part).then(|| PRESENT.to_owned());
    let parts = lopsided.iter().map(|&part| Difference {
        payment,
        field: part.to_string(),
        before: presence(&before, part),
        after: presence(&after, part),
    });

    let paths = before
        .iter()
        .chain(after.iter().filter(|(path, _)| find(&before, path).is_none()))
        .map(|(path, _)| path);
    let fields = paths.filter(|path| path.part().is_none_or(|part| !lopsided.contains(&part))).map(|path| {
        Difference {
            payment,
            field: path.to_string(),
            before: find(&before, path),
            after: find(&after, path),
        }
    });
    fields.filter(|difference| !is_alike(difference)).chain(parts).collect()
}

/// A masked digit is like any, since one of the runs may have kept card data.
fn is_alike(Difference { before, after, .. }: &Difference) -> bool {
    before.as_ref().zip(after.as_ref()).is_some_and(|(before, after)| {
        before.len() == after.len()
            && before.bytes().zip(after.bytes()).all(|(a, b)| a == b || a == b'*' || b == b'*')
    })
}
