//! A daemon's store, seen from outside.

use std::{fs, path::Path};

use sqlx::{
    AssertSqlSafe, ConnectOptions, Connection, Decode, PgConnection, Sqlite, SqliteConnection,
    Type, sqlite::SqliteConnectOptions,
};

use super::Folder;

const DICTIONARY: &[u8] = include_bytes!("../../../migrations/dictionary.txt");

/// Another process's connection to a SQLite file.
pub struct Database(SqliteConnection);

impl Database {
    pub async fn open(file: &Path) -> Self {
        Self(
            SqliteConnectOptions::new()
                .filename(file)
                .foreign_keys(false)
                .connect()
                .await
                .unwrap(),
        )
    }

    pub async fn execute(&mut self, statements: &str) {
        sqlx::raw_sql(AssertSqlSafe(statements))
            .execute(&mut self.0)
            .await
            .unwrap();
    }

    /// Returns the first column of each row.
    pub async fn values<T>(&mut self, query: &str) -> Vec<T>
    where
        T: for<'r> Decode<'r, Sqlite> + Type<Sqlite> + Send + Unpin,
    {
        sqlx::query_scalar(AssertSqlSafe(query))
            .fetch_all(&mut self.0)
            .await
            .unwrap()
    }

    /// Keeps the daemon from writing, until this is closed.
    pub async fn locked(mut self) -> Self {
        self.execute("BEGIN IMMEDIATE").await;
        self
    }

    pub async fn close(self) {
        self.0.close().await.unwrap();
    }
}

impl Folder {
    pub async fn database(&self) -> Database {
        Database::open(&self.path("swittest.db")).await
    }

    /// Executes statements on the store, whichever database it is in.
    pub async fn execute(&self, statements: &str) {
        if let Some(url) = &self.store {
            let mut database = PgConnection::connect(url).await.unwrap();
            sqlx::raw_sql(AssertSqlSafe(statements))
                .execute(&mut database)
                .await
                .unwrap();
        } else {
            let mut database = self.database().await;
            database.execute(statements).await;
            database.close().await;
        }
    }

    /// In bytes, without the write-ahead log.
    pub async fn store_size(&self) -> u64 {
        let size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        self.database().await.values(size).await[0]
    }

    /// All the bytes of a store's files, and then each compressed value in it as text.
    pub async fn stored_text(&self, name: &str) -> String {
        let mut bytes = fs::read(self.path(name)).unwrap();
        bytes.extend(fs::read(self.path(format!("{name}-wal"))).unwrap_or_default());
        let mut database = Database::open(&self.path(name)).await;
        let all = "SELECT packed FROM events WHERE packed NOT NULL
                   UNION ALL SELECT packed FROM contents";
        let mut decompressor = zstd::bulk::Decompressor::with_dictionary(DICTIONARY).unwrap();
        for packed in database.values::<Vec<u8>>(all).await {
            bytes.extend(decompressor.decompress(&packed, 16 << 20).unwrap());
        }
        database.close().await;
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Gives the folder the store that a release of this format wrote.
    pub fn add_released_store(&self, format: u32) {
        let stored = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join(format!("tests/e2e/stores/format-{format}.db"));
        fs::copy(stored, self.path("swittest.db")).unwrap();
    }

    /// Gives the folder a store of format 1 whose three runs are repeated until it has about this
    /// many tests.
    pub async fn add_large_released_store(&self, tests: usize) {
        self.add_released_store(1);
        let columns = "state, verdict, poi_id, suite, labels, priority, options, warnings, probe,
            tests, pass, fail, non_conclusive, not_run, not_applicable, last_event, created_at,
            started_at, ended_at";
        let repeat = format!(
            "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; PRAGMA cache_size = -200000;
             CREATE TEMP TABLE copies AS
                 WITH RECURSIVE up (n) AS (
                     SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < {tests} / 17)
                 SELECT 3 * n + number AS new, number AS old FROM up, runs ORDER BY 1;
             INSERT INTO runs (number, id, {columns})
                 SELECT new, substr(id, 1, 28) || format('%08x', new), {columns}
                 FROM copies CROSS JOIN runs ON number = old;
             INSERT INTO tests
                 SELECT new, test, name, definition, config
                 FROM copies CROSS JOIN tests ON run = old;
             INSERT INTO attempts
                 SELECT new, test, attempt, state, poi_id, daemon, verdict, reason, first_event,
                     last_event
                 FROM copies CROSS JOIN attempts ON run = old;
             INSERT INTO events
                 SELECT new, seq, at, type, test, version, body
                 FROM copies CROSS JOIN events ON run = old;
             PRAGMA journal_mode = WAL"
        );
        let mut database = self.database().await;
        database.execute(&repeat).await;
        database.close().await;
    }
}
