//! The REST API's conventions: problems, paging, events, tokens and its description.

use std::{env, fs, path::Path};

use reqwest::Method;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::rig::*;

#[tokio::test]
async fn a_bad_request_is_refused_with_a_problem_that_names_the_cause() {
    let daemon = Daemon::start().await;
    daemon
        .folder
        .write("suites/broken/tests/t.yaml", "payments: []");
    let misspelt = test_of(json!({"outcome_parameter_set": {"status": "APROVED"}}));
    let unknown_scope = with(
        expects_approval(),
        "poi_config",
        json!({"emv_config": "shp"}),
    );
    let on_poi = |request| with(request, "poi_id", "p").to_string();
    let cases = [
        ("POST runs", "{".to_owned()),
        ("POST runs", json!({"suite": "example"}).to_string()),
        ("POST runs", on_poi(json!({}))),
        (
            "POST runs",
            on_poi(json!({"suite": "example", "payments": [{}]})),
        ),
        (
            "POST runs",
            on_poi(json!({"suite": "example", "selection": "0"})),
        ),
        ("POST runs", on_poi(json!({"suite": "exmple"}))),
        ("POST runs", on_poi(json!({"suite": "../suites/example"}))),
        ("POST runs", on_poi(json!({"suite": "broken"}))),
        (
            "POST runs",
            on_poi(json!({"suite": "example", "select": "8-10"})),
        ),
        ("POST runs", on_poi(json!({"tests": []}))),
        ("POST runs", on_poi(json!({"tests": [misspelt]}))),
        ("POST runs", on_poi(json!({"tests": [unknown_scope]}))),
        ("GET runs?limit=1001", String::new()),
        ("GET runs?state=finshed", String::new()),
        ("GET runs?bench=a", String::new()),
        ("GET runs/nonsense", String::new()),
        (
            "GET runs/00000000-0000-7000-8000-000000000000/events",
            String::new(),
        ),
        ("GET benches/nobody", String::new()),
        ("GET suites/configs", String::new()),
        ("GET nothing", String::new()),
        ("DELETE runs", String::new()),
    ];
    let mut transcript = String::new();
    for (line, body) in cases {
        let (method, path) = line.split_once(' ').unwrap();
        let response = daemon
            .request(method.parse().unwrap(), &format!("/api/v1/{path}"))
            .body(body.clone())
            .send()
            .await
            .unwrap();
        assert_eq!(
            response.headers()["content-type"],
            "application/problem+json",
            "{line}"
        );
        let status = response.status().as_u16();
        let problem = response.json::<Value>().await.unwrap();
        assert_eq!(problem["status"], status);
        transcript += &format!(
            "{line} {body}\n  {status} {}: {}\n",
            text(&problem["code"]),
            text(&problem["detail"])
        );
    }
    insta::assert_snapshot!(transcript);
    assert_eq!(daemon.get("runs").await, json!({"items": [], "next": null}));
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused_before_it_is_sent() {
    let daemon = Daemon::start().await;
    let mut stream = TcpStream::connect(&daemon.api).await.unwrap();
    let mut status = [0; 12];
    stream
        .write_all(
            b"POST /api/v1/runs HTTP/1.1\r\nHost: localhost\r\nContent-Length: 16777217\r\n\r\n",
        )
        .await
        .unwrap();
    soon("a reply", stream.read_exact(&mut status))
        .await
        .unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
}

#[tokio::test]
async fn a_repeated_idempotency_key_gives_the_first_run_even_in_a_race() {
    let daemon = Daemon::start().await;
    let submit = async |key: &str| {
        let request = daemon
            .request(Method::POST, "/api/v1/runs")
            .header("Idempotency-Key", key);
        let response = request
            .json(&json!({"poi_id": POI, "suite": "example"}))
            .send()
            .await
            .unwrap();
        let location = response.headers()["location"].to_str().unwrap().to_owned();
        assert_eq!(
            location,
            format!(
                "/api/v1/runs/{}",
                text(&response.json::<Value>().await.unwrap()["id"])
            )
        );
        location
    };
    let (first, twin, other) = tokio::join!(submit("a"), submit("a"), submit("b"));
    assert_eq!([twin, submit("a").await], [first.clone(), first.clone()]);
    assert_ne!(first, other);
    assert_eq!(daemon.get("status").await["runs"]["queued"], 2);
}

#[tokio::test]
async fn every_list_gives_the_same_items_in_pages_as_at_once() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&["--count", "5"]).await;
    until_true("5 benches", async || {
        daemon.get("status").await["benches"]["idle"] == 5
    })
    .await;
    let mut run = String::new();
    for name in ["s10", "S2", "s1.5", "t"] {
        daemon.folder.write(
            &format!("suites/{name}/tests/t.yaml"),
            "payments: [{amount: 1}]",
        );
        run = daemon.submit(json!({"suite": "example"})).await;
    }
    daemon.ended(&run).await;
    for list in [
        "benches",
        "suites",
        "runs",
        &format!("runs/{run}/tests"),
        &format!("runs/{run}/messages"),
    ] {
        let mut paged = Vec::new();
        let mut after = String::new();
        loop {
            let page = daemon.get(&format!("{list}?limit=2{after}")).await;
            paged.extend(page["items"].as_array().unwrap().clone());
            let Some(next) = page["next"].as_str() else {
                break;
            };
            after = format!("&after={next}");
        }
        assert!(paged.len() > 2, "{list}");
        assert_eq!(paged, daemon.items(list).await, "{list}");
    }
}

