//! Puts test data of the same length in place of whatever identifies the card or its holder.
//!
//! Everything here is hex, in which `*` stands for a digit that stored evidence has masked.

use indexmap::IndexMap;

use super::ImportNotes;
use crate::{
    card::tags::{SIGNED_BY_THE_ISSUER, tags},
    emv::{
        List, Masker, Masking, Tag, Tlv,
        apdu::{Exchange, Instruction},
        tlv,
    },
};

const TRACK_1: Tag = Tag::new(0x56);
const MAG_STRIPE_TRACK_2: Tag = Tag::new(0x9F6B);
const NAMES: &[Tag] = &tags([0x5F20, 0x9F0B]);
const TRACK_1_DISCRETIONARY_DATA: Tag = Tag::new(0x9F1F);
/// Evidence does not mask these. They are the date of birth, the bank, the payment account reference,
/// the PAN's last digits, the customer's own data, and the chip's serial number.
const OTHER_PERSONAL_DATA: &[Tag] = &tags([0x5F2B, 0x5F54, 0x9F24, 0x9F25, 0x9F7C, 0x9F7F]);

const TEST_NAME: &str = "TEST/SWITTEST";
const TEST_EXPIRY: &str = "4912";
/// After its separator, a track has the expiry date and the service code, which a terminal reads.
const KEPT_OF_A_TRACK: usize = 7;
const SHORTEST_PAN: usize = 12;

pub fn replace_personal_data(exchanges: &[Exchange], notes: &mut ImportNotes) -> Vec<Exchange> {
    let lists = Vec::from_iter(exchanges.iter().map(|one| readable(one.response_data()).1));
    let elements = || lists.iter().flat_map(List::walk);
    let expiry = elements().find(|one| one.tag == Tag::EXPIRY_DATE && one.value.len() == 3);
    let mut stand_ins = StandIns {
        masker: Masker::new(Masking::Full, None, &lists),
        pans: IndexMap::new(),
        tracks: IndexMap::new(),
        expiry: expiry.map_or(TEST_EXPIRY.to_owned(), |date| date.hex()[..4].to_owned()),
        notes,
    };
    for pan in elements().filter_map(pan_in) {
        stand_ins.test_pan(&pan);
    }
    for track in elements().filter(|one| is_track(one)) {
        let real = track.hex().trim_end_matches('F').to_owned();
        let test = fitted(stand_ins.value(track), real.len());
        stand_ins.tracks.insert(real, test);
    }
    exchanges
        .iter()
        .map(|one| stand_ins.exchange(one))
        .collect()
}

struct StandIns<'n> {
    masker: Masker,
    /// Each real PAN with its stand-in. A card whose PAN and track disagree stays so.
    pans: IndexMap<String, String>,
    /// Each real track with its stand-in, since a proprietary tag may repeat one.
    tracks: IndexMap<String, String>,
    /// As YYMM, for a track that is masked.
    expiry: String,
    notes: &'n mut ImportNotes,
}

