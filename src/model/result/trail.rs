//! The path that one run of a script's case took.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::{
    model::{Check, Origin, PaymentId},
    text::named_enum,
};

/// The way that a run of a case took.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Trail {
    /// The elements that were entered, in the order written.
    pub path: Vec<TrailEntry>,
    /// Null if the run was cut short.
    pub decided_by: Option<Origin>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[schema(as = Footstep)]
pub struct TrailEntry {
    #[serde(flatten)]
    pub origin: Origin,
    pub depth: u8,
    pub asynchronous: bool,
    pub result: NodeResult,
    /// Since the case began.
    pub started_ms: u64,
    pub ended_ms: u64,
    pub payment_id: Option<PaymentId>,
    /// A step's preconditions and assertions.
    pub checks: Vec<Check>,
}

named_enum! {
    pub enum NodeResult as "result", schema "Fate" {
        True = "true",
        False = "false",
        Error = "error",
        /// The case ended inside or during it, or it lost an orjoin.
        Stopped = "stopped",
    }
}
