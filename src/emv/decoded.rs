//! TLV with its names and meanings, ready to show.

use serde::Serialize;

use super::{Kept, Section, Tag, Tlv, tlv};

#[derive(Serialize)]
pub struct Decoded {
    pub tag: Tag,
    /// Hex, in which `*` stands for a masked digit.
    pub value: String,
    pub name: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub children: Option<Vec<Self>>,
    #[serde(skip)]
    pub meaning: Option<String>,
    /// Without the flags that are clear.
    #[serde(skip)]
    pub sections: Vec<Section>,
}

impl Decoded {
    /// A list that was read from these digits.
    pub fn list(list: &[Tlv<'_>], digits: &str) -> Vec<Self> {
        let decode = |element: &Tlv<'_>| {
            let (tag, value) = (element.tag, &digits[element.digits()]);
            let bytes = Some(element.value).filter(|_| !value.contains('*'));
            Self {
                tag,
                value: value.to_owned(),
                name: tag.name(),
                children: tag.is_constructed().then(|| Self::list(&element.children, digits)),
                meaning: bytes.and_then(|bytes| tag.meaning(bytes)),
                sections: tag
                    .sections(bytes.unwrap_or_default())
                    .into_iter()
                    .filter(Section::is_worth_showing)
                    .collect(),
            }
        };
        list.iter().map(decode).collect()
    }

    /// `None` if what was kept is not TLV.
    pub fn of_kept(kept: &Kept) -> Option<Vec<Self>> {
        let digits = kept.text()?;
        // Masking keeps every tag and length, so with zeros for its stars the text has the same shape.
        Some(Self::list(&tlv::parse(&hex::decode(digits.replace('*', "0")).ok()?).ok()?, digits))
    }

    /// Every element at any depth, each before its children.
    pub fn walk(list: &[Self]) -> Vec<&Self> {
        list.iter()
            .flat_map(|element| {
                [vec![element], Self::walk(element.children.as_deref().unwrap_or_default())].concat()
            })
            .collect()
    }
}
