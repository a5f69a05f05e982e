//! What benches cost while they do nothing, and how soon they are back after a restart.

use std::time::{Duration, Instant};

use crate::{
    device,
    load::Usage,
    rig::*,
    trials::{millis, repeats, sized, summary},
};

/// The daemon keeps some descriptors back from devices.
const RESERVED: u64 = 200;

pub async fn measure() {
    let most = (rlimit::increase_nofile_limit(u64::MAX).unwrap() - RESERVED) / 2;
    let benches = sized(10_000).min(most as usize);
    let mut daemon = Daemon::start().await;
    let addresses =
        [&daemon.api, &daemon.device_http, &daemon.poi, &daemon.probe].map(String::clone);
    let _devices =
        [&daemon.poi, &daemon.probe].map(|address| device::connecting(address, "b", benches));
    all_paired(&daemon, benches).await;

    let mut memory = Vec::new();
    let mut cpu = Vec::new();
    let mut pairing = Vec::new();
    for _ in 0..repeats() {
        daemon.process.signal("KILL").await;
        daemon.process.end().await;
        let start = Instant::now();
        let listen = Daemon::listen(addresses.each_ref().map(String::as_str));
        daemon.process = Process::start(daemon.folder.command(&["serve"]).envs(listen));
        daemon.process.stderr.line_with("ready").await;
        all_paired(&daemon, benches).await;
        pairing.push(millis(start.elapsed()));

        let usage = Usage::of(&daemon.process);
        let watch = Duration::from_millis(sized(15_000) as u64);
        let before = usage.cpu_seconds();
        tokio::time::sleep(watch).await;
        cpu.push(100.0 * (usage.cpu_seconds() - before) / watch.as_secs_f64());
        memory.push(daemon.process.memory("VmRSS"));
    }
    summary(&format!("{benches} idle benches: resident"), "MiB", memory);
    summary(&format!("{benches} idle benches: of one core"), "%", cpu);
    summary(
        &format!("{benches} idle benches: all paired after a restart"),
        "ms",
        pairing,
    );
}

async fn all_paired(daemon: &Daemon, benches: usize) {
    until("every bench", async || count_paired(daemon, benches).await).await;
}

/// Returns `None` unless every bench is idle and has its probe.
async fn count_paired(daemon: &Daemon, benches: usize) -> Option<usize> {
    if daemon.get("status").await["benches"]["idle"] != benches {
        return None;
    }
    let mut paired = 0;
    let mut after = String::new();
    while paired < benches {
        let page = daemon.items(&format!("benches?limit=1000{after}")).await;
        if !page.iter().all(|bench| bench["probe"].is_object()) {
            return None;
        }
        paired += page.len();
        after = format!("&after={}", text(&page.last()?["poi_id"]));
    }
    Some(paired)
}
