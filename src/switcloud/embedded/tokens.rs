//! The OAuth endpoints, and the authentication of requests by their bearer tokens.

use std::sync::Arc;

use axum::{
    Form, Json,
    extract::{FromRequestParts, State, rejection::FormRejection},
    http::{header::AUTHORIZATION, request::Parts},
};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::{
    account_state::{AccountState, Tokens},
    backend::Embedded,
    error::RequestFailure,
};
use crate::secret;

#[derive(Deserialize)]
pub struct LoginForm {
    grant_type: String,
    client_id: Option<String>,
    client_secret: Option<String>,
}

#[derive(Deserialize)]
pub struct RefreshForm {
    refresh_token: String,
}

#[derive(Serialize)]
pub struct TokenReply {
    token_type: &'static str,
    access_token: String,
    expires_in: u32,
    refresh_token: String,
    refresh_expires_in: u32,
}

impl Embedded {
    fn account(&self, client_id: &str) -> Result<Arc<AccountState>, RequestFailure> {
        let account = self.accounts.lock().get(client_id).cloned();
        account.ok_or(RequestFailure::Unauthorized)
    }

    /// Finds the account that a token belongs to. A token is the client ID, a dot and a secret.
    fn account_of_token(
        &self,
        token: &str,
        secret_of: fn(&Tokens) -> &SecretString,
    ) -> Result<Arc<AccountState>, RequestFailure> {
        let (client_id, presented) = token.split_once('.').ok_or(RequestFailure::Unauthorized)?;
        let account = self.account(client_id)?;
        let is_valid = match &*account.tokens.lock() {
            Some(tokens) => secret::is(secret_of(tokens), presented),
            None => false,
        };
        if !is_valid {
            return Err(RequestFailure::Unauthorized);
        }
        Ok(account)
    }
}

impl Tokens {
    fn random() -> Self {
        Self {
            access: secret::random(),
            refresh: secret::random(),
        }
    }
}

impl AccountState {
    /// Issues the account's tokens. They are valid as long as the account is open; the reply states
    /// lifetimes only because POIs expect them.
    fn issue_tokens(&self) -> Json<TokenReply> {
        let mut tokens = self.tokens.lock();
        let tokens = tokens.get_or_insert_with(Tokens::random);
        let token =
            |secret: &SecretString| format!("{}.{}", self.client_id, secret.expose_secret());
        Json(TokenReply {
            token_type: "Bearer",
            access_token: token(&tokens.access),
            expires_in: 300,
            refresh_token: token(&tokens.refresh),
            refresh_expires_in: 1800,
        })
    }
}

pub async fn log_in(
    State(switcloud): State<Arc<Embedded>>,
    form: Result<Form<LoginForm>, FormRejection>,
) -> Result<Json<TokenReply>, RequestFailure> {
    let Form(form) = form?;
    let account = switcloud.account(&form.client_id.unwrap_or_default())?;
    let presented = form.client_secret.unwrap_or_default();
    if form.grant_type != "client_credentials" || !secret::is(&account.client_secret, &presented) {
        return Err(RequestFailure::Unauthorized);
    }
    Ok(account.issue_tokens())
}

pub async fn refresh(
    State(switcloud): State<Arc<Embedded>>,
    form: Result<Form<RefreshForm>, FormRejection>,
) -> Result<Json<TokenReply>, RequestFailure> {
    let Form(form) = form?;
    let account = switcloud.account_of_token(&form.refresh_token, |tokens| &tokens.refresh)?;
    Ok(account.issue_tokens())
}

pub async fn revoke(
    State(switcloud): State<Arc<Embedded>>,
    form: Result<Form<RefreshForm>, FormRejection>,
) -> Result<Json<()>, RequestFailure> {
    let Form(form) = form?;
    let account = switcloud.account_of_token(&form.refresh_token, |tokens| &tokens.refresh)?;
    *account.tokens.lock() = Some(Tokens::random());
    Ok(Json(()))
}

/// The account that a request's bearer token belongs to.
pub struct AuthenticatedAccount(pub(super) Arc<AccountState>);

impl FromRequestParts<Arc<Embedded>> for AuthenticatedAccount {
    type Rejection = RequestFailure;

    async fn from_request_parts(
        parts: &mut Parts,
        switcloud: &Arc<Embedded>,
    ) -> Result<Self, RequestFailure> {
        let Some(token) = secret::bearer(parts.headers.get(AUTHORIZATION)) else {
            return Err(RequestFailure::Unauthorized);
        };
        let account = switcloud.account_of_token(token, |tokens| &tokens.access)?;
        Ok(Self(account))
    }
}
