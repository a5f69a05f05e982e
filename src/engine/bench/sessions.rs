//! The benches that a run holds.

use std::{collections::BTreeMap, sync::Arc};

use tokio::sync::Mutex;

use super::session::BenchSession;
use crate::{
    engine::run::context::RunContext,
    lab::Bench,
    model::{AttemptId, PoiId, Reason},
    store::{AttemptProgress, RunJournal},
};

/// A script's threads lock each session in turn.
pub struct BenchSessions {
    pub context: Arc<RunContext>,
    sessions: BTreeMap<PoiId, Mutex<BenchSession>>,
}

impl BenchSessions {
    pub fn new(context: Arc<RunContext>) -> Self {
        Self {
            context,
            sessions: BTreeMap::new(),
        }
    }

    /// Returns the session of a bench that the run has leased. The first time, this waits for its
    /// devices.
    pub async fn open(
        &mut self,
        bench: &Arc<Bench>,
        journal: &RunJournal,
    ) -> Result<&mut BenchSession, Reason> {
        if !self.sessions.contains_key(&bench.id) {
            let session = BenchSession::start(self.context.clone(), bench.clone(), journal).await?;
            self.sessions.insert(bench.id.clone(), Mutex::new(session));
        }
        Ok(self
            .get_mut(&bench.id)
            .expect("it was there, or has just been added"))
    }

    pub fn get_mut(&mut self, id: &PoiId) -> Option<&mut BenchSession> {
        self.sessions.get_mut(id).map(Mutex::get_mut)
    }

    pub fn get(&self, id: &PoiId) -> Option<&Mutex<BenchSession>> {
        self.sessions.get(id)
    }

    /// How far the latest attempt has come.
    pub fn progress(&mut self, attempt: AttemptId) -> AttemptProgress {
        let has_paid = self
            .sessions
            .values_mut()
            .any(|session| session.get_mut().last_paid == Some(attempt));
        if has_paid {
            AttemptProgress::PaymentSent
        } else {
            AttemptProgress::NothingSent
        }
    }
}
