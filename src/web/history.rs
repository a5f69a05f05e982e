//! The list of runs, with a plot of their pass rate and a form to compare two of them.

use axum::{Form, extract::State};
use maud::{Markup, html};
use serde::Deserialize;

use super::{
    layout::{PageResult, link},
    login::Viewer,
    plot,
};
use crate::{
    api::ApiState,
    model::{ProblemCode, Run, RunId, RunState, Verdict},
    report::markup::{self, plain},
    store::RunFilter,
    text::Unknown,
};

const RUNS_PER_PAGE: usize = 50;

/// A blank field filters nothing.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct HistoryForm {
    suite: String,
    label: String,
    verdict: String,
    state: Option<RunState>,
    after: Option<RunId>,
}

pub async fn page(
    State(api): ApiState,
    viewer: Viewer,
    Form(form): Form<HistoryForm>,
) -> PageResult {
    let HistoryForm {
        suite,
        label,
        verdict,
        state,
        after,
    } = form;
    let given = |field: &str| Some(field.trim().to_owned()).filter(|field| !field.is_empty());
    let filter = RunFilter {
        suite: given(&suite),
        label: given(&label),
        verdict: given(&verdict)
            .map(|verdict| verdict.parse())
            .transpose()
            .map_err(|error: Unknown| ProblemCode::InvalidRequest.because(error))?,
        state,
        ..RunFilter::default()
    };
    let runs = api.store.runs.list(filter, after, RUNS_PER_PAGE).await?;
    let older = runs.next.map(|next| {
        let mut query = vec![
            ("suite", &*suite),
            ("label", &label),
            ("verdict", &verdict),
            ("after", &next),
        ];
        if let Some(state) = state {
            query.push(("state", state.name()));
        }
        link("/runs", query)
    });
    let content = html! {
        h1 {
            "History" @if let Some(state) = state { " " small.muted { "of the " (state) " runs" } }
        }
        form.row.fields {
            label { "Suite" input name="suite" value=(suite) placeholder="any"; }
            label { "Label" input name="label" value=(label) placeholder="firmware=2.4.1"; }
            label {
                "Verdict"
                select name="verdict" {
                    option value="" { "any" }
                    @for choice in Verdict::ALL {
                        option selected[verdict == choice.name()] { (choice) }
                    }
                }
            }
            button { "Filter" }
        }
        @if runs.items.is_empty() {
            p.muted { "No run fits." }
        } @else {
            (plot::pass_rate(&runs.items))
            form action="/compare" {
                (table(&runs.items, RunTable::Comparable))
                p.row {
                    @if runs.items.len() > 1 { button { "Compare the two chosen runs" } }
                    @if let Some(older) = older { a href=(older) { "Older runs" } }
                }
            }
        }
    };
    Ok(viewer.page("History", content))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RunTable {
    Plain,
    /// Has radio buttons for choosing two runs to compare.
    Comparable,
}

pub fn table(runs: &[Run], kind: RunTable) -> Markup {
    html! {
        table {
            thead {
                tr {
                    th { "Run" } th { "Result" } th { "Tests" } th { "On" } th { "Labels" }
                    th { "Submitted" }
                    @if kind == RunTable::Comparable { th { "Before" } th { "After" } }
                }
            }
            tbody {
                @for (row, run) in runs.iter().enumerate() {
                    tr id={ "run-" (run.id) } {
                        (cells(run))
                        @if kind == RunTable::Comparable {
                            (radio_cell(run, "before", row == 1))
                            (radio_cell(run, "after", row == 0))
                        }
                    }
                }
            }
        }
    }
}

fn cells(run: &Run) -> Markup {
    html! {
        td.text.line {
            a href={ "/runs/" (run.id) } { (markup::title(run)) }
            " " code.muted.nowrap { (run.id.short()) }
            @if run.rerun_of.is_some() { small.muted { " rerun" } }
            @if run.resume_of.is_some() { small.muted { " resumed" } }
            @if run.rejudge_of.is_some() { small.muted { " rejudged" } }
        }
        td { (markup::outcome(run)) }
        td.text {
            @if !run.state.has_ended() {
                progress value=(run.counts.total()) max=(run.tests) {} " "
            }
            (run.tally())
            @if let Some(waiting) = &run.waiting { br; small.muted { (plain(waiting)) } }
            @if run.held.is_some() { br; small.muted { "a payment waits for a person" } }
        }
        td.text { (plain(run.place().unwrap_or_default())) }
        td.text { (markup::labels(&run.labels)) }
        td { (markup::time(run.created_at)) }
    }
}

fn radio_cell(run: &Run, side: &str, is_checked: bool) -> Markup {
    html! {
        td data-label=(side) {
            input type="radio" name=(side) value=(run.id) checked[is_checked]
                aria-label={ (side) ": " (markup::title(run)) " of " (run.created_at) };
        }
    }
}
