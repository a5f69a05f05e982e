use proptest::prelude::*;

use super::*;
use crate::{emv::Hex, seeded, text::join};

fn shape(list: &List) -> String {
    let element = |tlv: &Tlv| match tlv.tag.is_constructed() {
        true => format!("{}[{}]", tlv.tag, shape(&tlv.children)),
        false => format!("{}={}", tlv.tag, tlv.hex()),
    };
    let unread = list
        .unread
        .iter()
        .map(|unread| format!("({} unread)", unread.bytes.len()));
    join(list.elements.iter().map(element).chain(unread), " ")
}

fn parsed(text: &str) -> String {
    parse(&text.parse::<Hex>().unwrap()).map_or_else(|error| error.to_string(), |list| shape(&list))
}

#[test]
fn reads_the_forms_that_real_data_takes() {
    assert_eq!(
        parsed("9F020600000000123482023900"),
        "9F02=000000001234 82=3900"
    );
    assert_eq!(parsed("FF8105039C0100"), "FF8105[9C=00]");
    assert_eq!(parsed("009C010000009F36020007000000"), "9C=00 9F36=0007");
    assert_eq!(parsed("9C810109"), "9C=09");
    assert_eq!(parsed("61038701016103870102"), "61[87=01] 61[87=02]");
    assert_eq!(parsed("9F01009C0100"), "9F01= 9C=00");
    assert_eq!(parsed("DFDFDF0101AA"), "DFDFDF01=AA");
    let long = "AB".repeat(258);
    assert_eq!(parsed(&format!("90820102{long}")), format!("90={long}"));
}

#[test]
fn ff_is_filler_unless_it_starts_a_tag() {
    assert_eq!(
        parsed("FF81050E 9C0100 FFFF 9F0306000000000000"),
        "FF8105[9C=00 9F03=000000000000]"
    );
    assert_eq!(
        parsed("FF 82021980 FF 5A085413330089020011 FF"),
        "82=1980 5A=5413330089020011"
    );
    assert_eq!(parsed("FFFF FF8105039C0100 FF00FF"), "FF8105[9C=00]");
    assert_eq!(parsed("FFFF DF01021234"), "DF01=1234");
    assert_eq!(
        parsed("FF01039C0100 FFEE01039C0100"),
        "FF01[9C=00] FFEE01[9C=00]"
    );
    assert_eq!(
        parsed("FF 50039C0100"),
        "at byte 0: FF may be filler before tag 50, or the first byte of tag FF50"
    );
}

#[test]
fn an_error_says_where_it_is() {
    assert_eq!(
        parsed("70049F36020007"),
        "at byte 2: tag 9F36 has a length of 2, but its parent has only 1 left"
    );
    assert_eq!(parsed("91"), "at byte 0: tag 91 has no length");
    assert_eq!(parsed("9C010091820A"), "at byte 3: tag 91 has no length");
    assert_eq!(
        parsed("7080"),
        "at byte 0: the length of tag 70 is indefinite or too large"
    );
    assert_eq!(
        parsed("9C89010000000000000000"),
        "at byte 0: the length of tag 9C is indefinite or too large"
    );
    assert_eq!(
        parsed("00DF81"),
        "at byte 1: the tag that starts with DF does not end, or is longer than 8 bytes"
    );
}

#[test]
fn a_malformed_element_ends_only_its_own_list() {
    let bytes: Hex = "FF810607 9C0100 9F6E0901 9A03261227".parse().unwrap();
    assert_eq!(shape(&read(&bytes)), "FF8106[9C=00 (4 unread)] 9A=261227");
}

#[test]
fn masked_bytes_are_never_taken_for_filler() {
    assert_eq!(
        shape(&read_masked("70055A0154****9902****").unwrap()),
        "70[5A=54 (2 unread)] 99=****"
    );
}

#[test]
fn nesting_is_limited() {
    let nested = |depth| (0..depth).fold(Vec::new(), |inner, _| encode([(Tag(0x70), inner)]));
    assert!(parse(&nested(32)).is_ok());
    assert_eq!(
        parse(&nested(33)),
        Err(TlvError::TooDeep {
            offset: 64,
            tag: Tag(0x70)
        })
    );
}

#[test]
fn the_first_of_repeated_tags_is_found_depth_first() {
    let bytes = hex::decode("70039C01019C0102").unwrap();
    assert_eq!(read(&bytes).find(Tag(0x9C)).unwrap().hex(), "01");
}

fn elements() -> impl Strategy<Value = Vec<(Tag, Vec<u8>)>> {
    let tag =
        prop::sample::select(vec![0x5A, 0x82, 0x5F20, 0x9F02, 0xDF8129, 0xDFDFDF01]).prop_map(Tag);
    prop::collection::vec((tag, prop::collection::vec(any::<u8>(), 0..300)), 0..6)
}

fn contents(list: &List) -> Vec<(Tag, Vec<u8>)> {
    list.elements
        .iter()
        .map(|tlv| (tlv.tag, tlv.value.to_vec()))
        .collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_is_written_is_read_back(elements in elements()) {
        prop_assert_eq!(contents(&parse(&encode(elements.clone())).unwrap()), elements);
    }

    #[test]
    fn runs_of_filler_change_nothing_or_are_named(elements in elements(), run in 2..5_usize) {
        let mut filled = Vec::new();
        for element in &elements {
            filled.extend(vec![0xFF; run]);
            filled.extend(encode([element.clone()]));
        }
        match parse(&filled) {
            Ok(list) => prop_assert_eq!(contents(&list), elements),
            Err(error) => {
                prop_assert!(matches!(error, TlvError::AmbiguousFiller { .. }), "{}", error);
            }
        }
    }

    #[test]
    fn any_bytes_are_read_with_each_value_at_its_offset(
        bytes in prop::collection::vec(
            prop_oneof![0..6_u8, Just(0x70), Just(0x81), Just(0xFF), any::<u8>()],
            0..24,
        )
    ) {
        let digits = hex::encode_upper(&bytes);
        let list = read(&bytes);
        for element in list.walk() {
            prop_assert_eq!(&digits[element.digits()], element.hex());
        }
        for unread in list.all_unread() {
            prop_assert_eq!(&digits[unread.digits()], hex::encode_upper(&unread.bytes));
        }
    }
}
