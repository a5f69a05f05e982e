//! `swittest tlv` and `swittest tag`, and the tree in which every command shows TLV.

use std::io;

use clap::Args;
use console::style;

use super::{
    exit::{Exit, Outcome},
    output::{say, say_json},
    table::Table,
};
use crate::emv::{Decoded, Hex, Reading, Section, Tag, tlv};

#[derive(Args)]
pub struct Decode {
    /// Hex, in either case and with any spaces; `-` reads standard input
    #[arg(required = true)]
    hex: Vec<String>,
    /// Print a list of {"tag", "value", "name", "children"}
    #[arg(long)]
    json: bool,
}

impl Decode {
    pub fn execute(self) -> Outcome {
        let text = match &self.hex[..] {
            [dash] if dash == "-" => io::read_to_string(io::stdin())
                .map_err(|cause| Exit::Fail.because(format!("cannot read standard input: {cause}")))?,
            words => words.join(" "),
        };
        let bytes: Hex =
            text.trim_start_matches('\u{FEFF}').parse().map_err(|cause| Exit::Fail.because(cause))?;
        let list = Decoded::list(
            &tlv::parse(&bytes).map_err(|cause| Exit::Fail.because(cause))?,
            &bytes.to_string(),
        );
        if self.json {
            say_json(&list)
        } else {
            say_tree(&list, 0)
        }
        Ok(Exit::Done)
    }
}

#[derive(Args)]
pub struct Explain {
    /// Hex, or TVR, TSI, AIP, AUC, TTQ, CTQ or CID
    tag: String,
    /// Hex to decode; without it, the tag's bits are listed
    value: Vec<String>,
}

impl Explain {
    pub fn execute(self) -> Outcome {
        let tag = Tag::abbreviated(&self.tag)
            .map_or_else(|| self.tag.parse(), Ok)
            .map_err(|cause| Exit::Fail.because(cause))?;
        let value: Hex = self.value.join(" ").parse().map_err(|cause| Exit::Fail.because(cause))?;
        let meaning = tag.meaning(&value).map(|meaning| format!(": {meaning}")).unwrap_or_default();
        say(format_args!("{tag} {}{meaning}", tag.name().unwrap_or("is not in the dictionary")));
        let reading = |section: &Section| match &section.reading {
            _ if value.is_empty() => String::new(),
            reading @ Reading::Flag(false) => style(reading).dim().to_string(),
            reading => style(reading).bold().to_string(),
        };
        let blank = vec![0; tag.sectioned_length()];
        let sections = tag.sections(if value.is_empty() { &blank } else { &value });
        let named =
            sections.iter().filter(|section| section.label != "reserved" || section.is_worth_showing());
        if !sections.is_empty() {
            say(Table::new(
                ["PLACE", "MEANING", if value.is_empty() { "" } else { "VALUE" }],
                named.map(|section| [section.place(), section.label.to_owned(), reading(section)]),
            ));
        }
        if !value.is_empty() {
            tag.check_length(&value).map_err(|cause| Exit::Fail.because(cause))?;
        }
        Ok(Exit::Done)
    }
}

pub fn say_tree(list: &[Decoded], depth: usize) {
    let indent = "  ".repeat(depth);
    for Decoded { tag, value, name, children, meaning, sections } in list {
        let head = format!(
            "{indent}{}{}",
            style(tag).cyan(),
            name.map(|name| format!(" {name}")).unwrap_or_default()
        );
        match (children.as_deref(), meaning) {
            (Some(children @ [_, ..]), _) => {
                say(head);
                say_tree(children, depth + 1);
            }
            _ if value.is_empty() => say(format_args!("{head}: (empty)")),
            (_, Some(meaning)) => say(format_args!("{head}: {value} = {meaning}")),
            (_, None) => say(format_args!("{head}: {value}")),
        }
        sections.iter().for_each(|section| say(format_args!("{indent}    {section}")));
    }
}
