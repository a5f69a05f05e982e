use std::time::Duration;

use proptest::prelude::*;

use super::*;
use crate::{document::Diagnostics, text::join};

const PAY: &str = "<StartPayment amount='1'/>";

fn read(text: &str) -> Result<Script, Diagnostics> {
    Script::read(
        &text
            .replace("PAY", PAY)
            .replace("STEP", &format!("<TestStep>{PAY}</TestStep>")),
        &Parameters::new(),
    )
}

fn diagnostics(suite: &str) -> String {
    let Err(diagnostics) = read(&format!("<TestSuite>{suite}</TestSuite>")) else {
        return String::new();
    };
    join(
        diagnostics.0.iter().map(|diagnostic| &diagnostic.message),
        "\n",
    )
}

fn reachability(case: &str) -> Reachability {
    let script = read(&format!(
        "<TestSuite><TestCase>{case}</TestCase></TestSuite>"
    ))
    .unwrap();
    Reachability::of(&script.cases[0].case, Duration::from_secs(120))
}

#[test]
fn each_fault_in_a_case_is_named() {
    for (case, words) in [
        ("", "does nothing"),
        ("<TestStep><If/></TestStep>", "<If> cannot be in <TestStep>"),
        (
            "<TestStep><TestAssertion value='1' equals='1'><Pass/></TestAssertion></TestStep>",
            "holds no element",
        ),
        ("<TestStep>PAY PAY</TestStep>", "at most one <StartPayment>"),
        (
            "<TestStep matchResult='false'>PAY</TestStep>",
            "it has none",
        ),
        ("<TestStep stepDelay='soon'/>", "not a length of time"),
        (
            "<TestStep><StartPayment card='4F00'/></TestStep>",
            "either an amount or tags",
        ),
        (
            "<TestStep><StartPayment amount='1'>\
             <Data tag='9C' value='00'/><Data tag='9c' value='20'/></StartPayment></TestStep>",
            "given twice",
        ),
        (
            "<TestStep>PAY<TestAssertion field='status'/></TestStep>",
            "one of `equals`",
        ),
        (
            "<TestStep>PAY<TestAssertion field='status' atLeast='1'/></TestStep>",
            "a number or a tag",
        ),
        (
            "<TestStep asynchronous='true'>PAY</TestStep><SetParameter name='a' field='9F02'/>",
            "has made no payment",
        ),
        (
            "STEP<SetParameter name='b' field='9F02'/>\
             <TestStep><StartPayment amount='1' bench='${b}'/></TestStep>",
            "cannot depend on a payment",
        ),
        (
            "<Thread><SetParameter name='a' value='1'/></Thread><Fail message='${a}'/>",
            "is seen only there",
        ),
        ("<Join type='andjoin'/>STEP", "nothing to join"),
        (
            "<TestStep name='tap' asynchronous='true'/><Join type='orjoin' of='tapp'/>",
            "did you mean `tap`",
        ),
        ("<If>STEP<Else/></If>", "an <If> holds"),
        (
            "<If><TestStep asynchronous='true'/><Then/></If>",
            "cannot be asynchronous",
        ),
        ("<Pass/>STEP", "can never be reached"),
        (
            "<If>STEP<Then><Pass/></Then><Else><Fail/></Else></If>STEP",
            "can never be reached",
        ),
        (
            "<Thread asynchronous='true'><Fail/></Thread><Join type='andjoin'>STEP</Join>",
            "can never be reached",
        ),
        ("STEP pay here", "text means nothing"),
    ] {
        let found = diagnostics(&format!("<TestCase>{case}</TestCase>"));
        assert!(
            found.contains(words) && !found.contains('\n'),
            "{case}: {found}"
        );
    }
}

/// Writes `count` threads, each of which refers to the next `copies` times.
fn chain(count: usize, copies: usize, last: &str) -> String {
    let link = |index| {
        format!(
            "<Thread name='t{index}'>{}</Thread>",
            format!("<ThreadRef name='t{}'/>", index + 1).repeat(copies)
        )
    };
    format!(
        "{}<Thread name='t{count}'>{last}</Thread><TestCase><ThreadRef name='t0'/></TestCase>",
        (0..count).map(link).collect::<String>()
    )
}

#[test]
fn a_cycle_of_threads_is_refused() {
    assert!(diagnostics(&chain(2, 1, "<ThreadRef name='t1'/>")).contains("cycle: t1 > t2 > t1"));
}

