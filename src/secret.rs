//! Reads, generates and compares secrets.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use axum::http::HeaderValue;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use uuid::Uuid;

/// Returns the secret that the settings hold under `key`, or that is in the file that they name
/// under `key_file`.
pub fn resolve(
    key: &str,
    given: Option<SecretString>,
    file: Option<PathBuf>,
    folder: &Path,
) -> Result<Option<SecretString>, String> {
    if given.is_some() && file.is_some() {
        return Err(format!(
            "{key} is given both directly and as a file; keep one"
        ));
    }
    let secret = match file {
        Some(file) => Some(read(key, &locate(&file, folder))?),
        None => given,
    };
    match secret {
        Some(secret) if secret.expose_secret().is_empty() => Err(format!("{key} is empty")),
        secret => Ok(secret),
    }
}

fn read(key: &str, file: &Path) -> Result<SecretString, String> {
    let text = fs::read_to_string(file)
        .map_err(|error| format!("cannot read {key} from {}: {error}", file.display()))?;
    Ok(text.trim_start_matches('\u{FEFF}').trim().into())
}

/// Returns the path to read for a file that the settings name. A copy from systemd's
/// `LoadCredential=` is preferred, since only root may be able to read the original. The copy is
/// named after the path, with `_` for `/`.
pub fn locate(file: &Path, folder: &Path) -> PathBuf {
    let name = file.to_string_lossy().replace('/', "_");
    let credential =
        env::var_os("CREDENTIALS_DIRECTORY").map(|credentials| Path::new(&credentials).join(name));
    credential
        .filter(|credential| credential.exists())
        .unwrap_or_else(|| folder.join(file))
}

pub fn random() -> SecretString {
    Uuid::new_v4().simple().to_string().into()
}

/// Compares in constant time, so that timing does not reveal how much of a guess is right.
pub fn is(secret: &SecretString, guess: &str) -> bool {
    // Comparing hashes also hides the secret's length.
    Sha256::digest(secret.expose_secret())
        .as_slice()
        .ct_eq(Sha256::digest(guess).as_slice())
        .into()
}

/// Returns the token in an `Authorization: Bearer` header.
pub fn bearer(header: Option<&HeaderValue>) -> Option<&str> {
    let (scheme, token) = header?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
