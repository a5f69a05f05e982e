//! The digests under which definitions, scopes and configurations are stored, and against which
//! they are checked.

use sha2::{Digest, Sha256};

pub const DIGEST_BYTES: usize = 20;
pub type ContentDigest = [u8; DIGEST_BYTES];

/// The digest of a definition or a scope.
pub fn content_digest(json: &str) -> ContentDigest {
    *Sha256::digest(json)
        .first_chunk()
        .expect("a SHA-256 is longer")
}

/// Returns the SHA-256 of a configuration's whole JSON. A test's history goes by that, so it is the
/// same as in format 1. `body` is the JSON without `scopes`, each of which is its key and its JSON.
pub fn config_digest<'a>(
    body: &str,
    scopes: impl IntoIterator<Item = (&'a str, &'a str)>,
) -> String {
    let unclosed = body.strip_suffix('}').unwrap_or(body);
    let mut whole = Sha256::new_with_prefix(unclosed);
    let mut separator = if unclosed == "{" { "" } else { "," };
    for (key, json) in scopes {
        whole.update(format!("{separator}\"{key}\":"));
        whole.update(json);
        separator = ",";
    }
    hex::encode(whole.chain_update("}").finalize())
}
