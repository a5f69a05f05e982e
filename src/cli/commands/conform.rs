//! `swittest conform`.

use std::sync::Arc;

use clap::Args;
use console::style;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::init;
use crate::{
    card,
    cli::{
        exit::{CommandResult, Exit},
        flags::ListenArgs,
        reader_args::ReaderArgs,
        render::output::{note, print},
    },
    conform::{CardPayment, ConformSetup, DeviceUnderTest, FirstDeviceHandler, RULES, RuleResult},
    daemon::{DevicePorts, FileBudget},
    emv::{Hex, Interface},
    engine,
    lab::NewConnection,
    model::{Interval, TestPayment},
    probe::{DEFAULT_MAX_PAUSE, Probe, Reader},
    switcloud,
    switcloud::Embedded,
    text::printable,
};

#[derive(Args)]
#[command(
    after_help = "It listens on the device ports of the settings, so stop the daemon first. A POI \
        is asked for one payment of 1.00 EUR and, with a software card, for one of 150.00 EUR. Exits 0 if every rule is kept."
)]
pub struct ConformCommand {
    /// How long the device has for each answer [default: 5s, and 30s for the payment]
    #[arg(long, value_name = "TIME")]
    patience: Option<Interval>,
    /// The card for the payment, if the POI takes its cards from swittest
    #[arg(long, value_name = "DATA")]
    card: Option<String>,
    #[command(flatten)]
    reader: ReaderArgs,
    /// The software card for a second payment, which goes online: contact or contactless
    #[arg(long, default_value = "contact", requires = "reader")]
    interface: Interface,
    #[command(flatten)]
    listening: ListenArgs,
}

impl ConformCommand {
    pub async fn execute(self) -> CommandResult {
        let settings = self.listening.settings()?;
        let ports = DevicePorts::open(&settings, &FileBudget::new())?;
        let DevicePorts {
            http, poi, probe, ..
        } = &ports;
        note(format_args!(
            "Connect one device: poi={} probe={} device_http={}",
            poi.address, probe.address, http.address
        ));
        let mut card_payment = None;
        if let Some((reader, place)) = self.reader.open().await? {
            note(format_args!("For the payments, {place}"));
            card_payment = Some(online_payment(reader, self.interface));
        }
        let backend = settings
            .switcloud
            .clone()
            .resolve(&settings.folder)
            .map_err(|cause| Exit::Usage.because(cause))?;
        let switcloud = Embedded::new(backend, http.address.port(), http.url_scheme());
        let (handler, first) = FirstDeviceHandler::new();
        let _listeners = ports.serve(
            &handler,
            switcloud::router(switcloud.clone()),
            &CancellationToken::new(),
            &TaskTracker::new(),
        );

        let wait = settings.timeouts.bench;
        let arrival = first.within(wait.0).await;
        let NewConnection {
            link, peer, role, ..
        } = arrival.ok_or_else(|| {
            Exit::Inconclusive.because(format!("no device connected within {wait}"))
        })?;
        print(format_args!(
            "A device on {} from {}\n",
            link.transport(),
            peer.remote
        ));
        let setup = ConformSetup {
            switcloud,
            reached_at: peer.local,
            reply_timeout: self.patience.unwrap_or(Interval::seconds(5)),
            payment_timeout: self.patience.unwrap_or(Interval::seconds(30)),
            config: Arc::new(init::example_config()),
            transaction_data: sale_of("1.00"),
            card_payment,
            card: self.card,
        };
        Ok(check_rules(DeviceUnderTest::new(link, role, setup)).await)
    }
}

fn online_payment(reader: Reader, interface: Interface) -> CardPayment {
    let name = match interface {
        Interface::Contact => "contact-dda@1",
        Interface::Contactless => "contactless-k2@2",
    };
    CardPayment {
        probe: Probe::new(reader, DEFAULT_MAX_PAUSE.0),
        card: card::shipped(name)
            .expect("no shipped card is removed")
            .clone(),
        config: init::suite_config(interface),
        transaction_data: sale_of("150.00"),
    }
}

fn sale_of(amount: &str) -> Hex {
    let payment = TestPayment {
        amount: amount.parse().ok(),
        ..TestPayment::default()
    };
    engine::transaction_data(&payment, None, jiff::ZonedDateTime::now().datetime())
}

async fn check_rules(mut device: DeviceUnderTest) -> Exit {
    let mut exit = Exit::Done;
    for &rule in RULES {
        let (word, seen) = match device.check(rule).await {
            RuleResult::Passed(seen) => (style("PASS").green(), seen),
            RuleResult::NotApplicable(why) => (style("N/A ").dim(), why.to_owned()),
            RuleResult::NotTried => (
                style("----").yellow(),
                "not tried: the device had stopped answering".to_owned(),
            ),
            RuleResult::Failed(seen) => {
                exit = Exit::Fail;
                (style("FAIL").red().bold(), seen)
            }
        };
        print(format_args!("{word}  {rule:44}  {}", printable(&seen)));
    }
    exit
}
