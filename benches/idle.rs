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

    let (mut memory, mut cpu, mut pairing) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..repeats() {
        daemon.process.signal("KILL").await;
        daemon.process.end().await;
        let start = Instant::now();
        daemon.process = Process::start(
            daemon
                .folder
                .command(&["serve"])
                .envs(Daemon::listen(addresses.each_ref().map(String::as_str))),
        );
        daemon.process.stderr.line_with("ready").await;
        all_paired(&daemon, benches).await;
        pairing.push(millis(start.elapsed()));

        let (usage, watch) = (
            Usage::of(&daemon.process),
            Duration::from_millis(sized(15_000) as u64),
        );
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
    let paired = async || {
        let (mut paired, mut after) = (0, String::new());
        (daemon.get("status").await["benches"]["idle"] == benches).then_some(())?;
        while paired < benches {
            let page = daemon.items(&format!("benches?limit=1000{after}")).await;
            page.iter()
                .all(|bench| bench["probe"].is_object())
                .then_some(())?;
            (paired, after) = (
                paired + page.len(),
                format!("&after={}", text(&page.last()?["poi_id"])),
            );
        }
        Some(())
    };
    until("every bench", paired).await;
}
