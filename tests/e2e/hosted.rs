//! The hosted Swittest API, as a client that knows nothing else sees it.

use reqwest::Method;
use tokio::io::AsyncWriteExt;

use crate::rig::{cloud::Cloud, *};

struct Client<'d> {
    daemon: &'d Daemon,
    token: String,
}

impl<'d> Client<'d> {
    async fn log_in(daemon: &'d Daemon, form: &[(&str, &str)]) -> (Self, Value) {
        let mut client = Self {
            daemon,
            token: String::new(),
        };
        let (_, granted) = client.form("/auth/token", form).await;
        if let Some(token) = granted["access_token"].as_str() {
            client.token = token.to_owned();
        }
        (client, granted)
    }

    async fn anyone(daemon: &'d Daemon) -> Self {
        Self::log_in(
            daemon,
            &[
                ("grant_type", "password"),
                ("username", "any"),
                ("password", "any"),
            ],
        )
        .await
        .0
    }

    async fn send(&self, request: reqwest::RequestBuilder) -> (u16, Value) {
        let response = request.bearer_auth(&self.token).send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    async fn get(&self, path: &str) -> (u16, Value) {
        self.send(self.daemon.request(Method::GET, path)).await
    }

    async fn post(&self, path: &str, body: &Value) -> (u16, Value) {
        self.send(self.daemon.request(Method::POST, path).json(body))
            .await
    }

    async fn form(&self, path: &str, form: &[(&str, &str)]) -> (u16, Value) {
        self.send(self.daemon.request(Method::POST, path).form(form))
            .await
    }

    async fn run(&self, path: &str, body: &Value) -> Vec<Value> {
        let response = self
            .daemon
            .request(Method::POST, path)
            .bearer_auth(&self.token)
            .json(body)
            .send()
            .await
            .unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        response
            .text()
            .await
            .unwrap()
            .lines()
            .filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok())
            .collect()
    }
}

fn settings() -> Value {
    json!({"settings": {
        "poi_id": POI, "org_admin_email": "admin@lab.example", "org_admin_password": "admin-secret",
        "user_machine_client_id": "machine", "user_machine_client_secret": "machine-secret",
    }})
}

const CI_TOKEN: &str = "tokens = [{ name = 'ci', token = 'ci-token', role = 'full' }]";

#[tokio::test]
async fn a_login_gives_the_role_of_its_user_or_token() {
    let folder = Folder::new();
    let mut hashing = Process::start(&mut folder.command(&["hash-password"]));
    hashing
        .child
        .stdin
        .take()
        .unwrap()
        .write_all(b"correct horse\r\n")
        .await
        .unwrap();
    let hash = hashing.end().await.exits(0).stdout;
    let auth = format!(
        "[auth]\nusers = [{{ name = 'a@lab.example', password_hash = '{}', role = 'read' }}]\n\
         {CI_TOKEN}",
        hash.trim()
    );
    let daemon = Daemon::with(&auth).await;
    for (form, read, parse) in [
        (
            [
                ("grant_type", "password"),
                ("username", "a@lab.example"),
                ("password", "correct horse"),
            ],
            200,
            403,
        ),
        (
            [
                ("grant_type", "password"),
                ("username", "a@lab.example"),
                ("password", "wrong"),
            ],
            401,
            401,
        ),
        (
            [
                ("grant_type", "password"),
                ("username", "b@lab.example"),
                ("password", "correct horse"),
            ],
            401,
            401,
        ),
        (
            [
                ("grant_type", "client_credentials"),
                ("client_id", "ci"),
                ("client_secret", "ci-token"),
            ],
            200,
            200,
        ),
        (
            [
                ("grant_type", "client_credentials"),
                ("client_id", "other"),
                ("client_secret", "ci-token"),
            ],
            401,
            401,
        ),
    ] {
        let (client, _) = Client::log_in(&daemon, &form).await;
        assert_eq!(client.get("/api/suites").await.0, read, "{form:?}");
        assert_eq!(
            client.form("/api/parse/list-tags", &[]).await.0,
            parse,
            "{form:?}"
        );
    }
}

