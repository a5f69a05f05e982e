//! The path that a script's case took.

use console::style;

use super::{
    output::print,
    table::{TextTable, cell},
};
use crate::{
    model::{NodeResult, Trail, TrailEntry},
    text::printable,
};

pub fn print_trail(trail: &Trail) {
    let heads = ["LINE", "ELEMENT", "RESULT", "FROM MS", "TO MS"];
    let table = TextTable::new(heads, trail.path.iter().map(row));
    print(format_args!("\n{table}"));
    let decided_by = cell(trail.decided_by.as_ref());
    print(format_args!("Decided by {decided_by}"));
}

fn row(entry: &TrailEntry) -> [String; 5] {
    let indent = "  ".repeat(entry.depth.into());
    let mut element = format!("{indent}{}", entry.origin.element);
    if let Some(name) = &entry.origin.name {
        element += &format!(" {}", printable(name));
    }
    if entry.asynchronous {
        element += " &";
    }
    let result = match entry.result {
        NodeResult::True => style(entry.result).green(),
        NodeResult::False => style(entry.result).red(),
        NodeResult::Error => style(entry.result).yellow(),
        NodeResult::Stopped => style(entry.result).dim(),
    };
    [
        entry.origin.line.to_string(),
        element,
        result.to_string(),
        entry.started_ms.to_string(),
        entry.ended_ms.to_string(),
    ]
}
