//! What every part of the store shares: the connections that read, and the way to the writer.

use std::sync::Arc;

use sqlx::{AnyPool, any::AnyRow};
use tokio::sync::{oneshot, watch};
use tokio_util::task::TaskTracker;

use super::{
    database::{
        postgres::{ANSWER_WAIT, within},
        sql::{Sql, sql, text},
    },
    error::{StoreError, StoreResult},
    rows::damage::Damage,
    topics::{Followers, Topic},
    write::{
        epoch::Epoch,
        health::WriteHealth,
        journal::Journal,
        request::{Done, OnFailure, RowChange, WriteRequest},
    },
};
use crate::model::RunId;

/// A long list is read in pieces that hold about this much JSON.
pub const BYTES_PER_READ: u64 = 256 << 10;

pub struct StoreAccess {
    pub readers: AnyPool,
    /// Whether other daemons may use the database too.
    pub is_shared: bool,
    pub journal: Journal,
    pub followers: Arc<Followers>,
    pub health: WriteHealth,
    pub epoch: watch::Receiver<Epoch>,
    /// This tracks the writer's task.
    pub writer: TaskTracker,
}

impl StoreAccess {
    pub async fn fetch(&self, query: Sql) -> StoreResult<Vec<AnyRow>> {
        let mut connection = self.readers.acquire().await?;
        Ok(within(ANSWER_WAIT, query.fetch(&mut connection)).await?)
    }

    pub async fn read<T>(
        &self,
        query: Sql,
        each: impl Fn(&AnyRow) -> sqlx::Result<T>,
    ) -> StoreResult<Vec<T>> {
        let rows = self.fetch(query).await?;
        Ok(rows.iter().map(each).collect::<sqlx::Result<_>>()?)
    }

    /// The query must give at most one row.
    pub async fn read_one<T>(
        &self,
        query: Sql,
        read: impl Fn(&AnyRow) -> sqlx::Result<T>,
    ) -> StoreResult<Option<T>> {
        Ok(self.read(query, read).await?.pop())
    }

    /// Leaves out the rows that cannot be read, so that one damaged row does not hide the others.
    pub async fn read_intact<T>(
        &self,
        table: &str,
        query: Sql,
        each: impl Fn(&AnyRow) -> sqlx::Result<T>,
    ) -> StoreResult<Vec<T>> {
        let mut intact = Vec::new();
        for row in self.fetch(query).await? {
            match each(&row) {
                Ok(value) => intact.push(value),
                Err(error) => tracing::error!(table, %error, "left out a damaged row"),
            }
        }
        Ok(intact)
    }

    /// Call this after reading a run's rows. A run is marked as deleted before it loses any, so if
    /// this succeeds, what was read is whole.
    pub async fn check_not_deleted(&self, run: RunId) -> StoreResult<()> {
        let query = sql!(
            "SELECT number FROM runs WHERE id = $1 AND NOT is_deleted",
            text(run)
        );
        if self.fetch(query).await?.is_empty() {
            return Err(StoreError::Deleted(run));
        }
        Ok(())
    }

    pub fn fence(&self) -> u64 {
        self.epoch.borrow().fence
    }

    pub fn check_writable(&self) -> StoreResult<()> {
        match self.health.failure() {
            Some(cause) => Err(StoreError::Write(cause)),
            None if self.writer.is_empty() => Err(StoreError::closed()),
            None => Ok(()),
        }
    }

    /// Commits a statement, and returns the number of rows that it changed.
    pub async fn change(&self, statement: Sql, topic: Option<Topic>) -> StoreResult<u64> {
        self.apply(RowChange {
            topic,
            ..RowChange::new(vec![statement])
        })
        .await
    }

    pub async fn apply(&self, change: RowChange) -> StoreResult<u64> {
        self.submit(|done| WriteRequest::Change { change, done })
            .await
    }

    /// Sends a request to the writer, and returns its answer or the reason why it was dropped.
    pub async fn submit<T>(&self, request: impl FnOnce(Done<T>) -> WriteRequest) -> StoreResult<T> {
        let (done, answer) = oneshot::channel();
        self.journal.send(request(done)).await;
        match answer.await {
            Ok(answer) => Ok(answer?),
            Err(_) => Err(self
                .check_writable()
                .err()
                .unwrap_or_else(StoreError::closed)),
        }
    }

    /// Lists of runs and tests read no events. So a read that finds damage notes it in the rows
    /// that they do read. A store that cannot write leaves this to the next reader.
    pub async fn note_damage(&self, damage: &Damage) {
        tracing::error!("{damage}");
        if self.check_writable().is_err() {
            return;
        }
        let change = RowChange {
            topic: Some(Topic::Events(damage.run)),
            on_failure: OnFailure::GiveUp,
            ..RowChange::new(damage.statements())
        };
        if let Err(error) = self.apply(change).await {
            tracing::warn!(%error, run = %damage.run, "cannot note the damage");
        }
    }
}
