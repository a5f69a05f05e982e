//! A daemon with instant devices, and the work that is put on it.

use std::{fs, time::Instant};

use futures_util::future::join_all;
use reqwest::Client;

use crate::{device, rig::*};

#[derive(Clone, Copy)]
pub enum Work {
    /// A 1003 and its reply.
    Bare,
    /// A payment in the embedded Switcloud, with ten checks.
    Full,
}

impl Work {
    /// The JSON of a request's key that holds this many tests.
    pub fn tests(self, count: usize) -> String {
        let full = |index| {
            let test = test_of(json!({
                "outcome_parameter_set": {"status": "APPROVED", "cvm": "NO CVM", "start": "N/A"},
                "error_indication": {"l2": "OK"},
                "user_interface_request_data": {"message_identifier": "APPROVED"},
                "data_record": {
                    "tags_present": ["9F26"],
                    "tags": {"9F02": "000000000500", "5F2A": "0978", "82": "19xx", "9F27": "40"},
                },
            }));
            with(
                named(&format!("test {index}"), test),
                "poi_config",
                json!({"emv_config": "shop"}),
            )
        };
        match self {
            Self::Bare => format!(r#""payments":{}"#, json!(vec![json!({}); count])),
            Self::Full => format!(
                r#""tests":{}"#,
                json!((0..count).map(full).collect::<Vec<_>>())
            ),
        }
    }
}

pub struct Load {
    pub daemon: Daemon,
    client: Client,
    benches: usize,
    _devices: Process,
}

impl Load {
    pub async fn start(benches: usize) -> Self {
        Self::on(Daemon::with(&pool_of(benches)).await, benches).await
    }

    pub async fn on(daemon: Daemon, benches: usize) -> Self {
        let _devices = device::connecting(&daemon.poi, "b", benches);
        until("the devices", async || {
            let status = daemon.get("status").await;
            (status["benches"]["idle"] == benches).then_some(status)
        })
        .await;
        Self {
            daemon,
            client: http(),
            benches,
            _devices,
        }
    }

    /// On a connection that stays open.
    pub async fn get(&self, path: &str) -> Vec<u8> {
        let response = self
            .client
            .get(format!("http://{}{path}", self.daemon.api))
            .send()
            .await
            .unwrap();
        response
            .error_for_status()
            .unwrap()
            .bytes()
            .await
            .unwrap()
            .into()
    }

    /// Submits a request's JSON, and returns the run's ID.
    pub async fn submit(&self, request: String) -> String {
        let request = self
            .client
            .post(format!("http://{}/api/v1/runs", self.daemon.api))
            .body(request);
        let run: Value = request
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap()
            .json()
            .await
            .unwrap();
        text(&run["id"]).to_owned()
    }

    pub async fn pass(&self, request: String, count: usize) {
        let run = self.submit(request).await;
        let ended = self.get(&format!("/api/v1/runs/{run}?wait=1h")).await;
        let ended: Value = serde_json::from_slice(&ended).unwrap();
        assert_eq!(ended["counts"]["pass"], count);
    }

    /// Gives each bench a run of this many tests, and gives the tests a second from the first
    /// request to the last verdict.
    pub async fn rate(&self, work: Work, count: usize) -> f64 {
        let tests = work.tests(count);
        let start = Instant::now();
        let run = |bench| self.pass(format!(r#"{{"poi_id":"b{bench}",{tests}}}"#), count);
        join_all((0..self.benches).map(run)).await;
        (self.benches * count) as f64 / start.elapsed().as_secs_f64()
    }

    /// The same as `rate`, with all the tests in one run on the pool. Their JSON is made before the
    /// clock starts.
    pub async fn pooled_rate(&self, work: Work, count: usize) -> f64 {
        let all = self.benches * count;
        let request = format!(r#"{{"pool":"all",{}}}"#, work.tests(all));
        let start = Instant::now();
        self.pass(request, all).await;
        all as f64 / start.elapsed().as_secs_f64()
    }

    /// Stops the daemon, and returns its folder.
    pub async fn stop(mut self) -> Folder {
        self.daemon.process.signal("TERM").await;
        self.daemon.process.end().await;
        self.daemon.folder
    }
}

/// The settings of a pool named `all`, with the benches of a `Load`.
pub fn pool_of(benches: usize) -> String {
    format!(
        "pools.all.poi_ids = {:?}",
        Vec::from_iter((0..benches).map(|bench| format!("b{bench}")))
    )
}

/// The descriptors and the processor time that a process uses.
pub struct Usage(u32);

impl Usage {
    pub fn of(process: &Process) -> Self {
        Self(process.child.id().unwrap())
    }

    pub fn descriptors(&self) -> usize {
        fs::read_dir(format!("/proc/{}/fd", self.0))
            .unwrap()
            .count()
    }

    /// User and system time, which Linux counts in hundredths of a second.
    pub fn cpu_seconds(&self) -> f64 {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.0)).unwrap();
        let (_, after_name) = stat.rsplit_once(") ").unwrap();
        let fields: Vec<_> = after_name.split(' ').collect();
        let user: f64 = fields[11].parse().unwrap();
        let system: f64 = fields[12].parse().unwrap();
        (user + system) / 100.0
    }
}
