//! Measures the real binary. `cargo bench -- WORD` runs the benchmarks whose names have that word.

mod pool;
mod remote;
#[allow(dead_code, unused_imports, reason = "the benchmarks use part of the tests' rig")]
#[path = "../tests/e2e/rig/mod.rs"]
mod rig;
mod scripts;
mod wiki;

use std::time::Duration;

const REPEATS: usize = 5;

#[tokio::main]
async fn main() {
    let word = std::env::args().skip(1).find(|argument| !argument.starts_with('-')).unwrap_or_default();
    if "pool".contains(&word) {
        pool::measure().await;
    }
    if "remote".contains(&word) {
        remote::measure().await;
    }
    if "scripts".contains(&word) {
        scripts::measure().await;
    }
    if "wiki".contains(&word) {
        wiki::measure().await;
    }
}

/// Prints the median and the range of some trials.
async fn report(name: &str, mut trial: impl AsyncFnMut() -> Duration) {
    let mut times = Vec::new();
    for _ in 0..REPEATS {
        times.push(trial().await);
    }
    times.sort();
    println!("{name:44} {:>9.1?}  ({:.1?} to {:.1?})", times[REPEATS / 2], times[0], times[REPEATS - 1]);
}
