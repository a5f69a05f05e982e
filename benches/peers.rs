//! Robot Framework and OpenHTF, in a Python environment of their own.

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use futures_util::future::join_all;
use tokio::process::Command;

use crate::{device::Listening, rig::Folder};

pub struct Peers {
    python: PathBuf,
}

fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("benches/peers")
        .join(name)
}

async fn succeed(command: &mut Command) {
    let status = command.stdout(Stdio::null()).status().await.unwrap();
    assert!(status.success(), "{command:?}");
}

impl Peers {
    pub async fn install() -> Self {
        let environment = Path::new(env!("CARGO_TARGET_TMPDIR")).join("peers");
        let python = environment.join("bin/python");
        succeed(
            Command::new("python3")
                .args(["-m", "venv"])
                .arg(&environment),
        )
        .await;
        succeed(
            Command::new(&python)
                .args(["-m", "pip", "install", "--disable-pip-version-check", "-r"])
                .arg(source("requirements.txt")),
        )
        .await;
        Self { python }
    }

    fn python(&self, folder: &Folder) -> Command {
        let mut python = Command::new(&self.python);
        python
            .arg("-B")
            .env("PYTHONPATH", source(""))
            .current_dir(folder.path(""));
        python
    }

    /// Each process runs a suite of its own, with a test for each payment.
    pub async fn robot(&self, processes: usize, payments: usize) -> f64 {
        let device = Listening::start(processes).await;
        let tests: String = (0..payments)
            .map(|index| format!("Payment {index}\n    Payment Should Succeed\n"))
            .collect();
        let suite = format!(
            "*** Settings ***\nLibrary    terminal.Terminal    {}\n\n*** Test Cases ***\n{tests}",
            device.address
        );
        let run = async |_| {
            let folder = Folder::new();
            folder.write("payments.robot", &suite);
            succeed(self.python(&folder).args(["-m", "robot", "payments.robot"])).await;
        };
        join_all((0..processes).map(run)).await;
        device.rate(processes * payments).await
    }

    pub async fn openhtf(&self, payments: usize) -> f64 {
        let device = Listening::start(1).await;
        let folder = Folder::new();
        let mut python = self.python(&folder);
        succeed(
            python
                .arg(source("station.py"))
                .env("DEVICE", &device.address)
                .env("PAYMENTS", payments.to_string()),
        )
        .await;
        device.rate(payments).await
    }
}
