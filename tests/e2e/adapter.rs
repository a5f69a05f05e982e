//! Makes the payment of `docs/guides/adapter.md` with a real daemon, block by block. What the page
//! shows an adapter to send is sent, and what it shows the daemon to send is compared.

use std::collections::HashMap;

use reqwest::Method;
use tokio::io::AsyncReadExt;

use crate::rig::{reader::elements, *};

const PAGE: &str = include_str!("../../docs/guides/adapter.md");

#[tokio::test]
async fn a_daemon_makes_the_payment_as_the_page_shows_it() {
    let daemon = Daemon::start().await;
    let request = json!({"suite": "example", "select": "2"});
    let run = daemon.submit(request).await;
    let mut adapter = Adapter::connect(&daemon).await;
    let steps = &PAGE[PAGE.find("## 1.").unwrap()..PAGE.find("## Going online").unwrap()];
    for block in steps.split("```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("text", frame) => adapter.expect_frame(frame).await,
            ("json", json) => adapter.follow_json(json).await,
            ("http", request) => adapter.call(request).await,
            (language, _) => panic!("the page has a block of `{language}`, which is not checked"),
        }
    }
    assert_eq!(daemon.verdicts(&run).await, ["PASS"]);
}

#[tokio::test]
async fn switcloud_refuses_with_the_statuses_that_the_page_lists() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon.submit(json!({"tests": [expects_approval()]})).await;
    let switcloud = poi.log_in().await;
    let request = poi.expect(1003).await;
    let payment = Switcloud::path_of(&request);
    let result = json!({"authorization": APPROVED});

    let unknown_id = format!("/api/payment/payments/{POI}");
    for (path, body, status) in [
        ("/api/nothing", &result, 404),
        (&unknown_id, &result, 404),
        (&payment, &json!({"authorisation": APPROVED}), 422),
        (&payment, &json!({"authorization": ""}), 422),
    ] {
        assert_has(PAGE, &format!("| {status} |"));
        let answered = switcloud.patch(path, body).await;
        assert_eq!(answered, Some(status), "{path} {body}");
    }

    assert_has(PAGE, "| 401 |");
    assert_eq!(switcloud.ask_token("wrong").await.status(), 401);
    switcloud.write(&request, result.clone()).await;
    poi.reply(&request, 0).await;
    daemon.ended(&run).await;
    until_true("the token to end with its run", async || {
        switcloud.patch(&payment, &result).await == Some(401)
    })
    .await;
}

struct Adapter {
    device: Device,
    switcloud_url: String,
    token: Option<String>,
    /// The daemon's own value for each ID and secret that the page has shown so far.
    generated: HashMap<String, String>,
    /// The body of the reply to the latest HTTP call.
    reply: Value,
}

impl Adapter {
    async fn connect(daemon: &Daemon) -> Self {
        Self {
            device: Device::connect(&daemon.poi).await,
            switcloud_url: format!("http://{}", daemon.device_http),
            token: None,
            generated: HashMap::new(),
            reply: Value::Null,
        }
    }

    /// The page shows a frame as its header in hex, and then its JSON.
    async fn expect_frame(&mut self, frame: &str) {
        let (header, json) = frame.trim().split_at(frame.find('{').unwrap());
        let mut shown = hex::decode(header.replace(' ', "")).unwrap();
        shown.extend(json.bytes());
        let Device::Tcp(stream) = &mut self.device else {
            unreachable!("the adapter connects by TCP");
        };
        let mut sent = vec![0; shown.len()];
        soon("a frame", stream.read_exact(&mut sent)).await.unwrap();
        assert_eq!(sent, shown);
    }

    /// The JSON is a reply of the adapter's, a request of the daemon's, or the body of an HTTP
    /// reply.
    async fn follow_json(&mut self, json: &str) {
        let shown: Value = serde_json::from_str(json).unwrap();
        let sent = match shown["header"]["mid"].as_u64() {
            Some(2000..) => return self.device.send(json).await,
            Some(_) => self.device.next().await.unwrap(),
            None => self.reply.take(),
        };
        self.compare("", &shown, &sent);
    }

