//! Runs each batch of an exploration's tests as one run, under one progress bar.

use std::collections::BTreeMap;

use indicatif::ProgressBar;

use crate::{
    cli::{
        client::{Client, ClientError},
        exit::{CommandError, Exit},
        follow::{self, OnSignal, Verbosity},
        signals::Signals,
    },
    explore::was_prevented,
    model::{ProblemCode, Run, RunRequest, RunState, Test, TestDetail, TestResult},
    text::printable,
};

pub struct BatchRunner<'a> {
    client: &'a Client,
    /// It has everything but the tests.
    request: RunRequest,
    signals: Signals,
    bar: ProgressBar,
}

type BatchResults = BTreeMap<usize, TestResult>;

impl<'a> BatchRunner<'a> {
    pub fn new(
        client: &'a Client,
        request: RunRequest,
        payments: u32,
    ) -> Result<Self, CommandError> {
        Ok(Self {
            client,
            request,
            signals: Signals::catch()?,
            bar: follow::progress_bar(payments),
        })
    }

    pub async fn run_alone(&mut self, test: Test) -> Result<TestDetail, CommandError> {
        let run = self.follow(vec![test], &mut BatchResults::new()).await?;
        Ok(self.client.test(run.id, 0).await?)
    }

    /// Returns the results that there are, even if an error says that the search cannot go on.
    pub async fn run(&mut self, tests: Vec<Test>) -> (BatchResults, Result<(), CommandError>) {
        let mut results = BatchResults::new();
        let ended = self.follow(tests, &mut results).await;
        (results, ended.map(drop))
    }

    /// Keeps the progress bar out of what `print` prints.
    pub fn show(&self, print: impl FnOnce()) {
        self.bar.suspend(print);
    }

    async fn follow(
        &mut self,
        tests: Vec<Test>,
        results: &mut BatchResults,
    ) -> Result<Run, CommandError> {
        self.request.tests = Some(tests);
        let run = self.client.submit(&self.request).await.map_err(as_usage)?;
        let run = follow::to_end_with_bar(
            self.client,
            run,
            Verbosity::ObstaclesOnly,
            &mut self.signals,
            OnSignal::Cancel,
            &self.bar,
            |test| _ = results.insert(test.index as usize, test.clone()),
        )
        .await?;
        let prevented = results.values().find(|result| was_prevented(result));
        let why = match prevented.and_then(|result| result.reason.as_ref()) {
            Some(reason) => printable(&reason.message).into_owned(),
            None if run.state != RunState::Finished => format!("run {} is {}", run.id, run.state),
            None => return Ok(run),
        };
        Err(Exit::Inconclusive.because(format!("the search was cut short: {why}")))
    }
}

/// The user has named a card or a configuration that the daemon does not have.
fn as_usage(error: ClientError) -> CommandError {
    match &error {
        ClientError::Refused(problem) if problem.code == ProblemCode::InvalidRequest => {
            Exit::Usage.because(error)
        }
        _ => error.into(),
    }
}
