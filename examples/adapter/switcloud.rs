//! The calls to Switcloud: logging in, fetching a payment and its configuration, and writing the
//! result.

use reqwest::{
    Method,
    blocking::{Client, RequestBuilder},
};
use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};

use super::{config::PoiConfig, error::Result};

#[derive(Deserialize)]
pub struct Credentials {
    switcloud_url: String,
    client_id: String,
    client_secret: String,
    attestation_header_name: Option<String>,
    attestation_header_value: Option<String>,
}

pub struct Switcloud {
    http: Client,
    credentials: Credentials,
    token: String,
}

#[derive(Deserialize)]
pub struct Payment {
    pub poi_config_id: String,
    pub log_data_set_id: String,
    /// The transaction data, as TLV in hex.
    pub trd: Option<String>,
    /// The issuer's answer, as TLV in hex, once the authorization has been written.
    pub authorization_response: Option<String>,
}

/// A write to a payment. A field that is `None` keeps its value.
#[derive(Serialize)]
pub struct Update {
    pub state: State,
    pub outcome_status: Outcome,
    pub authorization: Option<String>,
    pub completion: Option<String>,
    pub pin_block: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum State {
    Requested,
    Completed,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Outcome {
    Approved,
    Declined,
    OnlineRequest,
    EndApplication,
    SelectNext,
    TryAnotherInterface,
    TryAgain,
}

impl Switcloud {
    pub fn log_in(credentials: Credentials) -> Result<Self> {
        #[derive(Deserialize)]
        struct Granted {
            access_token: String,
        }
        let switcloud = Self {
            http: plain_http()?,
            credentials,
            token: String::new(),
        };
        let Credentials {
            client_id,
            client_secret,
            ..
        } = &switcloud.credentials;
        let form = [
            ("grant_type", "client_credentials"),
            ("client_id", client_id),
            ("client_secret", client_secret),
        ];
        let granted: Granted = send(switcloud.request(Method::POST, "/auth/token").form(&form))?;
        Ok(Self {
            token: granted.access_token,
            ..switcloud
        })
    }

    pub fn payment(&self, id: &str) -> Result<Payment> {
        let path = format!("/api/payment/payments/{id}");
        send(self.request(Method::GET, &path).bearer_auth(&self.token))
    }

    pub fn config(&self, id: &str) -> Result<PoiConfig> {
        let path = format!("/api/config/poi-configs/{id}?with_related=true");
        send(self.request(Method::GET, &path).bearer_auth(&self.token))
    }

    /// Returns the payment as it is after the write.
    pub fn write(&self, id: &str, update: &Update) -> Result<Payment> {
        let path = format!("/api/payment/payments/{id}");
        let request = self.request(Method::PATCH, &path).bearer_auth(&self.token);
        send(request.json(update))
    }

    /// `signals` is TLV in hex.
    pub fn write_signals(&self, payment: &Payment, signals: &str) -> Result<()> {
        #[derive(Serialize)]
        struct Logs<'a> {
            signals: &'a str,
        }
        let path = format!("/api/payment/logs/{}", payment.log_data_set_id);
        let request = self.request(Method::PATCH, &path).bearer_auth(&self.token);
        send::<IgnoredAny>(request.json(&Logs { signals }))?;
        Ok(())
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let Credentials {
            switcloud_url,
            attestation_header_name,
            attestation_header_value,
            ..
        } = &self.credentials;
        let request = self.http.request(method, format!("{switcloud_url}{path}"));
        match attestation_header_name
            .as_ref()
            .zip(attestation_header_value.as_ref())
        {
            Some((name, value)) => request.header(name, value),
            None => request,
        }
    }
}

/// This example speaks plain HTTP. For HTTPS, give the client the certificates to trust.
pub fn plain_http() -> Result<Client> {
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but it builds quickly"
    )]
    let _ = tokio_rustls::rustls::crypto::ring::default_provider().install_default();
    Ok(Client::builder().no_proxy().tls_certs_only([]).build()?)
}

fn send<T: DeserializeOwned>(request: RequestBuilder) -> Result<T> {
    Ok(request.send()?.error_for_status()?.json()?)
}
