//! What a test expects of a payment.
//!
//! [`Expectations`] is what the test's file says. [`Expectations::each`] splits it into
//! [`Expectation`]s for the judge, and most of those are one [`Assertion`] about one field.

use std::{str::FromStr, time::Duration};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::coded_fields::{ErrorFields, OutcomeFields, UserInterfaceFields};
use crate::{
    emv::{
        Tag,
        outcome::{OutcomeStatus, Structure, StructureField},
    },
    model::{
        AnyOf, Assertion, CardExpectations, CardField, Check, CheckField, EmvCheck, EmvExpectation,
        Expected, FieldPath, Fields, Group, Interval, IssuerExpectations, Matcher, Part,
    },
};

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Expectations {
    /// The code of the POI's reply. Without it, any code but 0 is a device error.
    pub status_code: Option<u32>,
    /// The decision that the terminal wrote to Switcloud.
    #[schema(value_type = Option<Vec<OutcomeStatus>>)]
    pub outcome_status: Option<AnyOf<OutcomeStatus>>,
    /// Bounds the time from the start-payment message to the payment's end.
    pub duration: Option<DurationExpectation>,
    /// Checks the whole payment against the EMV books.
    pub emv: Option<EmvExpectation>,
    pub card: Option<Box<CardExpectations>>,
    pub issuer: Option<IssuerExpectations>,
    pub restart: Option<Box<RestartExpectations>>,
    pub authorization: Option<Box<PartExpectations>>,
    pub completion: Option<Box<PartExpectations>>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DurationExpectation {
    pub max: Interval,
}

impl DurationExpectation {
    pub fn expected(&self) -> Expected {
        Expected::AtMost(self.max.0.as_millis() as u64)
    }
}

/// Checked against the first signal that asks for a restart.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RestartExpectations {
    #[schema(inline)]
    pub outcome_parameter_set: Option<OutcomeFields>,
    #[schema(inline)]
    pub error_indication: Option<ErrorFields>,
    #[schema(inline)]
    pub user_interface_request_data: Option<UserInterfaceFields>,
}

/// Checked against a payment's authorization or its completion.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PartExpectations {
    #[schema(inline)]
    pub outcome_parameter_set: Option<OutcomeFields>,
    #[schema(inline)]
    pub error_indication: Option<ErrorFields>,
    #[schema(inline)]
    pub user_interface_request_data: Option<UserInterfaceFields>,
    pub data_record: Option<TagExpectations>,
    pub discretionary_data: Option<TagExpectations>,
    pub transaction_data: Option<TagExpectations>,
    /// Signals that must appear in this order; others may lie between.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub intermediate_signals: Vec<SignalExpectations>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct SignalExpectations {
    #[schema(inline)]
    pub outcome_parameter_set: Option<OutcomeFields>,
    #[schema(inline)]
    pub error_indication: Option<ErrorFields>,
    #[schema(inline)]
    pub user_interface_request_data: Option<UserInterfaceFields>,
    pub transaction_data: Option<TagExpectations>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TagExpectations {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags_present: Vec<Tag>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tags_not_present: Vec<Tag>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    #[schema(value_type = BTreeMap<String, Vec<Matcher>>)]
    pub tags: IndexMap<Tag, AnyOf<Matcher>>,
}

