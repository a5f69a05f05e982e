//! A test's `cardholder`: who is told, and that its PINs stay secret.

use crate::rig::{kernel::KernelBench, *};

fn with_pin(pin: &str) -> Value {
    with(
        expects_approval()["payments"][0].clone(),
        "cardholder",
        json!({"pin": pin}),
    )
}

#[tokio::test]
async fn a_poi_without_the_feature_needs_a_person() {
    let daemon = Daemon::start().await;
    let _sim = daemon.sim(&[]).await;
    let tests = json!([{"payments": [with_pin("739105")]}]);
    let run = daemon.submit(json!({"tests": tests})).await;
    assert_eq!(daemon.verdicts(&run).await, ["NOT RUN unsupported"]);

    let run = daemon.submit(json!({"tests": tests, "step": true})).await;
    let held = daemon.run_where(&run, |run| !run["held"].is_null()).await;
    assert_has(
        text(&held["held"]["prompt"]),
        "When you are asked for a PIN, enter the PIN in the test.",
    );
}

#[tokio::test]
async fn the_cardholders_pins_are_served_only_on_request() {
    let bench = KernelBench::start("evidence.keep_card_data = true", &[]).await;
    let test = "card: contact-sda
payments: [{amount: 10, cardholder: {pin: '739105'}, expectations: {card: {sequence: {command: VERIFY, status: 63C2}}}}]";
    assert_eq!(bench.test(test).await["verdict"], "PASS");
    let daemon = &bench.daemon;
    for command in [
        &["show", "last", "0", "--json"][..],
        &["show", "last", "--messages"],
        &["record", "last"],
    ] {
        assert!(
            !daemon.cli(command).await.exits(0).stdout.contains("739105"),
            "{command:?}"
        );
    }
    daemon.folder.write(
        "withheld.json",
        daemon.cli(&["record", "last"]).await.stdout,
    );
    assert_has(
        &daemon
            .cli(&["verify", "withheld.json"])
            .await
            .exits(1)
            .stdout,
        "was withheld",
    );
    assert_has(
        &daemon
            .cli(&["record", "last", "--with-secrets"])
            .await
            .stdout,
        "739105",
    );
}

#[tokio::test]
async fn the_books_go_by_what_the_cardholder_did() {
    for (flags, verdict) in [
        (&[][..], "PASS"),
        (&["--fault", "ignores-cardholder"], "FAIL"),
    ] {
        let bench = KernelBench::start("", flags).await;
        for cardholder in ["{bypass_pin: true}", "{cancel: true}"] {
            let test = format!(
                "card: {{extends: contact-sda, tags: {{8E: 00000000 00000000 4103 1F03, 9F0F: '0000000000'}}}}
payments: [{{amount: 10, cardholder: {cardholder}, expectations: {{emv: true}}}}]"
            );
            let result = bench.test(&test).await;
            assert_eq!(
                result["verdict"], verdict,
                "{cardholder}: {}",
                result["reason"]
            );
        }
    }
}

#[tokio::test]
async fn a_pin_or_a_choice_that_the_terminal_ignores_is_no_pass() {
    let tests = [
        "{card: {extends: contact-sda, pin_tries: 1}, cardholder: {pin: '0000'}",
        "{card: {extends: contact-sda, applications: [{}, {tags: {4F: A000000004101001, 87: 02}}]},
          cardholder: {choose: A000000004101001}",
    ];
    for (flags, verdict) in [
        (&[][..], "PASS"),
        (&["--fault", "ignores-cardholder"], "NON CONCLUSIVE"),
    ] {
        let bench = KernelBench::start("", flags).await;
        for start in tests {
            let test = format!("payments: [{start}, amount: 10, expectations: {{emv: true}}}}]");
            let result = bench.test(&test).await;
            assert_eq!(result["verdict"], verdict, "{test}: {}", result["reason"]);
        }
    }
}

#[tokio::test]
async fn a_cancellation_is_no_fault_where_the_cvm_cannot_be_checked() {
    let bench = KernelBench::start("", &[]).await;
    let keys = bench.daemon.cli(&["card", "keys"]).await.exits(0).stdout;
    let card = format!("extends: contact-dda\n{keys}").replace('\n', "\n  ");
    let payment = "{amount: 10, cardholder: {cancel: true}, expectations: {emv: true}}";
    let result = bench
        .test(&format!("card:\n  {card}\npayments: [{payment}]"))
        .await;
    assert_eq!(result["verdict"], "PASS", "{}", result["reason"]);
}

#[tokio::test]
async fn a_cardholder_who_is_never_asked_is_no_pass() {
    let bench = KernelBench::start("", &[]).await;
    for expectations in ["emv: true", "outcome_status: APPROVED"] {
        for cardholder in [
            "pin: '0000'",
            "bypass_pin: true",
            "cancel: true",
            "choose: A0000000043060",
        ] {
            let test = format!(
                "card: {{extends: contact-sda, tags: {{8E: 00000000 00000000 1F03}}}}
payments: [{{amount: 10, cardholder: {{{cardholder}}}, expectations: {{{expectations}}}}}]"
            );
            let result = bench.test(&test).await;
            assert_eq!(result["verdict"], "NON CONCLUSIVE", "{test}");
            assert_has(text(&result["reason"]["message"]), "cardholder");
        }
    }
}
