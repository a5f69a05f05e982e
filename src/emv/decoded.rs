//! TLV with its names and meanings, ready to show.

use serde::Serialize;

use super::{
    Interface, List, MaskedText, Section, Tag, Tlv,
    schemes::{Scheme, device_in_words},
};
use crate::text::plural;

#[derive(Default, Serialize)]
#[serde(transparent)]
pub struct DecodedList {
    pub elements: Vec<Decoded>,
    /// Says how much of the list's end could not be read.
    #[serde(skip)]
    pub unread: Option<String>,
}

#[derive(Serialize)]
pub struct Decoded {
    pub tag: Tag,
    /// Hex, in which `*` stands for a masked digit.
    pub value: String,
    pub name: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub children: Option<DecodedList>,
    #[serde(skip)]
    pub meaning: Option<String>,
    /// The value's bits and bytes, without the flags that are clear.
    #[serde(skip)]
    pub sections: Vec<Section>,
}

impl DecodedList {
    pub fn new(list: &List) -> Self {
        Self::on(None, list)
    }

    /// Without an `interface`, the list itself may show which it is from.
    pub fn on(interface: Option<Interface>, list: &List) -> Self {
        Self::of_application(interface, None, list)
    }

    /// Without the `scheme` of the selected application, an AID in the list may show it.
    pub fn of_application(
        interface: Option<Interface>,
        scheme: Option<Scheme>,
        list: &List,
    ) -> Self {
        let interface = interface.or_else(|| Interface::of_list(list));
        Self::in_scheme(list, scheme.or_else(|| Scheme::of(list)), interface)
    }

    /// Returns `None` if the text was withheld or is not hex.
    pub fn of_masked(interface: Option<Interface>, stored: &MaskedText) -> Option<Self> {
        Some(Self::on(interface, &stored.tlv()?))
    }

    fn in_scheme(list: &List, scheme: Option<Scheme>, interface: Option<Interface>) -> Self {
        Self {
            elements: list
                .elements
                .iter()
                .map(|element| Decoded::new(element, scheme, interface))
                .collect(),
            unread: list
                .unread
                .as_ref()
                .map(|rest| format!("{} not read", plural(rest.bytes.len(), "byte"))),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.elements.is_empty() && self.unread.is_none()
    }
}

impl Decoded {
    fn new(element: &Tlv, scheme: Option<Scheme>, interface: Option<Interface>) -> Self {
        let tag = element.tag;
        let own_name = scheme.and_then(|scheme| scheme.name_of(tag));
        // The dictionary's explanation does not fit a scheme's own use of a tag.
        let bytes = Some(&element.value[..]).filter(|_| !element.is_masked() && own_name.is_none());
        let sections = tag.sections(bytes.unwrap_or_default(), interface);
        let meaning = if tag == Tag::FORM_FACTOR && !element.is_masked() {
            device_in_words(scheme, &element.value)
        } else {
            bytes.and_then(|bytes| tag.meaning(bytes))
        };
        Self {
            tag,
            value: element.hex(),
            name: own_name.or(tag.name()),
            children: tag
                .is_constructed()
                .then(|| DecodedList::in_scheme(&element.children, scheme, interface)),
            meaning,
            sections: sections
                .into_iter()
                .filter(Section::is_worth_showing)
                .collect(),
        }
    }
}
