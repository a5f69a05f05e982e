//! Measures the real binary. `cargo bench -- WORD` runs the benchmarks whose names have that word,
//! and `--tiny` makes them so small that they only show that they still work.

mod books;
mod card;
mod comparing;
mod device;
mod exploring;
mod floor;
mod idle;
mod jobs;
mod kernel;
mod load;
mod logs;
mod outside;
mod peers;
mod plans;
mod pool;
mod postgres;
mod rates;
mod remote;
#[allow(
    dead_code,
    unused_imports,
    reason = "the benchmarks use part of the tests' rig"
)]
#[path = "../tests/e2e/rig/mod.rs"]
mod rig;
mod scripts;
mod size;
mod soak;
mod trials;
mod wiki;

use std::pin::Pin;

fn main() {
    let arguments: Vec<_> = std::env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
        .collect();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    match arguments.split_first() {
        Some((role, rest)) if role == device::ROLE => runtime.block_on(device::play(rest)),
        word => runtime.block_on(measure(word.map_or("", |(word, _)| word))),
    }
}

async fn measure(word: &str) {
    type Benchmark = Pin<Box<dyn Future<Output = ()>>>;
    let all: [(_, Benchmark); _] = [
        ("rates", Box::pin(rates::measure())),
        ("idle", Box::pin(idle::measure())),
        ("large", Box::pin(size::large_run())),
        ("queue", Box::pin(size::queue())),
        ("export", Box::pin(size::export())),
        ("migration", Box::pin(size::migration())),
        ("soak", Box::pin(soak::measure())),
        ("jobs", Box::pin(jobs::measure())),
        ("kernel", Box::pin(kernel::measure())),
        ("books", Box::pin(books::measure())),
        ("comparing", Box::pin(comparing::measure())),
        ("exploring", Box::pin(exploring::measure())),
        ("card", Box::pin(card::measure())),
        ("logs", Box::pin(logs::measure())),
        ("outside", Box::pin(outside::measure())),
        ("plans", Box::pin(plans::measure())),
        ("pool", Box::pin(pool::measure())),
        ("postgres", Box::pin(postgres::measure())),
        ("remote", Box::pin(remote::measure())),
        ("scripts", Box::pin(scripts::measure())),
        ("wiki", Box::pin(wiki::measure())),
    ];
    for (name, benchmark) in all.into_iter().filter(|(name, _)| name.contains(word)) {
        println!("\n{name}");
        benchmark.await;
    }
}
