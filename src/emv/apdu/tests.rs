use proptest::prelude::*;

use super::{trace::MAX_EXCHANGES, *};
use crate::emv::{MaskedExchange, Masker, Masking, Tag};

fn trace(log: &str) -> Trace {
    read_log(log).unwrap().read(TraceSource::Terminal)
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
fn each_usual_form_of_a_log_gives_the_same_exchanges() {
    for log in [
        ">> 80CA9F3600\n<< 9F360200019000",
        "\u{FEFF}reader 0\r\n12:00:01.5 => 80 ca 9f 36 00\r\n12:00:01.6 <= 9f 36 02\r\n   00 01 \
         90 00\r\n\r\ndone\r\n12",
        "SEND: 80:CA:9F:36:00\rRESP: 9F360200019000\r",
        "req:80CA9F3600\nres:9F36020001 9000\n",
        ">>> 80CA9F3600\n<<< 9F360200019000",
    ] {
        let [only] = &read(log)[..] else {
            panic!("{log}")
        };
        assert_eq!(
            (&*only.title(), only.response.as_deref()),
            ("GET DATA 9F36", Some("9F360200019000")),
            "{log}"
        );
    }
}

#[test]
fn a_command_that_begins_like_a_time_keeps_its_first_bytes() {
    for line in [
        "00:20:00:80:02:24:12",
        "00:20:00 80:02:24:12",
        "00 20 00 80 02 24 12",
        "00200080: 022412",
    ] {
        let read = read_log(&format!(">> {line}\n<< 9000")).map(RawTrace::into_exchanges);
        assert_eq!(
            read.unwrap()[0].command.to_string(),
            "00200080022412",
            "{line}"
        );
    }
}

#[test]
fn a_log_that_may_hide_a_command_is_refused_whole() {
    let error = |log| read_log(log).err().unwrap();
    assert_eq!(error("00A4040000"), LogError::NoCommand);
    assert_eq!(
        error(">> 0084000000\n<< 6985\n>> 00820"),
        LogError::NotHex(3)
    );
    assert_eq!(
        error(">> 0084000000\n<< 6985\n<< 9000"),
        LogError::NoCommandBefore(3)
    );
    assert_eq!(
        error(">> 0020008008\n<< 20\n>> 248642FFFFFFFFFF\n<< 9000"),
        LogError::SplitCommand(3)
    );
    assert_eq!(
        error(">> 0020008008\n>> 248642FFFFFFFFFF\n<< 9000"),
        LogError::SplitCommand(2)
    );
}

#[test]
fn a_log_with_the_bytes_of_a_link_protocol_is_refused() {
    for (log, error) in [
        (
            ">> 00000D 0020008008241234FFFFFFFFFF A7\n<< 000002 9000 92",
            LogError::NotACommand(1),
        ),
        (
            ">> 004005 00B2010C00 FA\n<< 004002 6A83 AB",
            LogError::NotACommand(1),
        ),
        (
            ">> 02 00B2010C00 1A2B\n<< 02 6A83 3C4D",
            LogError::NotACommand(1),
        ),
        (">> 0A00 00B2010C00\n<< 0A00 6A83", LogError::NotACommand(1)),
        (">> 00B2010C00\n<< 02 6A83 3C4D", LogError::NotAResponse(2)),
    ] {
        assert_eq!(read_log(log).err(), Some(error), "{log}");
    }
}

#[test]
fn hex_on_a_line_without_a_mark_is_a_gap() {
    for (line, gap) in [
        ("0020008008241234FFFFFFFFFF", Some(Gap::UnreadLine(3))),
        (
            "C-APDU: 00 20 00 80 08 24 12 34 FF FF FF FF FF",
            Some(Gap::UnreadLine(3)),
        ),
        ("2026-12-27 10:00:59.123 card removed", None),
    ] {
        assert_eq!(
            trace(&format!(">> 0084000000\n<< 6985\n{line}")).gap,
            gap,
            "{line}"
        );
    }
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

#[test]
fn a_trace_is_cut_at_its_limit() {
    let of = |count| read_log(&">> 0084000000\n<< 6985\n".repeat(count)).unwrap();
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
        prop_assume!(read_log(&log).is_ok());
        let stored = read_stored(&masked(&log, Masking::Full));
        let shape = |all: Vec<Exchange>| -> Vec<_> {
            all.iter()
                .map(|one| (one.title().len().min(1), one.command.len(), one.status()))
                .collect()
        };
        prop_assert_eq!(shape(stored), shape(read(&log)));
    }

    #[test]
    fn any_text_is_read_or_refused(
        text in r"((>>|<<|res:|\PC{0,3}|[0-9a-f]{1,6}| )[\r\n]?){0,12}"
    ) {
        prop_assert!(read_log(&text).map_or(true, |trace| !trace.into_exchanges().is_empty()));
    }
}
