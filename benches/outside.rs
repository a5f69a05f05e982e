//! What `swittest poi` adds to a payment, besides its command.

use std::time::Instant;

use tokio::process::Command;

use crate::{
    rig::{outside::OutsideBench, *},
    trials::{millis, repeats, sized, summary},
};

const RESULT: &str = r#"{"outcome_status": "APPROVED"}"#;

/// The daemon's own time for each test is part of the figure.
pub async fn measure() {
    let payments = sized(500);
    let OutsideBench { daemon, .. } = &OutsideBench::start(&["--", "echo", RESULT]).await;
    let test = json!({
        "poi_config": {"emv_config": "emv-contact"},
        "payments": [{"amount": "10.00", "expectations": {"outcome_status": "APPROVED"}}],
    });
    let mut added = Vec::new();
    for _ in 0..repeats() {
        let start = Instant::now();
        let request = json!({"tests": vec![&test; payments], "probe": false});
        let run = daemon.submit(request).await;
        assert_eq!(daemon.ended(&run).await["counts"]["pass"], payments);
        let whole = start.elapsed();
        let start = Instant::now();
        for _ in 0..payments {
            Command::new("echo").arg(RESULT).output().await.unwrap();
        }
        added.push(millis(whole.saturating_sub(start.elapsed())) / payments as f64);
    }
    summary("a whole test, without its command", "ms", added);
}
