//! Timestamps and durations, with their text forms.

use std::{fmt, str::FromStr, time::Duration};

use jiff::{SignedDuration, civil::DateTime, tz::TimeZone};

use crate::text::{excerpt, text_type};

/// A point in time. Its text always has six decimals, so that sorting the text sorts by time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub jiff::Timestamp);

text_type!(Timestamp, "A time in RFC 3339, in UTC");

impl Timestamp {
    pub fn now() -> Self {
        Self(jiff::Timestamp::now())
    }

    /// The time in this machine's time zone.
    pub fn local(self) -> DateTime {
        TimeZone::system().to_datetime(self.0)
    }
}

impl FromStr for Timestamp {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, jiff::Error> {
        text.parse().map(Self)
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.6}", self.0)
    }
}

/// A length of time with its unit, of at most a day.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Interval(pub Duration);

text_type!(
    Interval,
    "A length of time of at most 24h, such as 500ms, 30s or 2m"
);

impl Interval {
    const MAX: Duration = Duration::from_hours(24);

    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error(
    "`{0}` is not a length of time from 0s to 24h; write it with a unit, such as 500ms, 30s or 2m"
)]
pub struct BadInterval(String);

impl FromStr for Interval {
    type Err = BadInterval;

    fn from_str(text: &str) -> Result<Self, BadInterval> {
        let signed = text.trim().to_lowercase().parse::<SignedDuration>().ok();
        let length = signed.and_then(|signed| Duration::try_from(signed).ok());
        length
            .filter(|length| *length <= Self::MAX)
            .map(Self)
            .ok_or_else(|| BadInterval(excerpt(text, 40).into_owned()))
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:#}",
            SignedDuration::try_from(self.0).unwrap_or(SignedDuration::MAX)
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_reads_back_what_it_wrote() {
        for (written, millis) in [
            ("500ms", 500),
            (" 90 S ", 90_000),
            ("1.5s", 1500),
            ("0ms", 0),
            ("PT5S", 5000),
        ] {
            let interval: Interval = written.parse().unwrap();
            assert_eq!(interval.0.as_millis(), millis);
            assert_eq!(interval.to_string().parse(), Ok(interval));
        }
    }

    #[test]
    fn an_interval_needs_a_unit() {
        for written in ["30", "soon", ""] {
            assert!(written.parse::<Interval>().is_err(), "{written}");
        }
    }

    #[test]
    fn an_interval_is_from_zero_to_a_day() {
        for written in ["-1s", "25h"] {
            assert!(written.parse::<Interval>().is_err(), "{written}");
        }
    }
}
