use proptest::prelude::*;

use super::{trace::MAX_EXCHANGES, *};
use crate::emv::{MaskedExchange, Masker, Masking, Tag};

fn trace(log: &str) -> Trace {
    read_log(log, None).unwrap().read(TraceSource::Terminal)
}

fn read(log: &str) -> Vec<Exchange> {
    trace(log).exchanges().cloned().collect()
}

fn masked(log: &str, masking: Masking) -> String {
    let trace = trace(log);
    serde_json::to_string(&Masker::new(masking, None, trace.lists()).mask_trace(&trace)).unwrap()
}

fn read_stored(stored: &str) -> Vec<Exchange> {
    let stored: Vec<_> = serde_json::from_str(stored).unwrap();
    MaskedExchange::read_all(&stored, TraceSource::Terminal, None)
        .exchanges()
        .cloned()
        .collect()
}

fn field(exchange: &Exchange, tag: Tag) -> String {
    exchange.fields.as_ref().unwrap().find(tag).unwrap().hex()
}

#[test]
fn the_rounds_of_t0_are_joined_into_their_command() {
    let exchanges = read(
        ">> 00A4040002A000\n<< 6104\n>> 00C0000000\n<< 6C02\n>> 00C0000002\n<< 6F026102\n\
         >> 00C0000002\n<< 84009000
         >> 00B2010C00\n<< 6C02\n>> 00B2010C02\n<< 70009000
         >> 00B2020C00\n<< 6C02\n>> 00B2030C02\n<< 6A83",
    );
    let responses: Vec<_> = exchanges
        .iter()
        .map(|one| one.response.as_deref().unwrap())
        .collect();
    assert_eq!(responses, ["6F0284009000", "70009000", "6C02", "6A83"]);
}

#[test]
fn data_is_split_by_the_list_that_the_card_gave() {
    let exchanges = read(
        ">> 00A4040002A00000\n<< 6F08 A506 9F3803 9F1A02 9000
         >> 80A80000 04 8302 0250 00\n<< 8006 3C00 08010100 9000
         >> 00B2010C00\n<< 700B 8C05 9F0202 9501 8D02 8A02 9000
         >> 80AE8000 02 1500 00\n<< 6700
         >> 80AE9000 03 1500 80 00\n<< 800B 80 0001 1122334455667788 9000
         >> 80AE4000 02 3030 00\n<< 6985",
    );
    assert_eq!(field(&exchanges[1], Tag::new(0x9F1A)), "0250");
    assert_eq!(
        exchanges[1].elements.find(Tag::AFL).unwrap().hex(),
        "08010100"
    );
    assert_eq!(
        exchanges[3].fields,
        Err(NoFields::WrongLength { asked: 3, sent: 2 })
    );
    assert_eq!(
        (&*exchanges[4].title(), &*field(&exchanges[4], Tag::TVR)),
        ("GENERATE AC ARQC with CDA", "80")
    );
    assert_eq!(
        exchanges[4].elements.find(Tag::CRYPTOGRAM).unwrap().hex(),
        "1122334455667788"
    );
    assert_eq!(field(&exchanges[5], Tag::RESPONSE_CODE), "3030");
}

#[test]
fn a_pin_is_hidden_in_any_command_even_when_card_data_is_kept() {
    for command in [
        "0020008008249876FFFFFFFFFF",
        "0020008007249876FFFFFFFFFF00FF",
        "8424000208249876FFFFFFFFFF",
    ] {
        assert!(
            !masked(&format!(">> {command}\n<< 9000"), Masking::PinsOnly).contains("9876"),
            "{command}"
        );
    }
}

#[test]
fn a_pan_is_masked_wherever_it_is_in_a_trace() {
    let stored = masked(
        ">> 00B2010C00\n<< 700E 5A085413330089020011 8C025A08 9000
         >> 80AE8000 08 5413330089020011 00\n<< 6985
         >> 80AE8000 09 5413330089020011 00\n<< 6700
         >> 00B2020C00\n<< 7020 57085413330089020011 9000",
        Masking::Full,
    );
    assert!(!stored.contains("008902"), "{stored}");
    let exchanges = read_stored(&stored);
    assert_eq!(field(&exchanges[1], Tag::PAN), "541333******0011");
}

const WITH_LOG: &str = ">> 00A4040007A000000004101000
    << 6F13 8407A0000000041010 A508 BF0C05 9F4D020B0A 9000
    >> 00B2015C00\n<< 80 000000000480 5413330089020011 9000";

#[test]
fn a_record_of_the_transaction_log_is_split_by_its_format() {
    let log = format!("{WITH_LOG}\n>> 80CA9F4F00\n<< 9F4F08 9F2701 9F0206 5A08 9000");
    let record = &read_stored(&masked(&log, Masking::Full))[1];
    let values = record.response_values().walk().map(|one| one.hex());
    assert_eq!(
        Vec::from_iter(values),
        ["80", "000000000480", "541333******0011"]
    );
    assert!(record.elements.is_empty());
}

#[test]
fn a_record_of_the_transaction_log_is_hidden_without_its_format() {
    let record = &read_stored(&masked(WITH_LOG, Masking::Full))[1];
    assert_eq!(record.response_data(), "*".repeat(30));
}

#[test]
fn a_tag_is_named_by_the_selected_application() {
    for (aid, name) in [
        ("04", "Mag-stripe Application Version"),
        ("03", "Card Transaction Qual"),
    ] {
        let log = format!(
            ">> 00A4040007A0000000{aid}101000\n<< 6F00 9000\n>> 00B2010C00\n<< 7005 9F6C020001 9000"
        );
        let trace = trace(&log);
        let record = &trace.decoded()[0].exchanges[1].elements.elements[0];
        let found = record.children.as_ref().unwrap().elements[0].name.unwrap();
        assert!(found.starts_with(name), "{found}");
    }
}

#[test]
fn a_trace_is_cut_at_its_limit() {
    let of = |count| read_log(&">> 0084000000\n<< 6985\n".repeat(count), None).unwrap();
    assert_eq!(of(MAX_EXCHANGES).gap, None);
    assert_eq!(of(MAX_EXCHANGES + 1).gap, Some(Gap::Cut));
    assert_eq!(of(MAX_EXCHANGES + 1).into_exchanges().len(), MAX_EXCHANGES);
}

const ANY_LOG: &str = concat!(
    r"(>> (00|80)(A4|A8|B2|AE|20|C0|CA)0000(0[0-4])?(8302|[0-9A-F]{2}){0,4}\n",
    r"(<< (7004|8002|8C02|9501|5A02|[0-9A-F]{2}){0,5}(9000|6101|6C01)\n)?){1,8}",
);

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_exchanges_keep_their_length_through_masking(log in ANY_LOG) {
        prop_assume!(read_log(&log, None).is_ok());
        let stored = read_stored(&masked(&log, Masking::Full));
        let shape = |all: Vec<Exchange>| -> Vec<_> {
            all.iter()
                .map(|one| (one.title().len().min(1), one.command.len(), one.status()))
                .collect()
        };
        prop_assert_eq!(shape(stored), shape(read(&log)));
    }
}
