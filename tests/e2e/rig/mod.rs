//! What the tests work with: the binary, a daemon, and a device that a test drives by hand.

pub mod browser;
pub mod card_bench;
mod certificates;
pub mod cloud;
mod daemon;
mod device;
pub mod fitnesse;
pub mod kernel;
pub mod outside;
pub mod postgres;
mod process;
pub mod reader;
pub mod receiver;
mod store;
pub mod till;

use std::time::Duration;

pub use certificates::write_certificates;
pub use daemon::Daemon;
pub use device::{Device, Switcloud};
pub use process::{Folder, Output, Process};
pub use serde_json::{Value, json};
pub use store::Database;

/// Only ever reached by a test that fails.
const PATIENCE: Duration = Duration::from_secs(60);

/// The simulator's default ID too.
pub const POI: &str = "019529cd-9418-7071-8703-04a0657f524a";
pub const MASTERCARD: &str = "4F07A0000000041010";
pub const APPROVED: &str = "DF81290810F0F000B0F0FF00";
pub const DECLINED: &str = "DF81290820F0F000B0F0FF00";

#[allow(deprecated, reason = "the product uses ring too")]
pub fn http() -> reqwest::Client {
    tokio_rustls::rustls::crypto::ring::default_provider()
        .install_default()
        .ok();
    reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()
        .unwrap()
}

pub async fn soon<T>(what: &str, work: impl Future<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work)
        .await
        .unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

pub async fn until<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    soon(what, async {
        loop {
            match look().await {
                Some(found) => return found,
                None => tokio::time::sleep(Duration::from_millis(10)).await,
            }
        }
    })
    .await
}

pub async fn until_true(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    until(what, async || Some(holds().await).filter(|held| *held)).await;
}

/// A test of one payment, with these expectations of its authorization.
pub fn test_of(authorization: Value) -> Value {
    json!({
        "vcard": [MASTERCARD],
        "payments": [{"amount": "5.00", "expectations": {"authorization": authorization}}],
    })
}

pub fn expects_approval() -> Value {
    test_of(json!({"outcome_parameter_set": {"status": "APPROVED"}}))
}

/// A short element in hex.
pub fn tlv(tag: &str, value: &str) -> String {
    let value = value.replace(' ', "");
    format!("{tag}{:02X}{value}", value.len() / 2)
}

pub fn named(name: &str, test: Value) -> Value {
    with(test, "name", name)
}

/// A request for this many tests that pass on the simulator.
pub fn approvals(count: usize) -> Value {
    let test = with(
        expects_approval(),
        "poi_config",
        json!({"emv_config": "shop"}),
    );
    json!({"tests": vec![test; count]})
}

pub fn with(mut object: Value, key: &str, value: impl Into<Value>) -> Value {
    object[key] = value.into();
    object
}

pub fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not text"))
}

#[track_caller]
pub fn assert_has(whole: &str, part: &str) {
    assert!(whole.contains(part), "`{part}` is not in:\n{whole}");
}
