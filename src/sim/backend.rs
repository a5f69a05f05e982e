//! The simulated POI's calls to Switcloud.

use std::{sync::Arc, time::Duration};

use reqwest::{Client, Method, RequestBuilder, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use serde_with::skip_serializing_none;
use tokio_rustls::rustls::ClientConfig;
use uuid::Uuid;

use super::{kernel::ConfiguredApplication, report::Report};
use crate::{
    device::{FORMAT_ERROR, RUNTIME_ERROR, error},
    emv::Hex,
    model::{Credentials, PaymentId, PaymentState, Status},
    net::tls,
    text::root_cause,
};

const CALL_WAIT: Duration = Duration::from_secs(30);

/// Builds an HTTP client, which any number of simulated benches can share.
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
    config: Option<(Uuid, Arc<[ConfiguredApplication]>)>,
}

pub struct FetchedPayment {
    id: Uuid,
    log_id: Uuid,
    pub trd: Hex,
    pub applications: Arc<[ConfiguredApplication]>,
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
        let PaymentFields {
            poi_config_id,
            log_data_set_id,
            trd,
        } = fetched.map_err(|cause| failed("fetch the payment", cause))?;
        let applications = self.applications(poi_config_id).await;
        let applications =
            applications.map_err(|cause| failed("fetch the configuration", cause))?;
        Ok(FetchedPayment {
            id,
            log_id: log_data_set_id,
            trd: trd.unwrap_or_default(),
            applications,
        })
    }

    async fn applications(&mut self, id: Uuid) -> reqwest::Result<Arc<[ConfiguredApplication]>> {
        #[derive(Deserialize)]
        struct PoiConfigReply {
            emv_config: Option<EmvConfigReply>,
        }
        #[derive(Deserialize)]
        struct EmvConfigReply {
            emv_nominal_list: EmvListReply,
        }
        #[derive(Deserialize)]
        struct EmvListReply {
            emvs: Arc<[ConfiguredApplication]>,
        }
        if let Some((known, applications)) = &self.config
            && *known == id
        {
            return Ok(applications.clone());
        }
        let path = format!("/api/config/poi-configs/{id}?with_related=true");
        let config: PoiConfigReply = self.call(Method::GET, &path, |request| request).await?;
        let applications = config
            .emv_config
            .map(|config| config.emv_nominal_list.emvs)
            .unwrap_or_default();
        self.config = Some((id, applications.clone()));
        Ok(applications)
    }

    /// Writes the result. The logs go first, because the daemon may judge the payment as soon as it
    /// is complete.
    pub async fn write(&mut self, payment: &FetchedPayment, report: &Report) -> Result<(), Status> {
        #[skip_serializing_none]
        #[derive(Serialize)]
        struct LogsPatch<'a> {
            all_tags: Option<&'a Hex>,
            signals: &'a Hex,
        }
        #[skip_serializing_none]
        #[derive(Serialize)]
        struct PaymentPatch<'a> {
            state: PaymentState,
            outcome_status: &'a str,
            authorization: &'a Hex,
            completion: &'a Option<Hex>,
        }
        let Report {
            status,
            authorization,
            completion,
            all_tags,
            signals,
        } = report;
        let logs = LogsPatch {
            all_tags: Some(all_tags).filter(|tags| !tags.is_empty()),
            signals,
        };
        self.patch(&format!("/api/payment/logs/{}", payment.log_id), &logs)
            .await?;
        let update = PaymentPatch {
            state: PaymentState::Completed,
            outcome_status: status,
            authorization,
            completion,
        };
        self.patch(&format!("/api/payment/payments/{}", payment.id), &update)
            .await
    }

    async fn patch(&mut self, path: &str, body: &(impl Serialize + Sync)) -> Result<(), Status> {
        self.call::<IgnoredAny>(Method::PATCH, path, |request| request.json(body))
            .await
            .map_err(|cause| failed("write the result", cause))?;
        Ok(())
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
