//! Suites, tests and scopes as people write them.

use crate::rig::*;

#[tokio::test]
async fn verify_counts_what_it_has_found_right() {
    let folder = Folder::new();
    folder.run(&["init", "."]).await.exits(0);
    assert_has(
        &folder.run(&["verify", "suites"]).await.exits(0).stdout,
        "OK: 2 suites, 14 tests, 1 scope\n",
    );
}

#[tokio::test]
async fn verify_explains_every_error_at_its_line() {
    let folder = Folder::with_example("").await;
    let test = |name: &str, text: &str| folder.write(&format!("suites/bad/tests/{name}"), text);
    test(
        "1-spelling.yaml",
        "payments:
  - amount: 5,00
    expectations:
      authorization:
        outcome_parameter_set: { status: APROVED, cmv: NO CVM }
      completon: {}",
    );
    test("2-twice.yaml", "payments:\n  - amount: 1\n    amount: 2\n");
    test("3-cards.yaml", "vcard: [a, b]\npayments: [{}, {}, {}]\n");
    test(
        "4-scope.json",
        r#"{"poi_config": {"emv_config": "shp"}, "payments": [{}]}"#,
    );
    test("5-syntax.json", "{\n  \"payments\": [{},]\n}");
    test("6-hex.yaml", "payments:\n  - trd: { 9F02: 123, 9F: 00 }\n");
    test("7-empty.yaml", "");
    folder.write(
        "suites/other/configs/keys.yaml",
        "capks: {}\ncapk_list: { name: keys, capks: [gone] }\n",
    );
    insta::assert_snapshot!(
        folder
            .run(&["verify", "suites", "absent"])
            .await
            .exits(1)
            .stdout
    );
}

#[tokio::test]
async fn an_untidy_file_means_the_same_as_a_clean_one() {
    let daemon = Daemon::start().await;
    daemon.folder.write(
        "suites/clean/tests/t.json",
        r#"{"poi_config": {"emv_config": "shop"}, "payments": [{
            "trd": {"9F02": "000000001000", "9C": "00", "9F53": "1E10"},
            "expectations": {"authorization": {
                "outcome_parameter_set": {"status": ["ONLINE REQUEST"]},
                "data_record": {"tags": {"9F36": "ABxx"}}
            }}
        }]}"#,
    );
    daemon.folder.write(
        "suites/untidy/tests/t.YML",
        "\u{FEFF}poi_config: {emv_config: ' SHOP'}
description: ~
Payments:
- trd: {9f02: 0000 0000 1000, 9c: 00, 9f53: 1e10}
  expectations:
    completion: null
    authorization:
      outcome_parameter_set: {status: online_request}
      data_record: {tags: {9f36: ab XX}}"
            .replace('\n', "\r\n"),
    );
    let definition = async |suite| {
        let run = daemon.submit(json!({"suite": suite})).await;
        let stored = daemon.get(&format!("runs/{run}/tests/0")).await;
        (
            stored["definition"]["test"]["payments"].clone(),
            stored["config"]["emv_scope"].clone(),
        )
    };
    let clean = definition("clean").await;
    assert_eq!(clean.0[0]["trd"]["9F53"], "1E10");
    assert_eq!(definition("untidy").await, clean);
}

#[tokio::test]
async fn a_suites_tests_are_in_natural_or_written_order() {
    let daemon = Daemon::start().await;
    for file in [
        "plain/tests/t10.yaml",
        "plain/tests/t2.yaml",
        "ordered/tests/a.yaml",
        "ordered/tests/b.yaml",
    ] {
        daemon
            .folder
            .write(&format!("suites/{file}"), "payments: [{amount: 1}]");
    }
    daemon
        .folder
        .write("suites/ordered/suite.yaml", "tests: [{name: b}, {name: a}]");
    let names = |suite: &Value| {
        suite["tests"]
            .as_array()
            .unwrap()
            .iter()
            .map(|test| text(&test["name"]))
            .collect::<Vec<_>>()
            .join(" ")
    };

    let suites = daemon.items("suites").await;
    assert_eq!(names(&suites[1]), "b a");
    assert_eq!(names(&suites[2]), "t2 t10");
}

#[tokio::test]
async fn a_broken_suite_hides_no_other() {
    let daemon = Daemon::start().await;
    daemon
        .folder
        .write("suites/broken/tests/t.yaml", "payments: {");
    let suites = daemon.items("suites").await;
    assert_has(text(&suites[0]["error"]), "suites/broken/tests/t.yaml:1:");
    assert_eq!(suites[1]["tests"].as_array().unwrap().len(), 10);
}

#[tokio::test]
async fn a_local_suite_brings_its_own_scopes_even_two_of_one_name() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    for (file, limit, status) in [
        ("low", "000000000100", "ONLINE REQUEST"),
        ("high", "000000099900", "APPROVED"),
    ] {
        let scope = format!(
            "emvs: {{m: {{kernel: 02, aid: A0000000041010, tlv: DF812306{limit}}}}}
emv_lists: {{l: {{name: l, emvs: [m]}}}}
emv_config: {{name: shop, emv_nominal_list: l}}"
        );
        daemon
            .folder
            .write(&format!("mine/configs/{file}.yaml"), scope);
        let test = with(
            test_of(json!({"outcome_parameter_set": {"status": status}})),
            "poi_config",
            json!({"emv_config": file}),
        );
        daemon
            .folder
            .write(&format!("mine/tests/{file}.json"), test.to_string());
    }
    assert_has(
        &daemon.cli(&["run", "mine"]).await.exits(0).stdout,
        "2 passed",
    );
    let output = daemon.cli(&["run", "mine/tests/low.json"]).await.exits(0);
    assert_has(&output.stdout, "1 passed");
    assert_has(
        &daemon.cli(&["run", "suites/example"]).await.exits(0).stdout,
        "10 passed",
    );
    assert_has(
        &daemon.cli(&["run", "mine/tests"]).await.exits(0).stdout,
        "2 passed",
    );
}

#[tokio::test]
async fn a_file_outside_the_suites_may_name_the_daemons_scopes() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let step = format!(
        "<TestStep><StartPayment config='shop' amount='5.00' \
         card='{MASTERCARD}'/><TestAssertion field='status' equals='APPROVED'/></TestStep>"
    );
    daemon
        .folder
        .write("mine/test.json", approvals(1)["tests"][0].to_string());
    daemon.folder.write(
        "mine/script.xml",
        format!("<TestSuite><TestCase>{step}</TestCase></TestSuite>"),
    );
    for file in ["mine/test.json", "mine/script.xml"] {
        daemon.cli(&["verify", file]).await.exits(0);
        daemon.cli(&["run", file]).await.exits(0);
    }
    daemon.folder.edit("mine/test.json", "shop", "shpo");
    let error = daemon.cli(&["run", "mine/test.json"]).await.exits(2).stderr;
    assert_has(&error, "mine/test.json:1:");
    assert_has(&error, "did you mean `shop`?");
}
