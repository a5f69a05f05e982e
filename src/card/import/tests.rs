use proptest::prelude::*;

use super::*;
use crate::{
    card::{SignedCard, SoftwareCard, shipped, shipped_names},
    document::to_yaml,
    emv::{
        Hex, Masking, Tag,
        apdu::{Dol, Exchange, Instruction, Trace, TraceSource, read_log},
        tlv,
    },
    text::join,
};

const PAN: &str = "4000123456789017";
const PERSONAL: &str =
    "5A: 4000123456789017, 5F20: {text: LASTNAME/FIRST}, 9F1F: {text: '7531908642'}";

/// Reads a card as a terminal would, and writes a log.
struct LoggingTerminal {
    card: SoftwareCard,
    log: String,
}

impl LoggingTerminal {
    fn send(&mut self, header: &str, data: &[u8]) -> Exchange {
        let length = Some(data.len() as u8).filter(|length| *length > 0);
        let command = [
            &header.parse::<Hex>().unwrap()[..],
            length.as_slice(),
            data,
            &[0],
        ]
        .concat();
        let mut response = self.transmit(&command);
        match response[..] {
            [0x61, length] => response = self.transmit(&[0, 0xC0, 0, 0, length]),
            [0x6C, length] => response = self.transmit(&[&command[..4], &[length]].concat()),
            _ => {}
        }
        Exchange::new(Hex(command).to_string(), Some(Hex(response).to_string()))
    }

    fn transmit(&mut self, command: &[u8]) -> Vec<u8> {
        let response = self.card.transmit(command).response.unwrap();
        self.log += &format!(
            ">> {}\n<< {}\n",
            hex::encode(command),
            hex::encode(&response)
        );
        response
    }

    fn pay(&mut self, interface: Interface) {
        let mut answers = vec![self.send("00A40400", interface.directory_name())];
        while interface == Interface::Contact && answers.last().unwrap().has_succeeded() {
            answers.push(self.send(&format!("00B2{:02X}0C", answers.len()), &[]));
        }
        let aid = value(&answers, Tag::AID).unwrap_or(vec![0xA0, 0, 0, 0]);
        let mut answers = vec![self.send(
            "00A40400",
            &[&aid[..], &[4][..5 - aid.len().min(5)]].concat(),
        )];
        let data = tlv::encode([(Tag::COMMAND_TEMPLATE, zeros_for(&answers, Tag::PDOL))]);
        answers.push(self.send("80A80000", &data));
        for entry in value(&answers, Tag::AFL).unwrap_or_default().chunks(4) {
            for number in entry[1]..=entry[2] {
                answers.push(self.send(&format!("00B2{number:02X}{:02X}", entry[0] | 4), &[]));
            }
        }
        self.send("80CA9F13", &[]);
        if value(&answers, Tag::CDOL_1).is_some() {
            self.send("80AE4000", &zeros_for(&answers, Tag::CDOL_1));
        }
    }
}

fn value(answers: &[Exchange], tag: Tag) -> Option<Vec<u8>> {
    let element = answers.iter().find_map(|one| one.elements.find(tag))?;
    Some(element.value.to_vec())
}

fn zeros_for(answers: &[Exchange], list: Tag) -> Vec<u8> {
    vec![
        0;
        Dol::parse(&value(answers, list).unwrap_or_default())
            .unwrap()
            .length()
    ]
}

fn log_of(yaml: &str) -> String {
    let card = checked(&shipped::read(yaml)).unwrap();
    let mut terminal = LoggingTerminal {
        card: SoftwareCard::new(&SignedCard::new(card.clone()).unwrap(), None, 1),
        log: String::new(),
    };
    terminal.pay(card.interface());
    terminal.log
}

fn trace_of(log: &str) -> Trace {
    read_log(log, None).unwrap().read(TraceSource::Terminal)
}

fn imported(trace: &Trace) -> String {
    let (card, notes) = import_card(&trace.payments()[0]).unwrap();
    to_yaml(&notes.lines(), &card, &|_, _, _| None)
}

/// Returns what a terminal reads, with only the length of each value that must differ.
fn reading(log: &str) -> Vec<String> {
    let mut lines = Vec::new();
    for exchange in trace_of(log).exchanges() {
        let mut response = exchange.response.clone().unwrap();
        for element in exchange.elements.walk() {
            let is_computed =
                matches!(element.tag.number(), 0x90 | 0x93 | 0x9F26 | 0x9F4B | 0x9F69);
            if is_computed || element.tag.is_card_data() {
                response.replace_range(element.digits(), &"x".repeat(element.digits().len()));
            }
        }
        lines.push(format!(
            "{} {response} {:?}",
            exchange.command, exchange.rounds
        ));
    }
    lines
}

fn assert_is_nobodys(yaml: &str) {
    for secret in [&PAN[6..], "LASTNAME", "7531908642"] {
        assert!(
            !yaml.contains(secret) && !yaml.contains(&hex::encode_upper(secret)),
            "{yaml}"
        );
    }
}

