//! Which attributes and children each element may have.

use crate::model::Element::{self, *};

const FLOW: [Element; 10] = [
    Thread,
    ThreadRef,
    TestStep,
    SetParameter,
    Join,
    If,
    Pass,
    Success,
    Fail,
    Exception,
];
const CHECK_ATTRIBUTES: &[&str] = &[
    "field", "value", "equals", "oneOf", "present", "atLeast", "atMost",
];

impl Element {
    pub(super) fn attributes(self) -> &'static [&'static str] {
        match self {
            TestSuite | TestCase => &["name", "description"],
            Thread | ThreadRef => &["name", "asynchronous"],
            TestStep => &[
                "name",
                "asynchronous",
                "stepDelay",
                "stepDuration",
                "matchResult",
            ],
            StartPayment => &[
                "bench",
                "config",
                "amount",
                "currency",
                "card",
                "paymentId",
                "probe",
            ],
            Data => &["tag", "value"],
            TestAssertion | TestPrecondition => CHECK_ATTRIBUTES,
            SetParameter => &["name", "value", "field"],
            Join => &["type", "of"],
            Pass | Success | Fail | Exception => &["message"],
            If | Then | ElseIf | Else => &[],
        }
    }

    pub(super) fn required_attributes(self) -> &'static [&'static str] {
        match self {
            ThreadRef | SetParameter => &["name"],
            Data => &["tag", "value"],
            Join => &["type"],
            _ => &[],
        }
    }

    pub(super) fn children(self) -> Vec<Self> {
        match self {
            TestSuite => vec![SetParameter, Thread, TestCase],
            TestCase | Thread | Then | Else => FLOW.to_vec(),
            Join => [&FLOW[..], &[Else]].concat(),
            If => vec![TestStep, Thread, ThreadRef, Then, ElseIf, Else],
            ElseIf => vec![TestStep, Thread, ThreadRef, Then],
            TestStep => vec![SetParameter, TestPrecondition, StartPayment, TestAssertion],
            StartPayment => vec![Data],
            _ => Vec::new(),
        }
    }
}
