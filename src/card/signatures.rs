//! The certificates and signatures of offline data authentication, as EMV Book 2 formats them.

use sha1::{Digest, Sha1};

use super::keys::{EXPONENT, RsaKey};

const SHA_1: u8 = 0x01;
const RSA: u8 = 0x01;
const EXPONENT_BYTES: u8 = 1;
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signing {
    Real,
    /// One bit of the hash is wrong, and all else is right.
    Spoiled,
    /// Gives zeros of the right length, which is enough to check a card's layout and is much
    /// faster.
    Skipped,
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
    /// The end of the modulus, if the certificate has no room for it.
    pub remainder: Vec<u8>,
}

impl RsaKey {
    pub fn certify(
        &self,
        key: &Self,
        holder: CertificateHolder<'_>,
        pan: &[u8],
        expiry: &[u8],
        signing: Signing,
    ) -> Certificate {
        let (mut whole, static_data) = match holder {
            CertificateHolder::Issuer => (issuer_heading(pan), &[][..]),
            CertificateHolder::Card { static_data } => (card_heading(pan), static_data),
        };
        whole.extend(expiry);
        whole.extend(SERIAL_NUMBER);
        whole.extend([SHA_1, RSA, key.modulus.len() as u8, EXPONENT_BYTES]);
        whole.extend(&key.modulus);
        let room = self.modulus.len() - OVERHEAD;
        let (recoverable, remainder) = whole.split_at(whole.len().min(room));
        let rest = [remainder, &[EXPONENT], static_data].concat();
        let signed = self.sign(recoverable, &rest, signing);
        Certificate {
            signed,
            remainder: remainder.to_vec(),
        }
    }

    pub fn sign_static(&self, static_data: &[u8], signing: Signing) -> Vec<u8> {
        let recoverable = [[STATIC_FORMAT, SHA_1], DATA_AUTHENTICATION_CODE].concat();
        self.sign(&recoverable, static_data, signing)
    }

    /// `card_data` is the ICC dynamic data, which the terminal recovers from the signature.
    pub fn sign_dynamic(
        &self,
        format: u8,
        card_data: &[u8],
        terminal_data: &[u8],
        signing: Signing,
    ) -> Vec<u8> {
        let recoverable = [&[format, SHA_1, card_data.len() as u8], card_data].concat();
        self.sign(&recoverable, terminal_data, signing)
    }

    /// The scheme of ISO 9796-2: the signature holds the first part of the message, and a hash of
    /// both parts.
    fn sign(&self, recoverable: &[u8], rest: &[u8], signing: Signing) -> Vec<u8> {
        if signing == Signing::Skipped {
            return vec![0; self.modulus.len()];
        }
        let mut message = recoverable.to_vec();
        message.resize(self.modulus.len() - OVERHEAD, PADDING);
        let mut hash = Sha1::new()
            .chain_update(&message)
            .chain_update(rest)
            .finalize();
        if signing == Signing::Spoiled {
            hash[0] ^= 1;
        }
        let block = [&[0x6A][..], &message, &hash, &[0xBC]].concat();
        self.private_operation(&block)
            .expect("the modulus has its top bit set, and the block does not")
    }
}

/// Returns the format and the first six digits of the PAN, padded to four bytes.
fn issuer_heading(pan: &[u8]) -> Vec<u8> {
    let mut heading = vec![ISSUER_CERTIFICATE_FORMAT];
    heading.extend(pan.iter().take(3));
    heading.resize(1 + 4, 0xFF);
    heading
}

/// Returns the format and the PAN, padded to ten bytes.
fn card_heading(pan: &[u8]) -> Vec<u8> {
    let mut heading = vec![ICC_CERTIFICATE_FORMAT];
    heading.extend(pan);
    heading.resize(1 + 10, 0xFF);
    heading
}
