//! The front page: the runs under way and the latest ones, a form to start one, and the benches.

use std::collections::BTreeMap;

use axum::{Form, extract::State};
use maud::{Markup, html};
use serde::Deserialize;
use tokio::task::spawn_blocking;

use super::{
    history::{self, RunTable},
    layout::{PageResult, link},
    login::Viewer,
    start_form::StartForm,
};
use crate::{
    api::{Api, ApiState},
    model::{BenchInfo, BenchState, Connection, Page, PoiId, RunState},
    net::Listen,
    report::markup::{self, plain},
    store::RunFilter,
    text::join,
};

const BENCHES_PER_PAGE: usize = 100;
const LATEST_RUNS: usize = 8;
/// How many running and how many queued runs are shown.
const UNFINISHED_RUNS: usize = 50;

#[derive(Deserialize)]
pub struct BenchPaging {
    after: Option<PoiId>,
}

pub async fn page(
    State(api): ApiState,
    viewer: Viewer,
    Form(BenchPaging { after }): Form<BenchPaging>,
) -> PageResult {
    render(&api, &viewer, after, &StartForm::default()).await
}

pub async fn render(
    api: &Api,
    viewer: &Viewer,
    after: Option<PoiId>,
    form: &StartForm,
) -> PageResult {
    let all = api.lab.benches(None, usize::MAX).items;
    let pools = api.pools();
    let folder = api.suites.clone();
    let suites = spawn_blocking(move || folder.names())
        .await?
        .unwrap_or_default();
    let from_here = all
        .iter()
        .filter(|bench| Some(&bench.poi_id) > after.as_ref());
    let benches = Page::of(
        from_here.map(|bench| (&bench.poi_id, bench)),
        BENCHES_PER_PAGE,
    );
    let failing_deliveries = api.store.deliveries.failing().await?;
    let content = html! {
        h1 { "Lab" }
        div #welcome data-live {
            @if let Err(error) = api.store.health() { p.notice role="alert" { (plain(error)) } }
            @if failing_deliveries > 0 {
                p.notice {
                    "Webhook deliveries that have failed and will be tried again: "
                    (failing_deliveries) ". The daemon's log says why."
                }
            }
            @if all.iter().all(|bench| bench.poi.is_none()) { (welcome(&api.listen)) }
        }
        @if viewer.may_act { (form.render(&suites, &pools, &all)) }
        div #runs data-live { (runs(api).await?) }
        div #benches data-live {
            @if !all.is_empty() {
                h2 { "Benches " small.muted { (tally(&all)) } }
                @for pool in &pools {
                    @let members = all.iter().filter(|bench| bench.pools.contains(&pool.name));
                    p {
                        "Pool " b { (plain(&pool.name)) }
                        ": " (tally(members)) " " (markup::labels(&pool.labels))
                    }
                }
                (bench_table(&benches.items, after.as_ref(), viewer))
                p.row {
                    @if after.is_some() { a href="/#benches" { "First benches" } }
                    @if let Some(next) = &benches.next {
                        @let page = link("/", [("after", next.as_str())]);
                        a href={ (page) "#benches" } { "More benches" }
                    }
                }
            }
        }
    };
    Ok(viewer.page("Lab", content))
}

/// Shows every run that has not ended, however old, and the latest ones. The many runs of an
/// exploration would push all others off the page.
async fn runs(api: &Api) -> PageResult<Markup> {
    let wanted = RunFilter {
        without_explorations: true,
        ..RunFilter::default()
    };
    let latest = api
        .store
        .runs
        .list(wanted.clone(), None, LATEST_RUNS)
        .await?;
    let mut runs = latest.items;
    let mut cut_off = Vec::new();
    let oldest = runs.last().map(|run| run.id);
    for state in [RunState::Running, RunState::Queued] {
        let filter = RunFilter {
            state: Some(state),
            ..wanted.clone()
        };
        let older = api.store.runs.list(filter, oldest, UNFINISHED_RUNS).await?;
        runs.extend(older.items);
        if older.next.is_some() {
            cut_off.push(state);
        }
    }
    Ok(html! {
        @if !runs.is_empty() { h2 { "Latest runs" } (history::table(&runs, RunTable::Plain)) }
        @for state in cut_off {
            p { a href=(link("/runs", [("state", state.name())])) { "All " (state) " runs" } }
        }
    })
}

