//! Hides card data and PINs in what a terminal reports. Each hidden hex digit becomes `*`, so that
//! masked TLV keeps its shape and shows what was masked.

mod exchange;
mod free_text;
mod masked_text;
mod pin;

use indexmap::IndexMap;

pub use exchange::MaskedExchange;
pub use free_text::{mask_device_text, mask_script_text};
pub use masked_text::MaskedText;
pub use pin::hide_pin_in_text;

use super::{Hex, List, Tag, Tlv, tlv};

const TRACK_1: Tag = Tag(0x56);
const MAG_STRIPE_TRACK_2: Tag = Tag(0x9F6B);
const CARDHOLDER_NAME: Tag = Tag(0x5F20);
/// Kernel 2's data storage identifier is the PAN and its sequence number.
const DATA_STORAGE_ID: Tag = Tag(0x9F5E);
const SCRIPT_COMMAND: Tag = Tag(0x86);

/// The tags whose values are hidden completely.
const CARD_DATA: &[Tag] = &[
    TRACK_1,
    Tag::TRACK_2,
    MAG_STRIPE_TRACK_2,
    CARDHOLDER_NAME,
    DATA_STORAGE_ID,
    // These are the extended cardholder name and the IBAN.
    Tag(0x9F0B),
    Tag(0x5F53),
    // These are the tracks under their ISO tags, and the tracks' discretionary data.
    Tag(0x5F21),
    Tag(0x5F22),
    Tag(0x5F23),
    Tag(0x9F1F),
    Tag::TRACK_2_DISCRETIONARY_DATA,
    Tag(0xDF812A),
    Tag(0xDF812B),
    // These are the card's certificates, from which anyone with the public keys can recover the
    // PAN.
    Tag(0x9F2D),
    Tag(0x9F46),
];

/// The first bytes of VERIFY, for a plain and for an enciphered PIN, and of a PIN CHANGE that has a
/// new PIN.
const PIN_COMMANDS: [&str; 4] = ["00200080", "00200088", "84240001", "84240002"];
/// The instruction of the script command that carries a new PIN.
const PIN_CHANGE: &str = "24";

/// The most secret values that are searched for under other tags. A real payment has fewer than
/// fifty, with each way of writing one.
const MAX_SECRETS: usize = 256;

/// What to hide.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Masking {
    /// PINs and card data.
    Full,
    /// Only PINs, for labs that use only test cards.
    PinsOnly,
}

/// What swittest knows of a payment's card, whether or not the payment shows it.
#[derive(Default)]
pub struct CardSecrets {
    /// Everything that the card may give.
    pub lists: Vec<List>,
    pub pins: Vec<String>,
    pub keys: Vec<Hex>,
}

/// Masks one payment's data by tag. It also masks the payment's PAN, tracks and PIN wherever else
/// they turn up, since a terminal may repeat them under tags of its own.
pub struct Masker {
    masking: Masking,
    /// The hex digits of each secret value of the payment, with their masked form.
    known: IndexMap<String, String>,
    pin_blocks: Vec<String>,
    /// The PINs of the software card.
    pins: Vec<String>,
}

