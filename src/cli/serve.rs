//! `swittest serve`.

use std::path::PathBuf;

use clap::Args;

use super::{
    exit::{Exit, Failure, Outcome},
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
    pub fn load(&self) -> Result<Settings, Failure> {
        Ok(Settings::load(self.config.as_deref())?)
    }
}

#[derive(Args)]
pub struct Serve {
    #[command(flatten)]
    settings: SettingsFile,
    /// Open the three device listeners, not the API, to the network
    #[arg(long)]
    lan: bool,
}

impl Serve {
    pub async fn execute(self) -> Outcome {
        let mut settings = self.settings.load()?;
        if self.lan {
            settings.listen.open_to_lan();
        }
        settings.log.level.start_logging();
        let mut signals = Signals::catch()?;
        let daemon = Daemon::start(settings).await?;
        signals.next().await;
        tokio::select! {
            () = daemon.stop() => {}
            () = signals.next() => tracing::warn!("stopping at once; the next start marks unfinished runs interrupted"),
        }
        Ok(Exit::Done)
    }
}
