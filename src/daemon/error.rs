//! Why a daemon does not start.

use std::{io, net::SocketAddr};

use super::settings::SettingsError;
use crate::{
    net::tls::Listener,
    store::{OpenError, StoreError},
};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    Settings(#[from] SettingsError),
    #[error(
        "listen.api is {0}, which others can reach, and auth.tokens is empty; add a token, or \
         listen on 127.0.0.1"
    )]
    UnprotectedApi(SocketAddr),
    #[error("cannot listen on {address}: {cause}; stop what uses it, or change listen.{listener}")]
    Listen {
        listener: Listener,
        address: SocketAddr,
        cause: io::Error,
    },
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl StartError {
    /// Whether the same settings may work later, for example once the network or the database is
    /// up.
    pub fn is_temporary(&self) -> bool {
        match self {
            Self::Settings(_) | Self::UnprotectedApi(_) => false,
            Self::Listen { cause, .. } => cause.kind() == io::ErrorKind::AddrNotAvailable,
            Self::Open(error) => error.is_temporary(),
            Self::Store(_) => true,
        }
    }
}
