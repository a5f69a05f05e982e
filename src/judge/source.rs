//! Where a check looks for its value, and what it means when that is not there.

use super::Observed;
use crate::{
    emv::{
        Hex, Log, Tag, Tlv,
        outcome::{Field, Structure},
        tlv,
    },
    model::{Group, Reason, ReasonCode},
};

/// Why there is no value to compare.
#[derive(Debug, Clone)]
pub enum Gap {
    /// The terminal should have given one, so the check fails.
    NotReported(String),
    /// Nothing can be said against the terminal, so the check is not made.
    Unknowable(Reason),
}

/// A part or a log, as bytes.
pub struct Bytes {
    name: &'static str,
    is_log: bool,
    bytes: Result<Hex, Gap>,
}

impl Bytes {
    pub fn of_part(name: &'static str, text: Option<&str>, observed: &Observed) -> Self {
        Self::new(name, false, text, observed)
    }

    pub fn of_log(log: Log, observed: &Observed) -> Self {
        Self::new(log.name(), true, observed.report.logs.get(&log).map(String::as_str), observed)
    }

    fn new(name: &'static str, is_log: bool, text: Option<&str>, observed: &Observed) -> Self {
        // Padding alone is no report, and must not prove that a tag is absent.
        let text = text.filter(|text| text.chars().any(|c| c != '0' && !c.is_whitespace()));
        let bytes = match (&observed.fault, text, &observed.refusal) {
            (Some(fault), ..) => Err(Gap::Unknowable(fault.clone())),
            (None, None, Some(refusal)) if !is_log => Err(Gap::Unknowable(
                ReasonCode::ProtocolError.because(format!("there is no {name}; {refusal}")),
            )),
            (None, None, _) => Err(gap(name, is_log, "was not reported")),
            (None, Some(text), _) => {
                text.parse().map_err(|error| gap(name, is_log, &format!("is not hex: {error}")))
            }
        };
        Self { name, is_log, bytes }
    }

    pub fn parse(&self) -> Result<Vec<Tlv<'_>>, Gap> {
        let bytes = self.bytes.as_ref().map_err(Gap::clone)?;
        tlv::parse(bytes).map_err(|error| gap(self.name, self.is_log, &format!("is broken TLV {error}")))
    }
}

/// A terminal owes us its parts, but not its logs.
fn gap(name: &str, is_log: bool, trouble: &str) -> Gap {
    if is_log {
        Gap::Unknowable(ReasonCode::MissingLog.because(format!("the {name} log {trouble}")))
    } else {
        Gap::NotReported(format!("the {name} {trouble}"))
    }
}

/// A part or a signal, and the log in which to look for transaction data that it lacks.
pub struct Source<'a> {
    list: Result<&'a [Tlv<'a>], Gap>,
    log: Result<&'a [Tlv<'a>], Gap>,
}

impl<'a> Source<'a> {
    pub fn alone(list: Result<&'a [Tlv<'a>], Gap>) -> Self {
        Self { list, log: Ok(&[]) }
    }

    pub fn with_log(part: &'a Result<Vec<Tlv<'a>>, Gap>, log: &'a Result<Vec<Tlv<'a>>, Gap>) -> Self {
        Self { list: part.as_deref().map_err(Gap::clone), log: log.as_deref().map_err(Gap::clone) }
    }

    pub fn field(&self, structure: Structure, field: &Field) -> Result<String, Gap> {
        let value = structure
            .find(self.list()?)
            .ok_or_else(|| Gap::NotReported(format!("there is no {structure}")))?;
        field.read(value).ok_or_else(|| Gap::NotReported(format!("the {structure} ends before this field")))
    }

    fn list(&self) -> Result<&'a [Tlv<'a>], Gap> {
        self.list.clone()
    }

    /// A tag's value, or `None` if the tag is known not to be there.
    pub fn find(&self, group: Group, tag: Tag) -> Result<Option<&'a [u8]>, Gap> {
        let list = self.list()?;
        let within = |container| {
            let mut copies = tlv::walk(list).filter(|element| element.tag == container);
            copies.find_map(|copy| tlv::find(&copy.children, tag))
        };
        let found = match group {
            Group::DataRecord => within(Tag::DATA_RECORD),
            Group::DiscretionaryData => within(Tag::DISCRETIONARY_DATA),
            Group::TransactionData => match tlv::find(list, tag) {
                None => tlv::find(self.log.clone()?, tag),
                found => found,
            },
        };
        Ok(found.map(|element| element.value))
    }
}
