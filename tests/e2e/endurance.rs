//! Seeded trials of the promises under load: many crashes, and many faults.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, Mutex},
};

use reqwest::Method;
use tokio::{sync::watch, task::JoinSet};

use crate::rig::*;

/// Pays until the daemon dies, and notes each payment that it is sent. Some are declined.
async fn terminal(address: String, id: String, received: watch::Sender<Vec<String>>) -> Option<()> {
    let mut device = Device::Tcp(tokio::net::TcpStream::connect(address).await.ok()?);
    let http = http();
    let mut url = String::new();
    let mut token = String::new();
    loop {
        let request = device.next().await?;
        let payload = &request["payload"];
        if let Some(given) = payload["switcloud_url"].as_str() {
            let form = [
                ("grant_type", "client_credentials"),
                ("client_id", text(&payload["client_id"])),
                ("client_secret", text(&payload["client_secret"])),
            ];
            let granted: Value = http
                .post(format!("{given}/auth/token"))
                .form(&form)
                .send()
                .await
                .ok()?
                .json()
                .await
                .ok()?;
            url = given.to_owned();
            token = text(&granted["access_token"]).to_owned();
        } else if let Some(payment) = payload["payment_id"].as_str() {
            received.send_modify(|received| received.push(payment.to_owned()));
            let result =
                json!({"authorization": if payment.ends_with('0') { DECLINED } else { APPROVED }});
            http.put(format!("{url}/api/payment/payments/{payment}"))
                .bearer_auth(&token)
                .json(&result)
                .send()
                .await
                .ok()?;
        }
        device
            .answer(&request, json!({"status": {"code": 0}, "poi_id": id}))
            .await;
    }
}

/// Submits runs one after another and follows each, noting all that it is told.
async fn client(
    api: String,
    poi: String,
    seen: Arc<Mutex<HashMap<String, Vec<u8>>>>,
) -> Option<()> {
    let http = http();
    let request = json!({"poi_id": poi, "tests": vec![expects_approval(); 4]});
    loop {
        let run: Value = http
            .post(format!("http://{api}/api/v1/runs"))
            .json(&request)
            .send()
            .await
            .ok()?
            .json()
            .await
            .ok()?;
        let id = text(&run["id"]);
        seen.lock().unwrap().insert(id.to_owned(), Vec::new());
        let mut events = http
            .get(format!("http://{api}/api/v1/runs/{id}/events"))
            .send()
            .await
            .ok()?;
        while let Some(piece) = events.chunk().await.ok()? {
            seen.lock().unwrap().get_mut(id).unwrap().extend(piece);
        }
    }
}

#[tokio::test]
#[ignore = "keeps two cores busy for about a minute"]
async fn fifty_kills_under_load_break_no_promise() {
    let mut random = fastrand::Rng::with_seed(0x9F02);
    let received = watch::Sender::new(Vec::new());
    let seen = Arc::default();
    let mut daemon = Daemon::start().await;
    for _ in 0..50 {
        let mut load = JoinSet::new();
        for bench in (0..20).map(|bench| format!("bench {bench}")) {
            load.spawn(terminal(
                daemon.poi.clone(),
                bench.clone(),
                received.clone(),
            ));
            load.spawn(client(daemon.api.clone(), bench, Arc::clone(&seen)));
        }
        let moment = received.borrow().len() + random.usize(1..150);
        soon(
            "payments",
            received
                .subscribe()
                .wait_for(|received| received.len() >= moment),
        )
        .await
        .unwrap();
        daemon.process.child.kill().await.unwrap();
        soon("the load to end", load.join_all()).await;
        daemon = Daemon::in_folder(daemon.folder).await;
    }

    let seen = std::mem::take(&mut *seen.lock().unwrap());
    for (run, told) in &seen {
        daemon.cancel(run).await;
        let stored = daemon
            .request(Method::GET, &format!("/api/v1/runs/{run}/events"))
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap();
        assert!(stored.as_bytes().starts_with(told), "{run}");
    }
    let mut store = daemon.folder.database().await;
    let started = "SELECT body ->> 'payment_id' FROM events WHERE type = 'payment_started'";
    let recorded: HashSet<String> = HashSet::from_iter(store.values(started).await);
    let received = received.borrow().clone();
    assert_eq!(
        received.iter().collect::<HashSet<_>>().len(),
        received.len()
    );
    assert!(received.iter().all(|payment| recorded.contains(payment)));
    let most = "SELECT max(payments) FROM (SELECT count(*) AS payments FROM events WHERE type = \
         'payment_started' GROUP BY run, test)";
    assert_eq!(store.values::<i64>(most).await, [1]);
    assert_eq!(
        store.values::<String>("PRAGMA integrity_check").await,
        ["ok"]
    );
    let status = daemon.get("status").await;
    assert!(
        status["runs"]["interrupted"].as_u64() > Some(50)
            && status["runs"]["finished"].as_u64() > Some(50),
        "{status}"
    );
    println!(
        "{} payments in {} runs: {}",
        received.len(),
        seen.len(),
        status["runs"]
    );
}

#[tokio::test]
#[ignore = "keeps two cores busy for about a minute"]
async fn among_five_thousand_payments_with_every_fault_no_verdict_is_false() {
    let daemon = Daemon::with("timeouts = { payment = '3s', reply = '3s' }").await;
    let faults = [
        "--fault",
        "hang,disconnect,alert,error,late,wrong",
        "--fault-every",
        "12",
        "--seed",
        "1",
    ];
    let mut sim = daemon
        .sim(&[&faults[..], &["--count", "50", "--probe"]].concat())
        .await;
    until_true("50 benches", async || {
        daemon.get("status").await["benches"]["idle"] == 50
    })
    .await;
    let tests = approvals(100)["tests"].take();
    let mut runs = Vec::new();
    for bench in daemon.items("benches").await {
        runs.push(
            daemon
                .submit(json!({"poi_id": bench["poi_id"], "tests": tests, "probe": true}))
                .await,
        );
    }
    let mut results = Vec::new();
    for run in runs {
        daemon.get(&format!("runs/{run}?wait=10m")).await;
        results.extend(daemon.tests(&run).await);
    }
    until_true("every bench to be free", async || {
        daemon.get("status").await["benches"]["idle"] == 50
    })
    .await;

    sim.signal("TERM").await;
    let log = sim.end().await.stderr;
    let struck = log
        .lines()
        .filter_map(|line| line.split_once(" fault=")?.1.split_once(" payment_id="));
    let struck: HashMap<_, _> = struck
        .map(|(fault, id)| (id.trim_matches('"'), fault))
        .collect();
    let mut outcomes = HashMap::<_, usize>::new();
    for test in &results {
        let fault = struck
            .get(text(&test["payments"][0]["payment_id"]))
            .copied()
            .unwrap_or("none");
        *outcomes
            .entry((fault, test["reason"]["code"].as_str().unwrap_or("PASS")))
            .or_default() += 1;
    }
    println!("{outcomes:?}");
    let right = [
        ("none", "PASS"),
        ("wrong", "expectation"),
        ("hang", "timeout"),
        ("late", "timeout"),
        ("disconnect", "disconnected"),
        ("alert", "alert"),
        ("error", "device_error"),
    ];
    assert!(
        right
            .iter()
            .all(|outcome| outcomes.get(outcome) > Some(&30))
    );
    // A busy machine may time a payment out, which blames nobody.
    assert!(
        outcomes
            .keys()
            .all(|outcome| right.contains(outcome) || outcome.1 == "timeout")
    );
    assert_eq!(results.len(), 5000);
}
