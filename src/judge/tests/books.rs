//! Each test has a correct terminal and a faulty one, and the fault fails the check that names it.

use std::sync::LazyLock;

use OutcomeStatus::{Approved, Declined, EndApplication};

use super::{scripted_terminal::*, *};
use crate::emv::apdu::{RawExchange, RawTrace};

fn cda_terminal(spoil: &str) -> ScriptedTerminal {
    ScriptedTerminal::reading("82: 0900", &format!("spoil: [{spoil}],"))
}

/// The card has no authentication and no CVM, and has given an ARQC.
fn online_terminal(answer: &str, rules: &str) -> ScriptedTerminal {
    let keys = format!("decision: [ARQC, TC], rules: [{rules}],");
    let mut terminal = ScriptedTerminal::reading("82: 0C00", &keys);
    terminal.set_issuer_answer(answer);
    terminal.generate_ac(TC, NOT_AUTHENTICATED);
    terminal
}

fn genuine_cda_payment() -> EndedPayment {
    let mut terminal = cda_terminal("");
    terminal.generate_ac(TC | WITH_CDA, CLEAR);
    terminal.report(Approved, CLEAR, "A800", NO_CVM)
}

#[test]
fn a_correct_payment_has_every_check_made() {
    let payment = genuine_cda_payment();
    assert_eq!(payment.unmet(), "");
    assert_eq!(payment.check().left_out, []);
}

#[test]
fn a_flaw_in_cda_must_decline_a_tc() {
    for spoil in [
        "dynamic_signature.transaction_data_hash",
        "dynamic_signature.cryptogram_information",
        "dynamic_signature.unpredictable_number",
        "icc_certificate.pan",
        "icc_certificate.header",
        "icc_certificate.format",
        "issuer_certificate.trailer",
        "issuer_certificate.issuer_identifier",
    ] {
        let unmet = |outcome, tvr| {
            let mut terminal = cda_terminal(spoil);
            terminal.generate_ac(TC | WITH_CDA, CLEAR);
            terminal.report(outcome, tvr, "A800", NO_CVM).unmet()
        };
        assert_eq!(unmet(Declined, "0400000000"), "", "{spoil}");
        assert_eq!(
            unmet(Approved, CLEAR),
            "emv.tvr.cda_failed emv.outcome",
            "{spoil}"
        );
    }
}

#[test]
fn the_keys_for_cda_may_be_recovered_before_or_after_the_cryptogram() {
    let missing = "2400000000";
    for (request, tvr) in [(TC, missing), (TC | WITH_CDA, CLEAR)] {
        let mut terminal = ScriptedTerminal::reading("82: 0900", "without: [9F46],");
        terminal.generate_ac(request, tvr);
        let outcome = if request == TC { Approved } else { Declined };
        assert_eq!(
            terminal.report(outcome, missing, "A800", NO_CVM).unmet(),
            ""
        );
    }
}

#[test]
fn the_second_signature_must_be_verified() {
    let unmet = |outcome, tvr| {
        let keys = "decision: [ARQC, TC], spoil: [second_signature],";
        let mut terminal = ScriptedTerminal::reading("82: 0900", keys);
        terminal.set_issuer_answer("8A023030");
        terminal.generate_ac(TC | WITH_CDA, CLEAR);
        terminal.generate_ac(TC | WITH_CDA, CLEAR);
        terminal.report(outcome, tvr, "A800", NO_CVM).unmet()
    };
    assert_eq!(unmet(Declined, "0400000000"), "");
    assert_eq!(unmet(Approved, CLEAR), "emv.tvr.cda_failed emv.outcome");
}

#[test]
fn the_selection_of_sda_must_be_noted() {
    let unmet = |tvr| {
        let mut terminal = ScriptedTerminal::reading("82: 4800", "");
        terminal.generate_ac(TC, tvr);
        terminal.report(Approved, tvr, "A800", NO_CVM).unmet()
    };
    assert_eq!(unmet("0200000000"), "");
    assert_eq!(unmet(CLEAR), "emv.tvr.sda_selected");
}

#[test]
fn a_counter_that_the_card_refuses_is_missing_data() {
    let unmet = |tvr| {
        let keys = "rules: [{when: {command: GET DATA}, status: 6A88}],";
        let mut terminal = ScriptedTerminal::reading("82: 0800, 9F14: 03, 9F23: 06", keys);
        terminal.send("80CA9F3600");
        terminal.generate_ac(TC, tvr);
        terminal.report(Approved, tvr, "2800", NO_CVM).unmet()
    };
    assert_eq!(unmet("A000006000"), "");
    assert_eq!(unmet("8000006000"), "emv.tvr.icc_data_missing");
}

#[test]
fn the_unpredictable_number_must_be_new() {
    let unmet = |earlier| {
        let mut terminal = cda_terminal("");
        terminal.earlier_numbers.push(earlier);
        terminal.generate_ac(TC | WITH_CDA, CLEAR);
        terminal.report(Approved, CLEAR, "A800", NO_CVM).unmet()
    };
    assert_eq!(unmet(0x5566_7788), "");
    assert_eq!(unmet(0x1122_3344), "emv.unpredictable_number");
    assert_eq!(unmet(0x1122_3343), "emv.unpredictable_number");
}

