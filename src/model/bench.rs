//! A bench, as the API shows it.

use std::net::SocketAddr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{PoiId, RunId, Status, Timestamp};
use crate::text::named_enum;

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
    pub enum Transport as "transport" {
        Tcp = "tcp",
        WebSocket = "websocket",
    }
}

named_enum! {
    pub enum BenchState as "bench state" {
        Idle = "idle",
        Busy = "busy",
        Recovering = "recovering",
        Offline = "offline",
    }
}

/// A POI and its probe.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct BenchInfo {
    pub poi_id: PoiId,
    pub state: BenchState,
    pub poi: Option<Connection>,
    pub probe: Option<Connection>,
    /// The run that holds the bench.
    pub run: Option<RunId>,
    /// What a recovering bench is waiting for.
    pub note: Option<String>,
    /// The last alert that a device sent with no request open.
    pub alert: Option<BenchAlert>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Connection {
    pub transport: Transport,
    #[schema(value_type = String)]
    pub peer: SocketAddr,
    pub since: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct BenchAlert {
    pub at: Timestamp,
    pub device: Role,
    #[serde(flatten)]
    pub status: Status,
}
