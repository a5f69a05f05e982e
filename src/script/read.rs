//! The steps from a script's text to its cases: parse, measure, expand and warn.

use super::{
    errors::ScriptErrors,
    expand::{self, Script},
    parameters::Parameters,
    size, unjoined, xml,
};
use crate::document::{Diagnostics, MAX_DIAGNOSTICS};

impl Script {
    /// Reads and checks a script. `text` must have no byte-order mark.
    pub fn read(text: &str, parameters: &Parameters) -> Result<Self, Diagnostics> {
        let mut errors = ScriptErrors::default();
        let Some(suite) = xml::read(text, &mut errors) else {
            return Err(errors.locate(text));
        };
        let Some(templates) = size::templates(&suite, &mut errors) else {
            return Err(errors.locate(text));
        };
        let script = expand::script(&suite, &templates, parameters, &mut errors);
        let mut script = errors.locate(text).or(script)?;
        let unjoined = script
            .cases
            .iter()
            .flat_map(|case| unjoined::warnings(&case.case));
        script.warnings.extend(unjoined.take(MAX_DIAGNOSTICS));
        Ok(script)
    }
}
