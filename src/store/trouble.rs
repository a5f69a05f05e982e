//! Why the store cannot write, for as long as it cannot.

use std::time::Duration;

use sqlx::sqlite::SqliteError;
use tokio::{sync::watch, time::timeout};

use super::Store;

/// In the database's own words, without the line of its source code that the library adds.
pub fn describe(error: &sqlx::Error) -> String {
    match error {
        sqlx::Error::Database(error) => error.message().to_owned(),
        sqlx::Error::PoolTimedOut => "the database does not answer".to_owned(),
        other => other.to_string(),
    }
}

/// Whether the data of a write is the cause, so that waiting cannot help. A full disk, a lock or a lost
/// connection can pass, and so can a missing table or permission, which an operator can put right.
pub fn cannot_pass(error: &sqlx::Error) -> bool {
    /// SQLite's TOOBIG, CONSTRAINT, MISMATCH and RANGE.
    const SQLITE_CODES: [u32; 4] = [18, 19, 20, 25];
    /// PostgreSQL's classes for cardinality, bad data, constraints, limits, and errors that a trigger raises.
    const POSTGRES_CLASSES: [&str; 5] = ["21", "22", "23", "54", "P0"];
    match error {
        sqlx::Error::Database(error) => {
            let code = error.code().unwrap_or_default();
            match error.try_downcast_ref::<SqliteError>() {
                Some(_) => {
                    code.parse::<u32>().is_ok_and(|extended| SQLITE_CODES.contains(&(extended & 0xFF)))
                }
                None => POSTGRES_CLASSES.iter().any(|class| code.starts_with(class)),
            }
        }
        sqlx::Error::Decode(_)
        | sqlx::Error::ColumnDecode { .. }
        | sqlx::Error::Encode(_)
        | sqlx::Error::RowNotFound => true,
        _ => false,
    }
}

#[derive(Clone, Default)]
pub struct Trouble(pub watch::Sender<Option<String>>);

impl Trouble {
    pub fn report(&self, trouble: Option<String>) {
        if *self.0.borrow() == trouble {
            return;
        }
        match &trouble {
            Some(cause) => tracing::error!(cause, "the store cannot write; runs stand still until it can"),
            None => tracing::info!("the store can write again"),
        }
        self.0.send_replace(trouble);
    }

    /// Leaves a cause that is already known. Only the writer's next commit clears it.
    pub fn report_first(&self, cause: String) {
        if self.0.borrow().is_none() {
            self.report(Some(cause));
        }
    }

    async fn absent_for(&self, time: Duration) {
        let mut trouble = self.0.subscribe();
        loop {
            trouble.wait_for(Option::is_none).await.map(drop).expect("this holds the sender");
            if timeout(time, trouble.changed()).await.is_err() {
                return;
            }
        }
    }
}

impl Store {
    /// Resolves when the store has been without trouble for this long, from now on.
    pub async fn untroubled_for(&self, time: Duration) {
        self.trouble.absent_for(time).await;
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_wait_starts_again_when_the_store_is_back() {
        let (trouble, start, seconds) = (Trouble::default(), Instant::now(), Duration::from_secs);
        let outage = async {
            sleep(seconds(9)).await;
            trouble.report(Some("away".to_owned()));
            sleep(seconds(100)).await;
            trouble.report(None);
        };
        let wait = async {
            trouble.absent_for(seconds(10)).await;
            start.elapsed()
        };
        assert_eq!(tokio::join!(wait, outage).0, seconds(119));
    }
}
