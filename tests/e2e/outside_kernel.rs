//! Payments between the software card and the `emv` crate, a contact kernel that was written by
//! others.

use crate::rig::{
    kernel::{KernelBench, emv_poi},
    *,
};

#[track_caller]
fn assert_passes(test: &Value) {
    assert_eq!(test["verdict"], "PASS", "{}", test["reason"]);
}

#[tokio::test]
async fn the_demo_shows_the_exchanges_of_the_card_example() {
    let shown = Folder::new()
        .run(&["demo", "--", emv_poi().to_str().unwrap()])
        .await
        .exits(0)
        .stdout;
    for part in [
        "> 1. SELECT 1PAY.SYS.DDF01",
        ". GENERATE AC TC",
        "5A Primary Account Number: 541333******0011",
        "4 passed",
    ] {
        assert_has(&shown, part);
    }
}

#[tokio::test]
async fn the_demo_names_a_terminal_that_ends_before_it_connects() {
    let failed = Folder::new()
        .run(&["demo", "--", "/bin/false"])
        .await
        .exits(2);
    assert_has(&failed.stderr, "ended before it had connected");
}

#[tokio::test]
async fn a_spoiled_signature_sets_the_bit_of_its_method() {
    let bench = KernelBench::start("", &[]).await;
    for (card, spoil, failed) in [
        ("sda", "", "00"),
        ("sda", "issuer_certificate", "40"),
        ("sda", "static_signature", "40"),
        ("dda", "", "00"),
        ("dda", "issuer_certificate", "08"),
        ("dda", "icc_certificate", "08"),
        ("dda", "dynamic_signature", "08"),
        ("cda", "", "00"),
        ("cda", "issuer_certificate", "04"),
        ("cda", "icc_certificate", "04"),
        ("cda", "dynamic_signature", "04"),
    ] {
        let outcome = if spoil.is_empty() {
            "APPROVED"
        } else {
            "DECLINED"
        };
        let tvr = format!("{{95: {{mask: CC00000000, value: {failed}00000000}}}}");
        let test = format!(
            "card: {{extends: contact-{card}, spoil: [{spoil}]}}
payments:
  - amount: 15.00
    expectations:
      outcome_status: {outcome}
      authorization: {{transaction_data: {{tags: {tvr}}}}}
      card: {{agrees: true}}"
        );
        assert_passes(&bench.test(&test).await);
    }
}

#[tokio::test]
async fn a_card_with_its_own_keys_authenticates_with_the_scope_that_is_printed_for_it() {
    let bench = KernelBench::start("", &[]).await;
    let keys = bench.daemon.cli(&["card", "keys"]).await.exits(0).stdout;
    bench.daemon.folder.write(
        "suites/cards/own.yaml",
        format!("extends: contact-cda\n{keys}"),
    );
    let test = "card: own\npayments: [{amount: 1.00, expectations: {outcome_status: APPROVED}}]";
    assert_eq!(bench.test(test).await["verdict"], "FAIL");

    let scope = bench
        .daemon
        .cli(&["card", "ca", "own"])
        .await
        .exits(0)
        .stdout;
    bench.daemon.folder.write("suites/configs/keys.json", scope);
    bench.daemon.folder.write(
        "keyed.yaml",
        format!("poi_config: {{emv_config: contact, capk_list: keys}}\n{test}"),
    );
    bench.daemon.cli(&["run", "keyed.yaml"]).await.exits(0);
}

#[tokio::test]
async fn the_state_of_a_t0_card_lasts_for_one_attempt() {
    let bench = KernelBench::start("", &[]).await;
    let payment = |atc: u8, status: &str| {
        format!(
            "{{amount: 1.00, expectations: {{
              authorization: {{transaction_data: {{tags: {{9F36: 000{atc}}}}}}},
              card: {{sequence: [{{command: VERIFY, status: {status}}}],
                never: [{{command: GET RESPONSE}}]}}}}}}"
        )
    };
    let card = "{extends: contact-sda, t0: true, pin: 4321}";
    let test = format!(
        "card: {card}\npayments: [{}, {}]",
        payment(1, "63C2"),
        payment(2, "63C1")
    );
    assert_passes(&bench.test(&test).await);
    assert_passes(&bench.test(&test).await);
}

#[tokio::test]
async fn each_wrong_expectation_of_the_card_fails_with_what_was_sent() {
    let bench = KernelBench::start("", &[]).await;
    for (expected, reason) in [
        (
            "sequence: [{command: VERIFY}, {command: SELECT}]",
            "there is no further SELECT",
        ),
        ("sequence: [{command: GENERATE AC, cryptogram: ARQC}]", "TC"),
        ("sequence: [{command: GENERATE AC, cda: true}]", "false"),
        (
            "sequence: [{ins: AE, tags: {9F02: 000000001501}}]",
            "000000001500",
        ),
        (
            "never: [{command: VERIFY, status: 9000}]",
            "no command VERIFY",
        ),
    ] {
        let test = format!(
            "card: contact-dda\npayments: [{{amount: 15.00, expectations: {{card: \
             {{{expected}}}}}}}]"
        );
        let result = bench.test(&test).await;
        assert_eq!(result["verdict"], "FAIL", "{expected}");
        assert_has(text(&result["reason"]["message"]), reason);
    }
}

