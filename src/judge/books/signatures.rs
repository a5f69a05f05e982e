//! Recovers keys from certificates, and verifies signatures: Book 2, sections 5 and 6.

use rsa::{BoxedUint, hazmat, traits::PublicKeyParts};
use sha1::{Digest, Sha1};

use super::card_data::CardData;
use crate::{emv::Tag, model::Config};

const SHA_1: u8 = 0x01;
const RSA: u8 = 0x01;
/// The hash and the trailer, which end each recovered block.
const TAIL: usize = 21;

/// Why a key, a certificate or a signature must not be trusted.
#[derive(Clone)]
pub struct Invalid {
    pub why: String,
    pub kind: InvalidKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum InvalidKind {
    /// The configuration has no CA keys, so the terminal may have any.
    KeysUnknown,
    NoCaKey,
    NoRemainder,
    Other,
}

impl Invalid {
    pub fn new(why: impl Into<String>) -> Self {
        Self::of_kind(InvalidKind::Other, why)
    }

    fn of_kind(kind: InvalidKind, why: impl Into<String>) -> Self {
        Self {
            why: why.into(),
            kind,
        }
    }
}

#[derive(Clone)]
pub struct RecoveredKey {
    modulus: Vec<u8>,
    exponent: Vec<u8>,
    /// Whether a correct terminal may refuse it all the same. It need not have a revocation list,
    /// and the books do not say how it deals with a CA key's last day or with the years 50 to 99.
    pub is_doubtful: bool,
}

/// The tags and the layout of one kind of certificate.
struct CertificateKind {
    name: &'static str,
    format: u8,
    /// How many bytes the issuer identifier or the PAN has.
    holder_bytes: usize,
    certificate: Tag,
    exponent: Tag,
    remainder: Tag,
}

const ISSUER: CertificateKind = CertificateKind {
    name: "the issuer's certificate",
    format: 0x02,
    holder_bytes: 4,
    certificate: Tag::ISSUER_CERTIFICATE,
    exponent: Tag::ISSUER_EXPONENT,
    remainder: Tag::ISSUER_REMAINDER,
};

const ICC: CertificateKind = CertificateKind {
    name: "the card's certificate",
    format: 0x04,
    holder_bytes: 10,
    certificate: Tag::ICC_CERTIFICATE,
    exponent: Tag::ICC_EXPONENT,
    remainder: Tag::ICC_REMAINDER,
};

const PIN: CertificateKind = CertificateKind {
    name: "the certificate of the PIN key",
    certificate: Tag::PIN_CERTIFICATE,
    exponent: Tag::PIN_EXPONENT,
    remainder: Tag::PIN_REMAINDER,
    ..ICC
};

/// What the keys are recovered from.
pub struct KeySources<'a> {
    pub config: &'a Config,
    pub card: &'a CardData,
    /// The first five bytes of the selected application's name.
    pub rid: &'a [u8],
    /// The transaction's date as YYMMDD, if it is known.
    pub date: Option<[u8; 3]>,
}

