//! Properties that hold however a payment's trace or report is damaged.

use super::{payment_with_card::*, *};
use crate::emv::{
    apdu::{NoFields, RawTrace, TraceSource},
    tlv,
};

/// A terminal that sends [`PAYMENT`] and reports [`WRONG_REPORT`] fails each of these.
const BROKEN: [&str; 9] = [
    "card: {never: [{command: VERIFY}]}",
    "card: {never: [{command: VERIFY, p2: 80, data: 241234FFFFFFFFFF}]}",
    "card: {never: [{command: GENERATE AC, tags: {9F02: 000000001500}}]}",
    "card: {never: [{command: GENERATE AC, cryptogram: TC}]}",
    "card: {never: [{command: READ RECORD, p1: 01}]}",
    "card: {sequence: [{command: GENERATE AC, cryptogram: ARQC}]}",
    "card: {sequence: [{command: GENERATE AC, tags: {9F02: 000000000015}}]}",
    "card: {agrees: true}",
    "authorization: {transaction_data: {tags_not_present: 5A}}",
];

/// Its PAN is not the card's.
const WRONG_REPORT: &str = "9F0206000000001500 9F2608A1A2A3A4A5A6A7A8 5A085413330089990011";

#[derive(Debug, Clone, Copy)]
enum Mutation {
    Cut,
    Drop,
    Add(u8),
    Swap,
}

fn damage() -> impl Strategy<Value = (Mutation, prop::sample::Index)> {
    let kind = prop_oneof![
        Just(Mutation::Cut),
        Just(Mutation::Drop),
        any::<u8>().prop_map(Mutation::Add),
        Just(Mutation::Swap)
    ];
    (kind, any::<prop::sample::Index>())
}

fn apply(bytes: &mut Vec<u8>, (damage, at): (Mutation, prop::sample::Index)) {
    let at = at.index(bytes.len());
    match damage {
        Mutation::Cut => bytes.truncate(at.max(1)),
        Mutation::Drop => _ = bytes.remove(at),
        Mutation::Add(byte) => bytes.insert(at, byte),
        Mutation::Swap => bytes.swap(at, at.saturating_sub(1)),
    }
}

/// Damages one command or response of [`PAYMENT`].
fn damaged_trace(which: prop::sample::Index, damage: (Mutation, prop::sample::Index)) -> RawTrace {
    let mut exchanges = recorded(&PAYMENT).into_exchanges();
    let which = which.index(exchanges.len() * 2);
    let exchange = &mut exchanges[which / 2];
    let bytes = if which.is_multiple_of(2) {
        &mut exchange.command
    } else {
        exchange.response.as_mut().unwrap()
    };
    apply(&mut bytes.0, damage);
    RawTrace::from_iter(exchanges)
}

/// Mutation that leaves an exchange well formed makes it another exchange, which may rightly be
/// judged otherwise.
fn is_unreadable(trace: &RawTrace) -> bool {
    let trace = trace.read(TraceSource::Probe);
    trace.exchanges().any(|one| {
        let has_wrong_length = matches!(one.fields, Err(NoFields::WrongLength { .. }));
        let is_broken_command = one.is_malformed() && has_its_header(&one.command);
        is_broken_command
            || one.is_unintelligible()
            || has_wrong_length
            || one.has_broken_status()
            || one.elements.error().is_some()
    })
}

fn has_its_header(command: &str) -> bool {
    PAYMENT
        .iter()
        .any(|(whole, _)| whole.starts_with(&command[..command.len().min(8)]))
}

fn holds(observed: &Observed, yaml: &str) -> bool {
    why_not_pass(&checks(observed, yaml)).is_none()
}

/// Returns what a rejudging with the same expectations gives, and what the live judge gave.
fn rejudged_and_live(observed: &Observed, yaml: &str) -> (Option<Verdict>, Option<Verdict>) {
    let expectations = expectations(yaml);
    let observed = Observed {
        expects_code: expectations.status_code.is_some(),
        ..observed.clone()
    };
    let (judge, evidence) = examine(&observed, Masking::Full, &CardSecrets::default());
    let live = judge.check_all(&expectations);
    let evidence = serde_json::from_str(&serde_json::to_string(&evidence).unwrap()).unwrap();
    let stored = StoredPayment {
        evidence: &evidence,
        expectations: &expectations,
        checks: &live,
    };
    let again = rejudge_for(stored, yaml);
    assert_eq!(again.fault.as_ref(), judge.fault());
    let verdict = |checks: &[Check]| why_not_pass(checks).map(|(verdict, _)| verdict);
    (verdict(&again.checks), verdict(&live))
}

