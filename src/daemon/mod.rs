//! Builds the daemon's components from the settings, starts them, and stops them in order.

mod error;
mod log;
mod ports;
mod settings;
mod supervision;

use std::{
    env,
    net::SocketAddr,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::middleware::from_fn;
use gethostname::gethostname;
use sd_notify::NotifyState;
use tokio::{task::JoinSet, time::timeout};
use tokio_util::task::TaskTracker;

pub use error::StartError;
pub use log::{LogLevel, LogSettings};
pub use ports::{DevicePorts, FileBudget};
pub use settings::{SETTINGS_FILE, Settings, SettingsError};
use supervision::Supervision;

use crate::{
    api,
    api::Api,
    engine::Engine,
    lab::{Admission, Lab},
    net,
    net::{Listen, Port},
    runs::{Planner, Runs},
    store::{Location, Store, StoreSettings},
    suite::SuitesFolder,
    switcloud,
    switcloud::{
        Embedded, Switcloud,
        remote::{Remote, Server},
    },
    web,
    webhooks::Webhooks,
};

/// How long devices and HTTP clients have to finish once the runs have stopped.
const DISCONNECT_WAIT: Duration = Duration::from_secs(2);

pub struct Daemon {
    /// The addresses that were bound. A port of 0 in the settings is the real port here.
    pub listen: Listen,
    store: Store,
    lab: Arc<Lab>,
    runs: Arc<Runs>,
    listeners: JoinSet<()>,
    connections: TaskTracker,
}

impl Daemon {
    pub async fn start(settings: Settings) -> Result<Self, StartError> {
        let Settings { folder, limits, .. } = &settings;
        let auth = settings.auth.resolve(folder).map_err(SettingsError)?;
        let switcloud = settings
            .switcloud
            .clone()
            .resolve(folder)
            .map_err(SettingsError)?;
        let server = Server::new(&switcloud, settings.timeouts.reply.0).map_err(SettingsError)?;
        let admission = Admission::new(
            &settings.devices,
            settings.tls.device_ca_file.as_deref(),
            folder,
        )
        .map_err(SettingsError)?;
        let webhooks = Webhooks::new(settings.webhooks()?).map_err(SettingsError)?;
        let api_is_local = is_local(settings.listen.api);
        if auth.is_open() && !api_is_local {
            return Err(StartError::UnprotectedApi(settings.listen.api));
        }

        // The ports are opened before the store, so that a daemon that cannot listen leaves stored
        // runs untouched.
        let files = FileBudget::new();
        let api_port = ports::api_port(&settings, &files)?;
        let device_ports = DevicePorts::open(&settings, &files)?;
        let DevicePorts {
            http, poi, probe, ..
        } = &device_ports;
        let listen = Listen {
            api: api_port.address,
            device_http: http.address,
            poi: poi.address,
            probe: probe.address,
        };
        warn_of_risky_settings(listen, &api_port, &admission);

        let state = env::var_os("STATE_DIRECTORY").map_or_else(|| folder.clone(), PathBuf::from);
        let url = match settings.store.url.clone() {
            Location::Sqlite(file) => Location::Sqlite(state.join(file)),
            shared => shared,
        };
        let name = settings
            .store
            .daemon_name
            .clone()
            .unwrap_or_else(|| format!("{}:{}", gethostname().display(), listen.api.port()));
        let store = Store::open(
            &StoreSettings {
                url,
                ..settings.store.clone()
            },
            &name,
            webhooks.subscribers(),
        )
        .await?;
        let suites = SuitesFolder(settings.suites_folder());
        let lab = Lab::new(
            settings.timeouts,
            settings.devices.clone(),
            settings.pools.clone(),
            admission,
            limits.unidentified_connections.get(),
            store.is_shared().then_some(name),
        );

        let switcloud = Arc::new(Switcloud {
            remote: server.map(|server| {
                Arc::new(Remote {
                    server,
                    store: store.clone(),
                })
            }),
            trusts_any_device: switcloud.trust_any_device,
            embedded: Embedded::new(switcloud, http.address.port(), http.url_scheme()),
        });
        let engine = Engine {
            lab: lab.clone(),
            switcloud: switcloud.clone(),
            payments: settings.payments.clone(),
        };
        let planner = Planner {
            suites: suites.clone(),
            evidence: settings.evidence,
            api_is_local,
            switcloud_is_remote: switcloud.remote.is_some(),
            lab: lab.clone(),
        };
        let runs = Runs::start(store.clone(), engine, planner, limits.queued_runs.get()).await?;

        webhooks.start(&store, &lab);
        let closing = lab.closing.clone();
        let connections = TaskTracker::new();
        let api = Api {
            store: store.clone(),
            lab: lab.clone(),
            runs: runs.clone(),
            suites,
            auth,
            listen,
            log_marks: settings.payments.log_marks.clone(),
            followers: ports::semaphore(limits.followers.get()),
            started: Instant::now(),
            closing: closing.clone(),
        };
        let switcloud_routes = switcloud::router(switcloud.embedded.clone());
        let api_routes = api::router(api, web::routes()).layer(from_fn(web::pages_for_browsers));
        let mut listeners = device_ports.serve(&lab, switcloud_routes, &closing, &connections);
        listeners.spawn(net::serve_http(
            api_port,
            api_routes,
            closing,
            connections.clone(),
        ));
        let Listen {
            api,
            device_http,
            poi,
            probe,
        } = listen;
        tracing::info!(%api, %device_http, %poi, %probe, "ready");
        Ok(Self {
            listen,
            store,
            lab,
            runs,
            listeners,
            connections,
        })
    }

    /// Tells systemd that the daemon is ready, then keeps updating its status and watchdog. Never
    /// returns.
    pub async fn report_to_systemd(&mut self) {
        let supervision = Supervision {
            store: &self.store,
            lab: &self.lab,
        };
        supervision.report(&mut self.listeners).await;
    }

    /// Stops the runs first, since a payment in flight needs its devices and Switcloud, and the
    /// store last.
    pub async fn stop(self) {
        tracing::info!("stopping");
        let stop_micros = (self.lab.timeouts.stop.0 + 5 * DISCONNECT_WAIT)
            .as_micros()
            .try_into()
            .unwrap_or(u32::MAX);
        supervision::notify(&[
            NotifyState::Stopping,
            NotifyState::ExtendTimeoutUsec(stop_micros),
        ]);
        self.runs.stop().await;
        self.lab.closing.cancel();
        self.connections.close();
        if timeout(DISCONNECT_WAIT, self.connections.wait())
            .await
            .is_err()
        {
            tracing::warn!("stopping with HTTP requests still open");
        }
        self.store.close().await;
        tracing::info!("stopped");
    }
}

fn is_local(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

fn warn_of_risky_settings(listen: Listen, api_port: &Port, admission: &Admission) {
    if is_local(listen.device_http) && !is_local(listen.poi) {
        tracing::warn!(
            "POIs on the network cannot reach the embedded Switcloud: listen.device_http is \
             loopback"
        );
    }
    if !is_local(listen.api) && !api_port.is_encrypted() {
        tracing::warn!("tokens cross the network in the clear: listen.api has no TLS");
    }
    let device_addresses = [listen.device_http, listen.poi, listen.probe];
    if admission.is_open_to_all() && !device_addresses.into_iter().all(is_local) {
        tracing::warn!(
            "any device on the network may connect; devices.allow and devices.secret limit that"
        );
    }
}
