//! Makes one attempt at a test, on benches that the run already holds, and records what happens.
//!
//! A *fault* is what went wrong in a payment, such as a time-out. The payment is still judged, and
//! the fault is in its outcome. An *obstacle* keeps the attempt from going on, such as a bench that
//! is away or a cancelled run, and is returned as `Err`. Both are a `Reason`.

mod attempt;
/// A bench while a run holds it.
mod bench {
    mod card_history;
    mod pay;
    pub mod session;
    pub mod sessions;
}
mod case;
#[cfg(test)]
pub mod fake;
mod outcome;
/// One payment: what is asked for, and the exchange with the devices.
mod payment {
    pub mod exchange;
    mod fitness;
    mod probe;
    pub mod replies;
    pub mod request;
    mod stopwatch;
    pub mod transaction_data;
}
/// What all the benches of a run share.
mod run {
    pub mod context;
    pub mod gate;
    pub mod halt;
    mod terminal_config;
}
#[cfg(test)]
mod tests;

pub use attempt::run_attempt;
pub use bench::{session::BenchSession, sessions::BenchSessions};
pub use outcome::{Finality, PaymentOutcome, TestOutcome};
pub use payment::transaction_data::transaction_data;
pub use run::{
    context::{Engine, PaymentSettings, RunContext},
    gate::StepGate,
    halt::Halt,
};
