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
            table::{TextTable, cell, labels},
            trail::print_trail,
            verdicts,
        },
    },
    model::{Definition, Direction, Message, Page, Run, RunEvent, RunName, TestDetail, WaiverUse},
    text::{Unknown, join, printable},
};

#[derive(Args)]
pub struct ShowCommand {
    /// A run: its ID or the last 8 digits of that, a label as NAME=VALUE, or `last`
    run: RunName,
    /// A test's index or name
    test: Option<String>,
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
        let id = run.id.to_string();
        let test = match self.test {
            Some(test) => Some(index_of(&client, &run, &test).await?.to_string()),
            None => None,
        };
        if self.messages {
            let items = client
                .all(&["runs", &id, "messages"], &[("test", test)])
                .await?;
            if self.json {
                print_json(&Page { items, next: None })
            } else {
                print_messages(&items)
            }
        } else if let Some(index) = test {
            let test = client.get(&["runs", &id, "tests", &index], &[]).await?;
            if self.json {
                print_json(&test)
            } else {
                print_test(&test)
            }
        } else {
            let results = RunWithResults::fetch(&client, &run).await?.results;
            // Reading the results may have found damage, which changes the verdict of a run that
            // has ended.
            let run = if run.state.has_ended() {
                client.run(&RunName::Id(run.id)).await?
            } else {
                run
            };
            let run = RunWithResults { run: &run, results };
            if self.json {
                print_json(&run)
            } else {
                print_run(&run, &client.waivers(run.run.id).await?)
            }
        }
        Ok(Exit::Done)
    }
}

async fn index_of(client: &Client, run: &Run, test: &str) -> Result<u32, CommandError> {
    if let Ok(index) = test.parse() {
        return index_in_run(client, run, index).await;
    }
    let RunWithResults { results, .. } = RunWithResults::fetch(client, run).await?;
    let named: Vec<_> = results
        .iter()
        .filter(|result| result.name == test)
        .map(|result| result.index)
        .collect();
    match named[..] {
        [index] => Ok(index),
        [] => Err(Exit::Usage.because(Unknown::new(
            "test",
            test,
            results.iter().map(|result| result.name.as_str()),
        ))),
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
    match suite_indexes
        .iter()
        .zip(0..)
        .find(|(in_suite, _)| **in_suite == index as usize)
    {
        Some((_, in_run)) if in_run != index => {
            note(format_args!(
                "Test {index} of the suite is test {in_run} of this run."
            ));
            Ok(if index < run.tests { index } else { in_run })
        }
        _ => Ok(index),
    }
}

fn print_run(RunWithResults { run, results }: &RunWithResults<'_>, waivers: &[WaiverUse]) {
    run.warnings.iter().for_each(|warning| warn(warning));
    let suite = run
        .suite
        .as_ref()
        .map(|suite| format!(" of {}", printable(suite)))
        .unwrap_or_default();
    let probe = run
        .probe
        .map(|probe| format!(", {}", verdicts::probe_use(probe)))
        .unwrap_or_default();
    let labels = if run.labels.is_empty() {
        String::new()
    } else {
        format!(" ({})", labels(&run.labels))
    };
    print(format_args!(
        "Run {}{suite} on {}{probe}{labels}\n",
        run.id,
        cell(run.place())
    ));
    results.iter().for_each(verdicts::print_test);
    run.objections
        .iter()
        .for_each(|objection| print(format_args!("      objection: {}", printable(objection))));
    verdicts::print_summary(run, waivers);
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

fn print_test(
    TestDetail {
        result,
        definition,
        config,
    }: &TestDetail,
) {
    verdicts::print_heading(result);
    if let Definition::Test(test) = definition
        && let Some(description) = &test.description
    {
        print(format_args!(
            "\n{}",
            join(description.lines().map(printable), "\n")
        ));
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
        attempt.payments.iter().for_each(evidence::print_payment);
    }
    if !result.earlier_attempts.is_empty() && !result.payments.is_empty() {
        print("\nLast attempt");
    }
    result.trail.iter().for_each(print_trail);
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
    let row = |message: &Message| {
        let arrow = if message.direction == Direction::ToDevice {
            "->"
        } else {
            "<-"
        };
        let payload =
            serde_json::to_string(&message.payload).expect("a payload has only text keys");
        let note = message
            .note
            .as_ref()
            .map(|note| format!("  ({note})"))
            .unwrap_or_default();
        [
            message.at.to_string(),
            cell(message.test),
            format!("{arrow} {}", message.device.noun())
                + &if has_several_benches {
                    format!(" {}", message.poi_id)
                } else {
                    String::new()
                },
            cell(message.mid),
            cell(message.xid),
            cell(Some(payload + &note)),
        ]
    };
    print(TextTable::new(
        ["TIME", "TEST", "DEVICE", "MID", "XID", "PAYLOAD"],
        Message::in_time_order(messages).into_iter().map(row),
    ));
}
