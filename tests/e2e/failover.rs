//! A lab of several daemons, when one of them or the database fails.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use sqlx::{Connection, PgConnection};
use tokio::{
    io::{self, AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::rig::{postgres::*, till::*, *};

const LAB: &str = "store.lease = '2s'\npools.p.poi_ids = ['a', 'b']";

/// Bench a, in Paris, has passed three tests of a pool run and has the fourth in hand.
async fn under_way(paris: &Daemon) -> (String, Device, Value) {
    let mut a = Device::named(paris, "a").await;
    let run = paris.submit(with(payments("P", 20), "pool", "p")).await;
    for _ in 0..3 {
        let request = a.next_payment("a").await.unwrap();
        a.reply(&request, 0).await;
    }
    let request = a.next_payment("a").await.unwrap();
    assert_eq!(paris.get(&format!("runs/{run}")).await["counts"]["pass"], 3);
    (run, a, request)
}

async fn assert_only_the_fourth_was_lost(oslo: &Daemon, run: &str, tills: &Tills) {
    let mut verdicts = vec!["PASS"; 20];
    verdicts[3] = "NON CONCLUSIVE interrupted";
    assert_eq!(oslo.verdicts(run).await, verdicts);
    let mut rest: Vec<_> = (4..20).map(|index| format!("P-{index}")).collect();
    rest.sort();
    assert_eq!(tills.sent_once(), rest);
    assert_whole(&oslo.events(run).await, 20);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn after_kill_9_the_others_take_over_its_runs() {
    let (_cluster, paris, oslo) = paris_and_oslo(LAB).await;
    let (run, _a, _) = under_way(&paris).await;
    let mut c = Device::named(&paris, "c").await;
    let running = oslo
        .submit(with(payments("running", 2), "poi_id", "c"))
        .await;
    c.next_payment("c").await.unwrap();
    let queued = paris
        .submit(with(payments("queued", 1), "poi_id", "c"))
        .await;
    paris.process.signal("KILL").await;

    let mut tills = Tills::default();
    tills.connect(&oslo, "b").await;
    assert_only_the_fourth_was_lost(&oslo, &run, &tills).await;
    assert_eq!(
        oslo.verdicts(&running).await,
        ["NON CONCLUSIVE interrupted", "NOT RUN interrupted"]
    );
    oslo.bench_where("c", |bench| bench["state"] == "offline")
        .await;
    tills.connect(&oslo, "c").await;
    assert_eq!(oslo.verdicts(&queued).await, ["PASS"]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_daemon_that_wakes_past_its_lease_joins_again_without_its_late_writes() {
    let (_cluster, paris, oslo) = paris_and_oslo(LAB).await;
    let (run, mut a, request) = under_way(&paris).await;
    let mut c = Device::named(&paris, "c").await;
    let direct = paris
        .submit(with(payments("direct", 2), "poi_id", "c"))
        .await;
    let held = c.next_payment("c").await.unwrap();
    paris.process.signal("STOP").await;
    a.reply(&request, 0).await;
    c.reply(&held, 0).await;
    oslo.run_where(&run, |run| run["counts"]["non_conclusive"] == 1)
        .await;
    oslo.ended(&direct).await;
    let before = oslo.events(&direct).await;

    // The pool run is still open, so only the fence keeps the late PASS out of it.
    let mut tills = Tills::default();
    tills.take_over(a, "a");
    tills.take_over(c, "c");
    paris.process.signal("CONT").await;
    paris.process.stderr.line_with("joined the lab again").await;
    assert_only_the_fourth_was_lost(&oslo, &run, &tills).await;
    assert_eq!(paris.events(&direct).await, before);
    let submitted = oslo.submit(with(payments("later", 1), "poi_id", "c")).await;
    assert_eq!(paris.verdicts(&submitted).await, ["PASS"]);
    assert!(!tills.sent_once().contains(&"direct-1".to_owned()));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_daemon_whose_first_write_on_waking_is_about_its_benches_joins_again_too() {
    let (cluster, paris, oslo) = paris_and_oslo(LAB).await;
    let _poi = Device::poi(&paris).await;
    let probe = Device::probe(&paris).await;
    let run = paris.submit(with(payments("P", 1), "step", true)).await;
    oslo.bench_where(POI, |bench| {
        bench["probe"].is_object() && bench["run"] == run
    })
    .await;
    paris.process.signal("STOP").await;
    drop(probe);
    oslo.ended(&run).await;
    let mut database = PgConnection::connect(&cluster.url()).await.unwrap();
    let mut rows = async || {
        sqlx::query_scalar::<_, i64>("SELECT count(*) FROM daemons")
            .fetch_one(&mut database)
            .await
            .unwrap()
    };
    until_true("Paris to be forgotten", async || rows().await == 1).await;
    paris.process.signal("CONT").await;
    oslo.bench_where(POI, |bench| {
        bench["daemon"] == "paris" && bench["probe"].is_null()
    })
    .await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_daemon_that_stops_hands_its_run_over_after_the_payment_in_flight() {
    let (_cluster, mut paris, oslo) =
        paris_and_oslo("store.lease = '1h'\npools.p.poi_ids = ['a', 'b']").await;
    let (run, mut a, request) = under_way(&paris).await;
    paris.process.signal("TERM").await;
    until_true("the stop", async || paris.health().await.0 == 503).await;
    a.reply(&request, 0).await;
    paris.process.end().await.exits(0);
    oslo.bench_where("a", |bench| bench["state"] == "offline")
        .await;
    let mut tills = Tills::default();
    tills.connect(&oslo, "b").await;
    assert_eq!(oslo.ended(&run).await["verdict"], "PASS");
    assert_eq!(tills.sent_once().len(), 16);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn no_payment_starts_until_the_database_is_back() {
    let (cluster, paris, oslo) = paris_and_oslo(LAB).await;
    let (run, mut a, request) = under_way(&paris).await;
    let mut b = Device::named(&oslo, "b").await;
    let other = b.next_payment("b").await.unwrap();
    let follower = oslo
        .request(reqwest::Method::GET, &format!("/api/v1/runs/{run}/events"))
        .send()
        .await
        .unwrap()
        .text();
    let outage = async {
        cluster.crash();
        a.reply(&request, 0).await;
        b.reply(&other, 0).await;
        let mut tills = Tills::default();
        tills.take_over(a, "a");
        tills.take_over(b, "b");
        for daemon in [&paris, &oslo] {
            until_true("the outage", async || daemon.health().await.0 == 503).await;
            // A read waits for the database for longer than the lease.
            assert_eq!(daemon.get("runs").await["code"], "store_unavailable");
        }
        assert_eq!(
            paris
                .post("runs", &with(payments("refused", 1), "poi_id", "a"))
                .await
                .0,
            503
        );
        assert_eq!(tills.sent_once(), [""; 0]);
        cluster.resume();
        tills
    };
    let (followed, tills) = tokio::join!(follower, outage);
    assert_has(
        &followed.unwrap(),
        r#""type":"run_ended","state":"finished","verdict":"PASS""#,
    );
    assert_whole(&oslo.events(&run).await, 20);
    assert_eq!(tills.sent_once().len(), 15);
}

/// Passes a connection on, but hangs up in place of the answer to every fifth commit.
async fn lose_answers(
    mut client: TcpStream,
    port: u16,
    commits: Arc<AtomicUsize>,
) -> io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    let (mut asked, mut answers) = client.split();
    let (mut answered, mut questions) = server.split();
    let answer = async {
        let mut buffer = vec![0; 1 << 16];
        while let length @ 1.. = answered.read(&mut buffer).await? {
            let is_commit = buffer[..length]
                .windows(7)
                .any(|bytes| bytes == b"COMMIT\0");
            if is_commit && commits.fetch_add(1, Ordering::Relaxed) % 5 == 4 {
                break;
            }
            answers.write_all(&buffer[..length]).await?;
        }
        Ok(())
    };
    tokio::select! {
        asked = io::copy(&mut asked, &mut questions) => asked.and(Ok(())),
        answered = answer => answered,
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_commit_whose_answer_is_lost_is_not_made_twice() {
    let cluster = Cluster::start();
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = cluster.port;
    let commits = Arc::new(AtomicUsize::new(0));
    let store = cluster.url().replace(
        &format!(":{port}/"),
        &format!(":{}/", proxy.local_addr().unwrap().port()),
    );
    let counted = commits.clone();
    tokio::spawn(async move {
        while let Ok((client, _)) = proxy.accept().await {
            tokio::spawn(lose_answers(client, port, counted.clone()));
        }
    });
    let daemon = Daemon::in_lab(&store, "paris", "pools.p.poi_ids = ['a']").await;
    let mut tills = Tills::default();
    tills.connect(&daemon, "a").await;
    for (round, (key, place)) in [("pool", "p"), ("poi_id", "a")]
        .into_iter()
        .cycle()
        .take(6)
        .enumerate()
    {
        let run = daemon
            .submit(with(payments(&round.to_string(), 7), key, place))
            .await;
        assert_whole(&daemon.events(&run).await, 7);
    }
    assert_eq!(tills.sent_once().len(), 42);
    assert_eq!(daemon.items("runs").await.len(), 6);
    assert!(commits.load(Ordering::Relaxed) > 50);
}
