//! From a request to a plan. All that can be known to be wrong is refused here, before anything is
//! stored.

use std::{collections::BTreeSet, sync::Arc};

use serde::Deserialize;

use super::request;
use crate::{
    document::{Diagnostic, Diagnostics, Document, Format, KeyPath},
    lab::Lab,
    model::{
        Capabilities, Config, Credentials, Definition, InlineScript, MAX_TESTS, Place, Plan,
        PlannedTest, PoiId, Provenance, RunOptions, RunRequest, Timestamp, Waiver, Waivers,
    },
    script::Parameters,
    suite,
    suite::{
        LoadedTest, Scopes, Selection, SelectionError, SuiteError, SuitesFolder, TestDefaults,
        TestLoader, rules,
    },
    text::{Unknown, excerpt, plural},
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EvidenceSettings {
    /// Store card data unmasked, unless a run says otherwise.
    pub keep_card_data: bool,
    /// Let a run ask for that even though the API is open to the network.
    pub runs_may_keep_card_data: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum PlanError {
    #[error("{0}")]
    NotJson(Diagnostic),
    #[error("{}", .0.abridged())]
    Invalid(#[from] Diagnostics),
    #[error("{0}")]
    Pool(#[from] Unknown),
    /// The request is valid, but its tests cannot run where it asks.
    #[error("{0}")]
    Unsuitable(String),
    #[error(transparent)]
    Suite(#[from] SuiteError),
    #[error(transparent)]
    Selection(#[from] SelectionError),
    #[error(
        "keep_card_data is refused, since the API is open to the network; evidence.runs_may_keep_card_data allows it"
    )]
    KeepCardData,
}

/// The tests that a request asks for.
#[derive(Default)]
pub struct Selected {
    pub tests: Vec<PlannedTest>,
    /// Where each test is in its suite, if the request has a selection.
    pub suite_indexes: Vec<usize>,
    pub warnings: Vec<String>,
}

#[derive(Clone)]
pub struct Planner {
    pub suites: SuitesFolder,
    pub evidence: EvidenceSettings,
    pub api_is_local: bool,
    pub switcloud_is_remote: bool,
    pub lab: Arc<Lab>,
}

impl Planner {
    /// Reads files, and so blocks. The credentials stay out of the plan, which is stored.
    pub fn plan(&self, json: &str) -> Result<(Plan, Option<Credentials>), PlanError> {
        let (mut written, mut request) = read(json)?;
        let document = &written.document;
        let place = match (request.poi_id.take(), request.pool.take()) {
            (Some(id), None) => Place::Poi(id),
            (None, Some(name)) => Place::Pool(name),
            _ => {
                return Err(document
                    .locate([KeyPath::ROOT.clone().violation(request::ONE_PLACE)])
                    .into());
            }
        };
        let options = self.options(&request)?;
        let Selected {
            tests,
            suite_indexes,
            warnings,
        } = self.tests(&mut request, &mut written)?;
        let ics = options.ics.as_deref().unwrap_or_default();
        written
            .document
            .locate(rules::capabilities(
                request.capabilities.as_deref(),
                ics,
                &[],
                KeyPath::ROOT,
            ))
            .or(())?;
        let options = RunOptions {
            capabilities: request.capabilities.take(),
            ..options
        };
        let RunRequest {
            suite,
            name,
            suite_heading,
            labels,
            waivers,
            credentials,
            ..
        } = request;
        let provenance = Provenance {
            suite_heading,
            keep_card_data: options.keep_card_data,
            ..Provenance::default()
        };
        let plan = Plan {
            suite: suite.or(name),
            place,
            labels,
            provenance,
            rerun_of: None,
            resume_of: None,
            is_partial: false,
            carried: BTreeSet::new(),
            options,
            tests,
            suite_indexes,
            warnings,
        };
        Ok((self.fit_to_place(plan, waivers)?, credentials))
    }

    /// Adds the pool's labels and capabilities to a plan, and notes which of its benches have had a
    /// probe and which waivers are in force.
    pub fn fit_to_place(&self, mut plan: Plan, waivers: Vec<Waiver>) -> Result<Plan, PlanError> {
        let benches = match &plan.place {
            Place::Poi(id) => self.lab.bench(id).into_iter().collect(),
            Place::Pool(name) => {
                let pool = self.lab.pool(name)?;
                plan.labels = pool.labels.clone().into_iter().chain(plan.labels).collect();
                plan.options.ics = plan.options.ics.or(pool.ics.clone());
                refuse_on_pool(&plan).map_err(PlanError::Unsuitable)?;
                self.lab.members(name)
            }
        };
        plan.options.waivers = Waivers::new(waivers, &plan.labels, Timestamp::now().local().date());
        for warning in plan.options.waivers.warnings(&plan.tests) {
            if !plan.warnings.contains(&warning) {
                plan.warnings.push(warning);
            }
        }
        plan.options.had_probe = benches
            .iter()
            .filter(|bench| bench.has_had_probe())
            .map(|bench| bench.id.clone())
            .collect();
        // Where the suite lists its capabilities, only a pool's can be misspelt.
        let is_listed = |name: &&String| {
            plan.options
                .capabilities
                .as_deref()
                .is_some_and(|listed| Capabilities(listed).has(name))
        };
        let unlisted: Vec<_> = plan
            .options
            .ics
            .iter()
            .flatten()
            .filter(|name| !is_listed(name))
            .cloned()
            .collect();
        let warnings = Capabilities(&unlisted).warnings(plan.definitions());
        let new: Vec<_> = warnings
            .into_iter()
            .filter(|warning| !plan.warnings.contains(warning))
            .collect();
        plan.warnings.extend(new);
        Ok(plan)
    }

    /// Reads files, and so blocks.
    pub fn tests(
        &self,
        request: &mut RunRequest,
        written: &mut WrittenRequest<'_>,
    ) -> Result<Selected, PlanError> {
        if let Some(payments) = request.payments.take() {
            let config = Arc::<Config>::default();
            let test = |(index, payment)| PlannedTest {
                name: format!("payment {index}"),
                definition: Definition::Payment(payment),
                config: config.clone(),
            };
            return Ok(Selected {
                tests: payments.into_iter().enumerate().map(test).collect(),
                ..Selected::default()
            });
        }
        let (mut tests, mut warnings) = self.load_tests(request, written)?;
        let selection = Selection::of(request);
        let suite_indexes = selection
            .is_given()
            .then(|| selection.indexes(&tests))
            .transpose()?;
        if let Some(indexes) = &suite_indexes {
            tests = indexes.iter().map(|index| tests[*index].clone()).collect();
        }
        if let Some(bare) = tests.iter().find(|test| {
            self.switcloud_is_remote && request.config.is_none() && test.lacks_config()
        }) {
            let why = format!(
                "`{}` names no configuration, and a remote Switcloud needs at least one application",
                bare.name
            );
            return Err(written
                .document
                .locate([KeyPath::ROOT.clone().violation(why)])
                .into());
        }
        let tests = configure(tests, request.config.take(), &mut warnings);
        Ok(Selected {
            tests,
            suite_indexes: suite_indexes.unwrap_or_default(),
            warnings,
        })
    }

    /// The selected tests of a suite. Reads files, and so blocks.
    pub fn suite(&self, name: &str, selection: &Selection) -> Result<Vec<PlannedTest>, PlanError> {
        let tests = self
            .suites
            .load(name, Scopes::default(), &Parameters::new())?
            .tests;
        let selected = selection
            .indexes(&tests)?
            .into_iter()
            .map(|index| tests[index].clone());
        Ok(configure(selected.collect(), None, &mut Vec::new()))
    }

    /// Refuses a run that asks to keep card data, unless the settings allow it.
    pub fn may_keep_card_data(&self) -> Result<(), PlanError> {
        let EvidenceSettings {
            keep_card_data,
            runs_may_keep_card_data,
        } = self.evidence;
        (self.api_is_local || keep_card_data || runs_may_keep_card_data)
            .then_some(())
            .ok_or(PlanError::KeepCardData)
    }

    fn options(&self, request: &RunRequest) -> Result<RunOptions, PlanError> {
        if request.keep_card_data == Some(true) {
            self.may_keep_card_data()?;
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

    /// The tests of a suite or of the request itself, and the suite's warnings. Gives the request
    /// the suite's heading and capabilities.
    fn load_tests(
        &self,
        request: &mut RunRequest,
        written: &mut WrittenRequest<'_>,
    ) -> Result<(Vec<LoadedTest>, Vec<String>), PlanError> {
        let in_config = request
            .config
            .iter()
            .flat_map(Config::scopes)
            .map(|scope| (scope.name().to_owned(), scope));
        let mut given = Scopes::default()
            .then_given(std::mem::take(&mut request.configs))
            .then_given(in_config);
        given.cards.given = std::mem::take(&mut request.cards);
        let (tests, mut warnings) = match &request.suite {
            Some(name) => {
                let suite = self.suites.load(name, given, &request.parameters)?;
                request.suite_heading = suite.file.heading();
                request.capabilities = suite.file.capabilities;
                (suite.tests, suite.warnings)
            }
            None => inline_tests(request, written, given.then_beside([&self.suites]))?,
        };
        if tests.len() > MAX_TESTS {
            return Err(written
                .document
                .locate([KeyPath::ROOT
                    .clone()
                    .violation(format!("a run has at most {MAX_TESTS} tests"))])
                .into());
        }
        let is_used = |name: &String| {
            tests
                .iter()
                .flat_map(|test| &test.source)
                .any(|source| name == "poi" || source.text.contains(&format!("${{{name}}}")))
        };
        warnings.extend(
            request
                .parameters
                .keys()
                .filter(|name| !is_used(name))
                .map(|name| format!("no script uses the parameter `{}`", excerpt(name, 80))),
        );
        Ok((tests, warnings))
    }
}

/// The text of a request, for errors to point into.
pub struct WrittenRequest<'a> {
    document: Document<'a>,
    /// These are read apart from the rest, since each may stand for many tests.
    tests: Vec<Document<'a>>,
}

pub fn read(json: &str) -> Result<(WrittenRequest<'_>, RunRequest), PlanError> {
    let mut document = Document::parse(json, Format::Json).map_err(PlanError::NotJson)?;
    let (tests, request) = (document.take_items("tests"), document.read()?);
    document
        .locate(request::violations(&request, tests.len()))
        .or(())?;
    Ok((WrittenRequest { document, tests }, request))
}

/// On a pool, a test runs on any one bench, and no person stands beside it.
fn refuse_on_pool(plan: &Plan) -> Result<(), String> {
    let any: PoiId = "(any)".parse().expect("that is printable");
    if plan.options.step {
        Err("`step` needs a person at one bench; give a poi_id, and not a pool".to_owned())
    } else if let Some(test) = plan
        .tests
        .iter()
        .find(|test| test.benches(&any).iter().any(|id| *id != any))
    {
        Err(format!(
            "`{}` names its own benches, so it cannot run on a pool",
            excerpt(&test.name, 200)
        ))
    } else {
        Ok(())
    }
}

/// The request's own tests and scripts' cases, in their order, and the scripts' warnings.
fn inline_tests(
    request: &mut RunRequest,
    written: &mut WrittenRequest<'_>,
    mut scopes: Scopes,
) -> Result<(Vec<LoadedTest>, Vec<String>), Diagnostics> {
    let (mut violations, mut warnings, mut placed) = (Vec::new(), Vec::new(), Vec::new());
    let alone = request.script.take().map(|script| InlineScript {
        script,
        after: 0,
        poi_config: None,
    });
    for (index, inline) in alone.iter().chain(&request.scripts).enumerate() {
        let script = suite::load_script(&inline.script, &request.parameters, &mut scopes)
            .map_err(|faults| faults.in_file("script".as_ref()))?;
        let config = scopes.resolve(
            inline.poi_config.as_ref(),
            &KeyPath::ROOT.key("scripts").key(index),
            &mut violations,
        );
        placed.extend(
            script
                .cases
                .into_iter()
                .map(|case| (inline.after, case.or_config(config.clone()))),
        );
        warnings.extend(script.warnings);
        request.name = request
            .name
            .take()
            .or(script.name.filter(|_| alone.is_some()));
    }
    let (mut faults, defaults) = (written.document.locate(violations), TestDefaults::default());
    let mut loader = TestLoader::new(&defaults, request.capabilities.as_deref());
    let loaded = loader.load_list(std::mem::take(&mut written.tests), &mut scopes, "test");
    for (index, tests) in loaded
        .map_err(|more| faults.merge(more))
        .into_iter()
        .flatten()
        .enumerate()
    {
        placed.extend(tests.into_iter().map(|test| (index, test)));
    }
    placed.sort_by_key(|(place, _)| *place);
    faults.merge(scopes.obstacles());
    faults.or((placed.into_iter().map(|(_, test)| test).collect(), warnings))
}

/// A test that names no configuration gets the run's, or else an empty one.
fn configure(
    tests: Vec<LoadedTest>,
    config: Option<Config>,
    warnings: &mut Vec<String>,
) -> Vec<PlannedTest> {
    if let (None, bare @ 1..) = (
        &config,
        tests.iter().filter(|test| test.lacks_config()).count(),
    ) {
        warnings.push(format!(
            "no poi_config names a scope for {}: the terminal gets an empty configuration",
            plural(bare, "test")
        ));
    }
    let fallback = Arc::new(config.unwrap_or_default());
    let plan = |LoadedTest {
                    name,
                    definition,
                    config,
                    ..
                }| PlannedTest {
        name,
        definition,
        config: config.unwrap_or_else(|| fallback.clone()),
    };
    tests.into_iter().map(plan).collect()
}
