//! `swittest cancel`, `continue`, `quarantine` and `release`.

use clap::Args;

use crate::{
    cli::{
        client::DaemonArgs,
        exit::{CommandResult, Exit},
        render::output::{print, print_json},
    },
    model::{BenchInfo, PoiId, Run, RunName},
};

#[derive(Args)]
pub struct RunIdArgs {
    /// A run: its ID or the last 8 digits of that, a label as NAME=VALUE, or `last`
    run: RunName,
    /// Print the run as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    daemon: DaemonArgs,
}

impl RunIdArgs {
    pub async fn cancel(self) -> CommandResult {
        let client = self.daemon.client()?;
        let before = client.run(&self.run).await?;
        let run = client.cancel(before.id).await?;
        if self.json {
            print_json(&run);
        } else if before.state.has_ended() {
            print(format_args!(
                "Run {} had already ended: it is {}",
                run.id, before.state
            ));
        } else {
            print(format_args!("Run {} starts no further payment", run.id));
        }
        Ok(Exit::Done)
    }

    pub async fn release_payment(self) -> CommandResult {
        let client = self.daemon.client()?;
        let id = client.run(&self.run).await?.id.to_string();
        let run: Run = client.post(&["runs", &id, "continue"], &[]).await?;
        if self.json {
            print_json(&run)
        } else {
            print(format_args!("Run {} goes on", run.id))
        }
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct BenchIdArgs {
    #[arg(value_name = "POI_ID")]
    poi: PoiId,
    /// Print the bench as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    daemon: DaemonArgs,
}

impl BenchIdArgs {
    pub async fn post(self, action: &str, reason: Option<String>) -> CommandResult {
        let client = self.daemon.client()?;
        let path = ["benches", self.poi.as_str(), action];
        let bench: BenchInfo = client.post(&path, &[("reason", reason)]).await?;
        if self.json {
            print_json(&bench)
        } else {
            print(format_args!("Bench {} is {}", bench.poi_id, bench.state))
        }
        Ok(Exit::Done)
    }
}
