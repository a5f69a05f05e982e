//! Stored values that are no longer as they were written. Damage affects only its own run or test,
//! which cannot pass.
//!
//! Lists of runs and tests do not read events. So a read that finds a damaged event notes that in
//! the rows that they do read.

use super::{
    BYTES_PER_READ, Result, Store, StoreError,
    backend::{
        row::SqlRow,
        sql::{Sql, sql, text},
    },
    read::events,
    topics::Topic,
    write::journal::{Change, OnFailure},
};
use crate::model::{AttemptId, Reason, ReasonCode, Run, RunEvent, RunId, Verdict};

const EVENTS_PER_READ: u32 = 2_000;

#[derive(Debug, Clone, thiserror::Error)]
#[error("{part} of run {run}{} is damaged in the store", .test.map(|test| format!(", test {test},")).unwrap_or_default())]
pub struct Damage {
    pub run: RunId,
    pub test: Option<u32>,
    /// What is damaged, such as `event 17`.
    pub part: String,
}

impl Damage {
    pub fn reason(&self) -> Reason {
        ReasonCode::Damaged.because(self.to_string())
    }
}

/// The end of a test whose events are damaged, made from the row of its last attempt.
pub(super) struct DamagedEnding {
    /// The number of the `test_ended` event that this replaces.
    pub seq: u64,
    pub event: RunEvent,
}

impl Store {
    /// Compares all of a run's events and its waivers with their checksums. Returns the first
    /// damage.
    pub async fn find_damage(&self, run: &Run) -> Result<Option<Damage>> {
        let mut found = self.damaged_events(run).await?;
        match self.checked_waivers(run.id).await {
            Ok(_) => {}
            Err(StoreError::Damaged(damage)) => found.push(damage),
            Err(other) => return Err(other),
        }
        // The events of a run that is being deleted are missing, but not damaged.
        self.check_not_deleted(run.id).await?;
        for damage in &found {
            self.note_damage(damage).await;
        }
        Ok(found.into_iter().next())
    }

    /// Returns the run as it is once its damage, if it has any, has been noted.
    pub async fn checked_run(&self, run: &Run) -> Result<Run> {
        let Some(damage) = self.find_damage(run).await? else {
            return Ok(run.clone());
        };
        let mut run = self.run(run.id).await?.ok_or(StoreError::Deleted(run.id))?;
        run.object(damage.to_string());
        Ok(run)
    }

    async fn damaged_events(&self, run: &Run) -> Result<Vec<Damage>> {
        let missing = |seq| events::DamagedEvent { seq, test: None }.in_run(run.id);
        let mut found = Vec::new();
        let mut next = 1;
        loop {
            let query = events::select(run.id)
                .with(" AND seq >= ", next)
                .with(" AND seq < ", run.last_event)
                .with(" ORDER BY seq LIMIT ", EVENTS_PER_READ)
                .within(BYTES_PER_READ);
            let rows = self
                .read(query, |row| {
                    Ok((row.number::<u64>("seq")?, events::damage(row)?))
                })
                .await?;
            if rows.is_empty() {
                break;
            }
            for (seq, damaged) in rows {
                if seq != next {
                    found.push(missing(next));
                }
                found.extend(damaged.map(|damaged| damaged.in_run(run.id)));
                next = seq + 1;
            }
        }
        if next < run.last_event {
            found.push(missing(next));
        }
        // The last event is read apart, because a run that was ended without events has no row for
        // it.
        let last = self
            .read(
                events::select(run.id).with(" AND seq = ", run.last_event),
                events::damage,
            )
            .await?;
        found.extend(
            last.into_iter()
                .flatten()
                .map(|damaged| damaged.in_run(run.id)),
        );
        Ok(found)
    }

    /// Gives the run an objection. If the damage is in a test, that test is NON CONCLUSIVE from now
    /// on, unless it is a FAIL, which loses its waiver. A store that cannot write leaves this to
    /// the next reader.
    pub(super) async fn note_damage(&self, damage: &Damage) {
        tracing::error!("{damage}");
        if self.health().is_err() {
            return;
        }
        let change = Change {
            topic: Some(Topic::Events(damage.run)),
            on_failure: OnFailure::GiveUp,
            ..Change::new(statements_noting(damage))
        };
        if let Err(error) = self.apply(change).await {
            tracing::warn!(%error, run = %damage.run, "cannot note the damage");
        }
    }

    /// Returns `None` if the damage is not in a test, or if that test has not ended.
    pub(super) async fn damaged_ending(&self, damage: &Damage) -> Result<Option<DamagedEnding>> {
        let Some(test) = damage.test else {
            return Ok(None);
        };
        let query = sql!(
            "SELECT attempt, name, verdict = 'FAIL' AS is_fail, carried_from, last_event
             FROM attempts JOIN tests USING (run, test)
             WHERE run = (SELECT number FROM runs WHERE id = $1) AND test = $2 AND state = 'settled'",
            text(damage.run),
            test
        );
        let ending = |row: &SqlRow| {
            let event = RunEvent::TestEnded {
                attempt: AttemptId {
                    test,
                    number: row.number("attempt")?,
                },
                name: row.get("name")?,
                verdict: if row.get("is_fail")? {
                    Verdict::Fail
                } else {
                    Verdict::NonConclusive
                },
                reason: Some(damage.reason()),
                retried: false,
                waiver: None,
                carried_from: row.optional("carried_from")?,
            };
            Ok(DamagedEnding {
                seq: row.number("last_event")?,
                event,
            })
        };
        Ok(self.read(query, ending).await?.pop())
    }
}

/// These can be repeated. The first one locks the run, so that no other daemon changes its counts
/// meanwhile.
fn statements_noting(damage: &Damage) -> Vec<Sql> {
    let run = text(damage.run);
    let mut statements = vec![sql!(
        "UPDATE runs SET damage = COALESCE(damage, $2),
            verdict = CASE WHEN verdict = 'PASS' THEN 'NON CONCLUSIVE' ELSE verdict END
         WHERE id = $1",
        run.as_str(),
        damage.to_string()
    )];
    if let Some(test) = damage.test {
        statements.push(sql!(
            "UPDATE attempts SET reason = 'damaged', is_waived = FALSE,
                verdict = CASE WHEN verdict = 'FAIL' THEN 'FAIL' ELSE 'NON CONCLUSIVE' END
             WHERE run = (SELECT number FROM runs WHERE id = $1) AND test = $2 AND state = 'settled'",
            run.as_str(),
            test
        ));
        statements.push(sql!(
            "UPDATE runs SET (pass, non_conclusive, not_run, not_applicable, waived) = (
                SELECT count(*) FILTER (WHERE attempts.verdict = 'PASS'),
                       count(*) FILTER (WHERE attempts.verdict = 'NON CONCLUSIVE'),
                       count(*) FILTER (WHERE attempts.verdict = 'NOT RUN'),
                       count(*) FILTER (WHERE reason = 'not_applicable'),
                       count(*) FILTER (WHERE is_waived)
                FROM attempts WHERE run = runs.number AND attempts.state = 'settled')
             WHERE id = $1",
            run
        ));
    }
    statements
}
