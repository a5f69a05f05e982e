//! Who a device says that it is, and whether it is let in.

use secrecy::{ExposeSecret, SecretString};

use crate::{
    lab::admission::Admission,
    model::{PoiId, Role},
    net::{DeviceTrust, Peer},
    protocol::{Answer, DeviceFeatures},
};

pub struct DeviceIdentity {
    pub id: PoiId,
    pub role: Role,
    pub trust: DeviceTrust,
    pub features: DeviceFeatures,
}

impl DeviceIdentity {
    /// Reads the reply to message 1001, or returns why the device is refused.
    pub fn admit(
        answer: &Answer,
        listener_role: Role,
        header_secret: Option<&SecretString>,
        peer: &Peer,
        admission: &Admission,
    ) -> Result<Self, String> {
        if answer.status.code != 0 {
            return Err(format!(
                "1001 (get POI ID) was answered with {}",
                answer.status
            ));
        }
        let id = answer
            .poi_id
            .as_ref()
            .ok_or("the reply to 1001 (get POI ID) has no poi_id")?;
        let id = id.parse::<PoiId>().map_err(|error| error.to_string())?;
        let role = match answer.device_type.as_deref() {
            None | Some("") => listener_role,
            Some(stated) => stated.parse::<Role>().map_err(|error| error.to_string())?,
        };
        let secret = header_secret
            .map(ExposeSecret::expose_secret)
            .or(answer.device_secret.as_deref());
        let trust = admission.check(&id, peer, secret)?;
        Ok(Self {
            id,
            role,
            trust,
            features: DeviceFeatures::read(answer, role),
        })
    }
}
