//! The card's list of cardholder verification methods: Book 3, Annex C3.

use super::{card_data::CardData, terminal::TerminalValues};
use crate::emv::Tag;

const APPLICATION_CURRENCY: Tag = Tag::new(0x9F42);

/// The bits of the terminal's CVM capabilities, from Book 4, Annex A2.
const PLAIN_PIN: u8 = 0x80;
const ONLINE_PIN: u8 = 0x40;
const SIGNATURE: u8 = 0x20;
const ENCIPHERED_PIN: u8 = 0x10;
const NO_CVM: u8 = 0x08;
pub const BIOMETRICS: u8 = 0x06;
/// The last bit is for a PIN that is enciphered by ECC.
pub const ANY_OFFLINE_PIN: u8 = PLAIN_PIN | ENCIPHERED_PIN | 0x01;

pub struct CvmList {
    amounts: [u64; 2],
    pub rules: Vec<CvRule>,
}

#[derive(Clone, Copy)]
pub struct CvRule {
    pub code: u8,
    pub condition: u8,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum VerificationMethod {
    Fail,
    OfflinePin {
        is_enciphered: bool,
        with_signature: bool,
    },
    OnlinePin,
    Signature,
    NoCvm,
    /// A terminal without biometrics may recognise these, or not.
    Biometric,
    /// A scheme or an issuer may have defined it.
    Proprietary,
    Undefined,
}

impl CvmList {
    /// Returns `None` if the list ends within an amount or a rule.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let (x, rest) = bytes.split_first_chunk()?;
        let (y, rest) = rest.split_first_chunk()?;
        let (rules, []) = rest.as_chunks() else {
            return None;
        };
        Some(Self {
            amounts: [x, y].map(|amount| u32::from_be_bytes(*amount).into()),
            rules: rules
                .iter()
                .map(|&[code, condition]| CvRule { code, condition })
                .collect(),
        })
    }

    /// Whether the rule's condition holds. An error says what it would take to know.
    pub fn applies(
        &self,
        rule: CvRule,
        capabilities: u8,
        terminal: &TerminalValues,
        card: &CardData,
    ) -> Result<bool, &'static str> {
        match rule.condition {
            0x00 => Ok(true),
            0x03 => Ok(rule.method().is_supported(capabilities)),
            0x01 | 0x02 | 0x04 | 0x05 => is_of_kind(rule.condition, terminal),
            0x06..=0x09 => {
                let Some(own_currency) = card.get(APPLICATION_CURRENCY) else {
                    return Ok(false);
                };
                let currency = terminal.value::<2>(Tag::CURRENCY);
                let known = currency.zip(terminal.amount(Tag::AMOUNT));
                let (currency, amount) =
                    known.ok_or("it needs the amount and the currency in the transaction data")?;
                let limit = self.amounts[usize::from(rule.condition >= 0x08)];
                let is_beyond = match rule.condition {
                    0x06 | 0x08 => amount < limit,
                    _ => amount > limit,
                };
                Ok(own_currency == currency && is_beyond)
            }
            _ => Ok(false),
        }
    }
}

/// Decides the conditions that are about cash and cashback.
fn is_of_kind(condition: u8, terminal: &TerminalValues) -> Result<bool, &'static str> {
    let has_cashback = terminal
        .amount(Tag::OTHER_AMOUNT)
        .is_some_and(|amount| amount > 0);
    let is_cash = match terminal.transaction_type() {
        None => return Err("it needs the transaction type (9C) in the transaction data"),
        Some(0x17) => return Err("the books do not say whether the type 17 is cash"),
        Some(kind) if (kind == 0x09) != has_cashback => {
            return Err("it needs the type 09 and a cashback amount, or neither");
        }
        Some(kind) => kind == 0x01,
    };
    let is_attended = || {
        terminal
            .is_attended()
            .ok_or("it needs the terminal's type (9F35) in the configuration")
    };
    Ok(match condition {
        0x01 => is_cash && !is_attended()?,
        0x04 => is_cash && is_attended()?,
        0x05 => has_cashback,
        _ => !is_cash && !has_cashback,
    })
}

impl CvRule {
    /// Whether the next rule is tried if this one fails.
    pub fn goes_on(self) -> bool {
        self.code & 0x40 != 0
    }

    pub fn method(self) -> VerificationMethod {
        match self.code & 0x3F {
            0x00 => VerificationMethod::Fail,
            0x02 => VerificationMethod::OnlinePin,
            code @ 0x01..=0x05 => VerificationMethod::OfflinePin {
                is_enciphered: code >= 0x04,
                with_signature: matches!(code, 0x03 | 0x05),
            },
            0x06..=0x0F => VerificationMethod::Biometric,
            0x1E => VerificationMethod::Signature,
            0x1F => VerificationMethod::NoCvm,
            0x20..=0x3E => VerificationMethod::Proprietary,
            _ => VerificationMethod::Undefined,
        }
    }
}

impl std::fmt::Display for CvRule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the rule {:02X}{:02X}", self.code, self.condition)
    }
}

impl VerificationMethod {
    pub fn is_supported(self, capabilities: u8) -> bool {
        let needed = match self {
            Self::Fail => 0,
            Self::OfflinePin {
                is_enciphered,
                with_signature,
            } => {
                let pin = if is_enciphered {
                    ENCIPHERED_PIN
                } else {
                    PLAIN_PIN
                };
                if with_signature { pin | SIGNATURE } else { pin }
            }
            Self::OnlinePin => ONLINE_PIN,
            Self::Signature => SIGNATURE,
            Self::NoCvm => NO_CVM,
            Self::Biometric | Self::Proprietary | Self::Undefined => return false,
        };
        capabilities & needed == needed
    }
}
