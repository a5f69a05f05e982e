//! Tests a second, beside the peers and the floor.

use std::time::{Duration, Instant};

use crate::{
    floor,
    load::{Load, Work},
    peers::Peers,
    trials::{millis, ratio, repeats, sized, summary},
};

pub async fn measure() {
    let peers = Peers::install().await;
    let payments = sized(2_000);
    let benches = sized(100);
    let each = sized(200);
    let mut rates = Vec::new();
    let mut latencies = Vec::new();
    // In turn, so that a machine whose speed drifts treats them alike.
    for _ in 0..repeats() {
        rates.push([
            floor::rate(payments).await,
            Load::start(1).await.rate(Work::Bare, payments).await,
            peers.robot(1, payments).await,
            peers.robot(2, payments).await,
            peers.openhtf(payments).await,
            Load::start(benches).await.rate(Work::Bare, each).await,
            Load::start(benches).await.rate(Work::Full, each).await,
            Load::start(benches)
                .await
                .pooled_rate(Work::Full, each)
                .await,
        ]);
        latencies.push(latencies_under_load(benches, each).await);
    }
    let names = [
        "the floor",
        "swittest: bare payments, one bench",
        "Robot Framework",
        "Robot Framework, two processes",
        "OpenHTF",
        "swittest: bare payments, 100 benches",
        "swittest: full tests, 100 benches",
        "swittest: the same as one run on a pool",
    ];
    let [floor, one, robot, robots, openhtf, many, full, pooled] = std::array::from_fn(|column| {
        summary(
            names[column],
            "/s",
            rates.iter().map(|round| round[column]).collect(),
        )
    });
    ratio("one bench, to the floor", one / floor);
    ratio("one bench, to Robot Framework", one / robot);
    ratio("one bench, to OpenHTF", one / openhtf);
    ratio("100 benches, to two Robot Frameworks", many / robots);
    ratio(
        "full tests, to one Robot Framework's bare rate",
        full / robot,
    );
    ratio(
        "full tests, to two Robot Frameworks' bare rate",
        full / robots,
    );
    ratio("one run on a pool, to a run on each bench", pooled / full);
    for (column, path) in PATHS.iter().enumerate() {
        summary(
            &format!("p99 of {path} under that load"),
            "ms",
            latencies.iter().map(|round| round[column]).collect(),
        );
    }
}

const PATHS: [&str; 2] = ["/api/v1/status", "/api/v1/runs"];

/// From the first submission to the last verdict.
async fn latencies_under_load(benches: usize, payments: usize) -> [f64; 2] {
    let load = Load::start(benches).await;
    let mut times = [Vec::new(), Vec::new()];
    let mut ask = async || {
        for (path, times) in PATHS.iter().zip(&mut times) {
            let start = Instant::now();
            load.get(path).await;
            times.push(millis(start.elapsed()));
        }
    };
    ask().await;
    let asking = async {
        loop {
            ask().await;
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::select! {
        _ = load.rate(Work::Bare, payments) => {}
        () = asking => {}
    }
    times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() * 99 / 100]
    })
}
