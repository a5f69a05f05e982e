//! Who may call the API: the `[auth]` settings, and the checks of tokens and passwords.

mod issued;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use argon2::{Argon2, PasswordHash, PasswordVerifier};

use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::{sync::Semaphore, task::spawn_blocking};

use crate::{secret, text::named_enum};
use issued::IssuedTokens;

named_enum! {
    pub enum Access as "role" {
        Full = "full",
        Read = "read",
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuthSettings {
    tokens: Vec<TokenSettings>,
    users: Vec<UserSettings>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table with `name`, `role`, and `token` or `token_file`"
)]
struct TokenSettings {
    name: String,
    token: Option<SecretString>,
    token_file: Option<PathBuf>,
    role: Access,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table with `name`, `password_hash` and `role`"
)]
struct UserSettings {
    name: String,
    password_hash: SecretString,
    role: Access,
}

/// A caller who has been authenticated.
#[derive(Clone)]
pub struct Principal {
    pub name: String,
    pub access: Access,
}

/// Checks tokens and passwords. If the settings have neither, the API is open to anyone who can
/// reach it.
pub struct Authenticator {
    tokens: Vec<(SecretString, Principal)>,
    users: Vec<UserSettings>,
    pub(super) access_tokens: IssuedTokens<Principal>,
    /// Each refresh token is stored with the access token that was issued with it.
    pub(super) refresh_tokens: IssuedTokens<(Principal, SecretString)>,
    /// The tokens in the dashboard's login cookies.
    pub dashboard_logins: IssuedTokens<Principal>,
    /// Lets one password be checked at a time, since a check takes about 20 MiB and a core.
    hashing: Semaphore,
}

impl Authenticator {
    pub fn is_open(&self) -> bool {
        self.tokens.is_empty() && self.users.is_empty()
    }

    /// Returns the owner of a token from the settings.
    pub fn check_token(&self, presented: &str) -> Option<Principal> {
        self.tokens
            .iter()
            .find(|(token, _)| secret::is(token, presented))
            .map(|(_, principal)| principal.clone())
    }

    pub async fn check_password(&self, name: &str, password: String) -> Option<Principal> {
        let user = self
            .users
            .iter()
            .find(|user| user.name.eq_ignore_ascii_case(name.trim()));
        // An unknown name is checked against the first user's hash, so that it takes as long as a
        // wrong password.
        let hash = user.or(self.users.first())?.password_hash.clone();
        let _permit = self.hashing.acquire().await;
        let verify = move || {
            PasswordHash::new(hash.expose_secret())
                .and_then(|hash| Argon2::default().verify_password(password.as_bytes(), &hash))
        };
        spawn_blocking(verify).await.ok()?.ok()?;
        user.map(|user| Principal {
            name: user.name.clone(),
            access: user.role,
        })
    }
}

impl AuthSettings {
    /// Validates the settings and reads the token files, whose paths are relative to `folder`.
    pub fn resolve(&self, folder: &Path) -> Result<Authenticator, String> {
        let is_argon2 = |user: &UserSettings| {
            PasswordHash::new(user.password_hash.expose_secret())
                .is_ok_and(|hash| hash.algorithm.as_str().starts_with("argon2"))
        };
        if let Some(user) = self.users.iter().find(|user| !is_argon2(user)) {
            return Err(format!(
                "the password_hash of `{}` in auth.users is not Argon2; `swittest hash-password` \
                 makes one",
                user.name
            ));
        }
        let mut auth = Authenticator {
            tokens: Vec::new(),
            users: self.users.clone(),
            access_tokens: IssuedTokens::new(Duration::from_mins(5)),
            refresh_tokens: IssuedTokens::new(Duration::from_mins(30)),
            dashboard_logins: IssuedTokens::new(Duration::from_hours(12)),
            hashing: Semaphore::new(1),
        };
        for token in &self.tokens {
            let key = format!("the token `{}` of auth.tokens", token.name);
            let secret =
                secret::resolve(&key, token.token.clone(), token.token_file.clone(), folder)?;
            let Some(secret) = secret else {
                return Err(format!("{key} has neither `token` nor `token_file`"));
            };
            let text = secret.expose_secret();
            if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(format!(
                    "{key} must be printable ASCII without spaces, to fit in a header"
                ));
            }
            if let Some(other) = auth.check_token(text) {
                return Err(format!(
                    "{key} is the same as `{}`; give each its own",
                    other.name
                ));
            }
            let principal = Principal {
                name: token.name.clone(),
                access: token.role,
            };
            auth.tokens.push((secret, principal));
        }
        Ok(auth)
    }
}
