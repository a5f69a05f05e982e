//! Follows a run to its end, showing a progress bar.

pub mod args;
mod keyboard;
mod report_files;

use std::{collections::HashMap, convert::Infallible, pin::pin, time::Duration};

use futures_util::TryStreamExt;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::time::{Instant, sleep, timeout};

use super::{
    client::{Client, ClientError},
    exit::{CommandError, CommandResult, Exit},
    render::{
        output::{note, print, warn},
        verdicts,
    },
    signals::Signals,
};
use crate::{
    model::{Event, ReasonCode, Run, RunEvent, RunId, RunState, TestResult},
    text::printable,
};
use keyboard::Keyboard;

/// How long to keep reconnecting, which is enough for the daemon to restart.
const RECONNECT_WAIT: Duration = Duration::from_secs(10);
const CANCEL_WAIT: Duration = Duration::from_secs(1);
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verbosity {
    /// Prints each test's verdict on standard output.
    Verdicts,
    /// Prints only notes, such as prompts and reasons for waiting, on standard error.
    NotesOnly,
    /// Prints only why the run waits, and which bench is quarantined.
    ObstaclesOnly,
}

/// What Ctrl-C and SIGTERM do to the run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum OnSignal {
    Cancel,
    Leave,
}

/// Waits for the run to end and returns it. Calls `on_test` for each test as it ends.
pub async fn to_end(
    client: &Client,
    run: Run,
    verbosity: Verbosity,
    signals: &mut Signals,
    on_signal: OnSignal,
    on_test: impl FnMut(&TestResult),
) -> Result<Run, CommandError> {
    let bar = progress_bar(run.tests);
    to_end_with_bar(client, run, verbosity, signals, on_signal, &bar, on_test).await
}

pub fn progress_bar(tests: u32) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}")
        .expect("the template is valid");
    let bar = ProgressBar::new(tests.into())
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(500));
    bar
}

/// The bar may count the tests of several runs.
pub async fn to_end_with_bar(
    client: &Client,
    run: Run,
    verbosity: Verbosity,
    signals: &mut Signals,
    on_signal: OnSignal,
    bar: &ProgressBar,
    on_test: impl FnMut(&TestResult),
) -> Result<Run, CommandError> {
    for text in &run.warnings {
        bar.suspend(|| warn(text));
    }
    let id = run.id;
    let run = Run {
        last_event: 0,
        state: RunState::Queued,
        is_stopping: false,
        started_at: None,
        new: 0,
        waived: 0,
        not_applicable: 0,
        ..run
    };
    let progress = RunFollower {
        run,
        verbosity,
        on_test,
        bar: bar.clone(),
        under_way: HashMap::new(),
        held: None,
        has_prompted: false,
        keyboard: Keyboard::default(),
    };
    tokio::select! {
        ended = progress.follow(client) => ended,
        Err(failure) = leave_on_signal(client, id, bar, signals, on_signal) => Err(failure),
    }
}

pub fn exit_of(run: &Run) -> CommandResult {
    if run.is_acceptable() {
        return Ok(Exit::Done);
    }
    Ok(run.verdict.map_or(Exit::Inconclusive, Exit::from))
}

async fn leave_on_signal(
    client: &Client,
    run: RunId,
    bar: &ProgressBar,
    signals: &mut Signals,
    on_signal: OnSignal,
) -> Result<Infallible, CommandError> {
    signals.next().await;
    if on_signal == OnSignal::Leave {
        return Err(Exit::Inconclusive.because(format!("left run {run}; it goes on at the daemon")));
    }
    let mut cancel = pin!(client.cancel(run));
    tokio::select! {
        cancelled = &mut cancel => {
            cancelled?;
            let remark = "cancelled; waiting for the payment in flight, if any \
                (Ctrl-C again leaves at once)";
            bar.suspend(|| note(remark));
            signals.next().await;
        }
        // Some CI systems send two signals in a row, and the run must still be cancelled.
        () = signals.next() => drop(timeout(CANCEL_WAIT, cancel).await),
    }
    Err(Exit::Inconclusive.because(format!("left run {run} before its end")))
}

struct RunFollower<F> {
    /// The run's state, built from its events, since a daemon that is stopping cannot be asked for
    /// it.
    run: Run,
    verbosity: Verbosity,
    bar: ProgressBar,
    on_test: F,
    under_way: HashMap<u32, TestResult>,
    /// The number of the `payment_held` event, while a payment waits for Enter.
    held: Option<u64>,
    keyboard: Keyboard,
    /// Whether prompts are shown when payments are held. If so, they are not repeated when the
    /// payments start.
    has_prompted: bool,
}

impl<F: FnMut(&TestResult)> RunFollower<F> {
    async fn follow(mut self, client: &Client) -> Result<Run, CommandError> {
        let mut last_contact = Instant::now();
        loop {
            match self.read(client, &mut last_contact).await {
                Ok(()) if self.run.state.has_ended() => {
                    for objection in &self.run.objections {
                        self.bar
                            .suspend(|| note(format_args!("objection: {}", printable(objection))));
                    }
                    return Ok(self.run);
                }
                Ok(()) => {}
                Err(ClientError::Unreachable { .. }) if last_contact.elapsed() < RECONNECT_WAIT => {
                }
                Err(error) => {
                    return Err(
                        Exit::Daemon.because(format!("lost sight of run {}: {error}", self.run.id))
                    );
                }
            }
            sleep(RECONNECT_PAUSE).await;
        }
    }

