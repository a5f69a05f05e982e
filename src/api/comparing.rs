//! Compares two runs test by test.

use std::pin::pin;

use futures_util::TryStreamExt;
use tokio::task::spawn_blocking;

use super::Api;
use crate::{
    model::{Counterparts, Problem, Run, RunDiff, TestResult},
    report::{self, Fingerprint},
};

impl Api {
    pub async fn diff(&self, before: Run, after: Run) -> Result<RunDiff, Problem> {
        // Only fingerprints stay in memory. A test of the first run is read again if it has
        // changed.
        let mut earlier = Counterparts::default();
        let mut pages = pin!(self.store.results.all(&before));
        while let Some(tests) = pages.try_next().await? {
            for (fingerprint, test) in with_fingerprints(tests).await? {
                earlier.add(test.name, test.identity.id, (test.index, fingerprint));
            }
        }

        let mut changes = Vec::new();
        let mut pages = pin!(self.store.results.all(&after));
        while let Some(tests) = pages.try_next().await? {
            for (fingerprint, test) in with_fingerprints(tests).await? {
                let old = match earlier.take(&test.name, test.identity.id.as_deref()) {
                    Some((_, old)) if old.is_unchanged_in(&fingerprint) => continue,
                    Some((index, _)) => self.result_at(&before, index).await?,
                    None => None,
                };
                let change = spawn_blocking(move || report::change(old.as_ref(), Some(&test)));
                changes.extend(change.await?);
            }
        }
        let unchanged = after.tests - changes.len() as u32;

        for (index, _) in earlier.rest() {
            let removed = self.result_at(&before, index).await?;
            changes.extend(report::change(removed.as_ref(), None));
        }
        Ok(RunDiff {
            before,
            after,
            changes,
            unchanged,
        })
    }

    async fn result_at(&self, run: &Run, index: u32) -> Result<Option<TestResult>, Problem> {
        Ok(self.store.results.read(run, index..index + 1).await?.pop())
    }
}

async fn with_fingerprints(
    tests: Vec<TestResult>,
) -> Result<Vec<(Fingerprint, TestResult)>, Problem> {
    let with_fingerprint = |test| (Fingerprint::of(&test), test);
    let all = spawn_blocking(move || tests.into_iter().map(with_fingerprint).collect());
    Ok(all.await?)
}
