//! The types that are stored or served.

/// What users write: tests, scripts, wiki rows and configurations.
mod definition {
    /// A test and its payments.
    pub mod test_file {
        pub mod capabilities;
        pub mod cardholder;
        pub mod identity;
        pub mod issuer;
        pub mod source;
        pub mod test;
        pub mod trd;
    }
    /// The payments and steps of scripts and wiki pages.
    pub mod script {
        pub mod case;
        pub mod input;
        pub mod row;
    }
    /// What is expected of a payment, and the fields that it is expected of.
    pub mod expectation {
        pub mod assertion;
        pub mod card_expectations;
        pub mod card_field;
        pub mod coded_fields;
        pub mod emv_checks;
        pub mod expectations;
        pub mod field;
    }
    /// The ways to describe the bytes that a value must have.
    pub mod matching {
        pub mod matcher;
        pub mod pattern;
    }
    /// The card that the probe plays.
    pub mod software_card {
        pub mod card;
        pub mod card_secrets;
        pub mod command_pattern;
        pub mod description;
        pub mod inheritance;
        pub mod spoil;
    }
    /// The terminal's configuration.
    pub mod terminal {
        pub mod config;
        pub mod overrides;
        pub mod scope;
    }
    /// Known failures.
    pub mod waivers {
        pub mod tolerated;
        pub mod waiver;
    }
    pub mod text_or_map;
}
/// The results of tests.
mod result {
    pub mod check;
    pub mod check_field;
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
    pub mod numbers;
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
        BarePayment, Credentials, InlineScript, InlineSource, MAX_RETRIES, RerunFilter,
        RerunRequest, RunRequest,
    },
};
pub use definition::{
    expectation::{
        assertion::{ABSENT, Assertion, Expected, PRESENT, boolean},
        card_expectations::{CardExpectations, CommandExpectations},
        card_field::{CardField, CommandField, Occurrence},
        coded_fields::{AnyOf, Fields},
        emv_checks::{EmvCheck, EmvExceptions, EmvExpectation},
        expectations::{DurationExpectation, Expectation, Expectations, SignalExpectations},
        field::{FieldPath, Group, Part, ValueKind},
    },
    matching::{
        matcher::{Conditions, Matcher},
        pattern::Pattern,
    },
    script::{
        case::{
            Case, Comparison, Element, Item, Keep, Node, NodeAction, NodeId, Origin, Pay, Piece,
            ScriptCheck, ScriptStep, Subject, Template,
        },
        input::Input,
        row::{MAX_CARD_BYTES, Row},
    },
    software_card::{
        card::{
            Card, CardKeys, CardRecord, CardRule, CardValue, Pin, Primes, SelectedKind, TestCard,
        },
        card_secrets::Secrets,
        command_pattern::{CommandFit, CommandPattern},
        inheritance::{RuleScope, RuleTaps},
        spoil::{Flaw, Spoil, SpoiltItem},
    },
    terminal::{
        config::{Config, PoiConfig},
        overrides::OverrideTarget,
        scope::{
            AlgorithmType, BinScope, Capk, CapkList, CapkScope, CrScope, Emv, EmvScope, HashType,
            Scope, ScopeKind, TechnologyType, TransactionType,
        },
    },
    test_file::{
        capabilities::Capabilities,
        cardholder::Cardholder,
        identity::{Counterparts, TestIdentity, test_title},
        issuer::{
            Arpc, ArqcStatus, IssuerDecision, IssuerExpectations, IssuerScript, IssuerSettings,
            ResponseCode, ScriptCommand, ScriptCommands,
        },
        source::{TestSource, WrittenPayment},
        test::{Bundle, Environment, Recording, Test, TestPayment},
    },
    text_or_map::{TEXT_OR_MAP, TextOrMap},
    waivers::{
        tolerated::{Tolerated, ToleratedValue},
        waiver::{Day, MAX_WAIVER_BYTES, MAX_WAIVERS, Waiver, WaiverDraft},
    },
};
pub use ids::{PaymentId, PoiId, RunId};
pub use result::{
    check::{Check, CheckResult, CitedExchange, CitedPlace, describe_bytes, differing_bytes},
    check_field::CheckField,
    diff::{Change, Difference, RunDiff, Side, Slowdown},
    evidence::{Agreement, Evidence, IssuerEvidence, LeftOut, OutsideView, PaymentState, Reporter},
    failure::{Failure, FailureDigest, Failures},
    history::{History, HistoryEntry},
    message::{Direction, Message, MessagePayload, Redacted, Role, Status},
    test::{PaymentResult, TestDetail, TestResult, TestSummary},
    trail::{JoinKind, NodeResult, Trail, TrailEntry},
    verdict::{Counts, Reason, ReasonCode, Verdict},
};
pub use run::{
    event::{AttemptId, Event, RunEvent},
    name::RunName,
    numbers::SuiteNumbers,
    plan::{Definition, MAX_TESTS, Place, Plan, PlannedTest, RunHeading, RunOptions, RunOrigin},
    summary::{HeldPayment, Labels, MAX_OBJECTIONS, Provenance, Run, RunState, SuiteHeading},
    waivers::{TestWaivers, WaiverUse, Waivers},
};
pub use time::{Interval, Timestamp};
