//! Reads XML scripts, and checks all that can be known before a payment is made. No I/O.

mod claim;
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

pub use claim::assertion;
pub use reachability::Reachability;

use crate::{
    document::{Diagnostic, Diagnostics, MAX_FAULTS},
    model::Case,
};

/// Values that come with a run.
pub type Parameters = IndexMap<String, String>;

pub struct Script {
    pub name: Option<String>,
    pub cases: Vec<ScriptCase>,
    pub warnings: Vec<String>,
}

pub struct ScriptCase {
    pub name: String,
    /// Its configurations are still to be found.
    pub case: Case,
    /// The scopes that make up each configuration. Only the first may have none.
    pub configs: Vec<ScopeNames>,
}

pub struct ScopeNames {
    pub names: Vec<String>,
    /// Where in the script they were first named.
    pub at: usize,
}

/// What is wrong, each at its offset in the script.
#[derive(Default)]
struct Complaints(Vec<(usize, String)>);

impl Complaints {
    /// A template's fault is found each time that it is expanded, and reported once.
    fn add(&mut self, at: usize, message: impl ToString) {
        if self.0.len() < MAX_FAULTS
            && !self.0.iter().any(|known| known.0 == at && known.1 == message.to_string())
        {
            self.0.push((at, message.to_string()));
        }
    }

    fn note<T>(&mut self, at: usize, result: Result<T, impl ToString>) -> Option<T> {
        result.map_err(|error| self.add(at, error)).ok()
    }

    fn or<T>(&mut self, text: &str, value: T) -> Result<T, Diagnostics> {
        self.0.sort();
        Diagnostics(self.0.drain(..).map(|(at, message)| Diagnostic::at(text, at, message)).collect())
            .or(value)
    }
}

impl Script {
    /// `text` has no byte-order mark.
    pub fn read(text: &str, parameters: &Parameters) -> Result<Self, Diagnostics> {
        let mut complaints = Complaints::default();
        let Some(suite) = xml::read(text, &mut complaints) else {
            return Err(complaints.or(text, ()).expect_err("a script that cannot be read has a fault"));
        };
        let templates = size::templates(&suite, &mut complaints);
        if templates.is_none() {
            complaints.or(text, ())?;
        }
        let script = expand::script(&suite, &templates.unwrap_or_default(), parameters, &mut complaints);
        let mut script = complaints.or(text, script)?;
        script
            .warnings
            .extend(script.cases.iter().flat_map(|case| unjoined::warnings(&case.case)).take(MAX_FAULTS));
        Ok(script)
    }
}

#[cfg(test)]
pub mod random;
#[cfg(test)]
mod tests;
