//! A POI or probe that does only what a test tells it to, written from the protocol's description.

use futures_util::{SinkExt, StreamExt};
use reqwest::{Method, RequestBuilder};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};
use tokio_tungstenite::{
    WebSocketStream, client_async,
    tungstenite::{self, Message, client::IntoClientRequest},
};

use super::{Daemon, POI, Value, http, json, soon, text};

const MAGIC: [u8; 8] = [0x73, 0x77, 0x69, 0x74, 0x74, 0x65, 0x73, 0x74];

pub enum Device {
    Tcp(TcpStream),
    /// Like the vendor's Android client, this cannot survive a message that it does not know.
    WebSocket(Box<WebSocketStream<TcpStream>>),
}

impl Device {
    pub async fn connect(address: &str) -> Self {
        let stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        Self::Tcp(stream)
    }

    pub async fn poi(daemon: &Daemon) -> Self {
        Self::connect(&daemon.poi)
            .await
            .seated(daemon, POI, "poi")
            .await
    }

    pub async fn named(daemon: &Daemon, id: &str) -> Self {
        Self::connect(&daemon.poi)
            .await
            .seated(daemon, id, "poi")
            .await
    }

    pub async fn probe(daemon: &Daemon) -> Self {
        Self::connect(&daemon.probe)
            .await
            .seated(daemon, POI, "probe")
            .await
    }

    pub async fn android(daemon: &Daemon) -> Self {
        Self::websocket(&daemon.device_http, &[])
            .await
            .unwrap()
            .seated(daemon, POI, "poi")
            .await
    }

