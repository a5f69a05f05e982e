//! Waits for a device's reply to a request.

use std::future::pending;

use crate::{
    lab::{Pending, RequestError},
    model::{Reason, ReasonCode, Role},
    protocol::Answer,
    switcloud::{Payment, Stage},
};

/// Waits for a reply with code 0.
pub async fn success(request: &mut Pending, device: Role) -> Result<&Answer, Reason> {
    let answer = request
        .outcome()
        .await
        .as_ref()
        .map_err(|error| error.reason(device))?;
    if answer.status.code != 0 {
        let why = format!("the {} answered with {}", device.noun(), answer.status);
        return Err(ReasonCode::DeviceError.because(why));
    }
    Ok(answer)
}

/// Resolves if the POI is seen to be done with a request. Until then the payment stays in
/// Switcloud, so that a slow terminal can finish it.
pub async fn poi_is_done(request: Option<Pending>, mut payment: Option<Payment>) {
    let Some(mut request) = request else { return };
    match request.outcome().await {
        Ok(answer) if answer.status.code == 0 => {
            if let Some(payment) = &mut payment {
                payment.reach(Stage::FinalOutcomeWritten).await.ok();
            }
        }
        Err(RequestError::Protocol(_)) => pending().await,
        _ => {}
    }
}
