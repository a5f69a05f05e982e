//! The forms of a run, the queue, and cancelling.

use crate::rig::*;

#[tokio::test]
async fn runs_on_one_bench_take_turns_in_order() {
    let daemon = Daemon::start().await;
    let mut runs = Vec::new();
    for name in ["a", "b", "c"] {
        runs.push(
            daemon
                .submit(json!({"payments": [{"payment_id": name}, {"payment_id": name.repeat(2)}]}))
                .await,
        );
    }
    daemon
        .run_where(&runs[1], |run| {
            run["waiting"]
                .as_str()
                .is_some_and(|waiting| waiting.contains(&runs[0]))
        })
        .await;

    let mut poi = Device::poi(&daemon).await;
    for (run, name) in runs.iter().zip(["a", "b", "c"]) {
        poi.log_in().await;
        for id in [name.to_owned(), name.repeat(2)] {
            let request = poi.expect(1003).await;
            assert_eq!(request["payload"]["payment_id"], id);
            let bench = daemon.get(&format!("benches/{POI}")).await;
            assert_eq!(text(&bench["state"]), "busy");
            assert_eq!(text(&bench["run"]), run.as_str());
            poi.reply(&request, 0).await;
        }
        assert_eq!(daemon.ended(run).await["verdict"], "PASS");
    }
    assert_eq!(daemon.get(&format!("benches/{POI}")).await["state"], "idle");
}

#[tokio::test]
async fn a_stuck_bench_delays_no_other() {
    let daemon = Daemon::start().await;
    let mut stuck = Device::named(&daemon, "stuck").await;
    let slow = daemon
        .submit(json!({"poi_id": "stuck", "suite": "example"}))
        .await;
    stuck.log_in().await;
    stuck.expect(1003).await;

    let _sim = daemon.sim(&[]).await;
    let run = daemon.submit(json!({"suite": "example"})).await;
    assert_eq!(daemon.verdicts(&run).await, ["PASS"; 10]);
    assert_eq!(
        daemon.get(&format!("runs/{slow}?wait=1ms")).await["state"],
        "running"
    );
}

#[tokio::test]
async fn a_cancel_takes_effect_after_the_payment_in_flight() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon
        .submit(json!({"tests": [expects_approval(), expects_approval()]}))
        .await;
    let queued = daemon.submit(json!({"tests": [expects_approval()]})).await;
    let switcloud = poi.log_in().await;
    let request = poi.expect(1003).await;
    daemon.cancel(&queued).await;
    assert_eq!(daemon.verdicts(&queued).await, ["NOT RUN cancelled"]);
    daemon.cancel(&run).await;
    switcloud
        .write(&request, json!({"authorization": APPROVED}))
        .await;
    poi.reply(&request, 0).await;

    assert_eq!(daemon.verdicts(&run).await, ["PASS", "NOT RUN cancelled"]);
    let ended = daemon.ended(&run).await;
    assert_eq!(text(&ended["state"]), "cancelled");
    assert_eq!(text(&ended["verdict"]), "NON CONCLUSIVE");
    daemon.cancel(&run).await;
    assert_eq!(daemon.ended(&run).await, ended);
    daemon.submit(json!({"payments": [{}]})).await;
    poi.expect(1002).await;
}

#[tokio::test]
async fn a_test_that_is_cancelled_between_its_payments_is_no_pass() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon
        .submit(json!({"tests": [{"payments": [{"amount": "1"}, {"amount": "2"}]}]}))
        .await;
    let switcloud = poi.log_in().await;
    let request = poi.expect(1003).await;
    daemon.cancel(&run).await;
    switcloud
        .write(&request, json!({"authorization": APPROVED}))
        .await;
    poi.reply(&request, 0).await;
    assert_eq!(daemon.verdicts(&run).await, ["NON CONCLUSIVE cancelled"]);
}

#[tokio::test]
async fn a_failed_payment_is_the_last_of_its_test() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let payment = &expects_approval()["payments"][0];
    let run = daemon
        .submit(json!({
            "tests": [
                {"vcard": ["one", "two", "three"], "payments": [payment, payment, payment]},
            ],
        }))
        .await;
    let switcloud = poi.log_in().await;
    assert_eq!(
        poi.pay(&switcloud, APPROVED).await["payload"]["vcard_data"],
        "one"
    );
    assert_eq!(
        poi.pay(&switcloud, DECLINED).await["payload"]["vcard_data"],
        "two"
    );

    let test = daemon.tests(&run).await.remove(0);
    assert_eq!(text(&test["verdict"]), "FAIL");
    assert_eq!(test["payments"].as_array().unwrap().len(), 2);
    assert_eq!(
        test["payments"][1]["checks"],
        json!([
            {
                "field": "authorization.outcome_parameter_set.status",
                "expected": "APPROVED",
                "actual": "DECLINED",
                "ok": false,
            },
        ])
    );
}

