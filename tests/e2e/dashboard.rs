//! The dashboard's pages and forms, over plain HTTP.

use reqwest::{Client, Response, redirect::Policy};

use crate::rig::*;

struct Visitor {
    client: Client,
    url: String,
    cookie: String,
}

impl Visitor {
    fn of(daemon: &Daemon) -> Self {
        drop(http());
        let client = Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .redirect(Policy::none())
            .build()
            .unwrap();
        Self {
            client,
            url: format!("http://{}", daemon.api),
            cookie: String::new(),
        }
    }

    async fn get(&self, path: &str) -> Response {
        self.client
            .get(format!("{}{path}", self.url))
            .header("cookie", &self.cookie)
            .send()
            .await
            .unwrap()
    }

    async fn post(&self, path: &str, form: &[(&str, &str)]) -> Response {
        self.client
            .post(format!("{}{path}", self.url))
            .header("cookie", &self.cookie)
            .form(form)
            .send()
            .await
            .unwrap()
    }

    async fn log_in(&mut self, secret: &str, next: &str) -> String {
        let response = self
            .post("/login", &[("secret", secret), ("next", next)])
            .await;
        let cookie = response.headers()["set-cookie"].to_str().unwrap();
        assert_has(cookie, "HttpOnly");
        cookie
            .split(';')
            .next()
            .unwrap()
            .clone_into(&mut self.cookie);
        location(&response)
    }
}

fn location(response: &Response) -> String {
    assert_eq!(response.status(), 303);
    response.headers()["location"].to_str().unwrap().to_owned()
}

async fn daemon_with_tokens() -> Daemon {
    let tokens = "{ name = 'ops', token = 'open-sesame', role = 'full' }, { name = 'wall', \
         token = 'just-look', role = 'read' }";
    Daemon::with(&format!("[auth]\ntokens = [{tokens}]")).await
}

const START: [(&str, &str); 2] = [("suite", "example"), ("place", "poi:absent")];

/// Logs in with the role `full`, starts a run and logs out. Returns the path of the run's page.
async fn start_run(visitor: &mut Visitor) -> String {
    visitor.log_in("open-sesame", "/").await;
    let run = location(&visitor.post("/runs", &START).await);
    visitor.post("/logout", &[]).await;
    run
}

#[tokio::test]
async fn a_wrong_secret_is_no_login() {
    let daemon = daemon_with_tokens().await;
    let visitor = Visitor::of(&daemon);
    assert_eq!(
        visitor
            .post("/login", &[("secret", "guess")])
            .await
            .status(),
        401
    );
}

#[tokio::test]
async fn a_login_never_leads_to_another_site() {
    let daemon = daemon_with_tokens().await;
    let mut visitor = Visitor::of(&daemon);
    assert_eq!(
        visitor.log_in("open-sesame", "//elsewhere.example").await,
        "/"
    );
}

#[tokio::test]
async fn another_site_cannot_use_a_visitors_login() {
    let daemon = daemon_with_tokens().await;
    let mut visitor = Visitor::of(&daemon);
    visitor.log_in("open-sesame", "/").await;
    let foreign = visitor
        .client
        .post(format!("{}/runs", visitor.url))
        .header("origin", "http://elsewhere.example");
    assert_eq!(
        foreign
            .header("cookie", &visitor.cookie)
            .form(&START)
            .send()
            .await
            .unwrap()
            .status(),
        403
    );
}

#[tokio::test]
async fn with_tokens_every_page_needs_a_login() {
    let daemon = daemon_with_tokens().await;
    let mut visitor = Visitor::of(&daemon);
    let run = start_run(&mut visitor).await;
    let id = run.trim_start_matches("/runs/");
    let pages = [
        "/",
        "/runs",
        "/tlv",
        &run,
        &format!("{run}/tests/0"),
        &format!("{run}/report"),
        &format!("/compare?before={id}&after={id}"),
    ];
    for page in pages {
        assert!(
            location(&visitor.get(page).await).starts_with("/login?next="),
            "{page}"
        );
    }
    assert!(location(&visitor.post("/runs", &START).await).starts_with("/login"));

    assert_eq!(visitor.log_in("just-look", &run).await, run);
    for page in pages {
        assert_eq!(visitor.get(page).await.status(), 200, "{page}");
    }
}

