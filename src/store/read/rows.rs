//! The rows of runs, as types. A damaged row still gives a run, which has an objection and so
//! cannot pass.

use std::collections::BTreeSet;

use crate::{
    model::{Counts, Run, RunId, RunOptions, RunState, Timestamp, Verdict},
    store::{
        Damage,
        backend::{
            checksum::checksum,
            error::DatabaseResult,
            row::SqlRow,
            sql::{Sql, sql},
        },
        write::projection::{Changes, RunProjection},
    },
};

/// The start of a query for runs. The caller appends a condition.
pub fn select_runs() -> Sql {
    sql!(
        "SELECT number, id, state, stopping, verdict, poi_id, pool, suite, labels, priority, rerun_of, rejudge_of, warnings,
            objections, is_open, probe, waiting, held, tests, pass, fail, non_conclusive, not_run, not_applicable,
            waived, carried, to_carry, resume_of, is_partial, provenance, left_out, last_event, created_at, started_at,
            ended_at, options, checksum, damage
        FROM runs WHERE NOT is_deleted AND "
    )
}

/// A run, and what only the daemon needs to know about it.
pub struct RunStatus {
    pub run: Run,
    /// The state that it has been told to end in.
    pub stopping: Option<RunState>,
    /// How many results it is to take from the run that it resumes.
    pub to_carry: u32,
    /// Its options, without its waivers. A run that was given its tests as it went has none.
    pub options: Option<RunOptions>,
    /// What is wrong with its own row. Some of its values are then only defaults.
    pub damage: Option<Damage>,
    is_open: bool,
}

/// The checksum of a run's labels and options, from their JSON.
pub fn run_checksum(labels: &str, options: Option<&str>) -> u32 {
    checksum(&[labels.as_bytes(), options.unwrap_or_default().as_bytes()])
}

/// Reads the columns of one row, and remembers the first that cannot be read.
struct Columns<'r> {
    row: &'r SqlRow,
    unreadable: Option<&'static str>,
}

impl<'r> Columns<'r> {
    fn or<T>(
        &mut self,
        column: &'static str,
        read: fn(&'r SqlRow, &str) -> DatabaseResult<T>,
        fallback: T,
    ) -> T {
        read(self.row, column).unwrap_or_else(|_| {
            self.unreadable.get_or_insert(column);
            fallback
        })
    }

    fn or_default<T: Default>(
        &mut self,
        column: &'static str,
        read: fn(&'r SqlRow, &str) -> DatabaseResult<T>,
    ) -> T {
        self.or(column, read, T::default())
    }

    /// A run of format 1 or 2 has no checksum.
    fn differ_from_checksum(&mut self) -> bool {
        let stored: Option<i64> = self.or_default("checksum", SqlRow::get);
        let labels = self.or_default("labels", SqlRow::get);
        let options = self.or_default("options", SqlRow::get);
        stored.is_some_and(|stored| stored != i64::from(run_checksum(labels, options)))
    }
}

/// Fails only if the run's ID cannot be read.
pub fn status(row: &SqlRow) -> DatabaseResult<RunStatus> {
    let mut columns = Columns {
        row,
        unreadable: None,
    };
    let mut run = run(row.parsed("id")?, &mut columns);
    let stopping = columns.or_default("stopping", SqlRow::optional);
    let to_carry = columns.or_default("to_carry", SqlRow::number);
    let options = columns.or_default("options", SqlRow::json);
    let is_open = columns.or_default("is_open", SqlRow::get);
    let recorded_damage: Option<String> = columns.or_default("damage", SqlRow::get);
    let is_altered = columns.differ_from_checksum();
    let damaged_part = match columns.unreadable {
        Some(column) => Some(format!("the column `{column}`")),
        None if is_altered => Some("the column `labels` or `options`".to_owned()),
        None => None,
    };
    let damage = damaged_part.map(|part| Damage {
        run: run.id,
        test: None,
        part,
    });
    if let Some(objection) = damage.as_ref().map(Damage::to_string).or(recorded_damage) {
        run.object(objection);
    }
    run.is_stopping = !run.state.has_ended() && stopping.is_some();
    Ok(RunStatus {
        run,
        stopping,
        to_carry,
        options,
        damage,
        is_open,
    })
}

fn run(id: RunId, columns: &mut Columns<'_>) -> Run {
    let state = columns.or("state", SqlRow::parsed, RunState::Interrupted);
    let verdict: Option<Verdict> = columns.or_default("verdict", SqlRow::optional);
    Run {
        id,
        state,
        is_stopping: false,
        verdict: verdict.or(state.has_ended().then_some(Verdict::NonConclusive)),
        counts: Counts {
            pass: columns.or_default("pass", SqlRow::number),
            fail: columns.or_default("fail", SqlRow::number),
            non_conclusive: columns.or_default("non_conclusive", SqlRow::number),
            not_run: columns.or_default("not_run", SqlRow::number),
        },
        waived: columns.or_default("waived", SqlRow::number),
        not_applicable: columns.or_default("not_applicable", SqlRow::number),
        carried: columns.or_default("carried", SqlRow::number),
        tests: columns.or_default("tests", SqlRow::number),
        poi_id: columns.or_default("poi_id", SqlRow::optional),
        pool: columns.or_default("pool", SqlRow::get),
        suite: columns.or_default("suite", SqlRow::get),
        labels: columns.or_default("labels", SqlRow::json),
        priority: columns.or_default("priority", SqlRow::number),
        rerun_of: columns.or_default("rerun_of", SqlRow::optional),
        rejudge_of: columns.or_default("rejudge_of", SqlRow::optional),
        resume_of: columns.or_default("resume_of", SqlRow::optional),
        is_partial: columns.or_default("is_partial", SqlRow::get),
        provenance: columns.or_default("provenance", SqlRow::json_or_default),
        probe: columns.or_default("probe", SqlRow::get),
        waiting: columns.or_default("waiting", SqlRow::get),
        held: columns.or_default("held", SqlRow::json),
        warnings: columns.or_default("warnings", SqlRow::json),
        left_out: columns.or_default("left_out", SqlRow::json_or_default),
        objections: columns.or_default("objections", SqlRow::json),
        created_at: columns.or(
            "created_at",
            SqlRow::parsed,
            Timestamp(jiff::Timestamp::UNIX_EPOCH),
        ),
        started_at: columns.or_default("started_at", SqlRow::optional),
        ended_at: columns.or_default("ended_at", SqlRow::optional),
        last_event: columns.or_default("last_event", SqlRow::number),
    }
}

pub fn projection(row: &SqlRow) -> DatabaseResult<RunProjection> {
    let RunStatus {
        run,
        stopping,
        is_open,
        ..
    } = status(row)?;
    Ok(RunProjection {
        number: row.number("number")?,
        run,
        stopping,
        is_open,
        ended: BTreeSet::new(),
        changes: Changes::default(),
    })
}
