//! What the daemons can do for a run that they share, so that none ends it for lack of benches
//! while another has one.

use crate::{
    model::RunId,
    store::{
        Result, Store,
        backend::sql::{sql, text},
        topics::Topic,
    },
};

/// How soon the best of some benches can serve a run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Availability {
    #[default]
    NoneInService,
    /// The benches serve other runs first.
    Later,
    /// A bench has a test of the run, or would take one at once.
    Ready,
}

impl Store {
    pub async fn publish_availability(&self, run: RunId, availability: Availability) -> Result<()> {
        let change = match availability {
            Availability::NoneInService => {
                sql!(
                    "DELETE FROM attendance WHERE run_id = $1 AND daemon = $2",
                    text(run),
                    self.fence()
                )
            }
            _ => sql!(
                "INSERT INTO attendance (run_id, daemon, is_at_hand) VALUES ($1, $2, $3)
                ON CONFLICT (run_id, daemon) DO UPDATE SET is_at_hand = excluded.is_at_hand",
                text(run),
                self.fence(),
                availability == Availability::Ready
            ),
        };
        self.change(change, Some(Topic::Control(run)))
            .await
            .map(drop)
    }

    pub async fn availability_elsewhere(&self, run: RunId) -> Result<Availability> {
        let query = sql!(
            "SELECT is_at_hand FROM attendance JOIN live_daemons ON daemon = fence WHERE run_id = $1 AND daemon <> $2",
            text(run),
            self.fence()
        );
        let availabilities = self.read(query, |row| {
            Ok(if row.get("is_at_hand")? {
                Availability::Ready
            } else {
                Availability::Later
            })
        });
        Ok(availabilities.await?.into_iter().max().unwrap_or_default())
    }
}
