//! One expectation, and how it is compared.

use super::source::{Gap, Source};
use crate::{
    emv::{
        Tag,
        outcome::{Field, Structure},
    },
    model::{ABSENT, Fields, Group, PRESENT, PartExpectations, Pattern, SignalExpectations, TagExpectations},
    text::join,
};

pub enum Wanted<'e> {
    Field(Structure, &'static Field, &'e [String]),
    Value(Group, Tag, &'e [Pattern]),
    Presence(Group, Tag, bool),
}

impl<'e> Wanted<'e> {
    pub fn of_part(part: &'e PartExpectations) -> impl Iterator<Item = Self> {
        Self::fields(&part.outcome_parameter_set)
            .chain(Self::fields(&part.error_indication))
            .chain(Self::fields(&part.user_interface_request_data))
            .chain(Self::tags(Group::DataRecord, &part.data_record))
            .chain(Self::tags(Group::DiscretionaryData, &part.discretionary_data))
            .chain(Self::tags(Group::TransactionData, &part.transaction_data))
    }

    pub fn of_signal(signal: &'e SignalExpectations) -> impl Iterator<Item = Self> {
        Self::fields(&signal.outcome_parameter_set)
            .chain(Self::fields(&signal.error_indication))
            .chain(Self::fields(&signal.user_interface_request_data))
            .chain(Self::tags(Group::TransactionData, &signal.transaction_data))
    }

    pub fn fields<const S: usize>(fields: &'e Option<Fields<S>>) -> impl Iterator<Item = Self> {
        let fields = fields.iter().flat_map(|fields| &fields.0);
        fields.map(|(field, values)| Self::Field(Fields::<S>::STRUCTURE, field, values))
    }

    fn tags(group: Group, expected: &'e Option<TagExpectations>) -> impl Iterator<Item = Self> {
        expected.iter().flat_map(move |expected| {
            let values = expected.tags.iter().map(move |(&tag, patterns)| Self::Value(group, tag, patterns));
            let present = expected.tags_present.iter().map(move |&tag| Self::Presence(group, tag, true));
            let absent = expected.tags_not_present.iter().map(move |&tag| Self::Presence(group, tag, false));
            values.chain(present).chain(absent)
        })
    }

    /// The keys that lead to this expectation within a part or a signal.
    pub fn path(&self) -> String {
        match self {
            Self::Field(structure, field, _) => format!("{structure}.{}", field.name),
            Self::Value(group, tag, _) => format!("{group}.tags.{tag}"),
            Self::Presence(group, tag, true) => format!("{group}.tags_present.{tag}"),
            Self::Presence(group, tag, false) => format!("{group}.tags_not_present.{tag}"),
        }
    }

    pub fn expected(&self, mask: impl Fn(Tag, &str) -> String) -> String {
        match *self {
            Self::Field(_, _, values) => values.join(" or "),
            Self::Presence(_, _, present) => presence(present),
            Self::Value(_, tag, patterns) => any_of(patterns, |digits| mask(tag, digits)),
        }
    }

    /// What is there, masked, and whether it is what was wanted.
    pub fn look(
        &self,
        source: &Source<'_>,
        mask: impl Fn(Tag, &str) -> String,
    ) -> Result<(String, bool), Gap> {
        match *self {
            Self::Field(structure, field, values) => {
                let actual = source.field(structure, field)?;
                let held = values.contains(&actual);
                Ok((actual, held))
            }
            Self::Value(group, tag, patterns) => {
                let value = source
                    .find(group, tag)?
                    .ok_or_else(|| Gap::NotReported(format!("there is no tag {tag} in the {group}")))?;
                Ok((
                    mask(tag, &hex::encode_upper(value)),
                    patterns.iter().any(|pattern| pattern.matches(value)),
                ))
            }
            Self::Presence(group, tag, wanted) => {
                let present = source.find(group, tag)?.is_some();
                Ok((presence(present), present == wanted))
            }
        }
    }
}

pub fn any_of(patterns: &[Pattern], mask: impl Fn(&str) -> String) -> String {
    let shown = patterns.iter().map(|pattern| match pattern.written() {
        (digits, None) => mask(&digits),
        (digits, Some(bits)) => format!("{} under mask {bits}", mask(&digits)),
    });
    join(shown, " or ")
}

pub fn presence(present: bool) -> String {
    if present { PRESENT } else { ABSENT }.to_owned()
}
