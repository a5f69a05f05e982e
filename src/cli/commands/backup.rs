//! `swittest backup`.

use std::path::PathBuf;

use clap::Args;

use crate::cli::{client::DaemonArgs, download, exit::CommandResult};

#[derive(Args)]
pub struct BackupCommand {
    /// Where to write the copy; an existing file is replaced only once the copy is complete
    file: PathBuf,
    #[command(flatten)]
    daemon: DaemonArgs,
}

impl BackupCommand {
    pub async fn execute(self) -> CommandResult {
        download::save(&self.file, self.daemon.client()?.backup()).await
    }
}
