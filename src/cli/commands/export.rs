//! `swittest export`.

use std::path::PathBuf;

use clap::Args;

use crate::{
    cli::{client::DaemonArgs, download, exit::CommandResult, render::output::warn},
    model::RunName,
};

#[derive(Args)]
pub struct ExportCommand {
    /// A run: its ID or the last 8 digits of that, a label as NAME=VALUE, or `last`
    run: RunName,
    /// Where to write the archive; an existing file is replaced only once the archive is complete
    #[arg(value_name = "FILE.zip")]
    file: PathBuf,
    #[command(flatten)]
    daemon: DaemonArgs,
}

impl ExportCommand {
    pub async fn execute(self) -> CommandResult {
        let client = self.daemon.client()?;
        let run = client.run(&self.run).await?;
        if !run.state.has_ended() {
            warn(&format!(
                "run {} is still {}, so the archive has only its results so far",
                run.id, run.state
            ));
        }
        download::save(&self.file, client.export(run.id)).await
    }
}
