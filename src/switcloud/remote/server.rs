//! Sends single HTTP requests to a remote Switcloud.

use std::{sync::Arc, time::Duration};

use reqwest::{Method, RequestBuilder, Response, header::RETRY_AFTER};
use secrecy::ExposeSecret;
use uuid::Uuid;

use super::response::RawResponse;
use crate::{
    model::PoiId,
    net::tls::{self, Trust},
    switcloud::settings::SwitcloudSettings,
    text::root_cause,
};

const MAX_REPLY: usize = 16 << 20;

/// The address of a remote Switcloud, and the HTTP client for it.
pub struct Server {
    http: reqwest::Client,
    pub(super) url: String,
    pub(super) settings: SwitcloudSettings,
    pub(super) call_timeout: Duration,
}

impl Server {
    /// Returns `None` if the settings name no remote Switcloud.
    pub fn new(
        settings: &SwitcloudSettings,
        call_timeout: Duration,
    ) -> Result<Option<Arc<Self>>, String> {
        let Some(url) = settings.url.clone() else {
            return Ok(None);
        };
        let trust = if url.starts_with("https") {
            Trust::SystemAnd(settings.ca_file.as_deref())
        } else {
            Trust::Nobody
        };
        let builder = tls::http_client(tls::client(trust, None)?)
            .timeout(call_timeout)
            .redirect(reqwest::redirect::Policy::none());
        let http = builder.build().map_err(|cause| root_cause(&cause))?;
        Ok(Some(Arc::new(Self {
            http,
            url,
            settings: settings.clone(),
            call_timeout,
        })))
    }

    pub(super) fn request(&self, method: &Method, path: &str) -> RequestBuilder {
        let url = format!("{}{path}", self.url.trim_end_matches('/'));
        let request = self.http.request(method.clone(), url);
        match &self.settings.attestation_header {
            Some((name, value)) => request.header(name, value.expose_secret()),
            None => request,
        }
    }

    /// Sends a request once, and reads the whole response.
    pub(super) async fn send(&self, request: RequestBuilder) -> Result<RawResponse, String> {
        let describe = |cause: reqwest::Error| {
            if cause.is_timeout() {
                format!("no answer within {:?}", self.call_timeout)
            } else {
                root_cause(&cause)
            }
        };
        let mut response = request.send().await.map_err(describe)?;
        let mut reply = RawResponse {
            status: response.status(),
            retry_after: retry_after(&response),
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
}

fn retry_after(response: &Response) -> Option<Duration> {
    let header = response.headers().get(RETRY_AFTER)?;
    let seconds = header.to_str().ok()?.parse().ok()?;
    Some(Duration::from_secs(seconds))
}

/// Returns the ID under which a remote Switcloud knows a POI.
pub fn poi_uuid(poi: &PoiId) -> Result<Uuid, String> {
    poi.as_str()
        .parse()
        .map_err(|_| format!("Switcloud knows a POI by a UUID, and {poi} is not one"))
}