#[tokio::test]
async fn a_reader_cannot_act() {
    let daemon = daemon_with_tokens().await;
    let mut visitor = Visitor::of(&daemon);
    let run = start_run(&mut visitor).await;
    visitor.log_in("just-look", &run).await;
    let quarantine = [("poi_id", "absent"), ("quarantine", "true")];
    for (path, form) in [
        ("/runs", &START[..]),
        (&run, &[("cancel", "true")]),
        ("/benches", &quarantine),
    ] {
        assert_eq!(visitor.post(path, form).await.status(), 403, "{path}");
    }
    assert_eq!(visitor.get("/api/v1/runs").await.status(), 401);
}

async fn daemon_with_pool() -> Daemon {
    Daemon::with("[pools.p]\npoi_ids = ['a']").await
}

#[tokio::test]
async fn the_start_form_refuses_a_label_without_a_value() {
    let daemon = daemon_with_pool().await;
    let visitor = Visitor::of(&daemon);
    let refused = visitor
        .post(
            "/runs",
            &[
                ("suite", "example"),
                ("place", "pool:p"),
                ("labels", "firmware"),
            ],
        )
        .await;
    assert_has(&refused.text().await.unwrap(), "is not NAME=VALUE");
}

#[tokio::test]
async fn a_run_that_a_form_cancelled_can_be_run_again_by_a_form() {
    let daemon = daemon_with_pool().await;
    let visitor = Visitor::of(&daemon);
    let form = [
        ("suite", "example"),
        ("place", "pool:p"),
        ("select", "0-1"),
        ("labels", "firmware = 7, by=me"),
    ];
    let page = location(&visitor.post("/runs", &form).await);
    visitor.post(&page, &[("cancel", "true")]).await;
    let run = daemon.ended(page.trim_start_matches("/runs/")).await;
    assert_eq!(run["state"], "cancelled");
    assert_eq!(run["labels"], json!({"firmware": "7", "by": "me"}));

    let _sim = daemon.sim_as("a", &[]).await;
    let again = location(&visitor.post(&page, &[("only", "unfinished")]).await);
    assert_eq!(
        daemon.verdicts(again.trim_start_matches("/runs/")).await,
        ["PASS", "PASS"]
    );
}

#[tokio::test]
async fn a_form_takes_a_bench_out_of_service() {
    let daemon = daemon_with_pool().await;
    let _sim = daemon.sim_as("a", &[]).await;
    let visitor = Visitor::of(&daemon);
    visitor
        .post("/benches", &[("poi_id", "a"), ("quarantine", "true")])
        .await;
    assert_has(&daemon.text("/").await, "taken out by hand");
}

async fn decode(daemon: &Daemon, hex: &str) -> String {
    let response = Visitor::of(daemon).post("/tlv", &[("hex", hex)]).await;
    response.text().await.unwrap()
}

#[tokio::test]
async fn the_decoder_gives_a_meaning_or_an_alert() {
    let daemon = Daemon::start().await;
    assert_has(&decode(&daemon, APPROVED).await, "status: APPROVED");
    assert_has(&decode(&daemon, "9F02 06 00").await, "role=\"alert\">");
}

