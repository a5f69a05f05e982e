//! Reads a response from a remote Switcloud as either a value or a failure.

use std::time::Duration;

use reqwest::StatusCode;
use serde::{Deserialize, de::DeserializeOwned};

use crate::{model::Key, text::join};

pub struct RawResponse {
    pub status: StatusCode,
    pub retry_after: Option<Duration>,
    pub body: Vec<u8>,
}

/// One try at a call that gave no value.
pub struct FailedTry {
    /// The status, if Switcloud answered with an error.
    pub status: Option<StatusCode>,
    pub retry_after: Option<Duration>,
    /// What went wrong. It may still hold secrets and card data.
    pub text: String,
}

impl FailedTry {
    pub fn without_status(text: String) -> Self {
        Self {
            status: None,
            retry_after: None,
            text,
        }
    }

    pub fn is_throttled(&self) -> bool {
        self.status == Some(StatusCode::TOO_MANY_REQUESTS)
    }

    /// Whether the same call would fail again.
    pub fn is_final(&self) -> bool {
        match self.status {
            Some(status) => !status.is_server_error() && !self.is_throttled(),
            None => false,
        }
    }
}

impl RawResponse {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, FailedTry> {
        let status = self.status;
        if !status.is_success() {
            return Err(FailedTry {
                status: Some(status),
                retry_after: self.retry_after,
                text: format!("{status}: {}", error_message(&self.body)),
            });
        }
        let json: &[u8] = if self.body.is_empty() {
            b"null"
        } else {
            &self.body
        };
        let text = match serde_json::from_slice(json) {
            Ok(value) => return Ok(value),
            // The cause is left out because it could quote a value from the reply.
            Err(cause) if cause.is_data() => {
                format!("{status}, but not with what the API describes")
            }
            Err(_) => {
                let body = String::from_utf8_lossy(&self.body);
                format!("{status}, but not with JSON: {body}")
            }
        };
        Err(FailedTry::without_status(text))
    }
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
        Ok(ErrorResponse::Fields { detail }) => {
            let mut messages = Vec::new();
            for field in &detail {
                messages.push(format!("{}: {}", join(&field.loc, "."), field.msg));
            }
            messages.join("; ")
        }
        Err(_) => String::from_utf8_lossy(body).into_owned(),
    }
}
