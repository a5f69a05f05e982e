//! Checks that an authorization names the card that made its cryptogram. A real issuer finds the
//! card's key by that name, so a cryptogram under another name is never valid.

use crate::{
    card::{self, ResolvedApplication},
    emv::{List, Tag, Tlv},
};

pub const TAGS: [Tag; 3] = [Tag::PAN, Tag::PAN_SEQUENCE_NUMBER, Tag::TRACK_2];

/// Returns the first tag whose reported value the application does not have.
pub fn foreign_tag(application: &ResolvedApplication, report: &List) -> Option<Tag> {
    let given = card::given_data(application);
    let own: Vec<_> = given
        .iter()
        .flat_map(List::walk)
        .filter(|one| TAGS.contains(&one.tag))
        .collect();
    for reported in report.walk() {
        if reported.value.is_empty() {
            continue;
        }
        let is_own = match reported.tag {
            Tag::PAN => has_pan(&own, reported),
            Tag::PAN_SEQUENCE_NUMBER => has_sequence_number(&own, reported),
            Tag::TRACK_2 => has_track(&own, reported),
            _ => continue,
        };
        if !is_own {
            return Some(reported.tag);
        }
    }
    None
}

fn has_pan(own: &[&Tlv], reported: &Tlv) -> bool {
    let pan = pan_in(reported);
    pan.is_some() && own.iter().any(|one| pan_in(one) == pan)
}

fn has_sequence_number(own: &[&Tlv], reported: &Tlv) -> bool {
    let numbers: Vec<_> = own
        .iter()
        .filter(|one| one.tag == Tag::PAN_SEQUENCE_NUMBER)
        .collect();
    // A card without a sequence number counts as having 00.
    if numbers.is_empty() {
        return reported.value[..] == [0];
    }
    numbers.iter().any(|one| one.value == reported.value)
}

fn has_track(own: &[&Tlv], reported: &Tlv) -> bool {
    let start = pan_with_expiry(reported);
    own.iter()
        .any(|one| one.tag == Tag::TRACK_2 && pan_with_expiry(one) == start)
}

fn pan_in(element: &Tlv) -> Option<String> {
    let digits = element.hex();
    match element.tag {
        Tag::PAN => Some(digits.trim_end_matches('F').to_owned()),
        Tag::TRACK_2 => digits.split_once('D').map(|(pan, _)| pan.to_owned()),
        _ => None,
    }
}

/// A terminal may leave out or blank the rest of the track.
fn pan_with_expiry(track: &Tlv) -> String {
    let mut digits = track.hex();
    if let Some(separator) = digits.find('D') {
        digits.truncate(separator + "DYYMM".len());
    }
    digits
}
