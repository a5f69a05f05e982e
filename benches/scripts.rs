//! How checking and running a script grow with its steps.

use std::time::Instant;

use crate::{
    rig::*,
    trials::{report, sized},
};

pub async fn measure() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    for steps in [1_000, 10_000].map(sized) {
        let step = format!(
            "<TestStep><StartPayment config='shop' amount='5' card='{MASTERCARD}'/>\
             <TestAssertion field='status' equals='APPROVED'/></TestStep>\n"
        );
        daemon.folder.write(
            "suites/long.xml",
            format!(
                "<TestSuite><TestCase>{}</TestCase></TestSuite>",
                step.repeat(steps)
            ),
        );
        for command in ["verify", "run"] {
            report(&format!("{command}, {steps} steps"), async || {
                let start = Instant::now();
                daemon.cli(&[command, "suites/long.xml"]).await.exits(0);
                start.elapsed()
            })
            .await;
        }
    }
}
