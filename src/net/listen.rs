//! The `[listen]` settings.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};

use serde::{Deserialize, Deserializer, de};

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Listen {
    #[serde(deserialize_with = "address")]
    pub api: SocketAddr,
    #[serde(deserialize_with = "address")]
    pub device_http: SocketAddr,
    #[serde(deserialize_with = "address")]
    pub poi: SocketAddr,
    #[serde(deserialize_with = "address")]
    pub probe: SocketAddr,
}

impl Default for Listen {
    fn default() -> Self {
        Self::on_loopback([8090, 8091, 7101, 7102])
    }
}

impl Listen {
    pub fn on_loopback(ports: [u16; 4]) -> Self {
        let [api, device_http, poi, probe] = ports.map(|port| (Ipv4Addr::LOCALHOST, port).into());
        Self {
            api,
            device_http,
            poi,
            probe,
        }
    }

    /// Lets devices connect from the network. The API's address does not change.
    pub fn open_to_lan(&mut self) {
        for address in [&mut self.device_http, &mut self.poi, &mut self.probe] {
            if address.ip().is_loopback() {
                address.set_ip(Ipv4Addr::UNSPECIFIED.into());
            }
        }
    }
}

fn address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    let text = String::deserialize(deserializer)?;
    let found = text
        .trim()
        .to_socket_addrs()
        .ok()
        .and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
    found.ok_or_else(|| {
        de::Error::custom(format!(
            "`{text}` is not an address and a port, such as 127.0.0.1:8090"
        ))
    })
}
