//! Warns of likely mistakes in a test or a scope. They are not errors, since a test may send bad
//! data on purpose.

use std::collections::HashSet;

use super::LoadedTest;
use crate::{
    document::{KeyPath, Violation},
    emv::{Tag, tlv},
    model::{Scope, Test},
    text::excerpt,
};

pub fn of_test(test: &Test, at: &KeyPath) -> Vec<Violation> {
    let mut warnings = Vec::new();
    for (target, tags) in test.poi_config.iter().flat_map(|config| &config.r#override) {
        let at = at.key("poi_config").key("override").key(target);
        warnings.extend(tags.iter().filter_map(|(tag, value)| {
            Some(at.key(tag).violation(wrong_length(*tag, value.len())?))
        }));
    }
    for (index, payment) in test.payments.iter().enumerate() {
        let at = at.key("payments").key(index);
        for (tag, value) in &payment.trd {
            warnings.extend(
                wrong_length(*tag, value.length()).map(|why| at.key("trd").key(tag).violation(why)),
            );
        }
        for (part, expected) in payment.expectations.parts() {
            if expected.assertions(part).next().is_none()
                && expected.intermediate_signals.is_empty()
            {
                warnings.push(
                    at.key("expectations")
                        .key(part)
                        .violation(format!("`{part}` expects nothing")),
                );
            }
        }
        if payment.expectations.card == Some(Default::default()) {
            warnings.push(
                at.key("expectations")
                    .key("card")
                    .violation("`card` expects nothing"),
            );
        }
        let broken = payment
            .authorization_response
            .as_ref()
            .and_then(|response| tlv::parse(response).err());
        warnings.extend(broken.map(|error| {
            at.key("authorization_response")
                .violation(format!("the authorization_response is broken TLV {error}"))
        }));
    }
    warnings
}

pub fn of_scope(scope: &Scope) -> Vec<String> {
    let Scope::Emv(applications) = scope else {
        return Vec::new();
    };
    let mut warnings = Vec::new();
    for (key, application) in &applications.emvs {
        let settings = tlv::read(&application.tlv);
        let wrong = settings
            .walk()
            .filter_map(|element| wrong_length(element.tag, element.value.len()));
        warnings.extend(
            wrong.map(|why| format!("scope `{}`, application `{key}`: {why}", scope.name())),
        );
    }
    warnings
}

/// Warns of a repeated name, because `diff`, `history` and `rejudge` identify tests without an ID
/// by name.
pub fn of_names<'a>(tests: impl IntoIterator<Item = &'a LoadedTest>) -> Option<String> {
    let mut seen = HashSet::new();
    let repeated = tests
        .into_iter()
        .filter(|test| test.id().is_none())
        .find(|test| !seen.insert(&test.name))?;
    Some(format!(
        "several tests are named `{}`, so history cannot tell them apart",
        excerpt(&repeated.name, 200)
    ))
}

/// Describes a wrong length. An empty value is allowed, since a configuration uses it to say that a
/// tag has no value.
fn wrong_length(tag: Tag, length: usize) -> Option<String> {
    tag.check_length(length).err().filter(|_| length > 0)
}
