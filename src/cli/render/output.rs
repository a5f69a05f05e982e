//! Results go to standard output, and notes to standard error. A closed pipe, as after `| head`,
//! changes neither what a command does nor its exit code.

use std::{fmt::Display, io, io::Write};

use console::style;
use serde::Serialize;

use crate::text::printable;

pub fn print(result: impl Display) {
    _ = writeln!(io::stdout(), "{result}");
}

pub fn print_json(result: &impl Serialize) {
    print(serde_json::to_string_pretty(result).expect("what the API serves has only text keys"));
}

pub fn note(remark: impl Display) {
    _ = writeln!(io::stderr(), "{remark}");
}

pub fn warn(warning: &str) {
    note(format_args!(
        "{} {}",
        style("warning:").for_stderr().yellow().bold(),
        printable(warning)
    ));
}