#[tokio::test]
async fn a_token_is_good_until_it_is_refreshed_or_revoked() {
    let daemon = Daemon::with(&format!("[auth]\n{CI_TOKEN}")).await;
    let (mut client, first) = Client::log_in(
        &daemon,
        &[
            ("grant_type", "client_credentials"),
            ("client_id", "ci"),
            ("client_secret", "ci-token"),
        ],
    )
    .await;
    assert_eq!(first["token_type"], "Bearer");
    assert_eq!(first["expires_in"], 300);
    assert_eq!(first["refresh_expires_in"], 1800);
    let (_, second) = client
        .form(
            "/auth/refresh-token",
            &[("refresh_token", text(&first["refresh_token"]))],
        )
        .await;
    assert_eq!(
        client
            .form(
                "/auth/refresh-token",
                &[("refresh_token", text(&first["refresh_token"]))]
            )
            .await
            .0,
        401
    );
    client.token = text(&second["access_token"]).to_owned();
    assert_eq!(client.get("/api/suites").await.0, 200);
    client
        .form(
            "/auth/revoke-token",
            &[("refresh_token", text(&second["refresh_token"]))],
        )
        .await;
    assert_eq!(client.get("/api/suites").await.0, 401);
}

#[tokio::test]
async fn a_suite_or_test_is_served_in_its_published_shape_by_name_or_index() {
    let daemon = Daemon::start().await;
    let client = Client::anyone(&daemon).await;
    assert_eq!(
        client.get("/api/suites").await.1,
        json!(["example", "scripts"])
    );
    let entry = json!({
        "name": "a small amount is approved with no CVM",
        "poi_config": {"name": "shop", "emv_config": "shop"},
    });
    assert_eq!(client.get("/api/suites/0").await.1["tests"][0], entry);
    let (_, test) = client
        .get("/api/tests/example/above the contactless limit is not read")
        .await;
    let expected = json!({
        "outcome_parameter_set": {"status": ["SELECT NEXT"], "data_record_present": false},
        "error_indication": {"l2": ["MAX LIMIT EXCEEDED"]},
    });
    assert_eq!(
        test["payments"][0]["expectations"]["authorization"],
        expected
    );
    assert_eq!(
        client.get("/api/tests/0/3/vcard").await.1,
        json!([MASTERCARD])
    );
    assert_eq!(
        client.get("/api/tests/0/3/config").await.1["emv_scope"],
        client.get("/api/configs/load?path=shop.yaml").await.1
    );
    let (status, refusal) = client.get("/api/tests/example/10").await;
    assert_eq!(status, 422);
    assert_eq!(refusal["detail"][0]["loc"], json!(["path", "test"]));
}

#[tokio::test]
async fn a_selection_streams_each_verdict_of_a_stored_run() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let client = Client::anyone(&daemon).await;
    let events = client
        .run(
            "/api/tests/example/0-2, 4",
            &with(settings(), "sync_run", true),
        )
        .await;
    assert_eq!(
        events
            .iter()
            .map(|event| text(&event["status"]))
            .collect::<Vec<_>>(),
        ["PASS"; 4]
    );
    assert_eq!(events[0]["results"]["payments"][0]["evidence"], Value::Null);
    assert_eq!(
        daemon.ended(text(&events[0]["results"]["run_id"])).await["counts"]["pass"],
        4
    );
}

#[tokio::test]
async fn an_unjudged_test_streams_its_parsed_evidence() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let client = Client::anyone(&daemon).await;
    let unjudged = client
        .run(
            "/api/tests/0/0",
            &with(with(settings(), "check_expectations", false), "verbose", 3),
        )
        .await
        .remove(0);
    let results = &unjudged["results"];
    assert_eq!(text(&unjudged["status"]), "NON CONCLUSIVE");
    assert_eq!(text(&results["reason"]["code"]), "not_checked");
    assert_eq!(results["parsed_authorizations"][0][0]["tag"], "DF8129");
    assert_eq!(
        results["parsed_tags"][0]
            .as_array()
            .unwrap()
            .iter()
            .map(|tag| text(&tag["tag"]))
            .collect::<Vec<_>>(),
        ["DF8129", "DF8115", "DF8116"]
    );
}

