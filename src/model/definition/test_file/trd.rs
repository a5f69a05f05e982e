//! The values of a payment's transaction data, which may stand for the date or the time.

use std::{fmt, str::FromStr};

use jiff::civil::DateTime;

use crate::{
    emv::{Hex, Tag},
    text::text_type,
};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TrdValue(TrdForm);

#[derive(Debug, Clone, PartialEq, Eq)]
enum TrdForm {
    Bytes(Hex),
    /// Three pairs, at least one of them a placeholder.
    Clock([ClockPair; 3]),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum ClockPair {
    Digits(u8),
    Year,
    MonthOrMinute,
    Day,
    Hour,
    Second,
}

const PLACEHOLDERS: [(&str, ClockPair); 5] = [
    ("YY", ClockPair::Year),
    ("MM", ClockPair::MonthOrMinute),
    ("DD", ClockPair::Day),
    ("HH", ClockPair::Hour),
    ("SS", ClockPair::Second),
];

text_type!(
    TrdValue,
    "Hex; or six characters in which YY, MM and DD, or HH, MM and SS, stand for now"
);

impl TrdValue {
    /// Returns the length in bytes.
    pub fn length(&self) -> usize {
        match &self.0 {
            TrdForm::Bytes(bytes) => bytes.len(),
            TrdForm::Clock(pairs) => pairs.len(),
        }
    }

    /// The bytes to send under `tag` at this local time.
    pub fn bytes(&self, tag: Tag, now: DateTime) -> Vec<u8> {
        let pairs = match &self.0 {
            TrdForm::Bytes(bytes) => return bytes.to_vec(),
            TrdForm::Clock(pairs) => pairs,
        };
        let is_time = tag == Tag::TIME || pairs.iter().any(|pair| pair.is_time());
        // `DD` is also valid hex. If it is the only placeholder, it means the day only under a date
        // tag.
        let is_hex = !tag.is_date()
            && pairs
                .iter()
                .all(|pair| matches!(pair, ClockPair::Digits(_) | ClockPair::Day));
        let decimal = |number: i16| (number / 10 * 16 + number % 10) as u8;
        let byte = |pair| match pair {
            ClockPair::Digits(byte) => byte,
            ClockPair::Day if is_hex => 0xDD,
            ClockPair::Year => decimal(now.year() % 100),
            ClockPair::MonthOrMinute if is_time => decimal(now.minute().into()),
            ClockPair::MonthOrMinute => decimal(now.month().into()),
            ClockPair::Day => decimal(now.day().into()),
            ClockPair::Hour => decimal(now.hour().into()),
            ClockPair::Second => decimal(now.second().into()),
        };
        pairs.map(byte).to_vec()
    }
}

impl ClockPair {
    fn parse(pair: &[u8]) -> Option<Self> {
        match *pair {
            [high @ b'0'..=b'9', low @ b'0'..=b'9'] => {
                Some(Self::Digits((high - b'0') << 4 | (low - b'0')))
            }
            _ => PLACEHOLDERS
                .iter()
                .find(|(name, _)| name.as_bytes().eq_ignore_ascii_case(pair))
                .map(|(_, pair)| *pair),
        }
    }

    fn is_placeholder(self) -> bool {
        !matches!(self, Self::Digits(_))
    }

    fn is_time(self) -> bool {
        matches!(self, Self::Hour | Self::Second)
    }

    fn is_date(self) -> bool {
        matches!(self, Self::Year | Self::Day)
    }
}

impl FromStr for TrdValue {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let compact: String = text.split_whitespace().collect();
        let pairs: Option<Vec<_>> = compact.as_bytes().chunks(2).map(ClockPair::parse).collect();
        if let Some(pairs) = pairs
            && let Ok(pairs) = <[ClockPair; 3]>::try_from(pairs)
            && pairs.iter().any(|pair| pair.is_placeholder())
        {
            let has_time = pairs.iter().any(|pair| pair.is_time());
            let has_date = pairs.iter().any(|pair| pair.is_date());
            if has_time && has_date {
                return Err(format!("`{compact}` mixes a date with a time"));
            }
            return Ok(Self(TrdForm::Clock(pairs)));
        }
        match text.parse() {
            Ok(bytes) => Ok(Self(TrdForm::Bytes(bytes))),
            Err(error) => Err(format!("{error}; a value is hex, YYMMDD or HHMMSS")),
        }
    }
}

impl fmt::Display for TrdValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            TrdForm::Bytes(bytes) => bytes.fmt(f),
            TrdForm::Clock([first, second, third]) => write!(f, "{first}{second}{third}"),
        }
    }
}

impl fmt::Display for ClockPair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Self::Digits(byte) = self {
            return write!(f, "{byte:02X}");
        }
        let named = PLACEHOLDERS.iter().find(|(_, pair)| pair == self);
        f.write_str(named.map_or("", |(name, _)| name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sent(tag: &str, written: &str) -> String {
        let value: TrdValue = written.parse().unwrap();
        assert_eq!(value.to_string().parse().as_ref(), Ok(&value));
        hex::encode_upper(value.bytes(
            tag.parse().unwrap(),
            jiff::civil::datetime(2031, 7, 19, 23, 45, 8, 0),
        ))
    }

    #[test]
    fn only_placeholders_become_the_date_or_the_time() {
        assert_eq!(sent("9A", "YYMMDD"), "310719");
        assert_eq!(sent("9A", "yy 12 31"), "311231");
        assert_eq!(sent("9A", "25MM01"), "250701");
        assert_eq!(sent("9F21", "12MM00"), "124500");
        assert_eq!(sent("DF01", "HHMMSS"), "234508");
        assert_eq!(sent("9F01", ""), "");
    }

    #[test]
    fn dd_alone_is_a_day_only_in_a_date() {
        assert_eq!(sent("9A", "2512DD"), "251219");
        assert_eq!(sent("9F33", "2512DD"), "2512DD");
        assert_eq!(sent("9A", "AABBDD"), "AABBDD");
    }

    #[test]
    fn a_malformed_placeholder_is_refused() {
        for written in ["YYMMSS", "YYYYMMDD", "YMMDD0", "MM"] {
            assert!(written.parse::<TrdValue>().is_err(), "{written}");
        }
    }
}
