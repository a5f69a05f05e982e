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

use super::{
    error::{HostedError, HostedReply, body},
    parse::ParsedTag,
    suites::suite_name,
};
use crate::{
    api::{
        Api, ApiState,
        extract::{ApiPath, TextBody},
    },
    document::KeyPath,
    emv::{DecodedList, List, outcome::Structure},
    model::{
        Config, PaymentResult, PoiId, Problem, ProblemCode, Run, RunId, RunRequest, Test,
        TestResult, Verdict,
    },
    suite::rules,
    switcloud::{Logins, SwitcloudLogin},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HostedRun {
    settings: HostedSettings,
    #[serde(default)]
    probe: bool,
    check_expectations: Option<bool>,
    #[serde(default)]
    verbose: u32,
    /// Accepted and ignored, since the hosted API does not document it.
    #[serde(rename = "sync_run")]
    _sync_run: Option<bool>,
    test: Option<Test>,
    config: Option<Config>,
}

/// The logins are needed only with a remote Switcloud whose settings lack them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct HostedSettings {
    poi_id: PoiId,
    org_admin_email: Option<String>,
    org_admin_password: Option<SecretString>,
    user_machine_client_id: Option<String>,
    user_machine_client_secret: Option<SecretString>,
}

#[derive(Serialize)]
pub struct HostedVerdict {
    status: Verdict,
    results: HostedResults,
}

#[derive(Serialize)]
struct HostedResults {
    run_id: RunId,
    #[serde(flatten)]
    test: TestResult,
    /// This list and the next have one entry for each payment.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parsed_authorizations: Vec<DecodedList>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    parsed_tags: Vec<Vec<ParsedTag>>,
}

impl HostedRun {
    async fn submit(
        self,
        api: &Api,
        choose_tests: impl FnOnce(&mut RunRequest),
    ) -> Result<Run, HostedError> {
        let settings = self.settings;

        let admin = login(
            "org_admin_email",
            settings.org_admin_email,
            settings.org_admin_password,
        )?;
        let machine = login(
            "user_machine_client_id",
            settings.user_machine_client_id,
            settings.user_machine_client_secret,
        )?;
        let has_login = admin.is_some() || machine.is_some();
        let logins = has_login.then_some(Logins { admin, machine });
        let mut request = RunRequest {
            probe: Some(self.probe),
            check_expectations: self.check_expectations,
            tests: self.test.map(|test| vec![test]),
            config: self.config,
            poi_id: Some(settings.poi_id),
            ..RunRequest::default()
        };
        choose_tests(&mut request);
        let json = serde_json::to_string(&request).expect("a request has only text keys");
        let id = api.runs.submit(json, None, logins).await?;
        Ok(api.run(id).await?)
    }
}

/// `key` is where the request has the login's name.
fn login(
    key: &str,
    name: Option<String>,
    secret: Option<SecretString>,
) -> Result<Option<SwitcloudLogin>, HostedError> {
    match (name, secret) {
        (Some(name), Some(secret)) => Ok(Some(SwitcloudLogin { name, secret })),
        (None, None) => Ok(None),
        _ => Err(HostedError::at(
            &["body", "settings", key],
            "a login needs both its name and its secret",
        )),
    }
}

/// Streams each test's result as the test ends. If the daemon stops first, the stream ends with an
/// error.
fn verdicts(
    api: &Api,
    run: &Run,
    verbose: u32,
) -> Result<impl Stream<Item = Result<HostedVerdict, Problem>> + use<>, HostedError> {
    let run_id = run.id;
    let mut under_way = HashMap::new();
    let ended = api
        .follow(run, 0)?
        .map_err(Problem::from)
        .try_filter_map(move |event| {
            let ended = TestResult::gather(&mut under_way, event.what)
                .map(|test| at_verbosity(run_id, test, verbose));
            ready(Ok(ended))
        });
    let stopped =
        ProblemCode::Stopping.because(format!("the daemon stopped before run {run_id} ended"));
    Ok(ended
        .chain(stream::iter([Err(stopped)]))
        .take(run.tests as usize))
}

/// Verbosity 1 adds the evidence, 2 the decoded authorizations, and 3 the outcome tags bit by bit.
fn at_verbosity(run_id: RunId, mut test: TestResult, verbose: u32) -> HostedVerdict {
    let mut parsed_authorizations = Vec::new();
    let mut parsed_tags = Vec::new();
    for payment in &mut test.payments {
        if verbose == 0 {
            payment.evidence = None;
        }
        if verbose >= 2 {
            let list = authorization(payment).unwrap_or_default();
            parsed_authorizations.push(DecodedList::new(&list));
            if verbose >= 3 {
                parsed_tags.push(outcome_tags(&list));
            }
        }
    }
    HostedVerdict {
        status: test.verdict.unwrap_or(Verdict::NotRun),
        results: HostedResults {
            run_id,
            test,
            parsed_authorizations,
            parsed_tags,
        },
    }
}

fn authorization(payment: &PaymentResult) -> Option<List> {
    payment.evidence.as_ref()?.authorization.as_ref()?.tlv()
}

fn outcome_tags(list: &List) -> Vec<ParsedTag> {
    list.walk()
        .filter(|element| Structure::of(element.tag).is_some() && !element.is_masked())
        .map(|element| ParsedTag::new(element.tag, &element.value))
        .collect()
}

pub async fn run_tests(
    State(api): ApiState,
    ApiPath((suite, selection)): ApiPath<(String, String)>,
    TextBody(json): TextBody,
) -> Result<impl IntoResponse, HostedError> {
    let hosted = body(&json, |_: &HostedRun| Vec::new())?;
    let suite = suite_name(&api, &suite).await?;
    let verbose = hosted.verbose;
    let run = hosted
        .submit(&api, |request| {
            request.suite = Some(suite);
            request.select = Some(selection);
        })
        .await?;
    let events = verdicts(&api, &run, verbose)?
        // An error breaks the connection, so that a client cannot mistake some of the verdicts for
        // all of them.
        .map_err(|problem| BoxError::from(problem.detail))
        .and_then(async |ended| Ok(Event::default().json_data(ended)?));
    Ok(Sse::new(events).keep_alive(KeepAlive::default()))
}

pub async fn run_custom_test(
    State(api): ApiState,
    TextBody(json): TextBody,
) -> HostedReply<HostedVerdict> {
    let at = KeyPath::ROOT.key("test");
    let mut hosted = body(&json, |hosted: &HostedRun| match &hosted.test {
        Some(test) => rules::test(test, &at),
        None => vec![at.clone().violation("Field required")],
    })?;
    // The test uses the scopes in the request's `config`, whatever names it has for them.
    if let Some(test) = &mut hosted.test
        && let Some(config) = &mut hosted.config
    {
        config.poi_config = test.poi_config.take();
    }
    let verbose = hosted.verbose;
    let run = hosted
        .submit(&api, |request| request.name = Some("custom".to_owned()))
        .await?;
    let ended = pin!(verdicts(&api, &run, verbose)?).try_next().await?;
    Ok(Json(ended.expect("the run has one test")))
}