#[tokio::test]
async fn a_wrong_selection_or_half_a_login_is_refused() {
    let daemon = Daemon::start().await;
    let client = Client::anyone(&daemon).await;
    assert_eq!(
        client.post("/api/tests/example/99", &settings()).await.0,
        422
    );
    let half_a_login = json!({"settings": {"poi_id": POI, "org_admin_password": "secret"}});
    assert_has(
        &client
            .post("/api/tests/example/0", &half_a_login)
            .await
            .1
            .to_string(),
        "org_admin_email",
    );
}

#[tokio::test]
async fn a_stream_that_lacks_a_verdict_does_not_end_as_if_it_were_whole() {
    let daemon = Daemon::start().await;
    let _poi = Device::poi(&daemon).await;
    let held = daemon.submit(with(approvals(1), "step", true)).await;
    daemon.bench_where(POI, |bench| bench["run"] == held).await;
    let response = daemon
        .request(Method::POST, "/api/tests/example/0")
        .json(&settings())
        .send()
        .await
        .unwrap();
    assert_eq!(response.status(), 200);
    daemon.process.signal("TERM").await;
    soon("the stream's end", response.text()).await.unwrap_err();
}

#[tokio::test]
async fn a_custom_test_runs_with_the_requests_own_logins_which_are_not_stored() {
    let cloud = Cloud::start().await;
    let daemon = Daemon::with(&format!("switcloud.url = '{}'", cloud.url)).await;
    let _sim = daemon.sim(&[]).await;
    let client = Client::anyone(&daemon).await;
    let test = with(
        expects_approval(),
        "poi_config",
        json!({"name": "mine", "emv_config": "called otherwise"}),
    );
    let request = with(
        with(settings(), "test", test),
        "config",
        client.get("/api/tests/0/0/config").await.1,
    );
    assert_eq!(
        client.post("/api/tests", &request).await.1["status"],
        "PASS"
    );
    until_true("the clean-up", async || cloud.configuration() == 0).await;
    assert!(
        !daemon
            .folder
            .stored_text("swittest.db")
            .await
            .contains("-secret")
    );
}

#[tokio::test]
async fn verify_says_where_a_key_that_the_hosted_api_requires_is_wrong() {
    let daemon = Daemon::start().await;
    let client = Client::anyone(&daemon).await;
    let places = async |kind: &str, document: &Value| {
        let (status, reply) = client.post(&format!("/api/verify/{kind}"), document).await;
        assert_eq!(status, if reply.is_null() { 200 } else { 422 });
        reply["detail"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|fault| fault["loc"].to_string())
            .collect::<Vec<_>>()
            .join(" ")
            .replace('"', "")
    };
    let environment =
        json!({"tool": "fime", "type": "l2", "scheme": "amex", "test_suite_version": "1"});
    let heading =
        json!({"name": "n", "version": "1", "date": "2025-05-06", "environment": environment});
    let test = with(
        with(
            heading.clone(),
            "poi_config",
            json!({"name": "n", "emv_config": "e"}),
        ),
        "payments",
        json!([{}]),
    );
    assert_eq!(places("test", &test).await, "");
    assert_eq!(
        places("test", &json!({"payments": [{}]})).await,
        "[body,name] [body,version] [body,date] [body,poi_config]"
    );
    for (environment, missing) in [
        (Value::Null, ""),
        (json!({"scheme": "amex"}), ""),
        (json!({}), "[body,environment,scheme]"),
    ] {
        assert_eq!(
            places("test", &with(test.clone(), "environment", environment)).await,
            missing
        );
    }
    assert_eq!(
        places(
            "test",
            &with(
                test.clone(),
                "environment",
                with(environment, "scheme", "visa")
            )
        )
        .await,
        "[body,environment,scheme]"
    );
    assert_eq!(
        places(
            "test",
            &with(test, "payments", json!([{}, {"trd": {"9C": "0"}}]))
        )
        .await,
        "[body,payments,1,trd,9C]"
    );
    assert_eq!(
        places(
            "test-suite",
            &with(heading, "tests", json!([{"name": "t"}]))
        )
        .await,
        "[body,tests,0,poi_config]"
    );
    let (_, shop) = client.get("/api/configs/load?path=shop.yaml").await;
    assert_eq!(
        [places("emv", &shop).await, places("capk", &shop).await],
        ["", "[body,capk_list]"]
    );
}