#[tokio::test]
async fn a_run_of_bare_payments_sends_what_the_user_gave() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let credentials = json!({
        "switcloud_url": "https://backend.example:8000",
        "client_id": "id",
        "client_secret": "s3cret",
    });
    let payments = [
        json!({"payment_id": "P-1", "vcard_data": "any card"}),
        json!({}),
        json!({"status_code": 32}),
    ];
    let run = daemon
        .submit(json!({"payments": payments, "credentials": credentials}))
        .await;
    let login = poi.expect(1002).await;
    assert_eq!(login["payload"], credentials);
    poi.reply(&login, 0).await;
    for sent in [&payments[0], &json!({}), &json!({})] {
        let request = poi.expect(1003).await;
        assert_eq!(&request["payload"], sent);
        poi.reply(&request, 0).await;
    }
    assert_eq!(
        daemon.verdicts(&run).await,
        ["PASS", "PASS", "FAIL expectation"]
    );
}

#[tokio::test]
async fn an_error_code_can_be_what_a_test_expects() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let unknown = json!({"payment_id": "00000000-0000-4000-8000-000000000000"});
    let run = daemon
        .submit(json!({"payments": [with(unknown.clone(), "status_code", 32), unknown]}))
        .await;
    assert_eq!(
        daemon.verdicts(&run).await,
        ["PASS", "NON CONCLUSIVE device_error"]
    );
}

#[tokio::test]
async fn a_websocket_poi_is_never_sent_a_payment_without_a_uuid() {
    let daemon = Daemon::start().await;
    let mut poi = Device::android(&daemon).await;
    let run = daemon
        .submit(json!({"payments": [{}, {"payment_id": "P-1"}, {"payment_id": POI}]}))
        .await;
    poi.log_in().await;
    let request = poi.expect(1003).await;
    assert_eq!(request["payload"]["payment_id"], POI);
    poi.reply(&request, 0).await;
    assert_eq!(
        daemon.verdicts(&run).await,
        ["NOT RUN unsupported", "NOT RUN unsupported", "PASS"]
    );
}

#[tokio::test]
async fn only_tests_that_do_not_apply_may_be_left_out_of_a_pass() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let plain = json!({"payments": [{"amount": "1"}]});
    let tests = [
        with(plain.clone(), "ics", json!(["pin"])),
        with(plain.clone(), "ics", json!(["cash"])),
        with(plain.clone(), "ics_not", json!(["PIN"])),
    ];
    let run = daemon.submit(json!({"tests": tests, "ics": ["PIN"]})).await;
    assert_eq!(
        daemon.verdicts(&run).await,
        ["PASS", "NOT RUN not_applicable", "NOT RUN not_applicable"]
    );
    assert_eq!(daemon.ended(&run).await["verdict"], "PASS");

    let misspelt = daemon.submit(json!({"tests": tests, "ics": ["pim"]})).await;
    assert_has(
        &daemon.ended(&misspelt).await["warnings"].to_string(),
        "check their spelling: pim",
    );
    assert_eq!(
        daemon
            .post("runs", &json!({"poi_id": POI, "tests": tests, "ics": [""]}))
            .await
            .0,
        422
    );

    let run = daemon
        .submit(json!({"tests": [plain, {"payments": [{"randoms": ["01"]}]}]}))
        .await;
    assert_eq!(daemon.verdicts(&run).await, ["PASS", "NOT RUN unsupported"]);
    assert_eq!(daemon.ended(&run).await["verdict"], "NON CONCLUSIVE");
}

#[tokio::test]
async fn a_run_keeps_the_configuration_that_it_was_given() {
    let daemon = Daemon::start().await;
    let run = daemon
        .submit(json!({"suite": "example", "select": "1"}))
        .await;
    daemon
        .folder
        .edit("suites/configs/shop.yaml", "000000005000", "000000009000");
    let daemon = daemon.restart("KILL").await;
    let _sim = daemon.sim(&[]).await;

    assert_eq!(daemon.verdicts(&run).await, ["PASS"]);
    let stored = daemon.get(&format!("runs/{run}/tests/0")).await;
    assert_has(
        text(&stored["config"]["emv_scope"]["emvs"]["mastercard"]["tlv"]),
        "DF812606000000005000",
    );
    let again = daemon
        .submit(json!({"suite": "example", "select": "1"}))
        .await;
    assert_eq!(daemon.verdicts(&again).await, ["FAIL expectation"]);
}
