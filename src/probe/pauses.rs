//! Notices when the probe's process does not run, as when it is stopped or its machine is
//! suspended. A terminal that waits for the card meanwhile may give up, and that is not its fault.

use std::{
    sync::{Arc, Weak},
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

/// A gap between ticks overstates a pause by up to one tick, and each tick costs a wake-up.
const TICKS_PER_LIMIT: u32 = 10;
const SHORTEST_TICK: Duration = Duration::from_millis(20);

/// Watches until it is dropped. It has a thread of its own, so that a busy runtime is not taken for
/// a pause. One thread serves all payments, so that none pays for starting it.
pub struct PauseWatch {
    limit: Duration,
    ticks: Arc<Mutex<Ticks>>,
}

struct Ticks {
    last: Instant,
    longest_gap: Duration,
}

impl PauseWatch {
    pub fn new(limit: Duration) -> Self {
        let ticks = Arc::new(Mutex::new(Ticks::from_now()));
        let watched = Arc::downgrade(&ticks);
        let interval = SHORTEST_TICK.max(limit / TICKS_PER_LIMIT);
        thread::spawn(move || keep_ticking(&watched, interval));
        Self { limit, ticks }
    }

    /// Forgets the pauses so far.
    pub fn restart(&self) {
        let mut ticks = self.ticks.lock();
        *ticks = Ticks::from_now();
    }

    /// Returns the longest pause since the restart, if it is over the limit.
    pub fn excessive_pause(&self) -> Option<Duration> {
        let longest = self.ticks.lock().tick();
        (longest > self.limit).then_some(longest)
    }
}

impl Ticks {
    fn from_now() -> Self {
        Self {
            last: Instant::now(),
            longest_gap: Duration::ZERO,
        }
    }

    /// Returns the longest gap so far.
    fn tick(&mut self) -> Duration {
        let now = Instant::now();
        self.longest_gap = self.longest_gap.max(now - self.last);
        self.last = now;
        self.longest_gap
    }
}

fn keep_ticking(watched: &Weak<Mutex<Ticks>>, interval: Duration) {
    while let Some(ticks) = watched.upgrade() {
        ticks.lock().tick();
        drop(ticks);
        thread::sleep(interval);
    }
}
