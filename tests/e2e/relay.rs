//! `swittest probe --relay`, with the test as the relay.

use tokio::net::TcpStream;

use crate::rig::{kernel::Probe, reader::Reader, *};

const SELECT: &str = "00A4040007A000000004101000";

struct RelayBench {
    daemon: Daemon,
    probe: Probe,
    poi: Device,
}

impl RelayBench {
    async fn running(tests: Vec<Value>) -> (Self, String) {
        let daemon = Daemon::start().await;
        let arguments = ["probe", "--poi-id", POI, "--relay", "127.0.0.1:0"];
        let probe = Probe::started_by(&mut daemon.command(&arguments)).await;
        daemon
            .bench_where(POI, |bench| !bench["probe"].is_null())
            .await;
        let poi = Device::poi(&daemon).await;
        let run = daemon.submit(json!({"tests": tests})).await;
        (Self { daemon, probe, poi }, run)
    }

    async fn connect_relay(&self) -> Reader {
        Reader::over(TcpStream::connect(&self.probe.address).await.unwrap()).await
    }
}

async fn status(relay: &mut Reader, command: &str) -> String {
    let response = relay
        .exchange(&hex::decode(command).unwrap())
        .await
        .unwrap();
    hex::encode_upper(&response[response.len() - 2..])
}

fn test_with(card: Value) -> Value {
    let expected = json!({"sequence": [{"command": "SELECT", "count": 1}], "never": [{"command": "READ RECORD"}]});
    json!({"card": card, "payments": [{"amount": "1.00", "expectations": {"card": expected}}]})
}

#[tokio::test]
async fn the_card_changes_behind_one_connection() {
    let cards = [
        json!("contactless-k2"),
        json!({"extends": "contactless-k2", "blocked": true}),
    ];
    let (mut bench, run) = RelayBench::running(cards.map(test_with).into()).await;
    let mut relay = bench.connect_relay().await;
    assert_eq!(status(&mut relay, SELECT).await, "6A82");
    let switcloud = bench.poi.log_in().await;
    for answer in ["9000", "6283"] {
        let request = bench.poi.expect(1003).await;
        assert_eq!(status(&mut relay, "00B2010C00").await, "6985");
        assert_eq!(status(&mut relay, SELECT).await, answer);
        switcloud
            .write(&request, json!({"authorization": APPROVED}))
            .await;
        bench.poi.reply(&request, 0).await;
    }
    assert_eq!(bench.daemon.verdicts(&run).await, ["PASS"; 2]);
    assert_eq!(status(&mut relay, SELECT).await, "6A82");
}

#[tokio::test]
async fn a_relay_that_is_absent_or_goes_away_blames_no_terminal() {
    let (mut bench, run) = RelayBench::running(vec![test_with(json!("contactless-k2")); 2]).await;
    let switcloud = bench.poi.log_in().await;
    for connects in [false, true] {
        let mut request = bench.poi.next().await.unwrap();
        while request["header"]["mid"] == 1001 {
            bench.poi.reply(&request, 0).await;
            request = bench.poi.next().await.unwrap();
        }
        if connects {
            status(&mut bench.connect_relay().await, SELECT).await;
            bench
                .probe
                .process
                .stderr
                .line_with("connection has ended")
                .await;
        }
        switcloud
            .write(&request, json!({"authorization": APPROVED}))
            .await;
        bench.poi.reply(&request, 0).await;
    }
    assert_eq!(
        bench.daemon.verdicts(&run).await,
        ["NON CONCLUSIVE device_error"; 2]
    );
}

#[tokio::test]
async fn a_card_that_a_relay_cannot_show_is_not_run() {
    let leaving = json!({"extends": "contactless-k2", "rules": [{"when": {"command": "SELECT"}, "leave": true}]});
    let (mut bench, run) = RelayBench::running(vec![test_with(leaving)]).await;
    bench.poi.log_in().await;
    assert_eq!(bench.daemon.verdicts(&run).await, ["NOT RUN unsupported"]);
}
