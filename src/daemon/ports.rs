//! Opens the four ports, and passes the connections on the three device ports to a handler.

use std::{io, net::SocketAddr, sync::Arc};

use axum::Router;
use tokio::{sync::Semaphore, task::JoinSet};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{
    error::StartError,
    settings::{Settings, SettingsError},
};
use crate::{
    lab::{self, DeviceHandler},
    model::Role,
    net::{self, ConnectionLimit, ConnectionPolicy, Listen, Port, tls::Listener},
    protocol::ByteOrder,
};

/// The file descriptors that are kept back from devices, so that the store and the API go on
/// working. A quarter of them are for the API's connections.
const RESERVED_FILES: usize = 128;
const OPEN_FILES: &str = "the limit on open files (LimitNOFILE, ulimit -Hn)";

pub fn semaphore(limit: usize) -> Arc<Semaphore> {
    Arc::new(Semaphore::new(limit.min(Semaphore::MAX_PERMITS)))
}

/// The file descriptors that connections may use.
pub struct FileBudget {
    reserved: usize,
    spare: usize,
    /// Devices may take all of these, and the API half.
    permits: Arc<Semaphore>,
}

impl FileBudget {
    /// Raises the limit on open files as far as the system allows.
    pub fn new() -> Self {
        let files =
            rlimit::increase_nofile_limit(u64::MAX).map_or(usize::MAX, |files| files as usize);
        let reserved = RESERVED_FILES.min(files / 2);
        Self {
            reserved,
            spare: files - reserved,
            permits: semaphore(files - reserved),
        }
    }
}

fn limit(name: &'static str, permits: Arc<Semaphore>) -> ConnectionLimit {
    ConnectionLimit {
        name,
        permits,
        reserved: None,
    }
}

pub fn api_port(settings: &Settings, files: &FileBudget) -> Result<Port, StartError> {
    let limits = vec![
        limit(
            "limits.api_connections",
            semaphore(settings.limits.api_connections.get()),
        ),
        limit(OPEN_FILES, semaphore(files.reserved / 4 + files.spare / 2)),
        ConnectionLimit {
            reserved: Some(semaphore(files.reserved / 4)),
            ..limit(OPEN_FILES, files.permits.clone())
        },
    ];
    let policy = ConnectionPolicy {
        limits,
        keep_alive: settings.devices.keep_alive.0,
    };
    bind(Listener::Api, settings.listen.api, settings, policy)
}

pub struct DevicePorts {
    pub http: Port,
    pub poi: Port,
    pub probe: Port,
    byte_order: ByteOrder,
}

impl DevicePorts {
    pub fn open(settings: &Settings, files: &FileBudget) -> Result<Self, StartError> {
        let limits = vec![
            limit(
                "limits.device_connections",
                semaphore(settings.limits.device_connections.get()),
            ),
            limit(OPEN_FILES, files.permits.clone()),
        ];
        let policy = ConnectionPolicy {
            limits,
            keep_alive: settings.devices.keep_alive.0,
        };
        let Listen {
            device_http,
            poi,
            probe,
            ..
        } = settings.listen;
        Ok(Self {
            http: bind(Listener::DeviceHttp, device_http, settings, policy.clone())?,
            poi: bind(Listener::Poi, poi, settings, policy.clone())?,
            probe: bind(Listener::Probe, probe, settings, policy)?,
            byte_order: settings.devices.byte_order,
        })
    }

    /// Starts accepting devices. `routes` answer the HTTP requests that are not WebSockets, and
    /// `tasks` tracks each connection.
    pub fn serve(
        self,
        handler: &Arc<impl DeviceHandler>,
        routes: Router,
        closing: &CancellationToken,
        tasks: &TaskTracker,
    ) -> JoinSet<()> {
        let mut listeners = JoinSet::new();
        let routes = lab::take_websockets(routes, handler.clone(), tasks.clone());
        listeners.spawn(net::serve_http(
            self.http,
            routes,
            closing.clone(),
            tasks.clone(),
        ));
        for (port, role) in [(self.poi, Role::Poi), (self.probe, Role::Probe)] {
            listeners.spawn(lab::take_framed(
                port,
                role,
                self.byte_order,
                handler.clone(),
                closing.clone(),
                tasks.clone(),
            ));
        }
        listeners
    }
}

fn bind(
    listener: Listener,
    address: SocketAddr,
    settings: &Settings,
    policy: ConnectionPolicy,
) -> Result<Port, StartError> {
    let tls = settings
        .tls
        .acceptor(listener, &settings.folder)
        .map_err(SettingsError)?;
    Port::bind(address, tls, policy).map_err(|cause: io::Error| StartError::Listen {
        listener,
        address,
        cause,
    })
}
