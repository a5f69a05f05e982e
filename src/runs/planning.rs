//! From a request to a plan. All that can be known to be wrong is refused here, before anything is stored.

use std::sync::Arc;

use indexmap::IndexSet;
use serde::Deserialize;

use super::request;
use crate::{
    document::{Document, Fault, Faults, Format, KeyPath},
    lab::Lab,
    model::{Config, Credentials, Definition, InlineScript, Plan, PlannedTest, RunOptions, RunRequest},
    script::Parameters,
    suite::{self, LoadedTest, Scopes, SelectionError, SuiteError, SuitesFolder},
    text::{excerpt, join, plural, same_name},
};

pub const MAX_TESTS: usize = 100_000;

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
    NotJson(Fault),
    #[error("{}", .0.abridged())]
    Invalid(#[from] Faults),
    #[error(transparent)]
    Suite(#[from] SuiteError),
    #[error(transparent)]
    Selection(#[from] SelectionError),
    #[error(
        "keep_card_data is refused, since the API is open to the network; evidence.runs_may_keep_card_data allows it"
    )]
    KeepCardData,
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
        let document = Document::parse(json, Format::Json).map_err(PlanError::NotJson)?;
        let mut request: RunRequest = document.read()?;
        document.locate(request::flaws(&request)).or(())?;
        let options = self.options(&request)?;

        let (tests, warnings) = match request.payments.take() {
            Some(payments) => {
                let config = Arc::<Config>::default();
                let test = |(index, payment)| PlannedTest {
                    name: format!("payment {index}"),
                    definition: Definition::Payment(payment),
                    config: config.clone(),
                };
                (payments.into_iter().enumerate().map(test).collect(), Vec::new())
            }
            None => {
                let (tests, mut warnings) = self.load_tests(&mut request, &document)?;
                warnings.extend(unused_capabilities(request.ics.as_deref().unwrap_or_default(), &tests));
                if let Some(bare) = tests
                    .iter()
                    .find(|test| self.switcloud_is_remote && request.config.is_none() && test.lacks_config())
                {
                    let why = format!(
                        "`{}` names no configuration, and a remote Switcloud needs at least one application",
                        bare.name
                    );
                    return Err(document.locate([KeyPath::ROOT.clone().flaw(why)]).into());
                }
                (configure(tests, request.config, &mut warnings), warnings)
            }
        };
        Ok((Plan { suite: request.suite.or(request.name), options, tests, warnings }, request.credentials))
    }

    /// The selected tests of a suite. Reads files, and so blocks.
    pub fn suite(&self, name: &str, selection: Option<&str>) -> Result<Vec<PlannedTest>, PlanError> {
        let tests = self.suites.load(name, Scopes::default(), &Parameters::new())?.tests;
        Ok(configure(suite::select(&tests, selection.unwrap_or("all"))?, None, &mut Vec::new()))
    }

    fn options(&self, request: &RunRequest) -> Result<RunOptions, PlanError> {
        let EvidenceSettings { keep_card_data, runs_may_keep_card_data } = self.evidence;
        if request.keep_card_data == Some(true)
            && !(self.api_is_local || keep_card_data || runs_may_keep_card_data)
        {
            return Err(PlanError::KeepCardData);
        }
        let has_had_probe = self.lab.bench(&request.poi_id).is_some_and(|bench| bench.has_had_probe());
        Ok(RunOptions {
            poi_id: request.poi_id.clone(),
            probe: request.probe,
            had_probe: has_had_probe,
            ics: request.ics.clone(),
            skips_checks: request.check_expectations == Some(false),
            keep_card_data: request.keep_card_data.unwrap_or(keep_card_data),
            own_credentials: request.credentials.is_some(),
        })
    }

    /// The selected tests of a suite or of the request itself, and the suite's warnings.
    fn load_tests(
        &self,
        request: &mut RunRequest,
        document: &Document<'_>,
    ) -> Result<(Vec<LoadedTest>, Vec<String>), PlanError> {
        let in_config =
            request.config.iter().flat_map(Config::scopes).map(|scope| (scope.name().to_owned(), scope));
        let given = Scopes::default().then_given(std::mem::take(&mut request.configs)).then_given(in_config);
        let (tests, mut warnings) = match &request.suite {
            Some(name) => self
                .suites
                .load(name, given, &request.parameters)
                .map(|suite| (suite.tests, suite.warnings))?,
            None => inline_tests(request, document, given.then_beside([&self.suites]))?,
        };
        if tests.len() > MAX_TESTS {
            return Err(document
                .locate([KeyPath::ROOT.clone().flaw(format!("a run has at most {MAX_TESTS} tests"))])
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
        match &request.select {
            Some(selection) => Ok((suite::select(&tests, selection)?, warnings)),
            None => Ok((tests, warnings)),
        }
    }
}

/// The request's own tests and scripts' cases, in their order, and the scripts' warnings.
fn inline_tests(
    request: &mut RunRequest,
    document: &Document<'_>,
    mut scopes: Scopes,
) -> Result<(Vec<LoadedTest>, Vec<String>), Faults> {
    let (mut flaws, mut warnings, mut placed) = (Vec::new(), Vec::new(), Vec::new());
    let alone = request.script.take().map(|script| InlineScript { script, after: 0, poi_config: None });
    for (index, inline) in alone.iter().chain(&request.scripts).enumerate() {
        let script = suite::load_script(&inline.script, &request.parameters, &mut scopes)
            .map_err(|faults| faults.in_file("script".as_ref()))?;
        let config =
            scopes.resolve(inline.poi_config.as_ref(), &KeyPath::ROOT.key("scripts").key(index), &mut flaws);
        placed.extend(script.cases.into_iter().map(|case| (inline.after, case.or_config(config.clone()))));
        warnings.extend(script.warnings);
        request.name = request.name.take().or(script.name.filter(|_| alone.is_some()));
    }
    for (index, test) in request.tests.take().into_iter().flatten().enumerate() {
        let config =
            scopes.resolve(test.poi_config.as_ref(), &KeyPath::ROOT.key("tests").key(index), &mut flaws);
        placed.push((index, LoadedTest::new(test, config, || format!("test {index}"))));
    }
    placed.sort_by_key(|(place, _)| *place);
    let mut faults = document.locate(flaws);
    faults.merge(scopes.obstacles());
    faults.or((placed.into_iter().map(|(_, test)| test).collect(), warnings))
}

/// Gives the tests that name no configuration the run's, or else an empty one.
fn configure(tests: Vec<LoadedTest>, config: Option<Config>, warnings: &mut Vec<String>) -> Vec<PlannedTest> {
    if let (None, bare @ 1..) = (&config, tests.iter().filter(|test| test.lacks_config()).count()) {
        warnings.push(format!(
            "no poi_config names a scope for {}: the terminal gets an empty configuration",
            plural(bare, "test")
        ));
    }
    let fallback = Arc::new(config.unwrap_or_default());
    let plan = |LoadedTest { name, definition, config, .. }| PlannedTest {
        name,
        definition,
        config: config.unwrap_or_else(|| fallback.clone()),
    };
    tests.into_iter().map(plan).collect()
}

/// A misspelt capability would leave tests out of a run that passes.
fn unused_capabilities(declared: &[String], tests: &[LoadedTest]) -> Option<String> {
    let named: IndexSet<_> = tests
        .iter()
        .filter_map(|loaded| loaded.definition.as_test())
        .flat_map(|test| test.ics.iter().chain(&test.ics_not))
        .collect();
    let unused: Vec<_> =
        declared.iter().filter(|name| !named.iter().any(|named| same_name(named, name))).collect();
    let is_undeclared = |named: &&String| !declared.iter().any(|name| same_name(named, name));
    (!unused.is_empty() && named.iter().any(is_undeclared)).then(|| {
        format!(
            "no test names these capabilities, so check their spelling: {}",
            excerpt(&join(unused, ", "), 300)
        )
    })
}
