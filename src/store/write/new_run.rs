//! The row of a run that has just been asked for.

use std::collections::BTreeMap;

use super::{new_tests::NewTests, origin, origin::OriginError, pending::PendingEvent};
use crate::{
    model::{
        Capabilities, Labels, Place, Plan, Provenance, Run, RunEvent, RunId, RunOptions, RunState,
        SuiteHeading, Waivers,
    },
    store::{
        backend::{
            error::{DatabaseError, DatabaseResult},
            sql::{json, sql, text},
            transaction::Transaction,
        },
        read::{plans::waivers_checksum, rows::run_checksum, runs},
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
    /// The run's first event, which brings its tests.
    pub first: PendingEvent,
    pub ownership: Ownership,
    idempotency_key: Option<String>,
    place: Option<Place>,
    suite: Option<String>,
    labels: Labels,
    rerun_of: Option<RunId>,
    rejudge_of: Option<RunId>,
    resume_of: Option<RunId>,
    is_partial: bool,
    to_carry: usize,
    provenance: Provenance,
    waivers: Waivers,
    options: Option<RunOptions>,
    warnings: Vec<String>,
    left_out: Option<BTreeMap<String, u32>>,
}

impl NewRun {
    pub fn new(plan: &Plan, idempotency_key: Option<String>, ownership: Ownership) -> Self {
        let queued = RunEvent::RunQueued {
            tests: plan.tests.len() as u32,
            suite_indexes: plan.suite_indexes.clone(),
            warnings: plan.warnings.clone(),
        };
        Self {
            id: RunId::now(),
            first: PendingEvent {
                tests: NewTests::new(0, &plan.tests),
                ..PendingEvent::now(queued)
            },
            ownership,
            idempotency_key,
            place: Some(plan.place.clone()),
            suite: plan.suite.clone(),
            labels: plan.labels.clone(),
            rerun_of: plan.rerun_of,
            resume_of: plan.resume_of,
            is_partial: plan.is_partial,
            to_carry: plan.carried.len(),
            provenance: plan.provenance.clone(),
            waivers: plan.options.waivers.clone(),
            rejudge_of: None,
            options: Some(plan.options.clone()),
            left_out: plan
                .options
                .ics
                .as_deref()
                .map(|ics| Capabilities(ics).left_out(plan.definitions())),
            warnings: plan.warnings.clone(),
        }
    }

    /// A run whose tests are added as it goes.
    pub fn session(name: Option<String>, provenance: Provenance) -> Self {
        Self {
            id: RunId::now(),
            first: PendingEvent::now(RunEvent::SessionStarted),
            ownership: Ownership::OneDaemon,
            idempotency_key: None,
            place: None,
            suite: name,
            labels: Labels::new(),
            rerun_of: None,
            resume_of: None,
            is_partial: false,
            to_carry: 0,
            provenance,
            waivers: Waivers::default(),
            rejudge_of: None,
            options: None,
            left_out: None,
            warnings: Vec::new(),
        }
    }

    /// A session in which an old run's evidence is judged anew.
    pub fn rejudging(
        old: &Run,
        name: Option<String>,
        suite_heading: Option<SuiteHeading>,
        labels: Labels,
        warnings: Vec<String>,
        waivers: &Waivers,
    ) -> Self {
        let provenance = Provenance {
            suite_heading,
            ..old.provenance.clone()
        };
        let place = old
            .pool
            .clone()
            .map(Place::Pool)
            .or(old.poi_id.clone().map(Place::Poi));
        Self {
            place,
            labels,
            rejudge_of: Some(old.id),
            is_partial: true,
            warnings,
            waivers: waivers.clone(),
            ..Self::session(name, provenance)
        }
    }

    /// Stores the run and returns its ID, unless the run that it is made from does not allow that.
    /// If another run has its idempotency key, returns that run's ID instead.
    pub async fn create(
        &self,
        daemon: u64,
        transaction: &mut Transaction<'_>,
    ) -> DatabaseResult<Result<RunId, OriginError>> {
        let obstacle = if let Some(old) = self.resume_of {
            origin::obstacle_to_resuming(old, transaction).await?
        } else if let Some(old) = self.rejudge_of {
            origin::obstacle_to_rejudging(old, transaction).await?
        } else {
            None
        };
        match obstacle {
            None => Ok(Ok(self.insert(daemon, transaction).await?)),
            // The obstacle may be the very run that an earlier copy of this request made.
            Some(obstacle) => Ok(self.run_with_same_key(transaction).await?.ok_or(obstacle)),
        }
    }

    async fn run_with_same_key(
        &self,
        transaction: &mut Transaction<'_>,
    ) -> DatabaseResult<Option<RunId>> {
        let Some(key) = &self.idempotency_key else {
            return Ok(None);
        };
        let row = transaction.fetch(runs::run_with_key(key)).await?.pop();
        row.map(|row| row.parsed("id")).transpose()
    }

    async fn insert(
        &self,
        daemon: u64,
        transaction: &mut Transaction<'_>,
    ) -> DatabaseResult<RunId> {
        let (poi_id, pool) = match &self.place {
            Some(Place::Poi(id)) => (Some(id.as_str()), None),
            Some(Place::Pool(name)) => (None, Some(name.as_str())),
            None => (None, None),
        };
        let swittest_version = Some(env!("CARGO_PKG_VERSION").to_owned());
        let labels = json(&self.labels);
        let options = self.options.as_ref().map(json);
        let waivers = (!self.waivers.0.is_empty()).then(|| json(&self.waivers));
        let insert = sql!(
            "INSERT INTO runs (id, idempotency_key, state, poi_id, pool, suite, labels, priority, rerun_of, rejudge_of,
                options, warnings, created_at, daemon, left_out, resume_of, to_carry, provenance, waivers, is_partial,
                checksum, waivers_checksum)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22)
            ON CONFLICT (idempotency_key) DO NOTHING",
            text(self.id),
            self.idempotency_key.as_deref(),
            RunState::Queued.name(),
            poi_id,
            pool,
            self.suite.as_deref(),
            labels.as_str(),
            self.options.as_ref().map_or(0, |options| options.priority),
            self.rerun_of.map(text),
            self.rejudge_of.map(text),
            options.as_deref(),
            json(&self.warnings),
            text(self.first.at),
            (self.ownership == Ownership::OneDaemon).then_some(daemon),
            self.left_out.as_ref().map(json),
            self.resume_of.map(text),
            self.to_carry,
            json(&Provenance { swittest_version, ..self.provenance.clone() }),
            waivers.as_deref(),
            self.is_partial,
            run_checksum(&labels, options.as_deref()),
            waivers_checksum(waivers.as_deref())
        );
        if transaction.execute(insert).await? == 0 {
            let first = self.run_with_same_key(transaction).await?;
            return first
                .ok_or_else(|| DatabaseError::data("the run of an idempotency key is gone"));
        }
        let labels = self
            .labels
            .iter()
            .map(|(name, value)| [format!("{name}={value}").into(), text(self.id).into()]);
        transaction
            .insert_rows(
                "INSERT INTO labels (label, run_id)",
                labels.collect(),
                " ON CONFLICT DO NOTHING",
            )
            .await?;
        Ok(self.id)
    }
}
