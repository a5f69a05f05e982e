//! `swittest tlv`, and the tree in which every command shows TLV.

use std::io;

use clap::Args;
use console::style;
use serde::Serialize;

use super::{
    exit::{Exit, Outcome},
    output::{say, say_json},
};
use crate::emv::{Hex, Tag, Tlv, outcome::Structure, tlv};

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
        let list = tlv::parse(&bytes).map_err(|cause| Exit::Fail.because(cause))?;
        if self.json {
            say_json(&Element::list(&list))
        } else {
            say_tree(&list, &bytes.to_string(), 0)
        }
        Ok(Exit::Done)
    }
}

#[derive(Serialize)]
struct Element {
    tag: Tag,
    value: String,
    name: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    children: Option<Vec<Self>>,
}

impl Element {
    fn list(list: &[Tlv<'_>]) -> Vec<Self> {
        let element = |&Tlv { tag, value, ref children, .. }| Self {
            tag,
            value: hex::encode_upper(value),
            name: tag.name(),
            children: tag.is_constructed().then(|| Self::list(children)),
        };
        list.iter().map(element).collect()
    }
}

/// Shows a list that was read from `digits`, in which `*` may stand for a masked digit.
pub fn say_tree(list: &[Tlv<'_>], digits: &str, depth: usize) {
    let indent = "  ".repeat(depth);
    for element in list {
        let (tag, value) = (element.tag, &digits[element.digits()]);
        let name = tag.name().map(|name| format!(" {name}")).unwrap_or_default();
        let head = format!("{indent}{}{name}", style(tag).cyan());
        if !element.children.is_empty() {
            say(head);
            say_tree(&element.children, digits, depth + 1);
        } else if value.is_empty() {
            say(format_args!("{head}: (empty)"));
        } else if value.contains('*') {
            say(format_args!("{head}: {value}"));
        } else {
            let meaning =
                tag.meaning(element.value).map(|meaning| format!(" = {meaning}")).unwrap_or_default();
            say(format_args!("{head}: {value}{meaning}"));
            for field in Structure::of(tag).map(Structure::fields).unwrap_or_default() {
                field
                    .read(element.value)
                    .inspect(|read| say(format_args!("{indent}    {}: {read}", field.name)));
            }
        }
    }
}
