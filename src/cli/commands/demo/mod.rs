//! `swittest demo`: a daemon, a simulated bench and a client, in one process and over real sockets.

mod terminal;

use std::{
    ffi::OsString,
    net::{Ipv4Addr, SocketAddr},
    path::Path,
};

use clap::{Args, value_parser};
use tokio_util::task::AbortOnDropHandle;

use super::{
    init,
    init::{CardSuite, EXAMPLE},
};
use crate::{
    cli::{
        client::Client,
        exit::{CommandError, CommandResult, Exit},
        flags::SettingsArgs,
        follow,
        follow::{OnSignal, Verbosity},
        render::{
            evidence,
            output::print,
            summary::{TestTotals, print_summary},
        },
        signals::Signals,
    },
    daemon::{Daemon, LogLevel, LogSettings, Settings},
    device::{Ports, Target, http_client},
    lab::{Pool, Pools},
    model::{PoiId, RunRequest},
    net::{Listen, tls, tls::Trust},
    protocol::ByteOrder,
    sim,
    sim::Behaviour,
    store::{Location, StoreSettings},
};

const POOL: &str = "demo";

#[derive(Args)]
pub struct DemoCommand {
    /// Keep the daemon and the bench running afterwards, on the ports of the settings
    #[arg(long)]
    stay: bool,
    #[command(flatten)]
    settings: SettingsArgs,
    /// The suite to run on COMMAND [default: card-example]
    #[arg(long, value_enum, ignore_case = true, requires = "terminal")]
    suite: Option<CardSuite>,
    /// The terminal's capabilities; tests that do not fit them are NOT RUN
    #[arg(
        long,
        value_name = "NAMES",
        value_delimiter = ',',
        num_args = 1,
        requires = "terminal"
    )]
    ics: Option<Vec<String>>,
    /// How many copies of COMMAND to spread the tests over, as a pool
    #[arg(
        long,
        value_name = "N",
        default_value_t = 1,
        value_parser = value_parser!(u8).range(1..=64),
        requires = "terminal"
    )]
    benches: u8,
    /// Run card tests on this terminal instead; it is given POI_ID, POI_DAEMON and POI_CARD in its
    /// environment
    #[arg(last = true, value_name = "COMMAND")]
    terminal: Vec<OsString>,
}

impl DemoCommand {
    pub async fn execute(self) -> CommandResult {
        let ports = self.ports()?;
        let mut signals = Signals::catch()?;
        let folder = tempfile::tempdir().map_err(|cause| {
            Exit::Usage.because(format!("cannot make a temporary folder: {cause}"))
        })?;
        init::write_starter(folder.path(), self.card_suite())?;
        LogSettings {
            level: LogLevel::Warn,
            ..LogSettings::default()
        }
        .start_logging();
        let daemon = Daemon::start(self.daemon_settings(ports, folder.path())).await?;
        let outcome = self.run_example(daemon.listen, &mut signals).await;
        daemon.stop().await;
        outcome
    }

    /// Port 0 lets the system choose a free one.
    fn ports(&self) -> Result<[u16; 4], CommandError> {
        if !self.stay {
            return Ok([0; 4]);
        }
        let listen = self.settings.load()?.listen;
        let addresses = [listen.api, listen.device_http, listen.poi, listen.probe];
        Ok(addresses.map(|address| address.port()))
    }

    fn daemon_settings(&self, ports: [u16; 4], folder: &Path) -> Settings {
        let mut pools = Pools::new();
        if self.benches > 1 {
            let pool = Pool {
                poi_ids: self.poi_ids().into_iter().collect(),
                ..Pool::default()
            };
            pools.insert(POOL.to_owned(), pool);
        }
        Settings {
            listen: Listen::on_loopback(ports),
            store: StoreSettings {
                url: Location::Sqlite(folder.join("swittest.db")),
                ..StoreSettings::default()
            },
            pools,
            folder: folder.into(),
            ..Settings::default()
        }
    }

    fn card_suite(&self) -> Option<CardSuite> {
        (!self.terminal.is_empty()).then(|| self.suite.unwrap_or_default())
    }

