//! Verifying documents. Here the hosted API's required keys and enumerations apply, besides our own
//! rules.

use axum::Json;
use tokio::task::spawn_blocking;

use super::{HostedError, HostedReply, error::body};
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
    let root = KeyPath::ROOT;
    let scope = move |json: &str, wanted: ScopeKind| {
        let scope = body(json, |scope: &Scope| rules::scope(scope, root))?;
        if scope.kind() != wanted {
            return Err(HostedError::at(&["body", wanted.name()], "Field required"));
        }
        Ok(())
    };
    let verified = spawn_blocking(move || match kind {
        VerifyKind::Emv => scope(&json, ScopeKind::Emv),
        VerifyKind::Capk => scope(&json, ScopeKind::Capk),
        VerifyKind::Cr => scope(&json, ScopeKind::Cr),
        VerifyKind::Bin => scope(&json, ScopeKind::Bin),
        VerifyKind::Test => body(&json, test_violations).map(drop),
        VerifyKind::TestSuite => body(&json, suite_violations).map(drop),
    });
    verified.await?.map(Json)
}

fn test_violations(test: &Test) -> Vec<Violation> {
    let mut violations = heading(&test.name, &test.version, &test.date);
    // A custom test may omit its environment. If it has one, only the scheme is required.
    violations.extend(
        test.environment
            .iter()
            .flat_map(|given| environment_violations(given, &["scheme"])),
    );
    violations.extend(poi_config(&test.poi_config, KeyPath::ROOT));
    violations.extend(rules::test(test, KeyPath::ROOT));
    violations
}

fn suite_violations(suite: &SuiteFile) -> Vec<Violation> {
    let root = KeyPath::ROOT;
    let mut violations = heading(&suite.name, &suite.version, &suite.date);
    violations.extend(required(&suite.environment, root.key("environment")));
    let every_key = ["tool", "type", "scheme", "test_suite_version"];
    violations.extend(
        suite
            .environment
            .iter()
            .flat_map(|given| environment_violations(given, &every_key)),
    );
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
    let mut violations: Vec<_> = [("name", name), ("version", version), ("date", date)]
        .into_iter()
        .filter_map(|(key, value)| required(value, root.key(key)))
        .collect();
    if date
        .as_ref()
        .is_some_and(|date| date.parse::<jiff::civil::Date>().is_err())
    {
        violations.push(
            root.key("date")
                .violation("expected a date such as 2025-05-06"),
        );
    }
    violations
}

fn environment_violations(environment: &Environment, required_keys: &[&str]) -> Vec<Violation> {
    let Environment {
        tool,
        r#type,
        scheme,
        test_suite_version,
    } = environment;
    let at = KeyPath::ROOT.key("environment");
    let violation = |(key, value, known): (&str, &Option<String>, Option<&[&str]>)| match (
        value.as_deref(),
        known,
    ) {
        (None, _) if required_keys.contains(&key) => required(value, at.key(key)),
        (Some(value), Some(known)) if !known.contains(&value) => Some(
            at.key(key)
                .violation(Unknown::new(key, value, known.iter().copied())),
        ),
        _ => None,
    };
    let keys = [
        ("tool", tool, Some(TOOLS)),
        ("type", r#type, Some(TYPES)),
        ("scheme", scheme, Some(SCHEMES)),
        ("test_suite_version", test_suite_version, None),
    ];
    keys.into_iter().filter_map(violation).collect()
}

fn poi_config(names: &Option<PoiConfig>, owner: &KeyPath) -> Vec<Violation> {
    let at = owner.key("poi_config");
    let inner = names.iter().flat_map(|names| {
        [
            required(&names.name, at.key("name")),
            required(&names.emv_config, at.key("emv_config")),
        ]
    });
    inner
        .chain([required(names, at.clone())])
        .flatten()
        .collect()
}
