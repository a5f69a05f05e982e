//! Lists of a run's tests, without their evidence.

use super::events;
use crate::{
    model::{Event, Page, PoiId, ReasonCode, Run, RunEvent, RunId, TestSummary, Verdict},
    store::{
        Damage, Result, Store,
        backend::{
            error::DatabaseResult,
            row::SqlRow,
            sql::{Sql, sql, text},
        },
        write::projection::AttemptState,
    },
};

/// The latest PASS or FAIL that the test of attempt `own` got in an earlier run of its suite. The
/// test is found by this condition.
macro_rules! earlier_verdict {
    ($same_test:literal) => {
        concat!(
            "(SELECT attempts.verdict FROM tests CROSS JOIN runs CROSS JOIN attempts WHERE ", $same_test, "
                AND tests.run < own.run AND number = tests.run AND runs.id < COALESCE(own.carried_from, $1)
                AND rejudge_of IS NULL AND NOT is_deleted AND ($2 IS NULL OR suite = $2)
                AND attempts.run = number AND attempts.test = tests.test AND attempts.verdict IN ('PASS', 'FAIL')
              ORDER BY tests.run DESC, tests.test DESC LIMIT 1)"
        )
    };
}

impl Store {
    /// The tests from index `first` on that have one of these verdicts. An empty list of verdicts
    /// selects all.
    pub async fn summaries(
        &self,
        run: RunId,
        verdicts: &[Verdict],
        first: u32,
        limit: usize,
    ) -> Result<Page<TestSummary>> {
        let mut query = select(run).with(" AND attempts.test >= ", first);
        if !verdicts.is_empty() {
            query = query
                .then(" AND verdict IN ")
                .list(verdicts.iter().map(text));
        }
        let found = self
            .read_summaries(run, query.with(" ORDER BY attempts.test LIMIT ", limit + 1))
            .await?;
        self.check_not_deleted(run).await?;
        Ok(Page::of(
            found.into_iter().map(|summary| (summary.index, summary)),
            limit,
        ))
    }

    /// The tests that are FAIL or NON CONCLUSIVE, the most urgent first: those that passed last
    /// time, those that fail in their first run, those that are NON CONCLUSIVE, those that failed
    /// last time too, and those that are waived.
    pub async fn problem_tests(
        &self,
        run: &Run,
        skipped: u32,
        limit: usize,
    ) -> Result<Vec<TestSummary>> {
        let ranked = sql!(
            concat!(
                "SELECT own.test FROM attempts AS own JOIN tests AS named USING (run, test)
                 WHERE own.run = (SELECT number FROM runs WHERE id = $1) AND own.state = 'settled'
                   AND own.verdict IN ('FAIL', 'NON CONCLUSIVE')
                 ORDER BY CASE WHEN own.is_waived THEN 5 WHEN own.verdict <> 'FAIL' THEN 3 ELSE CASE COALESCE(",
                earlier_verdict!("test_id = named.test_id"),
                ", ",
                earlier_verdict!("name = named.name AND substr(name, 1, 200) = substr(named.name, 1, 200)
                AND (test_id IS NULL OR named.test_id IS NULL)"),
                ") WHEN 'PASS' THEN 1 WHEN 'FAIL' THEN 4 ELSE 2 END END, own.test LIMIT $3 OFFSET $4"
            ),
            text(run.id), run.suite.as_deref(), limit, skipped
        );
        let indexes: Vec<u32> = self.read(ranked, |row| row.number("test")).await?;
        if indexes.is_empty() {
            return Ok(Vec::new());
        }
        let mut tests = self
            .read_summaries(
                run.id,
                select(run.id)
                    .then(" AND attempts.test IN ")
                    .list(indexes.clone()),
            )
            .await?;
        self.check_not_deleted(run.id).await?;
        tests.sort_by_key(|test| indexes.iter().position(|index| *index == test.index));
        Ok(tests)
    }

    async fn read_summaries(&self, run: RunId, query: Sql) -> Result<Vec<TestSummary>> {
        let mut summaries = Vec::new();
        for (summary, new_damage) in self.read(query, |row| summary(run, row)).await? {
            if let Some(damage) = new_damage {
                self.note_damage(&damage).await;
            }
            summaries.push(summary);
        }
        Ok(summaries)
    }

    /// The prompts of the payments in flight, each with its test and its POI.
    pub async fn open_prompts(&self, run: RunId) -> Result<Vec<(u32, PoiId, String)>> {
        let query = sql!(
            "SELECT body FROM attempts JOIN events ON events.run = attempts.run AND seq = last_event
             WHERE attempts.run = (SELECT number FROM runs WHERE id = $1) AND state = 'sent' AND type = 'payment_started'",
            text(run)
        );
        let prompts = self
            .read_intact("events", query, |row| row.json("body"))
            .await?
            .into_iter()
            .filter_map(|event| match event {
                RunEvent::PaymentStarted {
                    attempt,
                    poi_id,
                    prompt,
                    ..
                } => Some((attempt.test, poi_id, prompt?)),
                _ => None,
            });
        Ok(prompts.collect())
    }
}

fn select(run: RunId) -> Sql {
    sql!(
        "SELECT attempts.test, name, test_id, attempt, state, poi_id, has_checks, carried_from, verdict, reason,
                seq, at, type, version, body, packed, COALESCE(size, octet_length(body)) AS size, checksum
         FROM attempts JOIN tests USING (run, test)
         LEFT JOIN events ON reason IS NOT NULL AND events.run = attempts.run AND seq = last_event
         WHERE attempts.run = (SELECT number FROM runs WHERE id = $1) AND state <> 'retried'",
        text(run)
    )
}

/// Also returns the damage of the event that ended the test, unless that has been noted before.
fn summary(run: RunId, row: &SqlRow) -> DatabaseResult<(TestSummary, Option<Damage>)> {
    let state = row.parsed("state")?;
    let mut summary = TestSummary {
        index: row.number("test")?,
        name: row.get("name")?,
        id: row.get("test_id")?,
        poi_id: row
            .optional("poi_id")?
            .filter(|_| state != AttemptState::Offered),
        attempts: row.number("attempt")?,
        is_under_way: matches!(state, AttemptState::Started | AttemptState::Sent),
        has_checks: row.get("has_checks")?,
        verdict: row.optional("verdict")?,
        reason: None,
        waiver: None,
        carried_from: row.optional("carried_from")?,
    };
    if row.get::<Option<&str>>("reason")? == Some(ReasonCode::Damaged.name()) {
        summary.reason = Some(
            Damage {
                run,
                test: Some(summary.index),
                part: "the result".to_owned(),
            }
            .reason(),
        );
        return Ok((summary, None));
    }
    // The event is read only for a test that has a reason.
    if row.get::<Option<i64>>("seq")?.is_none() {
        return Ok((summary, None));
    }
    match events::read(row)? {
        Ok(Event {
            what: RunEvent::TestEnded { reason, waiver, .. },
            ..
        }) => Ok((
            TestSummary {
                reason,
                waiver,
                ..summary
            },
            None,
        )),
        Ok(_) => Ok((summary, None)),
        Err(event) => {
            let damage = event.in_run(run);
            summary.reason = Some(damage.reason());
            Ok((summary, Some(damage)))
        }
    }
}
