//! What a run is to do, complete in itself, so that later edits on disk do not change it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{BarePayment, Config, PoiId, Row, Test};

#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    pub suite: Option<String>,
    pub options: RunOptions,
    pub tests: Vec<PlannedTest>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunOptions {
    pub poi_id: PoiId,
    /// `None` leaves it to whether the bench has had a probe when the run starts.
    pub probe: Option<bool>,
    pub ics: Option<Vec<String>>,
    pub keep_card_data: bool,
    /// Credentials came with the request. They are never stored, so the run cannot outlive the daemon.
    pub own_credentials: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PlannedTest {
    pub name: String,
    pub definition: Definition,
    /// Shared between the tests that have the same one.
    pub config: Arc<Config>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Definition {
    Test(Box<Test>),
    Payment(BarePayment),
    Row(Box<Row>),
}
