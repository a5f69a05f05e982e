//! The transaction data that a terminal gets for a payment.

use indexmap::IndexMap;
use jiff::civil::DateTime;

use crate::{
    emv::{Hex, Tag, tlv},
    model::TestPayment,
};

/// Returns the tags that the amount stands for at this local time, the payment's own, and its
/// randoms.
pub fn transaction_data(payment: &TestPayment, randoms_tag: Option<Tag>, now: DateTime) -> Hex {
    let mut tags = IndexMap::new();
    if let Some(amount) = &payment.amount {
        let currency = payment.currency.unwrap_or_default();
        let amount = amount
            .encode(currency)
            .expect("a test's amounts are checked when it is read");
        let digits = |format| {
            hex::decode(now.strftime(format).to_string()).expect("pairs of decimal digits are hex")
        };
        tags.extend([
            (Tag::AMOUNT, amount),
            (Tag::CURRENCY, currency.encode()),
            (Tag::CURRENCY_EXPONENT, vec![currency.exponent]),
            (Tag::DATE, digits("%y%m%d")),
            (Tag::TIME, digits("%H%M%S")),
            (Tag::TRANSACTION_TYPE, vec![0]),
        ]);
        tags.retain(|tag, _| !payment.trd.contains_key(tag));
    }
    for (&tag, value) in &payment.trd {
        tags.insert(tag, value.bytes(tag, now));
    }
    let mut bytes = tlv::encode(tags);
    if let Some(tag) = randoms_tag
        && !payment.randoms.is_empty()
    {
        let randoms = payment
            .randoms
            .iter()
            .flat_map(|random| random.iter().copied());
        bytes.extend(tlv::encode([(tag, Vec::from_iter(randoms))]));
    }
    Hex(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trd(json: &str) -> String {
        let now = jiff::civil::datetime(2031, 7, 9, 8, 5, 3, 0);
        transaction_data(
            &serde_json::from_str(json).unwrap(),
            "DF7F".parse().ok(),
            now,
        )
        .to_string()
    }

    #[test]
    fn an_amount_stands_for_six_tags() {
        assert_eq!(
            trd(r#"{"amount": "15.00"}"#),
            "9F02060000000015005F2A0209785F3601029A033107099F21030805039C0100"
        );
    }

    #[test]
    fn the_tests_own_tags_replace_those_of_the_amount() {
        assert_eq!(
            trd(r#"{"amount": "7", "currency": "JPY", "trd": {"9C": "20", "9A": "YY1231"}}"#),
            "9F02060000000000075F2A0203925F3601009F21030805039C01209A03311231"
        );
    }

    #[test]
    fn trd_alone_is_sent_as_written_with_the_randoms_after_it() {
        assert_eq!(
            trd(r#"{"trd": {"9F03": "", "9C": "00"}, "randoms": ["0102", "03"]}"#),
            "9F03009C0100DF7F03010203"
        );
    }
}
