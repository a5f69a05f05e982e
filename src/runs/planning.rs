//! From a request to a plan. All that can be known to be wrong is refused here, before anything is stored.

use std::sync::Arc;

use indexmap::IndexSet;
use serde::Deserialize;

use crate::{
    document::{Document, Fault, Faults, Flaw, Format, KeyPath},
    lab::Lab,
    model::{Config, Credentials, Definition, Plan, PlannedTest, RunOptions, RunRequest},
    suite::{self, LoadedTest, Scopes, SelectionError, SuiteError, SuitesFolder, rules},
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
    pub lab: Arc<Lab>,
}

impl Planner {
    /// Reads files, and so blocks. The credentials stay out of the plan, which is stored.
    pub fn plan(&self, json: &str) -> Result<(Plan, Option<Credentials>), PlanError> {
        let document = Document::parse(json, Format::Json).map_err(PlanError::NotJson)?;
        let mut request: RunRequest = document.read()?;
        document.locate(flaws(&request)).or(())?;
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
                (configure(tests, request.config, &mut warnings), warnings)
            }
        };
        Ok((Plan { suite: request.suite.or(request.name), options, tests, warnings }, request.credentials))
    }

    /// The selected tests of a suite. Reads files, and so blocks.
    pub fn suite(&self, name: &str, selection: Option<&str>) -> Result<Vec<PlannedTest>, PlanError> {
        let tests = self.suites.load(name, Scopes::default())?.tests;
        Ok(configure(suite::select(&tests, selection.unwrap_or("all"))?, None, &mut Vec::new()))
    }

    fn options(&self, request: &RunRequest) -> Result<RunOptions, PlanError> {
        let EvidenceSettings { keep_card_data, runs_may_keep_card_data } = self.evidence;
        if request.keep_card_data == Some(true)
            && !(self.api_is_local || keep_card_data || runs_may_keep_card_data)
        {
            return Err(PlanError::KeepCardData);
        }
        // Settled now where it can be, so that after a restart a queued run still waits for its probe.
        let has_had_probe = self.lab.bench(&request.poi_id).is_some_and(|bench| bench.has_had_probe());
        Ok(RunOptions {
            poi_id: request.poi_id.clone(),
            probe: request.probe.or(has_had_probe.then_some(true)),
            ics: request.ics.clone(),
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
        let (tests, warnings) = match &request.suite {
            Some(name) => self.suites.load(name, given).map(|suite| (suite.tests, suite.warnings))?,
            None => {
                let (mut scopes, mut flaws) = (given.then_beside([&self.suites]), Vec::new());
                let tests =
                    request.tests.take().into_iter().flatten().enumerate().map(|(index, test)| LoadedTest {
                        name: test.name.clone().unwrap_or_else(|| format!("test {index}")),
                        config: scopes.resolve(
                            test.poi_config.as_ref(),
                            &KeyPath::ROOT.key("tests").key(index),
                            &mut flaws,
                        ),
                        test,
                    });
                let tests = tests.collect();
                let mut faults = document.locate(flaws);
                faults.merge(scopes.obstacles());
                (faults.or(tests)?, Vec::new())
            }
        };
        match &request.select {
            Some(selection) => Ok((suite::select(&tests, selection)?, warnings)),
            None => Ok((tests, warnings)),
        }
    }
}

/// Gives the tests that name no configuration the run's, or else an empty one.
fn configure(tests: Vec<LoadedTest>, config: Option<Config>, warnings: &mut Vec<String>) -> Vec<PlannedTest> {
    if let (None, bare @ 1..) = (&config, tests.iter().filter(|test| test.config.is_none()).count()) {
        warnings.push(format!(
            "no poi_config names a scope for {}: the terminal gets an empty configuration",
            plural(bare, "test")
        ));
    }
    let fallback = Arc::new(config.unwrap_or_default());
    let plan = |LoadedTest { name, test, config }| PlannedTest {
        name,
        definition: Definition::Test(Box::new(test)),
        config: config.unwrap_or_else(|| fallback.clone()),
    };
    tests.into_iter().map(plan).collect()
}

/// A misspelt capability would leave tests out of a run that passes.
fn unused_capabilities(declared: &[String], tests: &[LoadedTest]) -> Option<String> {
    let named: IndexSet<_> =
        tests.iter().flat_map(|loaded| loaded.test.ics.iter().chain(&loaded.test.ics_not)).collect();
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

fn flaws(request: &RunRequest) -> Vec<Flaw> {
    let root = KeyPath::ROOT;
    let is_bare = request.payments.is_some();
    let forms = [request.suite.is_some(), request.tests.is_some(), is_bare];
    let count = request.tests.as_ref().map(Vec::len).or(request.payments.as_ref().map(Vec::len));
    let header = request
        .credentials
        .as_ref()
        .map(|given| (given.attestation_header_name.is_some(), given.attestation_header_value.is_some()));
    let misfits = [
        (
            "",
            forms.iter().filter(|given| **given).count() != 1,
            "a run has exactly one of `suite`, `tests` and `payments`",
        ),
        (
            if is_bare { "payments" } else { "tests" },
            count.is_some_and(|count| !(1..=MAX_TESTS).contains(&count)),
            &format!("a run has 1 to {MAX_TESTS} tests"),
        ),
        (
            "name",
            request.name.is_some() && request.suite.is_some(),
            "a run of a `suite` has that suite's name",
        ),
        ("select", request.select.is_some() && is_bare, "`select` goes with `suite` or `tests`"),
        (
            "credentials",
            request.credentials.is_some() && !is_bare,
            "`credentials` go with `payments`, which were made in your own Switcloud",
        ),
        (
            "credentials",
            header.is_some_and(|(name, value)| name != value),
            "attestation_header_name and attestation_header_value go together",
        ),
        (
            "config",
            request.config.as_ref().is_some_and(|config| config.emv_scope.is_none()),
            "the key `emv_scope` is missing",
        ),
    ];
    let mut flaws: Vec<_> = misfits
        .iter()
        .filter(|(_, wrong, _)| *wrong)
        .map(|(key, _, message)| root.key(key).flaw(message))
        .collect();

    flaws.extend(request.name.as_deref().and_then(|name| rules::name(name, root.key("name"))));
    for (index, capability) in request.ics.iter().flatten().enumerate() {
        flaws.extend(rules::name(capability, root.key("ics").key(index)));
    }
    for (index, test) in request.tests.iter().flatten().enumerate() {
        flaws.extend(rules::test(test, &root.key("tests").key(index)));
    }
    for (index, payment) in request.payments.iter().flatten().enumerate() {
        let at = root.key("payments").key(index);
        flaws.extend(payment.vcard_data.as_deref().and_then(|card| rules::card(card, at.key("vcard_data"))));
        flaws.extend(payment.payment_id.as_ref().and_then(|id| rules::name(&id.0, at.key("payment_id"))));
    }
    for (key, scope) in &request.configs {
        flaws.extend(rules::scope(scope, &root.key("configs").key(key)));
    }
    for scope in request.config.iter().flat_map(Config::scopes) {
        flaws.extend(rules::scope(&scope, &root.key("config").key(scope.kind().key_in_config())));
    }
    flaws
}
