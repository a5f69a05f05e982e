//! Writing under a fencing number, each batch exactly once.

use std::{sync::Arc, time::Duration};

use sqlx::{Connection, PgConnection, postgres::PgConnectOptions};

use super::{epoch::NO_DAEMON, lease::WRITER, notices};
use crate::store::{
    backend::{
        error::CommitError,
        postgres::{Postgres, connect},
        sql::{SqlRow, sql},
        transaction::Transaction,
    },
    topics::Topic,
    write::{commit, commit::Committed, journal::Write, projection::Projections},
};

/// A daemon that is paused in mid-commit holds up the others' commits for no longer than this.
const LONGEST_PAUSE: &str = "5s";

pub struct FencedWriter {
    options: Arc<PgConnectOptions>,
    name: String,
    lease: Duration,
    /// Taken for each commit, and put back only after one that went well.
    connection: Option<PgConnection>,
    pub fence: u64,
    commits: u64,
    /// What a commit did, if it went through: its answer was lost.
    pub in_doubt: Option<Committed>,
}

impl FencedWriter {
    pub fn new(database: &Postgres, name: &str) -> Self {
        Self {
            options: database.readers.connect_options(),
            name: name.to_owned(),
            lease: database.lease,
            connection: None,
            fence: NO_DAEMON,
            commits: 0,
            in_doubt: None,
        }
    }

    /// Begins a term.
    pub async fn join(&mut self) -> sqlx::Result<()> {
        let mut connection = connect(&self.options).await?;
        // After a crash, the daemon's own last term need not run out. A namesake that is alive has a connection.
        let succeed = sql!(
            "UPDATE daemons SET is_gone = TRUE WHERE name = $1 AND NOT EXISTS (
                SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = $2 || fence
            )",
            self.name.as_str(),
            WRITER
        );
        succeed.on_postgres().execute(&mut connection).await?;
        let insert = sql!(
            "INSERT INTO daemons (name, expires) VALUES ($1, clock_timestamp() + $2 * interval '1 ms') RETURNING fence",
            self.name.as_str(),
            self.lease.as_millis() as u64
        );
        self.fence =
            insert.on_postgres().map(SqlRow::Postgres).fetch_one(&mut connection).await?.number("fence")?;
        (self.commits, self.in_doubt) = (0, None);
        notices::notify(self.fence, &[Topic::Work, Topic::Benches]).execute(&mut connection).await?;
        self.connection = Some(self.configure(connection).await?);
        Ok(())
    }

    /// Ends the term, so that the others need not wait for the lease.
    pub async fn leave(mut self) -> sqlx::Result<()> {
        let mut connection = self.take_connection().await?;
        sql!("UPDATE daemons SET is_gone = TRUE WHERE fence = $1", self.fence)
            .on_postgres()
            .execute(&mut connection)
            .await?;
        notices::notify(self.fence, &[Topic::Work, Topic::Benches]).execute(&mut connection).await?;
        connection.close().await
    }

    pub async fn commit(&mut self, batch: &[Write]) -> Result<Committed, CommitError> {
        let has_failed = self.connection.is_none();
        let mut connection = self.take_connection().await?;
        if !has_failed || !self.was_committed(&mut connection).await? {
            self.in_doubt = None;
            let mut transaction = Transaction::on_postgres(&mut connection).await?;
            let committed =
                commit::apply(&mut transaction, batch, self.fence, &mut Projections::new()).await?;
            // The row stays locked to the end, so nobody can give the daemon up in between.
            let count_commit =
                sql!("UPDATE daemons SET commits = commits + 1 WHERE fence = $1 AND NOT is_gone", self.fence);
            if transaction.execute(count_commit).await? == 0 {
                return Err(CommitError::Fenced);
            }
            self.in_doubt = Some(committed);
            transaction.commit().await?;
        }
        (self.commits, self.connection) = (self.commits + 1, Some(connection));
        Ok(self.in_doubt.take().expect("it was there, or has been put there"))
    }

    /// Whether a commit that failed is on disk all the same, and whether it failed for lack of a term. The lock
    /// waits for its transaction, if the server still has that.
    async fn was_committed(&self, connection: &mut PgConnection) -> Result<bool, CommitError> {
        let query =
            sql!("SELECT commits FROM daemons WHERE fence = $1 AND NOT is_gone FOR UPDATE", self.fence);
        let row = query.on_postgres().map(SqlRow::Postgres).fetch_optional(connection).await?;
        Ok(row.ok_or(CommitError::Fenced)?.number::<u64>("commits")? > self.commits)
    }

    async fn take_connection(&mut self) -> sqlx::Result<PgConnection> {
        match self.connection.take() {
            Some(connection) => Ok(connection),
            None => self.configure(connect(&self.options).await?).await,
        }
    }

    async fn configure(&self, mut connection: PgConnection) -> sqlx::Result<PgConnection> {
        let settings = sql!(
            "SELECT set_config('application_name', $1, FALSE), set_config('idle_in_transaction_session_timeout', $2, FALSE),
                set_config('default_transaction_isolation', 'read committed', FALSE)",
            format!("{WRITER}{}", self.fence),
            LONGEST_PAUSE
        );
        settings.on_postgres().execute(&mut connection).await?;
        Ok(connection)
    }
}
