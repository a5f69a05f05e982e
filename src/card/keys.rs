//! The RSA keys of the certification authority, the issuer and the card.

use std::sync::{Arc, LazyLock};

use getrandom::SysRng;
use rsa::{
    BoxedUint, PrivateKey, hazmat,
    traits::{PrivateKeyParts, PublicKeyParts},
};

use super::shipped;
use crate::{
    emv::Hex,
    model::{CardKeys, Primes},
};

pub const EXPONENT: u8 = 3;

/// The lengths in bytes of the moduli that the library and EMV both allow.
const MODULUS_BYTES: std::ops::RangeInclusive<usize> = 128..=248;

static SHIPPED: LazyLock<Arc<KeySet>> = LazyLock::new(|| {
    let keys = shipped::read(include_str!("shipped/public-test-keys.yaml")).keys;
    Arc::new(
        keys.and_then(|keys| KeySet::new(&keys).ok())
            .expect("a test uses the shipped keys"),
    )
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
}

impl KeySet {
    /// Returns these keys, or else the shipped ones.
    pub fn of(keys: Option<&CardKeys>) -> Result<Arc<Self>, String> {
        keys.map_or_else(|| Ok(Self::shipped()), |keys| Self::new(keys).map(Arc::new))
    }

    pub fn shipped() -> Arc<Self> {
        SHIPPED.clone()
    }

    fn new(
        CardKeys {
            index,
            ca,
            issuer,
            icc,
        }: &CardKeys,
    ) -> Result<Self, String> {
        let [index] = index[..] else {
            return Err("the index is one byte".to_owned());
        };
        let key = |name, primes| {
            RsaKey::new(primes).map_err(|why| format!("the {name} key cannot be used: {why}"))
        };
        Ok(Self {
            index,
            ca: key("ca", ca)?,
            issuer: key("issuer", issuer)?,
            icc: key("icc", icc)?,
        })
    }
}

impl RsaKey {
    fn new(Primes { p, q }: &Primes) -> Result<Self, String> {
        let bytes = p.len() + q.len();
        if p.len() != q.len() || !MODULUS_BYTES.contains(&bytes) {
            return Err("p and q have the same length, of 64 to 124 bytes".to_owned());
        }
        let number = BoxedUint::from_be_slice_vartime;
        let private = PrivateKey::from_p_q(number(p), number(q), EXPONENT.into())
            .map_err(|error| error.to_string())?;
        let key = Self {
            modulus: private.n_bytes().into(),
            private,
        };
        if key.modulus.len() != bytes || key.modulus[0] < 0x80 {
            return Err("the top bit of p times q is not set".to_owned());
        }
        key.private_operation(&vec![0x6A; bytes])
            .map(|_| key)
            .ok_or_else(|| "p or q is not a prime".to_owned())
    }

    /// Signs or deciphers a block. Returns `None` unless it has the modulus's length and a smaller
    /// value.
    pub fn private_operation(&self, block: &[u8]) -> Option<Vec<u8>> {
        let block = Some(block).filter(|block| block.len() == self.modulus.len())?;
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
    let primes = |bits| {
        let key = PrivateKey::new_with_exp(&mut SysRng, bits, EXPONENT.into())?;
        let [p, q] =
            [0, 1].map(|which| Hex(key.primes()[which].to_be_bytes_trimmed_vartime().into()));
        Ok::<_, rsa::Error>(Primes { p, q })
    };
    Ok(CardKeys {
        index: Hex(vec![index]),
        ca: primes(1408)?,
        issuer: primes(1152)?,
        icc: primes(1024)?,
    })
}
