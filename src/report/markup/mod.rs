//! Runs and results as HTML, for the report and the dashboard alike.

mod evidence;
mod fragments;
mod messages;
mod result;
mod run;

pub use evidence::{Depth, tlv};
pub use fragments::{class_and_symbol, labels, plain, reason, time, verdict};
pub use messages::timeline;
pub use result::{about, marked_bytes, result, test_verdict, verdict_marks};
pub use run::{outcome, summary, title};
