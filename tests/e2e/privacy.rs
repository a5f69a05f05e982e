//! Secrets and card data stay out of the store, the log and the API.

use crate::rig::{kernel::KernelBench, *};

const PAN: &str = "5413339876540019";
const PIN_BLOCK: &str = "C0FFEE0123456789";

/// Everything that the daemon has said or written about a run, once it has been killed.
async fn all_traces(mut daemon: Daemon, run: &str) -> String {
    daemon.ended(run).await;
    let mut traces = String::new();
    for route in [
        "",
        "/tests",
        "/messages",
        "/events",
        "/report?format=html",
        "/report?format=junit",
    ] {
        traces += &daemon.text(&format!("/api/v1/runs/{run}{route}")).await;
    }
    traces += &daemon.text("/metrics").await;
    daemon.cli(&["backup", "copy.db"]).await.exits(0);
    daemon.process.signal("KILL").await;
    traces += &daemon.process.end().await.stderr;
    traces
        + &daemon.folder.stored_text("swittest.db").await
        + &daemon.folder.stored_text("copy.db").await
}

/// Pays with card data and a PIN in every place that can hold them.
async fn traces_of_a_payment(keep_card_data: bool) -> String {
    let daemon = Daemon::with("log.level = 'debug'").await;
    let mut poi = Device::poi(&daemon).await;
    let test = test_of(
        json!({"data_record": {"tags": {"5A": "541333xxxxxx0019", "57": "00", "99": "00"}}}),
    );
    let run = daemon
        .submit(json!({"tests": [test], "keep_card_data": keep_card_data}))
        .await;
    let switcloud = poi.log_in().await;
    let request = poi.expect(1003).await;
    let tags = format!("5A08{PAN}570B{PAN}D251229908{PIN_BLOCK}");
    let logs =
        json!({"all_tags": tags, "apdus": format!("< 70 {tags}"), "trace": format!("pan={PAN}")});
    switcloud.write_log(&request, logs).await;
    let secret = text(&switcloud.credentials["client_secret"]);
    let careless = json!({
        "config": format!("{secret} {}", switcloud.token),
        "meta_data": "PIN block: 0BADC0DE",
    });
    switcloud.write_log(&request, careless).await;
    switcloud
        .write(
            &request,
            json!({"authorization": format!("{APPROVED}FF810521{tags}"), "pin_block": PIN_BLOCK}),
        )
        .await;
    poi.answer(
        &request,
        json!({"status": {"code": 0, "message": format!("paid by {PAN} as {secret}")}}),
    )
    .await;

    let checks = daemon.tests(&run).await[0]["payments"][0]["checks"].clone();
    assert_eq!(
        checks
            .as_array()
            .unwrap()
            .iter()
            .filter(|check| check["ok"] == true)
            .count(),
        1,
        "{checks}"
    );
    let traces = all_traces(daemon, &run).await;
    for secret in [PIN_BLOCK, "0BADC0DE", secret, &switcloud.token] {
        assert!(!traces.contains(secret), "{secret}");
    }
    traces
}

#[tokio::test]
async fn card_data_is_masked_only_after_it_is_judged() {
    let traces = traces_of_a_payment(false).await;
    assert!(traces.contains("5A08541333******0019"));
    assert!(!traces.contains(PAN));
}

#[tokio::test]
async fn card_data_can_be_kept_but_never_a_pin() {
    assert!(
        traces_of_a_payment(true)
            .await
            .contains(&format!("5A08{PAN}"))
    );
}

#[tokio::test]
async fn a_users_credentials_are_kept_nowhere_even_if_the_poi_repeats_them() {
    let daemon = Daemon::with("log.level = 'debug'").await;
    let mut poi = Device::poi(&daemon).await;
    let credentials = json!({
        "switcloud_url": "https://own-backend.example",
        "client_id": "own-client",
        "client_secret": "own-secret",
        "attestation_header_name": "X-Attested",
        "attestation_header_value": "own-attestation",
    });
    let run = daemon
        .submit(json!({"payments": [{}], "credentials": credentials}))
        .await;
    let request = poi.expect(1002).await;
    assert_eq!(request["payload"], credentials);
    poi.answer(
        &request,
        json!({
            "status": {"code": 32, "message": "bad own-secret, own-attestation"},
            "echo": credentials,
        }),
    )
    .await;

    let traces = all_traces(daemon, &run).await;
    assert!(traces.contains("credentials_refused"));
    assert!(!traces.contains("own-"));
}

