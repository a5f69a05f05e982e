//! A daemon on free ports, with the example suite, and its REST API.

use reqwest::{Method, RequestBuilder};
use tokio::process::Command;

use super::{Folder, Output, POI, Process, Value, http, json, text, until};

pub struct Daemon {
    pub process: Process,
    pub folder: Folder,
    pub api: String,
    pub device_http: String,
    pub poi: String,
    pub probe: String,
}

impl Daemon {
    pub async fn start() -> Self {
        Self::with("").await
    }

    pub async fn with(settings: &str) -> Self {
        Self::in_folder(Folder::with_example(settings).await).await
    }

    pub async fn in_folder(folder: Folder) -> Self {
        Self::started_by(folder.command(&["serve"]), folder).await
    }

    /// Starts it from a shell, which first runs `prelude`.
    pub async fn after(shell: &[&str], prelude: &str, folder: Folder) -> Self {
        let mut command = Command::new(shell[0]);
        command.args(&shell[1..]).args([
            "-c",
            &format!("{prelude} && exec \"$0\" serve"),
            env!("CARGO_BIN_EXE_swittest"),
        ]);
        command.current_dir(folder.path(""));
        Self::started_by(command, folder).await
    }

    pub async fn started_by(mut command: Command, folder: Folder) -> Self {
        let process = Process::start(command.envs(Self::listen(["127.0.0.1:0"; 4])));
        let ready = process.stderr.line_with("ready api=").await;
        let address = |key: &str| {
            let (_, rest) = ready.split_once(&format!(" {key}=")).unwrap();
            rest.split(' ').next().unwrap().to_owned()
        };
        Self {
            process,
            folder,
            api: address("api"),
            device_http: address("device_http"),
            poi: address("poi"),
            probe: address("probe"),
        }
    }

    pub fn listen(addresses: [&str; 4]) -> impl Iterator<Item = (String, &str)> {
        ["API", "DEVICE_HTTP", "POI", "PROBE"]
            .map(|key| format!("SWITTEST__LISTEN__{key}"))
            .into_iter()
            .zip(addresses)
    }

    /// Waits until retention has deleted runs, and returns the line that says so.
    pub async fn deleted_old_runs(&self) -> String {
        let log = &self.process.stderr;
        log.line_with("older than store.keep_days").await
    }

    /// Sends a signal, and starts another daemon in the same folder once this one is gone.
    pub async fn restart(mut self, signal: &str) -> Self {
        self.process.signal(signal).await;
        self.process.end().await;
        Self::in_folder(self.folder).await
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.folder.command(arguments);
        command.env("SWITTEST_URL", format!("http://{}", self.api));
        command.envs(Self::listen(
            [&self.api, &self.device_http, &self.poi, &self.probe].map(String::as_str),
        ));
        command
    }

    pub async fn cli(&self, arguments: &[&str]) -> Output {
        Process::start(&mut self.command(arguments)).end().await
    }

    /// Starts the simulator, and waits for its first POI.
    pub async fn sim(&self, flags: &[&str]) -> Process {
        let sim = Process::start(self.command(&["sim"]).args(flags));
        self.bench_where(POI, |bench| !bench["poi"].is_null()).await;
        sim
    }

    /// Starts a simulator with this ID, and waits for it.
    pub async fn sim_as(&self, id: &str, flags: &[&str]) -> Process {
        let sim = Process::start(self.command(&["sim", "--poi-id", id]).args(flags));
        self.bench_where(id, |bench| !bench["poi"].is_null()).await;
        sim
    }

    /// The body of a page or a report.
    pub async fn text(&self, path: &str) -> String {
        self.request(Method::GET, path)
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap()
            .text()
            .await
            .unwrap()
    }

    /// All the run's events, once it has ended.
    pub async fn events(&self, run: &str) -> Vec<Value> {
        let stream = super::soon(
            "the events",
            self.text(&format!("/api/v1/runs/{run}/events")),
        )
        .await;
        stream
            .lines()
            .filter_map(|line| line.strip_prefix("data: "))
            .map(|json| serde_json::from_str(json).unwrap())
            .collect()
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        http().request(method, format!("http://{}{path}", self.api))
    }

    pub async fn get(&self, path: &str) -> Value {
        self.request(Method::GET, &format!("/api/v1/{path}"))
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap()
    }

    pub async fn health(&self) -> (u16, String) {
        let response = self.request(Method::GET, "/health").send().await.unwrap();
        (response.status().as_u16(), response.text().await.unwrap())
    }

    pub async fn post(&self, path: &str, body: &Value) -> (u16, Value) {
        let response = self
            .request(Method::POST, &format!("/api/v1/{path}"))
            .json(body)
            .send()
            .await
            .unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    /// Submits a run, on the usual POI unless it names another or a pool, and gives its ID.
    pub async fn submit(&self, mut request: Value) -> String {
        if request["pool"].is_null() {
            request
                .as_object_mut()
                .unwrap()
                .entry("poi_id")
                .or_insert(json!(POI));
        }
        let (status, run) = self.post("runs", &request).await;
        assert_eq!(status, 201, "{run}");
        text(&run["id"]).to_owned()
    }

    pub async fn last_run(&self) -> String {
        text(&self.get("runs/last").await["id"]).to_owned()
    }

    pub async fn cancel(&self, run: &str) {
        assert_eq!(
            self.post(&format!("runs/{run}/cancel"), &json!({})).await.0,
            200
        );
    }

    pub async fn ended(&self, run: &str) -> Value {
        let run = self.get(&format!("runs/{run}?wait=60s")).await;
        assert!(run["verdict"].is_string(), "{run}");
        run
    }

    /// The run's tests, once it has ended.
    pub async fn tests(&self, run: &str) -> Vec<Value> {
        self.ended(run).await;
        self.items(&format!("runs/{run}/tests?limit=1000")).await
    }

    pub async fn items(&self, path: &str) -> Vec<Value> {
        self.get(path).await["items"].as_array().unwrap().clone()
    }

    /// Each test's verdict and, if it has one, its reason's code.
    pub async fn verdicts(&self, run: &str) -> Vec<String> {
        let verdict = |test: &Value| match test["reason"]["code"].as_str() {
            Some(code) => format!("{} {code}", text(&test["verdict"])),
            None => text(&test["verdict"]).to_owned(),
        };
        self.tests(run).await.iter().map(verdict).collect()
    }

    pub async fn bench_where(&self, id: &str, holds: impl Fn(&Value) -> bool) -> Value {
        until("the bench", async || {
            Some(self.get(&format!("benches/{id}")).await).filter(&holds)
        })
        .await
    }

    pub async fn run_where(&self, id: &str, holds: impl Fn(&Value) -> bool) -> Value {
        until("the run", async || {
            Some(self.get(&format!("runs/{id}")).await).filter(&holds)
        })
        .await
    }
}
