//! TLV as an indented tree.

use console::style;

use super::output::print;
use crate::emv::{Decoded, DecodedList};

pub fn print_tree(list: &DecodedList, depth: usize) {
    for element in &list.elements {
        print_element(element, depth);
    }
    if let Some(unread) = &list.unread {
        let unread = style(format!("({unread})")).yellow();
        print(format_args!("{}{unread}", "  ".repeat(depth)));
    }
}

fn print_element(element: &Decoded, depth: usize) {
    let indent = "  ".repeat(depth);
    let mut head = format!("{indent}{}", style(element.tag).cyan());
    if let Some(name) = element.name {
        head += &format!(" {name}");
    }
    let value = &element.value;
    if let Some(children) = &element.children
        && !children.is_empty()
    {
        print(head);
        print_tree(children, depth + 1);
    } else if value.is_empty() {
        print(format_args!("{head}: (empty)"));
    } else if let Some(meaning) = &element.meaning {
        print(format_args!("{head}: {value} = {meaning}"));
    } else {
        print(format_args!("{head}: {value}"));
    }
    for section in &element.sections {
        print(format_args!("{indent}    {section}"));
    }
}
