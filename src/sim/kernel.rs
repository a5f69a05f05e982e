//! The simulator's decision rules. This is not an EMV kernel: it only selects an application and
//! compares limits.

use serde::Deserialize;

use crate::{
    emv::{Hex, List, Tag, Tlv, tlv},
    model::TechnologyType,
};

/// The tags that hold each limit, in order of preference. Kernels 2 and 4 use the first tag in each
/// list. Switstack's configuration uses the others for kernels 3 and 6 and for RuPay's kernel.
const CONTACTLESS_LIMIT: &[Tag] = &[Tag::new(0xDF8124), Tag::new(0xDFA020), Tag::new(0xDF4C)];
const FLOOR_LIMIT: &[Tag] = &[Tag::new(0xDF8123), Tag::new(0x9F820D), TERMINAL_FLOOR_LIMIT];
const CVM_LIMIT: &[Tag] = &[Tag::new(0xDF8126), Tag::new(0x9F820E), Tag::new(0xDF4D)];
/// Unlike the other limits, which are BCD, this tag holds a binary number.
const TERMINAL_FLOOR_LIMIT: Tag = Tag::new(0x9F1B);

/// The fields that the rules use from an application in the terminal's configuration.
#[derive(Deserialize)]
pub struct ConfiguredApplication {
    aid: Hex,
    /// The application selection flag, which allows `aid` to match as a prefix of the card's AID.
    asf: bool,
    technology_type: TechnologyType,
    transaction_type: Hex,
    tlv: Hex,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KernelDecision {
    NoApplication,
    OverLimit,
    Approved(Cvm),
    Online(Cvm),
    /// The rules never decline. This comes from the issuer's response or from a simulated fault.
    Declined,
}

/// The cardholder verification method, with its code in the outcome parameter set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Cvm {
    None = 0x00,
    OnlinePin = 0x20,
}

/// The three lists of tags that a decision is based on.
pub struct TransactionTags {
    pub terminal: List,
    pub card: List,
    /// The settings of the selected application, if one matches the card.
    pub application: Option<List>,
}

impl TransactionTags {
    pub fn read(
        trd: &[u8],
        card: &[u8],
        applications: &[ConfiguredApplication],
    ) -> Result<Self, String> {
        let parse = |what, bytes| {
            tlv::parse(bytes).map_err(|cause| format!("{what} is not BER-TLV: {cause}"))
        };
        let terminal = parse("the transaction data", trd)?;
        let card = parse("the card", card)?;
        let kind = terminal
            .find(Tag::TRANSACTION_TYPE)
            .map_or(&[0][..], |kind| &kind.value);
        let selected = card
            .find(Tag::AID)
            .and_then(|aid| select(applications, &aid.value, kind));
        let application = selected
            .map(|selected| parse("the application's `tlv`", &selected.tlv))
            .transpose()?;
        Ok(Self {
            terminal,
            card,
            application,
        })
    }

    pub fn decide(&self) -> Result<KernelDecision, String> {
        let Some(application) = &self.application else {
            return Ok(KernelDecision::NoApplication);
        };
        let amount = number(&self.terminal, &[Tag::AMOUNT])?.unwrap_or(0);
        let is_above = |limit| {
            number(application, limit).map(|limit| limit.is_some_and(|limit| amount > limit))
        };
        let cvm = if is_above(CVM_LIMIT)? {
            Cvm::OnlinePin
        } else {
            Cvm::None
        };
        Ok(if is_above(CONTACTLESS_LIMIT)? {
            KernelDecision::OverLimit
        } else if is_above(FLOOR_LIMIT)? {
            KernelDecision::Online(cvm)
        } else {
            KernelDecision::Approved(cvm)
        })
    }
}

/// Selects among the applications that match the AID. It prefers a contactless one, then one for
/// this transaction type, then the longest AID, and then the first in the list.
fn select<'a>(
    applications: &'a [ConfiguredApplication],
    aid: &[u8],
    kind: &[u8],
) -> Option<&'a ConfiguredApplication> {
    let matches = |entry: &&ConfiguredApplication| {
        *entry.aid == *aid || entry.asf && aid.starts_with(&entry.aid)
    };
    applications
        .iter()
        .filter(matches)
        .rev()
        .max_by_key(|entry| {
            (
                entry.technology_type == TechnologyType::Contactless,
                *entry.transaction_type == *kind,
                entry.aid.len(),
            )
        })
}

