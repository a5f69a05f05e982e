//! Short-lived tokens, for clients that log in.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use crate::secret;

/// Beyond this many tokens, the one that expires first is forgotten.
const MAX_TOKENS: usize = 10_000;

/// The tokens of one kind, each with its holder. They are stored by hash, so that the time a lookup
/// takes reveals nothing about a valid token.
pub struct IssuedTokens<T> {
    pub lifetime: Duration,
    tokens: Mutex<HashMap<[u8; 32], Issued<T>>>,
}

struct Issued<T> {
    holder: T,
    expires: Instant,
}

impl<T> Issued<T> {
    fn is_valid(&self) -> bool {
        Instant::now() < self.expires
    }
}

impl<T: Clone> IssuedTokens<T> {
    pub fn new(lifetime: Duration) -> Self {
        Self {
            lifetime,
            tokens: Mutex::default(),
        }
    }

    pub fn issue(&self, holder: T) -> SecretString {
        let token = secret::random();
        let mut tokens = self.tokens.lock();
        if tokens.len() >= MAX_TOKENS
            && let Some(first) = tokens
                .iter()
                .min_by_key(|(_, issued)| issued.expires)
                .map(|(hash, _)| *hash)
        {
            tokens.remove(&first);
        }
        let expires = Instant::now() + self.lifetime;
        tokens.insert(hash(token.expose_secret()), Issued { holder, expires });
        token
    }

    pub fn holder(&self, token: &str) -> Option<T> {
        let tokens = self.tokens.lock();
        let issued = tokens.get(&hash(token))?;
        issued.is_valid().then(|| issued.holder.clone())
    }

    /// Removes a token, and returns its holder unless it had expired.
    pub fn revoke(&self, token: &str) -> Option<T> {
        let issued = self.tokens.lock().remove(&hash(token))?;
        issued.is_valid().then_some(issued.holder)
    }
}

fn hash(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}