#[tokio::test]
async fn each_filter_lists_its_runs_newest_first() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let passed = daemon
        .submit(json!({"suite": "example", "select": "0"}))
        .await;
    let failed = daemon.submit(json!({"tests": [expects_approval()]})).await;
    let queued = daemon
        .submit(json!({"poi_id": "absent", "suite": "example"}))
        .await;
    daemon.ended(&failed).await;
    for (filter, runs) in [
        ("", vec![&queued, &failed, &passed]),
        ("poi_id=absent", vec![&queued]),
        ("suite=example", vec![&queued, &passed]),
        ("state=finished", vec![&failed, &passed]),
        ("verdict=FAIL", vec![&failed]),
        ("suite=example&verdict=pass", vec![&passed]),
        ("suite=' OR 1=1 --", vec![]),
    ] {
        let listed = daemon.items(&format!("runs?{filter}")).await;
        assert_eq!(
            listed
                .iter()
                .map(|run| text(&run["id"]))
                .collect::<Vec<_>>(),
            runs,
            "{filter}"
        );
    }
}

#[tokio::test]
async fn the_live_events_are_replayed_from_any_point() {
    let daemon = Daemon::start().await;
    let run = daemon
        .submit(json!({"suite": "example", "select": "0"}))
        .await;
    let events = || daemon.request(Method::GET, &format!("/api/v1/runs/{run}/events"));
    let live = events().send().await.unwrap();
    daemon
        .run_where(&run, |run| run["waiting"].is_string())
        .await;
    let _sim = daemon.sim(&[]).await;
    let live = soon("the stream's end", live.text()).await.unwrap();

    let blocks: Vec<_> = live
        .split_inclusive("\n\n")
        .filter(|block| !block.starts_with(':'))
        .collect();
    let kinds: Vec<_> = blocks
        .iter()
        .map(|block| block.lines().nth(1).unwrap().trim_start_matches("event: "))
        .collect();
    assert_eq!(
        kinds.join(" "),
        "run_queued run_waiting run_started messages test_started payment_started payment_ended \
         test_ended run_ended"
    );
    for seen in 0..=blocks.len() {
        let rest = events()
            .header("Last-Event-ID", seen)
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap();
        assert_eq!(rest, blocks[seen..].concat());
        assert!(rest.is_empty() || rest.starts_with(&format!("id: {}\n", seen + 1)));
    }
    assert_eq!(
        events()
            .header("Last-Event-ID", 99)
            .send()
            .await
            .unwrap()
            .status(),
        400
    );
}

async fn daemon_with_tokens() -> Daemon {
    let folder = Folder::new();
    folder.write("ci.token", "\u{FEFF}full-token\r\n");
    folder.write(
        "swittest.toml",
        "auth.tokens = [{ name = 'ci', token_file = 'ci.token', role = 'full' }, \
         { name = 'wall', token = 'read-token', role = 'read' }]",
    );
    Daemon::in_folder(folder).await
}

#[tokio::test]
async fn with_tokens_every_api_route_needs_one_of_its_role() {
    let daemon = daemon_with_tokens().await;
    let spec: Value = serde_json::from_str(&daemon.text("/openapi.json").await).unwrap();
    for (path, methods) in spec["paths"]
        .as_object()
        .unwrap()
        .iter()
        .filter(|(path, _)| *path != "/health")
    {
        for method in methods.as_object().unwrap().keys() {
            let request = || daemon.request(method.to_uppercase().parse().unwrap(), path);
            let status = async |token| {
                request()
                    .bearer_auth(token)
                    .send()
                    .await
                    .unwrap()
                    .status()
                    .as_u16()
            };
            assert_eq!(request().send().await.unwrap().status(), 401, "{path}");
            assert_eq!(status("full-toke").await, 401, "{path}");
            assert_eq!(
                status("read-token").await == 403,
                method == "post" || path.contains("sessions"),
                "{path}"
            );
            assert!(![401, 403].contains(&status("full-token").await), "{path}");
        }
    }
    assert_eq!(daemon.health().await.0, 200);
}

#[tokio::test]
async fn a_command_takes_its_token_from_the_environment() {
    let daemon = daemon_with_tokens().await;
    assert_has(
        &daemon.cli(&["runs"]).await.exits(4).stderr,
        "SWITTEST_TOKEN",
    );
    for (name, value) in [
        ("SWITTEST_TOKEN", "read-token"),
        ("SWITTEST_TOKEN_FILE", "ci.token"),
    ] {
        Process::start(daemon.command(&["runs"]).env(name, value))
            .end()
            .await
            .exits(0);
    }
}

#[tokio::test]
async fn the_committed_description_is_the_one_that_is_served() {
    let daemon = Daemon::start().await;
    assert_has(&daemon.text("/docs").await, "swagger-ui");
    let spec: Value = serde_json::from_str(&daemon.text("/openapi.json").await).unwrap();
    let served = format!("{spec:#}\n");
    for reference in served
        .split("\"$ref\": \"#")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap())
    {
        assert!(
            spec.pointer(reference).is_some(),
            "{reference} is not defined"
        );
    }

    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/openapi.json");
    if env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        fs::write(&file, &served).unwrap();
    }
    assert!(
        fs::read_to_string(file).unwrap() == served,
        "run `INSTA_UPDATE=always cargo test`"
    );
}
