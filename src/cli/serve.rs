//! `swittest serve`.

use std::path::PathBuf;

use clap::Args;

use super::{
    exit::{CommandError, CommandResult, Exit},
    signals::Signals,
};
use crate::daemon::{Daemon, Settings};

#[derive(Args)]
pub struct SettingsFile {
    /// The settings [default: swittest.toml in the working folder, if it is there]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl SettingsFile {
    pub fn load(&self) -> Result<Settings, CommandError> {
        Ok(Settings::load(self.config.as_deref())?)
    }
}

#[derive(Args)]
pub struct ListenArgs {
    #[command(flatten)]
    file: SettingsFile,
    /// Open the three device listeners, not the API, to the network
    #[arg(long)]
    lan: bool,
}

impl ListenArgs {
    pub fn settings(&self) -> Result<Settings, CommandError> {
        let mut settings = self.file.load()?;
        if self.lan {
            settings.listen.open_to_lan();
        }
        Ok(settings)
    }
}

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    listening: ListenArgs,
}

impl Serve {
    pub async fn execute(self) -> CommandResult {
        let settings = self.listening.settings()?;
        settings.log.start_logging();
        let mut signals = Signals::catch()?;
        let mut daemon = Daemon::start(settings).await?;
        tokio::select! {
            () = signals.next() => {}
            () = daemon.report_to_systemd() => {}
        }
        tokio::select! {
            () = daemon.stop() => {}
            () = signals.next() => tracing::warn!("stopping at once; the next start marks unfinished runs interrupted"),
        }
        Ok(Exit::Done)
    }
}
