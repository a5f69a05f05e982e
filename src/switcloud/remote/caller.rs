//! Calls as one user: logging in, trying again, and saying what went wrong without a secret in it.

use std::{sync::Arc, time::Duration};

use reqwest::{Method, RequestBuilder, StatusCode, header::RETRY_AFTER};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};

use super::{Result, Server};
use crate::{
    emv::mask_device_text,
    model::{Key, Reason, ReasonCode, Redacted},
    switcloud::{Login, Logins},
    text::{excerpt, join, named_enum, root_cause},
};

const TRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const MAX_REPLY: usize = 16 << 20;
pub const PAYMENTS: &str = "/api/payment/payments";
const TOKEN: &str = "/auth/token";

named_enum! {
    pub enum Role as "role" {
        Admin = "organisation admin",
        Machine = "machine user",
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    message: String,
    pub status: Option<StatusCode>,
    /// The same call would fail again.
    pub is_final: bool,
}

impl Failure {
    pub fn of_ours(message: impl Into<String>) -> Self {
        Self { message: message.into(), status: None, is_final: true }
    }
}

impl From<Failure> for Reason {
    fn from(failure: Failure) -> Self {
        ReasonCode::Switcloud.because(failure.message)
    }
}

pub struct Caller {
    pub server: Arc<Server>,
    pub role: Role,
    pub login: Option<Login>,
    /// The token and when to renew it; or a refusal, which is not repeated lest the account be locked.
    session: Mutex<Option<Result<(SecretString, Instant)>>>,
    /// What must not come back in a message or a log.
    secrets: Vec<SecretString>,
}

impl Caller {
    pub fn new(server: Arc<Server>, role: Role, logins: &Logins) -> Self {
        let login = if role == Role::Admin { &logins.admin } else { &logins.machine }.clone();
        let secrets =
            [&logins.admin, &logins.machine].into_iter().flatten().map(|login| login.secret.clone());
        let secrets = secrets.chain(server.settings.attestation_header.clone().map(|(_, value)| value));
        let secrets = secrets.flat_map(spellings).collect();
        Self { server, role, login, session: Mutex::default(), secrets }
    }

    pub async fn log_in(&self) -> Result<()> {
        self.token(None).await.map(drop)
    }

    /// Renews the token once if it is refused.
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&impl Serialize>,
    ) -> Result<T> {
        let with = async |token: &SecretString| {
            let build = |request: RequestBuilder| {
                body.iter().fold(request.bearer_auth(token.expose_secret()), RequestBuilder::json)
            };
            self.persist(&method, path, build, Some(token)).await
        };
        let token = self.token(None).await?;
        match with(&token).await {
            Err(Failure { status: Some(StatusCode::UNAUTHORIZED), .. }) => {
                with(&self.token(Some(&token)).await?).await
            }
            result => result,
        }
    }

    async fn token(&self, refused: Option<&SecretString>) -> Result<SecretString> {
        #[derive(Deserialize)]
        struct Granted {
            access_token: SecretString,
            expires_in: Option<u32>,
        }
        let mut session = self.session.lock().await;
        if let Some((token, renew_at)) = session.clone().transpose()?
            && Instant::now() < renew_at
            && refused.is_none_or(|refused| refused.expose_secret() != token.expose_secret())
        {
            return Ok(token);
        }
        let (grant, keys, settings) = match self.role {
            Role::Admin => {
                ("password", ["username", "password"], "switcloud.admin_email and switcloud.admin_password")
            }
            Role::Machine => (
                "client_credentials",
                ["client_id", "client_secret"],
                "switcloud.client_id and switcloud.client_secret",
            ),
        };
        let Login { name, secret } =
            self.login.as_ref().ok_or_else(|| Failure::of_ours(format!("{settings} are not set")))?;
        let form = [("grant_type", grant), (keys[0], name), (keys[1], secret.expose_secret())];
        let granted =
            self.persist::<Granted>(&Method::POST, TOKEN, |request| request.form(&form), None).await;
        let granted = granted
            .map(|granted| {
                (
                    granted.access_token,
                    Instant::now() + Duration::from_secs(granted.expires_in.unwrap_or(300).into()) * 4 / 5,
                )
            })
            .map_err(|failure| Failure {
                message: format!("logging in as the {}: {failure}", self.role),
                status: None,
                ..failure
            });
        *session = Some(granted.clone())
            .filter(|granted| granted.as_ref().err().is_none_or(|failure| failure.is_final));
        Ok(granted?.0)
    }

    /// Tries again after a fault that may pass, unless that could create something twice. A second
    /// payment does no harm, since the first was never sent to a device.
    async fn persist<T: DeserializeOwned>(
        &self,
        method: &Method,
        path: &str,
        build: impl Fn(RequestBuilder) -> RequestBuilder,
        token: Option<&SecretString>,
    ) -> Result<T> {
        let may_repeat = method != Method::POST || [TOKEN, PAYMENTS].contains(&path);
        let (mut tries, mut pause) = (1, FIRST_PAUSE);
        loop {
            let (status, retry_after, words) = match self.once(build(self.request(method, path))).await {
                Ok(Reply { status, body, .. }) if status.is_success() => {
                    match serde_json::from_slice(if body.is_empty() { b"null" } else { &body }) {
                        Ok(value) => return Ok(value),
                        // The cause is left out where it would quote a value.
                        Err(cause) if cause.is_data() => {
                            (None, None, format!("{status}, but not with what the API describes"))
                        }
                        Err(_) => (
                            None,
                            None,
                            format!("{status}, but not with JSON: {}", String::from_utf8_lossy(&body)),
                        ),
                    }
                }
                Ok(Reply { status, retry_after, body }) => {
                    (Some(status), retry_after, format!("{status}: {}", servers_words(&body)))
                }
                Err(cause) => (None, None, cause),
            };
            let is_throttled = status == Some(StatusCode::TOO_MANY_REQUESTS);
            let is_final = !is_throttled && status.is_some_and(|status| !status.is_server_error());
            let wait = retry_after.unwrap_or(pause);
            if is_final
                || tries == TRIES
                || !(may_repeat || is_throttled)
                || retry_after > Some(self.server.patience)
            {
                let words = token.iter().fold(self.redact(&words), |words, token| {
                    words.replace(token.expose_secret(), Redacted::Redacted.name())
                });
                return Err(Failure {
                    message: format!("{method} {path}: {}", excerpt(&mask_device_text(&words), 500)),
                    status,
                    is_final,
                });
            }
            sleep(wait).await;
            (tries, pause) = (tries + 1, pause * 2);
        }
    }

    fn request(&self, method: &Method, path: &str) -> RequestBuilder {
        let Server { http, url, settings, .. } = &*self.server;
        let request = http.request(method.clone(), format!("{}{path}", url.trim_end_matches('/')));
        settings
            .attestation_header
            .iter()
            .fold(request, |request, (name, value)| request.header(name, value.expose_secret()))
    }

    async fn once(&self, request: RequestBuilder) -> Result<Reply, String> {
        let lost = |cause: reqwest::Error| {
            if cause.is_timeout() {
                format!("no answer within {:?}", self.server.patience)
            } else {
                root_cause(&cause)
            }
        };
        let mut response = request.send().await.map_err(lost)?;
        let retry_after =
            response.headers().get(RETRY_AFTER).and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        let mut reply = Reply {
            status: response.status(),
            retry_after: retry_after.map(Duration::from_secs),
            body: Vec::new(),
        };
        while let Some(piece) = response.chunk().await.map_err(lost)? {
            reply.body.extend(piece);
            if reply.body.len() > MAX_REPLY {
                return Err(format!("the answer is larger than {} MiB", MAX_REPLY >> 20));
            }
        }
        Ok(reply)
    }

    pub fn redact(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| {
            text.replace(secret.expose_secret(), Redacted::Redacted.name())
        })
    }
}

/// A server may repeat a secret as the login form spelt it, or inside JSON.
fn spellings(secret: SecretString) -> [SecretString; 3] {
    let in_form: String = form_urlencoded::byte_serialize(secret.expose_secret().as_bytes()).collect();
    let quoted = serde_json::to_string(secret.expose_secret()).expect("any text is JSON");
    [in_form.into(), quoted[1..quoted.len() - 1].into(), secret]
}

struct Reply {
    status: StatusCode,
    retry_after: Option<Duration>,
    body: Vec<u8>,
}

/// An error's message, without the request's values that it may repeat.
fn servers_words(body: &[u8]) -> String {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Error {
        Said { detail: String },
        Listed { detail: Vec<Invalid> },
    }
    #[derive(Deserialize)]
    struct Invalid {
        loc: Vec<Key>,
        msg: String,
    }
    match serde_json::from_slice(body) {
        Ok(Error::Said { detail }) => detail,
        Ok(Error::Listed { detail }) => {
            join(detail.iter().map(|Invalid { loc, msg }| format!("{}: {msg}", join(loc, "."))), "; ")
        }
        Err(_) => String::from_utf8_lossy(body).into_owned(),
    }
}
