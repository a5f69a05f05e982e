//! The RSA keys of the certification authority, the issuer and the card.

use std::sync::{Arc, LazyLock};

use getrandom::SysRng;
use hashlink::LruCache;
use parking_lot::Mutex;
use rsa::{
    BoxedUint, PrivateKey, hazmat,
    traits::{PrivateKeyParts, PublicKeyParts},
};

use super::shipped;
use crate::{
    emv::Hex,
    model::{CardKeys, Primes},
};

const USUAL_EXPONENT: u8 = 3;

/// The lengths in bytes of the moduli that the library and EMV both allow.
const MODULUS_BYTES: std::ops::RangeInclusive<usize> = 128..=248;

/// How many signatures a key keeps.
const KEPT_SIGNATURES: usize = 64;

static SHIPPED: LazyLock<Arc<KeySet>> = LazyLock::new(|| {
    let file = shipped::read(include_str!("shipped/public-test-keys.yaml"));
    let keys = file.keys.expect("the file has keys");
    Arc::new(KeySet::new(&keys).expect("a test uses the shipped keys"))
});

pub struct KeySet {
    pub index: u8,
    pub ca: RsaKey,
    pub issuer: RsaKey,
    pub icc: RsaKey,
}

pub struct RsaKey {
    private: PrivateKey,
    pub modulus: Vec<u8>,
    pub exponent: Vec<u8>,
    /// By the block that was signed. Most variations of a card have the same certificates.
    signatures: Mutex<LruCache<Vec<u8>, Vec<u8>>>,
}

impl KeySet {
    /// Returns these keys, or else the shipped ones.
    pub fn of(keys: Option<&CardKeys>) -> Result<Arc<Self>, String> {
        match keys {
            Some(keys) => Ok(Arc::new(Self::new(keys)?)),
            None => Ok(Self::shipped()),
        }
    }

    pub fn shipped() -> Arc<Self> {
        SHIPPED.clone()
    }

    pub fn new(keys: &CardKeys) -> Result<Self, String> {
        let [index] = keys.index[..] else {
            return Err("the index is one byte".to_owned());
        };
        let key = |name, primes| {
            RsaKey::new(primes).map_err(|why| format!("the {name} key cannot be used: {why}"))
        };
        Ok(Self {
            index,
            ca: key("ca", &keys.ca)?,
            issuer: key("issuer", &keys.issuer)?,
            icc: key("icc", &keys.icc)?,
        })
    }
}

impl RsaKey {
    fn new(Primes { p, q, exponent }: &Primes) -> Result<Self, String> {
        let bytes = p.len() + q.len();
        if p.len() != q.len() || !MODULUS_BYTES.contains(&bytes) {
            return Err("p and q have the same length, of 64 to 124 bytes".to_owned());
        }
        let exponent = exponent.as_deref().unwrap_or(&[USUAL_EXPONENT]);
        if !matches!(exponent, [USUAL_EXPONENT] | [1, 0, 1]) {
            return Err("the exponent is 03 or 010001".to_owned());
        }
        let number = BoxedUint::from_be_slice_vartime;
        // A key that is made from its primes signs by the Chinese remainder theorem.
        let private = PrivateKey::from_p_q(number(p), number(q), number(exponent))
            .map_err(|error| error.to_string())?;
        let key = Self {
            modulus: private.n_bytes().into(),
            exponent: exponent.to_vec(),
            private,
            signatures: Mutex::new(LruCache::new(KEPT_SIGNATURES)),
        };
        if key.modulus.len() != bytes || key.modulus[0] < 0x80 {
            return Err("the top bit of p times q is not set".to_owned());
        }
        if key.private_operation(&vec![0x6A; bytes]).is_none() {
            return Err("p or q is not a prime".to_owned());
        }
        Ok(key)
    }

    /// Returns `None` where [`Self::private_operation`] does.
    pub fn sign(&self, block: Vec<u8>) -> Option<Vec<u8>> {
        if let Some(signature) = self.signatures.lock().get(&block) {
            return Some(signature.clone());
        }
        let signature = self.private_operation(&block)?;
        self.signatures.lock().insert(block, signature.clone());
        Some(signature)
    }

    /// Signs or deciphers a block. Returns `None` unless it has the modulus's length and a smaller
    /// value.
    pub fn private_operation(&self, block: &[u8]) -> Option<Vec<u8>> {
        if block.len() != self.modulus.len() {
            return None;
        }
        let number = BoxedUint::from_be_slice(block, self.private.n_bits_precision()).ok()?;
        // These are test keys, so the operation is not blinded against timing attacks.
        let result = hazmat::rsa_decrypt_and_check(&self.private, None::<&mut SysRng>, &number)
            .ok()?
            .to_be_bytes();
        Some(result[result.len() - block.len()..].to_vec())
    }
}

/// Makes a new set, with the lengths that cards usually have.
pub fn generate_keys(index: u8) -> Result<CardKeys, rsa::Error> {
    Ok(CardKeys {
        index: Hex(vec![index]),
        ca: generate_primes(1408)?,
        issuer: generate_primes(1152)?,
        icc: generate_primes(1024)?,
    })
}

fn generate_primes(modulus_bits: usize) -> Result<Primes, rsa::Error> {
    let key = PrivateKey::new_with_exp(&mut SysRng, modulus_bits, USUAL_EXPONENT.into())?;
    let prime = |index: usize| Hex(key.primes()[index].to_be_bytes_trimmed_vartime().into());
    Ok(Primes {
        p: prime(0),
        q: prime(1),
        exponent: None,
    })
}
