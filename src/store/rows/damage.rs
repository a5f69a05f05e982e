//! Stored values that are no longer as they were written. Damage affects only its own run or test,
//! which cannot pass.

use std::fmt;

use crate::{
    model::{Reason, ReasonCode, RunId},
    store::database::sql::{Sql, sql, text},
};

#[derive(Debug, Clone, thiserror::Error)]
pub struct Damage {
    pub run: RunId,
    pub test: Option<u32>,
    /// What is damaged, such as `event 17`.
    pub part: String,
}

impl fmt::Display for Damage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of run {}", self.part, self.run)?;
        if let Some(test) = self.test {
            write!(f, ", test {test},")?;
        }
        write!(f, " is damaged in the store")
    }
}

impl Damage {
    pub fn reason(&self) -> Reason {
        ReasonCode::Damaged.because(self.to_string())
    }

    /// Returns the statements that give the run an objection. A damaged test becomes NON
    /// CONCLUSIVE, unless it is a FAIL, which loses its waiver.
    ///
    /// They can be repeated. The first locks the run, so that no other daemon changes its counts
    /// meanwhile.
    pub(in crate::store) fn statements(&self) -> Vec<Sql> {
        let mark_run = sql!(
            "UPDATE runs SET damage = COALESCE(damage, $2),
                verdict = CASE WHEN verdict = 'PASS' THEN 'NON CONCLUSIVE' ELSE verdict END
             WHERE id = $1",
            text(self.run),
            self.to_string()
        );
        let Some(test) = self.test else {
            return vec![mark_run];
        };
        let mark_test = sql!(
            "UPDATE attempts SET reason = 'damaged', is_waived = FALSE,
                verdict = CASE WHEN verdict = 'FAIL' THEN 'FAIL' ELSE 'NON CONCLUSIVE' END
             WHERE run = (SELECT number FROM runs WHERE id = $1)
                AND test = $2 AND state = 'settled'",
            text(self.run),
            test
        );
        let count_again = sql!(
            "UPDATE runs SET (pass, non_conclusive, not_run, not_applicable, waived) = (
                SELECT count(*) FILTER (WHERE attempts.verdict = 'PASS'),
                       count(*) FILTER (WHERE attempts.verdict = 'NON CONCLUSIVE'),
                       count(*) FILTER (WHERE attempts.verdict = 'NOT RUN'),
                       count(*) FILTER (WHERE reason = 'not_applicable'),
                       count(*) FILTER (WHERE is_waived)
                FROM attempts WHERE run = runs.number AND attempts.state = 'settled')
             WHERE id = $1",
            text(self.run)
        );
        vec![mark_run, mark_test, count_again]
    }
}