    fn poi_ids(&self) -> Vec<PoiId> {
        let id = |number| {
            if self.benches == 1 {
                sim::DEFAULT_ID.to_owned()
            } else {
                format!("bench-{number}")
            }
        };
        (1..=self.benches)
            .map(|number| id(number).parse().expect("these are printable"))
            .collect()
    }

    async fn run_example(&self, listen: Listen, signals: &mut Signals) -> CommandResult {
        let ids = self.poi_ids();
        let ports = Ports::Framed {
            poi: listen.poi.port(),
            probe: listen.probe.port(),
            byte_order: ByteOrder::default(),
        };
        let target = Target {
            host: Ipv4Addr::LOCALHOST.to_string(),
            ports,
            tls: None,
            secret: None,
        };
        let unusable = |cause| Exit::Usage.because(cause);
        let url = format!("http://{}", listen.api);
        let client = Client::new(
            url.parse().expect("a socket address makes a URL"),
            None,
            Trust::Nobody,
        )
        .map_err(unusable)?;
        let (_simulated, _terminals) = if self.terminal.is_empty() {
            let bench = start_simulator(ids[0].clone(), target)?;
            print("A daemon runs the example suite on a simulated terminal and probe, over TCP.\n");
            (Some(bench), None)
        } else {
            let starting = terminal::start_benches(&self.terminal, &ids, &target, &client);
            let benches = tokio::select! {
                started = starting => started?,
                _ = signals.next() => return Ok(Exit::Inconclusive),
            };
            print("A daemon runs tests on your terminal, and a probe plays their cards.\n");
            (None, Some(benches))
        };
        let suite = self
            .card_suite()
            .map_or(EXAMPLE.to_owned(), CardSuite::name);
        let request = RunRequest {
            suite: Some(suite),
            probe: Some(true),
            ics: self.ics.clone(),
            poi_id: (self.benches == 1).then(|| ids[0].clone()),
            pool: (self.benches > 1).then(|| POOL.to_owned()),
            ..RunRequest::default()
        };
        let run = client.submit(&request).await?;
        let mut totals = TestTotals::default();
        let run = follow::to_end(
            &client,
            run,
            Verbosity::Verdicts,
            signals,
            OnSignal::Cancel,
            |test| totals.add(test),
        )
        .await?;
        if self.card_suite() == Some(CardSuite::CardExample) {
            let result = client.test(run.id, 0).await?.result;
            print(format_args!(
                "\nThis is what was kept of the first test, `{}`.\n",
                result.name
            ));
            for payment in &result.payments {
                evidence::print_payment(payment);
            }
        }
        print_summary(&run, &[], &totals);
        if self.stay {
            print_what_to_try(listen.api, &url);
            signals.next().await;
        } else {
            print(
                "\nNext: `swittest demo --stay` to look around, or `swittest init DIR` to write \
                 tests of your own.",
            );
        }
        follow::exit_of(&run)
    }
}

fn start_simulator(id: PoiId, target: Target) -> Result<AbortOnDropHandle<()>, CommandError> {
    let tls = tls::client(Trust::Nobody, None).map_err(|cause| Exit::Usage.because(cause))?;
    let behaviour = Behaviour {
        has_probe: true,
        ..Behaviour::default()
    };
    let bench = sim::bench(id, target, behaviour, http_client(tls));
    Ok(AbortOnDropHandle::new(tokio::spawn(bench)))
}

fn print_what_to_try(api: SocketAddr, url: &str) {
    print(
        "\nThe daemon and the bench stay until Ctrl-C, and then nothing is kept. In another \
         terminal, try:\n",
    );
    if api != Listen::default().api {
        print(format_args!("  export SWITTEST_URL={url}"));
    }
    print(format_args!(
        "  swittest benches
  swittest show last 1
  swittest pay --amount 120.00 --card 4F07A0000000041010 --emv-config shop
  swittest run {EXAMPLE} '*limit*'
  curl {url}/api/v1/runs

The dashboard is at {url}/ and the API's routes are at {url}/docs"
    ));
}
