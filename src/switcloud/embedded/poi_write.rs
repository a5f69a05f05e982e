//! Reads the body of a POI's write to a payment or to its logs.

use axum::{
    body::Bytes,
    extract::{FromRequest, Request},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::error::RequestFailure;
use crate::{emv::mask_device_text, net::BODY_WAIT, text::excerpt};

pub const MAX_BODY: usize = 4 << 20;

/// The body of a write, with either the parsed update or its refusal.
pub struct PoiWrite<T> {
    /// Empty if the body could not be read.
    pub body: Bytes,
    pub update: Result<T, WriteRefusal>,
}

pub struct WriteRefusal {
    /// The reason, for the result of the test.
    pub why: String,
    /// The response for the POI.
    pub response: Response,
}

impl<T: DeserializeOwned> PoiWrite<T> {
    pub async fn read(request: Request) -> Self {
        let Ok(received) = timeout(BODY_WAIT, Bytes::from_request(request, &())).await else {
            let why = "the body took too long".to_owned();
            return Self::unread(why, StatusCode::REQUEST_TIMEOUT.into_response());
        };
        match received {
            Ok(body) => Self::parse(body),
            Err(cause) if cause.status() == StatusCode::PAYLOAD_TOO_LARGE => {
                let why = format!("the body is larger than {} MiB", MAX_BODY >> 20);
                Self::unread(why, cause.into_response())
            }
            Err(cause) => Self::unread("the body broke off".to_owned(), cause.into_response()),
        }
    }

    fn parse(body: Bytes) -> Self {
        let mut json = serde_json::Deserializer::from_slice(&body);
        let update = match serde_path_to_error::deserialize(&mut json) {
            Ok(update) => Ok(update),
            Err(error) => {
                let masked = mask_device_text(&error.to_string());
                let why = excerpt(&masked, 300).into_owned();
                let response = RequestFailure::Invalid(why.clone()).into_response();
                Err(WriteRefusal { why, response })
            }
        };
        Self { body, update }
    }

    fn unread(why: String, response: Response) -> Self {
        Self {
            body: Bytes::new(),
            update: Err(WriteRefusal { why, response }),
        }
    }
}
