//! Why the store cannot write, for as long as it cannot.

use std::time::Duration;

use tokio::{sync::watch, time::timeout};

use crate::store::Store;

#[derive(Clone, Default)]
pub struct WriteHealth(pub watch::Sender<Option<String>>);

impl WriteHealth {
    pub fn report(&self, health: Option<String>) {
        if *self.0.borrow() == health {
            return;
        }
        match &health {
            Some(cause) => tracing::error!(
                cause,
                "the store cannot write; runs stand still until it can"
            ),
            None => tracing::info!("the store can write again"),
        }
        self.0.send_replace(health);
    }

    /// Reports this cause unless one is already known. Only the writer's next commit clears it.
    pub fn report_first(&self, cause: String) {
        if self.0.borrow().is_none() {
            self.report(Some(cause));
        }
    }

    async fn healthy_for(&self, time: Duration) {
        let mut health = self.0.subscribe();
        loop {
            health
                .wait_for(Option::is_none)
                .await
                .map(drop)
                .expect("this holds the sender");
            if timeout(time, health.changed()).await.is_err() {
                return;
            }
        }
    }
}

impl Store {
    /// Resolves when a write has failed for a cause that may go away, such as a full disk.
    pub async fn until_unwritable(&self) {
        self.health
            .0
            .subscribe()
            .wait_for(Option::is_some)
            .await
            .map(drop)
            .expect("this holds the sender");
    }

    /// Resolves when the store has been able to write for this long without a break, counted from
    /// now.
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
        let (health, start, seconds) =
            (WriteHealth::default(), Instant::now(), Duration::from_secs);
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