#[test]
fn threads_that_expand_past_a_limit_are_refused() {
    assert!(diagnostics(&chain(50, 10, "STEP")).contains("more than 100000 steps"));
    assert!(diagnostics(&chain(50, 10, "")).contains("more than 1000000 elements"));
}

#[test]
fn nesting_past_the_limit_is_refused() {
    assert!(diagnostics(&chain(10_000, 1, "STEP")).contains("more than 64 levels"));
    assert_eq!(diagnostics(&chain(60, 1, "STEP")), "");
    assert!(diagnostics(&chain(61, 1, "STEP")).contains("more than 64 levels"));
    assert!(
        diagnostics(&format!("<TestCase>{}", "<Thread>".repeat(100_000)))
            .contains("more than 64 levels")
    );
}

#[test]
fn a_parameter_that_expands_past_the_limit_is_refused() {
    let doubling = "<SetParameter name='a' value='${a}${a}'/>".repeat(60);
    assert!(
        diagnostics(&format!(
            "<TestCase><SetParameter name='a' value='${{poi}}x'/>{doubling}STEP</TestCase>"
        ))
        .contains("at most 256 KiB")
    );
}

#[test]
fn a_dtd_is_refused() {
    assert!(
        read("<!DOCTYPE a [<!ENTITY b 'c'>]><TestSuite/>")
            .is_err_and(|diagnostics| diagnostics.to_string().contains("no DTD"))
    );
}

#[test]
fn the_possible_verdicts_follow_the_control_flow() {
    for (case, verdicts) in [
        ("<Success/>", "PASS"),
        ("STEP", "PASS, FAIL, NON CONCLUSIVE"),
        ("<If>STEP<Then/></If>", "PASS, NON CONCLUSIVE"),
        ("STEP<Fail/>", "FAIL, NON CONCLUSIVE"),
        (
            "<Thread asynchronous='true'><Exception/></Thread>STEP",
            "NON CONCLUSIVE",
        ),
        (
            "<Thread asynchronous='true'><Exception/></Thread><Thread asynchronous='true'/>\
             <Join type='orjoin'/>",
            "PASS, NON CONCLUSIVE",
        ),
    ] {
        assert_eq!(join(reachability(case).verdicts, ", "), verdicts, "{case}");
    }
}

#[test]
fn the_longest_duration_overlaps_only_threads_on_different_benches() {
    let step = |bench: &str| {
        format!(
            "<TestStep asynchronous='true' stepDelay='1' stepDuration='PT10S'>\
             <StartPayment amount='1' bench='{bench}'/></TestStep>"
        )
    };
    let apart = reachability(&format!(
        "{}{}<Join type='andjoin'>STEP</Join>",
        step("${poi}"),
        step("b")
    ));
    assert_eq!(
        (join(apart.benches, " "), apart.longest.as_secs()),
        ("${poi} b".to_owned(), 11 + 120)
    );
    assert_eq!(reachability(&step("b").repeat(2)).longest.as_secs(), 22);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_damaged_script_is_read_or_refused_with_a_place(
        seed: u64,
        cut: prop::sample::Index,
        junk in "[<>/'=&${}æ\r a]{0,3}",
    ) {
        let mut random = fastrand::Rng::with_seed(seed);
        let (text, _) = random::script(&mut random, |_, more| {
            format!("<TestStep {more}>{PAY}</TestStep>")
        });
        let (head, tail) = text.split_at(cut.index(text.len()));
        if let Err(diagnostics) = read(&format!("{head}{junk}{}", &tail[1..])) {
            prop_assert!(!diagnostics.0.is_empty());
            prop_assert!(diagnostics.0.iter().all(|diagnostic| diagnostic.place.is_some()));
        }
    }
}

#[test]
fn a_pass_that_no_join_comes_before_is_warned_of() {
    let warnings = |rest| {
        let thread = "<Thread name='t' asynchronous='true'>STEP</Thread>";
        read(&format!(
            "<TestSuite><TestCase>{thread}{rest}</TestCase></TestSuite>"
        ))
        .unwrap()
        .warnings
    };
    assert_eq!(
        warnings("STEP<Thread><Pass/></Thread>"),
        [
            "line 1, Thread `t`: no join waits for it before line 1, Pass, so its failure would \
             not count"
        ]
    );
    assert!(
        warnings("<Join type='andjoin'><Pass/></Join>").is_empty() && warnings("STEP").is_empty()
    );
}
