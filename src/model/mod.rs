//! The types that are stored or served.

mod assertion;
mod bench;
mod case;
mod check;
mod coded_fields;
mod comparison;
mod event;
mod evidence;
mod expectations;
mod field;
mod history;
mod ids;
mod input;
mod message;
mod pattern;
mod plan;
mod request;
mod rest;
mod result;
mod row;
mod run;
mod scope;
mod test;
mod time;
mod trd;
mod verdict;

pub use assertion::{ABSENT, Assertion, Expected, PRESENT, boolean};
pub use bench::{BenchAlert, BenchInfo, BenchState, Connection, PoolInfo, Quarantine, Role, Transport};
pub use case::{
    Case, Comparison, Element, Item, Keep, Node, NodeAction, NodeId, NodeResult, Origin, Pay, Piece,
    ScriptCheck, ScriptStep, Subject, Template, Trail, TrailEntry,
};
pub use check::{Check, CheckResult};
pub use coded_fields::{AnyOf, Fields};
pub use comparison::{Change, Difference, RunDiff, Side};
pub use event::{AttemptId, Event, RunEvent};
pub use evidence::{Evidence, PaymentState};
pub use expectations::{Expectations, SignalExpectations};
pub use field::{FieldPath, Group, Part};
pub use history::{History, HistoryEntry};
pub use ids::{PaymentId, PoiId, RunId};
pub use input::Input;
pub use message::{Direction, Message, MessagePayload, Redacted, Status};
pub use pattern::Pattern;
pub use plan::{Definition, Place, Plan, PlannedTest, RunOptions};
pub use request::{
    BarePayment, Credentials, InlineScript, MAX_RETRIES, RerunFilter, RerunRequest, RunRequest,
};
pub use rest::{DaemonStatus, Health, Key, MAX_PAGE, Page, Problem, ProblemCode, SuiteInfo, TestInfo};
pub use result::{PaymentResult, TestDetail, TestResult, TestSummary};
pub use row::{MAX_CARD_BYTES, Row};
pub use run::{HeldPayment, Labels, MAX_OBJECTIONS, Run, RunState};
pub use scope::{Config, PoiConfig, Scope, ScopeKind, TechnologyType};
pub use test::{Bundle, Environment, Recording, Test, TestPayment};
pub use time::{Interval, Timestamp};
pub use verdict::{Counts, Reason, ReasonCode, Verdict};
