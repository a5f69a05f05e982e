//! `swittest show`: a run, one of its tests, or their messages.

use std::pin::pin;

use clap::Args;
use futures_util::TryStreamExt;

use crate::{
    cli::{
        client::{Client, DaemonArgs, RunWithResults},
        exit::{CommandError, CommandResult, Exit},
        render::{
            evidence,
            output::{note, print, print_json, warn},
            summary::{TestTotals, print_summary},
            table::{TextTable, cell, labels},
            trail::print_trail,
            verdicts,
        },
    },
    model::{
        Definition, Direction, Message, Page, Run, RunEvent, RunName, TestDetail, TestResult,
        WaiverUse,
    },
    text::{Unknown, code_spans, join, printable},
};

#[derive(Args)]
pub struct ShowCommand {
    /// A run: its ID or the last 8 digits of that, a label as NAME=VALUE, or `last`
    run: RunName,
    /// A test's ID, name or index
    test: Option<String>,
    /// List only the FAILs that are not waived
    #[arg(long, conflicts_with_all = ["test", "messages"])]
    failed: bool,
    /// List only the new failures
    #[arg(long, conflicts_with_all = ["test", "messages"])]
    new: bool,
    /// Show the messages to and from the devices
    #[arg(long)]
    messages: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    daemon: DaemonArgs,
}

impl ShowCommand {
    pub async fn execute(self) -> CommandResult {
        let client = self.daemon.client()?;
        let run = client.run(&self.run).await?;
        let test = match &self.test {
            Some(test) => Some(index_of(&client, &run, test).await?),
            None => None,
        };
        if self.messages {
            self.show_messages(&client, &run, test).await?;
        } else if let Some(index) = test {
            let test = client.test(run.id, index).await?;
            if self.json {
                print_json(&test);
            } else {
                print_test(&test);
            }
        } else {
            self.show_run(&client, run).await?;
        }
        Ok(Exit::Done)
    }

    async fn show_messages(
        &self,
        client: &Client,
        run: &Run,
        test: Option<u32>,
    ) -> Result<(), CommandError> {
        let path = ["runs", &run.id.to_string(), "messages"];
        let query = [("test", test.map(|index| index.to_string()))];
        let items = client.all(&path, &query).await?;
        if self.json {
            print_json(&Page { items, next: None });
        } else {
            print_messages(&items);
        }
        Ok(())
    }

    async fn show_run(&self, client: &Client, mut run: Run) -> Result<(), CommandError> {
        let mut results = RunWithResults::fetch(client, &run).await?.results;
        if self.failed {
            results.retain(|test| test.summary().is_unwaived_failure());
        } else if self.new {
            results.retain(|test| test.is_new);
        }
        // Reading the results may have found damage, which changes the verdict of a run that has
        // ended.
        if run.state.has_ended() {
            run = client.run(&RunName::Id(run.id)).await?;
        }
        if self.json {
            print_json(&RunWithResults { run: &run, results });
        } else {
            results.sort_by_key(|test| !test.is_new);
            print_run(&run, &results, &client.waivers(run.id).await?);
        }
        Ok(())
    }
}

pub async fn index_of(client: &Client, run: &Run, test: &str) -> Result<u32, CommandError> {
    if let Ok(index) = test.parse()
        && index < run.tests
    {
        return index_in_run(client, run, index).await;
    }
    let RunWithResults { results, .. } = RunWithResults::fetch(client, run).await?;
    let has_id = |result: &&TestResult| {
        let id = result.identity.id.as_ref();
        id.is_some_and(|id| id.eq_ignore_ascii_case(test))
    };
    if let Some(result) = results.iter().find(has_id) {
        return Ok(result.index);
    }
    if let Ok(index) = test.parse() {
        return index_in_run(client, run, index).await;
    }
    let named: Vec<_> = results
        .iter()
        .filter(|result| result.name == test)
        .map(|result| result.index)
        .collect();
    match named[..] {
        [index] => Ok(index),
        [] => {
            let ids = results.iter().flat_map(|result| &result.identity.id);
            let names = ids
                .chain(results.iter().map(|result| &result.name))
                .map(String::as_str);
            Err(Exit::Usage.because(Unknown::new("test", test, names)))
        }
        _ => Err(Exit::Usage.because(format!(
            "tests {} have that name; give an index",
            join(named, ", ")
        ))),
    }
}

