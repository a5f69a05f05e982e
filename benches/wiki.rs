//! How long a FitNesse launcher takes to start, and how a page's time grows with its rows.

use std::time::Instant;

use crate::{
    rig::{
        fitnesse::{Fit, Slim, html},
        *,
    },
    trials::{report, sized},
};

pub async fn measure() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    report("fit, from launch to exit, one page", async || {
        let start = Instant::now();
        let mut fit = Fit::start(daemon.command(&[])).await;
        fit.page("A page with no table.").await;
        assert_eq!(fit.end().await, Some(0));
        start.elapsed()
    })
    .await;

    for rows in [1_000, 10_000].map(sized) {
        let row = format!("\n|5.00|{MASTERCARD}|APPROVED|");
        let page = html(&format!(
            "|Payments|{POI}|shop|\n|amount|card|status?|{}",
            row.repeat(rows)
        ));
        report(&format!("fit, {rows} rows"), async || {
            let mut fit = Fit::start(daemon.command(&[])).await;
            let start = Instant::now();
            assert_eq!(fit.page(&page).await.1, [rows, 0, 0, 0]);
            assert_eq!(fit.end().await, Some(0));
            start.elapsed()
        })
        .await;

        let row = [
            "reset",
            "setAmount|5.00",
            &format!("setCard|{MASTERCARD}"),
            "execute",
            "status",
        ]
        .map(|call| format!("call|t|{call}"));
        let calls = [
            vec![format!("make|t|Payments|{POI}|shop")],
            vec![row.to_vec(); rows].concat(),
        ]
        .concat();
        report(&format!("slim, {rows} rows"), async || {
            let (mut launcher, mut slim) = Slim::over_tcp(daemon.command(&[])).await;
            let start = Instant::now();
            let results = slim.ask(&calls).await;
            let approved = results.iter().filter(|result| *result == "APPROVED");
            assert_eq!(approved.count(), rows);
            slim.send("bye").await;
            launcher.end().await.exits(0);
            start.elapsed()
        })
        .await;
    }
}
