//! What is kept of a payment's result.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    emv::{Log, MaskedText},
    model::Reason,
    text::named_enum,
};

named_enum! {
    pub enum PaymentState as "payment state" {
        Undefined = "UNDEFINED",
        Created = "CREATED",
        Ready = "READY",
        Initiated = "INITIATED",
        Requested = "REQUESTED",
        Completed = "COMPLETED",
    }
}

/// What the terminal answered and reported, masked. A payment that was made elsewhere has only
/// `status_code` and `duration_ms`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Evidence {
    /// The code of the POI's reply; null if it gave none.
    pub status_code: Option<u32>,
    /// From the start-payment message to the payment's end.
    pub duration_ms: u64,
    pub state: Option<PaymentState>,
    pub trd: Option<MaskedText>,
    pub authorization: Option<MaskedText>,
    pub completion: Option<MaskedText>,
    /// Whether the terminal wrote a PIN block, which itself is never kept. Absent if that is not known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub has_pin_block: Option<bool>,
    pub logs: BTreeMap<Log, MaskedText>,
    /// What kept the payment from its end. The rest is then not the terminal's last word.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fault: Option<Reason>,
    /// What else was seen that may explain the result, such as a probe that never answered.
    pub notes: Vec<String>,
}
