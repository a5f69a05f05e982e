//! What the commands print, and their exit codes.

use std::fs;

use tokio::io::AsyncWriteExt;

use crate::rig::*;

/// Replaces what differs from run to run.
fn steady(output: &str) -> String {
    let line = |line: &str| {
        let words: Vec<_> = line.split(' ').collect();
        let steady = words.iter().enumerate().map(|(index, word)| {
            match (word.trim_end_matches([':', ',']), words.get(index + 1)) {
                (id, _) if id.len() == 36 && id.matches('-').count() == 4 && id != POI => {
                    word.replace(id, "[id]")
                }
                (_, Some(&"ms")) => "[n]".to_owned(),
                (time, None)
                    if time
                        .strip_suffix('s')
                        .is_some_and(|seconds| seconds.parse::<f64>().is_ok()) =>
                {
                    "[time]".to_owned()
                }
                _ => (*word).to_owned(),
            }
        });
        steady.collect::<Vec<_>>().join(" ") + "\n"
    };
    output.lines().map(line).collect()
}

#[tokio::test]
async fn demo_needs_nothing_and_leaves_nothing() {
    let folder = Folder::new();
    let mut demo = Process::start(
        folder
            .command(&["demo"])
            .env("TMPDIR", folder.path(""))
            .env("SWITTEST__LISTEN__API", "nonsense"),
    );
    insta::assert_snapshot!(steady(&demo.end().await.exits(0).stdout));
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 0);
}

#[tokio::test]
async fn what_demo_stay_suggests_works() {
    let folder = Folder::new();
    let mut command = folder.command(&["demo", "--stay"]);
    let mut demo = Process::start(
        command
            .env("TMPDIR", folder.path(""))
            .envs(Daemon::listen(["127.0.0.1:0"; 4])),
    );
    let export = demo.stdout.line_with("export SWITTEST_URL=").await;
    for name in ["benches", "show", "pay", "run"] {
        let line = demo
            .stdout
            .line_with(&format!("  swittest {name}"))
            .await
            .replace('\'', "");
        let arguments: Vec<_> = line.split_whitespace().skip(1).collect();
        Process::start(
            folder
                .command(&arguments)
                .env("SWITTEST_URL", export.split_once('=').unwrap().1),
        )
        .end()
        .await
        .exits(0);
    }
    demo.signal("INT").await;
    demo.end().await.exits(0);
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 0);
}

#[tokio::test]
async fn init_overwrites_nothing() {
    let folder = Folder::new();
    folder.write("lab/suites/configs/shop.yaml", "mine");
    assert_has(
        &folder.run(&["init", "lab"]).await.exits(2).stderr,
        "shop.yaml already exists",
    );
    assert_eq!(
        fs::read_to_string(folder.path("lab/suites/configs/shop.yaml")).unwrap(),
        "mine"
    );
    assert!(!folder.path("lab/swittest.toml").exists());
}

#[tokio::test]
async fn an_edited_limit_fails_the_tests_that_depend_on_it() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&["--probe"]).await;
    daemon
        .folder
        .edit("suites/configs/shop.yaml", "000000005000", "000000009000");
    let followed = daemon
        .cli(&["run", "example", "0-1, 4", "--probe"])
        .await
        .exits(1)
        .stdout;
    insta::assert_snapshot!(steady(&followed));
    let shown = daemon.cli(&["show", "last"]).await.exits(0).stdout;
    assert_eq!(
        shown.split_once('\n').unwrap().1,
        followed.split_once('\n').unwrap().1
    );
}

#[tokio::test]
async fn show_decodes_a_tests_evidence_with_card_data_masked() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    daemon.folder.edit(
        "suites/example/tests/08-data-record.yaml",
        "9A: YYMMDD",
        "9A: 261231",
    );
    daemon.cli(&["run", "example", "7"]).await.exits(0);
    insta::assert_snapshot!(steady(
        &daemon
            .cli(&["show", "last", "the data record carries the transaction"])
            .await
            .exits(0)
            .stdout
    ));

    let messages = daemon
        .cli(&["show", "last", "--messages", "--json"])
        .await
        .json();
    let mids: Vec<_> = messages["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|message| message["mid"].clone())
        .collect();
    assert_eq!(mids, [1002, 2002, 1003, 2003]);
    let table = daemon
        .cli(&["show", "last", "0", "--messages"])
        .await
        .exits(0)
        .stdout;
    assert_eq!(
        (table.lines().count(), table.matches("-> POI  1003").count()),
        (3, 1)
    );
}

