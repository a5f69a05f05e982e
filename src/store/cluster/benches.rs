//! Which benches are at which daemon.

use crate::{
    model::{BenchInfo, PoiId},
    store::{
        Result, Store,
        backend::sql::{SqlValue, json, sql},
        topics::Topic,
    },
};

const BENCHES_PER_STATEMENT: usize = 1_000;

impl Store {
    /// Stores this daemon's benches that have changed, and deletes those that no longer have a
    /// device here.
    pub async fn publish_benches(&self, changed: &[&BenchInfo], gone: &[&PoiId]) -> Result<()> {
        for benches in changed.chunks(BENCHES_PER_STATEMENT) {
            let rows = benches.iter().map(|bench| -> [SqlValue; 3] {
                [
                    self.fence().into(),
                    bench.poi_id.as_str().into(),
                    json(bench).into(),
                ]
            });
            let insert = rows.enumerate().fold(
                sql!("INSERT INTO benches (daemon, poi_id, info) VALUES "),
                |sql, (index, row)| sql.then(if index == 0 { "" } else { ", " }).list(row),
            );
            self.change(
                insert.then(" ON CONFLICT (daemon, poi_id) DO UPDATE SET info = excluded.info"),
                Some(Topic::Benches),
            )
            .await?;
        }
        for ids in gone.chunks(BENCHES_PER_STATEMENT) {
            let delete = sql!(
                "DELETE FROM benches WHERE daemon = $1 AND poi_id IN ",
                self.fence()
            );
            self.change(
                delete.list(ids.iter().map(|id| id.as_str())),
                Some(Topic::Benches),
            )
            .await?;
        }
        Ok(())
    }

    /// The other daemons' benches. Those of the daemon that joined last come first.
    pub async fn benches_elsewhere(&self) -> Result<Vec<BenchInfo>> {
        let query = sql!(
            "SELECT info FROM benches JOIN live_daemons ON daemon = fence WHERE daemon <> $1 ORDER BY daemon DESC",
            self.fence()
        );
        self.read(query, |row| row.json("info")).await
    }
}
