//! The rules of a request for a run, beyond its shape.

use crate::{
    document::{KeyPath, Violation},
    model::{Config, Labels, MAX_RETRIES, MAX_TESTS, RunRequest, Waiver},
    suite::{rules, waivers},
};

pub const ONE_PLACE: &str = "a run has exactly one of `poi_id` and `pool`";
const MAX_LABELS: usize = 32;
const MAX_LABEL_BYTES: usize = 200;

pub fn label_error(labels: &Labels) -> Option<String> {
    common_violations(labels, None, &[])
        .pop()
        .map(|violation| violation.message)
}

/// Checks the keys that the request for a rerun has too.
pub fn common_violations(
    labels: &Labels,
    retries: Option<u32>,
    waivers: &[Waiver],
) -> Vec<Violation> {
    let (mut violations, at) = (
        waivers::violations(waivers, &KeyPath::ROOT.key("waivers")),
        KeyPath::ROOT.key("labels"),
    );
    if retries > Some(MAX_RETRIES) {
        violations.push(
            KeyPath::ROOT
                .key("retries")
                .violation(format!("a test is retried at most {MAX_RETRIES} times")),
        );
    }
    for (name, value) in labels {
        if name.trim().is_empty()
            || name.contains('=')
            || name.len().max(value.len()) > MAX_LABEL_BYTES
        {
            violations.push(at.key(name).violation(format!(
                "a label has a name without `=`, and both it and its value at most {MAX_LABEL_BYTES} bytes"
            )));
        }
    }
    violations.extend(
        (labels.len() > MAX_LABELS)
            .then(|| at.violation(format!("a run has at most {MAX_LABELS} labels"))),
    );
    violations
}

/// `tests` is how many were taken out of the request, to be read one by one.
pub fn violations(request: &RunRequest, tests: usize) -> Vec<Violation> {
    let root = KeyPath::ROOT;
    let is_bare = request.payments.is_some();
    let forms = [
        request.suite.is_some(),
        request.tests.is_some(),
        is_bare,
        request.script.is_some(),
    ];
    let count = request
        .tests
        .as_ref()
        .map(|_| tests + request.scripts.len())
        .or(request.payments.as_ref().map(Vec::len));
    let header = request.credentials.as_ref().map(|given| {
        (
            given.attestation_header_name.is_some(),
            given.attestation_header_value.is_some(),
        )
    });
    let rules = [
        (
            "",
            forms.iter().filter(|given| **given).count() != 1,
            "a run has exactly one of `suite`, `tests`, `payments` and `script`",
        ),
        (
            if is_bare { "payments" } else { "tests" },
            count.is_some_and(|count| !(1..=MAX_TESTS).contains(&count)),
            &format!("a run has 1 to {MAX_TESTS} tests"),
        ),
        (
            "name",
            request.name.is_some() && request.suite.is_some(),
            "a run of a `suite` has that suite's name",
        ),
        (
            "scripts",
            !request.scripts.is_empty() && request.tests.is_none(),
            "`scripts` go with `tests`; one alone is `script`",
        ),
        (
            "select",
            request.select.is_some() && is_bare,
            "`select` goes with `suite` or `tests`",
        ),
        (
            "tags",
            is_bare && request.tags.len() + request.skip_tags.len() > 0,
            "tags go with `suite` or `tests`",
        ),
        (
            "capabilities",
            request.capabilities.is_some() && request.tests.is_none(),
            "`capabilities` go with `tests`; a suite lists its own",
        ),
        (
            "suite_heading",
            request.suite_heading.is_some() && request.suite.is_some(),
            "a `suite` has its own heading",
        ),
        (
            "credentials",
            request.credentials.is_some() && !is_bare,
            "`credentials` go with `payments`, which were made in your own Switcloud",
        ),
        (
            "credentials",
            header.is_some_and(|(name, value)| name != value),
            "attestation_header_name and attestation_header_value go together",
        ),
        (
            "config",
            request
                .config
                .as_ref()
                .is_some_and(|config| config.emv_scope.is_none()),
            "the key `emv_scope` is missing",
        ),
    ];
    let mut violations: Vec<_> = rules
        .iter()
        .filter(|(_, wrong, _)| *wrong)
        .map(|(key, _, message)| root.key(key).violation(message))
        .collect();

    violations.extend(common_violations(
        &request.labels,
        request.retries,
        &request.waivers,
    ));
    violations.extend(
        request
            .name
            .as_deref()
            .and_then(|name| rules::name(name, root.key("name"))),
    );
    for (index, capability) in request.ics.iter().flatten().enumerate() {
        violations.extend(rules::name(capability, root.key("ics").key(index)));
    }
    for (index, payment) in request.payments.iter().flatten().enumerate() {
        let at = root.key("payments").key(index);
        violations.extend(
            payment
                .vcard_data
                .as_deref()
                .and_then(|card| rules::card(card, at.key("vcard_data"))),
        );
        violations.extend(
            payment
                .payment_id
                .as_ref()
                .and_then(|id| rules::name(&id.0, at.key("payment_id"))),
        );
    }
    for (key, scope) in &request.configs {
        violations.extend(rules::scope(scope, &root.key("configs").key(key)));
    }
    for scope in request.config.iter().flat_map(Config::scopes) {
        violations.extend(rules::scope(
            &scope,
            &root.key("config").key(scope.kind().key_in_config()),
        ));
    }
    violations
}