    async fn call(&mut self, shown: &str) {
        let request = self.with_the_daemons_values(shown.trim());
        let (head, body) = request.split_once("\n\n").unwrap_or((&request, ""));
        let mut lines = head.lines();
        let (method, path) = lines.next().unwrap().split_once(' ').unwrap();
        let method: Method = method.parse().unwrap();
        let mut call = http().request(method.clone(), format!("{}{path}", self.switcloud_url));
        for line in lines {
            let (name, value) = line.split_once(": ").unwrap();
            call = call.header(name, value);
        }
        if let Some(token) = &self.token {
            call = call.bearer_auth(token);
        }

        let response = call.body(body.to_owned()).send().await.unwrap();
        assert_eq!(response.status(), 200, "{head}");
        self.reply = response.json().await.unwrap();
        if let Some(token) = self.reply["access_token"].as_str() {
            self.token = Some(token.to_owned());
        }
        // The page says in words that the reply to a write is the object as it now is.
        if method == Method::PATCH {
            let written: Value = serde_json::from_str(body).unwrap();
            for (key, value) in written.as_object().unwrap() {
                assert_eq!(&self.reply[key], value, "{key}");
            }
        }
    }

    fn with_the_daemons_values(&self, shown: &str) -> String {
        let mut replaced = shown.to_owned();
        for (on_the_page, own) in &self.generated {
            replaced = replaced.replace(on_the_page, own);
        }
        replaced
    }

    /// Compares the values under `key`, apart from what differs with every payment.
    fn compare(&mut self, key: &str, shown: &Value, sent: &Value) {
        match (shown, sent) {
            (Value::Object(shown), Value::Object(sent)) => {
                for key in sent.keys() {
                    assert!(shown.contains_key(key), "the page lacks `{key}`");
                }
                for (key, value) in shown {
                    assert!(sent.contains_key(key), "the daemon sent no `{key}`");
                    self.compare(key, value, &sent[key]);
                }
            }
            (Value::Array(shown), Value::Array(sent)) => {
                assert_eq!(shown.len(), sent.len(), "{key}");
                for (shown, sent) in shown.iter().zip(sent) {
                    self.compare(key, shown, sent);
                }
            }
            (Value::String(shown), Value::String(sent)) => self.compare_text(key, shown, sent),
            _ => assert_eq!(shown, sent, "{key}"),
        }
    }

    fn compare_text(&mut self, key: &str, shown: &str, sent: &str) {
        if key == "switcloud_url" {
            let (shown_host, _) = shown.rsplit_once(':').unwrap();
            assert_has(sent, shown_host);
            assert_eq!(sent, self.switcloud_url);
        } else if key == "trd" {
            assert_eq!(without_the_clock(shown), without_the_clock(sent));
        } else if is_generated(key) {
            assert_eq!(shown.len(), sent.len(), "{key}: {sent}");
            let earlier = self.generated.insert(shown.to_owned(), sent.to_owned());
            assert!(
                earlier.is_none_or(|earlier| earlier == sent),
                "the page repeats {shown} as `{key}`, where the daemon has another value"
            );
        } else {
            assert_eq!(shown, sent, "{key}");
        }
    }
}

fn is_generated(key: &str) -> bool {
    match key {
        "poi_id" => false,
        "id" | "client_secret" | "access_token" | "refresh_token" => true,
        _ => key.ends_with("_id"),
    }
}

/// Returns each tag of the transaction data with its value, which is zero for the date and the
/// time.
fn without_the_clock(trd: &str) -> Vec<(String, Vec<u8>)> {
    let mut steady = Vec::new();
    for mut element in elements(&hex::decode(trd).unwrap()) {
        if element.tag == "9A" || element.tag == "9F21" {
            element.value.fill(0);
        }
        steady.push((element.tag, element.value));
    }
    steady
}
