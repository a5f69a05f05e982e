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
    secrets: SecretsArgs,
    #[command(flatten)]
    daemon: DaemonArgs,
}

#[derive(Args)]
pub struct SecretsArgs {
    /// Include the PINs and keys of your own cards, without which their tests cannot run; this
    /// needs the role `full`
    #[arg(long)]
    with_secrets: bool,
}

impl SecretsArgs {
    pub fn query(&self) -> [(&'static str, Option<String>); 1] {
        [("with_secrets", self.with_secrets.then(|| true.to_string()))]
    }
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
        download::save(&self.file, client.export(run.id, &self.secrets.query())).await
    }
}
