//! The tests of a request: those of a suite on disk, or those that are written in the request.

use std::{mem::take, sync::Arc};

use super::request::WrittenRequest;
use crate::{
    document::{Diagnostics, KeyPath},
    model::{
        BarePayment, Config, Definition, EmvExpectation, InlineScript, MAX_TESTS, PlannedTest,
        RunRequest,
    },
    runs::error::PlanError,
    suite::{self, LoadedTest, Scopes, SuitesFolder, TestDefaults, TestLoader},
    text::{excerpt, plural},
};

pub fn bare_payments(payments: Vec<BarePayment>) -> Vec<PlannedTest> {
    let config = Arc::<Config>::default();
    let test = |(index, payment)| PlannedTest {
        name: format!("payment {index}"),
        definition: Definition::Payment(payment),
        config: config.clone(),
        source: None,
    };
    payments.into_iter().enumerate().map(test).collect()
}

/// Returns the tests and the warnings. Gives the request its suite's heading and capabilities.
pub fn load(
    suites: &SuitesFolder,
    request: &mut RunRequest,
    written: &mut WrittenRequest<'_>,
) -> Result<(Vec<LoadedTest>, Vec<String>), PlanError> {
    let scopes = given_scopes(request);
    let (tests, mut warnings) = match &request.suite {
        Some(name) => {
            let suite = suites.load(name, scopes, &request.parameters)?;
            request.suite_heading = suite.file.heading();
            request.capabilities = suite.file.capabilities;
            (suite.tests, suite.warnings)
        }
        None => {
            let within = request.within.as_ref().map(|name| suites.folder_of(name));
            let scopes = scopes.then_beside(within.transpose()?);
            inline_tests(request, written, scopes.then_beside([suites]))?
        }
    };
    if tests.len() > MAX_TESTS {
        return Err(written.error(&format!("a run has at most {MAX_TESTS} tests")));
    }
    for name in request.parameters.keys() {
        if !uses_parameter(&tests, name) {
            warnings.push(format!(
                "no script uses the parameter `{}`",
                excerpt(name, 80)
            ));
        }
    }
    Ok((tests, warnings))
}

/// Takes the scopes and cards that came with the request.
fn given_scopes(request: &mut RunRequest) -> Scopes {
    let in_config = request.config.iter().flat_map(Config::scopes);
    let in_config = in_config.map(|scope| (scope.name().to_owned(), scope));
    let mut scopes = Scopes::default()
        .then_given(take(&mut request.configs))
        .then_given(in_config);
    scopes.cards.given = take(&mut request.cards);
    scopes
}

fn uses_parameter(tests: &[LoadedTest], name: &str) -> bool {
    let reference = format!("${{{name}}}");
    let mut scripts = tests.iter().flat_map(|test| &test.script);
    scripts.any(|source| name == "poi" || source.text.contains(&reference))
}

/// Returns the request's own tests and scripts' cases, in their order, and the scripts' warnings.
fn inline_tests(
    request: &mut RunRequest,
    written: &mut WrittenRequest<'_>,
    mut scopes: Scopes,
) -> Result<(Vec<LoadedTest>, Vec<String>), Diagnostics> {
    let mut violations = Vec::new();
    let mut warnings = Vec::new();
    let mut placed = Vec::new();
    let alone = request.script.take().map(|script| InlineScript {
        script,
        after: 0,
        poi_config: None,
    });
    for (index, inline) in alone.iter().chain(&request.scripts).enumerate() {
        let script = suite::load_script(&inline.script, &request.parameters, &mut scopes)
            .map_err(|faults| faults.in_file("script".as_ref()))?;
        let path = KeyPath::ROOT.key("scripts").key(index);
        let config = scopes.resolve(inline.poi_config.as_ref(), &path, &mut violations);
        for case in script.cases {
            placed.push((inline.after, case.or_config(config.clone())));
        }
        warnings.extend(script.warnings);
        if alone.is_some() && request.name.is_none() {
            request.name = script.name;
        }
    }

    let mut faults = written.document.locate(violations);
    let defaults = TestDefaults::default();
    let mut loader = TestLoader::new(&defaults, request.capabilities.as_deref());
    match loader.load_list(take(&mut written.tests), &mut scopes, "test") {
        Ok(loaded) => {
            let mut sources = take(&mut request.sources).into_iter().peekable();
            let mut given_source = None;
            for (index, tests) in loaded.into_iter().enumerate() {
                if let Some(given) = sources.next_if(|given| given.from as usize <= index) {
                    given_source = Some(Arc::new(given.source));
                }
                for mut test in tests {
                    test.source = given_source.clone().or(test.source);
                    placed.push((index, test));
                }
            }
        }
        Err(more) => faults.merge(more),
    }
    faults.merge(scopes.obstacles());
    placed.sort_by_key(|(place, _)| *place);
    let tests = placed.into_iter().map(|(_, test)| test).collect();
    faults.or((tests, warnings))
}

/// A test that names no configuration gets the run's, or else an empty one.
pub fn configure(
    tests: Vec<LoadedTest>,
    config: Option<Config>,
    warnings: &mut Vec<String>,
) -> Vec<PlannedTest> {
    let bare = tests.iter().filter(|test| test.lacks_config()).count();
    if config.is_none() && bare > 0 {
        warnings.push(format!(
            "no poi_config names a scope for {}: the terminal gets an empty configuration",
            plural(bare, "test")
        ));
    }
    let fallback = Arc::new(config.unwrap_or_default());
    let plan = |test: LoadedTest| PlannedTest {
        name: test.name,
        definition: test.definition,
        config: test.config.unwrap_or_else(|| fallback.clone()),
        source: test.source,
    };
    tests.into_iter().map(plan).collect()
}

/// Gives `emv: true` to each payment that has a software card and no `emv` of its own. Returns a
/// warning if that leaves some tests without it.
pub fn add_emv(tests: &mut [PlannedTest]) -> Option<String> {
    let mut unchecked = 0;
    for planned in tests {
        let Definition::Test(test) = &mut planned.definition else {
            unchecked += 1;
            continue;
        };
        let mut has_card = false;
        for payment in &mut test.payments {
            if payment.card.is_some() || test.card.is_some() {
                has_card = true;
                let own = &mut payment.expectations.emv;
                own.get_or_insert(EmvExpectation::Whole(true));
            }
        }
        unchecked += usize::from(!has_card);
    }
    (unchecked > 0).then(|| {
        format!(
            "`emv` is not added to {}, since it needs a test with a software card, and no script",
            plural(unchecked, "test")
        )
    })
}
