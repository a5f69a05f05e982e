//! The rows of runs. A damaged row still gives a run, which has an objection and so cannot pass.

use sqlx::any::AnyRow;

use super::{checksum::checksum, damage::Damage};
use crate::{
    model::{Counts, Run, RunId, RunOptions, RunState, Timestamp, Verdict, Waivers},
    store::database::{
        columns::Columns,
        sql::{Sql, sql},
    },
};

const TEXT_COLUMNS: &[&str] = &[
    "state",
    "stopping",
    "verdict",
    "poi_id",
    "pool",
    "suite",
    "labels",
    "rerun_of",
    "rejudge_of",
    "resume_of",
    "warnings",
    "objections",
    "waiting",
    "held",
    "provenance",
    "left_out",
    "created_at",
    "started_at",
    "ended_at",
    "options",
    "damage",
];

/// The start of a query for runs. The caller appends a condition.
pub fn select() -> Sql {
    let numbers = sql!(
        "SELECT number, id, priority, tests, pass, fail, non_conclusive, not_run, not_applicable,
            waived, new_failures, carried, to_carry, last_event, checksum,
            CAST(is_open AS INTEGER) AS is_open,
            CAST(probe AS INTEGER) AS probe, CAST(is_partial AS INTEGER) AS is_partial,
            CAST(is_exploration AS INTEGER) AS is_exploration"
    );
    numbers
        .text_columns(TEXT_COLUMNS)
        .then(" FROM runs WHERE NOT is_deleted AND ")
}

pub fn select_id_by_key(idempotency_key: &str) -> Sql {
    sql!(
        "SELECT id FROM runs WHERE idempotency_key = $1",
        idempotency_key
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
    /// More tests may come, so the last verdict does not end the run.
    pub is_open: bool,
}

/// The checksum of a run's labels and options, from their JSON.
pub fn run_checksum(labels: &str, options: Option<&str>) -> u32 {
    checksum(&[labels.as_bytes(), options.unwrap_or_default().as_bytes()])
}

/// The checksum of a run's waivers, from their JSON.
pub fn waivers_checksum(json: Option<&str>) -> u32 {
    checksum(&[json.unwrap_or_default().as_bytes()])
}

/// Returns `None` if they are damaged. A run of format 1 or 2 has no checksum.
pub fn waivers(row: &AnyRow) -> Option<Waivers> {
    let stored: Option<u32> = row.optional_number("waivers_checksum").ok()?;
    let computed = waivers_checksum(row.optional_text("waivers").ok()?);
    if stored.is_some_and(|stored| stored != computed) {
        return None;
    }
    row.json_or_default("waivers").ok()
}

type ReadColumn<'r, T> = fn(&'r AnyRow, &str) -> sqlx::Result<T>;

/// Reads the columns of one row, and remembers the first that cannot be read.
struct LenientRow<'r> {
    row: &'r AnyRow,
    unreadable: Option<&'static str>,
}

impl<'r> LenientRow<'r> {
    fn or<T>(&mut self, column: &'static str, read: ReadColumn<'r, T>, fallback: T) -> T {
        read(self.row, column).unwrap_or_else(|_| {
            self.unreadable.get_or_insert(column);
            fallback
        })
    }

    fn or_default<T: Default>(&mut self, column: &'static str, read: ReadColumn<'r, T>) -> T {
        self.or(column, read, T::default())
    }

    /// A run of format 1 or 2 has no checksum.
    fn differs_from_checksum(&mut self) -> bool {
        let stored: Option<u32> = self.or_default("checksum", AnyRow::optional_number);
        let labels = self.or_default("labels", AnyRow::text);
        let options = self.or_default("options", AnyRow::optional_text);
        stored.is_some_and(|stored| stored != run_checksum(labels, options))
    }
}

/// Fails only if the run's ID cannot be read.
pub fn status(row: &AnyRow) -> sqlx::Result<RunStatus> {
    let id = row.parsed("id")?;
    let mut row = LenientRow {
        row,
        unreadable: None,
    };
    let mut run = run(id, &mut row);
    let stopping = row.or_default("stopping", AnyRow::optional);
    let to_carry = row.or_default("to_carry", AnyRow::number);
    let options: Option<RunOptions> = row.or_default("options", AnyRow::json);
    run.fail_fast = options.as_ref().is_some_and(|options| options.fail_fast);
    let is_open = row.or_default("is_open", AnyRow::flag);
    let recorded_damage: Option<String> = row.or_default("damage", AnyRow::optional);
    let is_altered = row.differs_from_checksum();
    let damaged_part = match row.unreadable {
        Some(column) => Some(format!("the column `{column}`")),
        None if is_altered => Some("the column `labels` or `options`".to_owned()),
        None => None,
    };
    let damage = damaged_part.map(|part| Damage {
        run: id,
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

fn run(id: RunId, row: &mut LenientRow<'_>) -> Run {
    let state = row.or("state", AnyRow::parsed, RunState::Interrupted);
    let verdict: Option<Verdict> = row.or_default("verdict", AnyRow::optional);
    let unknown_time = Timestamp(jiff::Timestamp::UNIX_EPOCH);
    Run {
        id,
        state,
        is_stopping: false,
        verdict: verdict.or(state.has_ended().then_some(Verdict::NonConclusive)),
        counts: Counts {
            pass: row.or_default("pass", AnyRow::number),
            fail: row.or_default("fail", AnyRow::number),
            non_conclusive: row.or_default("non_conclusive", AnyRow::number),
            not_run: row.or_default("not_run", AnyRow::number),
        },
        new: row.or_default("new_failures", AnyRow::number),
        waived: row.or_default("waived", AnyRow::number),
        not_applicable: row.or_default("not_applicable", AnyRow::number),
        carried: row.or_default("carried", AnyRow::number),
        tests: row.or_default("tests", AnyRow::number),
        poi_id: row.or_default("poi_id", AnyRow::optional),
        pool: row.or_default("pool", AnyRow::optional),
        suite: row.or_default("suite", AnyRow::optional),
        labels: row.or_default("labels", AnyRow::json),
        priority: row.or_default("priority", AnyRow::number),
        fail_fast: false,
        rerun_of: row.or_default("rerun_of", AnyRow::optional),
        rejudge_of: row.or_default("rejudge_of", AnyRow::optional),
        resume_of: row.or_default("resume_of", AnyRow::optional),
        is_partial: row.or_default("is_partial", AnyRow::flag),
        is_exploration: row.or_default("is_exploration", AnyRow::flag),
        provenance: row.or_default("provenance", AnyRow::json_or_default),
        probe: row.or_default("probe", AnyRow::optional_flag),
        waiting: row.or_default("waiting", AnyRow::optional),
        held: row.or_default("held", AnyRow::json),
        warnings: row.or_default("warnings", AnyRow::json),
        left_out: row.or_default("left_out", AnyRow::json_or_default),
        objections: row.or_default("objections", AnyRow::json),
        created_at: row.or("created_at", AnyRow::parsed, unknown_time),
        started_at: row.or_default("started_at", AnyRow::optional),
        ended_at: row.or_default("ended_at", AnyRow::optional),
        last_event: row.or_default("last_event", AnyRow::number),
    }
}
