//! `swittest probe`, and the example POIs. The kernel of the contact one was written by others.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use tokio::process::Command;

use super::{Daemon, POI, Process};

pub struct Probe {
    pub process: Process,
    /// Where a terminal reaches the card.
    pub address: String,
}

impl Probe {
    pub async fn start(daemon: &Daemon) -> Self {
        Self::start_as(daemon, POI).await
    }

    pub async fn start_as(daemon: &Daemon, id: &str) -> Self {
        let probe = Self::started_by(&mut daemon.command(&[
            "probe",
            "--poi-id",
            id,
            "--listen",
            "127.0.0.1:0",
        ]))
        .await;
        daemon
            .bench_where(id, |bench| !bench["probe"].is_null())
            .await;
        probe
    }

    /// Starts the outside kernel as this probe's POI.
    pub async fn start_kernel(&self, daemon: &Daemon, id: &str, flags: &[&str]) -> Process {
        self.start_poi(&emv_poi(), daemon, id, flags).await
    }

    pub async fn start_poi(
        &self,
        program: &Path,
        daemon: &Daemon,
        id: &str,
        flags: &[&str],
    ) -> Process {
        let addresses = [
            "--poi-id",
            id,
            "--daemon",
            &daemon.poi,
            "--card",
            &self.address,
        ];
        let poi = Process::start(Command::new(program).args(addresses).args(flags));
        daemon
            .bench_where(id, |bench| !bench["poi"].is_null())
            .await;
        poi
    }

    pub async fn started_by(command: &mut Command) -> Self {
        let process = Process::start(command);
        let line = process.stderr.line_with("reach its cards at ").await;
        let (_, rest) = line.split_once("cards at ").unwrap();
        let address = rest.split(' ').next().unwrap().to_owned();
        Self { process, address }
    }
}

pub fn emv_poi() -> PathBuf {
    example("emv-poi")
}

pub fn contactless_poi() -> PathBuf {
    example("contactless-poi")
}

/// Returns the names that an example POI takes after `--fault`.
pub async fn offered_faults(program: &Path) -> BTreeSet<String> {
    let mut asking = Process::start(Command::new(program).args(["--fault", "?"]));
    let refusal = asking.end().await.stderr;
    let (_, choices) = refusal.split_once("possible values: ").unwrap();
    let (choices, _) = choices.split_once(']').unwrap();
    choices
        .split(',')
        .map(|name| name.trim().to_owned())
        .collect()
}

pub fn example(name: &str) -> PathBuf {
    let path = Path::new(env!("CARGO_BIN_EXE_swittest"))
        .with_file_name("examples")
        .join(name);
    assert!(
        path.exists(),
        "`cargo test` builds the example; otherwise run `cargo build --examples`"
    );
    path
}

/// A daemon with the card example's files, a probe, and the outside kernel.
pub struct KernelBench {
    pub daemon: Daemon,
    pub probe: Probe,
    pub _poi: Process,
}

impl KernelBench {
    pub async fn start(settings: &str, flags: &[&str]) -> Self {
        let daemon = Daemon::with(settings).await;
        daemon
            .cli(&["init", "--suite", "card-example"])
            .await
            .exits(0);
        let contact = std::fs::read(
            daemon
                .folder
                .path("suites/card-example/configs/contact.yaml"),
        )
        .unwrap();
        daemon.folder.write("suites/configs/contact.yaml", contact);
        let probe = Probe::start(&daemon).await;
        let poi = probe.start_kernel(&daemon, POI, flags).await;
        Self {
            daemon,
            probe,
            _poi: poi,
        }
    }

    /// Runs one test in YAML on the contact configuration, and returns its result.
    pub async fn test(&self, yaml: &str) -> super::Value {
        self.daemon.folder.write(
            "test.yaml",
            format!("poi_config: {{emv_config: contact}}\n{yaml}"),
        );
        let output = self.daemon.cli(&["run", "test.yaml", "--json"]).await;
        assert!(matches!(output.code, Some(0 | 1 | 3)), "{output:?}");
        output.json()["results"][0].take()
    }
}

/// A daemon with the contactless suite's configuration, a probe, and the example terminal.
pub struct ContactlessBench {
    pub daemon: Daemon,
    _probe: Probe,
    _poi: Process,
}

impl ContactlessBench {
    pub async fn start(flags: &[&str]) -> Self {
        let daemon = Daemon::start().await;
        let config = include_str!(
            "../../../examples/card-suites/emv-contactless/configs/emv-contactless.yaml"
        );
        daemon
            .folder
            .write("suites/configs/emv-contactless.yaml", config);
        let probe = Probe::start(&daemon).await;
        let poi = probe
            .start_poi(&contactless_poi(), &daemon, POI, flags)
            .await;
        Self {
            daemon,
            _probe: probe,
            _poi: poi,
        }
    }

    /// Makes one payment, and returns the test's verdict with each check that did not hold. All but
    /// the amount are in YAML.
    pub async fn pay(&self, card: &str, amount: &str, expectations: &str) -> String {
        self.pay_with("{}", card, amount, expectations).await
    }

    pub async fn pay_with(
        &self,
        overrides: &str,
        card: &str,
        amount: &str,
        expectations: &str,
    ) -> String {
        let yaml = format!(
            "poi_config: {{emv_config: emv-contactless, override: {overrides}}}\ncard: {card}\n\
             payments: [{{amount: {amount}, expectations: {expectations}}}]"
        );
        self.daemon.folder.write("test.yaml", yaml);
        let output = self.daemon.cli(&["run", "test.yaml", "--json"]).await;
        assert!(matches!(output.code, Some(0 | 1 | 3)), "{output:?}");
        let test = output.json()["results"][0].take();
        let mut words = vec![super::text(&test["verdict"])];
        for check in test["payments"][0]["checks"].as_array().unwrap() {
            if check["ok"] != true {
                words.push(super::text(&check["field"]));
            }
        }
        words.join(" ")
    }
}

/// Starts a probe that connects to the listener that is returned, as it would to vpcd.
pub async fn probe_in_vpcd(daemon: &Daemon) -> (tokio::net::TcpListener, Process) {
    let vpcd = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = vpcd.local_addr().unwrap().to_string();
    let probe =
        Process::start(&mut daemon.command(&["probe", "--poi-id", POI, "--vpcd", &address]));
    daemon
        .bench_where(POI, |bench| !bench["probe"].is_null())
        .await;
    (vpcd, probe)
}