#[tokio::test]
async fn foreign_text_stays_text_wherever_it_is_shown() {
    const MARKUP: &str = "<x y=\"z\">&lt;]]>";
    let nasty = format!("{MARKUP}\u{0}\u{1b}[31m\u{202e}\u{ffff}");
    let daemon = Daemon::with(&format!("[pools.'{MARKUP}']\npoi_ids = ['{MARKUP}']")).await;
    let mut poi = Device::named(&daemon, MARKUP).await;
    let test = json!({
        "name": nasty,
        "description": nasty,
        "payments": [{"amount": "1", "prompt": nasty}],
    });
    let request = json!({
        "pool": MARKUP,
        "name": nasty,
        "labels": {"a": nasty},
        "retries": 1,
        "tests": [test],
    });
    let run = daemon.submit(request).await;
    poi.log_in().await;
    for _ in 0..2 {
        let request = poi.expect(1003).await;
        poi.answer(&request, json!({"status": {"code": 7, "message": nasty}}))
            .await;
        poi.identify(MARKUP).await;
    }
    daemon.ended(&run).await;
    poi.alert(1, &nasty).await;
    until_true("the alert", async || {
        daemon.items("benches").await[0]["alert"].is_object()
    })
    .await;

    let other = daemon
        .submit(json!({"poi_id": "absent", "suite": "example"}))
        .await;
    let pages = [
        "/".to_owned(),
        "/runs".to_owned(),
        format!("/compare?before={run}&after={other}"),
    ];
    let of_run = [
        "",
        "/tests/0",
        "/report?format=html",
        "/report?format=junit",
    ]
    .map(|page| format!("/runs/{run}{page}"));
    for path in pages.iter().chain(&of_run) {
        let page = daemon.text(path).await;
        assert_has(&page, "&lt;x y=&quot;z&quot;&gt;&amp;lt;]]&gt;");
        assert!(
            !page.contains("<x") && !page.contains(['\0', '\u{1b}', '\u{202e}', '\u{ffff}']),
            "{path}"
        );
    }
}

#[tokio::test]
async fn an_unknown_address_or_a_bad_query_gets_a_page() {
    let daemon = Daemon::start().await;
    for (path, status) in [
        ("/nowhere", 404),
        ("/runs/nonsense", 404),
        ("/runs?after=1", 400),
        ("/runs?verdict=maybe", 422),
        ("/compare", 422),
        ("/runs/last/report", 404),
    ] {
        let response = daemon
            .request(reqwest::Method::GET, path)
            .header("accept", "text/html")
            .send()
            .await
            .unwrap();
        assert_eq!(response.status(), status, "{path}");
        assert!(response.headers().contains_key("content-security-policy"));
        assert_has(&response.text().await.unwrap(), "Back to the lab");
    }
}

#[tokio::test]
async fn a_bench_without_its_probe_is_not_called_idle() {
    let daemon = Daemon::start().await;
    let _poi = Device::poi(&daemon).await;
    let probe = Device::probe(&daemon).await;
    drop(probe);
    daemon
        .bench_where(POI, |bench| bench["lacks_probe"] == true)
        .await;
    let page = daemon.text("/").await;
    assert!(page.contains("1 no probe") && !page.contains("idle"));
    assert_has(&daemon.cli(&["benches"]).await.stdout, "no probe");
}

#[tokio::test]
async fn the_labs_page_keeps_an_old_run_that_is_still_queued() {
    let daemon = Daemon::start().await;
    let queued = daemon.submit(with(approvals(1), "poi_id", "absent")).await;
    for _ in 0..9 {
        let newer = daemon.submit(with(approvals(1), "poi_id", "absent")).await;
        daemon.cancel(&newer).await;
    }
    assert_has(&daemon.text("/").await, &queued);
}

#[tokio::test]
async fn only_a_rerun_that_can_run_something_is_offered() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let left_out = with(expects_approval(), "ics", json!(["absent"]));
    for (request, is_offered) in [
        (json!({"tests": [left_out], "ics": []}), true),
        (json!({"payments": [{"payment_id": "mine"}]}), false),
    ] {
        let run = daemon.submit(request).await;
        daemon.ended(&run).await;
        let page = daemon.text("/runs/last").await;
        assert_eq!(page.contains("Run again"), is_offered);
        assert!(!page.contains("unfinished"));
    }
}

#[tokio::test]
async fn the_decoder_marks_an_error_after_what_it_could_read() {
    let daemon = Daemon::start().await;
    for (hex, parts) in [
        (
            "0x9C, 0x01, 0x00,\r\n0x9F, 0x02, 0x06",
            ["at byte 3", "0x<mark>9F</mark>"],
        ),
        (
            "9C\r\n01\r\n00 9G",
            ["at line 3, column 5", "9<mark>G</mark>"],
        ),
    ] {
        let page = decode(&daemon, hex).await;
        for part in parts {
            assert_has(&page, part);
        }
        assert_has(&page, "Transaction Type");
    }
}
