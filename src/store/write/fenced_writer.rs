//! The writer for PostgreSQL. It writes under a fencing number, and stores each batch exactly once.

use std::time::Duration;

use sqlx::{AnyConnection, Connection};

use super::{
    commit::{self, CommitError, Committed},
    epoch::NO_DAEMON,
    notice::Subscribers,
    projection::Projections,
    request::WriteRequest,
};
use crate::store::{
    database::{
        postgres::{PostgresServer, WRITER_NAME},
        sql::{json, sql},
    },
    topics::{Announcement, CHANNEL, Topic},
};

/// A daemon that is paused in mid-commit holds up the others' commits for no longer than this.
const LONGEST_PAUSE: &str = "5s";
/// A longer wait for a lock counts as a store that cannot write.
const LOCK_WAIT: &str = "8s";

pub struct FencedWriter {
    server: PostgresServer,
    name: String,
    lease: Duration,
    /// This is taken for each commit, and put back only if the commit succeeds.
    connection: Option<AnyConnection>,
    pub fence: u64,
    commits: i64,
    /// The result of a commit whose answer was lost. It counts only if the commit succeeded.
    in_doubt: Option<Committed>,
}

impl FencedWriter {
    pub fn new(server: PostgresServer, name: &str, lease: Duration) -> Self {
        Self {
            server,
            name: name.to_owned(),
            lease,
            connection: None,
            fence: NO_DAEMON,
            commits: 0,
            in_doubt: None,
        }
    }

    pub fn is_in_doubt(&self) -> bool {
        self.in_doubt.is_some()
    }

    /// Begins an epoch.
    pub async fn join(&mut self) -> sqlx::Result<()> {
        let mut connection = self.server.connect().await?;
        // After a crash, the daemon need not wait for its own last lease to run out. A living
        // daemon of the same name has a connection, and is left alone.
        let replace_own = sql!(
            "UPDATE daemons SET is_gone = TRUE WHERE name = $1 AND NOT EXISTS (
                SELECT FROM pg_stat_activity
                WHERE datname = current_database() AND application_name = $2 || fence)",
            self.name.as_str(),
            WRITER_NAME
        );
        replace_own.execute(&mut connection).await?;
        let insert = sqlx::query_scalar(
            "INSERT INTO daemons (name, expires)
             VALUES ($1, clock_timestamp() + $2 * interval '1 ms') RETURNING fence",
        );
        let insert = insert.bind(&self.name).bind(self.lease.as_millis() as i64);
        let fence: i64 = insert.fetch_one(&mut connection).await?;
        self.fence = fence.cast_unsigned();
        self.commits = 0;
        self.in_doubt = None;
        self.tell_other_daemons(&mut connection).await?;
        self.configure(&mut connection).await?;
        self.connection = Some(connection);
        Ok(())
    }

    /// Ends the epoch, so that the other daemons need not wait for the lease to run out.
    pub async fn leave(mut self) -> sqlx::Result<()> {
        let mut connection = self.take_connection().await?;
        let mark_gone = sql!(
            "UPDATE daemons SET is_gone = TRUE WHERE fence = $1",
            self.fence
        );
        mark_gone.execute(&mut connection).await?;
        self.tell_other_daemons(&mut connection).await?;
        connection.close().await
    }

    pub async fn commit(
        &mut self,
        batch: &[WriteRequest],
        subscribers: &Subscribers,
    ) -> Result<Committed, CommitError> {
        let has_failed = self.connection.is_none();
        let mut connection = self.take_connection().await?;
        if !has_failed || !self.was_committed(&mut connection).await? {
            self.in_doubt = None;
            let mut transaction = connection.begin().await?;
            // Another daemon may have changed any run.
            let known = &mut Projections::new();
            let committed =
                commit::apply(&mut transaction, batch, subscribers, self.fence, known).await?;
            // The row stays locked until the commit, so nobody can declare the daemon gone in
            // between.
            let count_commit = sql!(
                "UPDATE daemons SET commits = commits + 1 WHERE fence = $1 AND NOT is_gone",
                self.fence
            );
            if count_commit.execute(&mut transaction).await? == 0 {
                return Err(CommitError::Fenced);
            }
            self.in_doubt = Some(committed);
            transaction.commit().await?;
        }
        self.commits += 1;
        self.connection = Some(connection);
        Ok(self.in_doubt.take().expect("each commit puts it there"))
    }

    /// Whether a commit that reported an error is on disk all the same. It is an error if the epoch
    /// is over. The row lock waits for that commit's transaction, if the server still has it open.
    async fn was_committed(&mut self, connection: &mut AnyConnection) -> Result<bool, CommitError> {
        let query = sqlx::query_scalar(
            "SELECT commits FROM daemons WHERE fence = $1 AND NOT is_gone FOR UPDATE",
        );
        let query = query.bind(self.fence.cast_signed());
        let commits: Option<i64> = query.fetch_optional(connection).await?;
        Ok(commits.ok_or(CommitError::Fenced)? > self.commits)
    }

    async fn take_connection(&mut self) -> sqlx::Result<AnyConnection> {
        if let Some(connection) = self.connection.take() {
            return Ok(connection);
        }
        let mut connection = self.server.connect().await?;
        self.configure(&mut connection).await?;
        Ok(connection)
    }

    async fn configure(&mut self, connection: &mut AnyConnection) -> sqlx::Result<()> {
        let settings = sql!(
            "SELECT set_config('application_name', $1, FALSE),
                set_config('idle_in_transaction_session_timeout', $2, FALSE),
                set_config('lock_timeout', $3, FALSE),
                set_config('default_transaction_isolation', 'read committed', FALSE)",
            format!("{WRITER_NAME}{}", self.fence),
            LONGEST_PAUSE,
            LOCK_WAIT
        );
        settings.execute(connection).await?;
        Ok(())
    }

    async fn tell_other_daemons(&mut self, connection: &mut AnyConnection) -> sqlx::Result<()> {
        let announcement = Announcement {
            from: self.fence,
            topics: vec![Topic::Work, Topic::Benches],
        };
        let notify = sql!("SELECT pg_notify($1, $2)", CHANNEL, json(&announcement));
        notify.execute(connection).await?;
        Ok(())
    }
}
