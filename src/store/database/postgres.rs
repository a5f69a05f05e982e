//! A PostgreSQL database, which several daemons may share.

use std::{io, time::Duration};

use reqwest::Url;
use sqlx::{
    AnyConnection, AnyPool, ConnectOptions, Connection, PgPool,
    any::{AnyConnectOptions, AnyPoolOptions},
    postgres::{PgConnectOptions, PgPoolOptions},
};
use tokio::time::timeout;

use super::{error::OpenCause, migrations};

const CONNECT_WAIT: Duration = Duration::from_secs(5);
/// After this long without an answer, a connection counts as lost.
pub const ANSWER_WAIT: Duration = Duration::from_secs(60);
/// The `application_name` of a daemon's writer is this and its fencing number.
pub const WRITER_NAME: &str = "swittest writer ";

#[derive(Clone)]
pub struct PostgresServer {
    url: Url,
}

impl PostgresServer {
    pub fn new(url: &Url) -> Self {
        let mut url = url.clone();
        url.query_pairs_mut()
            .append_pair("application_name", "swittest");
        Self { url }
    }

    pub async fn migrate(&self) -> Result<(), OpenCause> {
        let mut connection = self.connect().await?;
        let encoding: String = sqlx::query_scalar("SHOW server_encoding")
            .fetch_one(&mut connection)
            .await?;
        if encoding != "UTF8" {
            return Err(OpenCause::Encoding(encoding));
        }
        migrations::run(&mut connection).await?;
        Ok(connection.close().await?)
    }

    /// Opens a connection whose commits wait for the disk, whatever the server's default is.
    pub async fn connect(&self) -> sqlx::Result<AnyConnection> {
        let mut connection = within(CONNECT_WAIT, self.any_options()?.connect()).await?;
        let wait_for_disk = sqlx::query(
            "SELECT set_config('synchronous_commit', 'on', FALSE)
             WHERE current_setting('synchronous_commit') = 'off'",
        );
        wait_for_disk.execute(&mut connection).await?;
        Ok(connection)
    }

    pub fn readers(&self, connections: u32) -> sqlx::Result<AnyPool> {
        let pool = AnyPoolOptions::new()
            .max_connections(connections)
            .acquire_timeout(CONNECT_WAIT)
            .acquire_slow_threshold(ANSWER_WAIT);
        Ok(pool.connect_lazy_with(self.any_options()?))
    }

    /// Returns three connections, to renew the lease, to listen and to notify, so that slow readers
    /// delay none of those.
    pub fn maintenance_pool(&self) -> sqlx::Result<PgPool> {
        let pool = PgPoolOptions::new()
            .max_connections(3)
            .acquire_timeout(CONNECT_WAIT)
            .acquire_slow_threshold(ANSWER_WAIT);
        Ok(pool.connect_lazy_with(self.options()?))
    }

    pub fn options(&self) -> sqlx::Result<PgConnectOptions> {
        Ok(PgConnectOptions::from_url(&self.url)?.disable_statement_logging())
    }

    fn any_options(&self) -> sqlx::Result<AnyConnectOptions> {
        sqlx::any::install_default_drivers();
        Ok(AnyConnectOptions::from_url(&self.url)?.disable_statement_logging())
    }
}

/// Fails like a lost connection if the call takes longer than the limit.
pub async fn within<T, E: From<sqlx::Error>>(
    limit: Duration,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    match timeout(limit, call).await {
        Ok(outcome) => outcome,
        Err(_) => Err(sqlx::Error::Io(io::ErrorKind::TimedOut.into()).into()),
    }
}
