//! `swittest probe`, and the example POI, whose kernel was written by others.

use std::path::{Path, PathBuf};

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
        let addresses = [
            "--poi-id",
            id,
            "--daemon",
            &daemon.poi,
            "--card",
            &self.address,
        ];
        let poi = Process::start(Command::new(emv_poi()).args(addresses).args(flags));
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
    let path = Path::new(env!("CARGO_BIN_EXE_swittest"))
        .with_file_name("examples")
        .join("emv-poi");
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
