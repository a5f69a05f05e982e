//! The bodies of the REST API that are about neither a run nor a bench.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    model::{BenchState, Environment, RunState, TestIdentity},
    text::named_enum,
};

/// The most items that a page may be asked to hold.
pub const MAX_PAGE: usize = 1000;

/// Part of a list.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Pass this as `after` to get the rest; null at the end.
    pub next: Option<String>,
}

impl<T> Page<T> {
    /// Makes a page of the first `limit` items, each given with its cursor. Pass at least one more
    /// item if there is one, since that is how the page knows that more follow.
    pub fn of<C: ToString>(items: impl IntoIterator<Item = (C, T)>, limit: usize) -> Self {
        let mut rest = items.into_iter();
        let (cursors, items): (Vec<_>, _) = rest.by_ref().take(limit).unzip();
        Self {
            items,
            next: rest.next().and(cursors.last()).map(C::to_string),
        }
    }
}

named_enum! {
    pub enum ProblemCode as "problem code" {
        BadRequest = "bad_request",
        Unauthorized = "unauthorized",
        Forbidden = "forbidden",
        NotFound = "not_found",
        MethodNotAllowed = "method_not_allowed",
        Conflict = "conflict",
        NothingToRun = "nothing_to_run",
        TooLarge = "too_large",
        TooMany = "too_many",
        InvalidRequest = "invalid_request",
        UnknownPool = "unknown_pool",
        UnknownSuite = "unknown_suite",
        InvalidSuite = "invalid_suite",
        InvalidSelection = "invalid_selection",
        StoreUnavailable = "store_unavailable",
        Stopping = "stopping",
        Damaged = "damaged",
        Internal = "internal",
    }
}

/// An error, as RFC 9457 describes it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema, thiserror::Error)]
#[error("{detail}")]
pub struct Problem {
    pub r#type: String,
    pub title: String,
    pub status: u16,
    pub code: ProblemCode,
    pub detail: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct Health {
    pub status: &'static str,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct DaemonStatus {
    pub version: &'static str,
    pub uptime_seconds: u64,
    pub benches: BTreeMap<BenchState, u64>,
    pub runs: BTreeMap<RunState, u64>,
}

/// A suite, as it is on disk now.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct SuiteInfo {
    /// The folder's name, by which the suite is run.
    pub name: String,
    /// The `name` in the suite file.
    pub title: Option<String>,
    pub version: Option<String>,
    pub date: Option<String>,
    pub environment: Option<Environment>,
    /// The only capabilities that its tests and its runs may name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<Vec<String>>,
    pub tests: Vec<TestInfo>,
    pub warnings: Vec<String>,
    /// Why the suite cannot run.
    pub error: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct TestInfo {
    pub index: usize,
    pub name: String,
    #[serde(flatten)]
    pub identity: TestIdentity,
    pub description: Option<String>,
    pub payments: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ics: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ics_not: Vec<String>,
}

/// One segment of the path to a value in a JSON document.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Key {
    Index(usize),
    Name(String),
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Index(index) => index.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

/// A software card that a test, a script or a wiki page can name.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct CardInfo {
    pub name: String,
}
