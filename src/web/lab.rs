//! The front page: the latest runs, a form to start one, and the benches.

use axum::{Form, extract::State};
use maud::{Markup, html};
use serde::Deserialize;
use tokio::task::spawn_blocking;

use super::{
    history::{self, RunTable},
    layout::{PageResult, link},
    login::Viewer,
};
use crate::{
    api::ApiState,
    model::{BenchInfo, BenchState, Connection, PoiId, PoolInfo, RunState},
    net::Listen,
    report::markup::{self, plain},
    store::RunFilter,
    text::join,
};

const BENCHES_PER_PAGE: usize = 100;
const RUNS_SHOWN: usize = 8;

#[derive(Deserialize)]
pub struct BenchPaging {
    after: Option<PoiId>,
}

pub async fn page(
    State(api): ApiState,
    viewer: Viewer,
    Form(BenchPaging { after }): Form<BenchPaging>,
) -> PageResult {
    let (benches, counts) = (api.lab.benches(after.as_ref(), BENCHES_PER_PAGE), api.lab.bench_counts());
    let (pools, folder) = (api.pools().await?, api.suites.clone());
    let suites = spawn_blocking(move || folder.names()).await?.unwrap_or_default();
    let mut runs = api.store.runs(RunFilter::default(), None, RUNS_SHOWN).await?.items;
    let running = RunFilter { state: Some(RunState::Running), ..RunFilter::default() };
    if let Some(oldest) = runs.last() {
        runs.extend(api.store.runs(running, Some(oldest.id), RUNS_SHOWN).await?.items);
    }
    let is_empty =
        after.is_none() && benches.next.is_none() && benches.items.iter().all(|bench| bench.poi.is_none());

    let content = html! {
        h1 { "Lab" }
        div #welcome data-live {
            @if let Err(error) = api.store.health() { p.notice role="alert" { (plain(error)) } }
            @if is_empty { (welcome(&api.listen)) }
        }
        @if viewer.may_act { (start_form(&suites, &pools, &benches.items)) }
        div #runs data-live {
            @if !runs.is_empty() {
                h2 { "Latest runs" }
                (history::table(&runs, RunTable::Plain))
            }
        }
        div #benches data-live {
            @if !benches.items.is_empty() {
                h2 { "Benches " small.muted { (BenchState::tally(&counts)) } }
                @for pool in &pools {
                    p { "Pool " b { (plain(&pool.name)) } ": " (BenchState::tally(&pool.benches)) " " (markup::labels(&pool.labels)) }
                }
                (bench_table(&benches.items, &viewer))
                @if let Some(next) = &benches.next { p { a href=(link("/", [("after", next.as_str())])) { "More benches" } } }
            }
        }
    };
    Ok(viewer.page("Lab", content))
}

fn welcome(listen: &Listen) -> Markup {
    html! {
        section.panel {
            h2 { "No terminal is connected" }
            p { "Point a device at this daemon, and it appears here. A POI and its probe pair up by giving the same ID." }
            dl {
                dt { "A POI, on framed TCP" } dd { code { (listen.poi) } }
                dt { "Its probe, on framed TCP" } dd { code { (listen.probe) } }
                dt { "Either, on WebSocket" } dd { code { (listen.device_http) } }
            }
            @if listen.poi.ip().is_loopback() {
                p { "Only this machine can reach those addresses. " code { "swittest serve --lan" } " opens them to the network." }
            }
            p { "To try it without hardware, run " code { "swittest sim --probe" } " beside the daemon." }
        }
    }
}

fn start_form(suites: &[String], pools: &[PoolInfo], benches: &[BenchInfo]) -> Markup {
    html! {
        h2 { "Start a run" }
        @if suites.is_empty() { p.muted { "The daemon has no suite yet. " code { "swittest init ." } " in its folder writes one to start from." } }
        form.row method="post" action="/runs" {
            label { "Suite" select #suite name="suite" required data-live { @for suite in suites { option value=(suite) { (plain(suite)) } } } }
            label {
                "On"
                select #place name="place" required data-live {
                    @for pool in pools { option value={ "pool:" (pool.name) } { "pool " (plain(&pool.name)) } }
                    @for bench in benches.iter().filter(|bench| bench.poi.is_some()) { option value={ "poi:" (bench.poi_id) } { (bench.poi_id) } }
                }
            }
            label { "Tests" input name="select" placeholder="all" size="8"; }
            label { "With tags" input name="tags" size="8"; }
            label { "Without tags" input name="skip_tags" size="8"; }
            label { "Labels" input name="labels" placeholder="firmware=2.4.1" size="16"; }
            label { "Retries" input type="number" name="retries" value="0" min="0" max="10" required; }
            label { "Priority" input type="number" name="priority" value="0" min="-999" max="999" required; }
            div {
                label.check { input type="checkbox" name="fail_fast" value="true"; "Stop at the first FAIL" }
                label.check { input type="checkbox" name="step" value="true"; "Hold each payment" }
            }
            button #start .primary { "Start" }
        }
    }
}

fn bench_table(benches: &[BenchInfo], viewer: &Viewer) -> Markup {
    let device = |device: Option<Connection>| {
        device.map_or("–".to_owned(), |device| format!("{} {}", device.transport, device.peer.ip()))
    };
    let class = |state| match state {
        BenchState::Idle => "pass",
        BenchState::Busy => "active",
        BenchState::Recovering => "doubt",
        BenchState::Quarantined => "fail",
        BenchState::Offline => "none",
    };
    html! {
        table {
            thead { tr { th { "POI ID" } th { "State" } th { "POI" } th { "Probe" } th { "Pools" } th { "Note" } @if viewer.may_act { th { "Action" } } } }
            tbody {
                @for bench in benches {
                    tr {
                        td.nowrap { code { (bench.poi_id) } }
                        td { span.badge.(class(bench.state)) { (bench.state) } }
                        td.nowrap { (device(bench.poi)) } td.nowrap { (device(bench.probe)) }
                        td { (plain(bench.pools.join(", "))) }
                        td {
                            @if let Some(run) = bench.run { a href={ "/runs/" (run) } { "Its run" } " " }
                            (plain(join(bench.remarks(), "; ")))
                        }
                        @if viewer.may_act { td { (quarantine_button(bench)) } }
                    }
                }
            }
        }
    }
}

fn quarantine_button(bench: &BenchInfo) -> Markup {
    let action = if bench.quarantine.is_some() { "Release" } else { "Take out" };
    html! {
        @if bench.quarantine.is_some() || !bench.pools.is_empty() {
            form method="post" action="/benches" {
                input type="hidden" name="poi_id" value=(bench.poi_id);
                button id={ "switch-" (hex::encode(bench.poi_id.as_str())) } name="quarantine" value=(bench.quarantine.is_none()) aria-label={ (action) " " (bench.poi_id) } { (action) }
            }
        }
    }
}
