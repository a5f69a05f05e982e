//! The file control information, with which a card answers SELECT: Book 1, section 11.3.4.

use super::{
    card_data::{BadResponse, lengths_in_record, only_object, value_in, well_formed_dol},
    commands::SentCommand,
    transaction::Stop,
};
use crate::emv::{Tag, Tlv};

/// The card's answer to a SELECT, with the mandatory data.
pub struct Fci {
    pub name: Vec<u8>,
    pub proprietary: Tlv,
}

impl Fci {
    /// Returns `None` if the terminal must not use the answer.
    pub fn of(select: &SentCommand<'_>) -> Result<Option<Self>, Stop> {
        let template = match only_object(&select.response) {
            Ok(template) if template.tag == Tag::FCI => template,
            Ok(_) | Err(BadResponse::Broken) => return Ok(None),
            Err(BadResponse::Disputed) => return Err(Stop::Open("an FCI has filler".to_owned())),
        };
        let list = &template.children;
        let name = value_in(list, Tag::DEDICATED_FILE_NAME);
        let proprietary = list
            .elements
            .iter()
            .find(|one| one.tag == Tag::FCI_PROPRIETARY);
        let Some((name, proprietary)) = name.zip(proprietary) else {
            return Ok(None);
        };
        let mut tags = Vec::from_iter(proprietary.children.elements.iter().map(|one| one.tag));
        tags.extend(list.elements.iter().map(|one| one.tag));
        tags.sort();
        if tags.windows(2).any(|pair| pair[0] == pair[1]) {
            return Err(Stop::Open("an FCI repeats a tag".to_owned()));
        }
        Ok(Some(Self {
            name: name.to_vec(),
            proprietary: proprietary.clone(),
        }))
    }

    /// Like [`Self::of`], with the rules of Book 3, section 7.5, for what is in it. A terminal should
    /// ignore a data object in a wrong template, and may refuse a malformed one at any time.
    pub fn of_contact(select: &SentCommand<'_>) -> Result<Option<Self>, Stop> {
        let Some(fci) = Self::of(select)? else {
            return Ok(None);
        };
        let list = &fci.proprietary.children;
        let pdol = value_in(list, Tag::PDOL);
        if pdol.is_some_and(|pdol| well_formed_dol(pdol).is_none()) {
            return Err(Stop::Open("the PDOL is malformed".to_owned()));
        }
        let is_misplaced = |element: &&Tlv| match element.tag {
            Tag::AIP | Tag::AFL => true,
            Tag::PDOL => pdol.unwrap_or_default() != &element.value[..],
            tag => lengths_in_record(tag).is_some(),
        };
        if let Some(Tlv { tag, .. }) = list.walk().find(is_misplaced) {
            return Err(Stop::Open(format!(
                "an FCI has tag {tag} where it does not belong"
            )));
        }
        Ok(Some(fci))
    }
}

/// Returns the FCI, if the card has selected the application that has exactly the name asked for.
pub fn selected_by(select: &SentCommand<'_>) -> Result<Option<Fci>, Stop> {
    let fci = Fci::of_contact(select)?;
    Ok(fci.filter(|fci| select.has_succeeded() && fci.name == select.data()))
}
