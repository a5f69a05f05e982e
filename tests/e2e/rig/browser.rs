//! Headless Chromium, driven by WebDriver.

use std::net::TcpStream;

use reqwest::Method;
use tokio::process::Command;

use super::{Process, Value, http, json, text, until};

pub const ENTER: &str = "\u{E007}";
pub const TAB: &str = "\u{E004}";

pub struct Browser {
    address: String,
    session: String,
    _driver: Process,
}

impl Browser {
    pub async fn start() -> Self {
        let driver = Process::start(Command::new("chromedriver").arg("--port=0"));
        let line = driver.stdout.line_with("started successfully on port").await;
        let address = format!("127.0.0.1:{}", line.rsplit(' ').next().unwrap().trim_end_matches('.'));
        let mut browser = Self { address, session: String::new(), _driver: driver };
        let args = [
            "--headless",
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--window-size=1280,900",
        ];
        let options = json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": args}}}});
        browser.session = format!("/{}", text(&browser.post("", options).await["sessionId"]));
        browser
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        let url = format!("http://{}/session{}{path}", self.address, self.session);
        let mut reply: Value =
            http().request(Method::POST, url).json(&body).send().await.unwrap().json().await.unwrap();
        reply["value"].take()
    }

    pub async fn open(&self, url: &str) {
        assert_eq!(self.post("/url", json!({"url": url})).await, Value::Null);
    }

    pub async fn evaluate(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []})).await
    }

    /// The visible text of an element, once that has `part` in it.
    pub async fn sees(&self, selector: &str, part: &str) -> String {
        let shown = format!("document.querySelector({})?.innerText", json!(selector));
        let look = async || {
            self.evaluate(&shown).await.as_str().filter(|text| text.contains(part)).map(str::to_owned)
        };
        until(&format!("`{part}` in {selector}"), look).await
    }

    pub async fn press(&self, keys: &str) {
        let strokes: Vec<_> = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})))
            .collect();
        assert_eq!(
            self.post("/actions", json!({"actions": [{"type": "key", "id": "keys", "actions": strokes}]}))
                .await,
            Value::Null
        );
    }

    /// Presses Tab until the element has the focus.
    pub async fn tab_to(&self, selector: &str) {
        for _ in 0..100 {
            if self.evaluate(&format!("document.activeElement.matches({})", json!(selector))).await == true {
                return;
            }
            self.press(TAB).await;
        }
        panic!("the keyboard cannot reach {selector}");
    }

    pub async fn activate(&self, selector: &str) {
        self.tab_to(selector).await;
        self.press(ENTER).await;
    }
}

/// Chromium would outlive a driver that is merely killed.
impl Drop for Browser {
    fn drop(&mut self) {
        use std::io::{Read, Write};
        if let Ok(mut driver) = TcpStream::connect(&self.address) {
            write!(driver, "DELETE /session{} HTTP/1.1\r\nhost: {}\r\n\r\n", self.session, self.address).ok();
            driver.read_exact(&mut [0]).ok();
        }
    }
}
