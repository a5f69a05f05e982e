//! The embedded Switcloud, as a POI sees it.

use reqwest::Method;

use crate::rig::*;

#[tokio::test]
async fn a_poi_reads_its_transaction_data_in_the_written_order() {
    let daemon = Daemon::with("payments.randoms_tag = 'DF8F01'").await;
    daemon.folder.write(
        "suites/trd/tests/t.yaml",
        "payments:
  - trd: { 9F02: 000000001500, 5F2A: 0978, 9C: 00, 9F7C: '', 9F53: 1E10 }
    randoms: [0102, 03]
    authorization_response: 8A023030",
    );
    let mut poi = Device::poi(&daemon).await;
    daemon.submit(json!({"suite": "trd"})).await;
    let switcloud = poi.log_in().await;
    let request = poi.expect(1003).await;
    assert_eq!(request["payload"]["authorization_response"], "8A023030");
    let payment = switcloud.get(&Switcloud::path_of(&request)).await;
    assert_eq!(
        payment["trd"],
        "9F0206000000001500 5F2A020978 9C0100 9F7C00 9F53021E10 DF8F0103010203".replace(' ', "")
    );
    assert_eq!(payment["poi_id"], POI);
}

#[tokio::test]
async fn a_poi_reads_all_four_scopes() {
    let daemon = Daemon::start().await;
    let configs = json!({
        "keys": {
            "capks": {
                "k": {
                    "rid": "A000000004",
                    "index": "05",
                    "modulus": "B8 04",
                    "exponent": "03",
                    "hash": "00",
                },
            },
            "capk_list": {"name": "keys", "capks": ["k"]},
        },
        "revoked": {
            "crs": {"c": {"rid": "A000000004", "index": "05", "serial_number": "000001"}},
            "cr_list": {"name": "revoked", "crs": ["c"]},
        },
        "ranges": {
            "bins": {"b": {"min_range": 510000, "max_range": 559999}},
            "bin_lists": {"l": {"name": "l", "bins": ["b"]}},
            "bin_config": {"name": "ranges", "bin_lists": ["l"]},
        },
    });
    let names = json!({
        "name": "till",
        "emv_config": "shop",
        "capk_list": "keys",
        "cr_list": "revoked",
        "bin_config": "ranges",
    });
    let mut poi = Device::poi(&daemon).await;
    daemon
        .submit(
            json!({"tests": [with(expects_approval(), "poi_config", names)], "configs": configs}),
        )
        .await;
    let switcloud = poi.log_in().await;
    let payment = switcloud
        .get(&Switcloud::path_of(&poi.expect(1003).await))
        .await;

    let config = switcloud
        .get(&format!(
            "/api/config/poi-configs/{}?with_related=true",
            text(&payment["poi_config_id"])
        ))
        .await;
    assert_eq!(config["name"], "till");
    assert_eq!(
        config["emv_config"]["emv_nominal_list"]["emvs"][1]["aid"],
        "A000000003"
    );
    assert_eq!(config["capk_list"]["capks"][0]["modulus"], "B804");
    assert_eq!(config["cr_list"]["crs"][0]["serial_number"], "000001");
    assert_eq!(
        config["bin_config"]["bin_lists"][0]["bins"][0]["max_range"],
        559999
    );
    let alone = switcloud
        .get(&format!(
            "/api/config/capk-lists/{}",
            text(&config["capk_list_id"])
        ))
        .await;
    assert_eq!(alone["name"], "keys");
    assert_eq!(alone["capks"], Value::Null);
}

#[tokio::test]
async fn credentials_serve_one_run_on_one_bench() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let mut neighbour = Device::named(&daemon, "neighbour").await;
    let run = daemon.submit(json!({"tests": [expects_approval()]})).await;
    daemon
        .submit(json!({"poi_id": "neighbour", "tests": [expects_approval()]}))
        .await;
    let ours = poi.log_in().await;
    let theirs = neighbour.log_in().await;
    let request = poi.expect(1003).await;
    let path = Switcloud::path_of(&request);

    assert_eq!(ours.ask_token("wrong").await.status(), 401);
    let forged = theirs
        .request(Method::PUT, &path)
        .json(&json!({"authorization": APPROVED}))
        .send()
        .await;
    assert_eq!(forged.unwrap().status(), 404);
    ours.write(&request, json!({"authorization": DECLINED}))
        .await;
    poi.reply(&request, 0).await;
    assert_eq!(daemon.verdicts(&run).await, ["FAIL expectation"]);
    assert_eq!(
        ours.ask_token(text(&ours.credentials["client_secret"]))
            .await
            .status(),
        401
    );
}

#[tokio::test]
async fn a_result_that_a_refused_write_would_have_changed_is_not_judged() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let declined = json!({"authorization": DECLINED, "completion": ""});
    let too_large = json!({"authorization": "00".repeat(3 << 20)});
    for (refused, later, verdict) in [
        (&declined, None, "NON CONCLUSIVE protocol_error"),
        (
            &declined,
            Some(json!({"state": "COMPLETED"})),
            "NON CONCLUSIVE protocol_error",
        ),
        (
            &json!({"authorisation": DECLINED}),
            Some(json!({"state": "COMPLETED"})),
            "NON CONCLUSIVE protocol_error",
        ),
        (&too_large, None, "NON CONCLUSIVE protocol_error"),
        (
            &declined,
            Some(json!({"authorization": DECLINED})),
            "FAIL expectation",
        ),
        (&too_large, Some(json!({"authorization": APPROVED})), "PASS"),
    ] {
        let run = daemon.submit(json!({"tests": [expects_approval()]})).await;
        let switcloud = poi.log_in().await;
        let request = poi.expect(1003).await;
        switcloud
            .write(&request, json!({"authorization": APPROVED}))
            .await;
        assert_ne!(
            switcloud
                .patch(&Switcloud::path_of(&request), refused)
                .await,
            Some(200)
        );
        if let Some(later) = later {
            switcloud.write(&request, later).await;
        }
        poi.reply(&request, 0).await;
        assert_eq!(daemon.verdicts(&run).await, [verdict]);
    }
}

#[tokio::test]
async fn a_log_whose_latest_write_was_refused_spoils_the_checks_that_need_it() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let needs_log = test_of(json!({"transaction_data": {"tags": {"9F27": "80"}}}));
    let invalid = json!({"all_tags": "9F270140", "trace": ""});
    let too_large = json!({"trace": "x".repeat(5 << 20)});
    for (test, refused, later, verdict) in [
        (
            &needs_log,
            &invalid,
            json!({}),
            "NON CONCLUSIVE missing_log",
        ),
        (
            &needs_log,
            &too_large,
            json!({"trace": "x"}),
            "NON CONCLUSIVE missing_log",
        ),
        (
            &needs_log,
            &invalid,
            json!({"all_tags": "9F270140"}),
            "FAIL expectation",
        ),
        (&expects_approval(), &too_large, json!({}), "PASS"),
    ] {
        let run = daemon.submit(json!({"tests": [test]})).await;
        let switcloud = poi.log_in().await;
        let request = poi.expect(1003).await;
        switcloud
            .write_log(&request, json!({"all_tags": "9F270180"}))
            .await;
        assert_ne!(
            switcloud
                .patch(&switcloud.log_path_of(&request).await, refused)
                .await,
            Some(200)
        );
        switcloud.write_log(&request, later).await;
        switcloud
            .write(&request, json!({"authorization": APPROVED}))
            .await;
        poi.reply(&request, 0).await;
        assert_eq!(daemon.verdicts(&run).await, [verdict]);
    }
}
