//! A run's plan. It holds copies of everything that the run needs, so later edits on disk do not
//! change it.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::{
    BarePayment, Case, Config, Input, Labels, PoiId, Provenance, Row, RunId, Test, TestIdentity,
    TestSource, Waivers,
};

pub const MAX_TESTS: usize = 100_000;

#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    pub heading: RunHeading,
    pub place: Place,
    pub options: RunOptions,
    pub tests: Vec<PlannedTest>,
    /// Where each test is in its suite, if the run is of a selection.
    pub suite_indexes: Vec<usize>,
}

/// What describes a run from its start, apart from its tests and where they run.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RunHeading {
    pub origin: RunOrigin,
    pub suite: Option<String>,
    pub labels: Labels,
    pub provenance: Provenance,
    /// It is a rejudging, or has only some of the tests of the run that it was made from.
    pub is_partial: bool,
    pub is_exploration: bool,
    pub warnings: Vec<String>,
}

/// What a run is made from.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum RunOrigin {
    #[default]
    New,
    Rerun(RunId),
    Resumed {
        old: RunId,
        /// The tests whose results come from the old run.
        carried: BTreeSet<u32>,
    },
    Rejudged(RunId),
}

impl RunOrigin {
    pub fn rerun_of(&self) -> Option<RunId> {
        match self {
            Self::Rerun(old) => Some(*old),
            _ => None,
        }
    }

    pub fn resume_of(&self) -> Option<RunId> {
        match self {
            Self::Resumed { old, .. } => Some(*old),
            _ => None,
        }
    }

    pub fn rejudge_of(&self) -> Option<RunId> {
        match self {
            Self::Rejudged(old) => Some(*old),
            _ => None,
        }
    }

    /// Returns the tests that get their results from another run.
    pub fn carried(&self) -> &BTreeSet<u32> {
        static NONE: BTreeSet<u32> = BTreeSet::new();
        match self {
            Self::Resumed { carried, .. } => carried,
            _ => &NONE,
        }
    }
}

impl Plan {
    /// Returns the tests that can name capabilities.
    pub fn definitions(&self) -> impl Iterator<Item = &Test> {
        self.tests
            .iter()
            .filter_map(|planned| planned.definition.as_test())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Place {
    Poi(PoiId),
    Pool(String),
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct RunOptions {
    /// Whether to use the probe. `None` means to use it if the bench has had one by the time the
    /// run starts.
    pub probe: Option<bool>,
    /// The benches that had a probe when the run was submitted. After a restart, the run still
    /// waits for their probes.
    pub had_probe: BTreeSet<PoiId>,
    pub ics: Option<Vec<String>>,
    /// The capabilities that the suite lists.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub capabilities: Option<Vec<String>>,
    pub priority: i32,
    pub retries: u32,
    pub fail_fast: bool,
    pub step: bool,
    pub skips_checks: bool,
    pub keep_card_data: bool,
    /// Credentials came with the request. They are never stored, so the run cannot outlive the
    /// daemon.
    pub own_credentials: bool,
    /// These have a column of their own.
    #[serde(skip)]
    pub waivers: Waivers,
}

#[derive(Debug, Clone, PartialEq)]
pub struct PlannedTest {
    pub name: String,
    pub definition: Definition,
    /// Tests with equal configurations share one copy.
    pub config: Arc<Config>,
    pub source: Option<Arc<TestSource>>,
}

impl PlannedTest {
    /// Returns the benches that the test needs in a run on this POI. There is always at least one.
    pub fn benches(&self, poi: &PoiId) -> BTreeSet<PoiId> {
        let named = if let Definition::Case(case) = &self.definition {
            case.benches(poi)
        } else {
            BTreeSet::new()
        };
        if named.is_empty() {
            BTreeSet::from([poi.clone()])
        } else {
            named
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Definition {
    Test(Box<Test>),
    Payment(BarePayment),
    Row(Box<Row>),
    Case(Box<Case>),
}

impl Definition {
    /// Returns the most payments that the test can make.
    pub fn payments(&self) -> usize {
        match self {
            Self::Test(test) => test.payments.len(),
            Self::Case(case) => case.payments().count(),
            Self::Payment(_) | Self::Row(_) => 1,
        }
    }

    /// Whether the test uses a payment ID that the user supplied. Such a payment is never sent
    /// twice.
    pub fn has_own_payment_id(&self) -> bool {
        match self {
            Self::Test(_) => false,
            Self::Payment(payment) => payment.payment_id.is_some(),
            Self::Row(row) => row.payment_id.is_some(),
            Self::Case(case) => case
                .payments()
                .flat_map(|pay| &pay.inputs)
                .any(|(input, _)| *input == Input::PaymentId),
        }
    }

    pub fn id(&self) -> Option<&str> {
        self.as_test()?.id.as_deref()
    }

    pub fn identity(&self) -> TestIdentity {
        self.as_test().map(Test::identity).unwrap_or_default()
    }

    pub fn as_test(&self) -> Option<&Test> {
        if let Self::Test(test) = self {
            Some(test)
        } else {
            None
        }
    }
}