    pub async fn websocket(
        address: &str,
        headers: &[(&'static str, &str)],
    ) -> Result<Self, tungstenite::Error> {
        let mut request = format!("ws://{address}/any/path")
            .into_client_request()
            .unwrap();
        for (name, value) in headers {
            request.headers_mut().insert(*name, value.parse().unwrap());
        }
        let (socket, _) = client_async(request, TcpStream::connect(address).await.unwrap()).await?;
        Ok(Self::WebSocket(Box::new(socket)))
    }

    /// Gives an ID, and waits until the daemon shows this very connection in that role.
    pub async fn seated(mut self, daemon: &Daemon, id: &str, role: &str) -> Self {
        self.identify(id).await;
        let peer = match &self {
            Self::Tcp(stream) => stream.local_addr(),
            Self::WebSocket(socket) => socket.get_ref().local_addr(),
        };
        let peer = peer.unwrap().to_string();
        daemon
            .bench_where(id, |bench| bench[role]["peer"] == peer)
            .await;
        self
    }

    pub async fn identify(&mut self, id: &str) {
        let request = self.expect(1001).await;
        let payload = match self {
            Self::Tcp(_) => json!({"status": {"code": 0}, "poi_id": id}),
            Self::WebSocket(_) => {
                json!({"status": {"code": 0, "message": ""}, "poi_id": id, "device_type": "poi"})
            }
        };
        self.answer(&request, payload).await;
    }

    /// `None` when the daemon has closed the connection.
    pub async fn next(&mut self) -> Option<Value> {
        let json = soon("a message", async {
            match self {
                Self::Tcp(stream) => {
                    let mut header = [0; 12];
                    stream.read_exact(&mut header).await.ok()?;
                    assert_eq!(header[..8], MAGIC);
                    let length = u32::from_be_bytes(header[8..].try_into().unwrap());
                    let mut json = vec![0; length as usize];
                    stream.read_exact(&mut json).await.ok()?;
                    Some(json)
                }
                Self::WebSocket(socket) => loop {
                    match socket.next().await?.ok()? {
                        Message::Text(json) => return Some(json.as_bytes().to_vec()),
                        message => assert!(!message.is_binary()),
                    }
                },
            }
        });
        Some(serde_json::from_slice(&json.await?).unwrap())
    }

    /// The very next message, which must be this request.
    pub async fn expect(&mut self, mid: u32) -> Value {
        let request = self.next().await.expect("the connection is closed");
        assert_eq!(request["header"]["mid"], mid, "{request}");
        assert!(
            (1..1 << 31).contains(&request["header"]["xid"].as_i64().unwrap()),
            "{request}"
        );
        request
    }

    /// The words of the alert with which the daemon closes the connection.
    pub async fn dismissal(&mut self) -> String {
        let alert = self.next().await.expect("closed with no alert");
        assert_eq!(alert["header"]["mid"], 0, "{alert}");
        assert_eq!(self.next().await, None);
        text(&alert["payload"]["status"]["message"]).to_owned()
    }

    /// On TCP, a byte at a time. If the daemon is gone, the next read says so.
    pub async fn send(&mut self, json: &str) {
        match self {
            Self::Tcp(stream) => {
                let length = (json.len() as u32).to_be_bytes();
                for byte in MAGIC.into_iter().chain(length).chain(json.bytes()) {
                    stream.write_u8(byte).await.ok();
                }
            }
            Self::WebSocket(socket) => socket.send(Message::text(json)).await.unwrap(),
        }
    }

    pub async fn send_raw(&mut self, bytes: &[u8]) {
        let Self::Tcp(stream) = self else {
            panic!("a WebSocket has no raw bytes")
        };
        stream.write_all(bytes).await.unwrap();
    }

    pub async fn answer(&mut self, request: &Value, payload: Value) {
        let mid = request["header"]["mid"].as_u64().unwrap() + 1000;
        let header = json!({"xid": request["header"]["xid"], "mid": mid});
        self.send(&json!({"header": header, "payload": payload}).to_string())
            .await;
    }

    pub async fn reply(&mut self, request: &Value, code: u32) {
        self.answer(request, json!({"status": {"code": code}}))
            .await;
    }

    pub async fn alert(&mut self, code: u32, message: &str) {
        let status = json!({"code": code, "message": message});
        let alert = json!({"header": {"mid": 0}, "payload": {"status": status}});
        self.send(&alert.to_string()).await;
    }

    /// Takes the credentials, and logs in with them before it replies.
    pub async fn log_in(&mut self) -> Switcloud {
        let request = self.expect(1002).await;
        let switcloud = Switcloud::log_in(&request["payload"]).await;
        self.reply(&request, 0).await;
        switcloud
    }

    /// Makes the next payment, and gives its request.
    pub async fn pay(&mut self, switcloud: &Switcloud, authorization: &str) -> Value {
        let request = self.expect(1003).await;
        switcloud
            .write(&request, json!({"authorization": authorization}))
            .await;
        self.reply(&request, 0).await;
        request
    }

    /// Makes the next payment with these logs and this write to the payment.
    pub async fn report(&mut self, switcloud: &Switcloud, logs: Value, update: Value) {
        let request = self.expect(1003).await;
        switcloud.write_log(&request, logs).await;
        switcloud.write(&request, update).await;
        self.reply(&request, 0).await;
    }
}

pub struct Switcloud {
    pub credentials: Value,
    pub token: String,
}

impl Switcloud {
    pub async fn log_in(credentials: &Value) -> Self {
        let mut switcloud = Self {
            credentials: credentials.clone(),
            token: String::new(),
        };
        let granted: Value = switcloud
            .ask_token(text(&credentials["client_secret"]))
            .await
            .json()
            .await
            .unwrap();
        text(&granted["access_token"]).clone_into(&mut switcloud.token);
        switcloud
    }

    pub async fn ask_token(&self, secret: &str) -> reqwest::Response {
        let id = text(&self.credentials["client_id"]);
        let form = [
            ("grant_type", "client_credentials"),
            ("client_id", id),
            ("client_secret", secret),
        ];
        self.request(Method::POST, "/auth/token")
            .form(&form)
            .send()
            .await
            .unwrap()
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let url = format!("{}{path}", text(&self.credentials["switcloud_url"]));
        http().request(method, url).bearer_auth(&self.token)
    }

    pub async fn get(&self, path: &str) -> Value {
        self.request(Method::GET, path)
            .send()
            .await
            .unwrap()
            .error_for_status()
            .unwrap()
            .json()
            .await
            .unwrap()
    }

    pub fn path_of(request: &Value) -> String {
        format!(
            "/api/payment/payments/{}",
            text(&request["payload"]["payment_id"])
        )
    }

    pub async fn write(&self, request: &Value, update: Value) {
        let written = self
            .request(Method::PUT, &Self::path_of(request))
            .json(&update)
            .send()
            .await;
        written.unwrap().error_for_status().unwrap();
    }

    pub async fn write_log(&self, request: &Value, update: Value) {
        assert_eq!(
            self.patch(&self.log_path_of(request).await, &update).await,
            Some(200)
        );
    }

    pub async fn log_path_of(&self, request: &Value) -> String {
        format!(
            "/api/payment/logs/{}",
            text(&self.get(&Self::path_of(request)).await["log_data_set_id"])
        )
    }

    /// The reply's status. A server may close the connection on a body that is too large.
    pub async fn patch(&self, path: &str, update: &Value) -> Option<u16> {
        let sent = self.request(Method::PATCH, path).json(update).send().await;
        Some(sent.ok()?.status().as_u16())
    }
}
