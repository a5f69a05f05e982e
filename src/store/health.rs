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
pub fn is_permanent(error: &sqlx::Error) -> bool {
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
pub struct WriteHealth(pub watch::Sender<Option<String>>);

impl WriteHealth {
    pub fn report(&self, health: Option<String>) {
        if *self.0.borrow() == health {
            return;
        }
        match &health {
            Some(cause) => tracing::error!(cause, "the store cannot write; runs stand still until it can"),
            None => tracing::info!("the store can write again"),
        }
        self.0.send_replace(health);
    }

    /// Leaves a cause that is already known. Only the writer's next commit clears it.
    pub fn report_first(&self, cause: String) {
        if self.0.borrow().is_none() {
            self.report(Some(cause));
        }
    }

    async fn healthy_for(&self, time: Duration) {
        let mut health = self.0.subscribe();
        loop {
            health.wait_for(Option::is_none).await.map(drop).expect("this holds the sender");
            if timeout(time, health.changed()).await.is_err() {
                return;
            }
        }
    }
}

impl Store {
    /// Resolves when the store has been without trouble for this long, from now on.
    pub async fn healthy_for(&self, time: Duration) {
        self.health.healthy_for(time).await;
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_wait_starts_again_when_the_store_is_back() {
        let (health, start, seconds) = (WriteHealth::default(), Instant::now(), Duration::from_secs);
        let outage = async {
            sleep(seconds(9)).await;
            health.report(Some("away".to_owned()));
            sleep(seconds(100)).await;
            health.report(None);
        };
        let wait = async {
            health.healthy_for(seconds(10)).await;
            start.elapsed()
        };
        assert_eq!(tokio::join!(wait, outage).0, seconds(119));
    }
}
