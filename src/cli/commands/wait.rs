//! `swittest wait`.

use clap::Args;
use futures_util::TryFutureExt;

use crate::{
    cli::{
        client::DaemonArgs,
        exit::CommandResult,
        follow::{OnSignal, args::OutputArgs},
    },
    model::RunName,
};

#[derive(Args)]
pub struct WaitCommand {
    /// A run: its ID or the last 8 digits of that, a label as NAME=VALUE, or `last`
    run: RunName,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    daemon: DaemonArgs,
}

impl WaitCommand {
    pub async fn execute(self) -> CommandResult {
        let client = self.daemon.client()?;
        self.output
            .follow(&client, client.run(&self.run).err_into(), OnSignal::Leave)
            .await
    }
}
