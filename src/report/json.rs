//! The JSON report: the run's own object, with its waivers and its results added.

use serde::Serialize;

use crate::model::{Run, TestResult, WaiverUse};

pub const TAIL: &str = "\n]}\n";

pub fn head(run: &Run, waivers: &[WaiverUse]) -> String {
    let run = to_json(run);
    let mut head = run
        .strip_suffix('}')
        .expect("a run is an object")
        .to_owned();
    if !waivers.is_empty() {
        head += &format!(",\"waivers\":{}", to_json(&waivers));
    }
    head + ",\"results\":["
}

pub fn test(test: &TestResult) -> String {
    let comma = if test.index == 0 { "" } else { "," };
    format!("{comma}\n{}", to_json(test))
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("what the API serves has only text keys")
}
