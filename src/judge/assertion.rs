//! Reading one field of a result by its path, and holding it against an assertion.

use super::{
    Observed, signals,
    source::{Bytes, Gap, Source},
    wanted,
};
use crate::{
    emv::{Hex, Log, Masking, Tag},
    model::{ABSENT, Assertion, Check, Expected, FieldPath, Part, ReasonCode},
    text::join,
};

enum Value {
    Name(String),
    Number(u64),
    Tagged(Tag, Option<Hex>),
}

impl Observed {
    /// A field's value, masked.
    pub fn read(&self, field: FieldPath, masking: Masking) -> Result<String, Gap> {
        Ok(self.show(&self.value(field)?, masking))
    }

    pub fn assert(&self, Assertion { field, expected, negated }: &Assertion, masking: Masking) -> Check {
        let found = self.value(*field).and_then(|value| {
            let holds = fits(&value, expected) != *negated;
            match &self.fault {
                Some(fault) if !holds && self.probe_failed => Err(Gap::Unknowable(fault.clone())),
                _ => Ok((self.show(&value, masking), holds)),
            }
        });
        let mask = |digits: &str| match *field {
            FieldPath::Value(_, _, tag) => self.report.mask_value(tag, digits, masking),
            _ => digits.to_owned(),
        };
        let bound = |limit: &u64| {
            if matches!(field, FieldPath::Value(..)) { format!("{limit:X}") } else { limit.to_string() }
        };
        let wanted = match expected {
            Expected::Names(names) => names.join(" or "),
            Expected::Patterns(patterns) => wanted::any_of(patterns, mask),
            Expected::Present(present) => wanted::presence(*present),
            Expected::Numbers(numbers) => join(numbers, " or "),
            Expected::AtLeast(least) => format!("at least {}", bound(least)),
            Expected::AtMost(most) => format!("at most {}", bound(most)),
        };
        let check =
            super::check(field.to_string(), if *negated { format!("not {wanted}") } else { wanted }, found);
        match (field, expected) {
            (FieldPath::Value(_, _, tag), Expected::Patterns(patterns)) => check.explained(*tag, patterns),
            _ => check,
        }
    }

    fn show(&self, value: &Value, masking: Masking) -> String {
        match value {
            Value::Name(name) => name.clone(),
            Value::Number(number) => number.to_string(),
            Value::Tagged(tag, Some(bytes)) => self.report.mask_value(*tag, &bytes.to_string(), masking),
            Value::Tagged(_, None) => ABSENT.to_owned(),
        }
    }

    fn value(&self, field: FieldPath) -> Result<Value, Gap> {
        let unfinished = || self.fault.clone().map(Gap::Unknowable);
        match field {
            FieldPath::StatusCode => {
                self.status_code.map(|code| Value::Number(code.into())).ok_or_else(|| {
                    unfinished().unwrap_or_else(|| Gap::NotReported("the POI gave no status code".to_owned()))
                })
            }
            FieldPath::Duration => unfinished().map_or(Ok(Value::Number(self.duration_ms())), Err),
            FieldPath::Coded(part, structure, field) => {
                self.look_in(part, |source| source.field(structure, field).map(Value::Name))
            }
            FieldPath::Value(part, group, tag) => self.look_in(part, |source| {
                Ok(Value::Tagged(tag, source.find(group, tag)?.map(|bytes| Hex(bytes.to_vec()))))
            }),
            FieldPath::Presence(part, group, tag, present) => self.look_in(part, |source| {
                Ok(Value::Name((source.find(group, tag)?.is_some() == present).to_string()))
            }),
        }
    }

    fn look_in(
        &self,
        part: Part,
        look: impl FnOnce(&Source<'_>) -> Result<Value, Gap>,
    ) -> Result<Value, Gap> {
        if self.state.is_none() {
            let why = "a payment that was made elsewhere has only status_code and duration_ms";
            return Err(Gap::Unknowable(ReasonCode::NotChecked.because(why)));
        }
        let text = match part {
            Part::Authorization => &self.report.authorization,
            Part::Completion => &self.report.completion,
            Part::Restart => {
                let log = Bytes::of_log(Log::Signals, self);
                return look(&Source::alone(signals::restart(&signals::split(&log.parse()?))));
            }
        };
        let (bytes, log) =
            (Bytes::of_part(part.name(), text.as_deref(), self), Bytes::of_log(Log::AllTags, self));
        look(&Source::with_log(&bytes.parse(), &log.parse()))
    }
}

fn fits(value: &Value, expected: &Expected) -> bool {
    match (value, expected) {
        (Value::Name(name), Expected::Names(names)) => names.contains(name),
        (Value::Tagged(_, Some(bytes)), Expected::Patterns(patterns)) => {
            patterns.iter().any(|one| one.matches(bytes))
        }
        (Value::Tagged(_, bytes), Expected::Present(present)) => bytes.is_some() == *present,
        (Value::Number(number), Expected::Numbers(numbers)) => numbers.contains(number),
        (Value::Number(number), Expected::AtLeast(least)) => number >= least,
        (Value::Number(number), Expected::AtMost(most)) => number <= most,
        (Value::Tagged(_, Some(bytes)), Expected::AtLeast(_) | Expected::AtMost(_)) => {
            u64::from_str_radix(&bytes.to_string(), 16)
                .is_ok_and(|number| fits(&Value::Number(number), expected))
        }
        _ => false,
    }
}
