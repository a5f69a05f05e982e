//! The types that are stored or served.

mod bench;
mod check;
mod event;
mod evidence;
mod expectations;
mod ids;
mod message;
mod pattern;
mod plan;
mod request;
mod rest;
mod run;
mod scope;
mod test;
mod time;
mod trd;
mod verdict;

pub use bench::{BenchAlert, BenchInfo, BenchState, Connection, Role, Transport};
pub use check::{Check, CheckResult};
pub use event::{Event, RunEvent, Step};
pub use evidence::{Evidence, PaymentState};
pub use expectations::{Expectations, Fields, PartExpectations, SignalExpectations, TagExpectations};
pub use ids::{PaymentId, PoiId, RunId};
pub use message::{Direction, Message, MessagePayload, Redacted, Status};
pub use pattern::Pattern;
pub use plan::{Definition, Plan, PlannedTest, RunOptions};
pub use request::{BarePayment, Credentials, RunRequest};
pub use rest::{DaemonStatus, Health, MAX_PAGE, Page, Problem, ProblemCode, SuiteInfo, TestInfo};
pub use run::{PaymentResult, Run, RunState, TestDetail, TestResult};
pub use scope::{Config, PoiConfig, Scope, ScopeKind, TechnologyType};
pub use test::{Environment, Test, TestPayment};
pub use time::{Interval, Timestamp};
pub use verdict::{Counts, Reason, ReasonCode, Verdict};
