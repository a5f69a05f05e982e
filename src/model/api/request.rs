//! A request for a run.

use indexmap::IndexMap;
use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::{
    model::{
        Card, Config, Labels, PaymentId, PoiConfig, PoiId, ReasonCode, Scope, SuiteHeading, Test,
        TestSource, TestSummary, Verdict, Waiver,
    },
    text::named_enum,
};

pub const MAX_RETRIES: u32 = 10;

/// Names a `poi_id` or a `pool`, and exactly one of `suite`, `tests`, `payments` and `script`.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RunRequest {
    pub poi_id: Option<PoiId>,
    /// A pool of the settings, over whose benches the tests are spread.
    pub pool: Option<String>,
    /// A suite in the daemon's suites folder.
    pub suite: Option<String>,
    /// Each may have `cases` and `matrix`, as in a file.
    pub tests: Option<Vec<Test>>,
    /// Payments that were made elsewhere; each is a test.
    pub payments: Option<Vec<BarePayment>>,
    /// The XML of a script; each of its cases is a test.
    pub script: Option<String>,
    /// With `tests`: scripts whose cases go among them.
    #[serde(default)]
    pub scripts: Vec<InlineScript>,
    /// With `tests`: how they were written, so that a failed check can name its line.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sources: Vec<InlineSource>,
    /// Values for the scripts' parameters.
    #[serde(default)]
    pub parameters: IndexMap<String, String>,
    /// Which of the suite's tests to run: `all`, or names, IDs, names with `*` and indexes such as
    /// `0-5, 8`.
    pub select: Option<String>,
    /// Only the tests that have all of these tags.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// Only the tests that have none of these tags.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skip_tags: Vec<String>,
    /// The suite name to file a run of `tests` or `payments` under.
    pub name: Option<String>,
    /// With `tests`: what the report is to say of their suite.
    pub suite_heading: Option<SuiteHeading>,
    /// With `tests`: a suite of the daemon, in which their cards and scopes are looked for before the
    /// shared ones.
    pub within: Option<String>,
    /// The run is part of an exploration. It stays out of every test's history, no label names it,
    /// and no webhook is told of it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exploration: bool,
    /// Scopes for the tests that name none.
    pub config: Option<Config>,
    /// Scopes for the names that tests use; looked at before the daemon's own.
    #[serde(default)]
    pub configs: IndexMap<String, Scope>,
    /// Software cards for the names that tests and scripts use; looked at before the daemon's own.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub cards: IndexMap<String, Card>,
    /// True waits for a probe and false uses none. Absent: true if the bench has had a probe since
    /// the daemon started.
    pub probe: Option<bool>,
    /// The terminal's capabilities. Tests that do not fit them are NOT RUN.
    pub ics: Option<Vec<String>>,
    /// With `tests`: the only capabilities that they and `ics` may name.
    pub capabilities: Option<Vec<String>>,
    /// Free text to find the run by, such as the firmware's version.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, String>)]
    pub labels: Labels,
    /// Known failures. They stay FAIL, and are shown apart from new ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<Waiver>,
    /// A run goes before those with a lower number. The default is 0.
    pub priority: Option<i32>,
    /// How often to repeat a test that a bench or the backend spoiled. A FAIL is never repeated.
    pub retries: Option<u32>,
    /// Cancel the run at its first FAIL.
    pub fail_fast: Option<bool>,
    /// Hold each payment until a person continues the run.
    pub step: Option<bool>,
    /// False makes the tests' payments and judges nothing, so that none can pass.
    pub check_expectations: Option<bool>,
    /// Add `emv: true` to each payment of a test that has a software card and no `emv` of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub emv: bool,
    /// Store card data unmasked. PINs are never stored.
    pub keep_card_data: Option<bool>,
    /// With `payments`: what to send the POI. Never stored.
    #[serde(skip_serializing)]
    #[schema(write_only)]
    pub credentials: Option<Credentials>,
}

named_enum! {
    /// The tests of a run that did not pass.
    pub enum RerunFilter as "choice of tests" {
        /// FAIL, unless it is waived.
        Failed = "failed",
        /// FAIL, if it is new.
        New = "new",
        /// NON CONCLUSIVE, and NOT RUN unless they did not apply.
        Unfinished = "unfinished",
    }
}

impl RerunFilter {
    pub fn selects(self, test: &TestSummary) -> bool {
        match self {
            Self::Failed => test.is_unwaived_failure(),
            Self::New => test.is_new,
            Self::Unfinished => {
                let code = test.reason.as_ref().map(|reason| reason.code);
                matches!(test.verdict, Some(Verdict::NonConclusive | Verdict::NotRun))
                    && code != Some(ReasonCode::NotApplicable)
            }
        }
    }
}

/// What is not given is as in the first run.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RerunRequest {
    /// For a rerun: which tests; all if this is empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<RerunFilter>,
    pub poi_id: Option<PoiId>,
    pub pool: Option<String>,
    /// Added to the first run's, or replacing those of the same name.
    #[schema(value_type = BTreeMap<String, String>)]
    pub labels: Labels,
    /// Replaces the first run's waivers.
    pub waivers: Option<Vec<Waiver>>,
    pub priority: Option<i32>,
    pub retries: Option<u32>,
    pub fail_fast: Option<bool>,
    pub step: Option<bool>,
}

#[skip_serializing_none]
#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct InlineScript {
    pub script: String,
    /// How many of `tests` come before its cases.
    #[serde(default)]
    pub after: usize,
    /// For its payments that name no configuration.
    pub poi_config: Option<PoiConfig>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct InlineSource {
    /// The index of the first of `tests` that has this source. It holds up to the next entry.
    pub from: u32,
    pub source: TestSource,
}

/// A payment in a backend of the user's own. Both fields are sent as they are given.
#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BarePayment {
    pub payment_id: Option<PaymentId>,
    pub vcard_data: Option<String>,
    /// The code that the POI should answer with. Without it, any code but 0 is a device error.
    pub status_code: Option<u32>,
}

/// What a POI logs in to Switcloud with.
#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Credentials {
    pub switcloud_url: String,
    pub client_id: String,
    #[schema(value_type = String, format = Password)]
    pub client_secret: SecretString,
    /// A header for the POI to add to its Switcloud calls.
    pub attestation_header_name: Option<String>,
    #[schema(value_type = Option<String>, format = Password)]
    pub attestation_header_value: Option<SecretString>,
}
