//! The instant device: a process that answers every request at once, and does nothing else.

use std::time::{Duration, Instant};

use serde::Deserialize;
use tokio::{
    io::{self, AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    process::Command,
    task::JoinSet,
};

use crate::rig::{Process, json};

pub const ROLE: &str = "be-the-device";

/// An approval with a data record, as a kernel would report it.
const AUTHORIZATION: &str = "DF81290810F0F000B0F0FF00\
    FF81060ADF8115060000000000FF\
    DF81160D0300000013656E000000000000\
    FF8105419F02060000000005005F2A0209789A032612269C01008407A0000000041010\
    5A085413330089020011820219809F2701409F2608EA30485B2813898D9F36020001";

fn start(arguments: &[&str]) -> Process {
    Process::start(
        Command::new(std::env::current_exe().unwrap())
            .arg(ROLE)
            .args(arguments),
    )
}

/// Devices `PREFIX0` and up that connect to a daemon, and again if it restarts.
pub fn connecting(address: &str, prefix: &str, count: usize) -> Process {
    start(&[address, prefix, &count.to_string()])
}

/// A device for a peer to connect to.
pub struct Listening {
    process: Process,
    pub address: String,
}

impl Listening {
    /// It ends when this many connections have.
    pub async fn start(connections: usize) -> Self {
        let process = start(&[&connections.to_string()]);
        Self {
            address: process.stdout.line_with("127.0.0.1").await,
            process,
        }
    }

    /// Payments a second, from the first to the last. So a peer's start-up and its reports cost it
    /// nothing.
    pub async fn rate(mut self, payments: usize) -> f64 {
        let output = self.process.end().await.exits(0).stdout;
        let (served, seconds) = output.lines().last().unwrap().split_once(' ').unwrap();
        assert_eq!(served, payments.to_string());
        (payments - 1) as f64 / seconds.parse::<f64>().unwrap()
    }
}

pub async fn play(arguments: &[String]) {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    match arguments {
        [connections] => listen(connections.parse().unwrap()).await,
        [address, prefix, count] => {
            let devices = (0..count.parse().unwrap())
                .map(|index: usize| connect(address.clone(), format!("{prefix}{index}")));
            devices.collect::<JoinSet<_>>().join_all().await;
        }
        _ => panic!("unknown arguments"),
    }
}

async fn listen(connections: usize) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut served = JoinSet::new();
    println!("{}", listener.local_addr().unwrap());
    for _ in 0..connections {
        let stream = listener.accept().await.unwrap().0;
        served.spawn(async move {
            let mut times = Vec::new();
            serve(stream, "peer", || times.push(Instant::now()))
                .await
                .ok();
            times
        });
    }
    let times = served.join_all().await.concat();
    let first = *times.iter().min().unwrap();
    let last = *times.iter().max().unwrap();
    println!("{} {}", times.len(), (last - first).as_secs_f64());
}

async fn connect(address: String, id: String) {
    loop {
        if let Ok(stream) = TcpStream::connect(&address).await {
            serve(stream, &id, || {}).await.ok();
        }
        tokio::time::sleep(Duration::from_millis(fastrand::u64(500..1000))).await;
    }
}

#[derive(Deserialize)]
struct Request {
    header: Header,
    #[serde(default)]
    payload: Payload,
}

#[derive(Deserialize)]
struct Header {
    xid: Option<u32>,
    mid: u32,
}

#[derive(Default, Deserialize)]
struct Payload {
    payment_id: Option<String>,
    switcloud_url: Option<String>,
    client_id: Option<String>,
    client_secret: Option<String>,
}

pub fn frame(json: &str) -> Vec<u8> {
    [
        b"swittest",
        &(json.len() as u32).to_be_bytes()[..],
        json.as_bytes(),
    ]
    .concat()
}

/// A payment that has an ID is fetched from Switcloud and completed there.
async fn serve(stream: TcpStream, id: &str, mut on_payment: impl FnMut()) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut stream = BufReader::with_capacity(1024, stream);
    let mut header = [0; 12];
    let mut credentials = None;
    let mut switcloud = None;
    loop {
        stream.read_exact(&mut header).await?;
        let mut body = vec![0; u32::from_be_bytes(*header.last_chunk().unwrap()) as usize];
        stream.read_exact(&mut body).await?;
        let Request {
            header: Header { xid, mid },
            payload,
        } = serde_json::from_slice(&body)?;
        let Some(xid) = xid else {
            return Ok(());
        };
        let mut more = String::new();
        match (mid, &payload.payment_id) {
            (1001, _) => more = format!(r#","poi_id":"{id}""#),
            (1002, _) => {
                credentials = Some(payload);
                switcloud = None;
            }
            (_, None) => on_payment(),
            (_, Some(payment)) => {
                if let Some(credentials) = credentials.take() {
                    switcloud = Some(Switcloud::log_in(credentials).await?);
                }
                switcloud.as_mut().unwrap().pay(payment).await?;
            }
        }
        let reply = format!(
            r#"{{"header":{{"xid":{xid},"mid":{}}},"payload":{{"status":{{"code":0}}{more}}}}}"#,
            mid + 1000
        );
        stream.write_all(&frame(&reply)).await?;
    }
}

/// Just enough HTTP, since a full client would take more of the two cores than the daemon does.
struct Switcloud {
    stream: BufReader<TcpStream>,
    headers: String,
    result: String,
}

impl Switcloud {
    async fn log_in(credentials: Payload) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Granted {
            access_token: String,
        }
        let url = credentials.switcloud_url.unwrap();
        let stream = TcpStream::connect(url.trim_start_matches("http://")).await?;
        stream.set_nodelay(true)?;
        let result = json!({"state": "COMPLETED", "authorization": AUTHORIZATION}).to_string();
        let mut this = Self {
            stream: BufReader::new(stream),
            headers: "content-type: application/x-www-form-urlencoded".to_owned(),
            result,
        };
        let form = format!(
            "grant_type=client_credentials&client_id={}&client_secret={}",
            credentials.client_id.unwrap(),
            credentials.client_secret.unwrap()
        );
        let Granted { access_token } =
            serde_json::from_slice(&this.call("POST /auth/token", &form).await?)?;
        Ok(Self {
            headers: format!(
                "content-type: application/json\r\nauthorization: Bearer {access_token}"
            ),
            ..this
        })
    }

    async fn pay(&mut self, id: &str) -> io::Result<()> {
        self.call(&format!("GET /api/payment/payments/{id}"), "")
            .await?;
        let result = self.result.clone();
        self.call(&format!("PUT /api/payment/payments/{id}"), &result)
            .await?;
        Ok(())
    }

    async fn call(&mut self, line: &str, body: &str) -> io::Result<Vec<u8>> {
        let request = format!(
            "{line} HTTP/1.1\r\nhost: localhost\r\n{}\r\ncontent-length: {}\r\n\r\n{body}",
            self.headers,
            body.len()
        );
        self.stream.write_all(request.as_bytes()).await?;
        let mut head = String::new();
        while self.stream.read_line(&mut head).await? > 2 {}
        let length = head
            .lines()
            .find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.ok_or(io::ErrorKind::UnexpectedEof)?];
        self.stream.read_exact(&mut body).await?;
        Ok(body)
    }
}
