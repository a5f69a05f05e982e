//! Timing a payment, and noticing when swittest itself was held up meanwhile.

use std::{pin::pin, time::Duration};

use tokio::time::{Instant, sleep_until};

/// A task that is woken later than this has been held up by more than ordinary scheduling.
const LATE: Duration = Duration::from_millis(10);

#[derive(Clone, Copy)]
pub struct Stopwatch {
    started: Instant,
    pub elapsed: Duration,
    /// The part of `elapsed` in which the daemon was paused or overloaded, and may have kept the
    /// terminal waiting.
    pub stalled: Duration,
}

impl Stopwatch {
    pub fn start() -> Self {
        Self {
            started: Instant::now(),
            elapsed: Duration::ZERO,
            stalled: Duration::ZERO,
        }
    }

    /// Awaits `work`, and brings `elapsed` up to its end. Meanwhile it wakes now and then, to see
    /// whether it is woken on time. The intervals grow with the time so far, so a long wait costs
    /// few of them.
    pub async fn time<T>(&mut self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        loop {
            let before = Instant::now();
            let interval = LATE.max((before - self.started) / 20);
            let done = tokio::select! {
                biased;
                done = &mut work => Some(done),
                () = sleep_until(before + interval) => None,
            };
            if before.elapsed() > interval + LATE {
                self.stalled += before.elapsed();
            }
            if let Some(done) = done {
                self.elapsed = self.started.elapsed();
                return done;
            }
        }
    }
}
