//! Verdicts, their reasons, and how a run's verdict follows from those of its tests.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::text::named_enum;

named_enum! {
    pub enum Verdict as "verdict" {
        Pass = "PASS",
        Fail = "FAIL",
        NonConclusive = "NON CONCLUSIVE",
        NotRun = "NOT RUN",
    }
}

named_enum! {
    pub enum ReasonCode as "reason code" {
        Expectation = "expectation",
        Script = "script",
        Timeout = "timeout",
        Disconnected = "disconnected",
        DeviceError = "device_error",
        Alert = "alert",
        ProtocolError = "protocol_error",
        Contradiction = "contradiction",
        Switcloud = "switcloud",
        MissingLog = "missing_log",
        NotChecked = "not_checked",
        Precondition = "precondition",
        Exception = "exception",
        Damaged = "damaged",
        Cancelled = "cancelled",
        Interrupted = "interrupted",
        NotApplicable = "not_applicable",
        Unsupported = "unsupported",
        BenchUnavailable = "bench_unavailable",
        CredentialsRefused = "credentials_refused",
    }
}

/// Why something did not pass.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Reason {
    pub code: ReasonCode,
    pub message: String,
}

impl ReasonCode {
    /// Whether the fault lies with the bench, and not with the test or the backend.
    pub fn blames_bench(self) -> bool {
        matches!(
            self,
            Self::Timeout
                | Self::Disconnected
                | Self::DeviceError
                | Self::Alert
                | Self::ProtocolError
        )
    }

    pub fn because(self, message: impl Into<String>) -> Reason {
        Reason {
            code: self,
            message: message.into(),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

/// A run's tests so far, by verdict.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Counts {
    pub pass: u32,
    pub fail: u32,
    pub non_conclusive: u32,
    pub not_run: u32,
}

impl Counts {
    pub fn of(self, verdict: Verdict) -> u32 {
        match verdict {
            Verdict::Pass => self.pass,
            Verdict::Fail => self.fail,
            Verdict::NonConclusive => self.non_conclusive,
            Verdict::NotRun => self.not_run,
        }
    }

    pub fn add(&mut self, verdict: Verdict) {
        match verdict {
            Verdict::Pass => self.pass += 1,
            Verdict::Fail => self.fail += 1,
            Verdict::NonConclusive => self.non_conclusive += 1,
            Verdict::NotRun => self.not_run += 1,
        }
    }

    pub fn total(self) -> u32 {
        self.pass + self.fail + self.non_conclusive + self.not_run
    }

    /// The verdict of a run that finished with these counts. `not_applicable` of its NOT RUN tests
    /// were rightly left out.
    pub fn verdict(self, not_applicable: u32) -> Verdict {
        if self.pass > 0 && self.pass + not_applicable == self.total() {
            Verdict::Pass
        } else {
            self.verdict_other_than_pass()
        }
    }

    /// The verdict of a run that cannot pass, for example because it was cancelled.
    pub fn verdict_other_than_pass(self) -> Verdict {
        if self.fail > 0 {
            Verdict::Fail
        } else if self.not_run == self.total() {
            Verdict::NotRun
        } else {
            Verdict::NonConclusive
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_passes_only_if_nothing_was_left_in_doubt() {
        let counts = |pass, fail, non_conclusive, not_run| Counts {
            pass,
            fail,
            non_conclusive,
            not_run,
        };
        assert_eq!(counts(2, 0, 0, 1).verdict(1), Verdict::Pass);
        assert_eq!(counts(2, 0, 0, 1).verdict(0), Verdict::NonConclusive);
        assert_eq!(counts(2, 0, 1, 0).verdict(0), Verdict::NonConclusive);
        assert_eq!(
            counts(2, 0, 0, 0).verdict_other_than_pass(),
            Verdict::NonConclusive
        );
        assert_eq!(counts(0, 0, 0, 3).verdict(3), Verdict::NotRun);
        assert_eq!(counts(9, 1, 1, 1).verdict_other_than_pass(), Verdict::Fail);
    }
}
