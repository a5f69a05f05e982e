//! A run's page: its progress, the tests that failed or were inconclusive, and the list of all its tests.

use axum::{extract::State, response::Response};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    layout::{OrErrorPage, PageResult, link},
    login::Viewer,
};
use crate::{
    api::{Api, ApiQuery, ApiState, ReportQuery},
    model::{History, Run, RunId, TestSummary, Verdict},
    report::{
        ReportFormat,
        markup::{self, plain},
    },
    store::{HistoryFilter, RunFilter},
};

const TESTS_PER_PAGE: usize = 200;
/// The limit is low because each of these tests needs a query for its history.
const PROBLEM_TESTS_SHOWN: usize = 30;

#[derive(Deserialize)]
pub struct TestFilter {
    verdict: Option<Verdict>,
    after: Option<u32>,
}

pub async fn page(
    State(api): ApiState,
    viewer: Viewer,
    OrErrorPage(run): OrErrorPage<Run>,
    OrErrorPage(ApiQuery(filter)): OrErrorPage<ApiQuery<TestFilter>>,
) -> PageResult {
    let id = run.id;
    let first = filter.after.map_or(0, |after| after.saturating_add(1));
    let tests = api.store.summaries(id, filter.verdict.as_slice(), first, TESTS_PER_PAGE).await?;
    let problem_tests =
        if filter.verdict.is_none() && first == 0 { problem_tests(&api, &run).await? } else { html!() };
    let same_suite = RunFilter { suite: run.suite.clone(), ..RunFilter::default() };
    let earlier = api.store.runs(same_suite, Some(id), 1).await?.items.pop();
    let here = format!("/runs/{id}");
    let verdict_query = filter.verdict.map(|verdict| ("verdict", verdict.name()));

    let content = html! {
        div #run data-live[!run.state.has_ended()] {
            h1 { (markup::title(&run)) " " (markup::outcome(&run)) }
            @if !run.state.has_ended() {
                p { progress.wide value=(run.counts.total()) max=(run.tests) {} " " (run.counts.total()) " of " (run.tests) }
            }
            @if let Some(waiting) = &run.waiting { p.notice { b { "Waiting: " } (plain(waiting)) } }
            (hold(&run, &viewer))
            (markup::summary(&run, &api.waiver_uses(&run).await?, |id| html!(code { (id) })))
            form.row method="post" action=(here) {
                @if viewer.may_act { (buttons(&run)) }
                @if let Some(earlier) = earlier {
                    a href={ "/compare?before=" (earlier.id) "&after=" (id) } { "Compare with the run before" }
                }
                @for (format, name) in [(ReportFormat::Html, "HTML report"), (ReportFormat::Junit, "JUnit"), (ReportFormat::Json, "JSON"), (ReportFormat::Trace, "Requirements")] {
                    a href={ (here) "/report?format=" (format) } download { (name) }
                }
            }
            (problem_tests)
            h2 { "Tests" }
            nav.row aria-label="Filter by verdict" {
                a href=(here) aria-current=[filter.verdict.is_none().then_some("true")] { "All" }
                @for &verdict in Verdict::ALL.iter().filter(|verdict| run.counts.of(**verdict) > 0) {
                    a href=(link(&here, [("verdict", verdict.name())])) aria-current=[(filter.verdict == Some(verdict)).then_some("true")] { (verdict) }
                }
            }
            table {
                thead { tr { th.number { "#" } th { "Verdict" } th { "Test" } th { "Reason" } th { "Bench" } } }
                tbody {
                    @for test in &tests.items {
                        tr {
                            (cells(id, test))
                            td { @if let Some(reason) = &test.reason { code { (reason.code) } } }
                            td { @if let Some(poi_id) = &test.poi_id { code { (poi_id) } } }
                        }
                    }
                }
            }
            @if let Some(next) = &tests.next { p { a href=(link(&here, verdict_query.into_iter().chain([("after", next.as_str())]))) { "More tests" } } }
        }
    };
    Ok(viewer.page(&markup::title(&run), content))
}

pub async fn report(
    State(api): ApiState,
    _: Viewer,
    run: Run,
    ApiQuery(query): ApiQuery<ReportQuery>,
) -> PageResult<Response> {
    Ok(api.report(&run, query).await?)
}

fn hold(run: &Run, viewer: &Viewer) -> Markup {
    html! {
        @if let Some(hold) = &run.held {
            form.panel method="post" action={ "/runs/" (run.id) } {
                h2 { "Test " (hold.test) " waits for you" }
                @if let Some(prompt) = &hold.prompt { p { b { (plain(prompt)) } } }
                p { "See that no card is on POI " (hold.poi_id) "." }
                @if viewer.may_act { button #continue .primary name="held" value=(hold.event) autofocus { "Start the payment" } }
            }
        }
    }
}

fn buttons(run: &Run) -> Markup {
    html! {
        @if !run.state.has_ended() {
            button #cancel name="cancel" value="true" { "Cancel" }
        } @else if run.rejudge_of.is_none() {
            button #rerun { "Run again" }
            @if run.counts.fail > 0 { button name="only" value="failed" { "Run the failed again" } }
            @if run.counts.non_conclusive + run.counts.not_run > 0 { button name="only" value="unfinished" { "Run the unfinished again" } }
        }
    }
}

fn cells(run: RunId, test: &TestSummary) -> Markup {
    html! {
        td.number { (test.index) }
        td {
            @match test.verdict {
                None => span.badge.active[test.is_under_way] { @if test.is_under_way { "running" } @else { "queued" } },
                verdict => (markup::verdict(verdict)),
            }
        }
        td {
            a href={ "/runs/" (run) "/tests/" (test.index) } { (plain(&test.name)) }
            (markup::verdict_marks(test))
        }
    }
}

/// Lists the FAIL tests and then the NON CONCLUSIVE ones, each with its previous verdict.
async fn problem_tests(api: &Api, run: &Run) -> PageResult<Markup> {
    let mut rows = Vec::new();
    for verdict in
        [Verdict::Fail, Verdict::NonConclusive].into_iter().filter(|verdict| run.counts.of(*verdict) > 0)
    {
        let room = PROBLEM_TESTS_SHOWN - rows.len();
        for test in api.store.summaries(run.id, &[verdict], 0, room).await?.items {
            let filter = HistoryFilter {
                suite: run.suite.as_deref(),
                until: Some(run.id),
                limit: History::USUAL_LENGTH,
            };
            let history = api.store.history(&test.name, test.id.as_deref(), filter).await?;
            let before =
                history.items.iter().find(|earlier| earlier.run != run.id).map(|earlier| earlier.verdict);
            rows.push(html! {
                tr {
                    (cells(run.id, &test))
                    td.nowrap {
                        @if history.flaky { span.badge.doubt { "flaky" } br; }
                        @match before {
                            Some(Verdict::Pass) if !history.flaky => b { "passed last time" },
                            Some(before) => span.muted { (before) " last time" },
                            None => span.muted { "first run" },
                        }
                    }
                    td { (markup::reason(test.reason.as_ref())) }
                }
            });
        }
    }
    let all = (run.counts.fail + run.counts.non_conclusive) as usize;
    Ok(html! {
        @if !rows.is_empty() {
            h2 { "Needs a look " @if all > rows.len() { small.muted { "the first " (rows.len()) " of " (all) } } }
            table #troubles {
                thead { tr { th.number { "#" } th { "Verdict" } th { "Test" } th { "History" } th { "Why" } } }
                tbody { @for row in rows { (row) } }
            }
        }
    })
}