#[tokio::test]
async fn pay_shows_the_outcome_decoded() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    for scope in ["shop", "suites/configs/shop.yaml"] {
        let output = daemon
            .cli(&[
                "pay",
                "--amount",
                "150",
                "--card",
                MASTERCARD,
                "--emv-config",
                scope,
            ])
            .await
            .exits(0)
            .stdout;
        for line in ["000000015000", "status: ONLINE REQUEST", "cvm: ONLINE PIN"] {
            assert_has(&output, line);
        }
    }
    assert_has(
        &daemon.cli(&["pay"]).await.exits(0).stderr,
        "empty configuration",
    );
    assert_has(
        &daemon
            .cli(&["pay", "--payment-id", POI])
            .await
            .exits(3)
            .stdout,
        "device_error",
    );
}

#[tokio::test]
async fn ctrl_c_and_sigterm_cancel_the_run() {
    let daemon = Daemon::start().await;
    for signal in ["INT", "TERM"] {
        let mut follower =
            Process::start(&mut daemon.command(&["run", "example", "--poi", "absent"]));
        follower.stderr.line_with("absent").await;
        follower.signal(signal).await;
        assert_has(
            &follower.end().await.exits(3).stdout,
            "NOT RUN (cancelled): 10 tests, 0 passed, 10 not run",
        );
    }
}

#[tokio::test]
async fn a_detached_run_can_be_listed_and_cancelled() {
    let daemon = Daemon::start().await;
    let run = daemon
        .cli(&["run", "example", "--poi", "absent", "--detach"])
        .await
        .exits(0)
        .stdout;
    let run = run.trim();
    assert_has(
        &daemon
            .cli(&["runs", "--state", "queued"])
            .await
            .exits(0)
            .stdout,
        &run[28..],
    );
    daemon.cli(&["cancel", run]).await.exits(0);
    daemon.ended(run).await;
    assert_eq!(
        daemon.cli(&["runs", "--json"]).await.json()["items"][0]["state"],
        "cancelled"
    );
    assert_eq!(
        daemon.cli(&["show", run, "--json"]).await.json()["results"][9]["reason"]["code"],
        "cancelled"
    );
    assert_eq!(
        daemon.cli(&["suites"]).await.stdout,
        "SUITE    TESTS  TITLE\nexample  10     A shop's contactless terminal\nscripts  4      -\n"
    );
}

#[tokio::test]
async fn each_kind_of_trouble_has_its_exit_code() {
    let mut daemon = Daemon::with("timeouts.bench = '0s'").await;
    daemon.folder.write("bad.yaml", "payment: []");
    assert_has(
        &daemon
            .cli(&["run", "example", "--poi", "p"])
            .await
            .exits(3)
            .stdout,
        "not connected",
    );
    for (arguments, code, words) in [
        (&["run"][..], 2, "PATH|SUITE"),
        (&["run", "example"], 2, "no POI is connected"),
        (&["run", "bad.yaml", "--poi", "p"], 2, "bad.yaml:1:1"),
        (&["run", "suites/exmple", "--poi", "p"], 2, "suites/exmple"),
        (
            &["run", "exmple", "--poi", "p"],
            4,
            "did you mean `example`",
        ),
        (&["show", "last", "10"], 4, "there is no test 10"),
    ] {
        assert_has(&daemon.cli(arguments).await.exits(code).stderr, words);
    }
    daemon.process.signal("TERM").await;
    daemon.process.end().await;
    assert_has(
        &daemon.cli(&["runs"]).await.exits(4).stderr,
        "cannot reach the daemon",
    );
}

