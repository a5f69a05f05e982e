//! Writes a value as YAML that a person can keep and edit.

use serde::Serialize;

use super::{
    json,
    tree::{DocumentNode, MapEntry, NodeValue},
};
use crate::text::{join, printable};

/// A list or a map that is no longer than this stays on its line.
const MAX_INLINE: usize = 100;

/// Returns the comment for a key and its text, in the map that has the first name.
pub type Remarks<'a> = &'a dyn Fn(&str, &str, &str) -> Option<String>;

/// `heading` has the lines of a comment that comes first.
pub fn to_yaml(heading: &[String], value: &impl Serialize, remarks: Remarks<'_>) -> String {
    let json = serde_json::to_string(value).expect("a document has only text keys");
    let Ok(root) = json::parse(&json) else {
        unreachable!("the JSON that serde writes can be read")
    };
    let comment = |line: &String| format!("# {}", printable(line)).trim_end().to_owned();
    let mut lines = Vec::from_iter(heading.iter().map(comment));
    lines.extend(block("", &root, remarks));
    join(lines, "\n")
}

/// Returns the lines of the value under the key `name`.
fn block(name: &str, node: &DocumentNode<'_>, remarks: Remarks<'_>) -> Vec<String> {
    let mut lines = Vec::new();
    match &node.value {
        NodeValue::Map(entries) => {
            for entry @ (key, value) in entries {
                let key = inline(key);
                if fits_on_a_line(&key, value, remarks) {
                    let comment = remark(name, entry, remarks);
                    let comment = comment.map(|text| format!("  # {}", printable(&text)));
                    lines.push(format!(
                        "{key}: {}{}",
                        inline(value),
                        comment.unwrap_or_default()
                    ));
                } else {
                    lines.push(format!("{key}:"));
                    lines.extend(
                        block(&key, value, remarks)
                            .iter()
                            .map(|line| format!("  {line}")),
                    );
                }
            }
        }
        NodeValue::List(items) => {
            for item in items {
                let mut inner = vec![inline(item)];
                if !fits_on_a_line(name, item, remarks) {
                    inner = block(name, item, remarks);
                }
                for (index, line) in inner.iter().enumerate() {
                    let margin = if index == 0 { "- " } else { "  " };
                    lines.push(format!("{margin}{line}"));
                }
            }
        }
        _ => lines.push(inline(node)),
    }
    lines
}

fn fits_on_a_line(name: &str, node: &DocumentNode<'_>, remarks: Remarks<'_>) -> bool {
    let can_be_inline = match &node.value {
        NodeValue::Map(entries) => entries.iter().all(|entry @ (key, value)| {
            remark(name, entry, remarks).is_none() && fits_on_a_line(&inline(key), value, remarks)
        }),
        NodeValue::List(items) => items.iter().all(|item| item.text().is_some()),
        _ => return true,
    };
    can_be_inline && inline(node).len() <= MAX_INLINE
}

fn remark(name: &str, (key, value): &MapEntry<'_>, remarks: Remarks<'_>) -> Option<String> {
    remarks(name, key.text()?, value.text()?)
}

fn inline(node: &DocumentNode<'_>) -> String {
    match &node.value {
        NodeValue::Null | NodeValue::Blank => "null".to_owned(),
        NodeValue::Text(text) => scalar(text),
        NodeValue::List(items) => format!("[{}]", join(items.iter().map(inline), ", ")),
        NodeValue::Map(entries) if entries.is_empty() => "{}".to_owned(),
        NodeValue::Map(entries) => {
            let entry = |(key, value): &MapEntry<'_>| format!("{}: {}", inline(key), inline(value));
            format!("{{ {} }}", join(entries.iter().map(entry), ", "))
        }
    }
}

/// The reader takes every scalar as text, so digits need no quotes.
fn scalar(text: &str) -> String {
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && !text.ends_with(' ')
        && !text.eq_ignore_ascii_case("null")
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || " ._-/@()".contains(c));
    if is_plain {
        return text.to_owned();
    }
    serde_json::to_string(&printable(text)).expect("text can be written as JSON")
}
