//! Records tests, by turning what a terminal reported into expectations.

use std::collections::HashSet;

use crate::{
    emv::apdu::{Exchange, Instruction},
    judge,
    judge::Judge,
    model::{
        Assertion, Check, CommandExpectations, Evidence, Expectations, Expected, FieldPath,
        Matcher, Pattern, PlannedTest, Recording, Test, TestResult,
    },
    text::join,
};

#[derive(Default)]
pub struct Recorder(pub Recording);

impl Recorder {
    pub fn add(&mut self, planned: &PlannedTest, result: &TestResult) {
        let Recording {
            bundle,
            left_out,
            overturned,
        } = &mut self.0;
        match recorded(planned, result) {
            Ok(test) => {
                bundle.tests.push(Test {
                    poi_config: planned.config.name_in(&mut bundle.configs),
                    ..test
                });
                let failed = result.checks().filter(|check| check.has_failed());
                overturned
                    .extend(failed.map(|check| format!("{}: {}", planned.name, check.summary())));
            }
            Err(why) => left_out.push(format!("{}: {why}", planned.name)),
        }
    }
}

fn recorded(planned: &PlannedTest, result: &TestResult) -> Result<Test, String> {
    let mut test = planned
        .definition
        .as_test()
        .ok_or("only tests are recorded: not scripts, wiki rows or payments of your own")?
        .clone();
    let mut made = result
        .payments
        .iter()
        .map(|payment| Some((payment.evidence.as_ref()?, &payment.checks)));
    for payment in &mut test.payments {
        let made = made
            .next()
            .flatten()
            .filter(|(evidence, _)| evidence.fault.is_none());
        let (evidence, checks) = made.ok_or_else(|| {
            format!(
                "not every payment was completed; {}",
                join(&result.reason, "")
            )
        })?;
        payment.issuer = payment.issuer();
        payment.expectations = expectations(&payment.expectations, checks, evidence);
        if payment.expectations == Expectations::default() {
            return Err("the terminal reported nothing that can be read".to_owned());
        }
    }
    Ok(Test {
        name: Some(planned.name.clone()),
        ..test
    })
}

/// Returns the test's own expectations that did not fail, plus the reported value of every other
/// field.
fn expectations(own: &Expectations, checks: &[Check], evidence: &Evidence) -> Expectations {
    let failed: Vec<_> = checks
        .iter()
        .filter(|check| check.has_failed())
        .map(|check| &check.field)
        .collect();
    let of_parts = own
        .parts()
        .flat_map(|(part, expected)| expected.assertions(part));
    let kept = own
        .of_payment()
        .chain(of_parts)
        .filter(|one| !failed.contains(&&one.field.to_string()));
    let reported = Judge::of_stored(evidence)
        .fields()
        .into_iter()
        .filter_map(assertion_of);

    let (mut all, mut stated) = (Expectations::default(), HashSet::new());
    for assertion in kept.chain(reported) {
        let has_own_value = match assertion.field {
            FieldPath::Presence(part, group, tag, _) => {
                stated.contains(&FieldPath::Value(part, group, tag))
            }
            _ => false,
        };
        if !has_own_value && stated.insert(assertion.field) {
            all.add(assertion);
        }
    }
    for (part, expected) in own.parts() {
        for (index, entry) in expected.intermediate_signals.iter().enumerate() {
            let path = format!("{part}.intermediate_signals.{index}.");
            if !failed.iter().any(|field| field.starts_with(&path)) {
                all.part_mut(part).intermediate_signals.push(entry.clone());
            }
        }
    }
    if let Some(trace) = evidence.trace().filter(|trace| trace.gap.is_none()) {
        let has_held = |path: &str| !failed.iter().any(|field| field.starts_with(path));
        let (own, card) = (
            own.card.clone().unwrap_or_default(),
            all.card.get_or_insert_default(),
        );
        let never = own
            .never
            .into_iter()
            .enumerate()
            .filter(|(index, _)| !failed.contains(&&format!("card.never.{index}")));
        card.never = never.map(|(_, entry)| entry).collect();
        card.sequence = if !own.sequence.is_empty() && has_held("card.sequence.") {
            own.sequence
        } else {
            trace.exchanges().map(command_of).collect()
        };
        if trace.is_empty() && !card.expects_no_exchange() {
            card.never.push(CommandExpectations {
                command: Some(Instruction::Select),
                ..Default::default()
            });
        }
    }
    all
}

/// Expects a command as it was sent, without the values that change from one payment to the next.
fn command_of(exchange: &Exchange) -> CommandExpectations {
    let exactly = |digits: &str| digits.parse::<Pattern>().ok();
    let has_parameters = !matches!(
        exchange.instruction,
        Instruction::GenerateAc | Instruction::Select
    );
    let [p1, p2] = [2, 3].map(|index| {
        exchange
            .header(index)
            .filter(|byte| has_parameters && *byte != "00")
            .and_then(exactly)
    });
    let stable = exchange
        .fields
        .iter()
        .flat_map(|list| &list.elements)
        .filter(|one| !one.tag.is_volatile());
    let (cryptogram, cda) = exchange.request().unzip();
    let only = |digits: &str| vec![Matcher::Pattern(exactly(digits)?)].try_into().ok();
    CommandExpectations {
        command: Some(exchange.instruction),
        data: only(exchange.data()).filter(|_| exchange.instruction == Instruction::Select),
        tags: stable
            .filter_map(|one| Some((one.tag, only(&one.hex())?)))
            .collect(),
        p1,
        p2,
        cryptogram,
        cda,
        ..CommandExpectations::default()
    }
}

/// Turns a reported field into an assertion. A tag that is volatile, masked or malformed need only
/// be present.
fn assertion_of((field, value): (FieldPath, String)) -> Option<Assertion> {
    match (field, judge::assertion(field, &value)) {
        (FieldPath::StatusCode, _) if value == "0" => None,
        (FieldPath::Card(_), _) => None,
        (FieldPath::Value(part, group, tag), exact)
            if tag.is_volatile() || value.is_empty() || exact.is_err() =>
        {
            Some(FieldPath::Presence(part, group, tag, true).is(Expected::Present(true)))
        }
        (_, exact) => exact.ok(),
    }
}
