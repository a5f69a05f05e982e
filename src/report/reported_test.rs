//! What a report is told of one test.

use crate::model::{Message, PlannedTest, TestResult};

/// A result, with what only the HTML report says besides.
pub struct ReportedTest {
    pub result: TestResult,
    pub planned: Option<PlannedTest>,
    /// The messages of a test that is NON CONCLUSIVE.
    pub messages: Vec<Message>,
}

impl From<TestResult> for ReportedTest {
    fn from(result: TestResult) -> Self {
        Self {
            result,
            planned: None,
            messages: Vec::new(),
        }
    }
}
