//! Wires the rooms together, starts them, and stops them in order.

mod log;
mod settings;

use std::{
    io,
    net::SocketAddr,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{middleware, serve::ListenerExt};
use tokio::{net::TcpListener, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

pub use log::LogLevel;
pub use settings::{FILE_NAME, Listen, Settings, SettingsError};

use crate::{
    api::{self, Api},
    engine::Engine,
    lab::{DeviceListener, Lab, Peer, take_websockets},
    model::Role,
    runs::{Planner, Runs},
    store::{OpenError, Store, StoreError, StoreSettings},
    suite::SuitesFolder,
    switcloud::{self, Switcloud},
};

/// How long HTTP clients have to finish once the runs have stopped.
const HANG_UP_WAIT: Duration = Duration::from_secs(2);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error(
        "listen.api is {0}, which others can reach, and auth.tokens is empty; add a token, or listen on 127.0.0.1"
    )]
    OpenApi(SocketAddr),
    #[error("cannot listen on {address}: {cause}; stop what uses it, or change listen.{key}")]
    Listen { key: &'static str, address: SocketAddr, cause: io::Error },
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

pub struct Daemon {
    /// The addresses as they were bound: a port of 0 has become a real one.
    pub listen: Listen,
    store: Store,
    lab: Arc<Lab>,
    runs: Arc<Runs>,
    closing: CancellationToken,
    listeners: TaskTracker,
}

impl Daemon {
    pub async fn start(settings: Settings) -> Result<Self, StartError> {
        let Settings { mut listen, folder, .. } = settings;
        let tokens = settings.auth.resolve(&folder).map_err(SettingsError)?;
        let switcloud = settings.switcloud.resolve(&folder).map_err(SettingsError)?;
        let api_is_local = is_local(listen.api);
        if tokens.is_empty() && !api_is_local {
            return Err(StartError::OpenApi(listen.api));
        }
        if is_local(listen.device_http) && !is_local(listen.poi) {
            tracing::warn!(
                "POIs on the network cannot reach the embedded Switcloud: listen.device_http is loopback"
            );
        }

        // Ports first: a daemon that cannot serve must not touch the runs that it finds.
        let api_port = bind("api", &mut listen.api).await?;
        let device_port = bind("device_http", &mut listen.device_http).await?;
        let poi_port = bind("poi", &mut listen.poi).await?;
        let probe_port = bind("probe", &mut listen.probe).await?;

        let store = Store::open(&StoreSettings { file: folder.join(settings.store.file) }).await?;
        let suites = SuitesFolder(folder.join(settings.suites.dir));
        let lab = Lab::new(settings.timeouts, settings.devices);
        let switcloud = Switcloud::new(switcloud, listen.device_http.port());
        let engine = Engine { lab: lab.clone(), switcloud: switcloud.clone(), payments: settings.payments };
        let planner =
            Planner { suites: suites.clone(), evidence: settings.evidence, api_is_local, lab: lab.clone() };
        let runs = Runs::start(store.clone(), engine, planner).await?;
        let daemon = Self {
            listen,
            store,
            lab,
            runs,
            closing: CancellationToken::new(),
            listeners: TaskTracker::new(),
        };

        let Self { store, lab, runs, closing, .. } = &daemon;
        daemon.serve_api(
            api_port,
            Api {
                store: store.clone(),
                lab: lab.clone(),
                runs: runs.clone(),
                suites,
                tokens,
                started: Instant::now(),
                closing: closing.clone(),
            },
        );
        daemon.serve_device_http(device_port, switcloud);
        for (port, role) in [(poi_port, Role::Poi), (probe_port, Role::Probe)] {
            daemon.listeners.spawn(DeviceListener::new(port, lab).take_framed(lab.clone(), role));
        }
        let Listen { api, device_http, poi, probe } = listen;
        tracing::info!(%api, %device_http, %poi, %probe, "ready");
        Ok(daemon)
    }

    fn serve_api(&self, port: TcpListener, api: Api) {
        // Events are small and wanted at once. A connection that cannot take the option is already dead.
        let port = port.tap_io(|stream| _ = stream.set_nodelay(true));
        let server = axum::serve(port, api::router(api));
        self.listeners
            .spawn(server.with_graceful_shutdown(self.closing.clone().cancelled_owned()).into_future());
    }

    fn serve_device_http(&self, port: TcpListener, switcloud: Arc<Switcloud>) {
        let routes = switcloud::router(switcloud)
            .layer(middleware::from_fn_with_state(self.lab.clone(), take_websockets))
            .into_make_service_with_connect_info::<Peer>();
        let server = axum::serve(DeviceListener::new(port, &self.lab), routes);
        self.listeners
            .spawn(server.with_graceful_shutdown(self.closing.clone().cancelled_owned()).into_future());
    }

    /// Runs stop first, since a payment in flight needs its devices and Switcloud; the store stops last.
    pub async fn stop(self) {
        tracing::info!("stopping");
        self.runs.stop().await;
        self.closing.cancel();
        self.lab.close().await;
        self.listeners.close();
        if timeout(HANG_UP_WAIT, self.listeners.wait()).await.is_err() {
            tracing::warn!("stopping with HTTP requests still open");
        }
        self.store.close().await;
        tracing::info!("stopped");
    }
}

fn is_local(address: SocketAddr) -> bool {
    address.ip().to_canonical().is_loopback()
}

async fn bind(key: &'static str, address: &mut SocketAddr) -> Result<TcpListener, StartError> {
    let wanted = *address;
    let failed = |cause| StartError::Listen { key, address: wanted, cause };
    let listener = TcpListener::bind(wanted).await.map_err(failed)?;
    *address = listener.local_addr().map_err(failed)?;
    Ok(listener)
}
