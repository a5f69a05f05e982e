//! A POI's calls to Switcloud.

use std::{sync::Arc, time::Duration};

use reqwest::{Client, Method, RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_json::value::RawValue;
use serde_with::skip_serializing_none;
use tokio_rustls::rustls::ClientConfig;
use uuid::Uuid;

use super::{FORMAT_ERROR, RUNTIME_ERROR, error};
use crate::{
    emv::{Hex, outcome::OutcomeStatus},
    model::{Credentials, PaymentId, PaymentState, Status},
    net::tls,
    text::root_cause,
};

const CALL_WAIT: Duration = Duration::from_secs(30);

/// Builds an HTTP client, which any number of POIs can share.
pub fn http_client(tls: ClientConfig) -> Client {
    tls::http_client(tls)
        .timeout(CALL_WAIT)
        .build()
        .expect("with its TLS given, a client needs nothing from outside")
}

pub struct Backend {
    http: Client,
    credentials: Credentials,
    token: SecretString,
    /// The configuration that was fetched last.
    config: Option<(Uuid, Arc<RawValue>)>,
}

pub struct FetchedPayment {
    pub id: Uuid,
    log_id: Uuid,
    pub trd: Hex,
    /// The payment and its configuration, as Switcloud serves them.
    pub json: Box<RawValue>,
    pub config: Arc<RawValue>,
}

/// A field that is absent keeps its value.
#[skip_serializing_none]
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PaymentWrite {
    pub state: Option<PaymentState>,
    pub outcome_status: Option<OutcomeStatus>,
    pub trd: Option<String>,
    pub authorization: Option<String>,
    pub completion: Option<String>,
    pub pin_block: Option<String>,
}

impl Backend {
    pub async fn log_in(http: Client, credentials: Credentials) -> Result<Self, Status> {
        let mut backend = Self {
            http,
            credentials,
            token: SecretString::default(),
            config: None,
        };
        backend
            .renew_token()
            .await
            .map_err(|cause| failed("log in", cause))?;
        Ok(backend)
    }

    pub async fn fetch(&mut self, id: &PaymentId) -> Result<FetchedPayment, Status> {
        #[derive(Deserialize)]
        struct PaymentFields {
            poi_config_id: Uuid,
            log_data_set_id: Uuid,
            trd: Option<Hex>,
        }
        let id: Uuid =
            id.0.parse()
                .map_err(|_| error(FORMAT_ERROR, "the payment_id is not a UUID"))?;
        let path = format!("/api/payment/payments/{id}");
        let fetched = self.call(Method::GET, &path, |request| request).await;
        let json: Box<RawValue> = fetched.map_err(|cause| failed("fetch the payment", cause))?;
        let fields: PaymentFields = serde_json::from_str(json.get())
            .map_err(|cause| error(RUNTIME_ERROR, format!("cannot read the payment: {cause}")))?;
        let config = self.config(fields.poi_config_id).await;
        Ok(FetchedPayment {
            id,
            log_id: fields.log_data_set_id,
            trd: fields.trd.unwrap_or_default(),
            json,
            config: config.map_err(|cause| failed("fetch the configuration", cause))?,
        })
    }

    async fn config(&mut self, id: Uuid) -> reqwest::Result<Arc<RawValue>> {
        if let Some((known, config)) = &self.config
            && *known == id
        {
            return Ok(config.clone());
        }
        let path = format!("/api/config/poi-configs/{id}?with_related=true");
        let config: Arc<RawValue> = self.call(Method::GET, &path, |request| request).await?;
        self.config = Some((id, config.clone()));
        Ok(config)
    }

    /// Write the logs before the result, because the daemon may judge the payment as soon as it is
    /// complete.
    pub async fn write_logs(
        &mut self,
        payment: &FetchedPayment,
        logs: &(impl Serialize + Sync),
    ) -> Result<(), Status> {
        let path = format!("/api/payment/logs/{}", payment.log_id);
        let written = self.call::<IgnoredAny>(Method::PATCH, &path, |request| request.json(logs));
        written
            .await
            .map_err(|cause| failed("write the result", cause))?;
        Ok(())
    }

    /// Returns the issuer's answer, if the payment then has one.
    pub async fn write(
        &mut self,
        payment: &FetchedPayment,
        update: &PaymentWrite,
    ) -> Result<Option<Hex>, Status> {
        #[derive(Deserialize)]
        struct PaymentAfterWrite {
            authorization_response: Option<Hex>,
        }
        let path = format!("/api/payment/payments/{}", payment.id);
        let written = self
            .call(Method::PATCH, &path, |request| request.json(update))
            .await;
        let written: PaymentAfterWrite =
            written.map_err(|cause| failed("write the result", cause))?;
        Ok(written.authorization_response)
    }

    /// Makes an authenticated call, and logs in again if the token has expired.
    async fn call<T: DeserializeOwned>(
        &mut self,
        method: Method,
        path: &str,
        with_body: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> reqwest::Result<T> {
        let send = |this: &Self| {
            with_body(this.request(method.clone(), path))
                .bearer_auth(this.token.expose_secret())
                .send()
        };
        let mut response = send(self).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            self.renew_token().await?;
            response = send(self).await?;
        }
        response.error_for_status()?.json().await
    }

    async fn renew_token(&mut self) -> reqwest::Result<()> {
        #[derive(Deserialize)]
        struct AccessTokenReply {
            access_token: SecretString,
        }
        let request = self.request(Method::POST, "/auth/token").form(&[
            ("grant_type", "client_credentials"),
            ("client_id", &self.credentials.client_id),
            (
                "client_secret",
                self.credentials.client_secret.expose_secret(),
            ),
        ]);
        let response = request.send().await?.error_for_status()?;
        let reply: AccessTokenReply = response.json().await?;
        self.token = reply.access_token;
        Ok(())
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let Credentials {
            switcloud_url,
            attestation_header_name,
            attestation_header_value,
            ..
        } = &self.credentials;
        let url = format!("{}{path}", switcloud_url.trim_end_matches('/'));
        let mut request = self.http.request(method, url);
        if let Some(name) = attestation_header_name
            && let Some(value) = attestation_header_value
        {
            request = request.header(name, value.expose_secret());
        }
        request
    }
}

fn failed(action: &str, cause: reqwest::Error) -> Status {
    error(
        RUNTIME_ERROR,
        format!("cannot {action}: {}", root_cause(&cause.without_url())),
    )
}
