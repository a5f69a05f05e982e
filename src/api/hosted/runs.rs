//! Running tests. Each request is a run like any other, with its history and reports.

use std::{collections::HashMap, future::ready, pin::pin};

use axum::{
    BoxError, Json,
    extract::State,
    response::{
        IntoResponse,
        sse::{Event, KeepAlive, Sse},
    },
};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};

use super::{Refusal, Reply, parse::ParsedTag, refusal::body, suites::suite_name};
use crate::{
    api::{
        Api, Shared,
        extract::{Path, Text},
    },
    document::KeyPath,
    emv::{DecodedList, List, outcome::Structure},
    model::{Config, PoiId, Problem, ProblemCode, Run, RunId, RunRequest, Test, TestResult, Verdict},
    suite::rules,
    switcloud::{Login, Logins},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Order {
    settings: Settings,
    #[serde(default)]
    probe: bool,
    check_expectations: Option<bool>,
    #[serde(default)]
    verbose: u32,
    /// What it does is not published.
    #[serde(rename = "sync_run")]
    _sync_run: Option<bool>,
    test: Option<Test>,
    config: Option<Config>,
}

/// The logins are needed only with a remote Switcloud whose settings lack them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    poi_id: PoiId,
    org_admin_email: Option<String>,
    org_admin_password: Option<SecretString>,
    user_machine_client_id: Option<String>,
    user_machine_client_secret: Option<SecretString>,
}

#[derive(Serialize)]
pub struct Verdicted {
    status: Verdict,
    results: Results,
}

#[derive(Serialize)]
struct Results {
    run_id: RunId,
    #[serde(flatten)]
    test: TestResult,
    /// For each payment.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parsed_authorizations: Vec<DecodedList>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parsed_tags: Vec<Vec<ParsedTag>>,
}

impl Order {
    async fn submit(self, api: &Api, what: impl FnOnce(&mut RunRequest)) -> Result<Run, Refusal> {
        let Settings {
            poi_id,
            org_admin_email,
            org_admin_password,
            user_machine_client_id,
            user_machine_client_secret,
        } = self.settings;
        let login = |key, name, secret| match (name, secret) {
            (Some(name), Some(secret)) => Ok(Some(Login { name, secret })),
            (None, None) => Ok(None),
            _ => Err(Refusal::at(&["body", "settings", key], "a login needs both its name and its secret")),
        };
        let logins = Logins {
            admin: login("org_admin_email", org_admin_email, org_admin_password)?,
            machine: login("user_machine_client_id", user_machine_client_id, user_machine_client_secret)?,
        };
        let mut request = RunRequest {
            probe: Some(self.probe),
            check_expectations: self.check_expectations,
            tests: self.test.map(|test| vec![test]),
            config: self.config,
            poi_id: Some(poi_id),
            ..RunRequest::default()
        };
        what(&mut request);
        let json = serde_json::to_string(&request).expect("a request has only text keys");
        Ok(api
            .run(
                api.runs
                    .submit(
                        json,
                        None,
                        Some(logins).filter(|logins| logins.admin.is_some() || logins.machine.is_some()),
                    )
                    .await?,
            )
            .await?)
    }
}

/// Each test as it ends, and an error if the daemon stops before the last has.
fn verdicts(
    api: &Api,
    run: &Run,
    verbose: u32,
) -> Result<impl Stream<Item = Result<Verdicted, Problem>> + use<>, Refusal> {
    let (run_id, mut under_way) = (run.id, HashMap::new());
    let ended = api.follow(run, 0)?.map_err(Problem::from).try_filter_map(move |event| {
        let ended =
            TestResult::gather(&mut under_way, event.what).map(|test| at_verbosity(run_id, test, verbose));
        ready(Ok(ended))
    });
    let stopped = ProblemCode::Stopping.because(format!("the daemon stopped before run {run_id} ended"));
    Ok(ended.chain(stream::iter([Err(stopped)])).take(run.tests as usize))
}

fn at_verbosity(run_id: RunId, mut test: TestResult, verbose: u32) -> Verdicted {
    let authorizations =
        test.payments.iter().map(|payment| payment.evidence.as_ref()?.authorization.as_ref()?.tlv());
    let lists: Vec<_> = authorizations.filter(|_| verbose >= 2).map(Option::unwrap_or_default).collect();
    let structures = |list: &List| {
        let found =
            list.walk().filter(|element| Structure::of(element.tag).is_some() && !element.is_masked());
        found.map(|element| ParsedTag::new(element.tag, &element.value)).collect()
    };
    let parsed = lists.iter().map(DecodedList::new).collect();
    let parsed_tags = lists.iter().filter(|_| verbose >= 3).map(structures).collect();
    if verbose == 0 {
        test.payments.iter_mut().for_each(|payment| payment.evidence = None);
    }
    Verdicted {
        status: test.verdict.unwrap_or(Verdict::NotRun),
        results: Results { run_id, test, parsed_authorizations: parsed, parsed_tags },
    }
}

pub async fn run_tests(
    State(api): Shared,
    Path((suite, selection)): Path<(String, String)>,
    Text(json): Text,
) -> Result<impl IntoResponse, Refusal> {
    let (order, suite) = (body(&json, |_: &Order| Vec::new())?, suite_name(&api, &suite).await?);
    let verbose = order.verbose;
    let run = order
        .submit(&api, |request| (request.suite, request.select) = (Some(suite), Some(selection)))
        .await?;
    let events = verdicts(&api, &run, verbose)?
        // An error breaks the connection, so that no client takes a part of the verdicts for all.
        .map_err(|problem| BoxError::from(problem.detail))
        .and_then(async |ended| Ok(Event::default().json_data(ended)?));
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}

pub async fn run_custom_test(State(api): Shared, Text(json): Text) -> Reply<Verdicted> {
    let at = KeyPath::ROOT.key("test");
    let mut order = body(&json, |order: &Order| {
        order
            .test
            .as_ref()
            .map_or_else(|| vec![at.clone().violation("Field required")], |test| rules::test(test, &at))
    })?;
    // The request's `config` is the test's, whatever the test calls its scopes.
    if let (Some(test), Some(config)) = (&mut order.test, &mut order.config) {
        config.poi_config = test.poi_config.take();
    }
    let verbose = order.verbose;
    let run = order.submit(&api, |request| request.name = Some("custom".to_owned())).await?;
    let ended = pin!(verdicts(&api, &run, verbose)?).try_next().await?;
    Ok(Json(ended.expect("the run has one test")))
}