/// Returns the number in the first of these tags that has a value.
fn number(list: &List, tags: &[Tag]) -> Result<Option<u64>, String> {
    let found = tags
        .iter()
        .filter_map(|tag| list.find(*tag))
        .find(|found| !found.value.is_empty());
    let read = |Tlv { tag, value, .. }: &Tlv| {
        let digits = hex::encode_upper(value);
        let radix = if *tag == TERMINAL_FLOOR_LIMIT { 16 } else { 10 };
        u64::from_str_radix(&digits, radix)
            .map_err(|_| format!("{tag} is {digits}, which is not a number of that tag's format"))
    };
    found.map(read).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: &str = "DF812306000000010000 DF812406000000030000 DF812606000000001000";

    fn application(aid: &str, kind: &str, tlv: &str) -> ConfiguredApplication {
        ConfiguredApplication {
            aid: aid.parse().unwrap(),
            asf: false,
            technology_type: TechnologyType::Contactless,
            transaction_type: kind.parse().unwrap(),
            tlv: tlv.parse().unwrap(),
        }
    }

    fn prefix_application(aid: &str, kind: &str, tlv: &str) -> ConfiguredApplication {
        ConfiguredApplication {
            asf: true,
            ..application(aid, kind, tlv)
        }
    }

    fn decide(cents: u64, kind: &str, applications: &[ConfiguredApplication]) -> KernelDecision {
        let trd: Hex = format!("9F0206{cents:012} 9C01{kind}").parse().unwrap();
        let card: Hex = "4F07A0000000041010".parse().unwrap();
        TransactionTags::read(&trd, &card, applications)
            .unwrap()
            .decide()
            .unwrap()
    }

    #[test]
    fn an_amount_at_a_limit_is_not_above_it() {
        let applications = [application("A0000000041010", "00", LIMITS)];
        for (cents, decision) in [
            (1000, KernelDecision::Approved(Cvm::None)),
            (1001, KernelDecision::Approved(Cvm::OnlinePin)),
            (10000, KernelDecision::Approved(Cvm::OnlinePin)),
            (10001, KernelDecision::Online(Cvm::OnlinePin)),
            (30000, KernelDecision::Online(Cvm::OnlinePin)),
            (30001, KernelDecision::OverLimit),
        ] {
            assert_eq!(decide(cents, "00", &applications), decision, "{cents}");
        }
    }

    #[test]
    fn each_kernels_own_limit_tags_are_obeyed() {
        for limits in [
            "9F1B0400000001 9F820D06000000010000 DFA02006000000030000 9F820E06000000001000",
            "9F1B0400002710 DF4C06000000030000 DF4D06000000001000",
        ] {
            let applications = [application("A0000000041010", "00", limits)];
            assert_eq!(
                decide(1000, "00", &applications),
                KernelDecision::Approved(Cvm::None)
            );
            assert_eq!(
                decide(10000, "00", &applications),
                KernelDecision::Approved(Cvm::OnlinePin)
            );
            assert_eq!(
                decide(10001, "00", &applications),
                KernelDecision::Online(Cvm::OnlinePin)
            );
            assert_eq!(
                decide(30001, "00", &applications),
                KernelDecision::OverLimit
            );
        }
    }

    #[test]
    fn an_absent_limit_is_no_limit() {
        assert_eq!(
            decide(99999, "00", &[prefix_application("A000000004", "00", "")]),
            KernelDecision::Approved(Cvm::None)
        );
    }

    #[test]
    fn a_prefix_does_not_match_without_asf() {
        assert_eq!(
            decide(1, "00", &[application("A000000004", "00", "")]),
            KernelDecision::NoApplication
        );
    }

    #[test]
    fn the_entry_for_the_transaction_type_is_preferred() {
        let applications = [
            prefix_application("A000000004", "00", LIMITS),
            prefix_application("A000000004", "20", ""),
        ];
        assert_eq!(
            decide(40000, "00", &applications),
            KernelDecision::OverLimit
        );
        assert_eq!(
            decide(40000, "20", &applications),
            KernelDecision::Approved(Cvm::None)
        );
    }
}
