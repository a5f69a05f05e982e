//! Amounts and currencies, as people write them and as EMV codes them.

use std::{fmt, str::FromStr};

use crate::text::{excerpt, text_type};

/// An EMV amount has twelve decimal digits.
const DIGITS: usize = 12;

/// A decimal amount in a currency's major unit, such as `15.00`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Amount {
    whole: String,
    fraction: String,
}

text_type!(Amount, "A decimal amount, such as 15.00");

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum AmountError {
    #[error(
        "`{0}` is not an amount; write digits with an optional decimal point, such as 1500 or 15.00"
    )]
    Spelling(String),
    #[error("{0} has more decimals than the {places} of {1}", places = .1.exponent)]
    Decimals(Amount, Currency),
    #[error("{0} {1} does not fit in the {DIGITS} digits of an EMV amount")]
    TooLarge(Amount, Currency),
}

impl Amount {
    pub fn of_minor_units(units: u64, currency: Currency) -> Self {
        let places = usize::from(currency.exponent);
        let mut whole = format!("{units:00$}", places + 1);
        let fraction = whole.split_off(whole.len() - places);
        Self { whole, fraction }
    }

    /// Returns the value of tag 9F02.
    pub fn encode(&self, currency: Currency) -> Result<Vec<u8>, AmountError> {
        let places = usize::from(currency.exponent);
        // Trailing zeros are dropped, except from three decimals: `1.000` may have been meant as a
        // thousand.
        let fraction = if self.fraction.len() == 3 {
            &self.fraction
        } else {
            self.fraction.trim_end_matches('0')
        };
        if fraction.len() > places {
            return Err(AmountError::Decimals(self.clone(), currency));
        }
        let minor = format!("{}{fraction:0<places$}", self.whole.trim_start_matches('0'));
        if minor.len() > DIGITS {
            return Err(AmountError::TooLarge(self.clone(), currency));
        }
        Ok(hex::decode(format!("{minor:0>DIGITS$}")).expect("twelve decimal digits are hex"))
    }
}

impl FromStr for Amount {
    type Err = AmountError;

    fn from_str(text: &str) -> Result<Self, AmountError> {
        let text = text.trim();
        let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
        let digits = || whole.bytes().chain(fraction.bytes());
        if !(1..=2 * DIGITS).contains(&digits().count())
            || !digits().all(|byte| byte.is_ascii_digit())
        {
            return Err(AmountError::Spelling(excerpt(text, 40).into_owned()));
        }
        Ok(Self {
            whole: whole.to_owned(),
            fraction: fraction.to_owned(),
        })
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let point = if self.fraction.is_empty() { "" } else { "." };
        write!(f, "{}{point}{}", self.whole, self.fraction)
    }
}

/// An ISO 4217 currency.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Currency {
    iso: iso_currency::Currency,
    /// The number of decimal places, which is the value of tag 5F36.
    pub exponent: u8,
}

text_type!(
    Currency,
    "An ISO 4217 currency, by its letters (EUR) or its number (978)"
);

impl Currency {
    /// Returns the value of tag 5F2A.
    pub fn encode(self) -> Vec<u8> {
        hex::decode(format!("{:04}", self.iso.numeric())).expect("four decimal digits are hex")
    }
}

impl Default for Currency {
    fn default() -> Self {
        Self {
            iso: iso_currency::Currency::EUR,
            exponent: 2,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("unknown currency `{0}`; use an ISO 4217 code, such as EUR or 978")]
pub struct UnknownCurrency(String);

impl FromStr for Currency {
    type Err = UnknownCurrency;

    fn from_str(text: &str) -> Result<Self, UnknownCurrency> {
        let iso = match text.trim().parse() {
            Ok(number) => iso_currency::Currency::from_numeric(number),
            Err(_) => iso_currency::Currency::from_code(&text.trim().to_uppercase()),
        };
        let unknown = || UnknownCurrency(excerpt(text, 40).into_owned());
        let iso = iso.ok_or_else(unknown)?;
        let exponent = iso.exponent().and_then(|places| places.try_into().ok());
        Ok(Self {
            iso,
            exponent: exponent.ok_or_else(unknown)?,
        })
    }
}

impl fmt::Display for Currency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.iso.code())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::seeded;

    fn encode(amount: &str, currency: &str) -> Result<String, AmountError> {
        amount
            .parse::<Amount>()?
            .encode(currency.parse().unwrap())
            .map(hex::encode)
    }

    #[test]
    fn an_amount_follows_its_currency() {
        assert_eq!(encode("15", "EUR").unwrap(), "000000001500");
        assert_eq!(encode(" .5 ", "usd").unwrap(), "000000000050");
        assert_eq!(encode("1500.00", "JPY").unwrap(), "000000001500");
        assert_eq!(encode("1.234", "048").unwrap(), "000000001234");
        assert_eq!("gbp".parse::<Currency>().unwrap().encode(), [0x08, 0x26]);
    }

    #[test]
    fn an_ambiguous_or_impossible_amount_is_refused() {
        for amount in [
            "", ".", "15,00", "1,500.00", "-5", "1e3", "5.00 EUR", "1.2.3",
        ] {
            assert!(
                matches!(encode(amount, "EUR"), Err(AmountError::Spelling(_))),
                "{amount}"
            );
        }
        assert_eq!(
            encode("1.000", "EUR").unwrap_err().to_string(),
            "1.000 has more decimals than the 2 of EUR"
        );
        assert!(matches!(
            encode("0.5", "JPY"),
            Err(AmountError::Decimals(..))
        ));
        assert!(matches!(
            encode("10000000000", "EUR"),
            Err(AmountError::TooLarge(..))
        ));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_amount_keeps_its_cents(cents in 0..1_000_000_000_000_u64) {
            let written = format!("{}.{:02}", cents / 100, cents % 100);
            prop_assert_eq!(encode(&written, "EUR").unwrap(), format!("{cents:012}"));
        }
    }
}
