//! Shows the values of a case's variables without its card data, PINs and keys. Names are never
//! masked later, and they reach every report and webhook.

use super::tree::{DocumentNode, NodeValue};
use crate::{
    emv::{Hex, Masker, Masking, Tag, mask_script_text, tlv},
    text::{join, same_name},
};

/// Its length says nothing about the value that it stands for.
const HIDDEN: &str = "****";
const SECRET_KEYS: [&str; 3] = ["pin", "issuer_master_key", "keys"];
/// As many digits as a receipt shows of a PAN.
const HARMLESS_LENGTH: usize = 4;
const PIN_BLOCK_DIGITS: usize = 16;

/// What a value may be, going by the keys under which the test uses it. Each hides more than the
/// one before.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secrecy {
    #[default]
    Ordinary,
    /// The test could not be expanded, so the keys are not known.
    Unknown,
    CardData,
    Secret,
}

impl Secrecy {
    /// Returns the secrecy of what is under this key.
    pub fn under(self, key: &DocumentNode<'_>) -> Self {
        let key = key.text().unwrap_or_default();
        let own = match key.parse::<Tag>() {
            Ok(Tag::PIN_DATA) => Self::Secret,
            Ok(tag) if tag.is_card_data() => Self::CardData,
            _ if SECRET_KEYS.iter().any(|secret| same_name(secret, key)) => Self::Secret,
            _ if key.contains("${") => Self::Unknown,
            _ => Self::Ordinary,
        };
        self.max(own)
    }

    /// Writes a value on one line.
    pub fn show(self, node: &DocumentNode<'_>) -> String {
        match &node.value {
            NodeValue::Null | NodeValue::Blank => "~".to_owned(),
            NodeValue::Text(text) => self.show_text(text),
            NodeValue::List(items) => {
                format!("[{}]", join(items.iter().map(|item| self.show(item)), ", "))
            }
            NodeValue::Map(entries) => {
                let shown = entries.iter().map(|(key, value)| {
                    format!(
                        "{}: {}",
                        Self::Ordinary.show(key),
                        self.under(key).show(value)
                    )
                });
                format!("{{{}}}", join(shown, ", "))
            }
        }
    }

    pub fn show_text(self, text: &str) -> String {
        let digits: String = text.split_whitespace().collect();
        let is_hex = digits.bytes().all(|digit| digit.is_ascii_hexdigit());
        match self {
            Self::Secret => HIDDEN.to_owned(),
            Self::Unknown if is_hex && digits.len() >= HARMLESS_LENGTH => HIDDEN.to_owned(),
            Self::CardData if digits.len() > HARMLESS_LENGTH => {
                let is_number = digits.bytes().all(|digit| digit.is_ascii_digit());
                masked_free_text(&digits)
                    .filter(|_| is_number)
                    .unwrap_or_else(|| HIDDEN.to_owned())
            }
            _ if is_hex && digits.len() >= PIN_BLOCK_DIGITS => {
                masked_hex(&digits).unwrap_or_else(|| text.to_owned())
            }
            _ => masked_free_text(text).unwrap_or_else(|| text.to_owned()),
        }
    }
}

/// Masks an opaque card, a record or a command's data. Returns `None` if it has nothing to hide.
fn masked_hex(digits: &str) -> Option<String> {
    let is_plain_pin_block = digits.len() == PIN_BLOCK_DIGITS
        && digits.starts_with('2')
        && digits.to_ascii_uppercase().ends_with("FF");
    if is_plain_pin_block {
        return Some(HIDDEN.to_owned());
    }
    if let Ok(bytes) = digits.parse::<Hex>()
        && let Ok(list) = tlv::parse(&bytes)
    {
        let masked = Masker::new(Masking::Full, None, [&list])
            .mask_tlv(&bytes, &list)
            .to_string();
        if masked.contains('*') {
            return Some(mask_script_text(&masked));
        }
    }
    masked_free_text(digits)
}

/// Returns `None` if the text has nothing to hide.
fn masked_free_text(text: &str) -> Option<String> {
    let masked = mask_script_text(text);
    (masked.matches('*').count() > text.matches('*').count()).then_some(masked)
}
