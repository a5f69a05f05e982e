//! The routes for a lab's host simulator, with the test as the terminal and as its host.

use crate::rig::{card_bench::AID, outside::OutsideBench, reader::Reader, *};

const SENT: [(&str, &str); 8] = [
    ("9F02", "000000015000"),
    ("9F03", "000000000000"),
    ("9F1A", "0250"),
    ("95", "0000008000"),
    ("5F2A", "0978"),
    ("9A", "270104"),
    ("9C", "00"),
    ("9F37", "11223344"),
];

async fn bench_waiting(wait: &str) -> OutsideBench {
    let bench = OutsideBench::start(&["--host", "127.0.0.1:0", "--host-wait", wait]).await;
    bench.hold_payments().await;
    bench
}

async fn submit(bench: &OutsideBench, expected: Value) -> String {
    let payment = json!({"amount": "150.00", "expectations": {"issuer": expected}});
    let run = bench
        .daemon
        .submit(json!({"tests": [{"card": "contact-sda", "payments": [payment]}]}))
        .await;
    bench.payment_has_started().await;
    run
}

/// Gets an ARQC from the card, and returns field 55.
async fn field_55(bench: &OutsideBench, number: &'static str) -> String {
    let mut sent = SENT;
    sent[7].1 = number;
    let mut reader = Reader::power_on(&bench.probe.address).await;
    reader.select(&AID).await;
    reader.get_arqc(&sent).await
}

#[tokio::test]
async fn the_issuer_answers_what_the_host_received() {
    let bench = bench_waiting("0s").await;
    let early = json!({"icc_data": "9F270180"});
    assert_eq!(bench.post("authorization", &early).await.0, 409);
    for (pan, code, verdict) in [
        ("5413330089020011", "00", "PASS"),
        ("5413330089020029", "05", "FAIL expectation"),
    ] {
        let run = submit(&bench, json!({"arqc": "valid"})).await;
        let request = json!({"icc_data": field_55(&bench, "11223344").await, "pan": pan, "amount": 15000, "pin_block": "0412AC89ABCDEF67"});
        let (status, reply) = bench.post("authorization", &request).await;
        assert_eq!((status, text(&reply["response_code"])), (200, code));
        assert_eq!(text(&reply["icc_data"]).starts_with("91"), code == "00");
        bench.let_end("").await;
        assert_eq!(bench.daemon.verdicts(&run).await, [verdict]);
        assert!(
            !json!(bench.daemon.tests(&run).await)
                .to_string()
                .contains("0412AC89")
        );
    }
}

#[tokio::test]
async fn a_hosts_mistake_blames_no_terminal_and_stays_in_its_payment() {
    let bench = bench_waiting("0s").await;
    let large = "00".repeat(40_000);
    for (wrong, status) in [(Some("9F2"), 400), (Some(&large[..]), 413), (None, 409)] {
        let run = submit(&bench, json!({"arqc": "invalid"})).await;
        let right = json!({"icc_data": field_55(&bench, "11223344").await});
        assert_eq!(bench.post("authorization", &right).await.0, 200);
        let second = wrong.map_or(right, |wrong| json!({"icc_data": wrong}));
        assert_eq!(bench.post("authorization", &second).await.0, status);
        bench.let_end("").await;
        assert_eq!(
            bench.daemon.verdicts(&run).await,
            ["NON CONCLUSIVE device_error"]
        );
    }
}

#[tokio::test]
async fn a_late_authorization_fails_neither_its_payment_nor_the_next() {
    let bench = bench_waiting("0s").await;
    let run = submit(&bench, json!({"arqc": "valid"})).await;
    let late = json!({"icc_data": field_55(&bench, "11223344").await});
    bench.let_end("").await;
    assert_eq!(
        bench.daemon.verdicts(&run).await,
        ["NON CONCLUSIVE not_checked"]
    );

    let next = submit(&bench, json!({"arqc": "valid"})).await;
    field_55(&bench, "55667788").await;
    bench.post("authorization", &late).await;
    bench.let_end("").await;
    assert_eq!(
        bench.daemon.verdicts(&next).await,
        ["NON CONCLUSIVE not_checked"]
    );
}

