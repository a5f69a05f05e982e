//! The log of the messages to and from the devices.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::{
    emv::MaskedText,
    model::{PaymentId, PoiId, Timestamp},
    text::named_enum,
};

named_enum! {
    pub enum Role as "device type" {
        Poi = "poi",
        Probe = "probe",
    }
}

impl Role {
    /// The word for this device in a sentence.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Poi => "POI",
            Self::Probe => "probe",
        }
    }
}

named_enum! {
    pub enum Direction as "direction" {
        ToDevice = "to_device",
        FromDevice = "from_device",
    }
}

named_enum! {
    /// All that the log holds of a secret.
    pub enum Redacted as "redacted value" {
        Redacted = "[redacted]",
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Message {
    pub at: Timestamp,
    /// The index of the test during which it passed; null between tests.
    pub test: Option<u32>,
    pub poi_id: PoiId,
    pub device: Role,
    pub direction: Direction,
    pub xid: Option<u32>,
    /// Null if the message could not be read.
    pub mid: Option<u32>,
    pub payload: MessagePayload,
    /// What was wrong with it, if anything.
    pub note: Option<String>,
}

impl Message {
    /// Messages are stored payment by payment, and the payments of a script may overlap.
    pub fn in_time_order(messages: &[Self]) -> Vec<&Self> {
        let mut sorted = Vec::from_iter(messages);
        sorted.sort_by_key(|message| message.at);
        sorted
    }
}

/// The keys of a message that the protocol knows. Others are not kept, since they could hold
/// anything.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct MessagePayload {
    pub status: Option<Status>,
    pub poi_id: Option<String>,
    pub device_type: Option<String>,
    /// Redacted too when it came with the run.
    pub switcloud_url: Option<String>,
    pub client_id: Option<Redacted>,
    pub client_secret: Option<Redacted>,
    pub attestation_header_name: Option<Redacted>,
    pub attestation_header_value: Option<Redacted>,
    pub payment_id: Option<PaymentId>,
    pub vcard_data: Option<MaskedText>,
    pub authorization_response: Option<MaskedText>,
    /// Stands for a message that could not be read.
    pub unreadable: Option<MaskedText>,
}

/// A device's own verdict on a request: 0 is success.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Status {
    pub code: u32,
    pub message: Option<String>,
}

impl Status {
    /// With this code, a POI outside its terminal says that the lab's host made a mistake.
    pub const HOST_ERROR: u32 = 0x30;
}

impl std::fmt::Display for Status {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "code {0} ({0:#x})", self.code)?;
        match self.message.as_deref() {
            None | Some("") => Ok(()),
            Some(message) => write!(f, ": {message}"),
        }
    }
}