/// Each is keys of a card, and tags.
const EDITS: &[(&str, &str)] = &[
    ("", "5F24: 200131"),
    ("", "9F36: 0120, 9F13: 0100"),
    ("", "9F38: 9F6604 9F0206 9F3704 5F2A02, 5F2D: {text: fren}"),
    ("", "BF0C: DF60020B1E9F4D020B1E"),
    ("", "9F12: {text: OTHER}, 9F11: 01"),
    (
        "",
        "DF70: 4000123456789017, DF71: {text: '4000123456789017'}",
    ),
    ("", "9F08: '', 9F07: FF"),
    ("without: [5F34, 87]", ""),
    ("directory: false", "4F: A0000000041010"),
    ("decision: [ARQC]", ""),
    ("blocked: true", ""),
    ("track_file: 9", ""),
    ("records: [{sfi: 5, data: 70810800 9F4401020000 00}]", ""),
    (
        "records: [{sfi: 2, signed: true, data: 70045F340102}, {sfi: 7, tags: [5A]}]",
        "",
    ),
    ("rules: [{when: {command: GET DATA}, status: 6A88}]", ""),
    ("rules: [{when: {command: GENERATE AC}, status: 6985}]", ""),
    (
        "rules: [{when: {command: GET PROCESSING OPTIONS}, status: 6984}]",
        "",
    ),
    (
        "applications: [{}, {tags: {4F: A0000000043060, 87: 02}}]",
        "",
    ),
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 60, ..crate::seeded() })]

    #[test]
    fn a_terminal_reads_an_imported_card_as_it_read_the_real_one(
        base in prop::sample::select(Vec::from_iter(shipped_names().map(|name| {
            crate::card::pinned_name(name).unwrap()
        }))),
        edits in prop::sample::subsequence(EDITS, 0..4),
        uses_t0: bool,
    ) {
        let mut keys = Vec::from_iter(edits.iter().map(|(key, _)| *key).filter(|key| !key.is_empty()));
        keys.dedup_by_key(|key| key.split(':').next());
        if uses_t0 && base.starts_with("contact-") {
            keys.push("t0: true");
        }
        let tags = edits.iter().map(|(_, tags)| *tags).filter(|tags| !tags.is_empty());
        let tags = join(tags.chain([PERSONAL]), ", ");
        let real = log_of(&format!("extends: {base}\ntags: {{{tags}}}\n{}", keys.join("\n")));
        let yaml = imported(&trace_of(&real));
        assert_is_nobodys(&yaml);
        let with_test_pan = real.replace(PAN, "4761730000000011")
            .replace(&hex::encode(PAN), &hex::encode("4761730000000011"));
        prop_assert_eq!(reading(&log_of(&yaml)), reading(&with_test_pan), "{}", yaml);
    }
}

#[test]
fn masked_exchanges_give_a_card_that_reads_the_same() {
    let real = log_of(&format!("{{extends: contact-cda, tags: {{{PERSONAL}}}}}"));
    let yaml = imported(&trace_of(&real).masked(Masking::Full));
    assert_eq!(reading(&log_of(&yaml)), reading(&real));
}

#[test]
fn an_unusual_directory_and_a_refused_record_do_not_answer_for_each_other() {
    let real = log_of(
        "extends: contact-sda\nrules:
  - {when: {command: READ RECORD, p1: '01'}, selected: directory, response: 700B 6109 4F07A0000000041010 9000}
  - {when: {command: READ RECORD, p2: 0C}, selected: application, status: 6A81}",
    );
    assert_eq!(
        reading(&log_of(&imported(&trace_of(&real)))),
        reading(&real)
    );
}

#[test]
fn a_malformed_record_stays_malformed_and_loses_its_pan() {
    let name = hex::encode("LASTNAME");
    for data in [
        format!("7030 5A08{PAN} 5F2008{name}"),
        format!("7015 5A28{PAN} 5F2008{name}"),
        format!("7008 5A08{PAN} 5F2008{name}"),
    ] {
        let real = log_of(&format!(
            "{{extends: contact-sda, records: [{{sfi: 1, data: {data}}}]}}"
        ));
        let yaml = imported(&trace_of(&real));
        assert_is_nobodys(&yaml);
        let is_malformed = |one: &Exchange| one.elements.error().is_some();
        assert!(
            trace_of(&log_of(&yaml)).exchanges().any(is_malformed),
            "{yaml}"
        );
    }
}

#[test]
fn the_records_that_were_not_read_get_what_a_payment_needs() {
    let real = log_of("extends: contact-dda");
    let until_first_record = join(real.lines().take(12), "\n");
    let again = trace_of(&log_of(&imported(&trace_of(&until_first_record))));
    let last = again.exchanges().last().unwrap();
    assert!(last.instruction == Instruction::GenerateAc && last.has_succeeded());
    assert!(
        again
            .lists()
            .any(|list| list.find(Tag::ICC_CERTIFICATE).is_some())
    );
}

#[test]
fn an_answer_that_lacks_what_the_terminal_needs_stays_so() {
    for (command, response) in [
        ("GET PROCESSING OPTIONS", "7706 940408010100 9000"),
        ("GENERATE AC", "7710 9F36020001 9F26080000000000000000 9000"),
    ] {
        let rule = format!("{{when: {{command: {command}}}, response: {response}}}");
        let real = log_of(&format!("{{extends: contact-sda, rules: [{rule}]}}"));
        let again = log_of(&imported(&trace_of(&real)));
        assert!(again.contains(&response.replace(' ', "").to_lowercase()));
    }
}

#[test]
fn a_refused_pin_stays_refused() {
    let log = log_of("extends: contact-sda") + ">> 0020008008249999FFFFFFFFFF\n<< 63C1";
    assert!(imported(&trace_of(&log)).contains("63C1"));
}

#[test]
fn a_proprietary_copy_of_the_name_or_the_track_is_replaced() {
    let track = format!("{PAN}D30122017531908642");
    let real = log_of(&format!(
        "extends: contact-sda
tags: {{5A: {PAN}, 57: {track}, DF04: {track}, 5F20: {{text: 'LASTNAME   '}}, DF03: {{text: LASTNAME}}}}"
    ));
    assert_is_nobodys(&imported(&trace_of(&real)));
}