impl StandIns<'_> {
    fn exchange(&mut self, exchange: &Exchange) -> Exchange {
        let data = exchange.response_data();
        let has_tags = exchange.answers_in_tlv()
            || match exchange.instruction {
                Instruction::GetData | Instruction::ComputeCryptographicChecksum => true,
                Instruction::InternalAuthenticate => true,
                Instruction::ReadRecord => is_plain_record(&exchange.elements),
                _ => false,
            };
        if !has_tags && exchange.instruction == Instruction::ReadRecord && !data.is_empty() {
            let what = "the records that are not TLV, such as those of the transaction log";
            self.notes.replaced(what);
        }
        let data = if has_tags {
            self.tagged_data(data)
        } else {
            zeros(data.len())
        };
        let response = exchange.status().map(|status| data + &status.hex());
        Exchange {
            fields: exchange.fields.clone(),
            rounds: exchange.rounds.clone(),
            ..Exchange::new(exchange.command.replace('*', "0"), response)
        }
    }

    fn tagged_data(&mut self, digits: &str) -> String {
        let mut digits = digits.to_owned();
        for (real, test) in &self.tracks {
            digits = digits.replace(real, test);
        }
        for (real, test) in self
            .pans
            .iter()
            .filter(|(real, _)| real.len() >= SHORTEST_PAN)
        {
            digits = digits.replace(real, test);
            digits = digits.replace(&as_text(real), &as_text(test));
        }
        let (start, list) = readable(&digits);
        let mut rest = digits.split_off(start);
        for element in list.walk().filter(|one| !one.tag.is_constructed()) {
            let value = fitted(self.value(element), element.digits().len());
            if value != element.hex() || element.tag.is_card_data() {
                self.notes.replaced_tag(element.tag);
            } else if !element.tag.is_known() {
                self.notes.kept_tag(element.tag);
            }
            rest.replace_range(element.digits(), &value);
        }
        for unread in list.all_unread() {
            self.notes
                .replaced("the bytes that are not well-formed TLV, with others that are not");
            let malformed = malformed_like(&rest[unread.digits()]);
            rest.replace_range(unread.digits(), &malformed);
        }
        (digits + &rest).replace('*', "0")
    }

    /// The result may have another length than the value.
    fn value(&mut self, element: &Tlv) -> String {
        let digits = element.hex();
        match element.tag {
            Tag::PAN => {
                let pan = digits.trim_end_matches('F');
                self.test_pan(pan) + &digits[pan.len()..]
            }
            Tag::TRACK_2 => self.track_2(&digits),
            // For Visa, this tag is an amount of six bytes.
            MAG_STRIPE_TRACK_2 if digits.len() > SHORTEST_PAN => self.track_2(&digits),
            TRACK_1 => as_text(&self.track_1(&element.value)),
            TRACK_1_DISCRETIONARY_DATA => as_text(&zeros(element.value.len())),
            tag if NAMES.contains(&tag) => as_text(&name_like(&element.value)),
            tag if SIGNED_BY_THE_ISSUER.contains(&tag) || OTHER_PERSONAL_DATA.contains(&tag) => {
                String::new()
            }
            Tag::CRYPTOGRAM | Tag::DYNAMIC_SIGNATURE => String::new(),
            tag => self.masker.value(tag, &digits),
        }
    }

    fn track_2(&mut self, digits: &str) -> String {
        if digits.contains('*') {
            self.notes
                .not_shown("the tracks' own expiry date and service code, which are masked");
            return format!("{}D{}201", self.main_pan(), self.expiry);
        }
        let Some((pan, rest)) = digits.split_once('D') else {
            let pan = digits.trim_end_matches('F');
            return self.test_pan(pan) + &digits[pan.len()..];
        };
        let (kept, discretionary) = rest.split_at(rest.len().min(KEPT_OF_A_TRACK));
        let discretionary = discretionary.replace(|digit| digit != 'F', "0");
        format!("{}D{kept}{discretionary}", self.test_pan(pan))
    }

    fn track_1(&mut self, track: &[u8]) -> String {
        let fields = Vec::from_iter(track.splitn(3, |byte| *byte == b'^'));
        let new = match fields[..] {
            [[b'B', pan @ ..], name, rest] if track.is_ascii() => {
                let pan = self.test_pan(&String::from_utf8_lossy(pan));
                let kept = String::from_utf8_lossy(&rest[..rest.len().min(KEPT_OF_A_TRACK)]);
                format!("B{pan}^{}^{kept}", name_like(name))
            }
            _ => format!("B{}^{TEST_NAME}^{}201", self.main_pan(), self.expiry),
        };
        format!("{new:0<0$}", track.len())
    }

    fn main_pan(&self) -> String {
        let first = self.pans.values().next();
        first.cloned().unwrap_or_else(|| make_pan("5", 16, 1))
    }

    fn test_pan(&mut self, real: &str) -> String {
        if self.pans.values().any(|test| test == real) {
            return real.to_owned();
        }
        let new = make_pan(real, real.len(), self.pans.len() + 1);
        self.pans.entry(real.to_owned()).or_insert(new).clone()
    }
}

