use std::sync::Arc;

use super::{coverage::Parent, *};
use crate::{
    card,
    document::{Document, Format},
    emv::apdu::Instruction::*,
    model::{Card, Config, PoiConfig},
};

const CONFIG: &str =
    include_str!("../../examples/card-suites/emv-contact/configs/emv-contact.yaml");

/// Returns variations of a card that has gone online.
fn drawn(name: &str, seed: u64) -> Vec<Test> {
    let scope = Document::parse(CONFIG, Format::Yaml).unwrap().read();
    let config = Config {
        emv_scope: Some(Arc::new(scope.unwrap())),
        ..Config::default()
    };
    let card = Card::named(&card::pinned_name(name).unwrap());
    let test = StartingPoint::unchanged_test(card.clone(), PoiConfig::default(), Vec::new());
    let start = StartingPoint::new(test, card, &config).unwrap();
    let parent = Parent {
        variation: Variation::default(),
        commands: vec![Select, GetProcessingOptions, ReadRecord, Verify, GenerateAc],
        tvr: Vec::new(),
        went_online: true,
        has_cryptogram: true,
    };
    let mut random = Rng::with_seed(seed);
    let draw = |_| draw::vary(&parent, &start, &mut random).test(&start);
    (0..300).map(draw).collect()
}

#[test]
fn a_seed_decides_the_variations() {
    assert_eq!(drawn("contact-cda", 1), drawn("contact-cda", 1));
    assert_ne!(drawn("contact-cda", 1), drawn("contact-cda", 2));
}

#[test]
fn every_variation_reads_back_from_its_file_and_has_no_card_data_in_its_name() {
    for name in card::shipped_names() {
        for test in drawn(name, 3) {
            let yaml = crate::document::to_yaml(&[], &test, &|_, _, _| None);
            let read: Test = Document::parse(&yaml, Format::Yaml)
                .unwrap()
                .read()
                .unwrap();
            assert_eq!(read, test, "{yaml}");
            assert!(!test.name.unwrap().contains("54133300"));
        }
    }
}
