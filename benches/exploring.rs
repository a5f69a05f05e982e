//! How much `swittest explore` finds in the outside kernel and among its adapter's faults, and how
//! fast it is.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use crate::{
    kernel::build_kernel,
    load::{Usage, pool_of},
    rig::{
        kernel::{Probe, emv_poi, offered_faults},
        *,
    },
    trials::{sized, summary},
};

const MANUAL: &str = include_str!("../docs/guides/emv-contact.md");
const SEEDS: [&str; 3] = ["1", "2", "3"];
const BENCHES: usize = 4;

/// A failed check, with the reason for it but without its values.
type Symptom = String;

struct KernelPool {
    daemon: Daemon,
    kernels: Vec<Process>,
    probes: Vec<Probe>,
}

impl KernelPool {
    async fn start(flags: &[&str]) -> Self {
        let daemon = Daemon::with(&pool_of(BENCHES)).await;
        let init = daemon.cli(&["init", "--suite", "emv-contact"]).await;
        init.exits(0);
        let (mut kernels, mut probes) = (Vec::new(), Vec::new());
        for id in (0..BENCHES).map(|bench| format!("b{bench}")) {
            let probe = Probe::start_as(&daemon, &id).await;
            kernels.push(probe.start_kernel(&daemon, &id, flags).await);
            probes.push(probe);
        }
        Self {
            daemon,
            kernels,
            probes,
        }
    }

    /// Returns the folder of the findings, and the command's peak memory in MiB.
    async fn explore(&self, seed: &str, payments: usize, more: &[&str]) -> (String, f64) {
        let folder = self.daemon.folder.path(format!("found-{seed}-{payments}"));
        let mut command = self.daemon.command(&["explore", "--pool", "all"]);
        command.args(["--card", "contact-cda", "--emv-config", "emv-contact"]);
        command.args(["--seed", seed, "--payments", &payments.to_string()]);
        let mut search = Process::start(command.args(more).arg("--into").arg(&folder));
        let mut peak = 0.0;
        let mut looks = tokio::time::interval(Duration::from_millis(100));
        loop {
            tokio::select! {
                biased;
                _ = search.child.wait() => break,
                _ = looks.tick() => peak = search.try_memory("VmHWM").unwrap_or(peak),
            }
        }
        (folder.display().to_string(), peak)
    }

    async fn results(&self, tests: &str) -> Vec<Value> {
        let output = self
            .daemon
            .cli(&["run", tests, "--pool", "all", "--json"])
            .await;
        match output.code {
            // The folder has no tests.
            Some(2) => Vec::new(),
            _ => output.json()["results"].as_array().unwrap().clone(),
        }
    }
}

fn symptoms(test: &Value) -> BTreeSet<Symptom> {
    let payments = test["payments"].as_array().unwrap().iter();
    let checks = payments.flat_map(|payment| payment["checks"].as_array().unwrap());
    let symptom = |check: &Value| {
        let words = check["because"].as_str()?.split([' ', ',', '(', ')']);
        let words = words.filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
        Some(format!("{} {}", check["field"], String::from_iter(words)))
    };
    let failed = checks.filter(|check| check["ok"] == false);
    failed.filter_map(symptom).collect()
}

/// Returns the rows of the manual's table of deviations, each with the symptoms of its tests.
fn deviations(suite: &[Value]) -> Vec<(&'static str, BTreeSet<Symptom>)> {
    let rows = MANUAL
        .lines()
        .skip_while(|row| !row.starts_with("| Tests that fail"));
    let mut deviations = Vec::new();
    for row in rows.skip(2).take_while(|row| row.starts_with('|')) {
        let cells = Vec::from_iter(row.split('|').map(str::trim));
        let is_in_row = |test: &&Value| cells[1].split(", ").any(|id| test["id"] == id);
        let mut own = BTreeSet::from_iter(suite.iter().filter(is_in_row).flat_map(symptoms));
        own.retain(|symptom| cells[2].contains(symptom.split('"').nth(1).unwrap()));
        deviations.push((cells[1], own));
    }
    deviations
}