fn tally<'a>(benches: impl IntoIterator<Item = &'a BenchInfo>) -> String {
    let mut counts = BTreeMap::<_, usize>::new();
    for bench in benches {
        let state = (bench.state, bench.state_in_words());
        *counts.entry(state).or_default() += 1;
    }
    let parts = counts
        .iter()
        .map(|((_, words), count)| format!("{count} {words}"));
    join(parts, ", ")
}

fn welcome(listen: &Listen) -> Markup {
    html! {
        section.panel {
            h2 { "No terminal is connected" }
            p {
                "Point a device at this daemon, and it appears here. A POI and its probe pair up \
                 by giving the same ID."
            }
            dl {
                dt { "A POI, on framed TCP" } dd { code { (listen.poi) } }
                dt { "Its probe, on framed TCP" } dd { code { (listen.probe) } }
                dt { "Either, on WebSocket" } dd { code { (listen.device_http) } }
            }
            @if listen.poi.ip().is_loopback() {
                p {
                    "Only this machine can reach those addresses. " code { "swittest serve --lan" }
                    " opens them to the network."
                }
            }
            p {
                "To try it without hardware, run " code { "swittest sim --probe" }
                " beside the daemon."
            }
        }
    }
}

pub fn row_id(bench: &PoiId) -> String {
    format!("bench-{}", hex::encode(bench.as_str()))
}

fn bench_table(benches: &[&BenchInfo], after: Option<&PoiId>, viewer: &Viewer) -> Markup {
    html! {
        table {
            thead {
                tr {
                    th { "POI ID" }
                    th { "State" }
                    th { "POI" }
                    th { "Probe" }
                    th { "Pools" }
                    th { "Note" }
                    @if viewer.may_act { th { "Action" } }
                }
            }
            tbody {
                @for bench in benches {
                    tr id=(row_id(&bench.poi_id)) {
                        td.text.line { code { (bench.poi_id) } }
                        td { span.badge.(class(bench)) { (bench.state_in_words()) } }
                        td.nowrap data-label="POI" { (device(bench.poi)) }
                        td.nowrap data-label="Probe" { (device(bench.probe)) }
                        td.text data-label="Pools" { (plain(bench.pools.join(", "))) }
                        td.text {
                            @if let Some(run) = bench.run {
                                a href={ "/runs/" (run) } { "Its run" } " "
                            }
                            (plain(join(bench.remarks(), "; ")))
                        }
                        @if viewer.may_act { td { (quarantine_button(bench, after)) } }
                    }
                }
            }
        }
    }
}

fn device(connection: Option<Connection>) -> String {
    match connection {
        Some(connection) => format!("{} {}", connection.transport, connection.peer.ip()),
        None => "–".to_owned(),
    }
}

fn class(bench: &BenchInfo) -> &'static str {
    match bench.state {
        BenchState::Idle if !bench.lacks_probe => "pass",
        BenchState::Busy => "active",
        BenchState::Idle | BenchState::Recovering => "doubt",
        BenchState::Quarantined => "fail",
        BenchState::Offline => "none",
    }
}

fn quarantine_button(bench: &BenchInfo, after: Option<&PoiId>) -> Markup {
    let action = if bench.quarantine.is_some() {
        "Release"
    } else {
        "Take out"
    };
    html! {
        @if bench.quarantine.is_some() || !bench.pools.is_empty() {
            form method="post" action="/benches" data-stay {
                input type="hidden" name="poi_id" value=(bench.poi_id);
                @if let Some(after) = after { input type="hidden" name="after" value=(after); }
                button name="quarantine" value=(bench.quarantine.is_none())
                    aria-label={ (action) " " (bench.poi_id) } {
                    (action)
                }
            }
        }
    }
}
