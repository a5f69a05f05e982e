//! The benches that a run holds.

use std::collections::BTreeMap;

use tokio::sync::Mutex;

use super::{BenchSession, TestOutcome, case};
use crate::{
    model::{AttemptId, Definition, PlannedTest, PoiId, Reason},
    store::RunJournal,
};

/// A script's threads take turns at each station, first come first served.
#[derive(Default)]
pub struct BenchSessions(pub(super) BTreeMap<PoiId, Mutex<BenchSession>>);

impl BenchSessions {
    pub fn add(&mut self, session: BenchSession) {
        self.0.insert(session.bench.id.clone(), Mutex::new(session));
    }

    pub fn session(&mut self, id: &PoiId) -> Option<&mut BenchSession> {
        self.0.get_mut(id).map(Mutex::get_mut)
    }

    pub fn has_paid(&mut self, attempt: AttemptId) -> bool {
        self.0.values_mut().any(|session| session.get_mut().has_paid(attempt))
    }

    /// The crew must have the test's [`PlannedTest::benches`]. An error leaves the test without a verdict.
    pub async fn test(
        &mut self,
        poi: &PoiId,
        attempt: AttemptId,
        planned: &PlannedTest,
        journal: &RunJournal,
    ) -> Result<TestOutcome, Reason> {
        match &planned.definition {
            Definition::Case(case) => case::run(self, poi, attempt, planned, case, journal).await,
            _ => {
                self.session(poi)
                    .expect("the crew has the test's bench")
                    .test(attempt, planned, journal)
                    .await
            }
        }
    }
}
