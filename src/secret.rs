//! Secrets: where they are read from, how they are made, and how they are compared.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use axum::http::HeaderValue;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use uuid::Uuid;

/// The secret that is given under `key`, or in the file that is given under `key_file`.
pub fn resolve(
    key: &str,
    given: Option<SecretString>,
    file: Option<PathBuf>,
    folder: &Path,
) -> Result<Option<SecretString>, String> {
    let secret = match (given, file.map(|file| locate(&file, folder))) {
        (Some(_), Some(_)) => return Err(format!("{key} is given both directly and as a file; keep one")),
        (None, Some(file)) => {
            let text = fs::read_to_string(&file)
                .map_err(|error| format!("cannot read {key} from {}: {error}", file.display()))?;
            Some(text.trim_start_matches('\u{FEFF}').trim().into())
        }
        (given, None) => given,
    };
    match secret {
        Some(secret) if secret.expose_secret().is_empty() => Err(format!("{key} is empty")),
        secret => Ok(secret),
    }
}

/// Where a file of the settings is. systemd's `LoadCredential=` hands in a copy of a file that only
/// root may read, named after its path with `_` for `/`.
pub fn locate(file: &Path, folder: &Path) -> PathBuf {
    let name = file.to_string_lossy().replace('/', "_");
    let credential =
        env::var_os("CREDENTIALS_DIRECTORY").map(|credentials| Path::new(&credentials).join(name));
    credential.filter(|credential| credential.exists()).unwrap_or_else(|| folder.join(file))
}

pub fn random() -> SecretString {
    Uuid::new_v4().simple().to_string().into()
}

/// Compares in a time that does not tell how much of a guess is right.
pub fn is(secret: &SecretString, guess: &str) -> bool {
    // Hashes, so that not even the secret's length shows.
    Sha256::digest(secret.expose_secret()).as_slice().ct_eq(Sha256::digest(guess).as_slice()).into()
}

/// The token in an `Authorization: Bearer` header.
pub fn bearer(header: Option<&HeaderValue>) -> Option<&str> {
    let (scheme, token) = header?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
