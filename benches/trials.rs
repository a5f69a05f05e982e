//! Repeating a measurement, and printing its median and its spread.

use std::time::Duration;

pub const MIB: f64 = (1 << 20) as f64;

fn is_tiny() -> bool {
    std::env::args().any(|argument| argument == "--tiny")
}

/// A size, or a hundredth of it in a tiny pass.
pub fn sized(size: usize) -> usize {
    if is_tiny() { (size / 100).max(2) } else { size }
}

pub fn repeats() -> usize {
    if is_tiny() { 1 } else { 5 }
}

/// Prints the median and the range, and gives the median.
pub fn summary(name: &str, unit: &str, mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    let median = values[values.len() / 2];
    let digits = if values[0] < 100.0 { 2 } else { 0 };
    println!(
        "  {name:56} {median:>9.digits$} {unit:5} ({:.digits$} to {:.digits$})",
        values[0],
        values[values.len() - 1]
    );
    median
}

pub fn ratio(name: &str, ratio: f64) {
    println!("    {name:54} {ratio:>9.2} ×");
}

pub fn millis(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}

pub async fn report(name: &str, mut trial: impl AsyncFnMut() -> Duration) -> f64 {
    let mut times = Vec::new();
    for _ in 0..repeats() {
        times.push(millis(trial().await));
    }
    summary(name, "ms", times)
}
