//! Compares what a terminal reported with what was expected of it. No I/O.
//!
//! What the engine has [`Observed`] becomes evidence, and evidence becomes the facts of a payment,
//! whether the payment has just ended ([`examine`]) or is stored ([`rejudge`]). A test's
//! expectation, a script's assertion and a wiki's cell all become assertions. The [`Judge`] looks
//! up an assertion's field in the facts, and compares the value. It may see the raw report, but
//! everything that it returns is masked. The expectation `emv` has no assertions: `books` works out
//! from the facts what a correct terminal must have done.

mod books;
mod checks;
/// Compares a value with what is expected of it.
mod compare {
    pub mod actual;
    pub mod bytes;
    pub mod describe;
    pub mod in_order;
    pub mod matcher;
    pub mod text;
}
mod examine;
/// Decides what is known of a payment.
mod facts {
    pub mod arqc;
    pub mod contents;
    pub mod contradiction;
    pub mod evidence;
    pub mod faults;
    pub mod host;
    pub mod known_trace;
    pub mod no_value;
    pub mod observed;
    pub mod parsed;
    pub mod payment_facts;
    pub mod progress;
    pub mod signals;
    pub mod source;
}
mod rejudge;
mod set_up;
#[cfg(test)]
mod tests;
mod verdict;
mod written;

pub use books::{CheckedPayment, Circumstances, check_log};
pub use checks::Judge;
pub use compare::text::compare_text;
pub use examine::examine;
pub use facts::{no_value::NoValue, observed::Observed};
pub use rejudge::{Rejudged, StoredPayment, rejudge};
pub use set_up::SetUp;
pub use verdict::{TestVerdict, VerdictBuilder, why_not_pass};
pub use written::assertion;
