//! Who may call the API: the `[auth]` settings, and the guard on every route.

mod issued;

use std::path::{Path, PathBuf};

use argon2::{Argon2, PasswordHash, PasswordVerifier};
use axum::{
    extract::{Request, State},
    http::header::AUTHORIZATION,
    middleware::Next,
    response::Response,
};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use tokio::{sync::Semaphore, task::spawn_blocking};

use super::Shared;
use crate::{
    model::{Problem, ProblemCode},
    net, secret,
    text::named_enum,
};
use issued::Issued;

named_enum! {
    pub enum Access as "role" {
        Full = "full",
        Read = "read",
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuthSettings {
    tokens: Vec<TokenToml>,
    users: Vec<User>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `name`, `role`, and `token` or `token_file`")]
struct TokenToml {
    name: String,
    token: Option<SecretString>,
    token_file: Option<PathBuf>,
    role: Access,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `name`, `password_hash` and `role`")]
struct User {
    name: String,
    password_hash: SecretString,
    role: Access,
}

#[derive(Clone)]
pub struct Principal {
    pub name: String,
    pub access: Access,
}

/// With no token and no user, the API is open to whoever can reach it.
pub struct Keys {
    tokens: Vec<(SecretString, Principal)>,
    users: Vec<User>,
    pub(super) access_tokens: Issued<Principal>,
    /// Each with the access token that it came with.
    pub(super) refresh_tokens: Issued<(Principal, SecretString)>,
    /// Those who have logged in to the dashboard.
    pub visits: Issued<Principal>,
    /// Checking a password takes some 20 MiB and a core.
    hashing: Semaphore,
}

impl Keys {
    pub fn is_open(&self) -> bool {
        self.tokens.is_empty() && self.users.is_empty()
    }

    /// Whose token of the settings this is.
    pub fn token(&self, guess: &str) -> Option<Principal> {
        self.tokens.iter().find(|(token, _)| secret::is(token, guess)).map(|(_, principal)| principal.clone())
    }

    pub async fn user(&self, name: &str, password: String) -> Option<Principal> {
        let user = self.users.iter().find(|user| user.name.eq_ignore_ascii_case(name.trim()));
        // An unknown name takes as long as a wrong password.
        let hash = user.or(self.users.first())?.password_hash.clone();
        let _turn = self.hashing.acquire().await;
        let verify = move || {
            PasswordHash::new(hash.expose_secret())
                .and_then(|hash| Argon2::default().verify_password(password.as_bytes(), &hash))
        };
        spawn_blocking(verify).await.ok()?.ok()?;
        user.map(|user| Principal { name: user.name.clone(), access: user.role })
    }
}

impl AuthSettings {
    /// Reads the tokens that are in files, which are relative to `folder`.
    pub fn resolve(&self, folder: &Path) -> Result<Keys, String> {
        let is_argon2 = |user: &User| {
            PasswordHash::new(user.password_hash.expose_secret())
                .is_ok_and(|hash| hash.algorithm.as_str().starts_with("argon2"))
        };
        if let Some(user) = self.users.iter().find(|user| !is_argon2(user)) {
            return Err(format!(
                "the password_hash of `{}` in auth.users is not Argon2; `swittest hash-password` makes one",
                user.name
            ));
        }
        let mut keys = Keys {
            tokens: Vec::new(),
            users: self.users.clone(),
            access_tokens: Issued::lasting(300),
            refresh_tokens: Issued::lasting(1800),
            visits: Issued::lasting(12 * 3600),
            hashing: Semaphore::new(1),
        };
        for TokenToml { name, token, token_file, role } in self.tokens.iter().cloned() {
            let key = format!("the token `{name}` of auth.tokens");
            let secret = secret::resolve(&key, token, token_file, folder)?
                .ok_or_else(|| format!("{key} has neither `token` nor `token_file`"))?;
            if !secret.expose_secret().bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(format!("{key} must be printable ASCII without spaces, to fit in a header"));
            }
            if let Some(twin) = keys.token(secret.expose_secret()) {
                return Err(format!("{key} is the same as `{}`; give each its own", twin.name));
            }
            keys.tokens.push((secret, Principal { name, access: role }));
        }
        Ok(keys)
    }
}

pub async fn guard(State(api): Shared, request: Request, next: Next) -> Result<Response, Problem> {
    let (keys, headers, path) = (&api.keys, request.headers(), request.uri().path());
    if net::is_from_another_site(headers) {
        return Err(ProblemCode::Forbidden.because("a page of another site may not call this API"));
    }
    if keys.is_open() && !net::names_this_machine(headers) {
        return Err(ProblemCode::Forbidden
            .because("without auth.tokens, the API answers only to localhost or its address"));
    }
    if !keys.is_open() && (path.starts_with("/api") || path == "/metrics") {
        let guess = secret::bearer(headers.get(AUTHORIZATION));
        let guess = guess.ok_or_else(|| {
            ProblemCode::Unauthorized.because("this daemon needs a token; send `Authorization: Bearer TOKEN`")
        })?;
        let caller = keys.token(guess).or_else(|| keys.access_tokens.holder(guess));
        let caller = caller.ok_or_else(|| {
            ProblemCode::Unauthorized.because("this token is not in auth.tokens, or has expired")
        })?;
        let only_reads = request.method().is_safe() && !path.starts_with("/api/v1/sessions");
        if caller.access == Access::Read && !only_reads {
            return Err(ProblemCode::Forbidden.because(format!("`{}` may only read", caller.name)));
        }
    }
    Ok(next.run(request).await)
}
