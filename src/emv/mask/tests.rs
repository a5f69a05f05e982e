use proptest::prelude::*;

use super::*;
use crate::emv::{Hex, Tag, tlv};

const PAN: &str = "5413330089020011";
/// A track two templates deep, followed by a PIN.
const NESTED: &str = "FF81050E7006570454133300990212349C00";

fn stored(masking: Masking, text: &str) -> String {
    let bytes: Hex = text.parse().unwrap();
    let list = tlv::read(&bytes);
    Masker::new(masking, Some("1a2b3c4d5e6f7081"), [&list])
        .mask_tlv(&bytes, &list)
        .to_string()
}

#[test]
fn the_middle_of_a_pan_is_hidden() {
    let masker = Masker::new(Masking::Full, None, []);
    assert_eq!(masker.value(Tag::PAN, PAN), "541333******0011");
    assert_eq!(
        masker.value(Tag::PAN, "374245001751006F"),
        "374245*****1006F"
    );
}

#[test]
fn a_pan_that_is_too_short_is_hidden_completely() {
    let masker = Masker::new(Masking::Full, None, []);
    assert_eq!(masker.value(Tag::PAN, "5413330089"), "**********");
}

#[test]
fn card_data_is_masked_at_any_depth() {
    assert_eq!(
        stored(Masking::Full, NESTED),
        "FF81050E70065704********9902****9C00"
    );
}

#[test]
fn pins_are_masked_even_if_card_data_is_kept() {
    assert_eq!(
        stored(Masking::PinsOnly, NESTED),
        "FF81050E70065704541333009902****9C00"
    );
    assert_eq!(
        stored(Masking::PinsOnly, "df01 08 1a2b3c4d5e6f7081"),
        "DF0108****************"
    );
    assert_eq!(
        stored(Masking::PinsOnly, "7206860484240002"),
        "72068604********"
    );
}

#[test]
fn other_tags_that_identify_the_card_are_hidden() {
    for tag in ["9F5E", "DF812A", "DF812B", "5F53", "9F46"] {
        assert_eq!(
            stored(Masking::Full, &format!("{tag}021234")),
            format!("{tag}02****")
        );
    }
}

/// Returns an element for each tag from which the masker learns the PAN.
fn pan_sources() -> [String; 3] {
    [
        format!("5A08{PAN}"),
        format!("570A{PAN}D251"),
        format!("9F5E09{PAN}01"),
    ]
}

#[test]
fn a_known_pan_is_masked_as_digits_under_other_tags() {
    for source in pan_sources() {
        let masked = stored(Masking::Full, &format!("DF01090{PAN}F {source}"));
        assert!(masked.starts_with("DF01090541333******0011F"), "{masked}");
    }
}

#[test]
fn a_known_pan_is_masked_as_text_under_other_tags() {
    let as_text = hex::encode(PAN);
    for source in pan_sources() {
        let masked = stored(Masking::Full, &format!("DF0210{as_text} {source}"));
        assert!(
            masked.starts_with("DF0210353431333333************30303131"),
            "{masked}"
        );
    }
}

#[test]
fn unread_bytes_are_hidden() {
    assert_eq!(
        stored(Masking::Full, "9C0100 7004 5A085413"),
        "9C01007004********"
    );
}

#[test]
fn a_value_that_may_contain_a_pan_element_is_hidden() {
    assert_eq!(
        stored(Masking::Full, &format!("9F100B 01 5A08{PAN} 9F")),
        format!("9F100B{}", "*".repeat(24))
    );
    assert_eq!(
        stored(Masking::Full, &format!("9F020B 01 5A08{PAN}")),
        format!("9F020B{}", "*".repeat(22))
    );
}

#[test]
fn unread_bytes_are_kept_with_card_data_unless_they_may_hold_a_pin() {
    assert_eq!(stored(Masking::PinsOnly, "5A085413"), "5A085413");
    assert_eq!(stored(Masking::PinsOnly, "99081234"), "********");
}

