use proptest::prelude::*;

use super::*;
use crate::{model::Test, seeded};

fn read(text: &str, format: Format) -> Result<Test, Diagnostics> {
    Document::parse(text, format)?.read()
}

fn diagnostics(yaml: &str) -> String {
    read(yaml, Format::Yaml).unwrap_err().to_string()
}

const CLEAN: &str = r#"{"name": "NO", "vcard": ["00"], "payments": [{
    "amount": "15.10", "trd": {"9C": "00", "5F2A": "0978", "82": "1E10"},
    "expectations": {"status_code": 32, "authorization": {
        "outcome_parameter_set": {"status": ["ONLINE REQUEST"], "receipt": ["YES"]},
        "data_record": {"tags": {
            "82": ["1E10"], "9F02": ["000000001000", {"mask": "80", "value": "00"}]
        }}
    }}
}]}"#;

#[test]
fn yaml_as_people_write_it_means_the_same_as_clean_json() {
    let loose = "\u{FEFF}Name: NO\r\ndescription:\r\nvcard: 00\r\npayments:\r\n\
        - amount: 15.10\r\n  \
        trd: {9c: 00, 5F 2A: 09 78, 82: 1E10}\r\n  expectations:\r\n    status_code: 0x20\r\n    \
        completion: ~\r\n    authorization:\r\n      \
        outcome_parameter_set: {status: online_request, receipt: YES, cvm: null}\r\n      \
        data_record: {tags: {82: 1E10, 9f02: [000000001000, {mask: 80, value: 00}]}}\r\n---\r\n";
    assert_eq!(
        read(loose, Format::Yaml).unwrap(),
        read(CLEAN, Format::Json).unwrap()
    );
}

#[test]
fn a_json_number_keeps_its_digits() {
    let unquoted = CLEAN
        .replace(r#""15.10""#, "15.10")
        .replace(r#""1E10""#, "1E10");
    assert_eq!(
        read(&unquoted, Format::Json).unwrap(),
        read(CLEAN, Format::Json).unwrap()
    );
}

#[test]
fn what_is_stored_reads_back_the_same() {
    let test = read(CLEAN, Format::Json).unwrap();
    assert_eq!(
        serde_json::from_str::<Test>(&serde_json::to_string(&test).unwrap()).unwrap(),
        test
    );
}

#[test]
fn every_fault_is_reported_once_at_its_own_word() {
    let yaml = "\
nmae:
payments:
  - trd: {9F02: 01, 9f02: 02}
    expectations:
      authorization:
        outcome_parameter_set:
          cmv: NO CVM
          status:
            - APROVED
          start: []
";
    assert_eq!(
        diagnostics(yaml),
        "line 1, column 1: unknown key `nmae`; did you mean `name`?\n\
         line 3, column 21: the key `9f02` is given twice\n\
         line 7, column 11: unknown key `cmv`; did you mean `cvm`?\n\
         line 9, column 15: unknown status `APROVED`; did you mean `APPROVED`?\n\
         line 10, column 18: an empty list matches nothing; give a value, or remove the key"
    );
}

#[test]
fn a_misspelt_key_is_not_also_reported_as_missing() {
    assert_eq!(
        diagnostics("paymnets: []"),
        "line 1, column 1: unknown key `paymnets`; did you mean `payments`?"
    );
    assert_eq!(
        diagnostics("name: x"),
        "line 1, column 1: the key `payments` is missing"
    );
}

#[test]
fn nothing_that_looks_like_an_expectation_is_dropped() {
    let expecting = |what: &str| {
        diagnostics(&format!(
            "payments: [{{expectations: {{authorization: {what}}}}}]"
        ))
    };
    assert!(
        expecting("{outcome_parameter_set: {status: !DECLINED }}")
            .contains("`!DECLINED` is a YAML tag")
    );
    assert!(expecting("{outcome_parameter_set: {APPROVED}}").contains("unknown key `APPROVED`"));
    assert!(
        expecting("{outcome_parameter_set: {status:APPROVED}}")
            .contains("unknown key `status:APPROVED`")
    );
    assert!(expecting("{data_record: {tags: {9F02:00}}}").contains("`9F02:00` is not a tag"));
    assert!(
        expecting("{data_record: {tags: {9F26}}}")
            .contains("expected hex, or a matcher such as {mask, value}, found nothing")
    );
    assert!(expecting("[]").contains("expected keys with values, found a list"));
    assert!(
        diagnostics("payments: [{}]\n---\npayments: [{}]")
            .contains("line 3, column 1: a second document")
    );
}

#[test]
fn an_alias_stands_for_its_anchor() {
    let aliased = read(
        "payments: [&a {amount: 1, currency: USD}, *a]",
        Format::Yaml,
    );
    let plain = "payments: [{amount: 1, currency: USD}, {amount: 1, currency: USD}]";
    assert_eq!(aliased.unwrap(), read(plain, Format::Yaml).unwrap());
}

#[test]
fn a_merge_key_adds_the_keys_that_a_map_lacks() {
    let merged = read(
        "payments: [&a {amount: 1, currency: USD}, {<<: *a, amount: 2}]",
        Format::Yaml,
    );
    let plain = "payments: [{amount: 1, currency: USD}, {amount: 2, currency: USD}]";
    assert_eq!(merged.unwrap(), read(plain, Format::Yaml).unwrap());
}

#[test]
fn documents_past_the_limits_are_refused() {
    let doubling = (1..30).fold("a0: &a0 [x]\n".to_owned(), |text, n| {
        format!("{text}a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)
    });
    assert!(diagnostics(&doubling).contains("aliases expand to more than"));
    let deep = "[".repeat(40) + &"]".repeat(40);
    assert!(diagnostics(&deep).contains("nested more than 32"));
    assert!(
        read(&deep, Format::Json)
            .unwrap_err()
            .to_string()
            .contains("nested more than 32")
    );
}

#[test]
fn a_syntax_error_shows_the_line_with_a_caret() {
    let diagnostic = Document::parse("{\r\n\t\"é\": 1,\r\n\t\"b\": 2,}", Format::Json)
        .err()
        .unwrap();
    assert_eq!(
        format!("{diagnostic:#}"),
        "line 3, column 8: not valid JSON: a trailing comma before `}`; remove it\n    3 |  \
         \"b\": 2,}\n      |        ^"
    );
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn a_damaged_document_gives_a_test_or_a_fault_with_its_place(
        at in 0..CLEAN.len(),
        cut in 0..6_usize,
        put in r#"[\[\]{}:,"'&*!#é\n a0-]{0,3}"#,
        format in prop::sample::select(vec![Format::Json, Format::Yaml]),
    ) {
        let damaged = format!("{}{put}{}", &CLEAN[..at], CLEAN.get(at + cut..).unwrap_or_default());
        if let Err(Diagnostics(diagnostics)) = read(&damaged, format) {
            prop_assert!(!diagnostics.is_empty());
            prop_assert!(diagnostics.iter().all(|diagnostic| diagnostic.place.is_some()));
        }
    }
}