/// A piece of a payment's expectations that is judged apart from the others.
#[derive(PartialEq)]
pub enum Expectation<'a> {
    Field(Assertion),
    Sequence(&'a CardExpectations),
    /// The entry of `never` that has this index.
    Never(&'a CardExpectations, usize),
    Signals(Part, &'a [SignalExpectations]),
}

impl Expectation<'_> {
    /// Whether this is one of the checks that the expectation leads to.
    pub fn has_made(&self, check: &Check) -> bool {
        match (self, check.field) {
            (Self::Field(assertion), CheckField::Path(path)) => path == assertion.field,
            (Self::Sequence(_), CheckField::Sequence(..) | CheckField::SequenceCount(_)) => true,
            (Self::Never(_, own), CheckField::Never(index)) => index == *own,
            (Self::Signals(part, _), CheckField::Signal(_, path)) => path.part() == Some(*part),
            _ => false,
        }
    }
}

impl Expectations {
    /// Returns `None` unless the payment is to be checked against the books. A payment in which the
    /// card is to be left alone has nothing to check.
    pub fn emv_exceptions(&self) -> Option<&[EmvCheck]> {
        let is_card_used = !self
            .card
            .as_ref()
            .is_some_and(|card| card.expects_no_exchange());
        self.emv.as_ref().filter(|_| is_card_used)?.exceptions()
    }

    /// Returns everything that is expected apart from `emv`, in the order of its checks.
    pub fn each(&self) -> Vec<Expectation<'_>> {
        let mut each: Vec<_> = self.of_payment().map(Expectation::Field).collect();
        if let Some(card) = &self.card {
            each.push(Expectation::Sequence(card));
            each.extend((0..card.never.len()).map(|index| Expectation::Never(card, index)));
        }
        for (part, expected) in self.parts() {
            each.extend(expected.assertions(part).map(Expectation::Field));
            each.push(Expectation::Signals(part, &expected.intermediate_signals));
        }
        each
    }

    /// Returns every assertion except those about the authorization, the completion or a command to
    /// the card.
    pub fn of_payment(&self) -> impl Iterator<Item = Assertion> {
        let mut assertions = Vec::new();
        if let Some(code) = self.status_code {
            assertions.push(FieldPath::StatusCode.is(Expected::Numbers(vec![code.into()])));
        }
        if let Some(duration) = &self.duration {
            assertions.push(FieldPath::Duration.is(duration.expected()));
        }
        if let Some(status) = &self.outcome_status {
            assertions.push(FieldPath::OutcomeStatus.is(names(status)));
        }
        if let Some(card) = &self.card {
            assertions.extend(card.assertions());
        }
        if let Some(issuer) = &self.issuer {
            assertions.extend(
                issuer
                    .arqc
                    .as_ref()
                    .map(|arqc| FieldPath::Arqc.is(names(arqc))),
            );
            if let Some(reversal) = issuer.reversal {
                assertions
                    .push(FieldPath::Reversal.is(Expected::Names(vec![reversal.to_string()])));
            }
        }
        if let Some(restart) = &self.restart {
            assertions.extend(coded(Part::Restart, &restart.outcome_parameter_set));
            assertions.extend(coded(Part::Restart, &restart.error_indication));
            assertions.extend(coded(Part::Restart, &restart.user_interface_request_data));
        }
        assertions.into_iter()
    }

    pub fn parts(&self) -> impl Iterator<Item = (Part, &PartExpectations)> {
        let parts = [
            (Part::Authorization, &self.authorization),
            (Part::Completion, &self.completion),
        ];
        parts
            .into_iter()
            .filter_map(|(part, expected)| Some((part, expected.as_deref()?)))
    }

    /// Returns the expectations of the authorization or the completion, creating them if there are
    /// none.
    pub fn part_mut(&mut self, part: Part) -> &mut PartExpectations {
        if part == Part::Completion {
            self.completion.get_or_insert_default()
        } else {
            self.authorization.get_or_insert_default()
        }
    }

    /// Removes the empty keys from each part that expects nothing. A table's variable may leave
    /// such keys, but they would be refused when the expanded test is read again.
    pub fn clear_empty_parts(&mut self) {
        let parts = [&mut self.authorization, &mut self.completion];
        for part in parts.into_iter().flatten() {
            let has_assertions = part.assertions(Part::Authorization).next().is_some();
            if !has_assertions && part.intermediate_signals.is_empty() {
                **part = PartExpectations::default();
            }
        }
        if self
            .of_payment()
            .all(|assertion| assertion.field.part() != Some(Part::Restart))
        {
            self.restart = None;
        }
    }

    /// Adds an assertion, for a test that is being recorded. Panics for a kind that has no arm
    /// here, so each assertion that [`Self::of_payment`] returns needs one.
    pub fn add(&mut self, assertion: Assertion) {
        match (assertion.field, assertion.expected) {
            (FieldPath::StatusCode, Expected::Numbers(codes)) => {
                self.status_code = codes.first().and_then(|code| u32::try_from(*code).ok());
            }
            (FieldPath::OutcomeStatus, Expected::Names(names)) => {
                self.outcome_status = parse_each(&names);
            }
            (FieldPath::Arqc, Expected::Names(names)) => {
                self.issuer.get_or_insert_default().arqc = parse_each(&names);
            }
            (FieldPath::Reversal, Expected::Names(names)) => {
                let reversal = names.first().and_then(|name| name.parse().ok());
                self.issuer.get_or_insert_default().reversal = reversal;
            }
            (FieldPath::Duration, Expected::AtMost(millis)) => {
                self.duration = Some(DurationExpectation {
                    max: Interval(Duration::from_millis(millis)),
                });
            }
            (FieldPath::Card(CardField::Agrees), _) => {
                self.card.get_or_insert_default().agrees = true;
            }
            (FieldPath::Card(CardField::Taps), Expected::Numbers(taps)) => {
                let taps = taps.first().and_then(|taps| u32::try_from(*taps).ok());
                self.card.get_or_insert_default().taps = taps;
            }
            (FieldPath::Card(CardField::TimeInField), Expected::AtMost(millis)) => {
                self.card.get_or_insert_default().time_in_field = Some(DurationExpectation {
                    max: Interval(Duration::from_millis(millis)),
                });
            }
            (FieldPath::Coded(Part::Restart, structure, field), Expected::Names(names)) => {
                let restart = self.restart.get_or_insert_default();
                match structure {
                    Structure::Error => add_coded(&mut restart.error_indication, field, names),
                    Structure::Outcome => {
                        add_coded(&mut restart.outcome_parameter_set, field, names)
                    }
                    Structure::UserInterface => {
                        add_coded(&mut restart.user_interface_request_data, field, names);
                    }
                }
            }
            (FieldPath::Coded(part, structure, field), Expected::Names(names)) => {
                let part = self.part_mut(part);
                match structure {
                    Structure::Outcome => add_coded(&mut part.outcome_parameter_set, field, names),
                    Structure::Error => add_coded(&mut part.error_indication, field, names),
                    Structure::UserInterface => {
                        add_coded(&mut part.user_interface_request_data, field, names);
                    }
                }
            }
            (FieldPath::Value(part, group, tag), Expected::Patterns(patterns)) => {
                let group = self.part_mut(part).group_mut(group);
                if let Ok(any) = patterns.try_into() {
                    group.tags.insert(tag, any);
                }
            }
            (FieldPath::Presence(part, group, tag, _), Expected::Present(is_present)) => {
                let group = self.part_mut(part).group_mut(group);
                if is_present {
                    group.tags_present.push(tag);
                } else {
                    group.tags_not_present.push(tag);
                }
            }
            (field, _) => unreachable!("a test cannot expect this of {field}"),
        }
    }
}

