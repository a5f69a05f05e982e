//! Decides whether a failure is new. This happens once, in the commit that stores the verdict.

use sqlx::AnyConnection;

use super::projection::RunProjection;
use crate::{
    model::{RunEvent, Verdict},
    store::database::{
        columns::Columns,
        sql::{Sql, sql, text},
    },
};

/// Whether the event ends a test with a FAIL that is not waived, and that differs from the test's
/// last conclusive result. That result is looked for on the same POI or pool, and then anywhere.
pub async fn is_new_failure(
    event: &RunEvent,
    projection: &RunProjection,
    connection: &mut AnyConnection,
) -> sqlx::Result<bool> {
    let RunEvent::TestEnded {
        attempt,
        verdict: Verdict::Fail,
        waiver: None,
        retried: false,
        carried_from,
        failure_digest,
        ..
    } = event
    else {
        return Ok(false);
    };
    let run = &projection.run;
    if run.is_exploration {
        return Ok(false);
    }
    let Some(digest) = failure_digest else {
        return Ok(true);
    };
    // A result that is carried over or judged again is as old as the run that made it.
    let made_by = carried_from.or(run.rejudge_of).unwrap_or(run.id);
    let mut query = sql!(
        "WITH own AS (
            SELECT name, test_id, CAST($3 AS TEXT) AS poi_id, CAST($4 AS TEXT) AS pool
            FROM tests WHERE run = $1 AND test = $2)
         SELECT COALESCE(",
        projection.number,
        attempt.test,
        run.poi_id.as_ref().map(text),
        run.pool.as_deref(),
        run.suite.as_deref(),
        text(made_by),
    );
    for place in [SAME_PLACE, "TRUE"] {
        for test in [SAME_ID, SAME_NAME] {
            query = with_last_result(query, test, place).then(", ");
        }
    }
    let rows = query.then("'') AS last FROM own").fetch(connection).await?;
    let last = rows.first().and_then(|row| row.string("last").ok());
    Ok(last.as_ref() != Some(&digest.0))
}

const SAME_PLACE: &str = "(attempts.poi_id = own.poi_id OR runs.pool = own.pool)";
const SAME_ID: &str = "tests.test_id = own.test_id";
/// `substr` is for PostgreSQL's index.
const SAME_NAME: &str = "tests.name = own.name
    AND substr(tests.name, 1, 200) = substr(own.name, 1, 200)
    AND (tests.test_id IS NULL OR own.test_id IS NULL)";

/// Adds the digest of the latest earlier PASS or FAIL that a terminal gave, which is empty for a
/// PASS. It is also empty if several tests of that run have the name and no ID, since any of them
/// may be this one. CROSS JOIN keeps SQLite to this order, in which it can stop at the first row.
fn with_last_result(query: Sql, test: &'static str, place: &'static str) -> Sql {
    query
        .then(
            "(SELECT CASE WHEN tests.test_id IS NULL AND EXISTS (
                    SELECT 1 FROM tests AS twin WHERE twin.name = tests.name
                        AND substr(twin.name, 1, 200) = substr(tests.name, 1, 200)
                        AND twin.run = tests.run AND twin.test <> tests.test)
                THEN '' ELSE COALESCE(failure_digest, '') END
              FROM tests CROSS JOIN runs CROSS JOIN attempts WHERE ",
        )
        .then(test)
        .then(" AND ")
        .then(place)
        .then(
            " AND tests.run < $1 AND number = tests.run AND runs.id < $6
              AND rejudge_of IS NULL AND NOT is_deleted AND NOT is_exploration
              AND ($5 IS NULL OR suite = $5)
              AND attempts.run = number AND attempts.test = tests.test
              AND attempts.verdict IN ('PASS', 'FAIL') AND carried_from IS NULL
            ORDER BY tests.run DESC, tests.test DESC LIMIT 1)",
        )
}
