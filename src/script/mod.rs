//! Reads XML scripts, and checks all that can be known before a payment is made. No I/O.

mod assertion;
mod expand;
mod grammar;
mod parameters;
pub mod promela;
mod reachability;
mod size;
mod step;
mod unjoined;
mod xml;

use indexmap::IndexMap;

pub use assertion::assertion;
pub use reachability::Reachability;

use crate::{
    document::{Diagnostic, Diagnostics, MAX_DIAGNOSTICS},
    model::Case,
};

/// The parameter values that are submitted with a run.
pub type Parameters = IndexMap<String, String>;

pub struct Script {
    pub name: Option<String>,
    pub cases: Vec<ScriptCase>,
    pub warnings: Vec<String>,
}

pub struct ScriptCase {
    /// Each `card`, which may be the name of a software card, with its offset in the script.
    pub card_texts: IndexMap<String, usize>,
    pub name: String,
    /// The case, whose configurations have not been looked up yet.
    pub case: Case,
    /// The scopes that make up each configuration. Only the first may have none.
    pub configs: Vec<ScopeNames>,
}

pub struct ScopeNames {
    pub names: Vec<String>,
    /// The offset in the script at which the names were first used.
    pub at: usize,
}

/// The errors in a script, each with its byte offset.
#[derive(Default)]
struct ScriptErrors(Vec<(usize, String)>);

impl ScriptErrors {
    /// Adds an error unless it is a duplicate. An error in a template is found each time the
    /// template is expanded.
    fn add(&mut self, at: usize, message: impl ToString) {
        let error = (at, message.to_string());
        if self.0.len() < MAX_DIAGNOSTICS && !self.0.contains(&error) {
            self.0.push(error);
        }
    }

    /// Returns the result's value, or adds its error.
    fn ok_or_add<T>(&mut self, at: usize, result: Result<T, impl ToString>) -> Option<T> {
        result.map_err(|error| self.add(at, error)).ok()
    }

    fn or<T>(&mut self, text: &str, value: T) -> Result<T, Diagnostics> {
        self.0.sort();
        Diagnostics(
            self.0
                .drain(..)
                .map(|(at, message)| Diagnostic::at(text, at, message))
                .collect(),
        )
        .or(value)
    }
}

impl Script {
    /// Reads and checks a script. `text` must have no byte-order mark.
    pub fn read(text: &str, parameters: &Parameters) -> Result<Self, Diagnostics> {
        let mut errors = ScriptErrors::default();
        let Some(suite) = xml::read(text, &mut errors) else {
            return Err(errors
                .or(text, ())
                .expect_err("a script that cannot be read has a fault"));
        };
        let templates = size::templates(&suite, &mut errors);
        if templates.is_none() {
            errors.or(text, ())?;
        }
        let script = expand::script(
            &suite,
            &templates.unwrap_or_default(),
            parameters,
            &mut errors,
        );
        let mut script = errors.or(text, script)?;
        script.warnings.extend(
            script
                .cases
                .iter()
                .flat_map(|case| unjoined::warnings(&case.case))
                .take(MAX_DIAGNOSTICS),
        );
        Ok(script)
    }
}

#[cfg(test)]
pub mod random;
#[cfg(test)]
mod tests;
