//! Collects the errors in a script.

use crate::document::{Diagnostic, Diagnostics, MAX_DIAGNOSTICS};

/// The errors in a script, each with its byte offset.
#[derive(Default)]
pub struct ScriptErrors(Vec<(usize, String)>);

impl ScriptErrors {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds an error unless it is a duplicate. An error in a template is found each time the
    /// template is expanded.
    pub fn add(&mut self, at: usize, message: impl ToString) {
        let error = (at, message.to_string());
        if self.0.len() < MAX_DIAGNOSTICS && !self.0.contains(&error) {
            self.0.push(error);
        }
    }

    /// Returns the result's value, or adds its error.
    pub fn ok_or_add<T>(&mut self, at: usize, result: Result<T, impl ToString>) -> Option<T> {
        result.map_err(|error| self.add(at, error)).ok()
    }

    /// Returns the errors in the order of the script's text, each with its line.
    pub fn locate(mut self, text: &str) -> Diagnostics {
        self.0.sort();
        let located = self
            .0
            .into_iter()
            .map(|(at, message)| Diagnostic::at(text, at, message));
        Diagnostics(located.collect())
    }
}
