//! What has been created in a remote Switcloud and not yet removed, so that it can be removed after
//! a crash too.

use uuid::Uuid;

use super::{
    Result, Store,
    backend::sql::{sql, text},
};
use crate::{model::RunId, store::backend::row::SqlRow};

pub struct Upload {
    /// The server's URL. Only the same server is ever asked to delete the object.
    pub server: String,
    pub run: RunId,
    pub kind: String,
    pub id: Uuid,
}

impl Store {
    pub async fn note_upload(
        &self,
        Upload {
            server,
            run,
            kind,
            id,
        }: Upload,
    ) {
        let insert = "INSERT INTO uploads (id, server, run_id, kind, daemon) VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING";
        self.change(
            sql!(insert, text(id), server, text(run), kind, self.fence()),
            None,
        )
        .await
        .ok();
    }

    pub async fn forget_upload(&self, id: Uuid) {
        self.change(sql!("DELETE FROM uploads WHERE id = $1", text(id)), None)
            .await
            .ok();
    }

    /// The uploads of daemons that are gone. With `run`, only that run's, and this daemon's own are
    /// included.
    pub async fn uploads(&self, server: &str, run: Option<RunId>) -> Result<Vec<Upload>> {
        let query = sql!(
            "SELECT id, run_id, kind FROM uploads
            WHERE server = $1 AND (daemon NOT IN (SELECT fence FROM live_daemons) OR daemon = $2)",
            server,
            run.map(|_| self.fence())
        );
        let upload = |row: &SqlRow| {
            Ok(Upload {
                server: server.to_owned(),
                run: row.parsed("run_id")?,
                kind: row.get("kind")?,
                id: row.parsed("id")?,
            })
        };
        self.read_intact(
            "uploads",
            query.with_some(" AND run_id = ", run.map(text)),
            upload,
        )
        .await
    }
}
