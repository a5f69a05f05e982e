//! The attempts of a run on one POI: its tests in order, each retried at once.

use std::collections::BTreeSet;

use super::executor::AttemptSource;
use crate::{
    engine::{Finality, TestOutcome},
    model::{AttemptId, PlannedTest, Reason},
    store::Progress,
};

pub struct Sequence<'t> {
    tests: &'t [PlannedTest],
    /// The tests that already have their results.
    carried: &'t BTreeSet<u32>,
    next: AttemptId,
}

impl<'t> Sequence<'t> {
    pub fn new(tests: &'t [PlannedTest], carried: &'t BTreeSet<u32>) -> Self {
        Self { tests, carried, next: AttemptId::first(0) }
    }
}

/// The benches are open before the first test, and any obstacle ends the run.
impl AttemptSource for Sequence<'_> {
    type End = Result<(), Reason>;

    async fn next(&mut self) -> Result<AttemptId, Self::End> {
        while self.carried.contains(&self.next.test) {
            self.next.test += 1;
        }
        if (self.next.test as usize) < self.tests.len() { Ok(self.next) } else { Err(Ok(())) }
    }

    fn test(&self, attempt: AttemptId) -> &PlannedTest {
        &self.tests[attempt.test as usize]
    }

    fn on_obstacle(&mut self, _: AttemptId, _: Progress, reason: &Reason) -> Result<(), Self::End> {
        Err(Err(reason.clone()))
    }

    fn on_verdict(&mut self, _: AttemptId, _: TestOutcome, finality: Finality) {
        match finality {
            Finality::Retried => self.next = self.next.retry(),
            Finality::Final => self.next = AttemptId::first(self.next.test + 1),
        }
    }
}
