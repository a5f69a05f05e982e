//! What the books leave to a terminal if the card or the issuer does something unusual.

use OutcomeStatus::{Approved, Declined, EndApplication};

use super::{scripted_terminal::*, *};
use crate::judge::books::BookChecks;

#[test]
fn a_terminal_may_end_as_soon_as_it_has_read_a_malformed_value() {
    for (tags, unmet) in [
        ("8D: 9505 9F37", ""),
        ("5F24: 490229", ""),
        ("9F47: 02", ""),
        ("8D: 9505", "emv.commands"),
    ] {
        let terminal = ScriptedTerminal::reading(&format!("82: 0800, {tags}"), "");
        let payment = terminal.report(EndApplication, NOT_AUTHENTICATED, "0000", NO_CVM);
        assert_eq!(payment.unmet(), unmet, "{tags}");
    }
}

#[test]
fn a_signature_of_another_type_needs_no_second_cryptogram_whatever_its_hash() {
    let mut terminal = ScriptedTerminal::reading(
        "82: 0900",
        "spoil: [first_signature.cryptogram_information, first_signature],",
    );
    terminal.generate_ac(ARQC | WITH_CDA, CLEAR);
    let payment = terminal.report(Declined, "0400000000", "A800", NO_CVM);
    assert!(!payment.unmet().contains("emv.commands"));
}

#[test]
fn fetching_the_data_after_a_warning_is_no_further_command() {
    let keys = "rules: [{when: {command: GENERATE AC}, status: 6200}],";
    let mut terminal = ScriptedTerminal::reading("82: 0800", keys);
    terminal.generate_ac(TC, NOT_AUTHENTICATED);
    terminal.send("00C0000000");
    let payment = terminal.report(EndApplication, NOT_AUTHENTICATED, "0800", NO_CVM);
    assert_eq!(payment.unmet(), "");
}

#[test]
fn a_terminal_may_end_after_a_malformed_answer_to_get_data() {
    for (answer, unmet) in [("7700", ""), ("9F170103", "emv.commands")] {
        let keys = format!("rules: [{{when: {{command: GET DATA}}, response: {answer} 9000}}],");
        let mut terminal = ScriptedTerminal::reading("82: 0800", &keys);
        terminal.send("80CA9F1700");
        let payment = terminal.report(EndApplication, NOT_AUTHENTICATED, "0000", NO_CVM);
        assert_eq!(payment.unmet(), unmet, "{answer}");
    }
}

#[test]
fn a_key_index_of_a_wrong_length_may_count_as_missing_or_be_cut() {
    for (index, tvr, unmet) in [
        ("7E00", "6200000000", ""),
        ("7E00", "0200000000", ""),
        ("01", "6200000000", "emv.tvr.icc_data_missing"),
        ("01", "0200000000", "emv.tvr.sda_failed"),
    ] {
        let mut terminal = ScriptedTerminal::reading(&format!("82: 4800, 8F: {index}"), "");
        terminal.generate_ac(TC, tvr);
        let payment = terminal.report(Approved, tvr, "A800", NO_CVM);
        assert_eq!(payment.unmet(), unmet, "{index} {tvr}");
    }
}

#[test]
fn a_data_object_in_a_wrong_template_may_be_ignored() {
    for (tags, keys, is_followed) in [
        ("BF0C: 82024800", "", false),
        ("BF0C: 9F38039F1A02", "", false),
        ("BF0C: 5F2503491231, 5F25: ''", "", false),
        ("", "records: [{sfi: 5, data: 7004 82024800}],", true),
    ] {
        let mut terminal = ScriptedTerminal::reading(&format!("82: 0800, {tags}"), keys);
        terminal.generate_ac(TC, NOT_AUTHENTICATED);
        let mut payment = terminal.report(Approved, NOT_AUTHENTICATED, "2800", NO_CVM);
        payment.observed.report.authorization = Some("82020800".to_owned());
        let BookChecks { checks, left_out } = payment.check();
        assert!(!checks.iter().any(Check::has_failed), "{tags}{keys}");
        let is_open = left_out
            .iter()
            .any(|one| one.why.contains("does not belong"));
        assert_eq!(is_open, !is_followed, "{tags}{keys}");
    }
}

