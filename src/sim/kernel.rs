//! The simulator's few rules. This is not an EMV kernel: it selects an application and compares limits.

use serde::Deserialize;

use crate::{
    emv::{Hex, Tag, Tlv, tlv},
    model::TechnologyType,
};

/// What the rules need of an entry in the terminal's configuration.
#[derive(Deserialize)]
pub struct Application {
    aid: Hex,
    asf: bool,
    technology_type: TechnologyType,
    transaction_type: Hex,
    tlv: Hex,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    NoApplication,
    OverLimit,
    Approved {
        pin: bool,
    },
    Online {
        pin: bool,
    },
    /// No rule leads here: it is the issuer's word, or a simulated fault.
    Declined,
}

/// The three lists of tags that a decision rests on.
pub struct Transaction<'a> {
    pub terminal: Vec<Tlv<'a>>,
    pub card: Vec<Tlv<'a>>,
    /// The settings of the selected application, if one matches the card.
    pub application: Option<Vec<Tlv<'a>>>,
}

impl<'a> Transaction<'a> {
    pub fn read(trd: &'a [u8], card: &'a [u8], applications: &'a [Application]) -> Result<Self, String> {
        let parse =
            |what, bytes| tlv::parse(bytes).map_err(|cause| format!("{what} is not BER-TLV: {cause}"));
        let (terminal, card) = (parse("the transaction data", trd)?, parse("the card", card)?);
        let kind = tlv::find(&terminal, Tag::TRANSACTION_TYPE).map_or(&[0][..], |kind| kind.value);
        let selected = tlv::find(&card, Tag::AID).and_then(|aid| select(applications, aid.value, kind));
        let application =
            selected.map(|selected| parse("the application's `tlv`", &selected.tlv)).transpose()?;
        Ok(Self { terminal, card, application })
    }

    pub fn decide(&self) -> Result<Decision, String> {
        let Some(application) = &self.application else { return Ok(Decision::NoApplication) };
        let amount = number(&self.terminal, Tag::AMOUNT)?.unwrap_or(0);
        let is_above =
            |limit| number(application, limit).map(|limit| limit.is_some_and(|limit| amount > limit));
        let pin = is_above(Tag::CVM_LIMIT)?;
        Ok(if is_above(Tag::CONTACTLESS_LIMIT)? {
            Decision::OverLimit
        } else if is_above(Tag::FLOOR_LIMIT)? {
            Decision::Online { pin }
        } else {
            Decision::Approved { pin }
        })
    }
}

/// Of the applications that match the AID, the first that fits best.
fn select<'a>(applications: &'a [Application], aid: &[u8], kind: &[u8]) -> Option<&'a Application> {
    let matches = |entry: &&Application| *entry.aid == *aid || entry.asf && aid.starts_with(&entry.aid);
    applications.iter().filter(matches).rev().max_by_key(|entry| {
        (
            entry.technology_type == TechnologyType::Contactless,
            *entry.transaction_type == *kind,
            entry.aid.len(),
        )
    })
}

/// A value in decimal digits. An empty one is absent.
fn number(list: &[Tlv<'_>], tag: Tag) -> Result<Option<u64>, String> {
    let digits =
        tlv::find(list, tag).map(|found| hex::encode_upper(found.value)).filter(|digits| !digits.is_empty());
    digits
        .map(|digits| digits.parse().map_err(|_| format!("{tag} is {digits}, which is not a decimal number")))
        .transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: &str = "DF812306000000010000 DF812406000000030000 DF812606000000001000";

    fn application(aid: &str, asf: bool, kind: &str, tlv: &str) -> Application {
        let [aid, transaction_type, tlv] = [aid, kind, tlv].map(|text| text.parse().unwrap());
        Application { aid, asf, technology_type: TechnologyType::Contactless, transaction_type, tlv }
    }

    fn decide(cents: u64, kind: &str, applications: &[Application]) -> Decision {
        let trd: Hex = format!("9F0206{cents:012} 9C01{kind}").parse().unwrap();
        let card: Hex = "4F07A0000000041010".parse().unwrap();
        Transaction::read(&trd, &card, applications).unwrap().decide().unwrap()
    }

    #[test]
    fn an_amount_at_a_limit_is_not_above_it() {
        let shop = [application("A0000000041010", false, "00", LIMITS)];
        for (cents, decision) in [
            (1000, Decision::Approved { pin: false }),
            (1001, Decision::Approved { pin: true }),
            (10000, Decision::Approved { pin: true }),
            (10001, Decision::Online { pin: true }),
            (30000, Decision::Online { pin: true }),
            (30001, Decision::OverLimit),
        ] {
            assert_eq!(decide(cents, "00", &shop), decision, "{cents}");
        }
    }

    #[test]
    fn a_prefix_matches_only_where_asf_allows_and_an_absent_limit_is_none() {
        assert_eq!(
            decide(99999, "00", &[application("A000000004", true, "00", "")]),
            Decision::Approved { pin: false }
        );
        assert_eq!(decide(1, "00", &[application("A000000004", false, "00", "")]), Decision::NoApplication);
    }

    #[test]
    fn the_entry_for_the_transaction_type_is_preferred() {
        let shop = [application("A000000004", true, "00", LIMITS), application("A000000004", true, "20", "")];
        assert_eq!(decide(40000, "00", &shop), Decision::OverLimit);
        assert_eq!(decide(40000, "20", &shop), Decision::Approved { pin: false });
    }
}
