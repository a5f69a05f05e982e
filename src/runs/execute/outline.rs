//! What a run keeps in memory while it is queued. Its tests stay in the store.

use std::{collections::BTreeSet, pin::pin};

use futures_util::TryStreamExt;

use crate::{
    model::{Place, Plan, PlannedTest, PoiId, Run, RunOptions},
    store::{Store, StoreError},
};

pub struct RunOutline {
    pub suite: Option<String>,
    pub place: Place,
    pub options: RunOptions,
    pub tests: u32,
    /// The tests that already have their results.
    pub carried: BTreeSet<u32>,
    /// For a run on a POI, the benches that the other tests need.
    pub benches: BTreeSet<PoiId>,
}

impl RunOutline {
    pub fn of(
        Plan {
            suite,
            place,
            options,
            tests,
            carried,
            ..
        }: Plan,
    ) -> Self {
        let mut outline = Self {
            suite,
            place,
            options,
            tests: 0,
            carried,
            benches: BTreeSet::new(),
        };
        outline.add(&tests);
        outline
    }

    /// Returns `None` for a run that was given its tests as it went.
    pub async fn read(store: &Store, run: &Run) -> Result<Option<Self>, StoreError> {
        let Some(mut outline) = store.plan(run).await?.map(Self::of) else {
            return Ok(None);
        };
        if let Place::Poi(_) = outline.place {
            let mut pieces = pin!(store.planned_tests_in_pieces(run.id, 0..run.tests));
            while let Some(tests) = pieces.try_next().await? {
                outline.add(&tests);
            }
        }
        Ok(Some(Self {
            tests: run.tests,
            ..outline
        }))
    }

    fn add(&mut self, tests: &[PlannedTest]) {
        if let Place::Poi(poi) = &self.place {
            let to_run = tests
                .iter()
                .zip(self.tests..)
                .filter(|(_, index)| !self.carried.contains(index));
            self.benches
                .extend(to_run.flat_map(|(test, _)| test.benches(poi)));
        }
        self.tests += tests.len() as u32;
    }
}
