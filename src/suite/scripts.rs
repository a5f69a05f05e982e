//! Making tests of a script's cases, with the configurations that they name.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{LoadedTest, Scopes};
use crate::{
    document::{Diagnostic, Diagnostics, MAX_FAULTS},
    model::{Definition, Scope},
    script::{Parameters, Script, ScriptCase},
};

/// What it takes to load a script again, somewhere else.
#[derive(Debug)]
pub struct Source {
    pub text: String,
    /// By the names that the script uses.
    pub scopes: IndexMap<String, Scope>,
}

pub struct LoadedScript {
    pub name: Option<String>,
    /// The first has the script's source.
    pub cases: Vec<LoadedTest>,
    pub warnings: Vec<String>,
}

pub fn load_script(
    text: &str,
    parameters: &Parameters,
    scopes: &mut Scopes,
) -> Result<LoadedScript, Diagnostics> {
    let text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
    let Script { name, cases, warnings } = Script::read(text, parameters)?;
    let (mut named, mut missed, mut tests) = (IndexMap::new(), IndexMap::new(), Vec::new());
    for ScriptCase { name, mut case, configs } in cases {
        let mut configs = configs.iter().map(|wanted| {
            let config = scopes.combine(&wanted.names).map_err(|why| missed.insert(wanted.at, why)).ok()?;
            named.extend(
                wanted.names.iter().filter_map(|name| Some((name.clone(), scopes.find_any(name).ok()??))),
            );
            Some(config).filter(|_| !wanted.names.is_empty())
        });
        let config = configs.next().flatten();
        case.more_configs = configs.flatten().collect();
        tests.push(LoadedTest { name, definition: Definition::Case(Box::new(case)), config, source: None });
    }
    tests[0].source = Some(Arc::new(Source { text: text.to_owned(), scopes: named }));
    let faults = missed.into_iter().take(MAX_FAULTS).map(|(at, why)| Diagnostic::at(text, at, why));
    Diagnostics(faults.collect()).or(LoadedScript { name, cases: tests, warnings })
}
