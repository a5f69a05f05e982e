//! Opens the four ports, and passes the connections on the three device ports to a handler.

use std::{io, net::SocketAddr, num::NonZeroUsize, sync::Arc};

use axum::Router;
use tokio::{sync::Semaphore, task::JoinSet};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::{Settings, SettingsError, StartError};
use crate::{
    lab::{self, DeviceHandler},
    model::Role,
    net::{self, ConnectionPolicy, Listen, Port, tls::Listener},
    protocol::ByteOrder,
};

/// The file descriptors that are kept back from devices, so that the store and the API go on working.
const RESERVED_FILES: u64 = 128;

pub fn semaphore(limit: NonZeroUsize) -> Arc<Semaphore> {
    Arc::new(Semaphore::new(limit.get().min(Semaphore::MAX_PERMITS)))
}

pub fn api_port(settings: &Settings) -> Result<Port, StartError> {
    let keep_alive = settings.devices.keep_alive.0;
    let policy = ConnectionPolicy {
        limit_key: "limits.api_connections",
        permits: semaphore(settings.limits.api_connections),
        keep_alive,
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
    /// Opens the three device ports, after raising the limit on open files as far as the system allows.
    pub fn open(settings: &Settings) -> Result<Self, StartError> {
        let files = rlimit::increase_nofile_limit(u64::MAX).unwrap_or(u64::MAX);
        let spare = usize::try_from(files.saturating_sub(RESERVED_FILES).max(files / 2))
            .ok()
            .and_then(NonZeroUsize::new);
        let (limit_key, limit) = match (spare, settings.limits.device_connections) {
            (Some(spare), limit) if spare < limit => {
                ("the limit on open files (LimitNOFILE, ulimit -Hn)", spare)
            }
            (_, limit) => ("limits.device_connections", limit),
        };
        let policy = ConnectionPolicy {
            limit_key,
            permits: semaphore(limit),
            keep_alive: settings.devices.keep_alive.0,
        };
        let Listen { device_http, poi, probe, .. } = settings.listen;
        Ok(Self {
            http: bind(Listener::DeviceHttp, device_http, settings, policy.clone())?,
            poi: bind(Listener::Poi, poi, settings, policy.clone())?,
            probe: bind(Listener::Probe, probe, settings, policy)?,
            byte_order: settings.devices.byte_order,
        })
    }

    /// Starts accepting devices. `routes` answer the HTTP requests that are not WebSockets, and `tasks` tracks
    /// each connection.
    pub fn serve(
        self,
        handler: &Arc<impl DeviceHandler>,
        routes: Router,
        closing: &CancellationToken,
        tasks: &TaskTracker,
    ) -> JoinSet<()> {
        let mut listeners = JoinSet::new();
        let routes = lab::take_websockets(routes, handler.clone(), tasks.clone());
        listeners.spawn(net::serve_http(self.http, routes, closing.clone(), tasks.clone()));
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
    let tls = settings.tls.acceptor(listener, &settings.folder).map_err(SettingsError)?;
    Port::bind(address, tls, policy).map_err(|cause: io::Error| StartError::Listen {
        listener,
        address,
        cause,
    })
}
