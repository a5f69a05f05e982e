//! Reports that once gave a wrong verdict, or could.

use crate::rig::{
    fitnesse::{Fit, html},
    *,
};

const ONLINE: &str = "DF81290830F0F000B0F0FF00";
const TRY_AGAIN: &str = "DF8129087010F0F000F0FF00";

fn expecting(expectations: Value) -> Value {
    json!({"payments": [{"amount": "5.00", "expectations": expectations}]})
}

/// Runs one test on a terminal that writes these logs and this result.
async fn judged(
    daemon: &Daemon,
    poi: &mut Device,
    test: Value,
    logs: Value,
    update: Value,
) -> Value {
    let run = daemon.submit(json!({"tests": [test]})).await;
    let switcloud = poi.log_in().await;
    poi.report(&switcloud, logs, update).await;
    daemon.tests(&run).await.remove(0)
}

fn results(test: &Value) -> Vec<Option<bool>> {
    test["payments"][0]["checks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|check| check["ok"].as_bool())
        .collect()
}

#[tokio::test]
async fn a_completion_is_judged_by_the_last_of_several_values() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let part = json!({"transaction_data": {"tags": {"9F27": "80"}}});
    let test = expecting(json!({"authorization": part, "completion": part}));
    let update = json!({"state": "COMPLETED", "authorization": ONLINE, "completion": APPROVED});
    let test = judged(
        &daemon,
        &mut poi,
        test,
        json!({"all_tags": "9F2701809F270140"}),
        update,
    )
    .await;

    assert_eq!(test["verdict"], "FAIL");
    assert_eq!(results(&test), vec![Some(true), Some(false)]);
    assert_has(
        &daemon.cli(&["show", "last"]).await.exits(0).stdout,
        "the all_tags log has 2 values of 9F27 (80, 40), and the last counts",
    );
}

#[tokio::test]
async fn the_pin_block_counts_as_tag_99_also_when_it_is_judged_again() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let test =
        test_of(json!({"transaction_data": {"tags_present": ["99"], "tags_not_present": ["99"]}}));
    let update = json!({"authorization": APPROVED, "pin_block": "C0FFEE0123456789"});
    let first = judged(
        &daemon,
        &mut poi,
        test.clone(),
        json!({"all_tags": "9C0100"}),
        update,
    )
    .await;
    assert_eq!(results(&first), [Some(true), Some(false)]);

    daemon.folder.write("test 0.json", test.to_string());
    let again = daemon
        .cli(&["rejudge", "last", "test 0.json", "--json"])
        .await
        .exits(1)
        .json();
    assert_eq!(results(&again["results"][0]), [Some(true), Some(false)]);
}

#[tokio::test]
async fn a_terminal_that_states_another_decision_than_its_kernel_does_not_pass() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    for (authorization, stated, contradicted) in [
        (APPROVED, "DECLINED", Some("APPROVED")),
        (DECLINED, "APPROVED", Some("DECLINED")),
        (ONLINE, "APPROVED", None),
        (ONLINE, "DECLINED", None),
    ] {
        let update =
            json!({"state": "COMPLETED", "authorization": authorization, "outcome_status": stated});
        let test = test_of(json!({"outcome_parameter_set": {"cvm": "NO CVM"}}));
        let test = judged(&daemon, &mut poi, test, json!({}), update).await;
        let reason = contradicted.map(|kernel| {
            let message = format!(
                "the terminal wrote the outcome_status {stated}, but its last outcome parameter \
                 set says {kernel}"
            );
            json!({"code": "contradiction", "message": message})
        });
        assert_eq!(test["verdict"] == "PASS", reason.is_none());
        assert_eq!(test["reason"], json!(reason));
    }
}

#[tokio::test]
async fn a_value_that_cannot_be_read_chooses_no_branch() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let step = "<TestStep><StartPayment amount='5.00'/><TestAssertion field='data_record.57' \
         present='true'/></TestStep>";
    for case in [
        format!("<If>{step}<Then><Fail/></Then></If>"),
        format!("{step}<Join type='andjoin'><Fail/><Else><Pass/></Else></Join>"),
    ] {
        for (record, verdict) in [
            ("FF81050357015F", "FAIL script"),
            ("FF8105039C0100", "PASS"),
            ("FF81052057015F", "NON CONCLUSIVE not_checked"),
        ] {
            let script = format!("<TestSuite><TestCase>{case}</TestCase></TestSuite>");
            let run = daemon.submit(json!({"script": script})).await;
            let switcloud = poi.log_in().await;
            poi.report(
                &switcloud,
                json!({}),
                json!({"authorization": format!("{APPROVED}{record}")}),
            )
            .await;
            assert_eq!(daemon.verdicts(&run).await, [verdict], "{case} {record}");
        }
    }
}

