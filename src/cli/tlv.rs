//! `swittest tlv`, and the tree in which every command shows TLV.

use std::io;

use clap::Args;
use console::style;
use serde::Serialize;

use super::{
    exit::{CommandResult, Exit},
    output::{print, print_json},
};
use crate::emv::{Decoded, DecodedList, Pasted};

#[derive(Args)]
pub struct Decode {
    /// Hex, in either case and with any spaces or colons, and perhaps a status word; `-` reads standard input
    #[arg(required = true)]
    hex: Vec<String>,
    /// Print a list of {"tag", "value", "name", "children"}, and then any {"status_word", "meaning"}
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
enum JsonItem {
    Element(Decoded),
    StatusWord { status_word: String, meaning: Option<&'static str> },
}

impl Decode {
    pub fn execute(self) -> CommandResult {
        let text = match &self.hex[..] {
            [dash] if dash == "-" => io::read_to_string(io::stdin())
                .map_err(|cause| Exit::Fail.because(format!("cannot read standard input: {cause}")))?,
            words => words.join(" "),
        };
        let Pasted { list, status_word } = text.parse().map_err(|cause| Exit::Fail.because(cause))?;
        if self.json {
            let word = status_word
                .map(|word| JsonItem::StatusWord { status_word: word.hex(), meaning: word.meaning() });
            print_json(&list.elements.into_iter().map(JsonItem::Element).chain(word).collect::<Vec<_>>());
        } else {
            print_tree(&list, 0);
            status_word
                .iter()
                .for_each(|word| print(format_args!("{} {word}", style("Status word:").cyan())));
        }
        Ok(Exit::Done)
    }
}

pub fn print_tree(list: &DecodedList, depth: usize) {
    let indent = "  ".repeat(depth);
    for Decoded { tag, value, name, children, meaning, sections } in &list.elements {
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
        sections.iter().for_each(|section| print(format_args!("{indent}    {section}")));
    }
    list.unread
        .iter()
        .for_each(|unread| print(format_args!("{indent}{}", style(format!("({unread})")).yellow())));
}
