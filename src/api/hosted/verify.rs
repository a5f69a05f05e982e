//! Verifying documents. Here the hosted API's required keys and enumerations apply, besides our own
//! rules.

use axum::Json;
use tokio::task::spawn_blocking;

use super::error::{HostedError, HostedReply, body};
use crate::{
    api::extract::{ApiPath, TextBody},
    document::{KeyPath, Violation},
    model::{Environment, PoiConfig, Scope, ScopeKind, Test},
    suite::{SuiteFile, rules},
    text::{Unknown, named_enum},
};

named_enum! {
    pub enum VerifyKind as "kind of document" {
        TestSuite = "test-suite",
        Test = "test",
        Emv = "emv",
        Capk = "capk",
        Cr = "cr",
        Bin = "bin",
    }
}

const TOOLS: &[&str] = &["swittest", "fime", "gallit"];
const TYPES: &[&str] = &["l2", "l3"];
const SCHEMES: &[&str] = &[
    "mastercard",
    "amex",
    "discover",
    "jcb",
    "cup",
    "rupay",
    "eftpos",
    "cpace",
];

pub async fn verify(
    ApiPath(kind): ApiPath<VerifyKind>,
    TextBody(json): TextBody,
) -> HostedReply<()> {
    spawn_blocking(move || check(kind, &json)).await??;
    Ok(Json(()))
}

fn check(kind: VerifyKind, json: &str) -> Result<(), HostedError> {
    match kind {
        VerifyKind::Emv => check_scope(json, ScopeKind::Emv)?,
        VerifyKind::Capk => check_scope(json, ScopeKind::Capk)?,
        VerifyKind::Cr => check_scope(json, ScopeKind::Cr)?,
        VerifyKind::Bin => check_scope(json, ScopeKind::Bin)?,
        VerifyKind::Test => {
            body(json, test_violations)?;
        }
        VerifyKind::TestSuite => {
            body(json, suite_violations)?;
        }
    }
    Ok(())
}

fn check_scope(json: &str, wanted: ScopeKind) -> Result<(), HostedError> {
    let scope = body(json, |scope: &Scope| rules::scope(scope, KeyPath::ROOT))?;
    if scope.kind() != wanted {
        return Err(HostedError::at(&["body", wanted.name()], "Field required"));
    }
    Ok(())
}

fn test_violations(test: &Test) -> Vec<Violation> {
    let mut violations = heading(&test.name, &test.version, &test.date);
    // A custom test may omit its environment. If it has one, only the scheme is required.
    if let Some(environment) = &test.environment {
        violations.extend(environment_violations(environment, &["scheme"]));
    }
    violations.extend(poi_config(&test.poi_config, KeyPath::ROOT));
    violations.extend(rules::test(test, KeyPath::ROOT));
    violations
}

fn suite_violations(suite: &SuiteFile) -> Vec<Violation> {
    let root = KeyPath::ROOT;
    let mut violations = heading(&suite.name, &suite.version, &suite.date);
    violations.extend(required(&suite.environment, root.key("environment")));
    if let Some(environment) = &suite.environment {
        let every_key = ["tool", "type", "scheme", "test_suite_version"];
        violations.extend(environment_violations(environment, &every_key));
    }
    violations.extend(required(&suite.tests, root.key("tests")));
    for (index, entry) in suite.tests.iter().flatten().enumerate() {
        violations.extend(poi_config(&entry.poi_config, &root.key("tests").key(index)));
    }
    violations
}

fn required<T>(value: &Option<T>, at: KeyPath) -> Option<Violation> {
    value.is_none().then(|| at.violation("Field required"))
}

fn heading(
    name: &Option<String>,
    version: &Option<String>,
    date: &Option<String>,
) -> Vec<Violation> {
    let root = KeyPath::ROOT;
    let mut violations = Vec::new();
    for (key, value) in [("name", name), ("version", version), ("date", date)] {
        violations.extend(required(value, root.key(key)));
    }
    if let Some(date) = date
        && date.parse::<jiff::civil::Date>().is_err()
    {
        let at = root.key("date");
        violations.push(at.violation("expected a date such as 2025-05-06"));
    }
    violations
}

fn environment_violations(environment: &Environment, required_keys: &[&str]) -> Vec<Violation> {
    let keys = [
        ("tool", &environment.tool, Some(TOOLS)),
        ("type", &environment.r#type, Some(TYPES)),
        ("scheme", &environment.scheme, Some(SCHEMES)),
        ("test_suite_version", &environment.test_suite_version, None),
    ];
    let at = KeyPath::ROOT.key("environment");
    let mut violations = Vec::new();
    for (key, value, choices) in keys {
        if required_keys.contains(&key) {
            violations.extend(required(value, at.key(key)));
        }
        if let Some(value) = value.as_deref()
            && let Some(choices) = choices
            && !choices.contains(&value)
        {
            let unknown = Unknown::new(key, value, choices.iter().copied());
            violations.push(at.key(key).violation(unknown));
        }
    }
    violations
}

fn poi_config(names: &Option<PoiConfig>, owner: &KeyPath) -> Vec<Violation> {
    let at = owner.key("poi_config");
    let Some(names) = names else {
        return vec![at.violation("Field required")];
    };
    let mut violations = Vec::new();
    violations.extend(required(&names.name, at.key("name")));
    violations.extend(required(&names.emv_config, at.key("emv_config")));
    violations
}
