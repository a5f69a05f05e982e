//! Calls Switcloud as one user. The client logs in, retries, and keeps secrets out of its error
//! messages.

use std::{sync::Arc, time::Duration};

use reqwest::{Method, RequestBuilder, StatusCode, header::RETRY_AFTER};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};

use super::Server;
use crate::{
    emv::mask_device_text,
    model::{Key, Reason, ReasonCode, Redacted},
    switcloud::{Logins, SwitcloudLogin},
    text::{excerpt, join, named_enum, root_cause},
};

const MAX_TRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const MAX_REPLY: usize = 16 << 20;
pub const PAYMENTS: &str = "/api/payment/payments";
const TOKEN: &str = "/auth/token";

named_enum! {
    pub enum UserRole as "role" {
        Admin = "organisation admin",
        Machine = "machine user",
    }
}

#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    message: String,
    pub status: Option<StatusCode>,
    /// Whether the same call would fail again.
    pub is_final: bool,
}

pub type CallResult<T> = Result<T, CallError>;

impl CallError {
    /// An error that swittest found itself, without calling Switcloud.
    pub fn local(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            status: None,
            is_final: true,
        }
    }
}

impl From<CallError> for Reason {
    fn from(failure: CallError) -> Self {
        ReasonCode::Switcloud.because(failure.message)
    }
}

pub struct UserClient {
    pub server: Arc<Server>,
    pub role: UserRole,
    pub login: Option<SwitcloudLogin>,
    /// The token and the time to renew it, or the error from a refused login. A refused login is
    /// not tried again, because that could lock the account.
    session: Mutex<Option<CallResult<(SecretString, Instant)>>>,
    /// The secrets to remove from error messages and logs.
    secrets: Vec<SecretString>,
}

impl UserClient {
    pub fn new(server: Arc<Server>, role: UserRole, logins: &Logins) -> Self {
        let login = if role == UserRole::Admin {
            &logins.admin
        } else {
            &logins.machine
        }
        .clone();
        let secrets = [&logins.admin, &logins.machine]
            .into_iter()
            .flatten()
            .map(|login| login.secret.clone());
        let secrets = secrets.chain(
            server
                .settings
                .attestation_header
                .clone()
                .map(|(_, value)| value),
        );
        let secrets = secrets.flat_map(encodings).collect();
        Self {
            server,
            role,
            login,
            session: Mutex::default(),
            secrets,
        }
    }

    pub async fn log_in(&self) -> CallResult<()> {
        self.token(None).await.map(drop)
    }