impl Masker {
    /// Makes a masker for one payment. `lists` must include all of the payment's TLV.
    pub fn new<'a>(
        masking: Masking,
        pin_block: Option<&str>,
        lists: impl IntoIterator<Item = &'a List>,
    ) -> Self {
        Self::with_card(masking, pin_block, lists, &CardSecrets::default())
    }

    /// Makes a masker that also knows the secrets of the payment's card.
    pub fn with_card<'a, 'b>(
        masking: Masking,
        pin_blocks: impl IntoIterator<Item = &'b str>,
        lists: impl IntoIterator<Item = &'a List>,
        card: &CardSecrets,
    ) -> Self {
        let mut masker = Self {
            masking,
            known: IndexMap::new(),
            pin_blocks: Vec::new(),
            pins: card.pins.clone(),
        };
        for block in pin_blocks {
            masker.learn_pin(hex_digits(block));
        }
        for key in &card.keys {
            // A key of two halves may be logged a half at a time.
            for part in key.chunks(8) {
                masker.learn_hex_secret(hex::encode_upper(part));
            }
        }
        for pin in &card.pins {
            masker.learn_pin(pin::format_2_block(pin));
        }
        for list in &card.lists {
            masker.learn_list(list);
            for pan in list.walk().filter_map(pan_in) {
                for pin in &card.pins {
                    masker.learn_pin(pin::format_0_block(pin, &pan));
                }
            }
        }
        for list in lists {
            masker.learn_list(list);
        }
        // Longer values come first, so that a track is hidden completely before the PAN in it is
        // masked.
        masker.known.sort_by(|a, _, b, _| b.len().cmp(&a.len()));
        masker
    }

    fn learn_list(&mut self, whole: &List) {
        for list in whole.with_nested() {
            for element in list
                .elements
                .iter()
                .filter(|one| !one.tag.is_constructed() && !one.is_masked())
            {
                self.learn(element, list);
            }
        }
    }

    fn learn(&mut self, element: &Tlv, list: &List) {
        let is_suspect =
            list.unread.is_some() || element.tag.check_length(element.value.len()).is_err();
        if element.tag == Tag::PIN_DATA {
            self.learn_pin(element.hex());
        } else if is_suspect && self.may_contain_secret_element(element) {
            self.learn_secret(element.hex());
        }
        if self.masking == Masking::Full {
            if matches!(
                element.tag,
                TRACK_1 | Tag::TRACK_2 | MAG_STRIPE_TRACK_2 | CARDHOLDER_NAME
            ) {
                self.learn_secret(element.hex());
            }
            pan_in(element)
                .into_iter()
                .for_each(|pan| self.learn_pan(&pan));
        }
    }

    /// Whether the value may contain a secret element. If a length byte is too large, the value
    /// takes in the elements that follow it.
    fn may_contain_secret_element(&self, Tlv { tag, value, .. }: &Tlv) -> bool {
        let card_data = CARD_DATA
            .iter()
            .chain([&Tag::PAN])
            .filter(|_| self.masking == Masking::Full);
        *tag != Tag::PAN
            && tag.fixed_length() != Some(value.len())
            && card_data
                .chain([&Tag::PIN_DATA])
                .any(|secret| secret.occurs_in(value))
    }

    fn learn_pin(&mut self, digits: String) {
        if !digits.is_empty() && self.pin_blocks.len() < MAX_SECRETS {
            self.pin_blocks.push(digits.clone());
            self.learn_hex_secret(digits);
        }
    }

    /// Learns bytes that a terminal may also write out as hex in text.
    fn learn_hex_secret(&mut self, digits: String) {
        self.learn_secret(hex::encode_upper(&digits));
        self.learn_secret(hex::encode_upper(digits.to_ascii_lowercase()));
        self.learn_secret(digits);
    }

    fn learn_secret(&mut self, digits: String) {
        let replacement = hidden(&digits);
        self.add_replacement(digits, replacement);
    }

    fn learn_pan(&mut self, pan: &str) {
        let as_text = |digits: &str| digits.bytes().map(hex_of_character).collect();
        for separator in ["", " ", "-"] {
            let printed = in_groups(pan, separator);
            let masked = in_groups(&mask_pan(pan), separator);
            self.add_replacement(as_text(&printed), as_text(&masked));
        }
        self.add_replacement(pan.to_owned(), mask_pan(pan));
    }

    /// Records a value to mask under any tag, unless it is so short or repetitive that it could
    /// occur by chance.
    fn add_replacement(&mut self, digits: String, replacement: String) {
        let is_repetitive = digits
            .as_bytes()
            .windows(3)
            .all(|three| three[0] == three[2]);
        if digits.len() >= 12 && !is_repetitive && self.known.len() < MAX_SECRETS {
            self.known.insert(digits, replacement);
        }
    }

    /// Masks a tag's value, or a pattern for one. `digits` has two characters for each byte.
    pub fn value(&self, tag: Tag, digits: &str) -> String {
        let list = || hex::decode(digits.replace(['x', '*'], "0")).map(|bytes| tlv::read(&bytes));
        match tag.is_constructed().then(list) {
            Some(Ok(list)) => self.list(digits, &list),
            Some(Err(_)) => hidden(digits),
            None => self.hide_known(digits, self.by_tag(tag, digits)),
        }
    }

    /// Masks TLV. `list` must have been read from `bytes`.
    pub fn mask_tlv(&self, bytes: &Hex, list: &List) -> MaskedText {
        MaskedText::masked(self.list(&bytes.to_string(), list))
    }

    /// Withholds text that has no tags to mask by, unless card data may be stored and the text
    /// shows no PIN.
    pub fn mask_text(&self, text: &str) -> MaskedText {
        if self.masking == Masking::Full || self.may_show_pin(text) {
            MaskedText::withheld(text)
        } else {
            MaskedText::masked(text.to_owned())
        }
    }

    /// Masks text that should have been TLV in hex. Any `99` in it may be the tag of a PIN.
    pub fn mask_unreadable(&self, text: &str) -> MaskedText {
        if text.contains("99") {
            MaskedText::withheld(text)
        } else {
            self.mask_text(text)
        }
    }

    fn list(&self, digits: &str, list: &List) -> String {
        let mut masked = digits.to_owned();
        for element in list.walk().filter(|element| !element.tag.is_constructed()) {
            masked.replace_range(
                element.digits(),
                &self.by_tag(element.tag, &digits[element.digits()]),
            );
        }
        for unread in list.all_unread().map(tlv::Unread::digits) {
            if self
                .mask_unreadable(&digits[unread.clone()])
                .text()
                .is_none()
            {
                masked.replace_range(unread.clone(), &hidden(&digits[unread]));
            }
        }
        self.hide_known(digits, masked)
    }

    fn by_tag(&self, tag: Tag, digits: &str) -> String {
        match tag {
            Tag::PIN_DATA => hidden(digits),
            SCRIPT_COMMAND if digits.get(2..4) == Some(PIN_CHANGE) => hidden(digits),
            _ if !tag.is_known() && self.pins.iter().any(|pin| pin::is_in_value(pin, digits)) => {
                hidden(digits)
            }
            _ if self.masking == Masking::PinsOnly => digits.to_owned(),
            Tag::PAN => {
                let pan = digits.trim_end_matches('F');
                mask_pan(pan) + &digits[pan.len()..]
            }
            _ if CARD_DATA.contains(&tag) => hidden(digits),
            _ => digits.to_owned(),
        }
    }

    /// Finds each known secret in the unmasked `digits`, and hides the same positions in `masked`.
    fn hide_known(&self, digits: &str, masked: String) -> String {
        let mut masked = masked.into_bytes();
        for (known, replacement) in &self.known {
            for (start, _) in digits.match_indices(known) {
                let pairs = masked[start..].iter_mut().zip(replacement.bytes());
                pairs
                    .filter(|(_, new)| *new == b'*')
                    .for_each(|(digit, _)| *digit = b'*');
            }
        }
        for block in pin::plain_blocks(digits).filter(|block| block.start % 2 == 0) {
            masked[block].fill(b'*');
        }
        String::from_utf8(masked).expect("hex digits and stars are ASCII")
    }

    fn may_show_pin(&self, text: &str) -> bool {
        let digits = hex_digits(&text.replace("0x", "").replace("0X", ""));
        let letters: String = text.chars().filter(char::is_ascii_alphabetic).collect();
        let mut signs = self
            .pin_blocks
            .iter()
            .map(String::as_str)
            .chain(PIN_COMMANDS);
        signs.any(|sign| digits.contains(sign))
            || pin::plain_blocks(&digits).next().is_some()
            || letters.to_ascii_lowercase().contains("pinblock")
            || pin::hide_labelled_pins(text) != text
            || self
                .pins
                .iter()
                .any(|pin| hide_pin_in_text(pin, text) != text)
    }
}

