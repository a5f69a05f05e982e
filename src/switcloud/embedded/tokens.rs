//! Logging in, and knowing who calls.

use std::sync::Arc;

use axum::{
    Form, Json,
    extract::{FromRequestParts, State, rejection::FormRejection},
    http::{header::AUTHORIZATION, request::Parts},
};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::{
    Embedded,
    account::{Books, Tokens},
    refusal::Refusal,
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
    fn books(&self, client_id: &str) -> Result<Arc<Books>, Refusal> {
        self.accounts.lock().get(client_id).cloned().ok_or(Refusal::Unauthorized)
    }

    /// A token is its account's client ID, a dot, and a secret.
    fn books_of_token(
        &self,
        token: &str,
        secret_of: fn(&Tokens) -> &SecretString,
    ) -> Result<Arc<Books>, Refusal> {
        let (client_id, guess) = token.split_once('.').ok_or(Refusal::Unauthorized)?;
        let books = self.books(client_id)?;
        let is_right =
            books.tokens.lock().as_ref().is_some_and(|tokens| secret::is(secret_of(tokens), guess));
        is_right.then_some(books).ok_or(Refusal::Unauthorized)
    }
}

impl Books {
    /// The tokens last as long as the account; the lifetimes are those that a POI expects to be told.
    fn grant(&self) -> Json<TokenReply> {
        let mut tokens = self.tokens.lock();
        let tokens =
            tokens.get_or_insert_with(|| Tokens { access: secret::random(), refresh: secret::random() });
        let token = |secret: &SecretString| format!("{}.{}", self.client_id, secret.expose_secret());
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
) -> Result<Json<TokenReply>, Refusal> {
    let Form(form) = form?;
    let books = switcloud.books(&form.client_id.unwrap_or_default())?;
    let is_right = form.grant_type == "client_credentials"
        && secret::is(&books.client_secret, &form.client_secret.unwrap_or_default());
    is_right.then(|| books.grant()).ok_or(Refusal::Unauthorized)
}

pub async fn refresh(
    State(switcloud): State<Arc<Embedded>>,
    form: Result<Form<RefreshForm>, FormRejection>,
) -> Result<Json<TokenReply>, Refusal> {
    Ok(switcloud.books_of_token(&form?.refresh_token, |tokens| &tokens.refresh)?.grant())
}

pub async fn revoke(
    State(switcloud): State<Arc<Embedded>>,
    form: Result<Form<RefreshForm>, FormRejection>,
) -> Result<Json<()>, Refusal> {
    let books = switcloud.books_of_token(&form?.refresh_token, |tokens| &tokens.refresh)?;
    *books.tokens.lock() = Some(Tokens { access: secret::random(), refresh: secret::random() });
    Ok(Json(()))
}

/// The account whose token a request bears.
pub struct Caller(pub(super) Arc<Books>);

impl FromRequestParts<Arc<Embedded>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, switcloud: &Arc<Embedded>) -> Result<Self, Refusal> {
        let token = secret::bearer(parts.headers.get(AUTHORIZATION)).ok_or(Refusal::Unauthorized)?;
        switcloud.books_of_token(token, |tokens| &tokens.access).map(Self)
    }
}