impl KeySources<'_> {
    /// Sections 6.2 and 6.3, which are the same as 5.2 and 5.3.
    fn issuer_key(&self) -> Result<RecoveredKey, Invalid> {
        let (mut key, serial_number) = self.recover_key(&self.ca_key()?, &ISSUER, &[])?;
        if let Some(scope) = &self.config.cr_scope {
            let mut revoked = scope
                .cr_list
                .crs
                .iter()
                .filter_map(|name| scope.crs.get(name));
            key.is_doubtful |= revoked.any(|entry| {
                *entry.rid == *self.rid
                    && Some(&entry.index[..]) == self.card.get(Tag::CA_KEY_INDEX)
                    && *entry.serial_number == serial_number
            });
        }
        Ok(key)
    }

    /// Section 6.4.
    pub fn icc_key(&self) -> Result<RecoveredKey, Invalid> {
        let issuer = self.issuer_key()?;
        Ok(self.recover_key(&issuer, &ICC, &self.static_data()?)?.0)
    }

    /// Section 7.1. A card without a PIN key of its own uses its other key.
    pub fn pin_key(&self) -> Result<RecoveredKey, Invalid> {
        if !self.card.has(PIN.certificate) || !self.card.has(PIN.exponent) {
            return self.icc_key();
        }
        match self.recover_key(&self.issuer_key()?, &PIN, &[]) {
            Ok((key, _)) => Ok(key),
            // The terminal may count a missing remainder among the data that it has not obtained.
            Err(invalid) if invalid.kind == InvalidKind::NoRemainder => {
                self.icc_key().map(RecoveredKey::doubtful)
            }
            Err(invalid) => Err(invalid),
        }
    }

    /// Section 5.4. Returns the issuer's key and the data authentication code.
    pub fn verify_static_signature(&self) -> Result<(RecoveredKey, Vec<u8>), Invalid> {
        let name = "the static signature";
        let issuer = self.issuer_key()?;
        let block = issuer.recover(self.required(Tag::STATIC_SIGNATURE)?, name, 0x03)?;
        check_hash(&block, block[2], &[&self.static_data()?], name)?;
        Ok((issuer, block[3..5].to_vec()))
    }

    fn ca_key(&self) -> Result<RecoveredKey, Invalid> {
        let no_key = |why: &str| Invalid::of_kind(InvalidKind::NoCaKey, why);
        let index = self.card.get(Tag::CA_KEY_INDEX);
        let index = index.ok_or_else(|| no_key("the card has no tag 8F"))?;
        let Some(scope) = &self.config.capk_scope else {
            return Err(Invalid::of_kind(InvalidKind::KeysUnknown, ""));
        };
        let mut listed = scope
            .capk_list
            .capks
            .iter()
            .filter_map(|name| scope.capks.get(name));
        let key = listed.find(|key| *key.rid == *self.rid && *key.index == *index);
        let key = key.ok_or_else(|| no_key("the terminal has no CA key for the index in 8F"))?;
        let today = self.date.map(hex::encode);
        let may_have_expired = key.expires_at.is_some_and(|last_day| {
            today.is_none_or(|today| last_day.strftime("%Y%m%d").to_string() < format!("20{today}"))
        });
        let checksum =
            Sha1::digest([&key.rid[..], &key.index, &key.modulus, &key.exponent].concat());
        Ok(RecoveredKey {
            modulus: key.modulus.to_vec(),
            exponent: key.exponent.to_vec(),
            is_doubtful: may_have_expired || checksum[..] != key.hash[..],
        })
    }

    /// Returns the certified key, and the certificate's serial number.
    fn recover_key(
        &self,
        signer: &RecoveredKey,
        kind: &CertificateKind,
        static_data: &[u8],
    ) -> Result<(RecoveredKey, [u8; 3]), Invalid> {
        let name = kind.name;
        let block = signer.recover(self.required(kind.certificate)?, name, kind.format)?;
        let exponent = self.required(kind.exponent)?;
        let (holder, rest) = block[2..block.len() - TAIL].split_at(kind.holder_bytes);
        let &[
            month,
            year,
            s1,
            s2,
            s3,
            hash_algorithm,
            algorithm,
            length,
            _,
            ref leftmost @ ..,
        ] = rest
        else {
            return Err(Invalid::new(format!("{name} is too short")));
        };
        let length = usize::from(length);
        let remainder = self.card.get(kind.remainder).unwrap_or_default();
        if length > leftmost.len() && remainder.is_empty() {
            let why = format!(
                "the key in {name} needs the remainder {}, which the card lacks",
                kind.remainder
            );
            return Err(Invalid::of_kind(InvalidKind::NoRemainder, why));
        }
        check_hash(
            &block,
            hash_algorithm,
            &[remainder, exponent, static_data],
            name,
        )?;
        self.check_holder(holder, kind)?;
        let is_current = self.is_current(year, month);
        if is_current == Some(false) {
            return Err(Invalid::new(format!(
                "{name} expired in {month:02X}/{year:02X}"
            )));
        }
        if algorithm != RSA {
            return Err(Invalid::new(format!(
                "{name} has the key algorithm {algorithm:02X}"
            )));
        }
        let mut modulus = [leftmost, remainder].concat();
        let has_odd_remainder = !remainder.is_empty() && modulus.len() != length;
        modulus.truncate(length);
        let key = RecoveredKey {
            modulus,
            exponent: exponent.to_vec(),
            is_doubtful: signer.is_doubtful || is_current.is_none() || has_odd_remainder,
        };
        Ok((key, [s1, s2, s3]))
    }

    fn check_holder(&self, holder: &[u8], kind: &CertificateKind) -> Result<(), Invalid> {
        let digits = |bytes: &[u8]| hex::encode(bytes).trim_end_matches('f').to_owned();
        let pan = digits(self.card.get(Tag::PAN).unwrap_or_default());
        let holder = digits(holder);
        let is_same = if kind.certificate == ISSUER.certificate {
            holder.len() >= 3 && pan.starts_with(&holder)
        } else {
            pan == holder
        };
        if !is_same {
            return Err(Invalid::new(format!(
                "{} is for another PAN than the card's",
                kind.name
            )));
        }
        Ok(())
    }

    /// Whether a certificate with this last month is still valid, if every terminal must agree.
    fn is_current(&self, year: u8, month: u8) -> Option<bool> {
        let [this_year, this_month, _] = self.date?;
        let is_plain = |year: u8| year < 0x50 && year & 0x0F <= 9;
        let is_month = matches!(month, 0x01..=0x09 | 0x10..=0x12);
        (is_plain(year) && is_plain(this_year) && is_month)
            .then_some([year, month] >= [this_year, this_month])
    }

    /// Book 3, section 10.3.
    fn static_data(&self) -> Result<Vec<u8>, Invalid> {
        if self.card.has_unsignable_record {
            return Err(Invalid::new(
                "a signed record is not in a template with tag 70",
            ));
        }
        let mut data = self.card.signed_records.clone();
        match self.card.get(Tag::STATIC_TAG_LIST) {
            None => {}
            Some([0x82]) => data.extend(self.required(Tag::AIP)?),
            Some(_) => return Err(Invalid::new("the tag list in 9F4A has more than the AIP")),
        }
        Ok(data)
    }

    fn required(&self, tag: Tag) -> Result<&[u8], Invalid> {
        let value = self.card.get(tag);
        value.ok_or_else(|| Invalid::new(format!("the card has no tag {tag}")))
    }
}

