//! What has been created in a remote Switcloud and not yet removed, so that a crash leaves nothing there for good.

use sqlx::{Row, SqliteConnection};
use tokio::sync::oneshot;
use uuid::Uuid;

use super::{
    Store, StoreError,
    journal::Write,
    rows::{self, text},
};
use crate::model::RunId;

pub struct Upload {
    /// Its URL. Only the same server is ever asked to delete the object.
    pub server: String,
    pub run: RunId,
    pub kind: String,
    pub id: Uuid,
}

/// A change to rows that belong to no run's record.
pub enum Change {
    NoteUpload(Upload),
    ForgetUpload(Uuid),
}

impl Change {
    pub(super) async fn apply(&self, connection: &mut SqliteConnection) -> sqlx::Result<()> {
        let query = match self {
            Self::NoteUpload(Upload { server, run, kind, id }) => {
                let insert = sqlx::query(
                    "INSERT INTO uploads (id, server, run_id, kind) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
                );
                insert.bind(text(id)).bind(server).bind(text(run)).bind(kind)
            }
            Self::ForgetUpload(id) => sqlx::query("DELETE FROM uploads WHERE id = $1").bind(text(id)),
        };
        query.execute(connection).await.map(drop)
    }
}

impl Store {
    pub async fn note_upload(&self, upload: Upload) {
        self.change(Change::NoteUpload(upload)).await;
    }

    pub async fn forget_upload(&self, id: Uuid) {
        self.change(Change::ForgetUpload(id)).await;
    }

    /// Returns when the change is on disk, or the store has closed.
    pub(super) async fn change(&self, change: Change) {
        let (done, committed) = oneshot::channel();
        self.journal.send(Write::Change { change, done }).await;
        committed.await.ok();
    }

    /// Those of one run, or of all.
    pub async fn uploads(&self, server: &str, run: Option<RunId>) -> Result<Vec<Upload>, StoreError> {
        let query = sqlx::query(
            "SELECT id, run_id, kind FROM uploads WHERE server = $1 AND ($2 IS NULL OR run_id = $2)",
        );
        let upload = |row| {
            Ok(Upload {
                server: server.to_owned(),
                run: rows::parsed(&row, "run_id")?,
                kind: row.try_get("kind")?,
                id: rows::parsed(&row, "id")?,
            })
        };
        Ok(query.bind(server).bind(run.map(text)).try_map(upload).fetch_all(&self.readers).await?)
    }
}
