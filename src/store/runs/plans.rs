//! Reading what a run was asked to do, apart from its tests.

use super::StoredRuns;
use crate::{
    model::{Plan, Run, RunHeading, RunId, RunOptions, RunOrigin, Waivers},
    store::{
        database::{
            columns::Columns,
            sql::{sql, text},
        },
        error::{StoreError, StoreResult},
        rows::{self, damage::Damage},
    },
};

impl StoredRuns {
    /// A run's waivers, for showing them. If they are damaged, this notes that and returns none.
    pub async fn waivers(&self, run: RunId) -> StoreResult<Waivers> {
        match self.checked_waivers(run).await {
            Err(StoreError::Damaged(damage)) => {
                self.access.note_damage(&damage).await;
                Ok(Waivers::default())
            }
            other => other,
        }
    }

    pub(in crate::store) async fn checked_waivers(&self, run: RunId) -> StoreResult<Waivers> {
        let query = sql!("SELECT waivers_checksum")
            .text_columns(&["waivers"])
            .with(" FROM runs WHERE id = ", text(run));
        let row = self
            .access
            .fetch(query)
            .await?
            .pop()
            .ok_or(StoreError::Deleted(run))?;
        let damage = || Damage {
            run,
            test: None,
            part: "the column `waivers`".to_owned(),
        };
        Ok(rows::run::waivers(&row).ok_or_else(damage)?)
    }

    /// A run's options, without its waivers. `None` for one that was given its tests as it went.
    pub async fn options(&self, run: RunId) -> StoreResult<Option<RunOptions>> {
        let status = self.status(run).await?.ok_or(StoreError::Deleted(run))?;
        match status.damage {
            Some(damage) => Err(damage.into()),
            None => Ok(status.options),
        }
    }

    /// What a run was asked to do, without its tests. `None` for one that was given its tests as it
    /// went.
    pub async fn plan(&self, run: &Run) -> StoreResult<Option<Plan>> {
        let Some(mut options) = self.options(run.id).await? else {
            return Ok(None);
        };
        let Some(place) = run.asked_of() else {
            return Ok(None);
        };
        options.waivers = self.checked_waivers(run.id).await?;
        let heading = RunHeading {
            origin: self.origin(run).await?,
            suite: run.suite.clone(),
            labels: run.labels.clone(),
            provenance: run.provenance.clone(),
            is_partial: run.is_partial,
            is_exploration: run.is_exploration,
            warnings: run.warnings.clone(),
        };
        Ok(Some(Plan {
            heading,
            place,
            options,
            tests: Vec::new(),
            suite_indexes: Vec::new(),
        }))
    }

    async fn origin(&self, run: &Run) -> StoreResult<RunOrigin> {
        let Some(old) = run.resume_of else {
            return Ok(run.rerun_of.map_or(RunOrigin::New, RunOrigin::Rerun));
        };
        let query = sql!(
            "SELECT test FROM attempts
             WHERE run = (SELECT number FROM runs WHERE id = $1) AND carried_from IS NOT NULL",
            text(run.id)
        );
        let carried: Vec<u32> = self.access.read(query, |row| row.number("test")).await?;
        Ok(RunOrigin::Resumed {
            old,
            carried: carried.into_iter().collect(),
        })
    }
}
