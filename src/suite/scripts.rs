//! Turns a script's cases into tests, with the configurations that they name.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{LoadedTest, Scopes, loaded_test::ScriptSource};
use crate::{
    card::shipped,
    document::{Diagnostic, Diagnostics, MAX_DIAGNOSTICS},
    model::Definition,
    script::{Parameters, Script, ScriptCase},
};

pub struct LoadedScript {
    pub name: Option<String>,
    /// The cases, of which the first holds the script's source.
    pub cases: Vec<LoadedTest>,
    pub warnings: Vec<String>,
}

pub fn load_script(
    text: &str,
    parameters: &Parameters,
    scopes: &mut Scopes,
) -> Result<LoadedScript, Diagnostics> {
    let text = text.strip_prefix('\u{FEFF}').unwrap_or(text);
    let Script {
        name,
        cases,
        warnings,
    } = Script::read(text, parameters)?;
    let (mut named, mut unresolved, mut tests) = (IndexMap::new(), IndexMap::new(), Vec::new());
    let mut cards = IndexMap::new();
    for ScriptCase {
        name,
        mut case,
        configs,
        card_texts,
    } in cases
    {
        for (text, at) in card_texts {
            let card = scopes
                .cards
                .named(&text)
                .map_err(|why| unresolved.insert(at, why))
                .ok()
                .flatten();
            case.cards.extend(card.map(|card| (text, card)));
        }
        cards.extend(
            case.cards
                .clone()
                .into_iter()
                .filter(|(name, _)| shipped(name).is_none()),
        );
        let mut configs = configs.iter().map(|wanted| {
            let config = scopes
                .combine(&wanted.names)
                .map_err(|why| unresolved.insert(wanted.at, why))
                .ok()?;
            named.extend(
                wanted
                    .names
                    .iter()
                    .filter_map(|name| Some((name.clone(), scopes.find_any(name).ok()??))),
            );
            Some(config).filter(|_| !wanted.names.is_empty())
        });
        let config = configs.next().flatten();
        case.more_configs = configs.flatten().collect();
        tests.push(LoadedTest {
            name,
            definition: Definition::Case(Box::new(case)),
            config,
            source: None,
        });
    }
    tests[0].source = Some(Arc::new(ScriptSource {
        text: text.to_owned(),
        scopes: named,
        cards,
    }));
    let diagnostics = unresolved
        .into_iter()
        .take(MAX_DIAGNOSTICS)
        .map(|(at, why)| Diagnostic::at(text, at, why));
    Diagnostics(diagnostics.collect()).or(LoadedScript {
        name,
        cases: tests,
        warnings,
    })
}
