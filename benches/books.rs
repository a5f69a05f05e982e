//! What it costs the daemon to check a payment against the EMV books.

use crate::{
    kernel::build_kernel,
    load::Usage,
    rig::{kernel::KernelBench, *},
    trials::{repeats, sized, summary},
};

/// The same payments are made with and without `emv`. Each has CDA, which is the most work.
pub async fn measure() {
    build_kernel().await;
    let payments = sized(1000);
    let test = json!({
        "poi_config": {"emv_config": "contact"},
        "card": "contact-cda",
        "payments": [{"amount": "10.00", "expectations": {"outcome_status": "APPROVED"}}],
    });
    let KernelBench { daemon, .. } = &KernelBench::start("", &[]).await;
    let cost = async |emv: bool| {
        let seconds_before = Usage::of(&daemon.process).cpu_seconds();
        let bytes_before = daemon.folder.store_size().await;
        let request = json!({"tests": vec![&test; payments], "emv": emv});
        let run = daemon.submit(request).await;
        assert_eq!(daemon.ended(&run).await["counts"]["pass"], payments);
        let seconds = Usage::of(&daemon.process).cpu_seconds() - seconds_before;
        let bytes = daemon.folder.store_size().await - bytes_before;
        [1000.0 * seconds, bytes as f64 / 1024.0].map(|total| total / payments as f64)
    };
    let mut times = Vec::new();
    let mut sizes = Vec::new();
    for _ in 0..repeats() {
        let [time_without, size_without] = cost(false).await;
        let [time_with, size_with] = cost(true).await;
        times.push(time_with - time_without);
        sizes.push(size_with - size_without);
    }
    summary("checking a payment, and storing its checks", "ms", times);
    summary("disk for those checks", "KiB", sizes);
}
