//! The attempts of a run on one POI: its tests in order, each retried at once.

use std::sync::Arc;

use futures_util::{
    StreamExt, TryStreamExt,
    stream::{self, BoxStream},
};

use super::executor::AttemptSource;
use crate::{
    engine::{Finality, TestOutcome},
    model::{AttemptId, PlannedTest, Reason},
    store::{AttemptProgress, TestReader},
};

/// The tests to run, each with its index.
type Tests = BoxStream<'static, Result<(u32, Arc<PlannedTest>), Reason>>;

pub struct Sequence {
    tests: Tests,
    /// The attempt to make, until its test has a verdict.
    current: Option<(AttemptId, Arc<PlannedTest>)>,
}

#[derive(Debug, PartialEq)]
pub enum SequenceEnd {
    /// Every test has its verdict.
    Finished,
    Aborted(Reason),
}

impl Sequence {
    pub fn new(tests: Tests) -> Self {
        Self {
            tests,
            current: None,
        }
    }

    /// Reads each of these tests when its turn comes.
    pub fn stored(tests: TestReader, indexes: impl Iterator<Item = u32> + Send + 'static) -> Self {
        let tests = stream::unfold((tests, indexes), async |(mut tests, mut indexes)| {
            let index = indexes.next()?;
            let test = tests.get(index).await.map(|test| (index, test));
            Some((test, (tests, indexes)))
        });
        Self::new(tests.err_into().boxed())
    }
}

/// The benches are open before the first test, and any obstacle ends the run.
impl AttemptSource for Sequence {
    type End = SequenceEnd;

    async fn next(&mut self) -> Result<(AttemptId, Arc<PlannedTest>), SequenceEnd> {
        if self.current.is_none() {
            let next = self.tests.try_next().await.map_err(SequenceEnd::Aborted)?;
            self.current = next.map(|(index, test)| (AttemptId::first(index), test));
        }
        self.current.clone().ok_or(SequenceEnd::Finished)
    }

    fn on_obstacle(
        &mut self,
        _: AttemptId,
        _: AttemptProgress,
        reason: &Reason,
    ) -> Result<(), Self::End> {
        Err(SequenceEnd::Aborted(reason.clone()))
    }

    fn on_verdict(&mut self, attempt: AttemptId, _: TestOutcome, finality: Finality) {
        self.current = self
            .current
            .take()
            .filter(|_| finality == Finality::Retried)
            .map(|(_, test)| (attempt.retry(), test));
    }
}