#[tokio::test]
async fn negation_never_makes_a_missing_tag_hold() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let logs = json!({"all_tags": "9C0100"});
    let update = json!({"authorization": APPROVED});
    let pay = "<StartPayment amount='5.00'/>";
    let keep = format!("<TestStep>{pay}</TestStep><SetParameter name='first' field='9F26'/>");
    for case in [
        format!(
            "<TestStep matchResult='false'>{pay}<TestAssertion field='9F26' \
             equals='0000000000000000'/></TestStep>"
        ),
        format!(
            "<TestStep matchResult='false'>{pay}<TestAssertion field='l2' equals='OK'/></TestStep>"
        ),
        format!(
            "{keep}<TestStep matchResult='false'><TestAssertion value='${{first}}' \
             equals='00'/></TestStep>"
        ),
        format!("{keep}<TestStep><TestAssertion field='9F26' equals='${{first}}'/></TestStep>"),
    ] {
        let run = daemon
            .submit(
                json!({"script": format!("<TestSuite><TestCase>{case}</TestCase></TestSuite>")}),
            )
            .await;
        let switcloud = poi.log_in().await;
        poi.report(&switcloud, logs.clone(), update.clone()).await;
        assert_eq!(daemon.verdicts(&run).await, ["FAIL expectation"], "{case}");
    }

    let mut fit = Fit::start(daemon.command(&[])).await;
    fit.send(&html(&format!(
        "|script|Bench|{POI}|\n|show|pay|5.00|\n|check not|9F26|0000000000000000|"
    )))
    .await;
    let switcloud = poi.log_in().await;
    poi.report(&switcloud, logs, update).await;
    let (page, counts) = fit.answer().await;
    assert_eq!(counts, [0, 1, 0, 0]);
    assert_has(&page, "there is no tag 9F26");
}

#[tokio::test]
async fn an_outcome_that_asks_for_a_restart_may_be_followed_by_another_after_the_reply() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let tries_again = test_of(json!({"outcome_parameter_set": {"status": "TRY AGAIN"}}));
    let run = daemon
        .submit(json!({"tests": [expects_approval(), tries_again]}))
        .await;
    let switcloud = poi.log_in().await;
    let first_word = json!({"state": "INITIATED", "authorization": TRY_AGAIN});

    let request = poi.expect(1003).await;
    switcloud.write(&request, first_word.clone()).await;
    poi.reply(&request, 0).await;
    // The daemon reads a connection in order, so it has had the reply once it shows this alert.
    poi.alert(1, "tap again").await;
    daemon
        .bench_where(POI, |bench| bench["alert"].is_object())
        .await;
    switcloud
        .write(&request, json!({"authorization": APPROVED}))
        .await;

    poi.report(&switcloud, json!({}), first_word).await;
    assert_eq!(daemon.verdicts(&run).await, ["PASS", "PASS"]);
}

#[tokio::test]
async fn all_of_kernel_8s_containers_are_read() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let authorization = [
        tlv("9F8210", "10F0F000B0F0FF00"),
        tlv("BF8102", "57025413 9F0206000000000500"),
        tlv("BF8103", &tlv("9F8204", "0013000000FF")),
        tlv("9F8205", "03000000130000000000000000"),
    ];
    let test = test_of(json!({
        "error_indication": {"l2": "EDA MAC FAILED"},
        "user_interface_request_data": {"message_identifier": "APPROVED"},
        "data_record": {"tags": {"9F02": "000000000500"}, "tags_not_present": ["57"]},
        "discretionary_data": {"tags_present": ["9F8204"]},
    }));
    let test = judged(
        &daemon,
        &mut poi,
        test,
        json!({}),
        json!({"authorization": authorization.concat()}),
    )
    .await;
    assert_eq!(results(&test), [true, true, true, false, true].map(Some));
}

#[tokio::test]
async fn filler_hides_no_tag() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let update =
        json!({"authorization": format!("{APPROVED}FF81050E9C0100FFFF9F0306000000000000")});
    let test =
        test_of(json!({"data_record": {"tags": {"9C": "00"}, "tags_not_present": ["9F03"]}}));
    assert_eq!(
        results(&judged(&daemon, &mut poi, test, json!({}), update).await),
        [Some(true), Some(false)]
    );
}

#[tokio::test]
async fn what_can_be_read_of_a_broken_part_is_used() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let broken = tlv("FF8106", "DF8115060000000000FF 5A7F5413330089020011");
    let update = json!({"authorization": format!("{broken}{APPROVED}")});
    assert_eq!(
        judged(&daemon, &mut poi, expects_approval(), json!({}), update).await["verdict"],
        "PASS"
    );

    let shown = daemon.cli(&["show", "last", "0"]).await.exits(0).stdout;
    for part in [
        "tag 5A has a length of 127",
        "l2: OK",
        "(10 bytes not read)",
        "status: APPROVED",
    ] {
        assert_has(&shown, part);
    }
    assert!(
        !daemon
            .cli(&["show", "last", "0", "--json"])
            .await
            .stdout
            .contains("541333")
    );
}