pub async fn measure() {
    build_kernel().await;
    let honest = KernelPool::start(&[]).await;
    let suite = honest.results("emv-contact").await;
    let draft = [
        "waivers",
        "last",
        "--reason",
        "known",
        "--expires",
        "2099-01-01",
    ];
    let waivers = honest.daemon.cli(&draft).await.stdout;
    find_deviations(&honest, &suite).await;
    find_faults(&honest, &waivers).await;
    measure_cost(&honest).await;
}

/// A deviation is found if a test of at most three changes shows one of its symptoms.
async fn find_deviations(honest: &KernelPool, suite: &[Value]) {
    let deviations = deviations(suite);
    let mut counts = Vec::new();
    for seed in SEEDS {
        let (folder, _) = honest.explore(seed, sized(5000), &[]).await;
        let mut tests = honest.results(&folder).await;
        tests.retain(|test| text(&test["name"]).split("; ").count() <= 3);
        let found = BTreeSet::from_iter(tests.iter().flat_map(symptoms));
        let missed = deviations.iter().filter(|(_, own)| own.is_disjoint(&found));
        let missed = Vec::from_iter(missed.map(|(ids, _)| ids.split(',').next().unwrap()));
        println!("    seed {seed} misses {missed:?}");
        counts.push((deviations.len() - missed.len()) as f64);
    }
    summary(
        &format!("deviations found, of {}", deviations.len()),
        "",
        counts,
    );
}

async fn measure_cost(pool: &KernelPool) {
    let seconds = |processes: &[&Process]| -> f64 {
        processes
            .iter()
            .map(|one| Usage::of(one).cpu_seconds())
            .sum()
    };
    let kernels = Vec::from_iter(&pool.kernels);
    let probes = Vec::from_iter(pool.probes.iter().map(|probe| &probe.process));
    let all = [&kernels[..], &probes, &[&pool.daemon.process]];
    for payments in [sized(1000), sized(10_000)] {
        let (start, before) = (Instant::now(), all.map(seconds));
        let (_, peak) = pool.explore("4", payments, &[]).await;
        let rate = payments as f64 / start.elapsed().as_secs_f64();
        summary(
            &format!("{payments} payments, on {BENCHES} benches"),
            "/s",
            vec![rate],
        );
        summary("  the command's peak memory", "MiB", vec![peak]);
        for (index, name) in ["kernels", "probes", "daemon"].iter().enumerate() {
            let each = 1000.0 * (seconds(all[index]) - before[index]) / payments as f64;
            summary(
                &format!("  processor time for each: {name}"),
                "ms",
                vec![each],
            );
        }
    }
}

/// A fault is found if a written test shows a symptom that it does not show without the fault.
async fn find_faults(honest: &KernelPool, waivers: &str) {
    let faults = offered_faults(&emv_poi()).await;
    let mut missed = SEEDS.map(|_| Vec::new());
    let tried = sized(faults.len());
    for fault in faults.iter().take(tried) {
        let faulty = KernelPool::start(&["--fault", fault]).await;
        faulty.daemon.folder.write("waivers.yaml", waivers);
        for (seed, missed) in SEEDS.iter().zip(&mut missed) {
            let known = ["--waivers", "waivers.yaml"];
            let (folder, _) = faulty.explore(seed, sized(1000), &known).await;
            let with_fault = faulty.results(&folder).await;
            let without = honest.results(&folder).await;
            let mut pairs = with_fault.iter().zip(&without);
            if pairs.all(|(one, other)| symptoms(one).is_subset(&symptoms(other))) {
                missed.push(fault);
            }
        }
    }
    for (seed, missed) in SEEDS.iter().zip(&missed) {
        println!("    seed {seed} misses {missed:?}");
    }
    let counts = missed.map(|missed| (tried - missed.len()) as f64);
    summary(&format!("faults found, of {tried}"), "", counts.to_vec());
}
