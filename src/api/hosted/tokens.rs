//! Logging in.

use axum::{
    Form, Json,
    extract::{State, rejection::FormRejection},
};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use super::error::{HostedReply, form};
use crate::{
    api::{
        ApiState,
        auth::{Access, Authenticator, Principal},
    },
    model::ProblemCode,
};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum GrantType {
    Password,
    ClientCredentials,
}

#[derive(Deserialize)]
pub struct TokenForm {
    grant_type: GrantType,
    #[serde(default)]
    username: String,
    #[serde(default)]
    password: String,
    #[serde(default)]
    client_id: String,
    #[serde(default)]
    client_secret: String,
}

#[derive(Deserialize)]
pub struct RefreshTokenForm {
    #[serde(default)]
    refresh_token: String,
}

#[derive(Serialize)]
pub struct TokenPair {
    token_type: &'static str,
    access_token: String,
    expires_in: u64,
    refresh_token: String,
    refresh_expires_in: u64,
}

fn grant(auth: &Authenticator, holder: Option<Principal>) -> HostedReply<TokenPair> {
    let holder = holder.ok_or_else(|| {
        ProblemCode::Unauthorized.because("these credentials are wrong, or have expired")
    })?;
    let access = auth.access_tokens.issue(holder.clone());
    let refresh = auth.refresh_tokens.issue((holder, access.clone()));
    Ok(Json(TokenPair {
        token_type: "Bearer",
        access_token: access.expose_secret().to_owned(),
        expires_in: auth.access_tokens.lifetime.as_secs(),
        refresh_token: refresh.expose_secret().to_owned(),
        refresh_expires_in: auth.refresh_tokens.lifetime.as_secs(),
    }))
}

/// Revokes a refresh token and the access token that was issued with it.
fn revoke_pair(auth: &Authenticator, refresh_token: &str) -> Option<Principal> {
    let (holder, access) = auth.refresh_tokens.revoke(refresh_token)?;
    auth.access_tokens.revoke(access.expose_secret());
    Some(holder)
}

pub async fn log_in(
    State(api): ApiState,
    login: Result<Form<TokenForm>, FormRejection>,
) -> HostedReply<TokenPair> {
    let auth = &api.auth;
    let login = form(login)?;
    let holder = match login.grant_type {
        // An open API needs no token, but its clients still ask for one.
        _ if auth.is_open() => Some(Principal {
            name: "anyone".to_owned(),
            access: Access::Full,
        }),
        GrantType::Password => auth.check_password(&login.username, login.password).await,
        GrantType::ClientCredentials => auth
            .check_token(&login.client_secret)
            .filter(|holder| holder.name == login.client_id),
    };
    grant(auth, holder)
}

pub async fn refresh(
    State(api): ApiState,
    refresh: Result<Form<RefreshTokenForm>, FormRejection>,
) -> HostedReply<TokenPair> {
    let holder = revoke_pair(&api.auth, &form(refresh)?.refresh_token);
    grant(&api.auth, holder)
}

pub async fn revoke(
    State(api): ApiState,
    refresh: Result<Form<RefreshTokenForm>, FormRejection>,
) -> HostedReply<()> {
    revoke_pair(&api.auth, &form(refresh)?.refresh_token);
    Ok(Json(()))
}