#[tokio::test]
async fn tlv_decodes_names_and_meanings() {
    let folder = Folder::new();
    let hex = "9f02 06 000000001500 5F2A020978 9A03250506 00 DF81290840F0F00098F0FF00 FF81060ADF81150600030000001C DFA02000";
    insta::assert_snapshot!(folder.run(&["tlv", hex]).await.exits(0).stdout);

    let mut piped = Process::start(&mut folder.command(&["tlv", "-", "--json"]));
    piped
        .child
        .stdin
        .take()
        .unwrap()
        .write_all(b"e705\r\ndfa02001ab\n")
        .await
        .unwrap();
    assert_eq!(
        piped.end().await.exits(0).json(),
        json!([{"tag": "E7", "value": "DFA02001AB", "name": null, "children": [{"tag": "DFA020", "value": "AB", "name": null}]}])
    );
    assert_has(
        &folder.run(&["tlv", "9C01009F020600"]).await.exits(1).stderr,
        "at byte 3: tag 9F02",
    );
}

#[tokio::test]
async fn tag_and_a_failed_check_name_the_bits() {
    let daemon = Daemon::start().await;
    let listed = daemon.cli(&["tag", "9b"]).await.exits(0).stdout;
    insta::assert_snapshot!(listed + &daemon.cli(&["tag", "9F27", "81"]).await.exits(0).stdout);
    assert_has(
        &daemon.cli(&["tag", "tvr", "80"]).await.exits(1).stderr,
        "95 has 5 bytes",
    );
    daemon
        .cli(&["tag", "8E", "00000000 00000000 1F03"])
        .await
        .exits(0);
    assert_has(
        &daemon
            .cli(&["tag", "8E", "00000000 00000000 1F"])
            .await
            .exits(1)
            .stderr,
        "2 for each rule",
    );

    let _sim = daemon.sim(&[]).await;
    let test = "poi_config: {emv_config: shop}\nvcard: 4F07A0000000041010 95050040008000
payments: [{amount: 1, expectations: {authorization: {data_record: {tags: {95: [FFFFFFFFFF, 00xx000000]}}}}}]";
    daemon.folder.write("suites/t.yaml", test);
    assert_has(
        &daemon.cli(&["run", "suites/t.yaml"]).await.exits(1).stdout,
        "actual:   0040008000\n          byte 4, bit 8 (floor limit exceeded): expected clear, is set\n\n",
    );
}

#[tokio::test]
async fn tlv_takes_a_readers_output_and_names_a_tag_by_the_cards_scheme() {
    let folder = Folder::new();
    let decoded = async |hex: &str| folder.run(&["tlv", hex]).await.exits(0).stdout;
    assert_eq!(
        decoded("6f:09:84:07:a0:00:00:00:03:10:10:90:00").await,
        "6F File Control Information Template\n  84 Dedicated File Name: A0000000031010\nStatus word: 9000 = success\n"
    );
    assert_has(
        &decoded("8407A0000000031010 9F6E0420700000 9F5B0100").await,
        "9F6E Form Factor Indicator: 20700000\n9F5B Issuer Script Results:",
    );
    assert_has(
        &decoded("8407A0000000041010 9F6E0100").await,
        "9F6E Third Party Data:",
    );
    assert_has(
        &decoded("9F6E0100").await,
        "Third Party Data (Mastercard), Form Factor Indicator (Visa)",
    );
}

#[tokio::test]
async fn tlv_skips_the_offsets_of_a_hex_dump() {
    let dump = "0000: 9C 01 00 9F 02 06 00 00\n0008: 00 00 15 00";
    assert_has(
        &Folder::new().run(&["tlv", dump]).await.exits(0).stdout,
        ": 000000001500",
    );
}

#[tokio::test]
async fn tag_prints_json() {
    let tag = Folder::new()
        .run(&["tag", "CID", "88", "--json"])
        .await
        .exits(0)
        .json();
    assert_eq!((&tag["tag"], &tag["value"]), (&json!("9F27"), &json!("88")));
    assert_eq!(
        tag["sections"][0],
        json!({"place": "byte 1, bits 8-7", "label": "cryptogram", "value": "ARQC"})
    );
    assert_eq!(tag["sections"][2]["value"], true);
}

#[tokio::test]
async fn show_finds_a_selected_test_by_its_index_in_the_suite() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    for suite in ["example", "suites/example"] {
        daemon.cli(&["run", suite, "5"]).await.exits(0);
        let shown = daemon.cli(&["show", "last", "5"]).await.exits(0);
        assert_has(&shown.stdout, "an unknown card is turned away");
        assert_eq!(shown.stderr, "Test 5 of the suite is test 0 of this run.\n");
    }
}
