//! Tests whose expectations are what a terminal did.

use super::facts;
use crate::{
    emv::outcome::{Field, Structure},
    model::{
        AnyOf, Evidence, Expectations, FieldPath, Fields, Group, Part, PartExpectations, PlannedTest,
        Recording, Test, TestResult,
    },
    text::join,
};

#[derive(Default)]
pub struct Recorder(pub Recording);

impl Recorder {
    pub fn add(&mut self, planned: &PlannedTest, result: &TestResult) {
        let Recording { bundle, left_out } = &mut self.0;
        match recorded(planned, result) {
            Ok(test) => {
                bundle.tests.push(Test { poi_config: planned.config.name_in(&mut bundle.configs), ..test })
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
    let mut made = result.payments.iter().map(|payment| payment.evidence.as_ref());
    for payment in &mut test.payments {
        let evidence = made.next().flatten().filter(|evidence| evidence.fault.is_none());
        let evidence = evidence
            .ok_or_else(|| format!("not every payment was completed; {}", join(&result.reason, "")))?;
        payment.expectations = expectations(evidence);
        if payment.expectations == Expectations::default() {
            return Err("the terminal reported nothing that can be read".to_owned());
        }
    }
    Ok(Test { name: Some(planned.name.clone()), ..test })
}

fn expectations(evidence: &Evidence) -> Expectations {
    let mut all = Expectations {
        status_code: evidence.status_code.filter(|code| *code != 0),
        ..Expectations::default()
    };
    for (path, value) in facts::of(evidence) {
        let part = match path.part() {
            Some(Part::Authorization) => all.authorization.get_or_insert_default(),
            Some(Part::Completion) => all.completion.get_or_insert_default(),
            Some(Part::Restart) | None => continue,
        };
        expect(part, path, value);
    }
    all
}

fn expect(part: &mut PartExpectations, path: FieldPath, value: String) {
    fn add<const S: usize>(fields: &mut Option<Fields<S>>, field: &'static Field, value: String) {
        fields.get_or_insert(Fields(Vec::new())).0.push((field, AnyOf::only(value)));
    }
    match path {
        FieldPath::Coded(_, Structure::Outcome, field) => add(&mut part.outcome_parameter_set, field, value),
        FieldPath::Coded(_, Structure::Error, field) => add(&mut part.error_indication, field, value),
        FieldPath::Coded(_, Structure::UserInterface, field) => {
            add(&mut part.user_interface_request_data, field, value)
        }
        FieldPath::Value(_, group, tag) => {
            let tags = match group {
                Group::DataRecord => &mut part.data_record,
                Group::DiscretionaryData => &mut part.discretionary_data,
                Group::TransactionData => &mut part.transaction_data,
            };
            let tags = tags.get_or_insert_default();
            // A masked value does not parse.
            match value.parse().ok().filter(|_| !tag.is_volatile() && !value.is_empty()) {
                Some(pattern) => _ = tags.tags.insert(tag, AnyOf::only(pattern)),
                None => tags.tags_present.push(tag),
            }
        }
        FieldPath::StatusCode | FieldPath::Duration | FieldPath::Presence(..) => {}
    }
}
