//! `swittest sim`.

use std::{num::NonZeroU32, time::Duration};

use clap::{Args, value_parser};
use tokio::task::JoinSet;
use uuid::Uuid;

use crate::{
    cli::{
        device_args::{DaemonHostArgs, DeviceArgs},
        exit::{CommandError, CommandResult, Exit},
        signals::Signals,
    },
    device::http_client,
    model::{Interval, PoiId, Role},
    sim::{self, Behaviour, Fault, FaultSchedule},
    text::plural,
};

#[derive(Args)]
#[command(
    after_help = "The simulator is not an EMV kernel. It selects an application by the card's AID \
        (tag 4F), and compares the amount with that application's limits DF8123, DF8124 and \
        DF8126."
)]
pub struct SimCommand {
    /// The first bench's ID; the others count up from it
    #[arg(long, value_name = "ID", default_value = sim::DEFAULT_ID)]
    poi_id: PoiId,
    /// Give each POI a probe; the POI then gets its cards only from the probe
    #[arg(long)]
    probe: bool,
    /// How many benches
    #[arg(
        long,
        value_name = "N",
        default_value_t = 1,
        value_parser = value_parser!(u32).range(1..=100_000)
    )]
    count: u32,
    /// Inject a fault: hang, disconnect, alert, error, late or wrong; several, separated by commas,
    /// take turns
    #[arg(long, value_name = "KIND", value_delimiter = ',')]
    fault: Vec<Fault>,
    /// Inject a fault only into the first payment and every Nth after it
    #[arg(long, value_name = "N", default_value = "1", requires = "fault")]
    fault_every: NonZeroU32,
    /// Inject the faults at random instead, into one payment in N; the same seed repeats the same
    /// choice
    #[arg(long, requires = "fault")]
    seed: Option<u64>,
    /// How long each payment takes, such as 500ms
    #[arg(long, value_name = "TIME")]
    delay: Option<Interval>,
    #[command(flatten)]
    daemon: DaemonHostArgs,
    #[command(flatten)]
    device: DeviceArgs,
}

impl SimCommand {
    pub async fn execute(self) -> CommandResult {
        let (target, tls) = self.device.target(Role::Poi, self.daemon.host)?;
        let delay = self.delay.map_or(Duration::ZERO, |delay| delay.0);
        rlimit::increase_nofile_limit(u64::MAX).ok();

        let mut signals = Signals::catch()?;
        let mut benches = JoinSet::new();
        let http = http_client(tls);
        for index in 0..self.count {
            let faults = FaultSchedule::new(
                self.fault.clone(),
                self.fault_every,
                self.seed.map(|seed| seed.wrapping_add(index.into())),
            );
            let behaviour = Behaviour {
                has_probe: self.probe,
                delay,
                faults,
            };
            let id = nth_id(&self.poi_id, index)?;
            benches.spawn(sim::bench(id, target.clone(), behaviour, http.clone()));
        }
        let pois = plural(benches.len(), "POI");
        tracing::info!(first = %self.poi_id, "simulating {pois}; this is not an EMV kernel");
        signals.next().await;
        Ok(Exit::Done)
    }
}

fn nth_id(first: &PoiId, index: u32) -> Result<PoiId, CommandError> {
    if index == 0 {
        return Ok(first.clone());
    }
    let id = match Uuid::try_parse(first.as_str()) {
        Ok(uuid) => Uuid::from_u128(uuid.as_u128().wrapping_add(index.into())).to_string(),
        Err(_) => format!("{first}-{}", index + 1),
    };
    id.parse().map_err(|cause| Exit::Usage.because(cause))
}
