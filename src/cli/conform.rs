//! `swittest conform`.

use clap::Args;
use console::style;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    exit::{Exit, Outcome},
    output::{note, say},
    serve::Listening,
};
use crate::{
    conform::{Examinee, Finding, RULES, Reception},
    daemon::DevicePorts,
    lab::Arrival,
    model::Interval,
    sim::DEFAULT_ID,
    switcloud::{self, Embedded},
    text::printable,
};

#[derive(Args)]
#[command(
    after_help = "It listens on the device ports of the settings, so stop the daemon first. Exits 0 if every rule is kept."
)]
pub struct Conform {
    /// How long the device has for each answer
    #[arg(long, value_name = "TIME", default_value = "5s")]
    patience: Interval,
    #[command(flatten)]
    listening: Listening,
}

impl Conform {
    pub async fn execute(self) -> Outcome {
        let settings = self.listening.settings()?;
        let ports = DevicePorts::open(&settings)?;
        let DevicePorts { http, poi, probe, .. } = &ports;
        note(format_args!(
            "Connect one device: poi={} probe={} device_http={}",
            poi.address, probe.address, http.address
        ));
        let backend = settings
            .switcloud
            .clone()
            .resolve(&settings.folder)
            .map_err(|cause| Exit::Usage.because(cause))?;
        let switcloud = Embedded::new(backend, http.address.port(), http.is_encrypted());
        let (reception, first) = Reception::new();
        let _listeners = ports.serve(
            &reception,
            switcloud::router(switcloud.clone()),
            &CancellationToken::new(),
            &TaskTracker::new(),
        );

        let wait = settings.timeouts.bench;
        let arrival = first.within(wait.0).await;
        let Arrival { link, peer, role, .. } = arrival
            .ok_or_else(|| Exit::Inconclusive.because(format!("no device connected within {wait}")))?;
        say(format_args!("A device on {} from {}\n", link.transport(), peer.remote));
        let account = switcloud.open_account(DEFAULT_ID.parse().expect("a UUID is a POI ID"));
        let mut device = Examinee::new(link, role, account.credentials(peer.local, false), self.patience);
        let mut exit = Exit::Done;
        for &rule in RULES {
            let (word, seen) = match device.examine(rule).await {
                Finding::Kept(seen) => (style("PASS").green(), seen),
                Finding::Moot(why) => (style("N/A ").dim(), why.to_owned()),
                Finding::Untried => {
                    (style("----").yellow(), "not tried: the device had stopped answering".to_owned())
                }
                Finding::Broken(seen) => {
                    exit = Exit::Fail;
                    (style("FAIL").red().bold(), seen)
                }
            };
            say(format_args!("{word}  {rule:44}  {}", printable(&seen)));
        }
        Ok(exit)
    }
}