impl PartExpectations {
    fn group_mut(&mut self, group: Group) -> &mut TagExpectations {
        match group {
            Group::DataRecord => self.data_record.get_or_insert_default(),
            Group::DiscretionaryData => self.discretionary_data.get_or_insert_default(),
            Group::TransactionData => self.transaction_data.get_or_insert_default(),
        }
    }

    /// Returns every assertion except those about the intermediate signals.
    pub fn assertions(&self, part: Part) -> impl Iterator<Item = Assertion> {
        coded(part, &self.outcome_parameter_set)
            .chain(coded(part, &self.error_indication))
            .chain(coded(part, &self.user_interface_request_data))
            .chain(tagged(part, Group::DataRecord, &self.data_record))
            .chain(tagged(
                part,
                Group::DiscretionaryData,
                &self.discretionary_data,
            ))
            .chain(tagged(part, Group::TransactionData, &self.transaction_data))
    }
}

impl SignalExpectations {
    pub fn assertions(&self, part: Part) -> impl Iterator<Item = Assertion> {
        coded(part, &self.outcome_parameter_set)
            .chain(coded(part, &self.error_indication))
            .chain(coded(part, &self.user_interface_request_data))
            .chain(tagged(part, Group::TransactionData, &self.transaction_data))
    }
}

fn names(any: &[impl ToString]) -> Expected {
    Expected::Names(any.iter().map(ToString::to_string).collect())
}

fn parse_each<T: FromStr>(names: &[String]) -> Option<AnyOf<T>> {
    Vec::from_iter(names.iter().flat_map(|name| name.parse()))
        .try_into()
        .ok()
}

fn add_coded<const S: usize>(
    fields: &mut Option<Fields<S>>,
    field: &'static StructureField,
    names: Vec<String>,
) {
    let fields = fields.get_or_insert(Fields(Vec::new()));
    if let Ok(any) = names.try_into() {
        fields.0.push((field, any));
    }
}

fn coded<const S: usize>(
    part: Part,
    fields: &Option<Fields<S>>,
) -> impl Iterator<Item = Assertion> {
    fields
        .iter()
        .flat_map(|fields| &fields.0)
        .map(move |(field, names)| {
            FieldPath::Coded(part, Fields::<S>::STRUCTURE, field)
                .is(Expected::Names(names.to_vec()))
        })
}

fn tagged(part: Part, group: Group, expected: &Option<TagExpectations>) -> Vec<Assertion> {
    let Some(expected) = expected else {
        return Vec::new();
    };
    let mut assertions = Vec::new();
    for (tag, patterns) in &expected.tags {
        let field = FieldPath::Value(part, group, *tag);
        assertions.push(field.is(Expected::Patterns(patterns.to_vec())));
    }
    for (tags, is_present) in [
        (&expected.tags_present, true),
        (&expected.tags_not_present, false),
    ] {
        for tag in tags {
            let field = FieldPath::Presence(part, group, *tag, is_present);
            assertions.push(field.is(Expected::Present(is_present)));
        }
    }
    assertions
}
