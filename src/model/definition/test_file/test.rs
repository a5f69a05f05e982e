//! A test, as its author writes it.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use super::trd::TrdValue;
use crate::{
    emv::{Amount, Currency, Hex, Tag},
    model::{
        Card, Cardholder, Expectations, Interval, IssuerSettings, PoiConfig, Scope, TestCard,
        TestIdentity,
    },
};

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Test {
    /// History, comparisons and waivers go by this, so that the test can be renamed.
    pub id: Option<String>,
    pub name: Option<String>,
    /// Words to select the test by.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tags: Vec<String>,
    /// The clauses of your own plan that the test covers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<String>,
    pub description: Option<String>,
    pub version: Option<String>,
    pub date: Option<String>,
    pub environment: Option<Environment>,
    pub poi_config: Option<PoiConfig>,
    /// Replaces `timeouts.payment` for this test.
    pub timeout: Option<Interval>,
    /// One card for each payment, or one for all. The daemon passes them on unread.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub vcard: Vec<String>,
    /// The software card of each payment that names none.
    pub card: Option<TestCard>,
    /// Capabilities that the terminal must have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ics: Vec<String>,
    /// Capabilities that the terminal must lack.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ics_not: Vec<String>,
    pub payments: Vec<TestPayment>,
}

impl Test {
    pub fn identity(&self) -> TestIdentity {
        TestIdentity {
            id: self.id.clone(),
            tags: self.tags.clone(),
            requirements: self.requirements.clone(),
        }
    }

    /// Returns the software card for the payment at this index.
    pub fn card(&self, payment: usize) -> Option<&Card> {
        let own = self.payments.get(payment)?.card.as_ref();
        let card = own.or(self.card.as_ref())?;
        Some(&card.0)
    }

    pub fn withhold_secrets(&mut self) {
        let of_payments = self
            .payments
            .iter_mut()
            .flat_map(|payment| &mut payment.card);
        for card in self.card.iter_mut().chain(of_payments) {
            card.0.withhold_secrets();
        }
        for cardholder in self
            .payments
            .iter_mut()
            .flat_map(|payment| &mut payment.cardholder)
        {
            cardholder.withhold_secrets();
        }
    }

    pub fn lacks_secrets(&self) -> bool {
        let of_payments = self.payments.iter().flat_map(|payment| &payment.card);
        let mut cards = self.card.iter().chain(of_payments);
        let mut cardholders = self.payments.iter().flat_map(|payment| &payment.cardholder);
        cards.any(|card| card.0.first_withheld().is_some()) || cardholders.any(|one| one.withheld)
    }

    /// Returns the opaque card for the payment at this index.
    pub fn vcard(&self, payment: usize) -> Option<&str> {
        self.vcard
            .get(payment)
            .or(self.vcard.first())
            .map(String::as_str)
            .filter(|card| !card.is_empty())
    }
}

#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct TestPayment {
    pub amount: Option<Amount>,
    pub currency: Option<Currency>,
    /// Tags and values, sent in this order. They win over those that `amount` stands for.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    #[schema(value_type = BTreeMap<String, TrdValue>)]
    pub trd: IndexMap<Tag, TrdValue>,
    /// The software card, if it is not the test's.
    pub card: Option<TestCard>,
    /// What a person at the terminal must do.
    pub prompt: Option<String>,
    /// Without it, the cardholder enters 1234 and chooses the first application.
    pub cardholder: Option<Cardholder>,
    /// The issuer's answer, for the POI to finish an online payment with.
    pub authorization_response: Option<Hex>,
    /// Has swittest answer as the software card's issuer.
    pub issuer: Option<IssuerSettings>,
    /// Values for the kernel to use as its random numbers.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub randoms: Vec<Hex>,
    #[serde(default)]
    pub expectations: Expectations,
}

impl TestPayment {
    /// Whether the transaction data has this tag.
    pub fn sends(&self, tag: Tag) -> bool {
        let of_amount = [
            Tag::AMOUNT,
            Tag::CURRENCY,
            Tag::CURRENCY_EXPONENT,
            Tag::DATE,
            Tag::TIME,
            Tag::TRANSACTION_TYPE,
        ];
        self.trd.contains_key(&tag) || (self.amount.is_some() && of_amount.contains(&tag))
    }

    /// A payment that only expects something of the issuer has one that approves.
    pub fn issuer(&self) -> Option<IssuerSettings> {
        if self.issuer.is_none() && self.expectations.issuer.is_some() {
            return Some(IssuerSettings::default());
        }
        self.issuer.clone()
    }
}

#[skip_serializing_none]
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Environment {
    pub tool: Option<String>,
    pub r#type: Option<String>,
    pub scheme: Option<String>,
    pub test_suite_version: Option<String>,
}

impl Environment {
    /// Returns the keys that have a value.
    pub fn entries(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let Self {
            tool,
            r#type,
            scheme,
            test_suite_version,
        } = self;
        let all = [
            ("tool", tool),
            ("type", r#type),
            ("scheme", scheme),
            ("test suite version", test_suite_version),
        ];
        all.into_iter()
            .filter_map(|(key, value)| Some((key, value.as_deref()?)))
    }
}

/// Several tests in one file, with the scopes that they name.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Bundle {
    pub tests: Vec<Test>,
    /// Looked at before the scopes on disk.
    #[serde(default)]
    pub configs: IndexMap<String, Scope>,
}

/// Tests that expect what a terminal did in one run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Recording {
    pub bundle: Bundle,
    /// Each test that could not be recorded, and why.
    pub left_out: Vec<String>,
    /// Each expectation that failed in the run, and that the recording therefore no longer has.
    #[serde(default)]
    pub overturned: Vec<String>,
}
