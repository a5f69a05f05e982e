//! Reading a request for a run, and its rules beyond its shape.

use crate::{
    document::{Document, Format, KeyPath, Violation},
    model::{Config, Labels, MAX_RETRIES, MAX_TESTS, RunRequest, Waiver},
    runs::error::PlanError,
    suite::{rules, waivers},
};

pub const ONE_PLACE: &str = "a run has exactly one of `poi_id` and `pool`";
const MAX_LABELS: usize = 32;
const MAX_LABEL_BYTES: usize = 200;

/// The text of a request, for errors to point into.
pub struct WrittenRequest<'a> {
    pub document: Document<'a>,
    /// These are read apart from the rest, since each may stand for many tests.
    pub tests: Vec<Document<'a>>,
}

impl WrittenRequest<'_> {
    /// Returns an error that is about the whole request.
    pub fn error(&self, message: &str) -> PlanError {
        self.document
            .locate([KeyPath::ROOT.clone().violation(message)])
            .into()
    }
}

pub fn read(json: &str) -> Result<(WrittenRequest<'_>, RunRequest), PlanError> {
    let mut document = Document::parse(json, Format::Json).map_err(PlanError::NotJson)?;
    let tests = document.take_items("tests");
    let request: RunRequest = document.read()?;
    let mut violations = wrong_combinations(&request, tests.len());
    violations.extend(common_violations(
        &request.labels,
        request.retries,
        &request.waivers,
    ));
    violations.extend(wrong_values(&request));
    document.locate(violations).or(())?;
    Ok((WrittenRequest { document, tests }, request))
}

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
    let mut violations = waivers::violations(waivers, &KeyPath::ROOT.key("waivers"));
    if retries > Some(MAX_RETRIES) {
        let message = format!("a test is retried at most {MAX_RETRIES} times");
        violations.push(KeyPath::ROOT.key("retries").violation(message));
    }
    let at = KeyPath::ROOT.key("labels");
    for (name, value) in labels {
        let is_too_long = name.len().max(value.len()) > MAX_LABEL_BYTES;
        if name.trim().is_empty() || name.contains('=') || is_too_long {
            violations.push(at.key(name).violation(format!(
                "a label has a name without `=`, \
                 and both it and its value at most {MAX_LABEL_BYTES} bytes"
            )));
        } else if value.trim().is_empty() {
            violations.push(
                at.key(name)
                    .violation(format!("the label `{name}` has no value")),
            );
        }
    }
    if labels.len() > MAX_LABELS {
        violations.push(at.violation(format!("a run has at most {MAX_LABELS} labels")));
    }
    violations
}

/// `tests` is how many were taken out of the request, to be read one by one.
fn wrong_combinations(request: &RunRequest, tests: usize) -> Vec<Violation> {
    let mut violations = Vec::new();
    let mut refuse =
        |key: &str, message: &str| violations.push(KeyPath::ROOT.key(key).violation(message));
    let has_suite = request.suite.is_some();
    let has_tests = request.tests.is_some();
    let is_bare = request.payments.is_some();

    let forms = [has_suite, has_tests, is_bare, request.script.is_some()];
    if forms.iter().filter(|given| **given).count() != 1 {
        refuse(
            "",
            "a run has exactly one of `suite`, `tests`, `payments` and `script`",
        );
    }
    let count = if has_tests {
        Some(tests + request.scripts.len())
    } else {
        request.payments.as_ref().map(Vec::len)
    };
    if count.is_some_and(|count| !(1..=MAX_TESTS).contains(&count)) {
        let key = if is_bare { "payments" } else { "tests" };
        refuse(key, &format!("a run has 1 to {MAX_TESTS} tests"));
    }
    if request.name.is_some() && has_suite {
        refuse("name", "a run of a `suite` has that suite's name");
    }
    if request.within.is_some() && (has_suite || is_bare) {
        refuse("within", "`within` goes with `tests` or `script`");
    }
    if !request.scripts.is_empty() && !has_tests {
        refuse(
            "scripts",
            "`scripts` go with `tests`; one alone is `script`",
        );
    }
    if request.select.is_some() && is_bare {
        refuse("select", "`select` goes with `suite` or `tests`");
    }
    if request.emv && is_bare {
        refuse("emv", "`emv` goes with `suite` or `tests`");
    }
    if is_bare && request.tags.len() + request.skip_tags.len() > 0 {
        refuse("tags", "tags go with `suite` or `tests`");
    }
    if request.capabilities.is_some() && !has_tests {
        refuse(
            "capabilities",
            "`capabilities` go with `tests`; a suite lists its own",
        );
    }
    if request.suite_heading.is_some() && has_suite {
        refuse("suite_heading", "a `suite` has its own heading");
    }
    if let Some(given) = &request.credentials {
        if !is_bare {
            refuse(
                "credentials",
                "`credentials` go with `payments`, which were made in your own Switcloud",
            );
        }
        if given.attestation_header_name.is_some() != given.attestation_header_value.is_some() {
            refuse(
                "credentials",
                "attestation_header_name and attestation_header_value go together",
            );
        }
    }
    if request
        .config
        .as_ref()
        .is_some_and(|config| config.emv_scope.is_none())
    {
        refuse("config", "the key `emv_scope` is missing");
    }
    violations
}

fn wrong_values(request: &RunRequest) -> Vec<Violation> {
    let root = KeyPath::ROOT;
    let mut violations = Vec::new();
    if let Some(name) = &request.name {
        violations.extend(rules::name(name, root.key("name")));
    }
    for (index, capability) in request.ics.iter().flatten().enumerate() {
        violations.extend(rules::name(capability, root.key("ics").key(index)));
    }
    for (index, payment) in request.payments.iter().flatten().enumerate() {
        let at = root.key("payments").key(index);
        if let Some(card) = &payment.vcard_data {
            violations.extend(rules::card(card, at.key("vcard_data")));
        }
        if let Some(id) = &payment.payment_id {
            violations.extend(rules::name(&id.0, at.key("payment_id")));
        }
    }
    for (key, scope) in &request.configs {
        violations.extend(rules::scope(scope, &root.key("configs").key(key)));
    }
    for scope in request.config.iter().flat_map(Config::scopes) {
        let at = root.key("config").key(scope.kind().key_in_config());
        violations.extend(rules::scope(&scope, &at));
    }
    violations
}
