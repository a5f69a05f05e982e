//! A PostgreSQL database, which several daemons may share.

use std::{io, time::Duration};

use futures_util::{TryFutureExt, TryStreamExt};
use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, PgConnection, PgExecutor, PgPool,
    migrate::MigrateError,
    postgres::{PgConnectOptions, PgPoolOptions},
};
use tokio::time::timeout;

use super::{
    error::{DatabaseError, DatabaseResult, OpenCause},
    migrations,
    row::{Rows, SqlRow},
    sql::{Sql, SqlValue},
};
use crate::{store::READERS, text::join};

const CONNECT_WAIT: Duration = Duration::from_secs(5);
/// After this long without an answer, a connection counts as lost.
const ANSWER_WAIT: Duration = Duration::from_secs(60);
/// Statements are kept small, because the server counts a transaction as idle while a statement is
/// still arriving.
const BYTES_PER_STATEMENT: usize = 256 << 10;

#[derive(Clone)]
pub struct Postgres {
    pub readers: PgPool,
    /// Three connections, to renew the lease, to listen and to notify, so that slow readers delay
    /// none of those.
    pub maintenance: PgPool,
    pub lease: Duration,
}

impl Postgres {
    pub async fn open(url: &PgConnectOptions, lease: Duration) -> Result<Self, OpenCause> {
        let options = url
            .clone()
            .application_name("swittest")
            .disable_statement_logging();
        migrated(&options).await?.close().await?;
        let pool = |size| {
            PgPoolOptions::new()
                .max_connections(size)
                .acquire_timeout(CONNECT_WAIT)
                .acquire_slow_threshold(ANSWER_WAIT)
                .connect_lazy_with(options.clone())
        };
        Ok(Self {
            readers: pool(READERS),
            maintenance: pool(3),
            lease,
        })
    }
}

/// Opens a connection whose commits wait for the disk, whatever the server's default is.
pub async fn connect(options: &PgConnectOptions) -> DatabaseResult<PgConnection> {
    let mut connection =
        within(CONNECT_WAIT, options.connect().map_err(DatabaseError::from)).await?;
    sqlx::query("SELECT set_config('synchronous_commit', 'on', FALSE) WHERE current_setting('synchronous_commit') = 'off'")
        .execute(&mut connection)
        .await?;
    Ok(connection)
}

pub async fn migrated(options: &PgConnectOptions) -> Result<PgConnection, OpenCause> {
    let mut connection = connect(options).await?;
    let encoding: String = sqlx::query_scalar("SHOW server_encoding")
        .fetch_one(&mut connection)
        .await?;
    if encoding != "UTF8" {
        return Err(OpenCause::Encoding(encoding));
    }
    match migrations::postgres().run(&mut connection).await {
        Err(MigrateError::VersionMissing(_)) => Err(OpenCause::Newer),
        migrated => Ok(migrated.map(|()| connection)?),
    }
}

pub async fn with_timeout<T, E: From<DatabaseError>>(
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    within(ANSWER_WAIT, call).await
}

pub async fn within<T, E: From<DatabaseError>>(
    limit: Duration,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    timeout(limit, call)
        .await
        .map_err(|_| DatabaseError::from(sqlx::Error::Io(io::ErrorKind::TimedOut.into())))?
}

pub async fn fetch(connection: impl PgExecutor<'_>, query: Sql) -> DatabaseResult<Vec<SqlRow>> {
    let mut rows = Rows::within(query.byte_limit());
    let mut found = query.on_postgres().fetch(connection);
    while !rows.is_full()
        && let Some(row) = found.try_next().await?
    {
        rows.push(SqlRow::Postgres(row));
    }
    Ok(rows.all)
}

/// The first column is the key.
pub async fn update_rows<const COLUMNS: usize>(
    connection: &mut PgConnection,
    table: &str,
    columns: [&str; COLUMNS],
    rows: Vec<[SqlValue; COLUMNS]>,
) -> DatabaseResult<()> {
    let (key, assignments) = (
        columns[0],
        join(
            columns[1..]
                .iter()
                .map(|column| format!("{column} = new.{column}")),
            ", ",
        ),
    );
    let head = format!("WITH new ({}) AS (", join(columns, ", "));
    insert_rows(
        connection,
        &head,
        rows,
        &format!(") UPDATE {table} SET {assignments} FROM new WHERE {table}.{key} = new.{key}"),
    )
    .await
}

/// Each column goes as an array, so that one prepared statement serves any number of rows.
pub async fn insert_rows<const COLUMNS: usize>(
    connection: &mut PgConnection,
    head: &str,
    rows: Vec<[SqlValue; COLUMNS]>,
    tail: &str,
) -> DatabaseResult<()> {
    let mut bytes = 0;
    let fits = |row: &[SqlValue; COLUMNS], _: &_| {
        bytes += row.iter().map(SqlValue::size).sum::<usize>();
        if bytes >= BYTES_PER_STATEMENT {
            bytes = 0;
        }
        bytes > 0
    };
    for rows in rows.chunk_by(fits) {
        let arrays = join((1..=COLUMNS).map(|column| format!("${column}")), ", ");
        let mut query = sqlx::query(AssertSqlSafe(format!(
            "{head} SELECT * FROM unnest({arrays}) {tail}"
        )));
        for (column, first) in rows[0].iter().enumerate() {
            macro_rules! array {
                ($kind:path) => {{
                    let cells = rows.iter().map(|row| match &row[column] {
                        $kind(cell) => cell.as_ref(),
                        _ => unreachable!("one expression makes all of a column"),
                    });
                    query.bind(cells.collect::<Vec<_>>())
                }};
            }
            query = match first {
                SqlValue::Text(_) => array!(SqlValue::Text),
                SqlValue::Integer(_) => array!(SqlValue::Integer),
                SqlValue::Flag(_) => array!(SqlValue::Flag),
                SqlValue::Bytes(_) => array!(SqlValue::Bytes),
            };
        }
        query.execute(&mut *connection).await?;
    }
    Ok(())
}
