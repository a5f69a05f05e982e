//! Collects the secret values of one payment, and finds them again where no tag marks them.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::{
    digits::{hidden, mask_pan},
    masking::Masking,
    pin,
    tags::{CARD_DATA, CARDHOLDER_NAME, MAG_STRIPE_TRACK_2, TRACK_1, pan_in},
};
use crate::emv::{Hex, List, Tag, Tlv};

/// The first bytes of VERIFY, for a plain and for an enciphered PIN, and of a PIN CHANGE that has a
/// new PIN.
const PIN_COMMANDS: [&str; 4] = ["00200080", "00200088", "84240001", "84240002"];

/// The most secret values that are searched for under other tags. A real payment has fewer than
/// fifty, with each way of writing one.
const MAX_SECRETS: usize = 256;

/// So many digits of a PAN or a PIN block are recognised without the rest.
const PIECE_DIGITS: usize = 8;
const SHORTEST_PAN: usize = 12;

/// What swittest knows of a payment's card, whether or not the payment shows it.
#[derive(Default)]
pub struct CardSecrets {
    /// Everything that the card may give.
    pub lists: Vec<List>,
    pub pins: Vec<String>,
    pub keys: Vec<Hex>,
}

/// The PANs, tracks, PINs and keys of one payment, in each form that a terminal may write them.
pub struct KnownSecrets {
    masking: Masking,
    /// The hex digits of each secret value of the payment, with their masked form.
    replacements: IndexMap<String, String>,
    /// The same for parts of the software card's PAN and PIN block. A data object list may cut them,
    /// and a faulty terminal may send them in another value's place.
    pieces: IndexMap<String, String>,
    pub knows_a_pan: bool,
    pin_blocks: Vec<String>,
    /// The PINs of the software card.
    pins: Vec<String>,
    /// The bytes in the software card's own data that are no TLV, and that show no sign of a secret.
    harmless_malformed: Vec<Vec<u8>>,
}

impl KnownSecrets {
    pub fn new<'a, 'b>(
        masking: Masking,
        pin_blocks: impl IntoIterator<Item = &'b str>,
        lists: impl IntoIterator<Item = &'a List>,
        card: &CardSecrets,
    ) -> Self {
        let mut secrets = Self {
            masking,
            replacements: IndexMap::new(),
            pieces: IndexMap::new(),
            knows_a_pan: false,
            pin_blocks: Vec::new(),
            pins: card.pins.clone(),
            harmless_malformed: Vec::new(),
        };
        for block in pin_blocks {
            secrets.learn_pin(hex_digits(block));
        }
        secrets.learn_card(card);
        for list in lists {
            secrets.learn_list(list);
        }
        // Longer values come first, so that a track is hidden completely before the PAN in it is
        // masked.
        secrets
            .replacements
            .sort_by(|a, _, b, _| b.len().cmp(&a.len()));
        secrets
    }

    /// Finds each secret in the unmasked `digits`, and hides the same positions in `masked`.
    pub fn hide(&self, digits: &str, masked: String) -> String {
        let mut masked = masked.into_bytes();
        // Few secrets are in any one value, and `contains` is much faster than `match_indices`.
        let all = self.replacements.iter().chain(&self.pieces);
        for (secret, replacement) in all.filter(|(secret, _)| digits.contains(*secret)) {
            for (start, _) in digits.match_indices(secret) {
                for (digit, new) in masked[start..].iter_mut().zip(replacement.bytes()) {
                    if new == b'*' {
                        *digit = b'*';
                    }
                }
            }
        }
        for block in pin::plain_blocks(digits) {
            let starts_on_a_byte = block.start % 2 == 0;
            if starts_on_a_byte {
                masked[block].fill(b'*');
            }
        }
        String::from_utf8(masked).expect("hex digits and stars are ASCII")
    }

    /// Whether the card's author wrote these bytes, which are no TLV, and they need no hiding.
    pub fn is_harmless(&self, malformed: &[u8]) -> bool {
        self.harmless_malformed.iter().any(|own| own == malformed)
    }

    /// Whether a value in hex shows a PIN of the software card.
    pub fn value_shows_pin(&self, digits: &str) -> bool {
        self.pins.iter().any(|pin| pin::is_in_value(pin, digits))
    }

    pub fn text_may_show_pin(&self, text: &str) -> bool {
        let digits = hex_digits(&text.replace("0x", "").replace("0X", ""));
        if self.has_pin_block_or_command(&digits) {
            return true;
        }
        let letters: String = text.chars().filter(char::is_ascii_alphabetic).collect();
        if letters.to_ascii_lowercase().contains("pinblock") {
            return true;
        }
        if pin::hide_labelled_pins(text) != text {
            return true;
        }
        self.pins
            .iter()
            .any(|pin| pin::hide_pin_in_text(pin, text) != text)
    }