#[test]
fn an_unrecognised_cvm_is_not_a_performed_one() {
    let unmet = |results| {
        let mut terminal = ScriptedTerminal::reading("82: 1800, 8E: 00000000 00000000 1000", "");
        terminal.generate_ac(TC, "8000C00000");
        terminal
            .report(Approved, "8000C00000", "6800", results)
            .unmet()
    };
    assert_eq!(unmet("3F0001"), "");
    assert_eq!(unmet("100001"), "emv.cvm");
}

#[test]
fn the_tsi_must_note_each_function() {
    let unmet = |tsi| {
        let answer = "8A023030 91080102030405060708 72078605 80CA9F1700";
        let mut terminal = online_terminal(answer, "");
        terminal.send("0082000008 0102030405060708");
        terminal.generate_ac(TC, "8000000040");
        terminal.send("80CA9F1700");
        terminal.report(Declined, "8000000040", tsi, NO_CVM).unmet()
    };
    assert_eq!(unmet("3C00"), "");
    assert_eq!(unmet("1C00"), "emv.tsi.card_risk_management");
    assert_eq!(unmet("2C00"), "emv.tsi.issuer_authentication");
    assert_eq!(unmet("3800"), "emv.tsi.script_processing");
}

#[test]
fn a_tc_does_not_approve_after_a_request_for_an_aac() {
    let unmet = |outcome| {
        let rule = "{when: {ins: AE}, instance: 2, response: 800B400001A1A2A3A4A5A6A7A8 9000}";
        let mut terminal = online_terminal("8A023035", rule);
        terminal.generate_ac(AAC, NOT_AUTHENTICATED);
        terminal
            .report(outcome, NOT_AUTHENTICATED, "2800", NO_CVM)
            .unmet()
    };
    assert_eq!(unmet(Declined), "");
    assert_eq!(unmet(Approved), "emv.outcome");
}

#[test]
fn a_warning_to_a_script_is_no_error() {
    for status in ["6283", "63C2"] {
        let unmet = |tvr| {
            let rule = format!("{{when: {{ins: FE}}, status: {status}}}");
            let mut terminal = online_terminal("8A023030 71068604 84FE0000", &rule);
            terminal.send("84FE0000");
            terminal.generate_ac(TC, tvr);
            terminal.report(Approved, tvr, "2C00", NO_CVM).unmet()
        };
        assert_eq!(unmet(NOT_AUTHENTICATED), "");
        assert_eq!(
            unmet("8000000020"),
            "emv.tvr.script_failed_before_final_generate_ac"
        );
    }
}

#[test]
fn a_terminal_need_not_report_an_answer_that_it_must_refuse() {
    let rule = "{when: {ins: AE}, instance: 2, response: 7709 9F270140 9F36020001 9000}";
    let mut terminal = online_terminal("8A023030", rule);
    terminal.generate_ac(TC, NOT_AUTHENTICATED);
    let mut payment = terminal.report(EndApplication, NOT_AUTHENTICATED, "2800", NO_CVM);
    payment.observed.report.completion = Some("9F270180".to_owned());
    assert_eq!(payment.unmet(), "");
}

#[test]
fn a_payment_that_the_card_has_decided_is_not_tried_again() {
    let mut terminal = ScriptedTerminal::reading("82: 0800", "");
    terminal.generate_ac(TC, NOT_AUTHENTICATED);
    terminal.start_transaction();
    terminal.generate_ac(TC, NOT_AUTHENTICATED);
    let payment = terminal.report(Approved, NOT_AUTHENTICATED, "2800", NO_CVM);
    assert_eq!(payment.unmet(), "emv.commands");
}

#[test]
fn a_service_that_the_card_does_not_allow_ends_the_transaction() {
    let unmet = |outcome| {
        let mut terminal = ScriptedTerminal::reading("82: 0800, 9F27: 01", "");
        terminal.generate_ac(TC, NOT_AUTHENTICATED);
        terminal
            .report(outcome, NOT_AUTHENTICATED, "2800", NO_CVM)
            .unmet()
    };
    assert_eq!(unmet(EndApplication), "");
    assert_eq!(unmet(Declined), "emv.outcome");
}

#[test]
fn a_single_report_of_a_decline_needs_no_cryptogram() {
    let mut terminal = online_terminal("8A023035", "");
    terminal.generate_ac(AAC, NOT_AUTHENTICATED);
    let mut payment = terminal.report(Declined, NOT_AUTHENTICATED, "2800", NO_CVM);
    let report = &mut payment.observed.report;
    report.authorization = report.completion.take().map(|data| data + "9F270100");
    assert_eq!(payment.unmet(), "");
}

