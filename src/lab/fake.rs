//! A POI without a socket, for tests on a paused clock.

use std::{net::Ipv4Addr, time::Duration};

use super::{
    device::{Device, DeviceCommand, RequestOutcome},
    registry::Lab,
};
use crate::{
    model::{Connection, PoiId, Role, Timestamp, Transport},
    protocol::Request,
};

impl Lab {
    /// `behave` returns each request's outcome, and how long that takes.
    pub async fn attach_fake_poi(
        &self,
        id: &PoiId,
        behave: fn(&Request) -> (Duration, RequestOutcome),
    ) {
        let address = (Ipv4Addr::LOCALHOST, 0).into();
        let connection = Connection {
            transport: Transport::Tcp,
            peer: address,
            since: Timestamp::now(),
        };
        let (device, mut commands) = Device::new(
            Role::Poi,
            connection,
            address,
            crate::net::DeviceTrust::Trusted,
        );
        self.known_bench(id).admit(&device).await;
        tokio::spawn(async move {
            while let Some(DeviceCommand::Ask {
                request, outcome, ..
            }) = commands.recv().await
            {
                let (time, answer) = behave(&request);
                if !time.is_zero() {
                    tokio::time::sleep(time).await;
                }
                outcome.send(answer).ok();
            }
        });
    }
}
