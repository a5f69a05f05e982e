//! Suites and tests, each by its name or its index.

use std::sync::Arc;

use axum::{Json, extract::State};
use serde::Serialize;
use serde_with::skip_serializing_none;
use tokio::task::spawn_blocking;

use super::error::{HostedError, HostedReply};
use crate::{
    api::{Api, ApiState, extract::ApiPath},
    model::{Config, Environment, PoiConfig, Test},
    script::Parameters,
    suite::{LoadedTest, Scopes, Suite},
    text::Unknown,
};

#[skip_serializing_none]
#[derive(Serialize)]
pub struct SuiteDocument {
    name: String,
    version: Option<String>,
    date: Option<String>,
    environment: Option<Environment>,
    tests: Vec<SuiteDocumentTest>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct SuiteDocumentTest {
    name: String,
    poi_config: Option<PoiConfig>,
}

/// Finds `wanted` among `names`: as a name if possible, and otherwise as an index.
fn find<'a>(
    what: &str,
    wanted: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Result<usize, HostedError> {
    if let Some(index) = names.clone().position(|name| name == wanted) {
        return Ok(index);
    }
    if let Ok(index) = wanted.parse::<usize>()
        && index < names.clone().count()
    {
        return Ok(index);
    }
    let unknown = Unknown::new(what, wanted, names);
    Err(HostedError::at(&["path", what], unknown))
}

pub async fn names(State(api): ApiState) -> HostedReply<Vec<String>> {
    spawn_blocking(move || api.suites.names())
        .await?
        .map(Json)
        .map_err(|error| HostedError::at(&[], error))
}

pub async fn suite_name(api: &Arc<Api>, wanted: &str) -> Result<String, HostedError> {
    let Json(mut names) = names(State(api.clone())).await?;
    let index = find("suite", wanted, names.iter().map(String::as_str))?;
    Ok(names.swap_remove(index))
}

async fn load(api: Arc<Api>, wanted: &str) -> Result<Suite, HostedError> {
    let name = suite_name(&api, wanted).await?;
    let loaded = spawn_blocking(move || {
        api.suites
            .load(&name, Scopes::default(), &Parameters::new())
    })
    .await?;
    loaded.map_err(|error| HostedError::at(&["path", "suite"], error))
}

async fn load_test(
    api: Arc<Api>,
    (suite, test): (String, String),
) -> Result<LoadedTest, HostedError> {
    let mut tests = load(api, &suite).await?.tests;
    let index = find("test", &test, tests.iter().map(|test| test.name.as_str()))?;
    Ok(tests.swap_remove(index))
}

/// Returns the test's `poi_config`, with the `name` that the hosted API always includes.
fn poi_config(test: &LoadedTest) -> Option<PoiConfig> {
    let names = test.config.as_ref()?.poi_config.clone()?;
    Some(PoiConfig {
        name: names.name.clone().or_else(|| names.emv_config.clone()),
        ..names
    })
}

pub async fn suite(
    State(api): ApiState,
    ApiPath(suite): ApiPath<String>,
) -> HostedReply<SuiteDocument> {
    let Suite {
        name, file, tests, ..
    } = load(api, &suite).await?;
    let tests = tests
        .iter()
        .map(|test| SuiteDocumentTest {
            name: test.name.clone(),
            poi_config: poi_config(test),
        })
        .collect();
    Ok(Json(SuiteDocument {
        name: file.name.unwrap_or(name),
        version: file.version,
        date: file.date,
        environment: file.environment,
        tests,
    }))
}

pub async fn test(
    State(api): ApiState,
    ApiPath(path): ApiPath<(String, String)>,
) -> HostedReply<Test> {
    let loaded = load_test(api, path).await?;
    let test = loaded.definition.as_test().ok_or_else(|| {
        HostedError::at(
            &["path", "test"],
            "this is a script's case, which this API cannot show",
        )
    })?;
    let mut test = Test {
        name: Some(loaded.name.clone()),
        poi_config: poi_config(&loaded),
        ..test.clone()
    };
    test.withhold_secrets();
    Ok(Json(test))
}

pub async fn config(
    State(api): ApiState,
    ApiPath(path): ApiPath<(String, String)>,
) -> HostedReply<Config> {
    let loaded = load_test(api, path).await?;
    let config = loaded
        .config
        .as_deref()
        .ok_or_else(|| HostedError::at(&["path", "test"], "this test names no configuration"))?;
    Ok(Json(Config {
        poi_config: poi_config(&loaded),
        ..config.clone()
    }))
}

pub async fn vcard(
    State(api): ApiState,
    ApiPath(path): ApiPath<(String, String)>,
) -> HostedReply<Option<Vec<String>>> {
    let loaded = load_test(api, path).await?;
    let cards = loaded.definition.as_test().map(|test| test.vcard.clone());
    Ok(Json(cards.filter(|cards| !cards.is_empty())))
}
