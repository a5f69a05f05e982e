//! Copying a SQLite database while it is in use.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    sync::Arc,
};

use sqlx::{ConnectOptions, Connection, SqliteConnection, sqlite::SqliteConnectOptions};
use tokio::sync::{Mutex, OwnedMutexGuard};
use tokio_util::sync::CancellationToken;

pub struct Backup {
    /// This has no name, so its space is freed when it is closed.
    pub file: File,
    /// The next backup waits until this is dropped, so that one copy is on the disk at a time.
    pub permit: OwnedMutexGuard<()>,
}

#[derive(Clone)]
pub struct Backups {
    database: PathBuf,
    turn: Arc<Mutex<()>>,
}

impl Backups {
    /// Also removes the copy that a killed daemon may have left.
    pub fn new(database: &Path) -> Self {
        let backups = Self {
            database: database.to_owned(),
            turn: Arc::default(),
        };
        backups.remove_copy();
        backups
    }

    /// Copies all that has been committed. Dropping the future stops the copying.
    pub async fn make(&self) -> sqlx::Result<Backup> {
        if self.turn.try_lock().is_err() {
            tracing::info!("a backup waits for the one before it");
        }
        let permit = self.turn.clone().lock_owned().await;
        let abandoned = CancellationToken::new();
        let _abandon_on_drop = abandoned.clone().drop_guard();
        let backups = self.clone();
        // This has a task of its own, so that an abandoned copy is removed too.
        let copying = tokio::spawn(async move {
            let file = backups.write_copy(abandoned).await;
            backups.remove_copy();
            Ok(Backup {
                file: file?,
                permit,
            })
        });
        copying.await.map_err(std::io::Error::from)?
    }

    async fn write_copy(&self, abandoned: CancellationToken) -> sqlx::Result<File> {
        fs::create_dir_all(self.folder())?;
        let path = self.folder().join("copy.db");

        let mut source = connect(&self.database).await?;
        let goes_on = move || !abandoned.is_cancelled();
        source
            .lock_handle()
            .await?
            .set_progress_handler(10_000, goes_on);
        let vacuum = sqlx::query("VACUUM INTO $1").bind(path.to_string_lossy());
        vacuum.execute(&mut source).await?;
        source.close().await?;

        // By the time that the copy is restored, its queued runs may have made their payments.
        let interrupt = sqlx::query(
            "UPDATE runs SET stopping = 'interrupted' WHERE state = 'queued' AND stopping IS NULL",
        );
        let mut copy = connect(&path).await?;
        interrupt.execute(&mut copy).await?;
        copy.close().await?;
        Ok(File::open(path)?)
    }

    fn folder(&self) -> PathBuf {
        self.database.with_added_extension("copying")
    }

    fn remove_copy(&self) {
        fs::remove_dir_all(self.folder()).ok();
    }
}

async fn connect(file: &Path) -> sqlx::Result<SqliteConnection> {
    let options = SqliteConnectOptions::new().filename(file);
    options.disable_statement_logging().connect().await
}
