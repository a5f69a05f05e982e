//! `swittest backup`.

use std::{
    io,
    io::Write,
    path::{Path, PathBuf},
    pin::pin,
};

use clap::Args;
use futures_util::TryStreamExt;
use indicatif::HumanBytes;
use tempfile::NamedTempFile;

use crate::cli::{
    client::DaemonArgs,
    exit::{CommandResult, Exit},
    render::output::print,
};

#[derive(Args)]
pub struct BackupCommand {
    /// Where to write the copy; an existing file is replaced only once the copy is complete
    file: PathBuf,
    #[command(flatten)]
    daemon: DaemonArgs,
}

impl BackupCommand {
    pub async fn execute(self) -> CommandResult {
        let failed =
            |cause: io::Error| Exit::Usage.because(format!("cannot write {}: {cause}", self.file.display()));
        let mut copy = NamedTempFile::new_in(self.file.parent().unwrap_or(Path::new(""))).map_err(failed)?;
        if self.file.with_added_extension("lock").exists() {
            return Err(failed(io::Error::other("it is a daemon's own store")));
        }
        let client = self.daemon.client()?;
        let (mut pieces, mut size) = (pin!(client.backup().await?), 0);
        while let Some(piece) = pieces.try_next().await? {
            copy.write_all(&piece).map_err(failed)?;
            size += piece.len() as u64;
        }
        copy.as_file().sync_all().map_err(failed)?;
        copy.persist(&self.file).map_err(|error| failed(error.error))?;
        print(format_args!("Wrote {} to {}", HumanBytes(size), self.file.display()));
        Ok(Exit::Done)
    }
}
