//! Terminals that take any payment, and note its ID.

use std::sync::{Arc, Mutex};

use tokio::task::JoinSet;

use super::{Daemon, Device, Value, json, text};

/// A request for payments `PREFIX-0` and up.
pub fn payments(prefix: &str, count: usize) -> Value {
    let payment = |index| json!({"payment_id": format!("{prefix}-{index}")});
    let payments: Vec<_> = (0..count).map(payment).collect();
    json!({"payments": payments})
}

impl Device {
    /// Answers all else, and leaves the next payment open. `None` when the daemon has gone.
    pub async fn next_payment(&mut self, id: &str) -> Option<Value> {
        loop {
            let request = self.next().await?;
            match request["header"]["mid"].as_u64().unwrap() {
                0 => return None,
                1003 => return Some(request),
                _ => {
                    let payload = json!({"status": {"code": 0}, "poi_id": id});
                    self.answer(&request, payload).await;
                }
            }
        }
    }
}

#[derive(Default)]
pub struct Tills {
    sent: Arc<Mutex<Vec<String>>>,
    tasks: JoinSet<()>,
}

impl Tills {
    pub async fn connect(&mut self, daemon: &Daemon, id: &str) {
        self.take_over(Device::named(daemon, id).await, id);
    }

    pub fn take_over(&mut self, mut device: Device, id: &str) {
        let sent = self.sent.clone();
        let id = id.to_owned();
        self.tasks.spawn(async move {
            while let Some(request) = device.next_payment(&id).await {
                sent.lock()
                    .unwrap()
                    .push(text(&request["payload"]["payment_id"]).to_owned());
                device.reply(&request, 0).await;
            }
        });
    }

    /// The payments that have arrived, none of which may have come twice.
    pub fn sent_once(&self) -> Vec<String> {
        let mut sent = self.sent.lock().unwrap().clone();
        sent.sort();
        assert!(sent.windows(2).all(|pair| pair[0] != pair[1]), "{sent:?}");
        sent
    }
}

/// The events count from 1 to the run's end, and settle each test once.
#[track_caller]
pub fn assert_whole(events: &[Value], tests: u64) {
    assert!(
        events
            .iter()
            .zip(1..)
            .all(|(event, seq): (_, u64)| event["seq"] == seq)
    );
    assert_eq!(events.last().unwrap()["type"], "run_ended");
    let settled = events
        .iter()
        .filter(|event| event["type"] == "test_ended" && event["retried"].is_null());
    let mut settled: Vec<_> = settled
        .map(|event| event["test"].as_u64().unwrap())
        .collect();
    settled.sort_unstable();
    assert_eq!(settled, (0..tests).collect::<Vec<_>>());
}
