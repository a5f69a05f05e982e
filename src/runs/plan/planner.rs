//! From a request to a plan. All that can be known to be wrong is refused here, before anything is
//! stored.

use std::{mem::take, sync::Arc};

use serde::Deserialize;

use super::{
    loading,
    request::{self, WrittenRequest},
};
use crate::{
    document::KeyPath,
    lab::Lab,
    model::{
        Capabilities, Credentials, Place, Plan, PlannedTest, PoiId, Provenance, RerunRequest,
        RunHeading, RunOptions, RunRequest, Timestamp, Waiver, Waivers,
    },
    runs::error::PlanError,
    script::Parameters,
    suite::{Scopes, Selection, SuitesFolder, rules},
    text::excerpt,
};

pub const STOPS_AT_FAIL: &str =
    "like the first run, this one stops at the first FAIL; --no-fail-fast prevents that";
const KEEPS_CARD_DATA: &str = "like the first run, this one stores card data unmasked";

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EvidenceSettings {
    /// Store card data unmasked, unless a run says otherwise.
    pub keep_card_data: bool,
    /// Let a run ask for that even though the API is open to the network.
    pub runs_may_keep_card_data: bool,
}

/// The tests that a request asks for.
#[derive(Default)]
pub struct SelectedTests {
    pub tests: Vec<PlannedTest>,
    /// Where each test is in its suite, if the request has a selection.
    pub suite_indexes: Vec<usize>,
    pub warnings: Vec<String>,
}

/// Planning reads files, and so blocks.
pub struct Planner {
    pub suites: SuitesFolder,
    pub evidence: EvidenceSettings,
    pub api_is_local: bool,
    pub switcloud_is_remote: bool,
    pub lab: Arc<Lab>,
}

impl Planner {
    /// The credentials stay out of the plan, which is stored.
    pub(in crate::runs) fn plan(
        &self,
        json: &str,
    ) -> Result<(Plan, Option<Credentials>), PlanError> {
        let (mut written, mut request) = request::read(json)?;
        let place = match (request.poi_id.take(), request.pool.take()) {
            (Some(id), None) => Place::Poi(id),
            (None, Some(name)) => Place::Pool(name),
            _ => return Err(written.error(request::ONE_PLACE)),
        };
        let mut options = self.options(&request)?;
        let selected = self.tests(&mut request, &mut written)?;
        let ics = options.ics.as_deref().unwrap_or_default();
        let unlisted =
            rules::capabilities(request.capabilities.as_deref(), ics, &[], KeyPath::ROOT);
        written.document.locate(unlisted).or(())?;
        options.capabilities = request.capabilities;
        let heading = RunHeading {
            suite: request.suite.or(request.name),
            labels: request.labels,
            provenance: Provenance {
                suite_heading: request.suite_heading,
                keep_card_data: options.keep_card_data,
                ..Provenance::default()
            },
            is_partial: request.exploration,
            is_exploration: request.exploration,
            warnings: selected.warnings,
            ..RunHeading::default()
        };
        let plan = Plan {
            heading,
            place,
            options,
            tests: selected.tests,
            suite_indexes: selected.suite_indexes,
        };
        Ok((
            self.fit_to_place(plan, request.waivers)?,
            request.credentials,
        ))
    }

    /// Applies what a request changes in a stored plan.
    pub(in crate::runs) fn amend(
        &self,
        mut plan: Plan,
        request: RerunRequest,
    ) -> Result<Plan, PlanError> {
        let options = &mut plan.options;
        if options.keep_card_data {
            self.check_may_keep_card_data()?;
            let warnings = &mut plan.heading.warnings;
            if !self.evidence.keep_card_data && !warnings.iter().any(|one| one == KEEPS_CARD_DATA) {
                warnings.push(KEEPS_CARD_DATA.to_owned());
            }
        }
        if options.fail_fast && request.fail_fast.is_none() {
            plan.heading.warnings.push(STOPS_AT_FAIL.to_owned());
        }
        options.priority = request.priority.unwrap_or(options.priority);
        options.retries = request.retries.unwrap_or(options.retries);
        options.fail_fast = request.fail_fast.unwrap_or(options.fail_fast);
        options.step = request.step.unwrap_or(options.step);
        let waivers = request
            .waivers
            .unwrap_or_else(|| take(&mut options.waivers).into_written());
        if let Some(id) = request.poi_id {
            plan.place = Place::Poi(id);
        } else if let Some(name) = request.pool {
            plan.place = Place::Pool(name);
        }
        plan.heading.labels.extend(request.labels);
        self.fit_to_place(plan, waivers)
    }