impl RecoveredKey {
    pub fn doubtful(self) -> Self {
        Self {
            is_doubtful: true,
            ..self
        }
    }

    pub fn length(&self) -> usize {
        self.modulus.len()
    }

    /// Sections 6.5.2 and 6.6.2. Returns the ICC dynamic data.
    pub fn verify_dynamic_signature(
        &self,
        signature: &[u8],
        terminal_data: &[u8],
    ) -> Result<Vec<u8>, Invalid> {
        let (data, hash_check) = self.recover_dynamic_data(signature, terminal_data)?;
        hash_check.map(|()| data)
    }

    /// Returns the data even if the signature's hash is wrong, and says whether it is.
    pub fn recover_dynamic_data(
        &self,
        signature: &[u8],
        terminal_data: &[u8],
    ) -> Result<(Vec<u8>, Result<(), Invalid>), Invalid> {
        let name = "the dynamic signature";
        let block = self.recover(signature, name, 0x05)?;
        let data = block[4..block.len() - TAIL].get(..block[3].into());
        let data = data.ok_or_else(|| Invalid::new(format!("{name} is too short for its data")))?;
        let hash_check = check_hash(&block, block[2], &[terminal_data], name);
        Ok((data.to_vec(), hash_check))
    }

    /// Returns the whole recovered block, which has at least 64 bytes.
    fn recover(&self, signed: &[u8], name: &str, format: u8) -> Result<Vec<u8>, Invalid> {
        if signed.len() != self.modulus.len() {
            return Err(Invalid::new(format!(
                "{name} has another length than its key"
            )));
        }
        let block = self.public_operation(signed);
        let block = block.ok_or_else(|| Invalid::new(format!("the key cannot recover {name}")))?;
        for (part, byte, right) in [
            ("trailer", block[block.len() - 1], 0xBC),
            ("header", block[0], 0x6A),
            ("format", block[1], format),
        ] {
            if byte != right {
                return Err(Invalid::new(format!(
                    "the {part} of {name} is not {right:02X}"
                )));
            }
        }
        Ok(block)
    }

    fn public_operation(&self, signed: &[u8]) -> Option<Vec<u8>> {
        let number = BoxedUint::from_be_slice_vartime;
        if self.exponent.is_empty() || self.modulus.first().is_none_or(|first| *first == 0) {
            return None;
        }
        let key = rsa::PublicKey::new_with_size_limits(
            number(&self.modulus),
            number(&self.exponent),
            505..=2048,
        )
        .ok()?;
        let signed = BoxedUint::from_be_slice(signed, key.n_bits_precision()).ok()?;
        let block = hazmat::rsa_encrypt(&key, &signed).ok()?.to_be_bytes();
        Some(block[block.len() - self.modulus.len()..].to_vec())
    }
}

/// The hash covers the recovered message, and then the data that the signature has no room for.
fn check_hash(block: &[u8], algorithm: u8, rest: &[&[u8]], name: &str) -> Result<(), Invalid> {
    if algorithm != SHA_1 {
        return Err(Invalid::new(format!(
            "{name} has the hash algorithm {algorithm:02X}"
        )));
    }
    let (message, tail) = block[1..].split_at(block.len() - 1 - TAIL);
    let hash = Sha1::new()
        .chain_update(message)
        .chain_update(rest.concat())
        .finalize();
    if !tail.starts_with(&hash) {
        return Err(Invalid::new(format!("the hash in {name} is wrong")));
    }
    Ok(())
}

/// Splits ICC dynamic data into the ICC dynamic number and what follows it.
pub fn split_dynamic_number(data: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = data.split_first()?;
    rest.split_at_checked((*length).into())
}
