//! A run's page: its progress, what can be done with it, and its tests.

use axum::{extract::State, response::Response};
use maud::{Markup, html};
use uuid::Uuid;

use super::{layout::PageResult, login::Viewer, test_list, test_list::TestFilter};
use crate::{
    api::{ApiQuery, ApiState, ReportQuery},
    model::{PoiId, Run, RunId, Secrets},
    report::{
        ReportFormat,
        markup::{self, plain},
    },
    runs::RerunChoices,
};

pub async fn page(
    State(api): ApiState,
    viewer: Viewer,
    run: Run,
    ApiQuery(filter): ApiQuery<TestFilter>,
) -> PageResult {
    let here = format!("/runs/{}", run.id);
    let has_ended = run.state.has_ended();
    let mut waivers = Vec::new();
    let mut choices = None;
    let mut prompts = Vec::new();
    if has_ended {
        waivers = api.waiver_uses(&run).await?;
        choices = api.runs.rerun_choices(&run).await?;
    } else {
        prompts = api.store.results.open_prompts(run.id).await?;
    }
    let reports = [
        (ReportFormat::Html, "HTML report"),
        (ReportFormat::Junit, "JUnit"),
        (ReportFormat::Json, "JSON"),
        (ReportFormat::Trace, "Requirements"),
    ];
    let content = html! {
        // This is outside the live part, so that its ID is the same for both clicks of a double
        // click.
        @if viewer.may_act {
            form #again method="post" action=(here) {
                input type="hidden" name="form_id" value=(Uuid::new_v4());
            }
        }
        div #run data-live[!has_ended] {
            h1 { (markup::title(&run)) " " (markup::outcome(&run)) }
            // Nothing above Cancel changes its height, and no other button takes its place when the
            // run ends.
            @if !has_ended {
                form #progress .row method="post" action=(here) {
                    @if viewer.may_act {
                        button #cancel name="cancel" value="true" disabled[run.is_stopping] {
                            "Cancel"
                        }
                    }
                    progress.wide value=(run.counts.total()) max=(run.tests) {}
                    span { (run.counts.total()) " of " (run.tests) }
                }
            }
            (what_it_waits_for(&run, &prompts, &viewer))
            (markup::summary(&run, &waivers, run_link))
            p #links .row {
                a href={ "/compare?after=" (run.id) } { "Compare with the run before" }
                @for (format, name) in reports {
                    a href={ (here) "/report?format=" (format) } download { (name) }
                }
                a href={ (here) "/export" } download { "Archive" }
            }
            @if let Some(choices) = choices.filter(|_| viewer.may_act) { (rerun_buttons(&choices)) }
            (test_list::render(&api, &run, &filter).await?)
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
    api.report(&run, query).await
}

pub async fn export(State(api): ApiState, _: Viewer, run: Run) -> PageResult<Response> {
    api.export(&run, Secrets::Withheld).await
}

fn run_link(id: RunId) -> Markup {
    html!(a href={ "/runs/" (id) } { code { (id) } })
}

fn what_it_waits_for(run: &Run, prompts: &[(u32, PoiId, String)], viewer: &Viewer) -> Markup {
    html! {
        @if run.is_stopping {
            p #stopping .notice {
                "No further payment starts. The run ends when those in flight have ended."
            }
        }
        @if let Some(waiting) = &run.waiting {
            p #waiting .notice { b { "Waiting: " } (plain(waiting)) }
        }
        @for (test, poi_id, prompt) in prompts {
            section.panel.prompt {
                h2 { (plain(prompt)) }
                p { "POI " (poi_id) " has a payment of test " (test) " open." }
            }
        }
        @if let Some(hold) = &run.held {
            form.panel id={ "hold-" (hold.event) } method="post" action={ "/runs/" (run.id) } {
                h2 { "Test " (hold.test) " waits for you" }
                @if let Some(prompt) = &hold.prompt { p { b { (plain(prompt)) } } }
                p { "See that no card is on POI " (hold.poi_id) "." }
                @if viewer.may_act {
                    button #continue .primary name="held" value=(hold.event) autofocus {
                        "Start the payment"
                    }
                }
            }
        }
    }
}

fn rerun_buttons(choices: &RerunChoices) -> Markup {
    html! {
        p #choices .row {
            @if choices.has_unfinished {
                button #resume .primary form="again" name="resume" value="true"
                    title="Keeps every PASS and FAIL, and runs the rest" {
                    "Resume"
                }
            }
            button #rerun form="again" { "Run again" }
            @if choices.has_failed {
                button form="again" name="only" value="failed" { "Run the failed again" }
            }
            @if choices.has_unfinished {
                button form="again" name="only" value="unfinished" { "Run the unfinished again" }
            }
            label.check {
                input type="checkbox" form="again" name="fail_fast" value="true"
                    checked[choices.fail_fast];
                "Stop at the first FAIL"
            }
        }
    }
}
