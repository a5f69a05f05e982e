//! Describes the benches and their pools, and quarantines a bench.

use std::collections::BTreeMap;

use super::Api;
use crate::{
    lab::Pool,
    model::{BenchInfo, PoiId, PoolInfo, Problem, ProblemCode, Timestamp},
    store::QuarantineRecord,
    text::excerpt,
};

impl Api {
    pub fn bench(&self, id: &PoiId) -> Result<BenchInfo, Problem> {
        let unknown =
            || ProblemCode::NotFound.because(format!("no device has connected as POI {id}"));
        Ok(self.lab.bench(id).ok_or_else(unknown)?.info())
    }

    /// Quarantines a bench for this reason, or releases it if the reason is `None`.
    pub async fn set_quarantine(
        &self,
        id: &PoiId,
        reason: Option<&str>,
    ) -> Result<BenchInfo, Problem> {
        self.bench(id)?;
        let reason = reason.map(|reason| excerpt(reason, 500).into_owned());
        let record = QuarantineRecord {
            since: Timestamp::now(),
            reason,
        };
        self.store.quarantines.set(id, &record).await?;
        self.lab.known_bench(id).set_quarantine(record.quarantine());
        self.bench(id)
    }

    pub fn pools(&self) -> Vec<PoolInfo> {
        self.lab
            .pools
            .iter()
            .map(|(name, pool)| self.pool_info(name, pool))
            .collect()
    }

    fn pool_info(&self, name: &str, pool: &Pool) -> PoolInfo {
        let mut benches = BTreeMap::new();
        for bench in self.lab.members(name) {
            *benches.entry(bench.state()).or_default() += 1;
        }
        PoolInfo {
            name: name.to_owned(),
            poi_ids: pool.poi_ids.iter().cloned().collect(),
            labels: pool.labels.clone(),
            ics: pool.ics.clone(),
            benches,
        }
    }
}
