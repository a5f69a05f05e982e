//! Reading what a run was asked to do, apart from its tests.

use std::collections::BTreeSet;

use crate::{
    model::{Place, Plan, Run, RunId, RunOptions, Waivers},
    store::{
        Damage, Result, Store, StoreError,
        backend::{
            checksum::checksum,
            row::SqlRow,
            sql::{sql, text},
        },
    },
};

/// The checksum of a run's waivers, from their JSON.
pub fn waivers_checksum(json: Option<&str>) -> u32 {
    checksum(&[json.unwrap_or_default().as_bytes()])
}

impl Store {
    /// A run's waivers, for showing them. If they are damaged, this notes that and returns none.
    pub async fn waivers(&self, run: RunId) -> Result<Waivers> {
        match self.checked_waivers(run).await {
            Err(StoreError::Damaged(damage)) => {
                self.note_damage(&damage).await;
                Ok(Waivers::default())
            }
            other => other,
        }
    }

    pub(in crate::store) async fn checked_waivers(&self, run: RunId) -> Result<Waivers> {
        let query = sql!(
            "SELECT waivers, waivers_checksum FROM runs WHERE id = $1",
            text(run)
        );
        let read = self
            .read(query, |row| Ok(intact_waivers(row)))
            .await?
            .pop()
            .ok_or(StoreError::Deleted(run))?;
        read.ok_or_else(|| {
            Damage {
                run,
                test: None,
                part: "the column `waivers`".to_owned(),
            }
            .into()
        })
    }

    /// A run's options, without its waivers. `None` for one that was given its tests as it went.
    pub async fn options(&self, run: RunId) -> Result<Option<RunOptions>> {
        let status = self.status(run).await?.ok_or(StoreError::Deleted(run))?;
        match status.damage {
            Some(damage) => Err(damage.into()),
            None => Ok(status.options),
        }
    }

    /// What a run was asked to do, without its tests. `None` for one that was given its tests as it
    /// went.
    pub async fn plan(&self, run: &Run) -> Result<Option<Plan>> {
        let place = run
            .pool
            .clone()
            .map(Place::Pool)
            .or(run.poi_id.clone().map(Place::Poi));
        let Some((options, place)) = self.options(run.id).await?.zip(place) else {
            return Ok(None);
        };
        let carried = sql!(
            "SELECT test FROM attempts WHERE run = (SELECT number FROM runs WHERE id = $1 AND carried > 0)
               AND carried_from IS NOT NULL",
            text(run.id)
        );
        Ok(Some(Plan {
            suite: run.suite.clone(),
            place,
            labels: run.labels.clone(),
            provenance: run.provenance.clone(),
            rerun_of: run.rerun_of,
            resume_of: run.resume_of,
            is_partial: run.is_partial,
            carried: BTreeSet::from_iter(self.read(carried, |row| row.number("test")).await?),
            options: RunOptions {
                waivers: self.checked_waivers(run.id).await?,
                ..options
            },
            tests: Vec::new(),
            suite_indexes: Vec::new(),
            warnings: run.warnings.clone(),
        }))
    }
}

/// A run of format 1 or 2 has no checksum.
fn intact_waivers(row: &SqlRow) -> Option<Waivers> {
    let stored: Option<i64> = row.get("waivers_checksum").ok()?;
    let computed = waivers_checksum(row.get("waivers").ok()?);
    if stored.is_some_and(|stored| stored != i64::from(computed)) {
        return None;
    }
    row.json_or_default("waivers").ok()
}
