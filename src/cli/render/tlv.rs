//! TLV as an indented tree.

use console::style;

use super::output::print;
use crate::emv::{Decoded, DecodedList};

pub fn print_tree(list: &DecodedList, depth: usize) {
    let indent = "  ".repeat(depth);
    for Decoded {
        tag,
        value,
        name,
        children,
        meaning,
        sections,
    } in &list.elements
    {
        let head = format!(
            "{indent}{}{}",
            style(tag).cyan(),
            name.map(|name| format!(" {name}")).unwrap_or_default()
        );
        match (children, meaning) {
            (Some(children), _) if !children.is_empty() => {
                print(head);
                print_tree(children, depth + 1);
            }
            _ if value.is_empty() => print(format_args!("{head}: (empty)")),
            (_, Some(meaning)) => print(format_args!("{head}: {value} = {meaning}")),
            (_, None) => print(format_args!("{head}: {value}")),
        }
        sections
            .iter()
            .for_each(|section| print(format_args!("{indent}    {section}")));
    }
    list.unread.iter().for_each(|unread| {
        print(format_args!(
            "{indent}{}",
            style(format!("({unread})")).yellow()
        ))
    });
}
