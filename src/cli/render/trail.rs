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
    let row = |TrailEntry {
                   origin,
                   depth,
                   asynchronous,
                   result,
                   started_ms,
                   ended_ms,
                   ..
               }: &TrailEntry| {
        let name = origin
            .name
            .as_deref()
            .map(|name| format!(" {}", printable(name)))
            .unwrap_or_default();
        let element = format!(
            "{}{}{name}{}",
            "  ".repeat((*depth).into()),
            origin.element,
            if *asynchronous { " &" } else { "" }
        );
        let result = match result {
            NodeResult::True => style(result).green(),
            NodeResult::False => style(result).red(),
            NodeResult::Error => style(result).yellow(),
            NodeResult::Stopped => style(result).dim(),
        };
        [
            origin.line.to_string(),
            element,
            result.to_string(),
            format!("{started_ms}"),
            format!("{ended_ms}"),
        ]
    };
    print(format_args!(
        "\n{}",
        TextTable::new(
            ["LINE", "ELEMENT", "RESULT", "FROM MS", "TO MS"],
            trail.path.iter().map(row)
        )
    ));
    print(format_args!(
        "Decided by {}",
        cell(trail.decided_by.as_ref())
    ));
}
