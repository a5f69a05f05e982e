//! Single jobs that are large but within the limits. Each is done at two sizes, by a daemon whose
//! memory is capped.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use reqwest::Method;

use crate::{
    load::pool_of,
    rig::*,
    trials::{MIB, millis, sized},
};

const CAP_MIB: usize = 1024;

pub async fn measure() {
    let pool = pool_of(1_000);
    at_two_sizes(
        "runs queued on 1,000 offline benches",
        10_000,
        &pool,
        queued_runs,
    )
    .await;
    at_two_sizes("tags, recorded and compared", 9_000, "", distinct_tags).await;
    at_two_sizes("signals, and a tenth as many expected", 5_000, "", signals).await;
    at_two_sizes("tests that share a scope of 57 KB", 5_000, "", shared_scope).await;
    at_two_sizes("tests of 1,000 empty payments", 1_000, "", empty_payments).await;
    at_two_sizes("zeros in a request", 8_000_000, "", zeros).await;
    at_two_sizes(
        "traces of 288 KB, with 40 stalled reports",
        500,
        "",
        long_traces,
    )
    .await;
    at_two_sizes("misspelt names in a suite", 20_000, "", misspelt_names).await;
}

/// Does the job at a tenth of the size and at the whole, and meanwhile asks for `/health` again and
/// again.
async fn at_two_sizes(name: &str, size: usize, settings: &str, job: impl AsyncFn(&Daemon, usize)) {
    for size in [sized(size / 10), sized(size)] {
        let cap = format!("ulimit -d {}", CAP_MIB << 10);
        let daemon = Daemon::after(&["sh"], &cap, Folder::with_example(settings).await).await;
        let start = Instant::now();
        let asking = tokio::sync::watch::Sender::new(Duration::ZERO);
        let slowest = asking.subscribe();
        let url = format!("http://{}/health", daemon.api);
        // This has a thread of its own, so that making the job's input does not count as a slow
        // answer.
        let asker = std::thread::spawn(move || ask_again_and_again(&url, &asking));
        job(&daemon, size).await;
        println!(
            "  {size:>7} {name:42} {:>6.0} ms, at most {:>3.0} MiB, store {:>4.1} MiB, /health \
             within {:.0} ms",
            millis(start.elapsed()),
            daemon.process.memory("VmHWM"),
            daemon.folder.store_size().await as f64 / MIB,
            millis(*slowest.borrow()),
        );
        drop(slowest);
        asker.join().unwrap();
    }
}

/// Keeps the time of the slowest answer in `slowest`, until nobody watches that.
fn ask_again_and_again(url: &str, slowest: &tokio::sync::watch::Sender<Duration>) {
    let client = reqwest::blocking::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap();
    while !slowest.is_closed() {
        let start = Instant::now();
        client.get(url).send().unwrap().error_for_status().unwrap();
        slowest.send_modify(|slowest| *slowest = start.elapsed().max(*slowest));
        std::thread::sleep(Duration::from_millis(10));
    }
}

async fn queued_runs(daemon: &Daemon, runs: usize) {
    let client = http();
    let request = with(approvals(1), "pool", "all");
    for _ in 0..runs {
        let post = client
            .post(format!("http://{}/api/v1/runs", daemon.api))
            .json(&request);
        post.send().await.unwrap().error_for_status().unwrap();
    }
}

/// Runs the request's tests, and returns the run's ID. The terminal approves each payment, and adds
/// the logs and the tags that `write` gives for its index.
async fn run_writing(
    daemon: &Daemon,
    request: Value,
    write: impl Fn(usize) -> (Value, String),
) -> String {
    let mut poi = Device::poi(daemon).await;
    let count = request["tests"].as_array().unwrap().len();
    let run = daemon.submit(request).await;
    let switcloud = poi.log_in().await;
    for index in 0..count {
        let (logs, tags) = write(index);
        poi.report(
            &switcloud,
            logs,
            json!({"authorization": format!("{APPROVED}{tags}")}),
        )
        .await;
    }
    daemon.ended(&run).await;
    drop(poi);
    daemon
        .bench_where(POI, |bench| bench["poi"].is_null())
        .await;
    run
}