#[test]
fn a_pattern_for_a_constructed_tag_is_masked_inside() {
    let masker = Masker::new(Masking::Full, None, []);
    assert_eq!(
        masker.value(Tag::DATA_RECORD, "9C01xx570254xx"),
        "9C01xx5702****"
    );
    assert_eq!(masker.value(Tag::DATA_RECORD, "57095413"), "********");
}

#[test]
fn full_masking_withholds_text() {
    assert_eq!(
        Masker::new(Masking::Full, None, [])
            .mask_text("abc")
            .to_string(),
        "withheld: 3 bytes"
    );
}

#[test]
fn text_is_kept_with_card_data_unless_it_shows_a_pin() {
    let tagged = tlv::read(&hex::decode("9908AABBCCDDEEFF0011").unwrap());
    let masker = Masker::new(Masking::PinsOnly, Some("1a2b3c4d5e6f7081"), [&tagged]);
    for text in [
        "pin=1A 2B 3C 4D 5E 6F 70 81",
        "sent aabbccddeeff0011",
        "> 00 20 00 80 08 24 12 34",
    ] {
        assert_eq!(masker.mask_text(text).text(), None, "{text}");
    }
    assert_eq!(
        masker.mask_text("> 00 A4 04 00").text(),
        Some("> 00 A4 04 00")
    );
}

#[test]
fn a_devices_words_lose_card_data_however_it_is_spaced() {
    for (words, masked) in [
        (
            "kør 5413330089020011, PIN 041234FFFFFFFFFF",
            "kør 541333******0011, PIN ****************",
        ),
        (
            "card 4111 1111-1111 0014, on Friday",
            "card 411111******0014, on Friday",
        ),
        (
            "got 5A 08 54 13 33 00 89 02 00 11.",
            "got ********************.",
        ),
        ("got 54:13:33:00:89:02:00:11", "got 541333******0011"),
        (
            "PIN 0x24, 0x12, 0x34, 0xff, 0xff, 0xff, 0xff, 0xff!",
            "PIN ****************!",
        ),
        (
            "track ;5413330089020011=25122010000?",
            "track ;541333******0011=***********?",
        ),
        (
            "%B5413330089020011^DOE/J ^2512201? ok",
            "%*****************^**************? ok",
        ),
    ] {
        assert_eq!(mask_device_text(words), masked);
    }
    assert_eq!(
        mask_device_text("block 04 97 31 98 76 54 32 10"),
        format!("block {}", "*".repeat(16))
    );
    assert_eq!(
        mask_device_text("5A 08 54:13:33:87:65:43:00:11"),
        "*".repeat(20)
    );
}

#[test]
fn a_number_that_a_device_calls_a_pin_is_hidden() {
    for (words, masked) in [
        ("pin=1234", "pin=****"),
        ("PIN entered was: 123456.", "PIN entered was: ******."),
        ("{\"userPin\":\"1234\"}", "{\"userPin\":\"****\"}"),
        ("PIN: 1 2 3 4 ok", "PIN: ******* ok"),
        ("pin [1, 2, 3, 4], 20 ms", "pin [**********], 20 ms"),
        ("PIN try 1, 2 left", "PIN try 1, 2 left"),
        ("mapping 1234 failed", "mapping 1234 failed"),
    ] {
        assert_eq!(mask_device_text(words), masked);
    }
}

#[test]
fn a_known_pin_is_hidden_however_its_digits_are_spaced() {
    for spelt in ["8642", "8 6 4 2", "8-6-4-2", "38363432", "38 36 34 32"] {
        let masked = super::hide_pin_in_text("8642", &format!("keys {spelt} at 10"));
        assert_eq!(masked, format!("keys {} at 10", "*".repeat(spelt.len())));
    }
}

