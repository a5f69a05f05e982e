//! What the daemons can do for a run that they share, so that none ends it for lack of benches while another has one.

use crate::{
    model::RunId,
    store::{
        Result, Store,
        follow::Topic,
        sql::{sql, text},
    },
};

/// The best that some benches hold out to a run.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Prospect {
    #[default]
    NoneInService,
    /// They serve other runs first.
    Later,
    /// One has a test of the run, or would take one at once.
    AtHand,
}

impl Store {
    pub async fn attend(&self, run: RunId, prospect: Prospect) -> Result<()> {
        let change = match prospect {
            Prospect::NoneInService => {
                sql!("DELETE FROM attendance WHERE run_id = $1 AND daemon = $2", text(run), self.fence())
            }
            _ => sql!(
                "INSERT INTO attendance (run_id, daemon, is_at_hand) VALUES ($1, $2, $3)
                ON CONFLICT (run_id, daemon) DO UPDATE SET is_at_hand = excluded.is_at_hand",
                text(run),
                self.fence(),
                prospect == Prospect::AtHand
            ),
        };
        self.change(change, Some(Topic::Stirrings(run))).await.map(drop)
    }

    pub async fn prospect_elsewhere(&self, run: RunId) -> Result<Prospect> {
        let query = sql!(
            "SELECT is_at_hand FROM attendance JOIN live_daemons ON daemon = fence WHERE run_id = $1 AND daemon <> $2",
            text(run),
            self.fence()
        );
        let prospects = self
            .read(query, |row| Ok(if row.get("is_at_hand")? { Prospect::AtHand } else { Prospect::Later }));
        Ok(prospects.await?.into_iter().max().unwrap_or_default())
    }
}