/// Converts a number that the user gave into an index in the run. A run numbers its tests from 0
/// even if they are a selection, so a number past its end is taken as the test's index in the
/// suite.
async fn index_in_run(client: &Client, run: &Run, index: u32) -> Result<u32, CommandError> {
    let first = pin!(client.events(run.id, 0).await?).try_next().await?;
    let Some(RunEvent::RunQueued { suite_indexes, .. }) = first.map(|event| event.what) else {
        return Ok(index);
    };
    let Some(in_run) = suite_indexes
        .iter()
        .position(|in_suite| *in_suite == index as usize)
    else {
        return Ok(index);
    };
    let in_run = in_run as u32;
    if in_run != index {
        note(format_args!(
            "Test {index} of the suite is test {in_run} of this run."
        ));
    }
    Ok(if index < run.tests { index } else { in_run })
}

fn print_run(run: &Run, results: &[TestResult], waivers: &[WaiverUse]) {
    for warning in &run.warnings {
        warn(warning);
    }
    let mut heading = format!("Run {}", run.id);
    if let Some(suite) = &run.suite {
        heading += &format!(" of {}", printable(suite));
    }
    heading += &format!(" on {}", cell(run.place()));
    if let Some(probe) = run.probe {
        heading += &format!(", {}", verdicts::probe_use(probe));
    }
    if !run.labels.is_empty() {
        heading += &format!(" ({})", labels(&run.labels));
    }
    print(format_args!("{heading}\n"));
    let mut totals = TestTotals::default();
    for result in results {
        verdicts::print_test(result);
        totals.add(result);
    }
    for objection in &run.objections {
        print(format_args!("      objection: {}", printable(objection)));
    }
    print_summary(run, waivers, &totals);
    if let Some(waiting) = &run.waiting {
        print(printable(waiting));
    }
    if let Some(hold) = &run.held {
        print(format_args!(
            "test {} waits for `swittest continue`: {}",
            hold.test,
            cell(hold.prompt.as_ref())
        ));
    }
}

fn print_test(test: &TestDetail) {
    let TestDetail {
        result,
        definition,
        config,
    } = test;
    verdicts::print_heading(result);
    if let Definition::Test(test) = definition
        && let Some(description) = &test.description
    {
        print("");
        for line in description.lines() {
            let parts = code_spans(line).into_iter().flat_map(<[&str; 2]>::from);
            print(printable(&String::from_iter(parts)));
        }
    }
    for scope in config.scopes() {
        print(format_args!(
            "{}: {}",
            scope.kind(),
            printable(scope.name())
        ));
    }
    for (attempt, number) in result.earlier_attempts.iter().zip(1..) {
        print(format_args!("\nAttempt {number}"));
        for payment in &attempt.payments {
            evidence::print_payment(payment);
        }
    }
    if !result.earlier_attempts.is_empty() && !result.payments.is_empty() {
        print("\nLast attempt");
    }
    if let Some(trail) = &result.trail {
        print_trail(trail);
    }
    for payment in &result.payments {
        print("");
        evidence::print_payment(payment);
        evidence::print_logs(payment);
    }
}

fn print_messages(messages: &[Message]) {
    let has_several_benches = messages
        .iter()
        .any(|message| message.poi_id != messages[0].poi_id);
    let heads = ["TIME", "TEST", "DEVICE", "MID", "XID", "PAYLOAD"];
    let rows = Message::in_time_order(messages)
        .into_iter()
        .map(|message| message_row(message, has_several_benches));
    print(TextTable::new(heads, rows));
}

fn message_row(message: &Message, names_bench: bool) -> [String; 6] {
    let arrow = if message.direction == Direction::ToDevice {
        "->"
    } else {
        "<-"
    };
    let mut device = format!("{arrow} {}", message.device.noun());
    if names_bench {
        device += &format!(" {}", message.poi_id);
    }
    let mut payload =
        serde_json::to_string(&message.payload).expect("a payload has only text keys");
    if let Some(note) = &message.note {
        payload += &format!("  ({note})");
    }
    [
        message.at.to_string(),
        cell(message.test),
        device,
        cell(message.mid),
        cell(message.xid),
        cell(Some(payload)),
    ]
}
