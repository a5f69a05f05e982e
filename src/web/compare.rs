//! Two runs, side by side.

use axum::{
    extract::State,
    response::{IntoResponse, Redirect, Response},
};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    history::{self, RunTable},
    layout::PageResult,
    login::Viewer,
};
use crate::{
    api::{ApiQuery, ApiState},
    model::{Change, Difference, RunDiff, RunId, RunName, Side, differing_bytes},
    report::markup::{self, plain},
    text::plural,
};

const CHANGES_SHOWN: usize = 500;
const DIFFERENCES_SHOWN: usize = 100;

#[derive(Deserialize)]
pub struct ComparedRuns {
    /// If this is absent, it is the last run of the same tests.
    before: Option<RunName>,
    after: RunName,
}

pub async fn page(
    State(api): ApiState,
    viewer: Viewer,
    ApiQuery(runs): ApiQuery<ComparedRuns>,
) -> PageResult<Response> {
    let after = api.run_named(&runs.after).await?;
    let Some(before) = runs.before else {
        if let Some(before) = api.store.runs.baseline(&after).await? {
            let url = format!("/compare?before={before}&after={}", after.id);
            return Ok(Redirect::to(&url).into_response());
        }
        let none = html!(h1 { "Comparison" } p { "No earlier run has results of these tests." });
        return Ok(viewer.page("Comparison", none).into_response());
    };
    let before = api.run_named(&before).await?;
    let RunDiff {
        before,
        after,
        mut changes,
        unchanged,
    } = api.diff(before, after).await?;
    // The tests whose verdict has changed come first.
    changes.sort_by_key(|change| !has_new_verdict(change));
    let is_cut = changes.len() > CHANGES_SHOWN
        || changes
            .iter()
            .any(|change| change.differences.len() > DIFFERENCES_SHOWN);
    let ids = [before.id, after.id];
    let content = html! {
        h1 { "Comparison" }
        (history::table(&[before, after], RunTable::Plain))
        h2 { (plural(changes.len(), "test")) " changed " small.muted { (unchanged) " unchanged" } }
        @if !changes.is_empty() {
            table.changes {
                thead { tr { th { "Test and field" } th { "Before" } th { "After" } } }
                @for change in changes.iter().take(CHANGES_SHOWN) { (rows(change, ids)) }
            }
        }
        @if is_cut {
            p.muted {
                code { "swittest diff " (ids[0].short()) " " (ids[1].short()) } " has the rest."
            }
        }
        p.muted {
            "Of tags that change with every payment, such as cryptograms and dates, only the \
             presence and the length are compared."
        }
    };
    Ok(viewer.page("Comparison", content).into_response())
}

fn has_new_verdict(change: &Change) -> bool {
    let sides = change.before.zip(change.after);
    sides.is_some_and(|(before, after)| before.verdict != after.verdict)
}

fn rows(change: &Change, [before, after]: [RunId; 2]) -> Markup {
    let side = |run: RunId, side: Option<Side>| {
        html!(@match side {
            Some(side) => {
                a href={ "/runs/" (run) "/tests/" (side.index) } { (markup::verdict(side.verdict)) }
                @if side.is_waived { " " span.badge { "waived" } }
            }
            None => span.muted { "no such test" },
        })
    };
    let has_several_payments = change
        .differences
        .iter()
        .any(|difference| difference.payment > 1);
    html! {
        tbody {
            tr.group {
                td.text.line { b { (plain(&change.name)) } }
                td data-label="Before" { (side(before, change.before)) }
                td data-label="After" { (side(after, change.after)) }
            }
            @for difference in change.differences.iter().take(DIFFERENCES_SHOWN) {
                (difference_row(difference, has_several_payments))
            }
            @if let Some(time) = change.slower {
                tr {
                    td.line { "much slower" }
                    td data-label="Before" { (time.before_ms) " ms" }
                    td data-label="After" { (time.after_ms) " ms" }
                }
            }
        }
    }
}

fn difference_row(difference: &Difference, names_payment: bool) -> Markup {
    let Difference {
        payment,
        field,
        before,
        after,
        details,
    } = difference;
    let bytes = match (before, after) {
        (Some(before), Some(after)) => differing_bytes(field, before, after).unwrap_or_default(),
        _ => Vec::new(),
    };
    html! {
        tr {
            td.text.line {
                @if names_payment { "payment " (payment) ": " }
                code { (plain(field)) }
                @for detail in details { br; small { (plain(detail)) } }
            }
            @for (label, value) in [("Before", before), ("After", after)] {
                td.text data-label=(label) {
                    @match value {
                        Some(value) => (markup::marked_bytes(value, &bytes)),
                        None => span.muted { "absent" },
                    }
                }
            }
        }
    }
}
