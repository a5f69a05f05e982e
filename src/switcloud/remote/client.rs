//! Calls Switcloud as one user. The client logs in, retries, and keeps secrets out of its error
//! messages.

use std::{sync::Arc, time::Duration};

use reqwest::{Method, RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::{
    sync::Mutex,
    time::{Instant, sleep},
};

use super::{
    error::{CallError, CallResult},
    redactor::Redactor,
    response::FailedTry,
    server::Server,
};
use crate::{
    emv::mask_device_text,
    model::Redacted,
    switcloud::settings::{Logins, SwitcloudLogin},
    text::{excerpt, named_enum},
};

const MAX_TRIES: u32 = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
pub const PAYMENTS: &str = "/api/payment/payments";
const TOKEN: &str = "/auth/token";

named_enum! {
    pub enum UserRole as "role" {
        Admin = "organisation admin",
        Machine = "machine user",
    }
}

#[derive(Deserialize)]
struct TokenGrant {
    access_token: SecretString,
    expires_in: Option<u32>,
}

struct CachedToken {
    secret: SecretString,
    renew_at: Instant,
}

impl CachedToken {
    fn is_usable(&self, refused: Option<&SecretString>) -> bool {
        if let Some(refused) = refused
            && refused.expose_secret() == self.secret.expose_secret()
        {
            return false;
        }
        Instant::now() < self.renew_at
    }
}

pub struct UserClient {
    pub server: Arc<Server>,
    pub role: UserRole,
    pub login: Option<SwitcloudLogin>,
    /// The token, or the error from a refused login. A refused login is not tried again, because
    /// that could lock the account.
    last_login: Mutex<Option<CallResult<CachedToken>>>,
    pub redactor: Redactor,
}

impl UserClient {
    pub fn new(server: Arc<Server>, role: UserRole, logins: &Logins) -> Self {
        let login = match role {
            UserRole::Admin => logins.admin.clone(),
            UserRole::Machine => logins.machine.clone(),
        };
        let redactor = Redactor::new(logins, &server.settings);
        Self {
            server,
            role,
            login,
            last_login: Mutex::default(),
            redactor,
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
        let token = self.token(None).await?;
        match self.call_with_token::<T>(&method, path, body, &token).await {
            Err(failure) if failure.status == Some(StatusCode::UNAUTHORIZED) => {}
            result => return result,
        }
        let new_token = self.token(Some(&token)).await?;
        self.call_with_token(&method, path, body, &new_token).await
    }

    async fn call_with_token<T: DeserializeOwned>(
        &self,
        method: &Method,
        path: &str,
        body: Option<&impl Serialize>,
        token: &SecretString,
    ) -> CallResult<T> {
        let build = |request: RequestBuilder| {
            let request = request.bearer_auth(token.expose_secret());
            match body {
                Some(body) => request.json(body),
                None => request,
            }
        };
        self.send_with_retries(method, path, build, Some(token))
            .await
    }

    /// Returns the cached token, or logs in if there is none, it is due for renewal, or it equals
    /// `refused`.
    async fn token(&self, refused: Option<&SecretString>) -> CallResult<SecretString> {
        let mut last_login = self.last_login.lock().await;
        match &*last_login {
            Some(Ok(token)) if token.is_usable(refused) => return Ok(token.secret.clone()),
            Some(Err(failure)) => return Err(failure.clone()),
            _ => {}
        }
        match self.request_token().await {
            Ok(token) => {
                let secret = token.secret.clone();
                *last_login = Some(Ok(token));
                Ok(secret)
            }
            Err(failure) if failure.is_final => {
                *last_login = Some(Err(failure.clone()));
                Err(failure)
            }
            Err(failure) => {
                *last_login = None;
                Err(failure)
            }
        }
    }

    async fn request_token(&self) -> CallResult<CachedToken> {
        let form = self.login_form()?;
        let build = |request: RequestBuilder| request.form(&form);
        let result = self
            .send_with_retries(&Method::POST, TOKEN, build, None)
            .await;
        let grant: TokenGrant = result.map_err(|failure| CallError {
            message: format!("logging in as the {}: {failure}", self.role),
            status: None,
            is_final: failure.is_final,
        })?;
        let lifetime = Duration::from_secs(grant.expires_in.unwrap_or(300).into());
        Ok(CachedToken {
            secret: grant.access_token,
            renew_at: Instant::now() + lifetime * 4 / 5,
        })
    }

    fn login_form(&self) -> CallResult<[(&'static str, &str); 3]> {
        let Some(login) = &self.login else {
            let settings = match self.role {
                UserRole::Admin => "switcloud.admin_email and switcloud.admin_password",
                UserRole::Machine => "switcloud.client_id and switcloud.client_secret",
            };
            return Err(CallError::local(format!("{settings} are not set")));
        };
        let name = login.name.as_str();
        let secret: &str = login.secret.expose_secret();
        Ok(match self.role {
            UserRole::Admin => [
                ("grant_type", "password"),
                ("username", name),
                ("password", secret),
            ],
            UserRole::Machine => [
                ("grant_type", "client_credentials"),
                ("client_id", name),
                ("client_secret", secret),
            ],
        })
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
        let mut tries = 1;
        let mut pause = FIRST_PAUSE;
        loop {
            let request = build(self.server.request(method, path));
            let failure = match self.server.send(request).await {
                Ok(response) => match response.parse::<T>() {
                    Ok(value) => return Ok(value),
                    Err(failure) => failure,
                },
                Err(cause) => FailedTry::without_status(cause),
            };
            if tries == MAX_TRIES || !self.should_retry(&failure, may_repeat) {
                let text = self.safe_excerpt(&failure.text, token);
                return Err(CallError {
                    message: format!("{method} {path}: {text}"),
                    status: failure.status,
                    is_final: failure.is_final(),
                });
            }
            sleep(failure.retry_after.unwrap_or(pause)).await;
            tries += 1;
            pause *= 2;
        }
    }

    fn should_retry(&self, failure: &FailedTry, may_repeat: bool) -> bool {
        if failure.is_final() {
            return false;
        }
        if let Some(wait) = failure.retry_after
            && wait > self.server.call_timeout
        {
            return false;
        }
        may_repeat || failure.is_throttled()
    }

    /// Returns the start of the text, without secrets, the token or card data.
    fn safe_excerpt(&self, text: &str, token: Option<&SecretString>) -> String {
        let mut text = self.redactor.redact(text);
        if let Some(token) = token {
            text = text.replace(token.expose_secret(), Redacted::Redacted.name());
        }
        let masked = mask_device_text(&text);
        excerpt(&masked, 500).into_owned()
    }
}
