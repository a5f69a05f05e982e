//! One daemon on PostgreSQL beside one on SQLite, and a run's way from one daemon to another.

use std::time::Instant;

use crate::{
    load::{Load, Work},
    rig::{postgres::*, till::payments, *},
    trials::{millis, ratio, repeats, sized, summary},
};

pub async fn measure() {
    rates().await;
    hand_over().await;
}

async fn rates() {
    let benches = sized(100);
    let mut rounds = Vec::new();
    for _ in 0..repeats() {
        let mut round = Vec::new();
        for (work, tests) in [(Work::Bare, sized(100)), (Work::Full, sized(100))] {
            round.push(Load::start(benches).await.rate(work, tests).await);
            let cluster = Cluster::start();
            let daemon = Daemon::in_lab(&cluster.url(), "paris", "").await;
            round.push(Load::on(daemon, benches).await.rate(work, tests).await);
        }
        rounds.push(round);
    }
    for (column, work) in [(0, "bare payments"), (2, "full tests")] {
        let median = |column: usize, store| {
            summary(
                &format!("{work}, 100 benches, on {store}"),
                "/s",
                rounds.iter().map(|round| round[column]).collect(),
            )
        };
        let sqlite = median(column, "SQLite");
        ratio(
            "PostgreSQL to SQLite",
            median(column + 1, "PostgreSQL") / sqlite,
        );
    }
}

async fn hand_over() {
    let (_cluster, paris, oslo) = paris_and_oslo("").await;
    let mut poi = Device::poi(&oslo).await;
    let client = http();
    let mut times = Vec::new();
    paris
        .bench_where(POI, |bench| bench["daemon"] == "oslo")
        .await;
    for _ in 0..20 * repeats() {
        let submit = client
            .post(format!("http://{}/api/v1/runs", paris.api))
            .json(&with(payments("P", 1), "poi_id", POI));
        let start = Instant::now();
        let run: Value = submit.send().await.unwrap().json().await.unwrap();
        let request = poi.next_payment(POI).await.unwrap();
        times.push(millis(start.elapsed()));
        poi.reply(&request, 0).await;
        assert_eq!(paris.ended(text(&run["id"])).await["verdict"], "PASS");
    }
    summary(
        "from a request to one daemon, to 1003 from another",
        "ms",
        times,
    );
}
