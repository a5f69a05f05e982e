//! `swittest tlv`.

use std::io;

use clap::Args;
use console::style;
use serde::Serialize;

use crate::{
    cli::{
        exit::{CommandResult, Exit},
        render::{
            output::{print, print_json},
            tlv::print_tree,
        },
    },
    emv::{Decoded, PasteError, Pasted},
};

#[derive(Args)]
pub struct TlvCommand {
    /// Hex, as a card reader, a log or a hex dump prints it; `-` reads standard input
    #[arg(required = true)]
    hex: Vec<String>,
    /// Print a list of {"tag", "value", "name", "children"}, and then any {"status_word",
    /// "meaning"}
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
enum JsonItem {
    Element(Decoded),
    StatusWord {
        status_word: String,
        meaning: Option<&'static str>,
    },
}

impl TlvCommand {
    pub fn execute(self) -> CommandResult {
        let text = match &self.hex[..] {
            [dash] if dash == "-" => io::read_to_string(io::stdin()).map_err(|cause| {
                Exit::Fail.because(format!("cannot read standard input: {cause}"))
            })?,
            words => words.join(" "),
        };
        let Pasted { list, status_word } = text.parse().map_err(|cause: PasteError| {
            if !self.json {
                print_tree(&cause.readable_part(), 0);
            }
            Exit::Fail.because(cause)
        })?;
        if self.json {
            let mut items: Vec<_> = list.elements.into_iter().map(JsonItem::Element).collect();
            if let Some(word) = status_word {
                items.push(JsonItem::StatusWord {
                    status_word: word.hex(),
                    meaning: word.meaning(),
                });
            }
            print_json(&items);
        } else {
            print_tree(&list, 0);
            if let Some(word) = status_word {
                print(format_args!("{} {word}", style("Status word:").cyan()));
            }
        }
        Ok(Exit::Done)
    }
}
