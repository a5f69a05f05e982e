//! The client of the daemon's REST API.

pub mod inline;
pub mod relay;

use std::{
    env,
    path::{Path, PathBuf},
    time::Duration,
};

use eventsource_stream::{EventStreamError, Eventsource};
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use reqwest::{Method, RequestBuilder, Response, Upgraded, Url};
use secrecy::{ExposeSecret, SecretString};
use serde::{Serialize, de::DeserializeOwned};
use tokio::time::timeout;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        handshake::client::generate_key,
        protocol::{Role, WebSocketConfig},
    },
};
use tokio_util::bytes::Bytes;

use super::exit::{CommandError, Exit};
use crate::{
    model::{
        BenchInfo, Event, MAX_PAGE, Page, PoiId, Problem, ProblemCode, Run, RunId, RunName,
        RunRequest, TestDetail, TestResult, WaiverUse,
    },
    net::{tls, tls::Trust},
    report::ReportFormat,
    secret,
    text::{join, printable, root_cause},
};

const CONNECT_WAIT: Duration = Duration::from_secs(10);
/// How long the daemon may send nothing. It is well above the 15 s between an event stream's
/// keep-alives.
pub const SILENCE_WAIT: Duration = Duration::from_secs(60);

/// A backup needs longer, since the daemon sends nothing until it has copied its whole store.
const BACKUP_WAIT: Duration = Duration::from_hours(1);

#[derive(clap::Args)]
pub struct DaemonArgs {
    /// The daemon's API. A token comes from SWITTEST_TOKEN, or from the file in SWITTEST_TOKEN_FILE
    #[arg(
        long,
        env = "SWITTEST_URL",
        default_value = "http://127.0.0.1:8090",
        value_parser = http_url
    )]
    url: Url,
    /// For https: trust the authorities in this PEM file, and not the system's
    #[arg(long, env = "SWITTEST_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

fn http_url(text: &str) -> Result<Url, &'static str> {
    match text.parse::<Url>() {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err("expected a URL such as http://127.0.0.1:8090"),
    }
}

impl DaemonArgs {
    /// Returns the scheme, host and port, without any password that the URL may hold.
    pub fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }

    pub fn client(&self) -> Result<Client, CommandError> {
        let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
        let token = variable("SWITTEST_TOKEN").map(|token| token.trim().into());
        let file = variable("SWITTEST_TOKEN_FILE").map(Into::into);
        let token = secret::resolve("SWITTEST_TOKEN", token, file, Path::new(""));
        let trust = match &self.ca_file {
            _ if self.url.scheme() == "http" => Trust::Nobody,
            Some(file) => Trust::Only(file),
            None => Trust::SystemAnd(None),
        };
        token
            .and_then(|token| Client::new(self.url.clone(), token, trust))
            .map_err(|cause| Exit::Usage.because(cause))
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    #[error(
        "cannot reach the daemon at {url}: {cause}; start it with `swittest serve`, or check \
         --url and, for TLS, --ca-file"
    )]
    Unreachable { url: String, cause: String },
    #[error("{}{}", join(.0.detail.lines().map(printable), "\n"), advice(.0))]
    Refused(Problem),
    #[error("the answer from {url} is not that of swittest's API: {cause}")]
    UnexpectedAnswer { url: String, cause: String },
}

fn advice(problem: &Problem) -> &'static str {
    if problem.code == ProblemCode::Unauthorized {
        " (set SWITTEST_TOKEN or SWITTEST_TOKEN_FILE)"
    } else {
        ""
    }
}

impl ClientError {
    /// Returns the message, with the daemon's URL added if the message lacks it.
    pub fn message_with_url(&self, url: &str) -> String {
        match self {
            Self::Refused(_) => format!("the daemon at {url} refused: {self}"),
            _ => self.to_string(),
        }
    }
}

impl From<ClientError> for CommandError {
    fn from(error: ClientError) -> Self {
        match &error {
            ClientError::Refused(Problem {
                code: ProblemCode::NothingToRun,
                ..
            }) => Exit::Inconclusive.because(error),
            _ => Exit::Daemon.because(error),
        }
    }
}

pub type Socket = WebSocketStream<Upgraded>;

pub struct Client {
    http: reqwest::Client,
    url: Url,
    token: Option<SecretString>,
}

