//! `swittest poi`, with a probe, around a terminal that has no adapter.

use std::path::PathBuf;

use tokio::process::Command;

use super::{
    Daemon, POI, Process, Value, http,
    kernel::{Probe, example},
};

pub struct OutsideBench {
    pub daemon: Daemon,
    pub probe: Probe,
    pub poi: Process,
    /// The URL of the host's routes, if the flags ask for them.
    pub host: String,
}

impl OutsideBench {
    /// Each payment runs `pay.sh` in the daemon's folder, which [`Self::script`] writes.
    pub async fn start(flags: &[&str]) -> Self {
        let mut arguments = flags.to_vec();
        if !flags.contains(&"--ask") && !flags.contains(&"--") {
            arguments.extend(["--", "sh", "pay.sh"]);
        }
        let daemon = Daemon::with("devices.quarantine_after = 0").await;
        daemon
            .cli(&["init", "--suite", "emv-contact"])
            .await
            .exits(0);
        let config = std::fs::read(
            daemon
                .folder
                .path("suites/emv-contact/configs/emv-contact.yaml"),
        );
        daemon
            .folder
            .write("suites/configs/emv-contact.yaml", config.unwrap());
        daemon.folder.write(
            "keys.json",
            daemon.cli(&["card", "ca"]).await.exits(0).stdout,
        );
        let probe = Probe::start(&daemon).await;
        let poi = Process::start(daemon.command(&["poi", "--poi-id", POI]).args(arguments));
        let mut host = String::new();
        if flags.contains(&"--host") {
            let line = poi.stderr.line_with("send its requests to ").await;
            let (_, rest) = line.split_once("requests to ").unwrap();
            host = format!("http://{}", rest.split(' ').next().unwrap());
        }
        daemon
            .bench_where(POI, |bench| !bench["poi"].is_null())
            .await;
        Self {
            daemon,
            probe,
            poi,
            host,
        }
    }

    pub fn script(&self, text: &str) {
        self.daemon.folder.write("pay.sh", text);
    }

    /// Has each payment made by the example till.
    pub fn use_till(&self) {
        let [script, till] = till_with_script().map(|path| path.display().to_string());
        let host = if self.host.is_empty() {
            String::new()
        } else {
            format!("--host {}", self.host)
        };
        self.script(&format!(
            "sh '{script}' '{till}' --keys keys.json --reader {} {host}",
            self.probe.address
        ));
    }

    /// Makes each payment wait until [`Self::let_end`], so that the test can be its terminal.
    pub async fn hold_payments(&self) {
        Command::new("mkfifo")
            .arg(self.daemon.folder.path("result"))
            .status()
            .await
            .unwrap();
        self.script("echo > started; cat result");
    }

    pub async fn payment_has_started(&self) {
        let started = self.daemon.folder.path("started");
        super::until_true("the command", async || {
            std::fs::remove_file(&started).is_ok()
        })
        .await;
    }

    pub async fn let_end(&self, result: &'static str) {
        let path = self.daemon.folder.path("result");
        tokio::task::spawn_blocking(move || std::fs::write(path, result).unwrap())
            .await
            .unwrap();
    }

    pub async fn post(&self, route: &str, body: &Value) -> (u16, Value) {
        let response = http()
            .post(format!("{}/{route}", self.host))
            .json(body)
            .send()
            .await
            .unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    /// Runs one test in YAML, and returns its verdict with its reason.
    pub async fn verdict(&self, yaml: &str) -> String {
        self.daemon.folder.write("test.yaml", yaml);
        let output = self.daemon.cli(&["run", "test.yaml", "--json"]).await;
        let result = &output.json()["results"][0];
        let reason =
            ["code", "message"].map(|key| result["reason"][key].as_str().unwrap_or_default());
        format!(
            "{} {}",
            result["verdict"].as_str().unwrap(),
            reason.join(" ")
        )
        .trim()
        .to_owned()
    }
}

pub fn till_with_script() -> [PathBuf; 2] {
    [
        concat!(env!("CARGO_MANIFEST_DIR"), "/examples/till/pay.sh").into(),
        example("till"),
    ]
}
