//! A bench, as the API shows it.

use std::{collections::BTreeMap, net::SocketAddr};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    model::{Labels, PoiId, Role, RunId, Status, Timestamp},
    text::{join, named_enum},
};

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
        Quarantined = "quarantined",
    }
}

/// A POI and its probe.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct BenchInfo {
    pub poi_id: PoiId,
    pub state: BenchState,
    /// The daemon that it is connected to, in a lab on PostgreSQL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub daemon: Option<String>,
    pub poi: Option<Connection>,
    pub probe: Option<Connection>,
    /// The POI is connected, and the probe that it has had is not.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_probe: bool,
    /// The run that holds the bench.
    pub run: Option<RunId>,
    /// What the bench is waiting for.
    pub note: Option<String>,
    /// The last alert that a device sent with no request open.
    pub alert: Option<BenchAlert>,
    pub pools: Vec<String>,
    pub quarantine: Option<Quarantine>,
}

impl BenchInfo {
    /// Returns the state, unless that would call a bench idle that takes no test.
    pub fn state_in_words(&self) -> &'static str {
        if self.state == BenchState::Idle && self.lacks_probe {
            "no probe"
        } else {
            self.state.name()
        }
    }

    /// Returns the notes to show beside the bench's state.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        let mut remarks = Vec::new();
        if let Some(daemon) = &self.daemon {
            remarks.push(format!("at {daemon}"));
        }
        if let Some(quarantine) = &self.quarantine {
            remarks.push(quarantine.reason.clone());
        }
        remarks.extend(self.note.clone());
        if let Some(alert) = &self.alert {
            remarks.push(format!(
                "alert from the {}, {}",
                alert.device.noun(),
                alert.status
            ));
        }
        remarks.into_iter()
    }
}

/// Why a bench has left its pools.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Quarantine {
    pub since: Timestamp,
    pub reason: String,
}

/// Benches that can stand in for each other.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct PoolInfo {
    pub name: String,
    pub poi_ids: Vec<PoiId>,
    /// Given to each run on the pool.
    #[schema(value_type = BTreeMap<String, String>)]
    pub labels: Labels,
    /// The terminals' capabilities, for the runs that state none.
    pub ics: Option<Vec<String>>,
    pub benches: BTreeMap<BenchState, u64>,
}

impl BenchState {
    /// Formats counts of benches, as in `3 idle, 1 offline`.
    pub fn tally(counts: &BTreeMap<Self, u64>) -> String {
        let present = counts.iter().filter(|(_, count)| **count > 0);
        join(
            present.map(|(state, count)| format!("{count} {state}")),
            ", ",
        )
    }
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
