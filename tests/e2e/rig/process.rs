//! The binary, run in a folder of its own.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    sync::{Arc, Mutex},
};

use tokio::{
    io::{AsyncBufReadExt, AsyncRead, BufReader},
    process::{Child, Command},
    task::JoinHandle,
};

use super::{postgres::store_for_all, soon, until};

pub struct Folder {
    folder: tempfile::TempDir,
    /// Where its daemon keeps its runs, whatever the settings say.
    pub(super) store: Option<String>,
}

impl Folder {
    pub fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            store: None,
        }
    }

    pub async fn with_example(settings: &str) -> Self {
        let folder = Self {
            store: store_for_all().await,
            ..Self::new()
        };
        folder.run(&["init", "."]).await.exits(0);
        folder.write("swittest.toml", settings);
        folder
    }

    /// Copies the vendor's applications and keys, unchanged, among the shared scopes.
    pub fn add_vendor_files(&self) -> [super::Value; 2] {
        ["conf-multiScheme.json", "multiSchemeKeys.json"].map(|name| {
            let file = fs::read(
                Path::new(env!("CARGO_MANIFEST_DIR"))
                    .join("../shared/data/vendor")
                    .join(name),
            )
            .unwrap();
            self.write(&format!("suites/configs/{name}"), &file);
            serde_json::from_slice(&file).unwrap()
        })
    }

    /// Adds a shared EMV scope with this many applications, each of about 285 bytes that do not
    /// compress well.
    pub fn add_scope(&self, name: &str, applications: usize) {
        let mut random = fastrand::Rng::with_seed(1);
        let application = |number| {
            let value = String::from_iter((0..220).map(|_| random.digit(16)));
            format!(
                "  a{number}: {{kernel: '02', aid: A00000000{number:03}, tlv: DF016E{value}}}\n"
            )
        };
        let all = Vec::from_iter((0..applications).map(|number| format!("a{number}")));
        let scope = format!(
            "emvs:\n{}emv_lists: {{all: {{name: all, emvs: {all:?}}}}}\n\
             emv_config: {{name: {name}, emv_nominal_list: all}}",
            String::from_iter((0..applications).map(application))
        );
        self.write(&format!("suites/configs/{name}.yaml"), scope);
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn edit(&self, name: &str, from: &str, to: &str) {
        let before = fs::read_to_string(self.path(name)).unwrap();
        assert!(before.contains(from));
        self.write(name, before.replacen(from, to, 1));
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_swittest"));
        command
            .args(arguments)
            .current_dir(&self.folder)
            .env_clear();
        if let Some(store) = &self.store {
            command
                .env("SWITTEST__STORE__URL", store)
                .env("SWITTEST__STORE__DAEMON_NAME", "only");
        }
        command
    }

    pub async fn run(&self, arguments: &[&str]) -> Output {
        Process::start(&mut self.command(arguments)).end().await
    }

    /// Runs another program in this folder.
    pub async fn run_tool(&self, program: &str, arguments: &[&str]) -> Output {
        let mut command = Command::new(program);
        command.args(arguments).current_dir(&self.folder);
        Process::start(&mut command).end().await
    }

    /// Returns what this program prints, with the system's Python and its packages.
    pub async fn python(&self, program: &str) -> String {
        let output = self.run_tool("/usr/bin/python3", &["-c", program]).await;
        output.exits(0).stdout
    }
}

#[derive(Debug)]
pub struct Output {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.stdout, self.stderr);
        self
    }

    pub fn json(&self) -> super::Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

/// Killed when it is dropped.
pub struct Process {
    pub child: Child,
    pub stdout: Lines,
    pub stderr: Lines,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true);
        let mut child = command.spawn().unwrap();
        let stdout = Lines::of(child.stdout.take().unwrap());
        let stderr = Lines::of(child.stderr.take().unwrap());
        Self {
            child,
            stdout,
            stderr,
        }
    }

    /// `VmRSS` or `VmHWM`, in MiB.
    pub fn memory(&self, key: &str) -> f64 {
        self.try_memory(key).unwrap()
    }

    /// Returns `None` once the process is ending.
    pub fn try_memory(&self, key: &str) -> Option<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()?)).ok()?;
        let (_, rest) = status.split_once(key)?;
        let kibibytes = rest.split_whitespace().nth(1)?;
        Some(kibibytes.parse::<f64>().unwrap() / 1024.0)
    }

    /// The most memory that it has had resident, in whole MiB.
    pub fn peak_memory(&self) -> u64 {
        self.memory("VmHWM") as u64
    }

    pub async fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id().unwrap());
        let status = Command::new("sh").args(["-c", &kill]).status().await;
        assert!(status.unwrap().success());
    }

    pub async fn end(&mut self) -> Output {
        let code = soon("the process to end", self.child.wait())
            .await
            .unwrap()
            .code();
        Output {
            code,
            stdout: self.stdout.all().await,
            stderr: self.stderr.all().await,
        }
    }
}

pub struct Lines {
    text: Arc<Mutex<String>>,
    reader: JoinHandle<()>,
}

impl Lines {
    fn of(pipe: impl AsyncRead + Unpin + Send + 'static) -> Self {
        let text = Arc::new(Mutex::new(String::new()));
        let mut lines = BufReader::new(pipe).lines();
        let sink = text.clone();
        let reader = tokio::spawn(async move {
            while let Some(line) = lines.next_line().await.unwrap() {
                // The test harness shows this if the test fails.
                if env!("CARGO_CRATE_NAME") == "e2e" {
                    println!("{line}");
                }
                sink.lock().unwrap().push_str(&format!("{line}\n"));
            }
        });
        Self { text, reader }
    }

    pub async fn line_with(&self, part: &str) -> String {
        let find = async || {
            self.text
                .lock()
                .unwrap()
                .lines()
                .find(|line| line.contains(part))
                .map(str::to_owned)
        };
        until(&format!("a line with `{part}`"), find).await
    }

    async fn all(&mut self) -> String {
        (&mut self.reader).await.unwrap();
        self.text.lock().unwrap().clone()
    }
}
