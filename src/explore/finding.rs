//! Something that the terminal gets wrong, as a test to keep.

use super::symptom::Wrong;
use crate::model::{Test, Verdict};

pub struct Finding {
    pub test: Test,
    /// There is at least one.
    pub wrongs: Vec<Wrong>,
    pub confirmation: Confirmation,
}

/// What a second payment with the same test showed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Confirmation {
    Repeated,
    NotRepeated,
    NotTried,
}

impl Confirmation {
    pub fn doubt(self) -> Option<&'static str> {
        match self {
            Self::Repeated => None,
            Self::NotRepeated => Some("the terminal answered otherwise the second time"),
            Self::NotTried => Some("not confirmed, since the search was cut short"),
        }
    }
}

impl Finding {
    pub(super) fn new(mut test: Test, wrongs: Vec<Wrong>, confirmation: Confirmation) -> Self {
        for wrong in &wrongs {
            if let Wrong::Check(check) = wrong {
                test.requirements.extend(check.clause.clone());
            }
        }
        test.requirements.sort();
        test.requirements.dedup();
        Self {
            test,
            wrongs,
            confirmation,
        }
    }

    pub fn name(&self) -> &str {
        self.test.name.as_deref().unwrap_or_default()
    }

    pub fn verdict(&self) -> Verdict {
        if self.wrongs.iter().any(|one| matches!(one, Wrong::Check(_))) {
            Verdict::Fail
        } else {
            Verdict::NonConclusive
        }
    }
}