    /// Makes an authenticated call. If the token is refused, logs in again and repeats the call
    /// once.
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        body: Option<&impl Serialize>,
    ) -> CallResult<T> {
        let call_with = async |token: &SecretString| {
            let build = |request: RequestBuilder| {
                body.iter().fold(
                    request.bearer_auth(token.expose_secret()),
                    RequestBuilder::json,
                )
            };
            self.send_with_retries(&method, path, build, Some(token))
                .await
        };
        let token = self.token(None).await?;
        match call_with(&token).await {
            Err(CallError {
                status: Some(StatusCode::UNAUTHORIZED),
                ..
            }) => call_with(&self.token(Some(&token)).await?).await,
            result => result,
        }
    }

    /// Returns the cached token, or logs in if there is none, it is due for renewal, or it equals
    /// `refused`.
    async fn token(&self, refused: Option<&SecretString>) -> CallResult<SecretString> {
        #[derive(Deserialize)]
        struct TokenGrant {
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
            UserRole::Admin => (
                "password",
                ["username", "password"],
                "switcloud.admin_email and switcloud.admin_password",
            ),
            UserRole::Machine => (
                "client_credentials",
                ["client_id", "client_secret"],
                "switcloud.client_id and switcloud.client_secret",
            ),
        };
        let SwitcloudLogin { name, secret } = self
            .login
            .as_ref()
            .ok_or_else(|| CallError::local(format!("{settings} are not set")))?;
        let form = [
            ("grant_type", grant),
            (keys[0], name),
            (keys[1], secret.expose_secret()),
        ];
        let granted = self
            .send_with_retries::<TokenGrant>(
                &Method::POST,
                TOKEN,
                |request| request.form(&form),
                None,
            )
            .await;
        let granted = match granted {
            Ok(TokenGrant {
                access_token,
                expires_in,
            }) => {
                let lifetime = Duration::from_secs(expires_in.unwrap_or(300).into());
                Ok((access_token, Instant::now() + lifetime * 4 / 5))
            }
            Err(failure) => {
                let message = format!("logging in as the {}: {failure}", self.role);
                Err(CallError {
                    message,
                    status: None,
                    ..failure
                })
            }
        };
        *session = match granted {
            Err(CallError {
                is_final: false, ..
            }) => None,
            _ => Some(granted.clone()),
        };
        Ok(granted?.0)
    }

    /// Sends a request and retries after a temporary fault, unless a retry could create an object
    /// twice. Creating a second payment is harmless, because the first was never sent to a device.
    async fn send_with_retries<T: DeserializeOwned>(
        &self,
        method: &Method,
        path: &str,
        build: impl Fn(RequestBuilder) -> RequestBuilder,
        token: Option<&SecretString>,
    ) -> CallResult<T> {
        let may_repeat = method != Method::POST || [TOKEN, PAYMENTS].contains(&path);
        let (mut tries, mut pause) = (1, FIRST_PAUSE);
        loop {
            let (status, retry_after, text) =
                match self.send_once(build(self.request(method, path))).await {
                    Ok(RawResponse { status, body, .. }) if status.is_success() => {
                        match serde_json::from_slice(if body.is_empty() { b"null" } else { &body })
                        {
                            Ok(value) => return Ok(value),
                            // The cause is left out because it could quote a value from the reply.
                            Err(cause) if cause.is_data() => (
                                None,
                                None,
                                format!("{status}, but not with what the API describes"),
                            ),
                            Err(_) => (
                                None,
                                None,
                                format!(
                                    "{status}, but not with JSON: {}",
                                    String::from_utf8_lossy(&body)
                                ),
                            ),
                        }
                    }
                    Ok(RawResponse {
                        status,
                        retry_after,
                        body,
                    }) => (
                        Some(status),
                        retry_after,
                        format!("{status}: {}", error_message(&body)),
                    ),
                    Err(cause) => (None, None, cause),
                };
            let is_throttled = status == Some(StatusCode::TOO_MANY_REQUESTS);
            let is_final = !is_throttled && status.is_some_and(|status| !status.is_server_error());
            let wait = retry_after.unwrap_or(pause);
            if is_final
                || tries == MAX_TRIES
                || !(may_repeat || is_throttled)
                || retry_after > Some(self.server.call_timeout)
            {
                let mut text = self.redact(&text);
                if let Some(token) = token {
                    text = text.replace(token.expose_secret(), Redacted::Redacted.name());
                }
                return Err(CallError {
                    message: format!(
                        "{method} {path}: {}",
                        excerpt(&mask_device_text(&text), 500)
                    ),
                    status,
                    is_final,
                });
            }
            sleep(wait).await;
            (tries, pause) = (tries + 1, pause * 2);
        }
    }

    fn request(&self, method: &Method, path: &str) -> RequestBuilder {
        let Server {
            http,
            url,
            settings,
            ..
        } = &*self.server;
        let request = http.request(
            method.clone(),
            format!("{}{path}", url.trim_end_matches('/')),
        );
        match &settings.attestation_header {
            Some((name, value)) => request.header(name, value.expose_secret()),
            None => request,
        }
    }

    async fn send_once(&self, request: RequestBuilder) -> Result<RawResponse, String> {
        let describe = |cause: reqwest::Error| {
            if cause.is_timeout() {
                format!("no answer within {:?}", self.server.call_timeout)
            } else {
                root_cause(&cause)
            }
        };
        let mut response = request.send().await.map_err(describe)?;
        let retry_after = response
            .headers()
            .get(RETRY_AFTER)
            .and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        let mut reply = RawResponse {
            status: response.status(),
            retry_after: retry_after.map(Duration::from_secs),
            body: Vec::new(),
        };
        while let Some(piece) = response.chunk().await.map_err(describe)? {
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

/// Returns the forms in which a server may echo a secret: URL-encoded, JSON-escaped and unchanged.
fn encodings(secret: SecretString) -> [SecretString; 3] {
    let in_form: String =
        form_urlencoded::byte_serialize(secret.expose_secret().as_bytes()).collect();
    let quoted = serde_json::to_string(secret.expose_secret()).expect("any text is JSON");
    [in_form.into(), quoted[1..quoted.len() - 1].into(), secret]
}

struct RawResponse {
    status: StatusCode,
    retry_after: Option<Duration>,
    body: Vec<u8>,
}

/// Extracts the message from an error response, leaving out the request values that the response
/// may echo.
fn error_message(body: &[u8]) -> String {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum ErrorResponse {
        Message { detail: String },
        Fields { detail: Vec<InvalidField> },
    }
    #[derive(Deserialize)]
    struct InvalidField {
        loc: Vec<Key>,
        msg: String,
    }
    match serde_json::from_slice(body) {
        Ok(ErrorResponse::Message { detail }) => detail,
        Ok(ErrorResponse::Fields { detail }) => join(
            detail
                .iter()
                .map(|InvalidField { loc, msg }| format!("{}: {msg}", join(loc, "."))),
            "; ",
        ),
        Err(_) => String::from_utf8_lossy(body).into_owned(),
    }
}
