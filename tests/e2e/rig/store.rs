//! A daemon's store, seen from outside.

use std::{fs, path::Path};

use rusqlite::Connection;
use sqlx::{AssertSqlSafe, Connection as _, PgConnection};

use super::Folder;

const DICTIONARY: &[u8] = include_bytes!("../../../migrations/dictionary.txt");

impl Folder {
    pub fn database(&self) -> Connection {
        Connection::open(self.path("swittest.db")).unwrap()
    }

    /// Executes statements on the store, whichever database it is in.
    pub async fn execute(&self, statements: &str) {
        match &self.store {
            Some(url) => {
                let mut database = PgConnection::connect(url).await.unwrap();
                sqlx::raw_sql(AssertSqlSafe(statements))
                    .execute(&mut database)
                    .await
                    .unwrap();
            }
            None => self.database().execute_batch(statements).unwrap(),
        }
    }

    /// In bytes, without the write-ahead log.
    pub fn store_size(&self) -> u64 {
        let pages = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
        self.database()
            .query_one(pages, [], |row| row.get::<_, i64>(0))
            .unwrap() as u64
    }

    /// All the bytes of a store's files, and then each compressed value in it as text.
    pub fn stored_text(&self, name: &str) -> String {
        let mut bytes = fs::read(self.path(name)).unwrap();
        bytes.extend(fs::read(self.path(format!("{name}-wal"))).unwrap_or_default());
        let database = Connection::open(self.path(name)).unwrap();
        let all =
            "SELECT packed FROM events WHERE packed NOT NULL UNION ALL SELECT packed FROM contents";
        let mut decompressor = zstd::bulk::Decompressor::with_dictionary(DICTIONARY).unwrap();
        for packed in database
            .prepare(all)
            .unwrap()
            .query_map([], |row| row.get::<_, Vec<u8>>(0))
            .unwrap()
        {
            bytes.extend(decompressor.decompress(&packed.unwrap(), 16 << 20).unwrap());
        }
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
    pub fn add_large_released_store(&self, tests: usize) {
        self.add_released_store(1);
        let columns = "state, verdict, poi_id, suite, labels, priority, options, warnings, probe, tests, pass, fail, \
            non_conclusive, not_run, not_applicable, last_event, created_at, started_at, ended_at";
        let repeat = format!(
            "PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF; PRAGMA cache_size = -200000;
             CREATE TEMP TABLE copies AS
                 WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < {tests} / 17)
                 SELECT 3 * n + number AS new, number AS old FROM up, runs ORDER BY 1;
             INSERT INTO runs (number, id, {columns})
                 SELECT new, substr(id, 1, 28) || format('%08x', new), {columns} FROM copies CROSS JOIN runs ON number = old;
             INSERT INTO tests SELECT new, test, name, definition, config FROM copies CROSS JOIN tests ON run = old;
             INSERT INTO attempts SELECT new, test, attempt, state, poi_id, daemon, verdict, reason, first_event, last_event
                 FROM copies CROSS JOIN attempts ON run = old;
             INSERT INTO events SELECT new, seq, at, type, test, version, body FROM copies CROSS JOIN events ON run = old;
             PRAGMA journal_mode = WAL"
        );
        self.database().execute_batch(&repeat).unwrap();
    }
}
