//! The types that are stored or served.

/// What users write: tests, scripts, wiki rows and configurations.
mod definition {
    pub mod assertion;
    pub mod capabilities;
    pub mod card;
    pub mod card_expectations;
    pub mod card_field;
    pub mod card_secrets;
    pub mod case;
    pub mod coded_fields;
    pub mod command_pattern;
    pub mod expectations;
    pub mod field;
    pub mod identity;
    pub mod input;
    pub mod issuer;
    pub mod matcher;
    pub mod overrides;
    pub mod pattern;
    pub mod row;
    pub mod scope;
    pub mod test;
    pub mod text_or_map;
    pub mod tolerated;
    pub mod trd;
    pub mod waiver;
}
/// The results of tests.
mod result {
    pub mod check;
    pub mod diff;
    pub mod evidence;
    pub mod failure;
    pub mod history;
    pub mod message;
    pub mod test;
    pub mod trail;
    pub mod verdict;
}
/// A run's plan, its events and its state.
mod run {
    pub mod event;
    pub mod name;
    pub mod plan;
    pub mod summary;
    pub mod waivers;
}
/// The other bodies of the REST API.
mod api {
    pub mod bench;
    pub mod bodies;
    pub mod notice;
    pub mod request;
}
mod ids;
mod time;

pub use api::{
    bench::{BenchAlert, BenchInfo, BenchState, Connection, PoolInfo, Quarantine, Transport},
    bodies::{
        CardInfo, DaemonStatus, Health, Key, MAX_PAGE, Page, Problem, ProblemCode, SuiteInfo,
        TestInfo,
    },
    notice::NoticeKind,
    request::{
        BarePayment, Credentials, InlineScript, MAX_RETRIES, RerunFilter, RerunRequest, RunRequest,
    },
};
pub use definition::{
    assertion::{ABSENT, Assertion, Expected, PRESENT, boolean},
    capabilities::Capabilities,
    card::{Card, CardKeys, CardRecord, CardRule, CardValue, Interface, Primes, Spoil, TestCard},
    card_expectations::{CardExpectations, CommandExpectations},
    card_field::{CardField, CommandField, Occurrence},
    card_secrets::{CardSecret, Secrets},
    case::{
        Case, Comparison, Element, Item, Keep, Node, NodeAction, NodeId, Origin, Pay, Piece,
        ScriptCheck, ScriptStep, Subject, Template,
    },
    coded_fields::{AnyOf, Fields},
    command_pattern::{CommandFit, CommandPattern},
    expectations::{Expectation, Expectations, SignalExpectations},
    field::{FieldPath, Group, Part, ValueKind},
    identity::{Counterparts, TestIdentity},
    input::Input,
    issuer::{
        Arpc, ArqcStatus, IssuerDecision, IssuerExpectations, IssuerScript, IssuerSettings,
        ResponseCode, ScriptCommand,
    },
    matcher::{Conditions, Matcher},
    overrides::Overrides,
    pattern::Pattern,
    row::{MAX_CARD_BYTES, Row},
    scope::{
        AlgorithmType, Capk, CapkList, CapkScope, Config, HashType, PoiConfig, Scope, ScopeKind,
        TechnologyType,
    },
    test::{Bundle, Environment, Recording, Test, TestPayment},
    text_or_map::{TEXT_OR_MAP, TextOrMap},
    tolerated::{Tolerated, ToleratedValue},
    waiver::{Day, MAX_WAIVER_BYTES, MAX_WAIVERS, Waiver, WaiverDraft},
};
pub use ids::{PaymentId, PoiId, RunId};
pub use result::{
    check::{Check, CheckResult, describe_bytes, differing_bytes},
    diff::{Change, Difference, RunDiff, Side, Slowdown},
    evidence::{Agreement, Evidence, IssuerEvidence, PaymentState},
    failure::{Failure, Failures},
    history::{History, HistoryEntry},
    message::{Direction, Message, MessagePayload, Redacted, Role, Status},
    test::{PaymentResult, TestDetail, TestResult, TestSummary},
    trail::{NodeResult, Trail, TrailEntry},
    verdict::{Counts, Reason, ReasonCode, Verdict},
};
pub use run::{
    event::{AttemptId, Event, RunEvent},
    name::RunName,
    plan::{Definition, MAX_TESTS, Place, Plan, PlannedTest, RunOptions},
    summary::{HeldPayment, Labels, MAX_OBJECTIONS, Provenance, Run, RunState, SuiteHeading},
    waivers::{TestWaivers, WaiverUse, Waivers},
};
pub use time::{Interval, Timestamp};