#[tokio::test]
#[ignore = "needs the vendor's two configuration files in ../shared/data/vendor"]
async fn the_vendors_files_verify() {
    let daemon = Daemon::start().await;
    for (kind, document) in ["emv", "capk"]
        .into_iter()
        .zip(daemon.folder.add_vendor_files())
    {
        assert_eq!(
            Client::anyone(&daemon)
                .await
                .post(&format!("/api/verify/{kind}"), &document)
                .await,
            (200, Value::Null)
        );
    }
}

#[tokio::test]
async fn tlv_is_parsed_into_its_elements() {
    let daemon = Daemon::start().await;
    let client = Client::anyone(&daemon).await;
    assert_eq!(
        client.form("/api/parse/tlv", &[("tlv", "9C0100")]).await.1,
        json!([{"tag": "9C", "value": "00", "name": "Transaction Type"}])
    );
    assert_eq!(
        client.form("/api/parse/tlv", &[("tlv", "9C05")]).await.0,
        422
    );
}

#[tokio::test]
async fn a_tag_is_parsed_into_blocks() {
    let daemon = Daemon::start().await;
    let client = Client::anyone(&daemon).await;
    let (_, parsed) = client
        .form("/api/parse/tag", &[("tag", "9F27"), ("value", "80")])
        .await;
    assert_eq!(
        parsed["blocks"][0]["sections"][0],
        json!({
            "value": "10",
            "length": 2,
            "label": "cryptogram",
            "meaning": "ARQC",
            "is_true": true,
        })
    );
    let (_, brief) = client
        .form(
            "/api/parse/tag?verbose=false",
            &[("tag", "5F2A"), ("value", "0978")],
        )
        .await;
    assert_eq!(brief, json!({"Transaction Currency Code": "EUR"}));
    assert_eq!(
        client.form("/api/parse/list-tags", &[]).await.1["95"]["length"],
        5
    );
}

#[tokio::test]
async fn logs_are_not_parsed() {
    let daemon = Daemon::start().await;
    let client = Client::anyone(&daemon).await;
    assert_eq!(client.form("/api/parse/log", &[]).await.0, 501);
}

#[tokio::test]
async fn configs_cannot_be_read_outside_their_folder() {
    let daemon = Daemon::start().await;
    let client = Client::anyone(&daemon).await;
    let folder = &daemon.folder;
    folder.write(
        "suites/configs/more/copy.yaml",
        std::fs::read(folder.path("suites/configs/shop.yaml")).unwrap(),
    );
    folder.write(
        "suites/configs-private/secret.yaml",
        std::fs::read(folder.path("suites/configs/shop.yaml")).unwrap(),
    );
    std::os::unix::fs::symlink("../configs-private", folder.path("suites/configs/door")).unwrap();
    std::os::unix::fs::symlink(
        "../configs-private/secret.yaml",
        folder.path("suites/configs/link.yaml"),
    )
    .unwrap();

    assert_eq!(
        client.get("/api/configs/list").await.1,
        json!({"sub_directories": ["more"], "files": ["shop.yaml"]})
    );
    assert_eq!(
        client.get("/api/configs/load?path=more/copy.yaml").await.0,
        200
    );
    let absolute = folder
        .path("suites/configs-private/secret.yaml")
        .display()
        .to_string();
    let absent = client.get("/api/configs/load?path=absent.yaml").await;
    for path in [
        "../configs-private/secret.yaml",
        "more/../../configs-private/secret.yaml",
        "%2E%2E%2Fconfigs-private/secret.yaml",
        "door/secret.yaml",
        "link.yaml",
        &absolute,
    ] {
        assert_eq!(
            client.get(&format!("/api/configs/load?path={path}")).await,
            absent,
            "{path}"
        );
    }
    for path in ["..", "door", "/"] {
        assert_eq!(
            client
                .get(&format!("/api/configs/list?path={path}"))
                .await
                .0,
            422,
            "{path}"
        );
    }
}
