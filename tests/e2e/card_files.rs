//! Card files, and the commands that read them and pasted logs.

use crate::rig::*;

#[tokio::test]
async fn a_wrong_card_is_an_error_at_its_line() {
    let folder = Folder::new();
    let mut errors = String::new();
    for wrong in [
        "extends: contact-dad",
        "extends: wrong",
        "extends: contact-sda\npin: 12",
        "extends: contact-sda\ntags:\n  50: TEST DEBIT",
        "extends: contact-sda\nspoil: [dynamic_signature]",
        "extends: contact-sda\ndecision: [TC, ARQC]",
        "extends: contact-sda\nissuer_master_key: 0123",
        "extends: contact-sda\nrules:\n  - when: {command: READ RECROD}\n    status: 6A83",
        "extends: contact-sda\nrules:\n  - when: {command: SELECT}",
        "extends: contact-sda\nrecords:\n  - {sfi: 1, tags: [9F7A]}",
        "extends: contact-sda\nwithout: [4F]",
        "extends: contactless-k2\nkernel: 4",
        "extends: contact-sda\nkernel: 2",
        "extends: contactless-k2\ntrack_file: 0",
        "extends: phone-k2\nrules:\n  - {when: {command: SELECT}, tap: 0, leave: true}",
        "extends: phone-k2\nrules:\n  - {when: {command: SELECT}, leave: true, status: 6A82}",
        "extends: phone-k2\nsecond_tap: {extends: phone-k4}",
        "extends: phone-k2\nsecond_tap: {second_tap: {decision: AAC}}",
        "extends: phone-k2\nsecond_tap: {spoil: [static_signature]}",
        "applications:\n  - extends: contactless-k2\n  - extends: contact-sda",
        "applications:\n  - extends: wrong",
        "spoil: [icc_certificate]\napplications:\n  - extends: contactless-k2",
        &format!(
            "extends: contactless-k3\ntags:\n  9F7C: {}",
            "00".repeat(200)
        ),
    ] {
        folder.write("cards/wrong.yaml", wrong);
        errors += &folder
            .run(&["verify", "cards/wrong.yaml"])
            .await
            .exits(1)
            .stdout;
    }
    for wrong in [
        "card: contact-sda\nvcard: 00\npayments: [{}]",
        "card: nobody\npayments: [{}]",
        "card: contact-sda\npayments:\n  - expectations: {card: {sequence: [{status: 9000}]}}",
        "card: contact-sda\npayments:\n  - expectations: {card: {never: [{command: SELECT, \
         cda: true}]}}",
        "payments:\n  - expectations: {card: {taps: 1, sequence: [{command: SELECT, tap: 2}]}}",
        "payments:\n  - expectations: {card: {sequence: [{command: SELECT, count: 0}]}}",
        "payments:\n  - expectations: {card: {never: [{command: SELECT, count: 1}]}}",
        "payments:\n  - expectations: {card: {never: [{command: SELECT, instance: 0}]}}",
    ] {
        folder.write("test.yaml", wrong);
        errors += &folder.run(&["verify", "test.yaml"]).await.exits(1).stdout;
    }
    insta::assert_snapshot!(errors);
}

#[tokio::test]
async fn a_card_is_shown_as_a_terminal_reads_it() {
    let folder = Folder::new();
    folder.write(
        "cards/Debit.yaml",
        "EXTENDS: Contact-DDA\r\ntags: {50: {text: TEST DEBIT}}\r\nwithout: 5f25\r\n",
    );
    assert_has(
        &folder.run(&["card", "list"]).await.exits(0).stdout,
        "contactless-k3",
    );
    let shown = folder.run(&["card", "show", "debit"]).await.exits(0).stdout;
    assert_has(&shown, "\"TEST DEBIT\"");
    assert_has(&shown, "9F46 ICC Public Key Certificate");
    assert!(!shown.contains("5F25 "));
}

#[tokio::test]
async fn a_pasted_log_is_decoded_by_the_cards_own_list() {
    let folder = Folder::new();
    let log = ">> 00B2011400\n<< 6C0A\n>> 00B201140A\n<< 70 08 8C 06 9F02 06 9F37 04 90 00\n\
               >> 80AE80000A 000000001500 11223344\n<< 610D\n\
               >> 00C000000D\n<< 800B 80 0001 1122334455667788 9000\n";
    folder.write("log.txt", log);
    insta::assert_snapshot!(folder.run(&["apdus", "log.txt"]).await.exits(0).stdout);
}

#[tokio::test]
async fn a_pasted_log_cannot_begin_with_a_response() {
    let folder = Folder::new();
    folder.write("log.txt", "<< 9000\n>> 00B2010C00");
    assert_has(
        &folder.run(&["apdus", "log.txt"]).await.exits(1).stderr,
        "line 1 is a response",
    );
}