async fn distinct_tags(daemon: &Daemon, tags: usize) {
    let element = |n: usize, value| {
        format!(
            "DF{:02X}{:02X}{:02X}01{value}",
            0xC0 | n >> 14,
            0x80 | n >> 7 & 0x7F,
            n & 0x7F
        )
    };
    let write = |value| {
        let record = String::from_iter((0..tags).map(|n| element(n, value)));
        (
            json!({}),
            format!("FF810583{:06X}{record}", record.len() / 2),
        )
    };
    let before = run_writing(daemon, approvals(1), |_| write("01")).await;
    let after = run_writing(daemon, approvals(1), |_| write("02")).await;
    let paths = [
        format!("/api/v1/runs/{before}/recording"),
        format!("/api/v1/runs/{before}/diff/{after}"),
    ];
    let answers = join_all(paths.iter().map(|path| daemon.text(path))).await;
    let diff = &answers[1];
    assert!(diff.len() > 20 * tags);
}

/// No signal matches, which is the most work.
async fn signals(daemon: &Daemon, signals: usize) {
    let entry = json!({"outcome_parameter_set": {"status": "DECLINED"}});
    let test = test_of(json!({"intermediate_signals": vec![entry; signals.div_ceil(10)]}));
    let logs = json!({"signals": tlv("E1", APPROVED).repeat(signals)});
    let run = run_writing(daemon, json!({"tests": [test]}), |_| {
        (logs.clone(), String::new())
    })
    .await;
    assert_eq!(daemon.ended(&run).await["verdict"], "FAIL");
}

async fn shared_scope(daemon: &Daemon, tests: usize) {
    daemon.folder.add_scope("large", 200);
    let test = |n| {
        with(
            expects_approval(),
            "poi_config",
            json!({"name": format!("{n}"), "emv_config": "large"}),
        )
    };
    daemon
        .submit(json!({"tests": Vec::from_iter((0..tests).map(test))}))
        .await;
}

async fn empty_payments(daemon: &Daemon, tests: usize) {
    let test = json!({"vcard": [MASTERCARD], "payments": vec![json!({}); 1_000]});
    daemon.submit(json!({"tests": vec![test; tests]})).await;
}

async fn zeros(daemon: &Daemon, zeros: usize) {
    let body = format!(r#"{{"poi_id":"b","tests":[{}0]}}"#, "0,".repeat(zeros));
    let response = daemon
        .request(Method::POST, "/api/v1/runs")
        .body(body)
        .send()
        .await
        .unwrap();
    assert!(response.status().is_client_error());
}

async fn long_traces(daemon: &Daemon, tests: usize) {
    let line = |test: usize, line: usize| {
        format!("{line:06} the kernel of test {test:04} takes its next step\n")
    };
    let logs =
        |test| json!({"trace": String::from_iter((0..5_700).map(|number| line(test, number)))});
    // Otherwise only the digest of a trace is stored.
    let request = with(approvals(tests), "keep_card_data", true);
    let run = run_writing(daemon, request, |test| (logs(test), String::new())).await;
    let path = format!("/api/v1/runs/{run}/report?format=json");
    let stalled = join_all((0..40).map(|_| daemon.request(Method::GET, &path).send())).await;
    for report in &stalled {
        assert!(report.as_ref().unwrap().status().is_success());
    }
    let path = format!("/api/v1/runs/{run}/tests?limit=1000");
    assert!(daemon.text(&path).await.len() > 288_000 * tests);
}

async fn misspelt_names(daemon: &Daemon, names: usize) {
    for name in 0..names.min(2_000) {
        daemon.folder.write(
            &format!("suites/long/tests/test-{name}.json"),
            expects_approval().to_string(),
        );
    }
    let listed = Vec::from_iter((0..names).map(|name| json!({"name": format!("tset-{name}")})));
    daemon.folder.write(
        "suites/long/suite.json",
        json!({"tests": listed}).to_string(),
    );
    assert_has(
        &daemon.cli(&["verify", "suites/long"]).await.exits(1).stdout,
        "tset-0",
    );
}
