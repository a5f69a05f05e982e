//! Checks that an authorization names the card that made its cryptogram. A real issuer finds the
//! card's key by that name, so a cryptogram under another name is never valid.

use crate::{
    card,
    emv::{List, Tag, Tlv},
    model::Card,
};

pub const TAGS: [Tag; 3] = [Tag::PAN, Tag::PAN_SEQUENCE_NUMBER, Tag::TRACK_2];

/// Returns the first tag whose reported value the application does not have.
pub fn foreign_tag(application: &Card, report: &List) -> Option<Tag> {
    let given = card::given_data(application);
    let own: Vec<_> = given
        .iter()
        .flat_map(List::walk)
        .filter(|one| TAGS.contains(&one.tag))
        .collect();
    let is_own = |reported: &Tlv| match reported.tag {
        Tag::PAN => own
            .iter()
            .any(|one| pan_in(one).is_some() && pan_in(one) == pan_in(reported)),
        Tag::TRACK_2 => own.iter().any(|one| {
            one.tag == Tag::TRACK_2 && pan_with_expiry(one) == pan_with_expiry(reported)
        }),
        _ => {
            let mut numbers = own
                .iter()
                .filter(|one| one.tag == Tag::PAN_SEQUENCE_NUMBER)
                .peekable();
            // A card without a sequence number counts as having 00.
            if numbers.peek().is_none() {
                reported.value[..] == [0]
            } else {
                numbers.any(|one| one.value == reported.value)
            }
        }
    };
    let mut reported = report
        .walk()
        .filter(|one| TAGS.contains(&one.tag) && !one.value.is_empty());
    reported.find(|one| !is_own(one)).map(|one| one.tag)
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