#[test]
fn the_pin_of_the_card_is_hidden_under_a_proprietary_tag() {
    let pan = tlv::read(&hex::decode(format!("5A08{PAN}")).unwrap());
    let card = CardSecrets {
        lists: vec![pan],
        pins: vec!["8642".to_owned()],
        keys: Vec::new(),
    };
    let masker = Masker::with_card(Masking::PinsOnly, None, [], &card);
    for value in [
        "248642FFFFFFFFFF",
        "048642FFFFFFFFFF",
        "048671CFF76FDFFE",
        "8642",
        "38363432",
    ] {
        assert_eq!(
            masker.value(Tag::new(0xDF01), value),
            "*".repeat(value.len())
        );
    }
    assert_eq!(masker.value(Tag::ATC, "8642"), "8642");
}

#[test]
fn a_devices_words_keep_what_is_no_card_data() {
    for words in [
        "at 2026-12-25 10:00:59",
        "payment 019529cd-9418-7071-8703-04a0657f524a is unknown",
        "AID A0000000041010 or A0 00 00 00 04 10 10 gave 6A 82",
        "amount=000000001500, limit=50",
    ] {
        assert_eq!(mask_device_text(words), words);
    }
}

#[test]
fn a_scripts_words_lose_card_data() {
    let card = format!("4F07A00000000410105A08{PAN}");
    assert_eq!(
        mask_script_text(&format!("with {card}")),
        "with 4F07A00000000410105A08541333******0011"
    );
    assert_eq!(
        mask_script_text(&format!("{PAN} or {PAN}D2512")),
        format!("541333******0011 or {}", "*".repeat(21))
    );
}

#[test]
fn a_scripts_words_keep_other_hex() {
    let plain = "A0000000041010 gave f5e1b09f6522f566 for 000000001500";
    assert_eq!(mask_script_text(plain), plain);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_text_around_a_pan_lets_it_through(
        before in "[ -~é]{0,12}",
        after in "[ -~é]{0,12}",
        separator in prop::sample::select(vec!["", " ", ":", "-"]),
        width in prop::sample::select(vec![2, 4]),
    ) {
        let mut groups = Vec::new();
        for group in PAN.as_bytes().chunks(width) {
            groups.push(str::from_utf8(group).unwrap());
        }
        let text = format!("{before} {} {after}", groups.join(separator));
        for masked in [mask_device_text(&text), mask_script_text(&text)] {
            prop_assert!(!masked.replace(separator, "").contains(&PAN[6..12]), "{}", masked);
        }
    }
}

#[test]
fn a_secret_is_hidden_however_a_proprietary_tag_writes_it() {
    let key = "0123456789ABCDEFFEDCBA9876543210";
    let card = CardSecrets {
        lists: vec![tlv::read(&hex::decode(format!("5A08{PAN}")).unwrap())],
        pins: vec!["1234".to_owned()],
        keys: vec![key.parse().unwrap()],
    };
    let masker = Masker::with_card(Masking::Full, ["1A2B3C4D5E6F7081"], [], &card);
    let masked = |digits: &str| masker.value(Tag(0xDF02), digits);
    for text in ["241234FFFFFFFFFF", "1a2b3c4d5e6f7081", key] {
        assert_eq!(masked(&hex::encode_upper(text)), "**".repeat(text.len()));
    }
    assert_eq!(masked(&key[16..]), "*".repeat(16));
    assert_eq!(
        masked(&hex::encode_upper("5413 3300 8902 0011")),
        "35343133203333****20********2030303131"
    );
}

#[test]
fn a_part_of_the_cards_pan_or_pin_block_is_masked_under_any_tag() {
    let card = CardSecrets {
        lists: vec![tlv::read(&hex::decode(format!("5A08{PAN}")).unwrap())],
        pins: vec!["1234".to_owned()],
        keys: Vec::new(),
    };
    let masker = Masker::with_card(Masking::Full, None, [], &card);
    for (tag, digits, masked) in [
        (Tag::PAN, "541333008902", "541333******"),
        (Tag::AMOUNT, "133300890200", "1333******00"),
        (Tag::OTHER_AMOUNT, "241234FF0000", "********0000"),
        (Tag::AMOUNT, "000000241234", "000000241234"),
    ] {
        assert_eq!(masker.value(tag, digits), masked);
    }
}
