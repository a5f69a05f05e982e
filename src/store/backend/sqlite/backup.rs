//! Copying the database while it is in use.

use std::{
    fs,
    fs::File,
    io,
    path::{Path, PathBuf},
};

use rusqlite::OpenFlags;
use tokio::{sync::OwnedSemaphorePermit, task::spawn_blocking};
use tokio_util::sync::CancellationToken;

use super::{Sqlite, connect};

pub struct Backup {
    /// This has no name, so its space is freed when it is closed.
    pub file: File,
    /// The next backup waits until this is dropped.
    pub permit: OwnedSemaphorePermit,
}

impl Sqlite {
    /// Copies all that has been committed. Dropping the future stops the copying.
    pub async fn back_up(&self) -> io::Result<Backup> {
        if self.backing_up.available_permits() == 0 {
            tracing::info!("a backup waits for the one before it");
        }
        let permit = self
            .backing_up
            .clone()
            .acquire_owned()
            .await
            .expect("it is never closed");
        let (database, abandoned) = (self.file.clone(), CancellationToken::new());
        let _guard = abandoned.clone().drop_guard();
        spawn_blocking(move || {
            let copy = folder(&database).join("copy.db");
            let file = fs::create_dir_all(folder(&database))
                .and_then(|()| write_copy(&database, &copy, abandoned).map_err(io::Error::other))
                .and_then(|()| File::open(&copy));
            remove_leftovers(&database);
            Ok(Backup {
                file: file?,
                permit,
            })
        })
        .await?
    }
}

fn folder(database: &Path) -> PathBuf {
    database.with_added_extension("copying")
}

pub fn remove_leftovers(database: &Path) {
    fs::remove_dir_all(folder(database)).ok();
}

fn write_copy(database: &Path, copy: &Path, abandoned: CancellationToken) -> rusqlite::Result<()> {
    let mut source = connect(database, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    source.progress_handler(10_000, Some(move || abandoned.is_cancelled()))?;
    source.execute("VACUUM INTO ?", [copy.to_string_lossy()])?;
    // By the time that the copy is restored, its queued runs may have made their payments.
    let interrupt =
        "UPDATE runs SET stopping = 'interrupted' WHERE state = 'queued' AND stopping IS NULL";
    connect(copy, OpenFlags::SQLITE_OPEN_READ_WRITE)?.execute_batch(interrupt)
}
