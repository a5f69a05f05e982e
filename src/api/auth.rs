//! Who may call the API: the `[auth]` settings, and the guard on every route.

use std::path::{Path, PathBuf};

use axum::{
    extract::{Request, State},
    http::header::AUTHORIZATION,
    middleware::Next,
    response::Response,
};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::Shared;
use crate::{
    model::{Problem, ProblemCode},
    net, secret,
    text::named_enum,
};

named_enum! {
    enum Access as "role" {
        Full = "full",
        Read = "read",
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AuthSettings {
    tokens: Vec<TokenToml>,
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `name`, `role`, and `token` or `token_file`")]
struct TokenToml {
    name: String,
    token: Option<SecretString>,
    token_file: Option<PathBuf>,
    role: Access,
}

struct Token {
    name: String,
    secret: SecretString,
    access: Access,
}

/// With none, the API is open to whoever can reach it.
pub struct Tokens(Vec<Token>);

impl Tokens {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn find(&self, guess: &str) -> Option<&Token> {
        self.0.iter().find(|token| secret::is(&token.secret, guess))
    }
}

impl AuthSettings {
    /// Reads the tokens that are in files, which are relative to `folder`.
    pub fn resolve(&self, folder: &Path) -> Result<Tokens, String> {
        let mut tokens = Tokens(Vec::new());
        for TokenToml { name, token, token_file, role } in self.tokens.iter().cloned() {
            let key = format!("the token `{name}` of auth.tokens");
            let secret = secret::resolve(&key, token, token_file, folder)?
                .ok_or_else(|| format!("{key} has neither `token` nor `token_file`"))?;
            if !secret.expose_secret().bytes().all(|byte| byte.is_ascii_graphic()) {
                return Err(format!("{key} must be printable ASCII without spaces, to fit in a header"));
            }
            if let Some(twin) = tokens.find(secret.expose_secret()) {
                return Err(format!("{key} is the same as `{}`; give each its own", twin.name));
            }
            tokens.0.push(Token { name, secret, access: role });
        }
        Ok(tokens)
    }
}

pub async fn guard(State(api): Shared, request: Request, next: Next) -> Result<Response, Problem> {
    let (headers, path) = (request.headers(), request.uri().path());
    if net::is_from_another_site(headers) {
        return Err(ProblemCode::Forbidden.because("a page of another site may not call this API"));
    }
    if api.tokens.is_empty() && !net::names_this_machine(headers) {
        return Err(ProblemCode::Forbidden
            .because("without auth.tokens, the API answers only to localhost or its address"));
    }
    if !api.tokens.is_empty() && (path.starts_with("/api") || path == "/metrics") {
        let guess = secret::bearer(headers.get(AUTHORIZATION)).ok_or_else(|| {
            ProblemCode::Unauthorized.because("this daemon needs a token; send `Authorization: Bearer TOKEN`")
        })?;
        let token = api.tokens.find(guess);
        let token =
            token.ok_or_else(|| ProblemCode::Unauthorized.because("this token is not in auth.tokens"))?;
        let only_reads = request.method().is_safe() && !path.starts_with("/api/v1/sessions");
        if token.access == Access::Read && !only_reads {
            return Err(ProblemCode::Forbidden.because(format!("the token `{}` may only read", token.name)));
        }
    }
    Ok(next.run(request).await)
}
