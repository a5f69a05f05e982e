//! Attaching a device to its bench, and deciding between two devices that claim the same place.

use std::time::Duration;

use tokio::time::timeout;

use super::Bench;
use crate::{
    lab::device::{Device, RequestError},
    model::Role,
    protocol::Request,
};

/// How long a connected device has to show that it is alive when another connects with its ID and
/// role.
const CHALLENGE: Duration = Duration::from_secs(2);

impl Bench {
    /// Attaches a device. If the bench already has one in that role, the old one stays as long as
    /// it still answers.
    pub(in crate::lab) async fn admit(&self, newcomer: &Device) {
        while let Some(holder) = self.try_attach(newcomer) {
            let _exclusive = self.exclusive.lock().await;
            if !self.status.borrow().holds(&holder) {
                continue;
            }
            let mut challenge = holder.ask(Request::Identify);
            let is_alive = match timeout(CHALLENGE, challenge.outcome()).await {
                Ok(Ok(_) | Err(RequestError::Alert(_) | RequestError::Protocol(_))) => true,
                Ok(Err(RequestError::Disconnected(_))) | Err(_) => false,
            };
            if is_alive {
                newcomer.close(self.already_connected(&holder));
                return;
            }
            holder.close(format!(
                "replaced by a new connection from {}",
                newcomer.connection.peer
            ));
            self.detach(&holder);
        }
        tracing::info!(transport = %newcomer.connection.transport, "connected");
    }

    fn already_connected(&self, holder: &Device) -> String {
        let hint = match holder.role {
            Role::Poi => {
                "; if this is its probe, connect to the probe port (listen.probe), or send \
                 \"device_type\": \"probe\""
            }
            Role::Probe => "",
        };
        let id = &self.id;
        let what = holder.role.noun();
        let peer = holder.connection.peer;
        format!("a {what} with the ID {id} is already connected, from {peer}{hint}")
    }

    /// Returns the device that already has the role, if there is one.
    fn try_attach(&self, device: &Device) -> Option<Device> {
        let mut holder = None;
        self.update(|status| {
            status.has_had_probe |= device.role == Role::Probe;
            let place = status.device_mut(device.role);
            holder = place.clone();
            if holder.is_none() {
                *place = Some(device.clone());
            }
            holder.is_none()
        });
        holder
    }

    pub(in crate::lab) fn detach(&self, device: &Device) {
        self.update(|status| {
            let place = status.device_mut(device.role);
            place.take_if(|attached| attached == device).is_some()
        });
    }
}
