//! `swittest tag`.

use clap::Args;
use console::style;
use serde::Serialize;
use serde_with::skip_serializing_none;

use crate::{
    cli::{
        exit::{CommandResult, Exit},
        render::{
            output::{print, print_json},
            table::TextTable,
        },
    },
    emv::{Hex, Reading, Section, Tag},
};

#[derive(Args)]
pub struct TagCommand {
    /// Hex, or TVR, TSI, AIP, AUC, TTQ, CTQ or CID
    tag: String,
    /// Hex to decode; without it, the tag's bits are listed
    value: Vec<String>,
    /// Print {"tag", "name", "value", "meaning", "sections": [{"place", "label", "value"}]}
    #[arg(long)]
    json: bool,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct Explanation {
    tag: Tag,
    name: Option<&'static str>,
    value: Option<Hex>,
    meaning: Option<String>,
    sections: Vec<SectionLine>,
}

#[skip_serializing_none]
#[derive(Serialize)]
struct SectionLine {
    place: String,
    label: &'static str,
    value: Option<Reading>,
}

impl TagCommand {
    pub fn execute(self) -> CommandResult {
        let tag = match Tag::abbreviated(&self.tag) {
            Some(tag) => tag,
            None => self
                .tag
                .parse()
                .map_err(|cause| Exit::Fail.because(cause))?,
        };
        let value =
            Hex::pasted(&self.value.join(" ")).map_err(|cause| Exit::Fail.because(cause))?;
        let explanation = Explanation::new(tag, Some(value).filter(|value| !value.is_empty()));
        if self.json {
            print_json(&explanation)
        } else {
            explanation.print()
        }
        if let Some(value) = &explanation.value {
            tag.check_length(value.len())
                .map_err(|cause| Exit::Fail.because(cause))?;
        }
        Ok(Exit::Done)
    }
}

impl Explanation {
    fn new(tag: Tag, value: Option<Hex>) -> Self {
        let sections = tag.sections(
            value.as_deref().unwrap_or(&vec![0; tag.sectioned_length()]),
            None,
        );
        let named = sections
            .into_iter()
            .filter(|section| section.label != "reserved" || section.is_worth_showing());
        let line = |section: Section| SectionLine {
            place: section.place(),
            label: section.label,
            value: value.as_ref().map(|_| section.reading),
        };
        let meaning = value.as_ref().and_then(|value| tag.meaning(value));
        Self {
            tag,
            name: tag.name(),
            meaning,
            sections: named.map(line).collect(),
            value,
        }
    }

    fn print(&self) {
        let meaning = self
            .meaning
            .as_ref()
            .map(|meaning| format!(": {meaning}"))
            .unwrap_or_default();
        print(format_args!(
            "{} {}{meaning}",
            self.tag,
            self.name.unwrap_or("is not in the dictionary")
        ));
        if !self.sections.is_empty() {
            let last = if self.value.is_some() { "VALUE" } else { "" };
            print(TextTable::new(
                ["PLACE", "MEANING", last],
                self.sections.iter().map(SectionLine::row),
            ));
        }
    }
}

impl SectionLine {
    fn row(&self) -> [String; 3] {
        let value = match &self.value {
            None => String::new(),
            Some(clear @ Reading::Flag(false)) => style(clear).dim().to_string(),
            Some(reading) => style(reading).bold().to_string(),
        };
        [self.place.clone(), self.label.to_owned(), value]
    }
}
