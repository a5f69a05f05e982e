//! Following a run to its end: a progress bar, and a cancel on Ctrl-C.

use std::{collections::HashMap, convert::Infallible, pin::pin, time::Duration};

use futures_util::TryStreamExt;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tokio::time::{Instant, sleep};

use super::{
    client::{Client, ClientError},
    exit::{Exit, Failure, Outcome},
    output::{note, say, warn},
    signals::Signals,
    verdicts,
};
use crate::{
    model::{Event, Run, RunEvent, RunId, RunRequest, TestResult},
    text::printable,
};

/// Long enough to sit out a restart of the daemon.
const RECONNECT_WAIT: Duration = Duration::from_secs(10);
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Telling {
    /// Each test's verdict, on standard output.
    Verdicts,
    /// Only what a person must know meanwhile, on standard error.
    Remarks,
}

/// Submits a run, and gives it once it has ended.
pub async fn to_its_end(
    client: &Client,
    request: &RunRequest,
    telling: Telling,
    signals: &mut Signals,
) -> Result<Run, Failure> {
    let run = client.submit(request).await?;
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {elapsed} {wide_msg}")
        .expect("the template is valid");
    let bar = ProgressBar::new(run.tests.into()).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(500));
    let id = run.id;
    let progress =
        Progress { run: Run { last_event: 0, ..run }, telling, bar: bar.clone(), under_way: HashMap::new() };
    tokio::select! {
        ended = progress.follow(client) => ended,
        Err(failure) = cancel_on_signal(client, id, &bar, signals) => Err(failure),
    }
}

pub fn exit_of(run: &Run) -> Outcome {
    Ok(run.verdict.map_or(Exit::Inconclusive, Exit::from))
}

async fn cancel_on_signal(
    client: &Client,
    run: RunId,
    bar: &ProgressBar,
    signals: &mut Signals,
) -> Result<Infallible, Failure> {
    signals.next().await;
    client.cancel(run).await?;
    bar.suspend(|| {
        note("cancelled; waiting for the payment in flight, if any (Ctrl-C again leaves at once)")
    });
    signals.next().await;
    Err(Exit::Inconclusive.because(format!("left run {run} before its end")))
}

struct Progress {
    /// As the events so far have left it: a daemon that is stopping cannot be asked again.
    run: Run,
    telling: Telling,
    bar: ProgressBar,
    under_way: HashMap<u32, TestResult>,
}

impl Progress {
    async fn follow(mut self, client: &Client) -> Result<Run, Failure> {
        let mut last_contact = Instant::now();
        loop {
            match self.read(client, &mut last_contact).await {
                Ok(()) if self.run.state.has_ended() => return Ok(self.run),
                Ok(()) => {}
                Err(ClientError::Unreachable { .. }) if last_contact.elapsed() < RECONNECT_WAIT => {}
                Err(error) => {
                    return Err(Exit::Daemon.because(format!("lost sight of run {}: {error}", self.run.id)));
                }
            }
            sleep(RECONNECT_PAUSE).await;
        }
    }

    /// Reads until the run or the connection ends.
    async fn read(&mut self, client: &Client, last_contact: &mut Instant) -> Result<(), ClientError> {
        let mut events = pin!(client.events(self.run.id, self.run.last_event).await?);
        loop {
            let event = events.try_next().await;
            *last_contact = Instant::now();
            let Some(Event { seq, at, what }) = event? else { return Ok(()) };
            self.run.last_event = seq;
            match what {
                RunEvent::RunStarted { .. } => self.run.started_at = Some(at),
                RunEvent::RunEnded { state, verdict, counts } => {
                    self.run =
                        Run { state, verdict: Some(verdict), counts, ended_at: Some(at), ..self.run.clone() };
                    return Ok(());
                }
                _ => {}
            }
            self.tell(what);
        }
    }

    fn tell(&mut self, event: RunEvent) {
        let tells_verdicts = self.telling == Telling::Verdicts;
        match &event {
            RunEvent::RunQueued { warnings, .. } => {
                self.bar.suspend(|| warnings.iter().for_each(|text| warn(text)))
            }
            RunEvent::RunWaiting { message } => self.bar.suspend(|| note(printable(message))),
            RunEvent::RunStarted { poi_id, probe } => {
                let line = format!("Run {} on POI {poi_id}, {}\n", self.run.id, verdicts::probe_use(*probe));
                self.bar.suspend(|| if tells_verdicts { say(line) } else { note(line) });
            }
            RunEvent::TestStarted { name, .. } => self.bar.set_message(printable(name).into_owned()),
            RunEvent::PaymentStarted { prompt: Some(prompt), .. } => {
                self.bar.suspend(|| note(format_args!("      > {}", printable(prompt))));
            }
            _ => {}
        }
        let Some(test) = TestResult::gather(&mut self.under_way, event) else { return };
        self.bar.inc(1);
        if tells_verdicts {
            self.bar.suspend(|| verdicts::say_test(&test));
        }
    }
}