#[test]
fn the_undamaged_payment_breaks_each_expectation() {
    for yaml in BROKEN {
        let objection = why_not_pass(&checks(&with_trace(&PAYMENT, WRONG_REPORT), yaml));
        assert_eq!(objection.unwrap().0, Verdict::Fail, "{yaml}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, ..crate::seeded() })]

    #[test]
    fn an_exchange_that_cannot_be_read_never_makes_a_check_hold(which: prop::sample::Index, damage in damage()) {
        let trace = damaged_trace(which, damage);
        if is_unreadable(&trace) {
            let observed = Observed { trace: Some(trace), ..reported(WRONG_REPORT, &[]) };
            for yaml in BROKEN {
                prop_assert!(!holds(&observed, yaml), "{}", yaml);
            }
        }
    }

    #[test]
    fn a_line_of_a_log_that_cannot_be_read_never_makes_a_check_hold(
        which: prop::sample::Index,
        (before, after) in prop::sample::select(vec![("", ""), ("apdu ", ""), (">> 02", "1A2B"), (">> 00400D", "A7")]),
    ) {
        let mut lines: Vec<_> = log_of(&PAYMENT).lines().map(str::to_owned).collect();
        let which = which.index(lines.len());
        lines[which] = format!("{before}{}{after}", &lines[which][3..]);
        let observed = reported(WRONG_REPORT, &[(Log::Apdus, &lines.join("\n"))]);
        for yaml in BROKEN {
            prop_assert!(!holds(&observed, yaml), "{}", yaml);
        }
    }

    #[test]
    fn a_report_that_cannot_be_read_never_makes_a_check_hold(damage in damage()) {
        let mut report = WRONG_REPORT.parse::<Hex>().unwrap().0;
        apply(&mut report, damage);
        if tlv::parse(&report).is_err() {
            let observed = with_trace(&PAYMENT, &Hex(report).to_string());
            for yaml in BROKEN {
                prop_assert!(!holds(&observed, yaml), "{}", yaml);
            }
        }
    }

    #[test]
    fn rejudging_with_the_same_expectations_gives_the_live_verdict(
        trace in prop::option::of((any::<prop::sample::Index>(), damage())),
        report in prop::sample::select(vec![REPORT, WRONG_REPORT, APPROVED, RESTART, "not hex", "5A0854", "00"]),
        report_damage in prop::option::of(damage()),
        code in prop::sample::select(vec![None, Some(0), Some(0), Some(32)]),
        fault in 0..6,
        yaml in prop::sample::select([&BROKEN[..], &[
            "status_code: 0",
            "status_code: 32",
            "outcome_status: APPROVED",
            "card: {never: [{command: VERIFY, data: 249999FFFFFFFFFF}]}",
            "card: {sequence: [{command: VERIFY, data: 241234FFFFFFFFFF}]}",
            "authorization: {transaction_data: {tags: {5A: 5413330089020011}}}",
            "authorization: {outcome_parameter_set: {status: APPROVED}}",
            "completion: {outcome_parameter_set: {status: APPROVED}}",
        ]].concat()),
    ) {
        let mut observed = with_trace(&PAYMENT, report);
        if let Some((which, damage)) = trace {
            observed.trace = Some(damaged_trace(which, damage));
        }
        if let (Ok(mut bytes), Some(damage)) = (report.parse::<Hex>(), report_damage) {
            apply(&mut bytes.0, damage);
            observed.report.authorization = Some(bytes.to_string());
        }
        observed.reply = code.and_then(reply);
        match fault {
            0 => observed.faults.waiting = Some(ReasonCode::Timeout.because("")),
            1 => observed.faults.probe = Some(ReasonCode::Disconnected.because("")),
            2 => observed.refusal = Some("too large".to_owned()),
            3 => observed.report.outcome_status = Some(OutcomeStatus::Declined),
            _ => {}
        }
        let (rejudged, live) = rejudged_and_live(&observed, yaml);
        prop_assert_eq!(rejudged, live);
    }
}
