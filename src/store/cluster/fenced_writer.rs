//! The writer for PostgreSQL. It writes under a fencing number, and stores each batch exactly once.

use std::{sync::Arc, time::Duration};

use sqlx::{Connection, PgConnection, postgres::PgConnectOptions};

use super::{epoch::NO_DAEMON, lease::WRITER, notices};
use crate::store::{
    Subscribers,
    backend::{
        error::{CommitError, DatabaseResult},
        postgres::{Postgres, connect, fetch},
        row::SqlRow,
        sql::sql,
        transaction::Transaction,
    },
    topics::Topic,
    write::{commit, commit::Committed, journal::Write, projection::Projections},
};

/// A daemon that is paused in mid-commit holds up the others' commits for no longer than this.
const LONGEST_PAUSE: &str = "5s";

/// A longer wait for a lock counts as a store that cannot write.
const LOCK_WAIT: &str = "8s";

pub struct FencedWriter {
    options: Arc<PgConnectOptions>,
    name: String,
    lease: Duration,
    /// This is taken for each commit, and put back only if the commit succeeds.
    connection: Option<PgConnection>,
    pub fence: u64,
    commits: u64,
    /// The result of a commit whose answer from the server was lost. It counts only if the commit
    /// succeeded.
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

    /// Begins an epoch.
    pub async fn join(&mut self) -> DatabaseResult<()> {
        let mut connection = connect(&self.options).await?;
        // After a crash, the daemon need not wait for its own last lease to run out. A living
        // daemon of the same name has a connection, and is left alone.
        let replace_own = sql!(
            "UPDATE daemons SET is_gone = TRUE WHERE name = $1 AND NOT EXISTS (
                SELECT FROM pg_stat_activity WHERE datname = current_database() AND application_name = $2 || fence
            )",
            self.name.as_str(),
            WRITER
        );
        replace_own.on_postgres().execute(&mut connection).await?;
        let insert = sql!(
            "INSERT INTO daemons (name, expires) VALUES ($1, clock_timestamp() + $2 * interval '1 ms') RETURNING fence",
            self.name.as_str(),
            self.lease.as_millis() as u64
        );
        self.fence = insert
            .on_postgres()
            .map(SqlRow::Postgres)
            .fetch_one(&mut connection)
            .await?
            .number("fence")?;
        (self.commits, self.in_doubt) = (0, None);
        notices::notify(self.fence, &[Topic::Work, Topic::Benches])
            .execute(&mut connection)
            .await?;
        self.connection = Some(self.configure(connection).await?);
        Ok(())
    }

    /// Ends the epoch, so that the other daemons need not wait for the lease to run out.
    pub async fn leave(mut self) -> DatabaseResult<()> {
        let mut connection = self.take_connection().await?;
        sql!(
            "UPDATE daemons SET is_gone = TRUE WHERE fence = $1",
            self.fence
        )
        .on_postgres()
        .execute(&mut connection)
        .await?;
        notices::notify(self.fence, &[Topic::Work, Topic::Benches])
            .execute(&mut connection)
            .await?;
        Ok(connection.close().await?)
    }

    pub async fn commit(
        &mut self,
        batch: &[Write],
        subscribers: &Subscribers,
    ) -> Result<Committed, CommitError> {
        let has_failed = self.connection.is_none();
        let mut connection = self.take_connection().await?;
        if !has_failed || !self.was_committed(&mut connection).await? {
            self.in_doubt = None;
            let mut transaction = Transaction::Postgres(&mut connection).begin().await?;
            let committed = commit::apply(
                &mut transaction,
                batch,
                subscribers,
                self.fence,
                &mut Projections::new(),
            )
            .await?;
            // The row stays locked until the commit, so nobody can declare the daemon gone in
            // between.
            let count_commit = sql!(
                "UPDATE daemons SET commits = commits + 1 WHERE fence = $1 AND NOT is_gone",
                self.fence
            );
            if transaction.execute(count_commit).await? == 0 {
                return Err(CommitError::Fenced);
            }
            self.in_doubt = Some(committed);
            transaction.commit().await?;
        }
        (self.commits, self.connection) = (self.commits + 1, Some(connection));
        Ok(self
            .in_doubt
            .take()
            .expect("it was there, or has been put there"))
    }

    /// Whether a commit that reported an error is on disk all the same. It is an error if the epoch
    /// is over. The row lock waits for that commit's transaction, if the server still has it open.
    async fn was_committed(&self, connection: &mut PgConnection) -> Result<bool, CommitError> {
        let query = sql!(
            "SELECT commits FROM daemons WHERE fence = $1 AND NOT is_gone FOR UPDATE",
            self.fence
        );
        let row = fetch(connection, query).await?.pop();
        Ok(row.ok_or(CommitError::Fenced)?.number::<u64>("commits")? > self.commits)
    }

    async fn take_connection(&mut self) -> DatabaseResult<PgConnection> {
        match self.connection.take() {
            Some(connection) => Ok(connection),
            None => self.configure(connect(&self.options).await?).await,
        }
    }

    async fn configure(&self, mut connection: PgConnection) -> DatabaseResult<PgConnection> {
        let settings = sql!(
            "SELECT set_config('application_name', $1, FALSE), set_config('idle_in_transaction_session_timeout', $2, FALSE),
                set_config('lock_timeout', $3, FALSE), set_config('default_transaction_isolation', 'read committed', FALSE)",
            format!("{WRITER}{}", self.fence),
            LONGEST_PAUSE, LOCK_WAIT );
        settings.on_postgres().execute(&mut connection).await?;
        Ok(connection)
    }
}
