//! What has been created in a remote Switcloud and not yet removed, so that it can be removed after
//! a crash too.

use std::sync::Arc;

use sqlx::any::AnyRow;
use uuid::Uuid;

use super::{
    access::StoreAccess,
    database::{
        columns::Columns,
        sql::{sql, text},
    },
    error::StoreResult,
};
use crate::model::RunId;

pub struct Upload {
    /// The server's URL. Only the same server is ever asked to delete the object.
    pub server: String,
    pub run: RunId,
    pub kind: String,
    pub id: Uuid,
}

#[derive(Clone)]
pub struct Uploads {
    access: Arc<StoreAccess>,
}

impl Uploads {
    pub(super) fn new(access: Arc<StoreAccess>) -> Self {
        Self { access }
    }

    pub async fn note(&self, upload: Upload) {
        let insert = sql!(
            "INSERT INTO uploads (id, server, run_id, kind, daemon) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT DO NOTHING",
            text(upload.id),
            upload.server,
            text(upload.run),
            upload.kind,
            self.access.fence()
        );
        self.access.change(insert, None).await.ok();
    }

    pub async fn forget(&self, id: Uuid) {
        let delete = sql!("DELETE FROM uploads WHERE id = $1", text(id));
        self.access.change(delete, None).await.ok();
    }

    /// The uploads of daemons that are gone. With `run`, only that run's, and this daemon's own are
    /// included.
    pub async fn list(&self, server: &str, run: Option<RunId>) -> StoreResult<Vec<Upload>> {
        let own_daemon = run.map(|_| self.access.fence());
        let query = sql!("SELECT server", server, own_daemon)
            .text_columns(&["id", "run_id", "kind"])
            .then(" FROM uploads WHERE server = $1")
            .then(" AND (daemon NOT IN (SELECT fence FROM live_daemons) OR daemon = $2)")
            .with_some(" AND run_id = ", run.map(text));
        self.access.read_intact("uploads", query, upload).await
    }
}

fn upload(row: &AnyRow) -> sqlx::Result<Upload> {
    Ok(Upload {
        server: row.string("server")?,
        run: row.parsed("run_id")?,
        kind: row.string("kind")?,
        id: row.parsed("id")?,
    })
}