    /// Reads until the run or the connection ends.
    async fn read(
        &mut self,
        client: &Client,
        last_contact: &mut Instant,
    ) -> Result<(), ClientError> {
        let mut events = pin!(client.events(self.run.id, self.run.last_event).await?);
        loop {
            let event = tokio::select! {
                biased;
                event = events.try_next() => event,
                entered = self.keyboard.enter(), if self.held.is_some() => {
                    self.release_held(client, entered.is_some()).await?;
                    continue;
                }
            };
            *last_contact = Instant::now();
            let Some(event) = event? else { return Ok(()) };
            self.announce(&event);
            self.apply(event);
            if self.run.state.has_ended() {
                return Ok(());
            }
        }
    }

    /// Starts the payment that is held or, if Enter can no longer be pressed, says how else to.
    async fn release_held(
        &mut self,
        client: &Client,
        was_entered: bool,
    ) -> Result<(), ClientError> {
        let held = self.held.take().map(|event| event.to_string());
        if was_entered {
            let path = ["runs", &self.run.id.to_string(), "continue"];
            client.post::<Run>(&path, &[("held", held)]).await?;
        } else {
            self.remark(
                "standard input has ended; continue on the dashboard, or with `swittest continue`",
            );
        }
        Ok(())
    }

    fn apply(&mut self, Event { seq, at, what }: Event) {
        self.run.last_event = seq;
        match what {
            RunEvent::SessionStarted | RunEvent::RunStarted { .. } => {
                self.run.started_at.get_or_insert(at);
            }
            RunEvent::PaymentHeld { .. } => {
                self.keyboard.discard_typed_lines();
                self.held = Some(seq);
            }
            RunEvent::RunContinued { .. } => self.held = None,
            RunEvent::Objection { ref message } => self.run.object(message.clone()),
            RunEvent::RunEnded {
                state,
                verdict,
                counts,
            } => {
                self.run.tests = self.run.tests.max(counts.total());
                self.run.state = state;
                self.run.verdict = Some(verdict);
                self.run.counts = counts;
                self.run.ended_at = Some(at);
            }
            _ => {}
        }
        let Some(test) = TestResult::gather(&mut self.under_way, what) else {
            return;
        };
        self.run.new += u32::from(test.is_new);
        self.run.waived += u32::from(test.waiver.is_some());
        if let Some(reason) = &test.reason
            && reason.code == ReasonCode::NotApplicable
        {
            self.run.not_applicable += 1;
        }
        (self.on_test)(&test);
        self.bar.inc(1);
        if self.verbosity == Verbosity::Verdicts {
            self.bar.suspend(|| verdicts::print_test(&test));
        }
    }

    /// Prints whatever the user needs to know about an event, other than a verdict.
    fn announce(&mut self, event: &Event) {
        match &event.what {
            RunEvent::RunWaiting { message } => self.remark(message),
            RunEvent::SessionStarted => {
                if let Some(old) = self.run.rejudge_of {
                    self.heading(&format!("on the evidence of run {old}"));
                }
            }
            RunEvent::RunQueued { .. } => {
                if let Some(old) = self.run.resume_of {
                    self.heading(&format!("resumes run {old}"));
                }
            }
            RunEvent::RunStarted { poi_id, probe } => match &self.run.pool {
                // A run on a pool starts once on each of its benches.
                Some(_) if self.run.started_at.is_some() => {}
                Some(pool) => self.heading(&format!("on pool {pool}")),
                None => {
                    self.heading(&format!("on POI {poi_id}, {}", verdicts::probe_use(*probe)));
                    self.run.probe.get_or_insert(*probe);
                }
            },
            RunEvent::BenchQuarantined { poi_id, message } => {
                self.remark(&format!("bench {poi_id} is quarantined: {message}"));
            }
            RunEvent::TestStarted { name, .. } => {
                self.bar.set_message(printable(name).into_owned());
            }
            RunEvent::PaymentHeld {
                attempt,
                poi_id,
                prompt,
            } => {
                self.has_prompted = true;
                if let Some(prompt) = prompt {
                    self.remark(&format!("      > {prompt}"));
                }
                self.remark(&format!(
                    "      With no card on POI {poi_id}, press Enter for a payment of test {}",
                    attempt.test
                ));
            }
            RunEvent::PaymentStarted {
                prompt: Some(prompt),
                ..
            } if !self.has_prompted && self.verbosity != Verbosity::ObstaclesOnly => {
                self.remark(&format!("      > {prompt}"))
            }
            _ => {}
        }
    }

    fn remark(&self, text: &str) {
        self.bar.suspend(|| note(printable(text)));
    }

    fn heading(&self, text: &str) {
        let line = format!("Run {} {}\n", self.run.id, printable(text));
        self.bar.suspend(|| match self.verbosity {
            Verbosity::Verdicts => print(line),
            Verbosity::NotesOnly => note(line),
            Verbosity::ObstaclesOnly => {}
        });
    }
}
