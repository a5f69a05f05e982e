//! A test's page: its checks and evidence, its messages, and its history.

use axum::extract::State;
use maud::{Markup, html};

use super::{
    layout::{OrErrorPage, PageResult},
    login::Viewer,
};
use crate::{
    api::{ApiPath, ApiState},
    model::{Direction, History, MAX_PAGE, Message, RunId, TestDetail},
    protocol::Mid,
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
            h1 { (plain(&result.name)) " " (markup::verdict(result.verdict)) }
            @for line in definition.as_test().iter().flat_map(|test| &test.description).flat_map(|text| text.lines()) { p { (plain(line)) } }
            (markup::identity(&result.identity))
            p { @for scope in config.scopes() { span.label { (scope.kind()) ": " (plain(scope.name())) } " " } }
            (markup::result(&result, Depth::Unfolded))
            (timeline(&messages.items))
            @if messages.next.is_some() { p.muted { code { "swittest show " (id) " " (index) " --messages" } " has the rest." } }
            (history_table(&history, id))
        }
    };
    Ok(viewer.page(&result.name, content))
}

fn timeline(messages: &[Message]) -> Markup {
    let Some(first) = messages.first() else { return html!() };
    html! {
        h2 { "Messages " small.muted { "from " (markup::time(first.at)) } }
        table {
            thead { tr { th.number { "ms" } th { "Way" } th { "Message" } th { "Payload" } } }
            tbody {
                @for message in messages {
                    tr {
                        td.number { (format!("{:.1}", message.at.0.duration_since(first.at.0).as_secs_f64() * 1000.0)) }
                        td.nowrap title=(message.poi_id) { @if message.direction == Direction::ToDevice { "→ to the " } @else { "← from the " } (message.device.noun()) }
                        td.nowrap { @if let Some(mid) = message.mid { (mid) " " (Mid(mid).meaning()) } @else { "unreadable" } }
                        td {
                            code { (plain(serde_json::to_string(&message.payload).expect("a payload has only text keys"))) }
                            @if let Some(note) = &message.note { br; b { (plain(note)) } }
                        }
                    }
                }
            }
        }
    }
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