    /// Adds the pool's labels and capabilities to a plan, and notes which of its benches have had a
    /// probe and which waivers are in force.
    fn fit_to_place(&self, mut plan: Plan, waivers: Vec<Waiver>) -> Result<Plan, PlanError> {
        let benches = match &plan.place {
            Place::Poi(id) => self.lab.bench(id).into_iter().collect(),
            Place::Pool(name) => {
                let pool = self.lab.pool(name)?;
                for (label, value) in pool.labels.clone() {
                    plan.heading.labels.entry(label).or_insert(value);
                }
                plan.options.ics = plan.options.ics.or(pool.ics.clone());
                check_suits_pool(&plan).map_err(PlanError::Unsuitable)?;
                self.lab.members(name)
            }
        };
        let with_probe = benches.iter().filter(|bench| bench.has_had_probe());
        plan.options.had_probe = with_probe.map(|bench| bench.id.clone()).collect();
        let today = Timestamp::now().local().date();
        plan.options.waivers = Waivers::new(waivers, &plan.heading.labels, today);

        let mut warnings = plan.options.waivers.warnings(&plan.tests);
        // Where the suite lists its capabilities, only a pool's can be misspelt.
        let listed = Capabilities(plan.options.capabilities.as_deref().unwrap_or_default());
        let mut unlisted = plan.options.ics.clone().unwrap_or_default();
        unlisted.retain(|name| !listed.has(name));
        warnings.extend(Capabilities(&unlisted).warnings(plan.definitions()));
        for warning in warnings {
            if !plan.heading.warnings.contains(&warning) {
                plan.heading.warnings.push(warning);
            }
        }
        Ok(plan)
    }

    pub(in crate::runs) fn tests(
        &self,
        request: &mut RunRequest,
        written: &mut WrittenRequest<'_>,
    ) -> Result<SelectedTests, PlanError> {
        if let Some(payments) = request.payments.take() {
            return Ok(SelectedTests {
                tests: loading::bare_payments(payments),
                ..SelectedTests::default()
            });
        }
        let (mut tests, mut warnings) = loading::load(&self.suites, request, written)?;
        let selection = Selection::of(request);
        let mut suite_indexes = Vec::new();
        if selection.is_given() {
            suite_indexes = selection.indexes(&tests)?;
            tests = suite_indexes
                .iter()
                .map(|index| tests[*index].clone())
                .collect();
        }
        if self.switcloud_is_remote
            && request.config.is_none()
            && let Some(bare) = tests.iter().find(|test| test.lacks_config())
        {
            return Err(written.error(&format!(
                "`{}` names no configuration, and a remote Switcloud \
                 needs at least one application",
                bare.name
            )));
        }
        let mut tests = loading::configure(tests, request.config.take(), &mut warnings);
        if request.emv {
            warnings.extend(loading::add_emv(&mut tests));
        }
        Ok(SelectedTests {
            tests,
            suite_indexes,
            warnings,
        })
    }

    /// The selected tests of a suite.
    pub(in crate::runs) fn suite(
        &self,
        name: &str,
        selection: &Selection,
    ) -> Result<Vec<PlannedTest>, PlanError> {
        let tests = self
            .suites
            .load(name, Scopes::default(), &Parameters::new())?
            .tests;
        let indexes = selection.indexes(&tests)?;
        let selected = indexes
            .into_iter()
            .map(|index| tests[index].clone())
            .collect();
        Ok(loading::configure(selected, None, &mut Vec::new()))
    }

    fn check_may_keep_card_data(&self) -> Result<(), PlanError> {
        let is_allowed = self.evidence.keep_card_data || self.evidence.runs_may_keep_card_data;
        if !self.api_is_local && !is_allowed {
            return Err(PlanError::KeepCardData);
        }
        Ok(())
    }

    fn options(&self, request: &RunRequest) -> Result<RunOptions, PlanError> {
        if request.keep_card_data == Some(true) {
            self.check_may_keep_card_data()?;
        }
        Ok(RunOptions {
            probe: request.probe,
            priority: request.priority.unwrap_or_default(),
            retries: request.retries.unwrap_or_default(),
            fail_fast: request.fail_fast.unwrap_or_default(),
            step: request.step.unwrap_or_default(),
            ics: request.ics.clone(),
            skips_checks: request.check_expectations == Some(false),
            keep_card_data: request
                .keep_card_data
                .unwrap_or(self.evidence.keep_card_data),
            own_credentials: request.credentials.is_some(),
            ..RunOptions::default()
        })
    }
}

/// On a pool, a test runs on any one bench, and no person stands beside it.
fn check_suits_pool(plan: &Plan) -> Result<(), String> {
    if plan.options.step {
        return Err("`step` needs a person at one bench; give a poi_id, and not a pool".to_owned());
    }
    let any: PoiId = "(any)".parse().expect("that is printable");
    for test in &plan.tests {
        if test.benches(&any).iter().any(|id| *id != any) {
            let name = excerpt(&test.name, 200);
            return Err(format!(
                "`{name}` names its own benches, so it cannot run on a pool"
            ));
        }
    }
    Ok(())
}