#[tokio::test]
async fn a_reversal_that_may_be_another_payments_gives_no_verdict() {
    let bench = bench_waiting("0s").await;
    for (is_authorized, icc_data, status) in [
        (false, "9F36020001", 409),
        (true, "9F0206000000000001", 409),
        (true, "", 400),
    ] {
        let run = submit(&bench, json!({"reversal": true})).await;
        let request = json!({"icc_data": field_55(&bench, "11223344").await});
        if is_authorized {
            assert_eq!(bench.post("authorization", &request).await.0, 200);
        }
        let reversal = json!({"icc_data": icc_data});
        assert_eq!(bench.post("reversal", &reversal).await.0, status);
        bench.let_end("").await;
        let verdicts = bench.daemon.verdicts(&run).await;
        assert_eq!(verdicts, ["NON CONCLUSIVE device_error"]);
    }
}

#[tokio::test]
async fn a_reversal_counts_after_the_command_and_only_for_its_own_payment() {
    let bench = bench_waiting("10m").await;
    let mut earlier = None;
    for number in ["11223344", "55667788"] {
        let run = submit(&bench, json!({"reversal": true})).await;
        let request = json!({"icc_data": field_55(&bench, number).await});
        if let Some(earlier) = &earlier {
            assert_eq!(bench.post("reversal", earlier).await.0, 409);
        }
        bench.post("authorization", &request).await;
        bench.let_end("").await;
        assert_eq!(bench.post("reversal", &request).await, (200, json!({})));
        assert_eq!(bench.daemon.verdicts(&run).await, ["PASS"]);
        earlier = Some(request);
    }
}

#[tokio::test]
#[ignore = "needs the Python packages pyiso8583 and cardutil"]
async fn the_iso_8583_bridge_serves_a_client_on_another_library() {
    let bench = bench_waiting("10m").await;
    let folder = &bench.daemon.folder;
    folder
        .run_tool("python3", &["-m", "venv", "python"])
        .await
        .exits(0);
    let python = folder.path("python/bin/python");
    let python = python.to_str().unwrap();
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/iso8583");
    let install = [
        "-m",
        "pip",
        "install",
        "--quiet",
        "cardutil",
        "-r",
        &format!("{examples}/requirements.txt"),
    ];
    folder.run_tool(python, &install).await.exits(0);
    let mut command = tokio::process::Command::new(python);
    command.args([
        &format!("{examples}/bridge.py"),
        "--listen",
        "127.0.0.1:0",
        "--swittest",
        &bench.host,
    ]);
    let bridge = Process::start(&mut command);
    let line = bridge.stdout.line_with("listening on port").await;
    let port = line.rsplit(' ').next().unwrap();
    folder.write("client.py", include_str!("iso8583_client.py"));
    let send = async |kind: &str, icc_data: &str| {
        let arguments = [
            "client.py",
            port,
            kind,
            "5413330089020011",
            "000000015000",
            icc_data,
        ];
        folder.run_tool(python, &arguments).await.exits(0).stdout
    };
    for (request, answer, number) in [("0100", "0110", "11223344"), ("0200", "0210", "55667788")] {
        let run = submit(&bench, json!({"arqc": "valid", "reversal": true})).await;
        let icc_data = field_55(&bench, number).await;
        assert_has(
            &send(request, &icc_data).await,
            &format!("{answer} 000123 00 91"),
        );
        assert_has(&send("0400", &icc_data).await, "0410 000123 00");
        bench.let_end("").await;
        assert_eq!(bench.daemon.verdicts(&run).await, ["PASS"]);
    }
    assert_has(&send("0100", "9F270180").await, "0110 000123 96");
}
