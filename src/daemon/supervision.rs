//! Reports the daemon's state to systemd. Without systemd, this module does nothing.

use std::time::Duration;

use sd_notify::NotifyState;
use tokio::{task::JoinSet, time::sleep};

use crate::{
    lab::Lab,
    model::{BenchState, RunState},
    store::{Store, StoreError},
};

const STATUS_EVERY: Duration = Duration::from_secs(5);

pub fn notify(states: &[NotifyState<'_>]) {
    if let Err(error) = sd_notify::notify(states) {
        tracing::warn!(%error, "cannot notify systemd");
    }
}

/// The parts of the daemon whose health systemd is told.
pub struct Supervision<'a> {
    pub store: &'a Store,
    pub lab: &'a Lab,
}

impl Supervision<'_> {
    /// Feeds the watchdog for as long as all `listeners` run. Never returns.
    pub async fn report(&self, listeners: &mut JoinSet<()>) {
        if std::env::var_os("NOTIFY_SOCKET").is_none() {
            return std::future::pending().await;
        }
        notify(&[NotifyState::Ready]);
        let pause = sd_notify::watchdog_enabled()
            .map_or(STATUS_EVERY, |limit| (limit / 4).min(STATUS_EVERY));
        while listeners.try_join_next().is_none() {
            match self.status_line().await {
                Ok(status) => notify(&[NotifyState::Watchdog, NotifyState::Status(&status)]),
                Err(error) => notify(&[NotifyState::Status(&error.to_string())]),
            }
            sleep(pause).await;
        }
        tracing::error!("a listener has ended, so the watchdog is left to restart the daemon");
        std::future::pending().await
    }

    /// Builds the status line. It uses the store's writer, its readers and the lab, so the watchdog
    /// fires if any of them hangs or fails. A full disk is only reported: a restart would free no
    /// space and would drop every terminal.
    async fn status_line(&self) -> Result<String, StoreError> {
        if let Some(error) = self.store.check_writer().await? {
            return Ok(error.to_string());
        }
        let runs = self.store.runs.counts().await?;
        let benches = self.lab.bench_counts();
        let runs = |state| runs.get(&state).copied().unwrap_or_default();
        let online: u64 = benches
            .iter()
            .filter(|(state, _)| **state != BenchState::Offline)
            .map(|(_, count)| count)
            .sum();
        Ok(format!(
            "benches online: {online}; runs: {} running, {} queued",
            runs(RunState::Running),
            runs(RunState::Queued)
        ))
    }
}
