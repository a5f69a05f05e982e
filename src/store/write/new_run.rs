//! The row of a run that has just been asked for.

use std::collections::BTreeMap;

use sqlx::AnyConnection;

use super::{
    new_tests::NewTests,
    origin::{self, OriginError},
    pending::PendingEvent,
};
use crate::{
    model::{
        Capabilities, Place, Plan, Provenance, RunEvent, RunHeading, RunId, RunOptions, RunState,
        Waivers,
    },
    store::{
        database::{
            columns::Columns,
            error::bad_value,
            sql::{Sql, execute_all, json, sql, text, values},
        },
        rows::run::{run_checksum, select_id_by_key, waivers_checksum},
    },
};

/// Which daemons carry a run out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ownership {
    OneDaemon,
    /// Every daemon that has a bench of the run's pool takes tests of it.
    Shared,
}

pub struct NewRun {
    pub id: RunId,
    pub ownership: Ownership,
    pub idempotency_key: Option<String>,
    /// This brings the run's tests.
    pub(super) first_event: PendingEvent,
    heading: RunHeading,
    place: Option<Place>,
    waivers: Waivers,
    options: Option<RunOptions>,
    left_out: Option<BTreeMap<String, u32>>,
}

impl NewRun {
    /// A run that has all its tests from the start.
    pub fn planned(plan: &Plan, ownership: Ownership) -> Self {
        let mut first_event = PendingEvent::now(RunEvent::RunQueued {
            tests: plan.tests.len() as u32,
            suite_indexes: plan.suite_indexes.clone(),
            warnings: plan.heading.warnings.clone(),
        });
        first_event.tests = NewTests::new(0, &plan.tests);
        let capabilities = plan.options.ics.as_deref().map(Capabilities);
        Self {
            id: RunId::now(),
            ownership,
            idempotency_key: None,
            first_event,
            heading: plan.heading.clone(),
            place: Some(plan.place.clone()),
            waivers: plan.options.waivers.clone(),
            options: Some(plan.options.clone()),
            left_out: capabilities.map(|offered| offered.left_out(plan.definitions())),
        }
    }

    /// A run whose tests are added as it goes: a wiki session or a rejudging.
    pub fn open(heading: RunHeading, place: Option<Place>, waivers: Waivers) -> Self {
        Self {
            id: RunId::now(),
            ownership: Ownership::OneDaemon,
            idempotency_key: None,
            first_event: PendingEvent::now(RunEvent::SessionStarted),
            heading,
            place,
            waivers,
            options: None,
            left_out: None,
        }
    }

    /// Stores the run and returns its ID, unless the run that it is made from does not allow that.
    /// If another run has its idempotency key, returns that run's ID instead.
    pub(super) async fn create(
        &self,
        daemon: u64,
        connection: &mut AnyConnection,
    ) -> sqlx::Result<Result<RunId, OriginError>> {
        if let Some(obstacle) = origin::obstacle(&self.heading.origin, connection).await? {
            // The obstacle may be the very run that an earlier copy of this request made.
            return Ok(self.run_with_same_key(connection).await?.ok_or(obstacle));
        }
        if self.insert(daemon).execute(connection).await? == 0 {
            return match self.run_with_same_key(connection).await? {
                Some(first) => Ok(Ok(first)),
                None => Err(bad_value("the run of an idempotency key is gone")),
            };
        }
        execute_all(self.insert_labels(), connection).await?;
        Ok(Ok(self.id))
    }

    async fn run_with_same_key(
        &self,
        connection: &mut AnyConnection,
    ) -> sqlx::Result<Option<RunId>> {
        let Some(key) = &self.idempotency_key else {
            return Ok(None);
        };
        let rows = select_id_by_key(key).fetch(connection).await?;
        rows.first().map(|row| row.parsed("id")).transpose()
    }

    fn insert(&self, daemon: u64) -> Sql {
        let heading = &self.heading;
        let (poi_id, pool) = match &self.place {
            Some(Place::Poi(id)) => (Some(id.as_str()), None),
            Some(Place::Pool(name)) => (None, Some(name.as_str())),
            None => (None, None),
        };
        let provenance = Provenance {
            swittest_version: Some(env!("CARGO_PKG_VERSION").to_owned()),
            ..heading.provenance.clone()
        };
        let labels = json(&heading.labels);
        let options = self.options.as_ref().map(json);
        let waivers = (!self.waivers.0.is_empty()).then(|| json(&self.waivers));
        let insert = sql!(
            "INSERT INTO runs (id, idempotency_key, state, daemon, poi_id, pool, suite, labels,
                priority, rerun_of, rejudge_of, resume_of, to_carry, is_partial, is_exploration,
                options, waivers, warnings, left_out, provenance, created_at, checksum,
                waivers_checksum) VALUES "
        );
        let row = values![
            text(self.id),
            self.idempotency_key.as_deref(),
            RunState::Queued.name(),
            (self.ownership == Ownership::OneDaemon).then_some(daemon),
            poi_id,
            pool,
            heading.suite.as_deref(),
            labels.as_str(),
            self.options.as_ref().map_or(0, |options| options.priority),
            heading.origin.rerun_of().map(text),
            heading.origin.rejudge_of().map(text),
            heading.origin.resume_of().map(text),
            heading.origin.carried().len(),
            heading.is_partial,
            heading.is_exploration,
            options.as_deref(),
            waivers.as_deref(),
            json(&heading.warnings),
            self.left_out.as_ref().map(json),
            json(&provenance),
            text(self.first_event.at),
            run_checksum(&labels, options.as_deref()),
            waivers_checksum(waivers.as_deref()),
        ];
        insert
            .list(row)
            .then(" ON CONFLICT (idempotency_key) DO NOTHING")
    }

    fn insert_labels(&self) -> Vec<Sql> {
        let labels = self.heading.labels.iter();
        let rows = labels.map(|(name, value)| values![format!("{name}={value}"), text(self.id)]);
        Sql::for_rows(
            "INSERT INTO labels (label, run_id)",
            rows.collect(),
            " ON CONFLICT DO NOTHING",
        )
    }
}
