//! `swittest cancel`, `continue`, `quarantine` and `release`.

use clap::Args;

use super::{
    client::{Connect, WhichRun},
    exit::{Exit, Outcome},
    output::{say, say_json},
};
use crate::model::{BenchInfo, PoiId, Run};

#[derive(Args)]
pub struct OneRun {
    /// A run's ID, or `last`
    run: WhichRun,
    /// Print the run as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connect: Connect,
}

impl OneRun {
    pub async fn cancel(self) -> Outcome {
        let client = self.connect.client()?;
        let before = client.run(self.run).await?;
        let run = client.cancel(before.id).await?;
        match before.state {
            _ if self.json => say_json(&run),
            state if state.has_ended() => {
                say(format_args!("Run {} had already ended: it is {state}", run.id))
            }
            _ => say(format_args!("Run {} starts no further payment", run.id)),
        }
        Ok(Exit::Done)
    }

    pub async fn resume(self) -> Outcome {
        let client = self.connect.client()?;
        let run: Run =
            client.post(&["runs", &client.run(self.run).await?.id.to_string(), "continue"], &[]).await?;
        if self.json {
            say_json(&run)
        } else {
            say(format_args!("Run {} goes on", run.id))
        }
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct OneBench {
    #[arg(value_name = "POI_ID")]
    poi: PoiId,
    /// Print the bench as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connect: Connect,
}

impl OneBench {
    pub async fn post(self, action: &str, reason: Option<String>) -> Outcome {
        let bench: BenchInfo = self
            .connect
            .client()?
            .post(&["benches", self.poi.as_str(), action], &[("reason", reason)])
            .await?;
        if self.json {
            say_json(&bench)
        } else {
            say(format_args!("Bench {} is {}", bench.poi_id, bench.state))
        }
        Ok(Exit::Done)
    }
}
