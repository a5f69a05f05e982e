//! `swittest probe`.

use clap::Args;

use crate::{
    cli::{
        device_args::{DaemonHostArgs, DeviceArgs},
        exit::{CommandResult, Exit},
        reader_args::ReaderArgs,
        signals::Signals,
    },
    device,
    model::{Interval, PoiId, Role},
    probe::{DEFAULT_MAX_PAUSE, Probe},
};

#[derive(Args)]
#[command(mut_group("reader", |group| group.required(true)))]
pub struct ProbeCommand {
    /// The ID of the terminal that reads the cards
    #[arg(long, value_name = "ID")]
    poi_id: PoiId,
    #[command(flatten)]
    reader: ReaderArgs,
    /// A payment is NON CONCLUSIVE if the probe did not run for longer than this, with the card in
    /// the reader
    #[arg(long, value_name = "TIME", default_value_t = DEFAULT_MAX_PAUSE)]
    max_pause: Interval,
    #[command(flatten)]
    daemon: DaemonHostArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

impl ProbeCommand {
    pub async fn execute(self) -> CommandResult {
        let mut signals = Signals::catch()?;
        let (target, _) = self.device.target(Role::Probe, self.daemon.host)?;
        let (reader, place) = self
            .reader
            .open()
            .await?
            .expect("one of the flags is required");
        tracing::info!(poi_id = %self.poi_id, "{place}");
        let probe = Probe::new(reader, self.max_pause.0);
        tokio::select! {
            () = device::stay_connected(probe, Role::Probe, &self.poi_id, &target, None) => {}
            _ = signals.next() => {}
        }
        Ok(Exit::Done)
    }
}
