//! Headless Chromium, driven by WebDriver.

use std::net::TcpStream;

use reqwest::Method;
use tokio::process::Command;

use super::{Process, Value, http, json, text, until, until_true};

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
        let line = driver
            .stdout
            .line_with("started successfully on port")
            .await;
        let address = format!(
            "127.0.0.1:{}",
            line.rsplit(' ').next().unwrap().trim_end_matches('.')
        );
        let mut browser = Self {
            address,
            session: String::new(),
            _driver: driver,
        };
        let args = [
            "--headless",
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--disable-background-networking",
            "--window-size=1280,900",
        ];
        let options = json!({
            "capabilities": {
                "alwaysMatch": {"acceptInsecureCerts": true, "goog:chromeOptions": {"args": args}},
            },
        });
        browser.session = format!("/{}", text(&browser.post("", options).await["sessionId"]));
        browser
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        let url = format!("http://{}/session{}{path}", self.address, self.session);
        let mut reply: Value = http()
            .request(Method::POST, url)
            .json(&body)
            .send()
            .await
            .unwrap()
            .json()
            .await
            .unwrap();
        reply["value"].take()
    }

    pub async fn open(&self, url: &str) {
        assert_eq!(self.post("/url", json!({"url": url})).await, Value::Null);
    }

    pub async fn evaluate(&self, expression: &str) -> Value {
        self.post(
            "/execute/sync",
            json!({"script": format!("return {expression}"), "args": []}),
        )
        .await
    }

    /// The visible text of an element, once that has `part` in it.
    pub async fn sees(&self, selector: &str, part: &str) -> String {
        let shown = format!("document.querySelector({})?.innerText", json!(selector));
        let look = async || {
            self.evaluate(&shown)
                .await
                .as_str()
                .filter(|text| text.contains(part))
                .map(str::to_owned)
        };
        until(&format!("`{part}` in {selector}"), look).await
    }

    pub async fn press(&self, keys: &str) {
        let strokes: Vec<_> = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})))
            .collect();
        assert_eq!(
            self.post(
                "/actions",
                json!({"actions": [{"type": "key", "id": "keys", "actions": strokes}]})
            )
            .await,
            Value::Null
        );
    }

    /// Moves the mouse to the element, and then presses (`true`) and releases (`false`) its button
    /// in this order.
    pub async fn mouse(&self, selector: &str, steps: &[bool]) {
        let element = self
            .post(
                "/element",
                json!({"using": "css selector", "value": selector}),
            )
            .await;
        self.evaluate(&format!(
            "document.querySelector({}).scrollIntoView({{block: 'nearest'}})",
            json!(selector)
        ))
        .await;
        self.pointer(
            Some(json!({"type": "pointerMove", "origin": element, "x": 0, "y": 0})),
            steps,
        )
        .await;
    }

    pub async fn release_mouse(&self) {
        self.pointer(None, &[false]).await;
    }

    async fn pointer(&self, first: Option<Value>, steps: &[bool]) {
        let mut moves = Vec::from_iter(first);
        for &is_down in steps {
            let kind = if is_down { "pointerDown" } else { "pointerUp" };
            moves.push(json!({"type": kind, "button": 0}));
        }
        let actions = json!({"type": "pointer", "id": "mouse", "actions": moves});
        assert_eq!(
            self.post("/actions", json!({"actions": [actions]})).await,
            Value::Null
        );
    }

    pub async fn click(&self, selector: &str) {
        self.mouse(selector, &[true, false]).await;
    }

    pub async fn set_width(&self, width: u32) {
        let metrics =
            json!({"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false});
        self.post(
            "/goog/cdp/execute",
            json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": metrics}),
        )
        .await;
    }

    /// Waits until the page has been fetched twice more, and so has been updated at least once.
    pub async fn await_update(&self) {
        let count = async || {
            self.evaluate("performance.getEntriesByType('resource').length")
                .await
                .as_u64()
                .unwrap()
        };
        let before = count().await;
        until_true("an update", async || count().await >= before + 2).await;
    }

    /// Presses Tab until the element has the focus.
    pub async fn tab_to(&self, selector: &str) {
        for _ in 0..100 {
            let has_focus = format!("document.activeElement.matches({})", json!(selector));
            if self.evaluate(&has_focus).await == true {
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
            write!(
                driver,
                "DELETE /session{} HTTP/1.1\r\nhost: {}\r\n\r\n",
                self.session, self.address
            )
            .ok();
            driver.read_exact(&mut [0]).ok();
        }
    }
}
