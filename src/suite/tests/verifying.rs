//! The errors and warnings for slips in hand-written files.

use std::{fs, os::unix::fs::symlink};

use tempfile::TempDir;

use crate::{
    suite::{ScopeFallback, VerifiedFiles},
    text::join,
};

const SHOP: &str = include_str!("../../../examples/suites/configs/shop.yaml");

fn folder_with(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    folder
}

fn verify(folder: &TempDir, name: &str) -> VerifiedFiles {
    let mut verified = VerifiedFiles {
        fallback: ScopeFallback::Folder(folder.path().join("suites")),
        ..VerifiedFiles::default()
    };
    verified.check(&folder.path().join(name));
    verified
}

fn errors_of(name: &str, text: &str) -> String {
    let folder = folder_with(&[(name, text)]);
    verify(&folder, name).diagnostics.to_string()
}

#[track_caller]
fn assert_has(whole: &str, part: &str) {
    assert!(whole.contains(part), "`{part}` is not in:\n{whole}");
}

/// Returns a test whose expectations of its authorization begin at line 5, column 7.
fn expecting(lines: &str) -> String {
    format!("payments:\n- amount: 5.00\n  expectations:\n    authorization:\n      {lines}\n")
}

#[test]
fn a_key_without_a_value_is_an_error() {
    for (lines, error) in [
        (
            "outcome_parameter_set:\n        status:  # to do",
            "6:9: `status` has no value",
        ),
        (
            "outcome_parameter_set: {cvm: NO CVM, status}",
            "5:44: `status` has no value",
        ),
        ("", "4:5: `authorization` has no value"),
    ] {
        assert_has(&errors_of("test.yaml", &expecting(lines)), error);
    }
}

#[test]
fn an_explicit_null_or_a_blank_description_is_no_error() {
    let test = expecting("outcome_parameter_set: {status: null, cvm: ~}") + "description:\n";
    assert_eq!(errors_of("test.yaml", &test), "");
}

#[test]
fn an_expected_value_of_the_wrong_length_is_an_error() {
    for (lines, error) in [
        (
            "data_record: {tags: {95: {mask: 04, value: 04}}}",
            "5:32: 95 has 5 bytes",
        ),
        (
            "transaction_data: {tags: {9F02: 1500}}",
            "5:39: 9F02 has 6 bytes",
        ),
    ] {
        assert_has(&errors_of("test.yaml", &expecting(lines)), error);
    }
}

#[test]
fn a_no_break_space_is_named() {
    let yaml = expecting("outcome_parameter_set: {status:\u{A0}APPROVED}");
    assert_has(
        &errors_of("test.yaml", &yaml),
        "line 5 has a no-break space",
    );
    assert_has(
        &errors_of("test.json", "{\"payments\":\u{A0}[{}]}"),
        "line 1 has a no-break space, U+00A0, in column 13",
    );
}

#[test]
fn a_trailing_comma_in_json_is_named() {
    assert_has(
        &errors_of("test.json", "{\"payments\": [{},\n]}"),
        "1:17: not valid JSON: a trailing comma before `]`",
    );
}

#[test]
fn an_empty_list_that_would_check_nothing_is_an_error() {
    let test = "payments:
  - expectations:
      authorization:
        data_record: { tags_not_present: [] }";
    assert_has(
        &errors_of("test.yaml", test),
        "test.yaml:4:24: `tags_not_present` is empty, so `authorization` would check nothing",
    );
}

#[test]
fn what_could_never_apply_or_never_fit_is_an_error() {
    for (keys, expectations, error) in [
        ("ics: online, dda", "{}", "a name has no comma"),
        (
            "ics: [online]\nics_not: [Online]",
            "{}",
            "would fit no terminal",
        ),
        (
            "",
            "{ card: { never: [{ command: VERIFY, ins: AE }] } }",
            "no command would fit",
        ),
        (
            "card: { extends: contact-sda, \
             rules: [{ when: { command: SELECT, ins: B2 }, mute: true }] }",
            "{}",
            "no command would fit",
        ),
    ] {
        let test = format!("{keys}\npayments: [{{ amount: 1, expectations: {expectations} }}]");
        assert_has(&errors_of("test.yaml", &test), error);
    }
}

#[test]
fn a_misspelt_card_in_a_script_is_an_error() {
    let script = r#"<TestSuite><TestCase name="a">
        <TestStep><StartPayment amount="1" card="contact-ddaa"/></TestStep>
    </TestCase></TestSuite>"#;
    assert_has(
        &errors_of("case.xml", script),
        "did you mean `contact-dda`?",
    );
}

#[test]
fn a_wrong_issuer_is_an_error_at_its_line() {
    assert_has(
        &errors_of("test.yaml", "payments:\n  - issuer: {}"),
        "2:13: the issuer needs the key of a software card",
    );
    for (payment, error) in [
        ("issuer: {response_code: 5}", "3:29: a response code is two"),
        (
            "issuer: {response_code: 51, decision: approve}",
            "either `decision` or",
        ),
        (
            "issuer: {scripts: [APLICATION BLOCK]}",
            "did you mean `APPLICATION BLOCK`?",
        ),
        (
            "{issuer: {}, authorization_response: 8A023030}",
            "either `issuer` or",
        ),
    ] {
        let test = format!("card: contact-sda\npayments:\n  - {payment}");
        assert_has(&errors_of("test.yaml", &test), error);
    }
}

#[test]
fn bad_data_that_a_test_may_mean_to_send_is_only_warned_of() {
    let shop = SHOP.replacen("DF8126 06 0000", "DF8126 04 ", 1);
    let test = "poi_config: {emv_config: shop}
payments:
- trd: {9F02: 1500}
  authorization_response: 8A0230
  expectations: {authorization: {data_record: {tags: {9F02: 1500}}}, completion: {}}";
    let folder = folder_with(&[
        ("suites/configs/shop.yaml", &shop),
        ("suites/odd/tests/t.yaml", test),
    ]);

    let verified = verify(&folder, "suites/odd");
    assert_eq!(verified.diagnostics.to_string(), "");
    let warnings = join(&verified.warnings, "\n");
    for warning in [
        "DF8126 has 6 bytes, and this value has 4",
        "t.yaml, line 3, column 15: 9F02 has 6 bytes",
        "t.yaml, line 4, column 27: the authorization_response is broken TLV",
        "`completion` expects nothing",
    ] {
        assert_has(&warnings, warning);
    }
}

#[test]
fn an_editors_lock_link_is_passed_over() {
    let test = "poi_config: {emv_config: shop}\npayments: [{amount: 1}]";
    let folder = folder_with(&[
        ("suites/configs/shop.yaml", SHOP),
        ("suites/one/tests/a.yaml", test),
    ]);
    for link in ["suites/one/tests/.#a.yaml", "suites/configs/.#shop.yaml"] {
        symlink("someone@host.4711", folder.path().join(link)).unwrap();
    }

    let verified = verify(&folder, "suites/one");
    assert_eq!(verified.diagnostics.to_string(), "");
    assert_eq!(verified.tests, 1);
}
