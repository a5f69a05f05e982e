//! The certificates and signatures of offline data authentication, as EMV Book 2 formats them.
//!
//! One that has a [`Flaw`] is validly signed, and wrong in that one way.

use sha1::{Digest, Sha1};

use super::keys::RsaKey;
use crate::model::Flaw;

const HEADER: u8 = 0x6A;
const TRAILER: u8 = 0xBC;
const SHA_1: u8 = 0x01;
const RSA: u8 = 0x01;
const PADDING: u8 = 0xBB;
/// The header, the hash and the trailer.
const OVERHEAD: usize = 22;
/// Every certificate has this serial number, which a revocation list can name.
const SERIAL_NUMBER: [u8; 3] = [0, 0, 1];
const DATA_AUTHENTICATION_CODE: [u8; 2] = [0xDA, 0xC1];

const ISSUER_CERTIFICATE_FORMAT: u8 = 0x02;
const STATIC_FORMAT: u8 = 0x03;
const ICC_CERTIFICATE_FORMAT: u8 = 0x04;
pub const DYNAMIC_FORMAT: u8 = 0x05;
/// Kernel 3 uses this for a signature that comes with an ARQC.
pub const ONLINE_DYNAMIC_FORMAT: u8 = 0x95;

/// A format and an algorithm that the books do not define.
const UNDEFINED: u8 = 0x7E;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signing {
    Real,
    /// Gives zeros of the right length, which is enough to check a card's layout and is much
    /// faster.
    Skipped,
}

/// Makes one certificate or signature.
pub struct Signer<'a> {
    pub key: &'a RsaKey,
    pub flaws: Vec<Flaw>,
    pub signing: Signing,
}

/// Who a certificate is for.
pub enum CertificateHolder<'a> {
    Issuer,
    /// A card's certificate also covers its static data. That for its PIN key covers none.
    Card {
        static_data: &'a [u8],
    },
}

pub struct Certificate {
    pub signed: Vec<u8>,
    pub exponent: Vec<u8>,
    /// The end of the modulus, if the certificate has no room for it.
    pub remainder: Vec<u8>,
}

impl Signer<'_> {
    pub fn certify(
        &self,
        key: &RsaKey,
        holder: CertificateHolder<'_>,
        pan: &[u8],
        expiry: &[u8],
    ) -> Certificate {
        let (mut whole, static_data) = match holder {
            CertificateHolder::Issuer => (self.issuer_heading(pan), &[][..]),
            CertificateHolder::Card { static_data } => (self.card_heading(pan), static_data),
        };
        whole.extend(expiry);
        whole.extend(SERIAL_NUMBER);
        whole.push(self.unless(Flaw::HashAlgorithm, SHA_1));
        whole.push(self.unless(Flaw::Algorithm, RSA));
        whole.extend([key.modulus.len() as u8, key.exponent.len() as u8]);
        whole.extend(&key.modulus);
        let room = self.key.modulus.len() - OVERHEAD;
        let (recoverable, remainder) = whole.split_at(whole.len().min(room));
        let rest = [remainder, &key.exponent, static_data].concat();
        Certificate {
            signed: self.sign(recoverable, &rest),
            exponent: key.exponent.clone(),
            remainder: remainder.to_vec(),
        }
    }

    pub fn sign_static(&self, static_data: &[u8]) -> Vec<u8> {
        let heading = self.signature_heading(STATIC_FORMAT);
        self.sign(&[heading, DATA_AUTHENTICATION_CODE].concat(), static_data)
    }

    /// `card_data` is the ICC dynamic data, which the terminal recovers from the signature.
    /// `terminal_data` has the terminal's unpredictable number.
    pub fn sign_dynamic(&self, format: u8, card_data: &[u8], terminal_data: &[u8]) -> Vec<u8> {
        let mut recoverable = self.signature_heading(format).to_vec();
        recoverable.push(card_data.len() as u8);
        recoverable.extend(card_data);
        let mut terminal_data = terminal_data.to_vec();
        if self.has(Flaw::UnpredictableNumber) {
            for byte in &mut terminal_data {
                *byte ^= 1;
            }
        }
        self.sign(&recoverable, &terminal_data)
    }

    pub fn has(&self, flaw: Flaw) -> bool {
        self.flaws.contains(&flaw)
    }

    /// The scheme of ISO 9796-2: the signature holds the first part of the message, and a hash of
    /// both parts.
    fn sign(&self, recoverable: &[u8], rest: &[u8]) -> Vec<u8> {
        let mut signature = match self.signing {
            Signing::Skipped => vec![0; self.key.modulus.len()],
            Signing::Real => self
                .key
                .sign(self.block(recoverable, rest))
                .expect("the modulus has its top bit set, and the block does not"),
        };
        // With a zero in front, the signature is still the same number.
        if self.has(Flaw::Length) {
            signature.insert(0, 0);
        }
        signature
    }

    fn block(&self, recoverable: &[u8], rest: &[u8]) -> Vec<u8> {
        let mut message = recoverable.to_vec();
        message.resize(self.key.modulus.len() - OVERHEAD, PADDING);
        let mut hash = Sha1::new()
            .chain_update(&message)
            .chain_update(rest)
            .finalize();
        if self.has(Flaw::Hash) {
            // A terminal that compares only one end of a hash misses a certificate or a signature.
            let is_certificate = matches!(
                message[0],
                ISSUER_CERTIFICATE_FORMAT | ICC_CERTIFICATE_FORMAT
            );
            hash[if is_certificate { 0 } else { 19 }] ^= 1;
        }
        let header = self.unless(Flaw::Header, HEADER);
        let trailer = self.unless(Flaw::Trailer, TRAILER);
        [&[header][..], &message, &hash, &[trailer]].concat()
    }

    /// Returns the format and the first six digits of the PAN, padded to four bytes.
    fn issuer_heading(&self, pan: &[u8]) -> Vec<u8> {
        let mut identifier = Vec::from_iter(pan.iter().copied().take(3));
        if self.has(Flaw::IssuerIdentifier) {
            change_last_digit(&mut identifier);
        }
        identifier.resize(4, 0xFF);
        identifier.insert(0, self.unless(Flaw::Format, ISSUER_CERTIFICATE_FORMAT));
        identifier
    }

    /// Returns the format and the PAN, padded to ten bytes.
    fn card_heading(&self, pan: &[u8]) -> Vec<u8> {
        let mut pan = pan.to_vec();
        if self.has(Flaw::Pan) {
            change_last_digit(&mut pan);
        }
        pan.resize(10, 0xFF);
        pan.insert(0, self.unless(Flaw::Format, ICC_CERTIFICATE_FORMAT));
        pan
    }

    /// Returns the format and the hash algorithm.
    fn signature_heading(&self, format: u8) -> [u8; 2] {
        let algorithm = self.unless(Flaw::Algorithm, self.unless(Flaw::HashAlgorithm, SHA_1));
        [self.unless(Flaw::Format, format), algorithm]
    }

    /// Returns the right byte, unless it is to have this flaw.
    fn unless(&self, flaw: Flaw, right: u8) -> u8 {
        if self.has(flaw) { UNDEFINED } else { right }
    }
}

/// The digit stays decimal, and any padding after it stays as it is.
fn change_last_digit(digits: &mut [u8]) {
    match digits.iter_mut().rfind(|byte| **byte != 0xFF) {
        Some(byte) if *byte & 0x0F == 0x0F => *byte ^= 0x10,
        Some(byte) => *byte ^= 0x01,
        None => {}
    }
}
