//! Verifying documents. Here the hosted API's required keys and enumerations apply, besides our own rules.

use axum::Json;
use tokio::task::spawn_blocking;

use super::{Refusal, Reply, refusal::body};
use crate::{
    api::extract::{Path, Text},
    document::{KeyPath, Violation},
    model::{Environment, PoiConfig, Scope, ScopeKind, Test},
    suite::{SuiteFile, rules},
    text::{Unknown, named_enum},
};

named_enum! {
    pub enum Kind as "kind of document" {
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
const SCHEMES: &[&str] = &["mastercard", "amex", "discover", "jcb", "cup", "rupay", "eftpos", "cpace"];

pub async fn verify(Path(kind): Path<Kind>, Text(json): Text) -> Reply<()> {
    let root = KeyPath::ROOT;
    let scope =
        move |json: &str, wanted: ScopeKind| match body(json, |scope: &Scope| rules::scope(scope, root))?
            .kind()
        {
            kind if kind == wanted => Ok(()),
            _ => Err(Refusal::at(&["body", wanted.name()], "Field required")),
        };
    let verified = spawn_blocking(move || match kind {
        Kind::Emv => scope(&json, ScopeKind::Emv),
        Kind::Capk => scope(&json, ScopeKind::Capk),
        Kind::Cr => scope(&json, ScopeKind::Cr),
        Kind::Bin => scope(&json, ScopeKind::Bin),
        Kind::Test => body(&json, |test: &Test| {
            let Test { name, version, date, environment, poi_config: names, .. } = test;
            // A custom test needs no environment, and in one only the scheme.
            let environment =
                environment.iter().flat_map(|given| environment_flaws(given, &["scheme"])).collect();
            [heading(name, version, date), environment, poi_config(names, root), rules::test(test, root)]
                .concat()
        })
        .map(drop),
        Kind::TestSuite => body(&json, |suite: &SuiteFile| {
            let mut violations = heading(&suite.name, &suite.version, &suite.date);
            violations.extend(required(&suite.environment, root.key("environment")));
            let every_key = ["tool", "type", "scheme", "test_suite_version"];
            violations
                .extend(suite.environment.iter().flat_map(|given| environment_flaws(given, &every_key)));
            violations.extend(required(&suite.tests, root.key("tests")));
            let entries = suite.tests.iter().flatten().enumerate();
            violations.extend(
                entries
                    .flat_map(|(index, entry)| poi_config(&entry.poi_config, &root.key("tests").key(index))),
            );
            violations
        })
        .map(drop),
    });
    verified.await?.map(Json)
}

fn required<T>(value: &Option<T>, at: KeyPath) -> Option<Violation> {
    value.is_none().then(|| at.violation("Field required"))
}

fn heading(name: &Option<String>, version: &Option<String>, date: &Option<String>) -> Vec<Violation> {
    let root = KeyPath::ROOT;
    let mut violations: Vec<_> = [("name", name), ("version", version), ("date", date)]
        .into_iter()
        .filter_map(|(key, value)| required(value, root.key(key)))
        .collect();
    if date.as_ref().is_some_and(|date| date.parse::<jiff::civil::Date>().is_err()) {
        violations.push(root.key("date").violation("expected a date such as 2025-05-06"));
    }
    violations
}

fn environment_flaws(environment: &Environment, required_keys: &[&str]) -> Vec<Violation> {
    let (Environment { tool, r#type, scheme, test_suite_version }, at) =
        (environment, KeyPath::ROOT.key("environment"));
    let violation =
        |(key, value, known): (&str, &Option<String>, Option<&[&str]>)| match (value.as_deref(), known) {
            (None, _) if required_keys.contains(&key) => required(value, at.key(key)),
            (Some(value), Some(known)) if !known.contains(&value) => {
                Some(at.key(key).violation(Unknown::new(key, value, known.iter().copied())))
            }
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
        [required(&names.name, at.key("name")), required(&names.emv_config, at.key("emv_config"))]
    });
    inner.chain([required(names, at.clone())]).flatten().collect()
}
