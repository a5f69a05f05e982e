//! Judging stored evidence again.

use crate::{
    recording::{PAN, approval},
    rig::*,
};

#[tokio::test]
async fn rejudge_holds_old_evidence_against_edited_tests_with_no_terminal() {
    let daemon = Daemon::start().await;
    let sim = daemon.sim(&[]).await;
    daemon.cli(&["run", "example"]).await.exits(0);
    drop(sim);
    daemon.cli(&["rejudge", "last", "example"]).await.exits(0);
    daemon.folder.edit(
        "suites/example/tests/01-low-value.yaml",
        "cvm: NO CVM",
        "cvm: ONLINE PIN",
    );
    daemon
        .folder
        .edit("suites/example/tests/02-cvm-limit.yaml", "75.00", "76.00");
    let run = daemon
        .cli(&["rejudge", "previous", "suites/example", "--json"])
        .await
        .exits(1)
        .json();
    assert_eq!(
        run["counts"],
        json!({"pass": 8, "fail": 1, "non_conclusive": 0, "not_run": 1})
    );
    assert_has(
        text(&run["results"][1]["reason"]["message"]),
        "only expectations may change",
    );
    let listed = daemon.cli(&["runs"]).await.exits(0).stdout;
    let marked: Vec<_> = listed
        .lines()
        .skip(1)
        .map(|row| row.contains("(rejudged)"))
        .collect();
    assert_eq!(marked, [true, true, false]);
    let history = daemon
        .cli(&[
            "history",
            "a small amount is approved with no CVM",
            "--json",
        ])
        .await
        .json();
    assert_eq!(history["items"].as_array().unwrap().len(), 1);
    assert_has(
        &daemon.cli(&["rerun", "last"]).await.exits(4).stderr,
        "a rejudging",
    );
    let one = "suites/example/tests/03-floor-limit.yaml";
    assert_has(
        &daemon.cli(&["rejudge", "last", one]).await.stderr,
        "(1 FAIL), for lack of a test",
    );
}

#[tokio::test]
async fn rejudge_concludes_nothing_from_what_is_masked_missing_or_spoiled() {
    let daemon = Daemon::start().await;
    let mut poi = Device::poi(&daemon).await;
    let run = daemon
        .submit(json!({"tests": (["good", "spoiled"].map(|name| named(name, expects_approval())))}))
        .await;
    let switcloud = poi.log_in().await;
    poi.pay(&switcloud, &approval(1, "1980")).await;
    let request = poi.expect(1003).await;
    switcloud
        .write(&request, json!({"authorization": APPROVED}))
        .await;
    poi.reply(&request, 3).await;
    daemon.ended(&run).await;

    let tags = |tags: Value| test_of(json!({"data_record": {"tags": tags}}));
    let mut completion = expects_approval();
    completion["payments"][0]["expectations"]["completion"] =
        json!({"outcome_parameter_set": {"status": "APPROVED"}});
    for (name, test, verdict) in [
        ("good", tags(json!({"82": "1980"})), "PASS"),
        ("good", tags(json!({"82": "1900"})), "FAIL expectation"),
        (
            "good",
            test_of(json!({"data_record": {"tags_present": ["5A"]}})),
            "PASS",
        ),
        (
            "good",
            tags(json!({"5A": PAN})),
            "NON CONCLUSIVE not_checked",
        ),
        (
            "good",
            tags(json!({"5A": "5413330000000011"})),
            "NON CONCLUSIVE not_checked",
        ),
        (
            "good",
            test_of(json!({"transaction_data": {"tags_not_present": ["9F66"]}})),
            "NON CONCLUSIVE missing_log",
        ),
        ("good", completion, "NON CONCLUSIVE not_checked"),
        ("spoiled", expects_approval(), "NON CONCLUSIVE device_error"),
        ("other", expects_approval(), "NOT RUN unsupported"),
    ] {
        let (status, new) = daemon
            .post(
                &format!("runs/{run}/rejudge"),
                &json!({"tests": [named(name, test.clone())]}),
            )
            .await;
        assert_eq!(status, 201, "{new}");
        assert_eq!(new["rejudge_of"], json!(run), "{new}");
        assert_eq!(daemon.verdicts(text(&new["id"])).await, [verdict], "{test}");
    }
}
