//! Application cryptograms, ARPCs and the MACs of scripts, with triple DES as in EMV Book 2.

use des::{
    Des, TdesEde2,
    cipher::{BlockCipherEncrypt, KeyInit},
};

use super::ResolvedApplication;
use crate::emv::{Tag, apdu::Dol};

pub type Cryptogram = [u8; 8];

/// The terminal's values that a cryptogram covers, with their lengths. The card's AIP, ATC and
/// issuer application data follow them.
pub const TERMINAL_DATA: [(Tag, usize); 8] = [
    (Tag::AMOUNT, 6),
    (Tag::OTHER_AMOUNT, 6),
    (Tag::TERMINAL_COUNTRY, 2),
    (Tag::TVR, 5),
    (Tag::CURRENCY, 2),
    (Tag::DATE, 3),
    (Tag::TRANSACTION_TYPE, 1),
    (Tag::UNPREDICTABLE_NUMBER, 4),
];

/// Whether an application asks for a value in its usual length, before its first cryptogram. If it
/// does not, the cryptogram covers zeros in its place.
pub fn is_asked_for(application: &ResolvedApplication, tag: Tag, length: usize) -> bool {
    let mut last_length = None;
    for list in [Tag::PDOL, Tag::CDOL_1] {
        let dol = application
            .tag(list)
            .and_then(Dol::parse)
            .unwrap_or_default();
        for (asked, position) in dol.positions(0) {
            if asked == tag {
                last_length = Some(position.len());
            }
        }
    }
    last_length == Some(length)
}

/// The bit of the card status update's second byte with which the issuer approves.
pub const ISSUER_APPROVES: u8 = 0x80;

/// The key that one card shares with its issuer.
pub struct MasterKey(DoubleKey);

struct DoubleKey([u8; 16]);

impl MasterKey {
    /// Derives an application's key by option A. A missing value counts as zeros.
    pub fn of(application: &ResolvedApplication) -> Self {
        let issuer_key = application
            .issuer_master_key
            .as_ref()
            .and_then(|key| key[..].try_into().ok());
        let pan = hex::encode(application.tag(Tag::PAN).unwrap_or_default());
        let sequence_number = application
            .tag(Tag::PAN_SEQUENCE_NUMBER)
            .and_then(<[u8]>::first)
            .unwrap_or(&0);
        let digits = format!("{:0>14}{sequence_number:02x}", pan.trim_end_matches('f'));
        let last_16 =
            u64::from_str_radix(&digits[digits.len() - 16..], 16).expect("these are hex digits");
        let issuer_key = DoubleKey(issuer_key.unwrap_or_default());
        Self(issuer_key.derive(last_16.to_be_bytes(), (!last_16).to_be_bytes()))
    }

    pub fn cryptogram(&self, atc: u16, data: &[u8]) -> Cryptogram {
        self.for_transaction(atc).mac(data)
    }

    /// Returns the ARPC by method 2. `update` is the card status update, and any proprietary data
    /// after it.
    pub fn arpc(&self, atc: u16, arqc: Cryptogram, update: &[u8]) -> [u8; 4] {
        let [a, b, c, d, ..] = self.for_transaction(atc).mac(&[&arqc, update].concat());
        [a, b, c, d]
    }

    /// Returns the MAC of a script command in format 2. `header` includes Lc, which counts the MAC.
    pub fn script_mac(&self, header: [u8; 5], atc: u16, first: Cryptogram) -> [u8; 8] {
        self.session_key(first)
            .mac(&[&header[..], &atc.to_be_bytes(), &first].concat())
    }

    fn for_transaction(&self, atc: u16) -> DoubleKey {
        self.session_key((u64::from(atc) << 48).to_be_bytes())
    }

    /// The common session key derivation.
    fn session_key(&self, diversifier: [u8; 8]) -> DoubleKey {
        let mut left = diversifier;
        left[2] = 0xF0;
        let mut right = diversifier;
        right[2] = 0x0F;
        self.0.derive(left, right)
    }
}

impl DoubleKey {
    fn derive(&self, left: [u8; 8], right: [u8; 8]) -> Self {
        let cipher = TdesEde2::new(&self.0.into());
        let key = [encrypt(&cipher, left), encrypt(&cipher, right)].concat();
        Self(key.try_into().expect("two blocks make a key"))
    }

    /// ISO 9797-1 algorithm 3 with padding 2: single DES chains the blocks, and the last gets
    /// triple DES.
    fn mac(&self, data: &[u8]) -> [u8; 8] {
        let mut padded = [data, &[0x80]].concat();
        padded.resize(padded.len().next_multiple_of(8), 0);
        let (blocks, _) = padded.as_chunks::<8>();
        let (last, others) = blocks.split_last().expect("the padding makes a block");
        let xor = |a: [u8; 8], b: &[u8; 8]| std::array::from_fn(|at| a[at] ^ b[at]);
        let (halves, _) = self.0.as_chunks::<8>();
        let single = Des::new(&halves[0].into());
        let mut chained = [0; 8];
        for block in others {
            chained = encrypt(&single, xor(chained, block));
        }
        encrypt(&TdesEde2::new(&self.0.into()), xor(chained, last))
    }
}

fn encrypt(
    cipher: &impl BlockCipherEncrypt<BlockSize = des::cipher::consts::U8>,
    block: [u8; 8],
) -> [u8; 8] {
    let mut block = block.into();
    cipher.encrypt_block(&mut block);
    block.into()
}
