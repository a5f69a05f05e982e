//! Logging in.

use axum::{
    Form, Json,
    extract::{State, rejection::FormRejection},
};
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};

use super::{Reply, refusal::form};
use crate::{
    api::{
        Shared,
        auth::{Access, Keys, Principal},
    },
    model::ProblemCode,
};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Grant {
    Password,
    ClientCredentials,
}

#[derive(Deserialize)]
pub struct Login {
    grant_type: Grant,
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
pub struct Refresh {
    #[serde(default)]
    refresh_token: String,
}

#[derive(Serialize)]
pub struct Granted {
    token_type: &'static str,
    access_token: String,
    expires_in: u64,
    refresh_token: String,
    refresh_expires_in: u64,
}

fn grant(keys: &Keys, holder: Option<Principal>) -> Reply<Granted> {
    let holder = holder
        .ok_or_else(|| ProblemCode::Unauthorized.because("these credentials are wrong, or have expired"))?;
    let access = keys.access_tokens.issue(holder.clone());
    Ok(Json(Granted {
        token_type: "Bearer",
        access_token: access.expose_secret().to_owned(),
        expires_in: keys.access_tokens.lifetime.as_secs(),
        refresh_token: keys.refresh_tokens.issue((holder, access)).expose_secret().to_owned(),
        refresh_expires_in: keys.refresh_tokens.lifetime.as_secs(),
    }))
}

/// Ends a refresh token, and the access token that came with it.
fn retire(keys: &Keys, refresh_token: &str) -> Option<Principal> {
    let (holder, access) = keys.refresh_tokens.revoke(refresh_token)?;
    keys.access_tokens.revoke(access.expose_secret());
    Some(holder)
}

pub async fn log_in(State(api): Shared, login: Result<Form<Login>, FormRejection>) -> Reply<Granted> {
    let (keys, login) = (&api.keys, form(login)?);
    let holder = match login.grant_type {
        // An open API needs no token, but its clients still ask for one.
        _ if keys.is_open() => Some(Principal { name: "anyone".to_owned(), access: Access::Full }),
        Grant::Password => keys.user(&login.username, login.password).await,
        Grant::ClientCredentials => {
            keys.token(&login.client_secret).filter(|holder| holder.name == login.client_id)
        }
    };
    grant(keys, holder)
}

pub async fn refresh(State(api): Shared, refresh: Result<Form<Refresh>, FormRejection>) -> Reply<Granted> {
    grant(&api.keys, retire(&api.keys, &form(refresh)?.refresh_token))
}

pub async fn revoke(State(api): Shared, refresh: Result<Form<Refresh>, FormRejection>) -> Reply<()> {
    retire(&api.keys, &form(refresh)?.refresh_token);
    Ok(Json(()))
}
