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
    pub fn of(plan: Plan) -> Self {
        let mut outline = Self {
            carried: plan.heading.origin.carried().clone(),
            suite: plan.heading.suite,
            place: plan.place,
            options: plan.options,
            tests: 0,
            benches: BTreeSet::new(),
        };
        outline.add(&plan.tests);
        outline
    }

    /// Returns `None` for a run that was given its tests as it went.
    pub async fn read(store: &Store, run: &Run) -> Result<Option<Self>, StoreError> {
        let Some(mut outline) = store.runs.plan(run).await?.map(Self::of) else {
            return Ok(None);
        };
        if let Place::Poi(_) = outline.place {
            let mut pieces = pin!(store.planned.in_pieces(run.id, 0..run.tests));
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
        for test in tests {
            if let Place::Poi(poi) = &self.place
                && !self.carried.contains(&self.tests)
            {
                self.benches.extend(test.benches(poi));
            }
            self.tests += 1;
        }
    }
}
