//! Two runs, side by side.

use axum::extract::State;
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    history::{self, RunTable},
    layout::{OrErrorPage, PageResult},
    login::Viewer,
};
use crate::{
    api::{ApiQuery, ApiState},
    model::{Change, RunDiff, RunId, Side},
    report::markup::{self, plain},
    text::plural,
};

const CHANGES_SHOWN: usize = 500;

#[derive(Deserialize)]
pub struct ComparedRuns {
    before: RunId,
    after: RunId,
}

pub async fn page(
    State(api): ApiState,
    viewer: Viewer,
    OrErrorPage(ApiQuery(runs)): OrErrorPage<ApiQuery<ComparedRuns>>,
) -> PageResult {
    let RunDiff { before, after, changes, unchanged } =
        api.diff(api.run(runs.before).await?, api.run(runs.after).await?).await?;
    let content = html! {
        h1 { "Comparison" }
        (history::table(&[before, after], RunTable::Plain))
        h2 { (plural(changes.len(), "test")) " changed " small.muted { (unchanged) " unchanged" } }
        @if !changes.is_empty() {
            table {
                thead { tr { th { "Test and field" } th { "Before" } th { "After" } } }
                @for change in changes.iter().take(CHANGES_SHOWN) { (rows(change, &runs)) }
            }
        }
        @if changes.len() > CHANGES_SHOWN { p.muted { code { "swittest diff " (runs.before) " " (runs.after) } " has the rest." } }
        p.muted { "Of tags that change with every payment, such as cryptograms and dates, only the presence is compared." }
    };
    Ok(viewer.page("Comparison", content))
}

fn rows(change: &Change, runs: &ComparedRuns) -> Markup {
    let side = |run: RunId, side: Option<Side>| {
        html!(@match side {
            Some(side) => a href={ "/runs/" (run) "/tests/" (side.index) } { (markup::verdict(side.verdict)) },
            None => span.muted { "no such test" },
        })
    };
    let has_several_payments = change.differences.iter().any(|difference| difference.payment > 1);
    html! {
        tbody {
            tr.group { td { b { (plain(&change.name)) } } td { (side(runs.before, change.before)) } td { (side(runs.after, change.after)) } }
            @for difference in &change.differences {
                tr {
                    td { @if has_several_payments { "payment " (difference.payment) ": " } code { (difference.field) } }
                    @for value in [&difference.before, &difference.after] {
                        td { @match value { Some(value) => code { (value) }, None => span.muted { "absent" } } }
                    }
                }
            }
        }
    }
}
