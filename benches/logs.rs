//! How the time to read a log grows with its length.

use std::time::Instant;

use crate::{
    rig::*,
    trials::{repeats, sized, summary},
};

pub async fn measure() {
    let prefix = "2027-01-04 10:15:31.123 DEBUG [main]";
    let record = tlv("70", &tlv("8C", &"9F0206".repeat(9)));
    let (start, rest) = record.split_at(32);
    let exchange = format!(
        "{prefix} reading a record\n{prefix} >> 00B2010C00\n{prefix} << {start}\n{prefix} {rest}9000\n"
    );
    let folder = Folder::new();
    for exchanges in [sized(6_000), 10 * sized(6_000)] {
        folder.write("long.log", exchange.repeat(exchanges));
        let mut times = Vec::new();
        for _ in 0..repeats() {
            let started = Instant::now();
            folder.run(&["apdus", "long.log"]).await.exits(0);
            times.push(started.elapsed().as_secs_f64());
        }
        summary(
            &format!("reading a log of {exchanges} exchanges"),
            "s",
            times,
        );
    }
}
