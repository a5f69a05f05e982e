//! A run's reports, its comparison with another run, and its recording.

use std::{future::ready, pin::pin};

use axum::{
    Json,
    body::Body,
    extract::State,
    http::header::{CONTENT_DISPOSITION, CONTENT_SECURITY_POLICY, CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::{
    api::{
        Api, ApiState, JsonReply,
        extract::{ApiPath, ApiQuery, RunPath},
    },
    model::{Counterparts, Problem, Recording, Run, RunDiff, RunId},
    report,
    report::{Fingerprint, Recorder, ReportFormat},
};

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct ReportQuery {
    /// `json` if not given.
    #[param(inline)]
    format: Option<ReportFormat>,
}

/// A report of the run as it is now, whether or not it has ended.
#[utoipa::path(
    get, path = "/api/v1/runs/{id}/report", tag = "results", params(RunPath, ReportQuery),
    responses((status = OK, description = "The report", content((String = "application/xml"), (String = "text/html"), (String = "text/csv"), (Object = "application/json"))))
)]
pub async fn get_report(State(api): ApiState, run: Run, ApiQuery(query): ApiQuery<ReportQuery>) -> Response {
    api.report(run, query)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub struct LaterRun {
    after: RunId,
}

/// Which verdicts, outcome fields and tags differ in another run.
#[utoipa::path(
    get, path = "/api/v1/runs/{id}/diff/{after}", tag = "results", params(RunPath, LaterRun),
    responses((status = OK, description = "The changes", body = RunDiff))
)]
pub async fn get_diff(
    State(api): ApiState,
    before: Run,
    ApiPath(LaterRun { after }): ApiPath<LaterRun>,
) -> JsonReply<RunDiff> {
    api.diff(before, api.run(after).await?).await.map(Json)
}

/// The run's tests, each expecting what the terminal did.
#[utoipa::path(
    get, path = "/api/v1/runs/{id}/recording", tag = "results", params(RunPath),
    responses((status = OK, description = "The tests", body = Recording))
)]
pub async fn get_recording(State(api): ApiState, run: Run) -> JsonReply<Recording> {
    let (mut recorder, mut pages) = (Recorder::default(), pin!(api.store.all_tests(&run)));
    while let Some(results) = pages.try_next().await? {
        let planned = api.store.planned_tests(run.id, results[0].index, results.len()).await?;
        planned.iter().zip(&results).for_each(|(planned, result)| recorder.add(planned, result));
    }
    Ok(Json(recorder.0))
}

impl Api {
    pub fn report(&self, run: Run, query: ReportQuery) -> Response {
        let format = query.format.unwrap_or(ReportFormat::Json);
        let headers = [
            (CONTENT_TYPE, format.media_type().to_owned()),
            (CONTENT_SECURITY_POLICY, report::HTML_POLICY.to_owned()),
            (CONTENT_DISPOSITION, format!("inline; filename=\"swittest-{}.{}\"", run.id, format.extension())),
        ];
        let writer = format.writer();
        let head = stream::once(ready(Ok(writer.head(&run))));
        // A final `None` marks the place for the report's tail.
        let pages = self.store.all_tests(&run).map_ok(Some).chain(stream::once(ready(Ok(None))));
        let rest = pages.scan(writer, move |writer, page| {
            ready(Some(page.map(|page| match page {
                Some(tests) => tests.iter().map(|test| writer.test(&run, test)).collect(),
                None => writer.tail(&run),
            })))
        });
        (headers, Body::from_stream(head.chain(rest))).into_response()
    }

    /// Compares two runs test by test.
    pub async fn diff(&self, before: Run, after: Run) -> Result<RunDiff, Problem> {
        // Only fingerprints stay in memory. A test of the first run is read again if it has changed.
        let mut earlier = Counterparts::default();
        let mut pages = pin!(self.store.all_tests(&before));
        while let Some(tests) = pages.try_next().await? {
            for test in tests {
                let entry = (test.index, Fingerprint::of(&test));
                earlier.add(test.name, test.identity.id, entry);
            }
        }
        let earlier_test =
            async |index| Ok::<_, Problem>(self.store.tests(&before, index, 1).await?.items.pop());

        let (mut changes, mut pages) = (Vec::new(), pin!(self.store.all_tests(&after)));
        while let Some(tests) = pages.try_next().await? {
            for test in &tests {
                changes.extend(match earlier.take(&test.name, test.identity.id.as_deref()) {
                    Some((_, fingerprint)) if fingerprint == Fingerprint::of(test) => None,
                    Some((index, _)) => report::change(earlier_test(index).await?.as_ref(), Some(test)),
                    None => report::change(None, Some(test)),
                });
            }
        }
        let unchanged = after.tests - changes.len() as u32;
        for (index, _) in earlier.rest() {
            changes.extend(report::change(earlier_test(index).await?.as_ref(), None));
        }
        Ok(RunDiff { before, after, changes, unchanged })
    }
}
