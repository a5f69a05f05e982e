//! Says what an assertion expects, without showing the card data in it.

use super::actual::presence;
use crate::{
    emv::{Hex, Masker, mask_script_text},
    model::{
        Assertion, CardField, CommandField, Conditions, Expected, FieldPath, Matcher, Pattern,
        ValueKind,
    },
    text::{join, plural},
};

pub fn describe(assertion: &Assertion, masker: &Masker) -> String {
    let wording = Wording {
        field: assertion.field,
        masker,
    };
    let wanted = match &assertion.expected {
        Expected::Names(names) => names.join(" or "),
        Expected::Patterns(matchers) => wording.any_of(matchers),
        Expected::Present(present) => presence(*present),
        Expected::Numbers(numbers) => join(numbers, " or "),
        Expected::AtLeast(least) => format!("at least {}", wording.bound(*least)),
        Expected::AtMost(most) => format!("at most {}", wording.bound(*most)),
    };
    if assertion.negated {
        format!("not {wanted}")
    } else {
        wanted
    }
}

pub fn bit_state(is_set: bool) -> &'static str {
    if is_set { "set" } else { "clear" }
}

struct Wording<'a> {
    field: FieldPath,
    masker: &'a Masker,
}

impl Wording<'_> {
    fn bound(&self, limit: u64) -> String {
        match self.field.kind() {
            ValueKind::Number => limit.to_string(),
            _ => mask_script_text(&format!("{limit:X}")),
        }
    }

    fn any_of(&self, matchers: &[Matcher]) -> String {
        let each = matchers.iter().map(|matcher| match matcher {
            Matcher::Pattern(pattern) => self.pattern(pattern),
            Matcher::Conditions(conditions) => self.conditions(conditions),
        });
        join(each, " or ")
    }

    fn conditions(&self, conditions: &Conditions) -> String {
        let mut parts = Vec::new();
        for (name, wanted) in &conditions.bits {
            parts.push(format!("{name} {}", bit_state(*wanted)));
        }
        if let Some(pattern) = conditions.pattern() {
            parts.push(self.pattern(&pattern));
        }
        if let Some(prefix) = &conditions.prefix {
            parts.push(format!("starting with {}", self.pattern(prefix)));
        }
        if let Some(length) = conditions.length {
            parts.push(plural(length as usize, "byte"));
        }
        if let Some(min) = conditions.min {
            parts.push(format!("at least {}", self.number(min)));
        }
        if let Some(max) = conditions.max {
            parts.push(format!("at most {}", self.number(max)));
        }
        if let Some(text) = &conditions.text {
            let digits = Hex(text.clone().into_bytes()).to_string();
            parts.push(self.unless_masked(digits, format!("\"{text}\"")));
        }
        if let Some(forbidden) = &conditions.not {
            parts.push(format!("not ({})", self.any_of(forbidden)));
        }
        if let Some(source) = conditions.same_as {
            parts.push(format!("the same as in the {source}"));
        }
        parts.join(", ")
    }

    fn pattern(&self, pattern: &Pattern) -> String {
        match pattern.written() {
            (digits, None) => self.mask(digits),
            (digits, Some(bits)) => format!("{} under mask {bits}", self.mask(digits)),
        }
    }

    fn number(&self, number: u64) -> String {
        self.unless_masked(format!("{number:020}"), number.to_string())
    }

    /// Returns `plain`, which stands for these digits, unless some of them are to be hidden.
    fn unless_masked(&self, digits: String, plain: String) -> String {
        let masked = self.mask(digits);
        if masked.contains('*') { masked } else { plain }
    }

    fn mask(&self, digits: String) -> String {
        if let Some(tag) = self.field.tag() {
            return self.masker.value(tag, &digits);
        }
        match self.field {
            FieldPath::Card(CardField::Command(_, instruction, CommandField::Data)) => {
                self.masker.untagged_data(instruction, &digits)
            }
            _ => digits,
        }
    }
}