impl Client {
    pub fn new(url: Url, token: Option<SecretString>, trust: Trust<'_>) -> Result<Self, String> {
        let http = tls::http_client(tls::client(trust, None)?)
            .connect_timeout(CONNECT_WAIT)
            .build();
        Ok(Self {
            http: http.map_err(|cause| root_cause(&cause))?,
            url,
            token,
        })
    }

    /// Streams a copy of the store.
    pub async fn backup(
        &self,
    ) -> Result<impl Stream<Item = Result<Bytes, ClientError>>, ClientError> {
        let response = self
            .send_within(self.request(Method::POST, &["backup"]), BACKUP_WAIT)
            .await?;
        Ok(self.body(response))
    }

    /// Gets a path under `/api/v1`. A query parameter with no value is left out.
    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, Option<String>)],
    ) -> Result<T, ClientError> {
        self.json(self.request(Method::GET, path).query(query))
            .await
    }

    /// Gets every item of a list, page by page.
    pub async fn all<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, Option<String>)],
    ) -> Result<Vec<T>, ClientError> {
        let mut items = Vec::new();
        let mut after = None;
        loop {
            let paging = [("limit", Some(MAX_PAGE.to_string())), ("after", after)];
            let page: Page<T> = self.get(path, &[query, &paging].concat()).await?;
            items.extend(page.items);
            after = page.next;
            if after.is_none() {
                return Ok(items);
            }
        }
    }

    /// Posts to a path under `/api/v1`, with no body.
    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, Option<String>)],
    ) -> Result<T, ClientError> {
        self.json(self.request(Method::POST, path).query(query))
            .await
    }

    /// Makes a new run from an old one: `how` is `rerun`, `resume` or `rejudge`.
    pub async fn derive_run(
        &self,
        old: RunId,
        how: &str,
        request: &impl Serialize,
    ) -> Result<Run, ClientError> {
        let post = self.request(Method::POST, &["runs", &old.to_string(), how]);
        self.json(post.json(request)).await
    }

    pub async fn report(
        &self,
        run: RunId,
        format: ReportFormat,
    ) -> Result<impl Stream<Item = Result<Bytes, ClientError>>, ClientError> {
        let request = self
            .request(Method::GET, &["runs", &run.to_string(), "report"])
            .query(&[("format", format)]);
        Ok(self.body(self.send(request).await?))
    }

    pub async fn export(
        &self,
        run: RunId,
        query: &[(&str, Option<String>)],
    ) -> Result<impl Stream<Item = Result<Bytes, ClientError>>, ClientError> {
        let request = self
            .request(Method::GET, &["runs", &run.to_string(), "export"])
            .query(query);
        Ok(self.body(self.send(request).await?))
    }

    pub async fn submit(&self, request: &RunRequest) -> Result<Run, ClientError> {
        self.json(self.request(Method::POST, &["runs"]).json(request))
            .await
    }

    pub async fn cancel(&self, run: RunId) -> Result<Run, ClientError> {
        self.post(&["runs", &run.to_string(), "cancel"], &[]).await
    }

    pub async fn events(
        &self,
        run: RunId,
        after: u64,
    ) -> Result<impl Stream<Item = Result<Event, ClientError>>, ClientError> {
        let request = self
            .request(Method::GET, &["runs", &run.to_string(), "events"])
            .header("Last-Event-ID", after);
        let response = self.send(request).await?;
        let events = self.body(response).eventsource();
        Ok(events.map(|event| match event {
            Ok(event) => {
                serde_json::from_str(&event.data).map_err(|cause| self.unexpected_answer(cause))
            }
            Err(EventStreamError::Transport(error)) => Err(error),
            Err(other) => Err(self.unexpected_answer(other)),
        }))
    }

    pub async fn websocket(&self, path: &[&str]) -> Result<Socket, ClientError> {
        let request = self
            .request(Method::GET, path)
            .header("Connection", "Upgrade")
            .header("Upgrade", "websocket")
            .header("Sec-WebSocket-Version", "13")
            .header("Sec-WebSocket-Key", generate_key());
        let upgraded = self
            .send(request)
            .await?
            .upgrade()
            .await
            .map_err(|cause| self.unexpected_answer(cause))?;
        // There is no size limit, since an answer holds a whole wiki page and the results marked in
        // it.
        let unlimited = WebSocketConfig::default()
            .max_message_size(None)
            .max_frame_size(None);
        Ok(WebSocketStream::from_raw_socket(upgraded, Role::Client, Some(unlimited)).await)
    }

    /// Returns the POI that was asked for, or else the only one that is connected.
    pub async fn poi(&self, asked: Option<PoiId>) -> Result<PoiId, CommandError> {
        if let Some(id) = asked {
            return Ok(id);
        }
        let benches: Vec<BenchInfo> = self.all(&["benches"], &[]).await?;
        let connected: Vec<_> = benches.iter().filter(|bench| bench.poi.is_some()).collect();
        match connected[..] {
            [only] => Ok(only.poi_id.clone()),
            [] => Err(Exit::Usage.because(
                "no POI is connected; connect one, start `swittest sim`, or wait for one with \
                 --poi",
            )),
            _ => Err(Exit::Usage.because(format!(
                "{} POIs are connected; choose one of `swittest benches` with --poi, or a pool \
                 with --pool",
                connected.len()
            ))),
        }
    }

    pub async fn run(&self, name: &RunName) -> Result<Run, ClientError> {
        self.get(&["runs", &name.to_string()], &[]).await
    }

    pub async fn test(&self, run: RunId, index: u32) -> Result<TestDetail, ClientError> {
        let path = ["runs", &run.to_string(), "tests", &index.to_string()];
        self.get(&path, &[]).await
    }

    pub async fn waivers(&self, run: RunId) -> Result<Vec<WaiverUse>, ClientError> {
        let page: Page<_> = self
            .get(&["runs", &run.to_string(), "waivers"], &[])
            .await?;
        Ok(page.items)
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.url.clone();
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .pop_if_empty()
            .extend(["api", "v1"])
            .extend(path);
        let request = self.http.request(method, url);
        match &self.token {
            Some(token) => request.bearer_auth(token.expose_secret()),
            None => request,
        }
    }

    async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, ClientError> {
        let body: Vec<_> = self.body(self.send(request).await?).try_collect().await?;
        serde_json::from_slice(&body.concat()).map_err(|cause| self.unexpected_answer(cause))
    }

    /// Streams a response's body, and fails if nothing arrives for [`SILENCE_WAIT`].
    fn body(&self, response: Response) -> impl Stream<Item = Result<Bytes, ClientError>> {
        stream::try_unfold(response, async |mut response| {
            let piece = timeout(SILENCE_WAIT, response.chunk())
                .await
                .map_err(|cause| self.unreachable(&cause))?;
            let piece = piece.map_err(|cause| self.unreachable(&cause))?;
            Ok(piece.map(|piece| (piece, response)))
        })
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response, ClientError> {
        self.send_within(request, SILENCE_WAIT).await
    }

    async fn send_within(
        &self,
        request: RequestBuilder,
        limit: Duration,
    ) -> Result<Response, ClientError> {
        let response = timeout(limit, request.send())
            .await
            .map_err(|cause| self.unreachable(&cause))?;
        let response = response.map_err(|cause| self.unreachable(&cause))?;
        let status = response.status();
        if status.is_success() || status.is_informational() {
            return Ok(response);
        }
        match response.json().await {
            Ok(problem) => Err(ClientError::Refused(problem)),
            Err(_) => Err(self.unexpected_answer(status)),
        }
    }

    fn unreachable(&self, cause: &dyn std::error::Error) -> ClientError {
        ClientError::Unreachable {
            url: self.url.origin().ascii_serialization(),
            cause: root_cause(cause),
        }
    }

    fn unexpected_answer(&self, cause: impl ToString) -> ClientError {
        ClientError::UnexpectedAnswer {
            url: self.url.origin().ascii_serialization(),
            cause: printable(&cause.to_string()).into_owned(),
        }
    }
}

#[derive(Serialize)]
pub struct RunWithResults<'a> {
    #[serde(flatten)]
    pub run: &'a Run,
    pub results: Vec<TestResult>,
}

impl<'a> RunWithResults<'a> {
    pub async fn fetch(client: &Client, run: &'a Run) -> Result<Self, ClientError> {
        let path = ["runs", &run.id.to_string(), "tests"];
        let results = client.all(&path, &[]).await?;
        Ok(Self { run, results })
    }
}
