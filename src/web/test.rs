//! A test's page: its checks and evidence, its messages, and its history.

use axum::extract::State;
use maud::{Markup, html};

use super::{
    layout::{OrErrorPage, PageResult},
    login::Viewer,
};
use crate::{
    api::{ApiPath, ApiState},
    model::{History, MAX_PAGE, RunId, TestDetail},
    report::markup::{self, Depth, plain},
    store::{HistoryFilter, MessageCursor},
};

pub async fn page(
    State(api): ApiState,
    viewer: Viewer,
    OrErrorPage(ApiPath((id, index))): OrErrorPage<ApiPath<(RunId, u32)>>,
) -> PageResult {
    let run = api.run(id).await?;
    let TestDetail { result, definition, config } = api.test(&run, index).await?;
    let messages = api.store.messages(id, Some(index), MessageCursor::default(), MAX_PAGE).await?;
    let filter = HistoryFilter { suite: run.suite.as_deref(), until: None, limit: History::USUAL_LENGTH };
    let history = api.store.history(&result.name, result.identity.id.as_deref(), filter).await?;
    let content = html! {
            p { a href={ "/runs/" (id) } { "← " (markup::title(&run)) } " " span.muted { "test " (index) ", " (markup::time(run.created_at)) } }
            div #test data-live[result.verdict.is_none()] {
                h1 { (plain(&result.name)) " " (markup::test_verdict(&result)) }
    p { (markup::about(&result, Some((&definition, &config)))) }
    (markup::result(&result, Depth::Unfolded))
                (markup::timeline(&messages.items))
                @if messages.next.is_some() { p.muted { code { "swittest show " (id) " " (index) " --messages" } " has the rest." } }
                (history_table(&history, id))
            }
        };
    Ok(viewer.page(&result.name, content))
}

fn history_table(history: &History, this: RunId) -> Markup {
    html! {
        @if !history.items.is_empty() {
            h2 { "History " @if history.flaky { span.badge.doubt { "flaky" } } }
            @if history.flaky { p.muted { "It failed and later passed, with the test, the labels and the POI or pool unchanged." } }
            table {
                thead { tr { th { "Run" } th { "Verdict" } th { "Reason" } th.number { "Attempts" } th { "Bench" } th { "Labels" } } }
                tbody {
                    @for entry in &history.items {
                        tr {
                            td { a href={ "/runs/" (entry.run) "/tests/" (entry.index) } aria-current=[(entry.run == this).then_some("true")] { (markup::time(entry.created_at)) } }
                            td { (markup::verdict(Some(entry.verdict))) }
                            td { @if let Some(reason) = entry.reason { code { (reason) } } }
                            td.number { (entry.attempts) }
                            td { @if let Some(poi_id) = &entry.poi_id { code { (poi_id) } } }
                            td { (markup::labels(&entry.labels)) }
                        }
                    }
                }
            }
        }
    }
}
