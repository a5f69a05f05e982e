//! What a card gets wrong on purpose.

use std::{fmt, str::FromStr};

use crate::text::{join, named_enum, text_type};

/// One thing that is wrong with one item, while all else about the item is right.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Spoil {
    pub item: SpoiltItem,
    pub flaw: Flaw,
}

text_type!(
    Spoil,
    "An item to spoil, such as icc_certificate, or a part of one, such as icc_certificate.pan"
);

named_enum! {
    pub enum SpoiltItem as "item to spoil" {
        IssuerCertificate = "issuer_certificate",
        IccCertificate = "icc_certificate",
        PinCertificate = "pin_certificate",
        StaticSignature = "static_signature",
        /// Every signature that the card makes during a transaction.
        DynamicSignature = "dynamic_signature",
        /// The CDA signature of the first GENERATE AC.
        FirstSignature = "first_signature",
        SecondSignature = "second_signature",
        Cryptogram = "cryptogram",
    }
}

named_enum! {
    pub enum Flaw as "part to spoil" {
        /// One bit of the hash, or of a cryptogram. A user need not name it.
        Hash = "hash",
        Length = "length",
        Header = "header",
        Trailer = "trailer",
        Format = "format",
        /// That of the key in a certificate, and that of the hash in a signature.
        Algorithm = "algorithm",
        HashAlgorithm = "hash_algorithm",
        IssuerIdentifier = "issuer_identifier",
        Pan = "pan",
        CryptogramInformation = "cryptogram_information",
        TransactionDataHash = "transaction_data_hash",
        UnpredictableNumber = "unpredictable_number",
    }
}

impl SpoiltItem {
    pub fn can_have(self, flaw: Flaw) -> bool {
        let is_dynamic = matches!(
            self,
            Self::DynamicSignature | Self::FirstSignature | Self::SecondSignature
        );
        match flaw {
            Flaw::Hash => true,
            Flaw::Length
            | Flaw::Header
            | Flaw::Trailer
            | Flaw::Format
            | Flaw::Algorithm
            | Flaw::HashAlgorithm => self != Self::Cryptogram,
            Flaw::IssuerIdentifier => self == Self::IssuerCertificate,
            Flaw::Pan => matches!(self, Self::IccCertificate | Self::PinCertificate),
            Flaw::CryptogramInformation | Flaw::TransactionDataHash | Flaw::UnpredictableNumber => {
                is_dynamic
            }
        }
    }
}

impl Spoil {
    /// Whether only a signature that comes with GENERATE AC can be wrong in this way.
    pub fn needs_cda(self) -> bool {
        matches!(
            self.item,
            SpoiltItem::FirstSignature | SpoiltItem::SecondSignature
        ) || matches!(
            self.flaw,
            Flaw::CryptogramInformation | Flaw::TransactionDataHash
        )
    }
}

impl FromStr for Spoil {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (item, flaw) = text.split_once('.').unwrap_or((text, Flaw::Hash.name()));
        let item = SpoiltItem::from_str(item).map_err(|error| error.to_string())?;
        let flaw = Flaw::from_str(flaw).map_err(|error| error.to_string())?;
        if !item.can_have(flaw) {
            let parts = Flaw::ALL.iter().filter(|flaw| item.can_have(**flaw));
            return Err(format!(
                "the {item} has no `{flaw}`; it has `{}`",
                join(parts, "`, `")
            ));
        }
        Ok(Self { item, flaw })
    }
}

impl fmt::Display for Spoil {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.flaw {
            Flaw::Hash => self.item.fmt(f),
            flaw => write!(f, "{}.{flaw}", self.item),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, String> {
        text.parse::<Spoil>().map(|spoil| spoil.to_string())
    }

    #[test]
    fn a_part_may_be_spelt_in_any_way() {
        assert_eq!(
            read("ICC certificate . PAN").unwrap(),
            "icc_certificate.pan"
        );
        assert_eq!(read("icc_certificate.hash").unwrap(), "icc_certificate");
    }

    #[test]
    fn a_part_that_the_item_lacks_is_refused() {
        assert_eq!(
            read("cryptogram.pan").unwrap_err(),
            "the cryptogram has no `pan`; it has `hash`"
        );
    }
}