/// Returns a PAN from the test range of the real one's scheme, with its check digit.
fn make_pan(real: &str, length: usize, serial_number: usize) -> String {
    let range = match real.bytes().next() {
        Some(b'3') => "374245",
        Some(b'4') => "476173",
        _ => "541333",
    };
    let mut pan = format!("{range}{serial_number:0>0$}", length.saturating_sub(7));
    let mut sum = 0;
    for (place, digit) in pan.bytes().rev().enumerate() {
        let weighted = usize::from(digit - b'0') * (2 - place % 2);
        sum += weighted / 10 + weighted % 10;
    }
    pan += &((10 - sum % 10) % 10).to_string();
    pan.truncate(length);
    pan
}

fn pan_in(element: &Tlv) -> Option<String> {
    let digits = element.hex();
    let pan = match element.tag {
        Tag::PAN => digits.trim_end_matches('F'),
        Tag::TRACK_2 | MAG_STRIPE_TRACK_2 => digits.split_once('D')?.0,
        _ => return None,
    };
    Some(pan.to_owned())
}

fn is_track(element: &Tlv) -> bool {
    matches!(element.tag, TRACK_1 | Tag::TRACK_2 | MAG_STRIPE_TRACK_2)
        && element.digits().len() > SHORTEST_PAN + KEPT_OF_A_TRACK
        && !element.is_masked()
}

/// Cuts hex to this length, or pads it with zeros.
fn fitted(digits: String, length: usize) -> String {
    format!("{:0<length$.length$}", digits.replace('*', "0"))
}

/// Many contactless cards have only a slash for a name.
fn name_like(name: &[u8]) -> String {
    if name.iter().all(|byte| b" /".contains(byte)) {
        return String::from_utf8_lossy(name).into_owned();
    }
    format!("{TEST_NAME:0$.0$}", name.len())
}

/// Returns the elements of a response, and the digit at which they start. If its template's length
/// is too large, those are the ones within the template.
fn readable(digits: &str) -> (usize, List) {
    let whole = tlv::read_masked(digits).unwrap_or_default();
    let is_template = matches!(digits.get(..2), Some("6F" | "70" | "77"));
    let start = if digits.get(2..4) == Some("81") { 6 } else { 4 };
    match digits.get(start..).and_then(tlv::read_masked) {
        Some(within) if is_template && whole.elements.is_empty() => (start, within),
        _ => (0, whole),
    }
}

/// Keeps a known tag and the length that made it malformed. Other bytes may be the rest of a PAN.
fn malformed_like(digits: &str) -> String {
    for tag_digits in [2, 4] {
        let tag = digits
            .get(..tag_digits)
            .and_then(|tag| tag.parse::<Tag>().ok());
        if tag.is_some_and(Tag::is_known) && !digits.contains('*') {
            let has_long_length = digits.get(tag_digits..tag_digits + 2) == Some("81");
            let kept = digits
                .len()
                .min(tag_digits + if has_long_length { 4 } else { 2 });
            return digits[..kept].to_owned() + &zeros(digits.len() - kept);
        }
    }
    // This tag never ends.
    "9F".repeat(digits.len() / 2)
}

fn is_plain_record(list: &List) -> bool {
    matches!(&list.elements[..], [only] if only.tag == Tag::RECORD) && list.error().is_none()
}

/// Returns the hex of each character. One that is masked stays so.
fn as_text(text: &str) -> String {
    let digits = |byte| match byte {
        b'*' => "**".to_owned(),
        _ => format!("{byte:02X}"),
    };
    text.bytes().map(digits).collect()
}

fn zeros(count: usize) -> String {
    "0".repeat(count)
}