#[tokio::test]
async fn the_secrets_of_the_settings_are_kept_nowhere_even_if_the_poi_repeats_them() {
    let daemon = Daemon::with(
        "log.level = 'debug'
devices.secret = 'planted-device'
[switcloud]
url = 'http://127.0.0.1:1'
client_id = 'id'
client_secret = 'planted-client'
attestation_header_name = 'X-Attested'
attestation_header_value = 'planted-header'",
    )
    .await;
    let poi = Device::websocket(
        &daemon.device_http,
        &[("x-switstack-client-attestation", "planted-device")],
    )
    .await;
    let mut poi = poi.unwrap().seated(&daemon, POI, "poi").await;
    let run = daemon
        .submit(json!({"payments": [{"payment_id": POI}]}))
        .await;
    let login = poi.expect(1002).await;
    assert_eq!(login["payload"]["client_secret"], "planted-client");
    poi.reply(&login, 0).await;
    poi.expect(1003).await;
    poi.alert(
        1,
        "I know planted-device, planted-client and planted-header",
    )
    .await;

    let traces = all_traces(daemon, &run).await;
    assert!(traces.contains("I know [redacted], [redacted] and [redacted]"));
    assert!(!traces.contains("planted"));
}

#[tokio::test]
async fn a_pan_is_kept_nowhere_however_it_is_written() {
    let daemon = Daemon::with("log.level = 'debug'").await;
    let mut poi = Device::poi(&daemon).await;
    let test = test_of(json!({"transaction_data": {"tags": {"DF01": "00", "DF02": "00"}}}));
    let run = daemon
        .submit(json!({"tests": [test, expects_approval()]}))
        .await;
    let switcloud = poi.log_in().await;
    let tags = [
        tlv("9F5E", &format!("{PAN}01")),
        tlv("DF01", &format!("0{PAN}F")),
        tlv("DF02", &hex::encode(PAN)),
        ["DF812A", "DF812B", "5F53"]
            .map(|tag| tlv(tag, "BADC0FFEE0"))
            .concat(),
    ];
    poi.report(
        &switcloud,
        json!({"all_tags": tags.concat()}),
        json!({"authorization": APPROVED}),
    )
    .await;
    poi.expect(1003).await;
    let words = format!(
        "read 5A 08 54 13 33 98 76 54 00 19, or 54:13:33:98:76:54:00:19; PIN c0 ff ee 01 23 45 \
         67 89; %B{PAN}^DOE/JANE^3112201?"
    );
    poi.alert(1, &words).await;

    let shown = daemon.cli(&["show", "last", "0"]).await.exits(0).stdout;
    let traces = all_traces(daemon, &run).await + &shown;
    assert_has(&traces, "DF01090541333******0019F");
    for secret in [
        PAN,
        &hex::encode(PAN),
        "BADC0FFEE0",
        "98 76 54",
        "98:76:54",
        "ee 01 23",
        "DOE/JANE",
        "^3112201",
    ] {
        assert!(!traces.contains(secret), "{secret}");
    }
}

#[tokio::test]
async fn a_card_anywhere_in_a_script_is_masked_in_its_reports() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let script = "<TestSuite><TestCase name='case ${card}'>
        <TestStep name='pay with ${card}'>
            <StartPayment config='shop' amount='5.00' card='${card}'/>
        </TestStep>
        <If><TestStep><TestAssertion value='${card}' equals='${card}00'/></TestStep><Then/></If>
        <Fail message='refused ${card}'/>
    </TestCase></TestSuite>";
    let card = format!("{MASTERCARD}5A08{PAN}");
    let run = daemon
        .submit(json!({"script": script, "parameters": {"card": card}}))
        .await;
    assert_eq!(daemon.verdicts(&run).await, ["FAIL script"]);
    for format in ["html", "junit", "json"] {
        let report = daemon.cli(&["report", &run, format]).await.exits(0).stdout;
        assert_has(
            &report,
            &format!("refused {MASTERCARD}5A08541333******0019"),
        );
        assert!(!report.contains(PAN), "{report}");
    }
}

/// The test names a shipped card, so its data can only come from the card itself.
#[tokio::test]
async fn a_software_cards_secrets_are_kept_nowhere() {
    let KernelBench {
        daemon,
        mut probe,
        _poi,
    } = KernelBench::start("log.level = 'debug'", &[]).await;
    let expectations = json!({"card": {"never": [{"command": "VERIFY"}], "agrees": true}});
    let payment = json!({"amount": "1.00", "expectations": expectations});
    let config = json!({"emv_config": "contact"});
    let test = |card| json!({"card": card, "poi_config": config, "payments": [payment]});
    let run = daemon
        .submit(json!({"tests": [test("contact-sda"), test("contact-cda")]}))
        .await;
    assert_eq!(daemon.verdicts(&run).await, ["FAIL expectation"; 2]);
    let mut traces = daemon.text(&format!("/runs/{run}/tests/0")).await;
    traces += &daemon.cli(&["show", "last", "0"]).await.stdout;
    traces += &all_traces(daemon, &run).await;
    probe.process.signal("TERM").await;
    traces += &probe.process.end().await.stderr;

    assert_has(&traces, "541333******0011");
    let name = hex::encode_upper("TEST/SWITTEST");
    for secret in [
        "5413330089020011",
        "241234FF",
        "\"pin\"",
        "0123456789ABCDEFFEDCBA",
        "TEST/SWITTEST",
        &name,
    ] {
        assert!(!traces.contains(secret), "{secret}");
    }
}
