//! The card and the configuration that an exploration starts from.

use indexmap::{IndexMap, IndexSet};

use crate::{
    card::{self, ResolvedCard},
    emv::{Amount, Currency, Hex, Interface, List, Tag, tlv},
    model::{
        Card, Config, EmvCheck, EmvExceptions, EmvExpectation, Expectations, IssuerSettings,
        PoiConfig, TechnologyType, Test, TestPayment, TransactionType,
    },
};

/// In minor units.
pub const USUAL_AMOUNT: u64 = 1000;

pub struct StartingPoint {
    /// The test without any change.
    pub(super) test: Test,
    /// Its card with all that it inherits. Where the daemon withholds a secret, it has a shipped one.
    pub(super) card: ResolvedCard,
    /// The values that a terminal reads from that card.
    pub(super) values: IndexMap<Tag, Vec<u8>>,
    /// The AIDs, the types and the settings that the configuration has for the card's interface.
    pub(super) aids: IndexSet<Hex>,
    pub(super) types: Vec<TransactionType>,
    pub(super) settings: Vec<List>,
}

impl StartingPoint {
    /// Returns the test of which every other is a variation.
    pub fn unchanged_test(card: Card, poi_config: PoiConfig, skipped: Vec<EmvCheck>) -> Test {
        let emv = if skipped.is_empty() {
            EmvExpectation::Whole(true)
        } else {
            EmvExpectation::Except(EmvExceptions { except: skipped })
        };
        let payment = TestPayment {
            amount: Some(Amount::of_minor_units(USUAL_AMOUNT, Currency::default())),
            issuer: Some(IssuerSettings {
                optional: true,
                ..IssuerSettings::default()
            }),
            expectations: Expectations {
                emv: Some(emv),
                ..Expectations::default()
            },
            ..TestPayment::default()
        };
        Test {
            name: Some(UNCHANGED.to_owned()),
            poi_config: Some(poi_config),
            card: Some(card.into()),
            payments: vec![payment],
            ..Test::default()
        }
    }

    /// `served` and `config` are what the daemon has found for the names in the unchanged `test`.
    pub fn new(mut test: Test, mut served: Card, config: &Config) -> Result<Self, String> {
        // A test that has its card written out also runs where that card's file is not.
        if served.first_withheld().is_none() {
            test.card = Some(served.clone().into());
        }
        forget_withheld(&mut served);
        let card = card::complete(&served).ok_or("the card extends one that is not known here")?;
        let mut values = IndexMap::new();
        for exchange in card::read_whole(&card)?.exchanges() {
            for element in exchange.elements.walk() {
                if !element.tag.is_constructed() {
                    values.entry(element.tag).or_insert(element.value.to_vec());
                }
            }
        }
        let technology = match card.interface() {
            Interface::Contact => TechnologyType::Contact,
            Interface::Contactless => TechnologyType::Contactless,
        };
        let scopes = config.emv_scope.iter();
        let mut entries = Vec::from_iter(scopes.flat_map(|scope| scope.listed_applications()));
        entries.retain(|entry| entry.technology_type == technology);
        Ok(Self {
            aids: entries.iter().map(|entry| entry.aid.clone()).collect(),
            types: entries.iter().map(|entry| entry.transaction_type).collect(),
            settings: entries.iter().map(|entry| tlv::read(&entry.tlv)).collect(),
            test,
            card,
            values,
        })
    }

    pub(super) fn is_contact(&self) -> bool {
        self.card.interface() == Interface::Contact
    }

    /// Returns each value that the configuration has for a tag.
    pub(super) fn settings_of(&self, tag: Tag) -> impl Iterator<Item = &[u8]> {
        let found = self.settings.iter().filter_map(move |list| list.find(tag));
        found.map(|element| &*element.value)
    }
}

pub const UNCHANGED: &str = "the unchanged card";

fn forget_withheld(card: &mut Card) {
    card.withheld.clear();
    for part in card.parts_mut() {
        forget_withheld(part);
    }
}
