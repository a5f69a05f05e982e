//! The path that a script's case took.

use console::style;

use super::{
    output::say,
    table::{Table, cell},
};
use crate::{
    model::{Fate, Footstep, Trail},
    text::printable,
};

pub fn say_trail(trail: &Trail) {
    let row = |Footstep { origin, depth, asynchronous, result, started_ms, ended_ms, .. }: &Footstep| {
        let name = origin.name.as_deref().map(|name| format!(" {}", printable(name))).unwrap_or_default();
        let element = format!(
            "{}{}{name}{}",
            "  ".repeat((*depth).into()),
            origin.element,
            if *asynchronous { " &" } else { "" }
        );
        let result = match result {
            Fate::True => style(result).green(),
            Fate::False => style(result).red(),
            Fate::Error => style(result).yellow(),
            Fate::Stopped => style(result).dim(),
        };
        [origin.line.to_string(), element, result.to_string(), format!("{started_ms}"), format!("{ended_ms}")]
    };
    say(format_args!(
        "\n{}",
        Table::new(["LINE", "ELEMENT", "RESULT", "FROM MS", "TO MS"], trail.path.iter().map(row))
    ));
    say(format_args!("Decided by {}", cell(trail.decided_by.as_ref())));
}