#[tokio::test]
async fn a_recording_of_the_exchanges_passes_unchanged() {
    let KernelBench { daemon, .. } = &KernelBench::start("", &[]).await;
    daemon.cli(&["run", "card-example"]).await.exits(0);
    let recording = daemon.cli(&["record", "last"]).await.exits(0).stdout;
    assert_has(&recording, "GENERATE AC");
    daemon.folder.write("golden.json", recording);
    daemon.cli(&["run", "golden.json"]).await.exits(0);
    let output = daemon.cli(&["diff", "previous", "last"]).await.exits(0);
    assert_has(&output.stdout, "4 unchanged");
}

#[tokio::test]
async fn stored_exchanges_are_judged_again() {
    let KernelBench { daemon, .. } = &KernelBench::start("", &[]).await;
    daemon.cli(&["run", "card-example"]).await.exits(0);
    daemon
        .cli(&["rejudge", "last", "card-example"])
        .await
        .exits(0);
    daemon.folder.edit(
        "suites/card-example/tests/1-offline.yaml",
        "000000001500",
        "000000001600",
    );
    let failed = daemon
        .cli(&[
            "rejudge",
            "previous",
            "card-example",
            "--html",
            "report.html",
        ])
        .await
        .exits(1);
    assert_has(&failed.stdout, "card.sequence.3.9F02");
    let run = daemon.items("runs?limit=1").await[0]["id"].take();
    let page = daemon.text(&format!("/runs/{}/tests/0", text(&run))).await;
    for html in [
        page,
        std::fs::read_to_string(daemon.folder.path("report.html")).unwrap(),
    ] {
        assert_has(&html, "INTERNAL AUTHENTICATE, at ");
    }
}

#[tokio::test]
async fn diff_names_a_changed_value_in_the_exchanges() {
    let KernelBench { daemon, .. } = &KernelBench::start("", &[]).await;
    daemon.cli(&["run", "card-example"]).await.exits(0);
    daemon.folder.edit(
        "suites/card-example/configs/contact.yaml",
        "9F1A 02 0250",
        "9F1A 02 0276",
    );
    daemon.cli(&["run", "card-example"]).await.exits(0);
    assert_has(
        &daemon.cli(&["diff", "previous", "last"]).await.stdout,
        "card.generate_ac.9F1A: 0250 -> 0276",
    );
}

#[tokio::test]
async fn a_script_takes_a_cards_name() {
    let KernelBench { daemon, .. } = &KernelBench::start("", &[]).await;
    daemon.folder.write(
        "suites/cards/old.yaml",
        "extends: contact-dda\ntags: {5F24: 200131}",
    );
    daemon.folder.write(
        "script.xml",
        r#"<TestSuite><TestCase name="expired"><TestStep>
             <StartPayment config="contact" amount="5.00" card="old"/>
             <TestAssertion field="card.generate_ac.95" equals="0040000000"/>
             <TestAssertion field="card.verify.count" equals="1"/>
             <TestAssertion field="outcome_status" equals="DECLINED"/>
           </TestStep></TestCase></TestSuite>"#,
    );
    daemon.cli(&["run", "script.xml"]).await.exits(0);
}

#[tokio::test]
async fn pay_takes_a_cards_name() {
    let KernelBench { daemon, .. } = &KernelBench::start("", &[]).await;
    let paid = daemon
        .cli(&[
            "pay",
            "--amount",
            "5.00",
            "--card",
            "contact-cda",
            "--emv-config",
            "contact",
        ])
        .await;
    assert_has(&paid.exits(0).stdout, ". GENERATE AC TC with CDA");
}

/// vpcd listens on every interface and pcscd needs `/run/pcscd`, so everything runs in namespaces
/// of its own.
#[tokio::test]
#[ignore = "needs pcscd, vsmartcard-vpcd, pyscard, `ip` and user namespaces"]
async fn the_kernel_reads_the_card_through_pcscd() {
    let folder = Folder::new();
    folder
        .run(&["init", "--suite", "card-example"])
        .await
        .exits(0);
    folder.edit(
        "suites/card-example/cards/expired.yaml",
        "tags:",
        "t0: true\ntags:",
    );
    folder.write("bridge.py", include_str!("pcsc_bridge.py"));
    let script = format!(
        r#"set -e; ip link set lo up; mount -t tmpfs tmpfs /run; mkdir /run/pcscd
        /usr/sbin/pcscd --foreground &
        "$0" serve &
        "$0" probe --poi-id {POI} --vpcd 127.0.0.1:35963 &
        /usr/bin/python3 bridge.py "$1" --poi-id {POI} &
        until "$0" benches; do sleep 0.05; done
        "$0" run card-example --poi {POI} --probe"#
    );
    let mut command = tokio::process::Command::new("unshare");
    command.args([
        "-Urnmp",
        "--kill-child",
        "sh",
        "-c",
        &script,
        env!("CARGO_BIN_EXE_swittest"),
    ]);
    let output = Process::start(command.arg(emv_poi()).current_dir(folder.path("")))
        .end()
        .await;
    assert_has(&output.exits(0).stdout, "4 tests, 4 passed");
}