    fn has_pin_block_or_command(&self, digits: &str) -> bool {
        self.pin_blocks
            .iter()
            .any(|block| digits.contains(block.as_str()))
            || PIN_COMMANDS.iter().any(|command| digits.contains(*command))
            || pin::plain_blocks(digits).next().is_some()
    }

    fn learn_card(&mut self, card: &CardSecrets) {
        for key in &card.keys {
            // A key of two halves may be logged a half at a time.
            for part in key.chunks(8) {
                self.learn_hex_secret(hex::encode_upper(part));
            }
        }
        for pin in &card.pins {
            let block = pin::format_2_block(pin);
            let without_filler = &block[..PIECE_DIGITS.max(2 + pin.len())];
            self.learn_pieces(without_filler, &hidden(without_filler));
            self.learn_pin(block);
        }
        for list in &card.lists {
            self.learn_list(list);
            self.learn_malformed(list);
            for pan in list.walk().filter_map(pan_in) {
                if self.masking == Masking::Full {
                    self.learn_pieces(&pan, &mask_pan(&pan));
                }
                for pin in &card.pins {
                    self.learn_pin(pin::format_0_block(pin, &pan));
                }
            }
        }
    }

    /// If a secret's length byte is too small, the rest of its value is among the malformed bytes.
    /// So these are harmless only in a list that has no secret element.
    fn learn_malformed(&mut self, list: &List) {
        let is_secret = |element: &Tlv| element.tag.is_card_data() || element.tag == Tag::PIN_DATA;
        if list.walk().any(is_secret) {
            return;
        }
        for unread in list.all_unread() {
            let digits = hex::encode_upper(&unread.bytes);
            let mut numbers = digits.split(|digit: char| !digit.is_ascii_digit());
            let may_be_secret = has_secret_tag(&unread.bytes, Masking::Full)
                || numbers.any(|number| number.len() >= SHORTEST_PAN)
                || self.value_shows_pin(&digits);
            if !may_be_secret {
                self.harmless_malformed.push(unread.bytes.to_vec());
            }
        }
    }

    /// A piece with few different digits could be an amount or a set of bits.
    fn learn_pieces(&mut self, digits: &str, masked: &str) {
        for end in PIECE_DIGITS..=digits.len() {
            let range = end - PIECE_DIGITS..end;
            let piece = &digits[range.clone()];
            if BTreeSet::from_iter(piece.bytes()).len() >= 4 && self.pieces.len() < MAX_SECRETS {
                self.pieces
                    .insert(piece.to_owned(), masked[range].to_owned());
            }
        }
    }

    fn learn_list(&mut self, whole: &List) {
        for list in whole.with_nested() {
            for element in &list.elements {
                if !element.tag.is_constructed() && !element.is_masked() {
                    self.learn_element(element, list);
                }
            }
        }
    }

    fn learn_element(&mut self, element: &Tlv, list: &List) {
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
                self.learn_secret(hex::encode_upper(element.value.trim_ascii_end()));
            }
            if let Some(pan) = pan_in(element) {
                self.learn_pan(&pan);
            }
        }
    }

    /// Whether the value may contain a secret element. If a length byte is too large, the value
    /// takes in the elements that follow it.
    fn may_contain_secret_element(&self, element: &Tlv) -> bool {
        let value = &element.value;
        if element.tag == Tag::PAN || element.tag.fixed_length() == Some(value.len()) {
            return false;
        }
        has_secret_tag(value, self.masking)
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
        self.knows_a_pan = true;
        for separator in ["", " ", "-"] {
            let printed = in_groups(pan, separator);
            let masked = in_groups(&mask_pan(pan), separator);
            self.add_replacement(hex_of_text(&printed), hex_of_text(&masked));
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
        if digits.len() >= 12 && !is_repetitive && self.replacements.len() < MAX_SECRETS {
            self.replacements.insert(digits, replacement);
        }
    }
}

/// Whether the tag of a value that must be masked occurs anywhere in these bytes.
fn has_secret_tag(bytes: &[u8], masking: Masking) -> bool {
    if Tag::PIN_DATA.occurs_in(bytes) {
        return true;
    }
    if masking == Masking::PinsOnly {
        return false;
    }
    Tag::PAN.occurs_in(bytes) || CARD_DATA.iter().any(|tag| tag.occurs_in(bytes))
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

/// Returns the hex of each character. A masked character becomes two masked digits.
fn hex_of_text(text: &str) -> String {
    let mut digits = String::new();
    for character in text.bytes() {
        if character == b'*' {
            digits += "**";
        } else {
            digits += &format!("{character:02X}");
        }
    }
    digits
}

fn hex_digits(text: &str) -> String {
    text.chars()
        .filter(char::is_ascii_hexdigit)
        .map(|c| c.to_ascii_uppercase())
        .collect()
}
