//! Why the store cannot write, for as long as it cannot.

use std::time::Duration;

use tokio::{sync::watch, time::timeout};

#[derive(Clone, Default)]
pub struct WriteHealth {
    failure: watch::Sender<Option<String>>,
}

impl WriteHealth {
    pub fn failure(&self) -> Option<String> {
        self.failure.borrow().clone()
    }

    pub fn report_failure(&self, cause: String) {
        if self.failure().as_ref() != Some(&cause) {
            tracing::error!(
                cause,
                "the store cannot write; runs stand still until it can"
            );
            self.failure.send_replace(Some(cause));
        }
    }

    pub fn report_success(&self) {
        if self.failure().is_some() {
            tracing::info!("the store can write again");
            self.failure.send_replace(None);
        }
    }

    /// Resolves when a write has failed for a cause that may go away, and returns the cause.
    pub async fn until_failing(&self) -> String {
        let mut changes = self.failure.subscribe();
        let failure = changes
            .wait_for(Option::is_some)
            .await
            .expect("this holds the sender");
        failure.clone().unwrap_or_default()
    }

    /// Resolves when the store has been able to write for this long without a break.
    pub async fn healthy_for(&self, time: Duration) {
        let mut changes = self.failure.subscribe();
        loop {
            drop(changes.wait_for(Option::is_none).await);
            if timeout(time, changes.changed()).await.is_err() {
                return;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_wait_starts_again_when_the_store_is_back() {
        let health = WriteHealth::default();
        let start = Instant::now();
        let outage = async {
            sleep(Duration::from_secs(9)).await;
            health.report_failure("away".to_owned());
            sleep(Duration::from_secs(100)).await;
            health.report_success();
        };
        let wait = async {
            health.healthy_for(Duration::from_secs(10)).await;
            start.elapsed()
        };
        let (waited, ()) = tokio::join!(wait, outage);
        assert_eq!(waited, Duration::from_secs(119));
    }
}
