//! A few changes to the starting point, and the test that they make.

use std::rc::Rc;

use super::start::{StartingPoint, UNCHANGED};
use crate::{
    card,
    document::KeyPath,
    emv::Tag,
    model::{Card, IssuerSettings, PoiConfig, Test, TestPayment},
    suite::rules,
    text::join,
};

/// One thing that a test could write.
#[derive(Clone)]
pub struct TestChange {
    /// They become part of the test's name, so they never show card data.
    words: Rc<str>,
    edit: Rc<dyn Fn(&mut TestDraft<'_>)>,
}

impl TestChange {
    pub fn new(words: impl Into<String>, edit: impl Fn(&mut TestDraft<'_>) + 'static) -> Self {
        Self {
            words: words.into().into(),
            edit: Rc::new(edit),
        }
    }
}

/// The parts of a test that changes edit.
pub struct TestDraft<'a> {
    pub start: &'a StartingPoint,
    /// It has only what differs from the starting point's card.
    pub card: Card,
    pub payment: TestPayment,
    pub poi_config: PoiConfig,
    pub payments: usize,
}

impl TestDraft<'_> {
    /// Returns the card's value so far, which is empty if it has none.
    pub fn value(&self, tag: Tag) -> Vec<u8> {
        let unchanged = self.start.values.get(&tag).map(Vec::as_slice);
        self.card
            .tag(tag)
            .or(unchanged)
            .unwrap_or_default()
            .to_vec()
    }

    pub fn issuer(&mut self) -> &mut IssuerSettings {
        self.payment.issuer.get_or_insert_default()
    }
}

#[derive(Clone, Default)]
pub struct Variation {
    pub changes: Vec<TestChange>,
}

impl Variation {
    pub fn test(&self, start: &StartingPoint) -> Test {
        let draft = self.draft(start);
        let base = start.test.card(0).expect("the unchanged test has a card");
        let name = match &self.changes[..] {
            [] => UNCHANGED.to_owned(),
            changes => join(changes.iter().map(|change| &change.words), "; "),
        };
        Test {
            name: Some(name),
            poi_config: Some(draft.poi_config),
            card: Some(draft.card.inheriting(base).into()),
            payments: vec![draft.payment; draft.payments],
            ..Test::default()
        }
    }

    /// Whether a test can say this, and a software card can be like it.
    pub fn is_possible(&self, start: &StartingPoint) -> bool {
        let own = self.draft(start).card;
        let mut violations = rules::test(&self.test(start), KeyPath::ROOT);
        violations.extend(card::check_own_keys(&own, KeyPath::ROOT));
        if !violations.is_empty() {
            return false;
        }
        let whole = card::complete(&own.inheriting(start.card.written_out()));
        whole.is_some_and(|whole| card::check_whole(&whole, KeyPath::ROOT).is_ok())
    }

    pub fn has(&self, change: &TestChange) -> bool {
        self.changes.iter().any(|own| own.words == change.words)
    }

    /// Returns each possible variation that has one change less.
    pub fn smaller_ones(&self, start: &StartingPoint) -> Vec<Self> {
        let without = |index| {
            let mut smaller = self.clone();
            smaller.changes.remove(index);
            smaller
        };
        let all = (0..self.changes.len()).map(without);
        all.filter(|smaller| smaller.is_possible(start)).collect()
    }

    fn draft<'a>(&self, start: &'a StartingPoint) -> TestDraft<'a> {
        let mut draft = TestDraft {
            start,
            card: Card::default(),
            payment: start.test.payments[0].clone(),
            poi_config: start.test.poi_config.clone().unwrap_or_default(),
            payments: 1,
        };
        for change in &self.changes {
            (change.edit)(&mut draft);
        }
        draft
    }
}
