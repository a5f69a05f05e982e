//! The applications that the card's PPSE and the terminal both have: Book B, 3.3.2.

use super::settings::EntryPointSettings;
use crate::{
    emv::{List, Tag, default_kernel_id},
    judge::books::{card_data::value_in, commands::SentCommand, fci::Fci},
    model::Emv,
};

const DISCRETIONARY_DATA: Tag = Tag::new(0xBF0C);
/// The rank of an application without a priority. It is not clear whether 15 comes before it.
const NO_PRIORITY: u8 = 16;

/// One entry of the PPSE, with one of the terminal's applications that it matches.
pub struct Combination<'a> {
    pub application: &'a Emv,
    pub name: Vec<u8>,
    /// The names by which the terminal may select it.
    pub select_names: Vec<Vec<u8>>,
    /// 1 is the highest.
    rank: u8,
    place_in_ppse: usize,
    /// If not, a correct terminal may also leave it out.
    pub is_certain: bool,
}

impl Combination<'_> {
    pub fn comes_before(&self, other: &Self) -> bool {
        if self.rank == other.rank {
            return self.place_in_ppse < other.place_in_ppse;
        }
        self.rank < other.rank && self.rank < NO_PRIORITY - 1
    }
}

/// Returns `None` if terminals may read the PPSE in different ways.
pub fn combinations<'a>(
    select: &SentCommand<'_>,
    listed: &[&'a Emv],
    trd: &List,
) -> Option<Vec<Combination<'a>>> {
    if !select.has_succeeded() {
        return Some(Vec::new());
    }
    let fci = Fci::of(select).ok()??;
    let templates = fci.proprietary.children.elements.iter();
    let entries = templates
        .filter(|template| template.tag == DISCRETIONARY_DATA)
        .flat_map(|template| &template.children.elements)
        .filter(|entry| entry.tag == Tag::DIRECTORY_ENTRY);
    let mut combinations = Vec::new();
    for (place, entry) in entries.enumerate() {
        for application in listed {
            combinations.extend(combination(&entry.children, place, application, trd));
        }
    }
    Some(combinations)
}

fn combination<'a>(
    entry: &List,
    place_in_ppse: usize,
    application: &'a Emv,
    trd: &List,
) -> Option<Combination<'a>> {
    let name = value_in(entry, Tag::AID).filter(|name| Tag::AID_BYTES.contains(&name.len()))?;
    if !name.starts_with(&application.aid) {
        return None;
    }
    let settings = EntryPointSettings::new(&[application], trd);
    let has_kernel = asks_for_kernel(entry, name, application);
    let is_allowed = settings.allows_contactless();
    if has_kernel == Some(false) || is_allowed == Some(false) {
        return None;
    }
    let indicator = value_in(entry, Tag::PRIORITY).unwrap_or(&[0]);
    let extension = value_in(entry, Tag::EXTENDED_SELECTION).unwrap_or_default();
    let extended = [name, extension].concat();
    // Book B matches every longer name, and a terminal may still go by the entry's `asf`.
    let is_match = application.asf || *application.aid == *name;
    let is_usual = matches!(indicator, [0..=15]) && extended.len() <= 16;
    Some(Combination {
        application,
        name: name.to_vec(),
        select_names: match settings.has_extended_selection() {
            Some(true) if is_usual => vec![extended],
            Some(false) => vec![name.to_vec()],
            _ => vec![name.to_vec(), extended],
        },
        rank: match indicator[0] & 0x0F {
            0 => NO_PRIORITY,
            priority => priority,
        },
        place_in_ppse,
        is_certain: is_match && is_usual && has_kernel.is_some() && is_allowed.is_some(),
    })
}

/// Returns `None` where versions of the book or terminals differ, as they do for the value 00.
fn asks_for_kernel(entry: &List, name: &[u8], application: &Emv) -> Option<bool> {
    let own = u8::from_str_radix(&application.kernel, 16).ok()?;
    let asked = match value_in(entry, Tag::KERNEL_ID) {
        None => default_kernel_id(name)?,
        Some(&[id @ 0x01..=0x7F, ..]) => id,
        Some([0x80..=0xFF] | [0x80..=0xFF, _]) => return Some(false),
        Some(_) => return None,
    };
    Some(asked == own)
}
