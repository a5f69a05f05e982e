//! Bringing a bench back after an exchange that did not end cleanly.

use std::{pin::pin, sync::Arc, time::Duration};

use futures_util::future::{BoxFuture, OptionFuture};
use tokio::time::{sleep, timeout};

use super::Bench;
use crate::{
    lab::device::{Device, RequestError},
    model::{PoiId, Transport},
    protocol::Request,
};

/// The pause before asking again a device that gave a wrong answer.
const ASK_AGAIN: Duration = Duration::from_secs(1);

/// The bench is `recovering` from the moment of this call.
pub fn start(
    bench: Arc<Bench>,
    poi: Device,
    probe: Option<Device>,
    poi_is_done: BoxFuture<'static, ()>,
) {
    bench.set_recovering(Some(
        "the POI may still be busy with the last request".to_owned(),
    ));
    tokio::spawn(async move {
        tokio::select! {
            () = poi_is_done => {}
            () = poi.disconnected() => {}
            () = sleep(bench.reply_limit.0) => {}
        }
        bench.set_recovering(Some(
            "its devices have yet to answer 1001 (get POI ID)".to_owned(),
        ));
        let probe = OptionFuture::from(probe.as_ref().map(|probe| check_ready(&bench, probe)));
        tokio::join!(check_ready(&bench, &poi), probe);
        bench.set_recovering(None);
    });
}

/// Returns when the device has shown that it is ready, or is gone.
async fn check_ready(bench: &Bench, device: &Device) {
    let limit = bench.reply_limit;
    let mut answer = pin!(answers_or_goes(device, &bench.id));
    if timeout(limit.0, &mut answer).await.is_ok() {
        return;
    }
    match device.connection.transport {
        Transport::Tcp => {
            device.close(format!(
                "no reply to 1001 (get POI ID) within {limit}; connect again"
            ));
            bench.detach(device);
        }
        // A WebSocket terminal may never connect again by itself, so its connection is worth
        // keeping.
        Transport::WebSocket => {
            let note = format!(
                "the {} is connected but does not answer; it needs a person",
                device.role.noun()
            );
            tracing::warn!(poi_id = bench.id.as_str(), "{note}");
            bench.set_recovering(Some(note));
            answer.await;
        }
    }
}

async fn answers_or_goes(device: &Device, id: &PoiId) {
    let is_ours = |given: &String| given.parse().as_ref() == Ok(id);
    loop {
        match device.ask(Request::Identify).outcome().await {
            Ok(answer) if answer.status.code == 0 && answer.poi_id.as_ref().is_none_or(is_ours) => {
                return;
            }
            Err(RequestError::Disconnected(_)) => return,
            _ => {}
        }
        if timeout(ASK_AGAIN, device.disconnected()).await.is_ok() {
            return;
        }
    }
}