impl Tag {
    /// Whether the value identifies the card or its holder.
    pub fn is_card_data(self) -> bool {
        self == Self::PAN || CARD_DATA.contains(&self)
    }
}

/// Returns the PAN in an element whose tag is known to hold one.
fn pan_in(element: &Tlv) -> Option<String> {
    let leading_digits = |text: &str| {
        text.chars()
            .take_while(char::is_ascii_digit)
            .collect::<String>()
    };
    let pan = match element.tag {
        Tag::PAN | Tag::TRACK_2 | MAG_STRIPE_TRACK_2 => leading_digits(&element.hex()),
        TRACK_1 => {
            leading_digits(String::from_utf8_lossy(&element.value).trim_start_matches(['%', 'B']))
        }
        DATA_STORAGE_ID => {
            let without_sequence_number = hex::encode(element.value.split_last()?.1);
            leading_digits(without_sequence_number.trim_start_matches('0'))
        }
        _ => return None,
    };
    (12..=19).contains(&pan.len()).then_some(pan)
}

/// Writes digits in groups of four, as on a receipt.
fn in_groups(digits: &str, separator: &str) -> String {
    let groups: Vec<_> = digits
        .as_bytes()
        .chunks(4)
        .map(String::from_utf8_lossy)
        .collect();
    groups.join(separator)
}

fn hex_of_character(character: u8) -> String {
    if character == b'*' {
        "**".to_owned()
    } else {
        format!("{character:02X}")
    }
}

fn hex_digits(text: &str) -> String {
    text.chars()
        .filter(char::is_ascii_hexdigit)
        .map(|c| c.to_ascii_uppercase())
        .collect()
}

fn mask_pan(pan: &str) -> String {
    match pan.len() {
        length @ 12.. => format!(
            "{}{}{}",
            &pan[..6],
            hidden(&pan[6..length - 4]),
            &pan[length - 4..]
        ),
        _ => hidden(pan),
    }
}

fn hidden(text: &str) -> String {
    "*".repeat(text.len())
}

#[cfg(test)]
mod tests;
