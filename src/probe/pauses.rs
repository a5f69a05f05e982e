//! Notices when the probe's process does not run, as when it is stopped or its machine is
//! suspended. A terminal that waits for the card meanwhile may give up, and that is not its fault.

use std::{
    sync::{Arc, Weak},
    thread,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

const TICK: Duration = Duration::from_millis(20);

/// Watches until it is dropped. It has a thread of its own, so that a busy runtime is not taken for
/// a pause.
pub struct PauseWatch(Arc<Mutex<Ticks>>);

struct Ticks {
    last: Instant,
    longest_gap: Duration,
}

impl PauseWatch {
    pub fn start() -> Self {
        let ticks = Arc::new(Mutex::new(Ticks {
            last: Instant::now(),
            longest_gap: Duration::ZERO,
        }));
        let watched = Arc::downgrade(&ticks);
        thread::spawn(move || keep_ticking(&watched));
        Self(ticks)
    }

    pub fn longest_pause(&self) -> Duration {
        self.0.lock().tick()
    }
}

impl Ticks {
    /// Returns the longest gap so far.
    fn tick(&mut self) -> Duration {
        let now = Instant::now();
        self.longest_gap = self.longest_gap.max(now - self.last);
        self.last = now;
        self.longest_gap
    }
}

fn keep_ticking(watched: &Weak<Mutex<Ticks>>) {
    while let Some(ticks) = watched.upgrade() {
        ticks.lock().tick();
        drop(ticks);
        thread::sleep(TICK);
    }
}
