//! Limits the rate of log lines, so that a flood of events does not flood the log.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

const LINES: u32 = 20;
const PERIOD: Duration = Duration::from_secs(10);

/// Holds the start of the current period, and the number of events in it.
pub struct Throttle(Mutex<Option<(Instant, u32)>>);

impl Throttle {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// Counts an event, and returns whether to log it.
    pub fn allows(&self) -> bool {
        let mut period = self.0.lock();
        period.take_if(|(start, _)| start.elapsed() > PERIOD);
        let (_, seen) = period.get_or_insert_with(|| (Instant::now(), 0));
        *seen = seen.saturating_add(1);
        if *seen == LINES + 1 {
            tracing::warn!("more such lines are left out, for up to {PERIOD:?}");
        }
        *seen <= LINES
    }
}
