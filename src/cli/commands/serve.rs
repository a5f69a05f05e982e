//! `swittest serve`.

use clap::Args;

use crate::{
    cli::{
        exit::{CommandResult, Exit},
        flags::ListenArgs,
        signals::Signals,
    },
    daemon::Daemon,
};

#[derive(Args)]
pub struct ServeCommand {
    #[command(flatten)]
    listening: ListenArgs,
}

impl ServeCommand {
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
            () = signals.next() => tracing::warn!(
                "stopping at once; the next start marks unfinished runs interrupted"
            ),
        }
        Ok(Exit::Done)
    }
}
