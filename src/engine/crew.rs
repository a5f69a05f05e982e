//! The benches that a run holds.

use std::collections::BTreeMap;

use tokio::sync::Mutex;

use super::{Station, Tested, play};
use crate::{
    model::{Definition, PlannedTest, PoiId, Reason, Step},
    store::RunJournal,
};

/// A script's threads take turns at each station, first come first served.
#[derive(Default)]
pub struct Crew(pub(super) BTreeMap<PoiId, Mutex<Station>>);

impl Crew {
    pub fn add(&mut self, station: Station) {
        self.0.insert(station.bench.id.clone(), Mutex::new(station));
    }

    pub fn station(&mut self, id: &PoiId) -> Option<&mut Station> {
        self.0.get_mut(id).map(Mutex::get_mut)
    }

    pub fn has_paid(&mut self, step: Step) -> bool {
        self.0.values_mut().any(|station| station.get_mut().has_paid(step))
    }

    /// The crew must have the test's [`PlannedTest::benches`]. An error leaves the test without a verdict.
    pub async fn test(
        &mut self,
        poi: &PoiId,
        step: Step,
        planned: &PlannedTest,
        journal: &RunJournal,
    ) -> Result<Tested, Reason> {
        match &planned.definition {
            Definition::Case(case) => play::run(self, poi, step, planned, case, journal).await,
            _ => self.station(poi).expect("the crew has the test's bench").test(step, planned, journal).await,
        }
    }
}
