//! Compares two results of a test.

use sha2::{Digest, Sha256};

use crate::{
    judge::Judge,
    model::{
        Change, Difference, Evidence, FieldPath, PRESENT, Part, PaymentResult, Side, TestResult, ValueKind,
        Verdict,
    },
};

/// A digest that is equal for two results that do not differ. It lets two runs be compared without holding either
/// in memory.
#[derive(PartialEq)]
pub struct Fingerprint(Option<Verdict>, [u8; 32]);

impl Fingerprint {
    pub fn of(test: &TestResult) -> Self {
        let mut hash = Sha256::new();
        for (number, payment) in test.payments.iter().enumerate() {
            stable_fields(payment)
                .iter()
                .flatten()
                .for_each(|(path, value)| hash.update(format!("{number} {path} {value}\n")));
        }
        Self(test.verdict, hash.finalize().into())
    }
}

/// Returns the change between two results, if any. Only payments that finished in both results are compared.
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

/// Returns the fields of a finished payment. A tag whose value changes with every payment is only marked as
/// present.
fn stable_fields(payment: &PaymentResult) -> Option<Vec<(FieldPath, String)>> {
    let stable = |(path, value): (FieldPath, _)| match path.kind() {
        ValueKind::Tag(tag) if tag.is_volatile() => (path, PRESENT.to_owned()),
        _ => (path, value),
    };
    let evidence = payment.evidence.as_ref().filter(|evidence| evidence.fault.is_none())?;
    Some(Judge::of_stored(evidence).fields().into_iter().map(stable).collect())
}

fn differences(payment: u32, before: &PaymentResult, after: &PaymentResult) -> Vec<Difference> {
    let both_have =
        |has: fn(&Evidence) -> bool| [before, after].iter().all(|one| one.evidence.as_ref().is_some_and(has));
    let has_traces = both_have(|evidence| evidence.exchanges.is_some() && !evidence.exchanges_cut);
    let has_statuses = both_have(|evidence| evidence.outcome_status.is_some());
    let Some((before, after)) = stable_fields(before).zip(stable_fields(after)) else { return Vec::new() };
    let find = |fields: &[(FieldPath, String)], path: &FieldPath| {
        fields.iter().find(|(known, _)| known == path).map(|(_, value)| value.clone())
    };
    let has = |fields: &[(FieldPath, String)], part| fields.iter().any(|(path, _)| path.part() == Some(part));
    // A part that only one payment has counts as one difference, and not as one for each of its fields.
    let one_sided: Vec<_> =
        Part::ALL.iter().copied().filter(|part| has(&before, *part) != has(&after, *part)).collect();
    let presence = |fields, part| has(fields, part).then(|| PRESENT.to_owned());
    let parts = one_sided.iter().map(|&part| Difference {
        payment,
        field: part.to_string(),
        before: presence(&before, part),
        after: presence(&after, part),
    });

    let paths = before
        .iter()
        .chain(after.iter().filter(|(path, _)| find(&before, path).is_none()))
        .map(|(path, _)| path);
    let is_comparable = |path: &&FieldPath| match path {
        FieldPath::Card(_) => has_traces,
        FieldPath::OutcomeStatus => has_statuses,
        _ => path.part().is_none_or(|part| !one_sided.contains(&part)),
    };
    let fields = paths.filter(is_comparable).map(|path| Difference {
        payment,
        field: path.to_string(),
        before: find(&before, path),
        after: find(&after, path),
    });
    fields.filter(|difference| !is_alike(difference)).chain(parts).collect()
}

/// Whether both values are equal. A masked digit matches any digit, since only one run may have masked card data.
fn is_alike(Difference { before, after, .. }: &Difference) -> bool {
    before.as_ref().zip(after.as_ref()).is_some_and(|(before, after)| {
        before.len() == after.len()
            && before.bytes().zip(after.bytes()).all(|(a, b)| a == b || a == b'*' || b == b'*')
    })
}
