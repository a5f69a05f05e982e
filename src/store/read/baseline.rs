//! Finding the run to compare another with.

use std::collections::HashSet;

use super::runs::RunFilter;
use crate::{
    model::{Run, RunId},
    store::{
        Result, Store,
        backend::sql::{sql, text},
    },
};

/// How many earlier runs of the suite are looked at.
const CANDIDATES: usize = 100;

impl Store {
    /// For a rerun or a rejudging, this is the run that it was made from. For another, it is the
    /// latest earlier run of the same tests or, if there is none, the one whose tests are most
    /// alike.
    pub async fn baseline(&self, run: &Run) -> Result<Option<RunId>> {
        if let Some(parent) = run.rerun_of.or(run.rejudge_of) {
            return Ok(Some(parent));
        }
        let same_suite = RunFilter {
            suite: run.suite.clone(),
            ..RunFilter::default()
        };
        let (mut resumed, mut best) = (HashSet::<RunId>::from_iter(run.resume_of), (0.0, None));
        for other in self.runs(same_suite, Some(run.id), CANDIDATES).await?.items {
            if resumed.contains(&other.id) {
                resumed.extend(other.resume_of);
                continue;
            }
            let has_results = other.state.has_ended()
                && other.rejudge_of.is_none()
                && other.counts.pass + other.counts.fail > 0;
            let likeness = |shared: u32| f64::from(shared) / f64::from(run.tests.max(other.tests));
            if has_results && likeness(run.tests.min(other.tests)) > best.0 {
                let found = likeness(self.shared_tests(run.id, other.id).await?);
                best = if found > best.0 {
                    (found, Some(other.id))
                } else {
                    best
                };
            }
        }
        Ok(best.1)
    }

    /// How many tests of one run the other has too, by ID or by name.
    async fn shared_tests(&self, one: RunId, other: RunId) -> Result<u32> {
        let query = sql!(
            "SELECT count(*) AS shared FROM tests AS own, runs AS other
             WHERE own.run = (SELECT number FROM runs WHERE id = $1) AND other.id = $2 AND (
                EXISTS (SELECT 1 FROM tests WHERE test_id = own.test_id AND run = other.number) OR
                EXISTS (SELECT 1 FROM tests WHERE name = own.name AND substr(name, 1, 200) = substr(own.name, 1, 200)
                                              AND run = other.number))",
            text(one), text(other)
        );
        Ok(self
            .read(query, |row| row.number("shared"))
            .await?
            .pop()
            .unwrap_or_default())
    }
}