#[test]
fn a_failed_check_has_its_clause_its_reason_and_its_exchange() {
    let mut terminal = ScriptedTerminal::reading("82: 0800, 5F24: 200131", "");
    terminal.generate_ac(ARQC, NOT_AUTHENTICATED);
    let payment = terminal.report(Declined, NOT_AUTHENTICATED, "2800", NO_CVM);
    let checks = payment.check().checks;
    let check = checks.iter().find(|check| check.has_failed()).unwrap();
    assert_eq!(
        check.heading(),
        "emv.tvr.expired_application (Book 3 10.4.3)"
    );
    assert_eq!(
        check.expected_in_full(),
        "set, because the card expired on 2020-01-31 (5F24) and the date is 2030-06-15 (9A)"
    );
    assert_eq!(check.found_with_place(), "clear, in command 8, GENERATE AC");
}

#[test]
fn commands_that_were_not_followed_do_not_count_as_checked() {
    let repeats_a_tag = "6F11 8407A0000000041010 A506 870101 870101 9000";
    let keys = format!("rules: [{{when: {{data: A0000000041010}}, response: {repeats_a_tag}}}],");
    let mut terminal = ScriptedTerminal::reading("82: 0800", &keys);
    terminal.send("0020008008 241234FFFFFFFFFF");
    let result = terminal.report(Declined, CLEAR, "0000", NO_CVM).check();
    assert_eq!(words(result.checks), "not_checked");
    assert_eq!(
        join(result.left_out, ""),
        "emv: an FCI repeats a tag, and the books do not say what follows"
    );
}

#[test]
fn a_payment_without_a_trace_is_unchecked() {
    let mut payment = genuine_cda_payment();
    payment.observed.trace = None;
    assert_eq!(words(payment.check().checks), "missing_log");
}

/// Which command or response is changed, where, and to which byte. Without one, it is cut there.
type ByteChange = (prop::sample::Index, prop::sample::Index, Option<u8>);

fn changed(trace: RawTrace, changes: &[ByteChange]) -> RawTrace {
    let mut exchanges = trace.into_exchanges();
    for (which, at, byte) in changes {
        let which = which.index(exchanges.len() * 2);
        let exchange = &mut exchanges[which / 2];
        let bytes = match &mut exchange.response {
            Some(response) if which % 2 == 1 => &mut response.0,
            _ => &mut exchange.command.0,
        };
        let at = at.index(bytes.len());
        match byte {
            Some(byte) => bytes[at] = *byte,
            None => bytes.truncate(at.max(1)),
        }
    }
    trace_of(exchanges)
}

fn trace_of(exchanges: Vec<RawExchange>) -> RawTrace {
    let mut trace = RawTrace::default();
    for exchange in exchanges {
        trace.push(exchange);
    }
    trace
}

static ONLINE_CDA: LazyLock<EndedPayment> = LazyLock::new(|| {
    let tags = "82: 1D00, 8E: 00000000 00000000 4103, 9F14: 03, 9F23: 06, 9F36: 0011, 9F13: 0010";
    let mut terminal = ScriptedTerminal::reading(tags, "decision: [ARQC, TC],");
    terminal.set_issuer_answer("8A023030 72078605 80CA9F1700");
    terminal.send("80CA9F3600");
    terminal.send("80CA9F1300");
    terminal.send("0020008008 241234FFFFFFFFFF");
    terminal.generate_ac(TC | WITH_CDA, CLEAR);
    terminal.generate_ac(TC | WITH_CDA, CLEAR);
    terminal.send("80CA9F1700");
    terminal.report(Approved, CLEAR, "EC00", "410302")
});

#[test]
fn the_payment_that_is_damaged_below_is_correct() {
    assert_eq!(ONLINE_CDA.unmet(), "");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_damaged_trace_is_judged_without_a_panic(
        changes in prop::collection::vec(any::<ByteChange>(), 1..4),
    ) {
        let mut payment = ONLINE_CDA.clone();
        payment.observed.trace = payment.observed.trace.map(|trace| changed(trace, &changes));
        prop_assert!(!payment.check().checks.is_empty());
    }

    #[test]
    fn an_approval_with_exchanges_out_of_order_never_passes(
        one in 3..7_usize,
        other in 3..13_usize,
    ) {
        let mut payment = ONLINE_CDA.clone();
        let mut exchanges = payment.observed.trace.take().unwrap().into_exchanges();
        prop_assume!(one != other);
        exchanges.swap(one, other);
        payment.observed.trace = Some(trace_of(exchanges));
        prop_assert_ne!(payment.unmet(), "");
    }

    #[test]
    fn a_response_without_a_status_word_leaves_the_payment_unchecked(
        which: prop::sample::Index,
        byte: u8,
    ) {
        let mut payment = ONLINE_CDA.clone();
        let mut exchanges = payment.observed.trace.take().unwrap().into_exchanges();
        which.get_mut(&mut exchanges).response = Some(Hex(vec![byte]));
        payment.observed.trace = Some(trace_of(exchanges));
        prop_assert_eq!(words(payment.check().checks), "not_checked");
    }
}