#[test]
fn a_tag_that_the_card_gave_twice_must_be_reported_with_one_of_its_values() {
    for (aip, unmet) in [("0800", ""), ("4800", ""), ("1800", "emv.report")] {
        let keys = "records: [{sfi: 5, data: 7004 82024800}],";
        let mut terminal = ScriptedTerminal::reading("82: 0800", keys);
        terminal.generate_ac(TC, NOT_AUTHENTICATED);
        let mut payment = terminal.report(Approved, NOT_AUTHENTICATED, "2800", NO_CVM);
        payment.observed.report.authorization = Some(format!("8202{aip} 9F370411223344"));
        assert_eq!(payment.unmet(), unmet, "{aip}");
    }
}

#[test]
fn a_counter_in_a_record_need_not_be_the_one_that_is_sent() {
    let keys = "decision: [ARQC, TC], records: [{sfi: 5, data: 7005 9F36020005}],";
    let mut terminal = ScriptedTerminal::reading("82: 0800, 8D: 9F3602", keys);
    terminal.set_issuer_answer("8A023030");
    terminal.generate_ac(TC, NOT_AUTHENTICATED);
    terminal.send("80AE400002 0001 00");
    let payment = terminal.report(Approved, NOT_AUTHENTICATED, "2800", NO_CVM);
    assert_eq!(payment.unmet(), "");
}

#[test]
fn a_terminal_need_not_start_with_a_malformed_pdol() {
    for (pdol, is_blamed) in [("9F1A", false), ("DF017F DF027F", false), ("9F1A02", true)] {
        let mut terminal = ScriptedTerminal::selecting(&format!("9F38: {pdol}"), "");
        terminal.send("00A4040007 A0000000041010 00");
        let payment = terminal.report(EndApplication, CLEAR, "0000", NO_CVM);
        let checks = payment.check().checks;
        assert_eq!(checks[0].has_failed(), is_blamed, "{pdol}");
        let why = checks[0].unchecked_reason().map(|reason| &reason.message);
        assert!(is_blamed || why.unwrap().contains("the PDOL is malformed"));
    }
}

#[test]
fn a_terminal_may_end_if_an_arqc_lacks_its_signature() {
    let answer = "7714 9F270180 9F36020001 9F26080102030405060708 9000";
    let keys = format!("rules: [{{when: {{command: GENERATE AC}}, response: {answer}}}],");
    let unmet = |outcome| {
        let mut terminal = ScriptedTerminal::reading("82: 0900", &keys);
        terminal.generate_ac(TC | WITH_CDA, CLEAR);
        terminal.report(outcome, CLEAR, "2800", NO_CVM).unmet()
    };
    assert_eq!(unmet(EndApplication), "");
    assert!(unmet(Approved).contains("emv.outcome"));
}

#[test]
fn any_list_that_asks_for_the_hash_may_use_the_default_tdol() {
    for (ddol, unmet) in [("9F3704 9814", ""), ("9F3704", "emv.tvr.default_tdol_used")] {
        let mut terminal = ScriptedTerminal::reading(&format!("82: 0800, 9F49: {ddol}"), "");
        terminal.generate_ac(TC, "8000000080");
        let payment = terminal.report(Approved, "8000000080", "2800", NO_CVM);
        assert_eq!(payment.unmet(), unmet, "{ddol}");
    }
}

#[test]
fn after_a_refused_second_request_the_report_may_have_that_ones_number() {
    let keys = "decision: [ARQC, TC], \
                rules: [{when: {command: GENERATE AC}, instance: 2, status: 6985}],";
    for (number, unmet) in [
        ("11223344", ""),
        ("55667788", ""),
        ("99999999", "emv.report"),
    ] {
        let mut terminal = ScriptedTerminal::reading("82: 0800", keys);
        terminal.generate_ac(TC, NOT_AUTHENTICATED);
        terminal.send(&format!("80AE000009 {NOT_AUTHENTICATED} 55667788 00"));
        let mut payment = terminal.report(EndApplication, NOT_AUTHENTICATED, "2800", NO_CVM);
        payment.observed.report.authorization = Some(format!("9F3704{number}"));
        assert_eq!(payment.unmet(), unmet, "{number}");
    }
}

#[test]
fn a_script_with_one_of_the_terminals_own_commands_blames_nobody() {
    let select = "00A4040007A000000004101000";
    let mut terminal = ScriptedTerminal::reading("82: 0800", "decision: [ARQC, TC],");
    terminal.set_issuer_answer(&format!("8A023030 720F 860D {select}"));
    terminal.generate_ac(TC, NOT_AUTHENTICATED);
    terminal.generate_ac(TC, NOT_AUTHENTICATED);
    terminal.send(select);
    let payment = terminal.report(Approved, NOT_AUTHENTICATED, "2C00", NO_CVM);
    assert_eq!(words(payment.check().checks), "not_checked");
}
