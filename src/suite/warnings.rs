//! What looks like a slip in a test or a scope. It is no error, since a test may give a terminal bad data on purpose.

use std::collections::HashSet;

use super::LoadedTest;
use crate::{
    document::{KeyPath, Violation},
    emv::{Tag, tlv},
    model::{Scope, Test},
    text::excerpt,
};

pub fn of_test(test: &Test, at: &KeyPath) -> Vec<Violation> {
    let mut doubts = Vec::new();
    for (index, payment) in test.payments.iter().enumerate() {
        let at = at.key("payments").key(index);
        for (tag, value) in &payment.trd {
            doubts
                .extend(wrong_length(*tag, value.length()).map(|why| at.key("trd").key(tag).violation(why)));
        }
        for (part, expected) in payment.expectations.parts() {
            if expected.assertions(part).next().is_none() && expected.intermediate_signals.is_empty() {
                doubts.push(at.key("expectations").key(part).violation(format!("`{part}` expects nothing")));
            }
        }
        let broken = payment.authorization_response.as_ref().and_then(|response| tlv::parse(response).err());
        doubts.extend(broken.map(|error| {
            at.key("authorization_response")
                .violation(format!("the authorization_response is broken TLV {error}"))
        }));
    }
    doubts
}

pub fn of_scope(scope: &Scope) -> Vec<String> {
    let Scope::Emv(applications) = scope else { return Vec::new() };
    let mut doubts = Vec::new();
    for (key, application) in &applications.emvs {
        let settings = tlv::read(&application.tlv);
        let wrong = settings.walk().filter_map(|element| wrong_length(element.tag, element.value.len()));
        doubts.extend(wrong.map(|why| format!("scope `{}`, application `{key}`: {why}", scope.name())));
    }
    doubts
}

/// `diff`, `history` and `rejudge` tell tests apart by name.
pub fn of_names<'a>(tests: impl IntoIterator<Item = &'a LoadedTest>) -> Option<String> {
    let mut seen = HashSet::new();
    let repeated = tests.into_iter().find(|test| !seen.insert(&test.name))?;
    Some(format!(
        "several tests are named `{}`, so history cannot tell them apart",
        excerpt(&repeated.name, 200)
    ))
}

/// An empty value is how a configuration says that a tag has none.
fn wrong_length(tag: Tag, length: usize) -> Option<String> {
    tag.check_length(length).err().filter(|_| length > 0)
}
