//! Checks that a remote Switcloud accepts the logins in the settings, and knows the POIs.

use std::sync::Arc;

use reqwest::{Method, StatusCode};
use serde::de::IgnoredAny;

use super::{
    client::{UserClient, UserRole},
    server::{Server, poi_uuid},
};
use crate::model::PoiId;

pub enum SetupCheck {
    Passed,
    Failed(String),
    /// Switcloud gave no definite answer.
    Inconclusive(String),
}

impl Server {
    /// Checks both logins, and that each POI is registered. Calls `report` with the description and
    /// the result of each check.
    pub async fn check(
        self: &Arc<Self>,
        pois: &[PoiId],
        mut report: impl FnMut(String, SetupCheck),
    ) {
        let admin = UserClient::new(self.clone(), UserRole::Admin, &self.settings.logins);
        let machine = UserClient::new(self.clone(), UserRole::Machine, &self.settings.logins);
        let mut logged_in = None;
        for client in [&admin, &machine] {
            let finding = match client.log_in().await {
                Ok(()) => {
                    logged_in.get_or_insert(client);
                    SetupCheck::Passed
                }
                Err(failure) if failure.is_final => SetupCheck::Failed(failure.to_string()),
                Err(failure) => SetupCheck::Inconclusive(failure.to_string()),
            };
            report(format!("the {}'s login", client.role), finding);
        }
        for poi in pois {
            let finding = check_registration(poi, logged_in).await;
            report(format!("the registration of POI {poi}"), finding);
        }
    }
}

async fn check_registration(poi: &PoiId, logged_in: Option<&UserClient>) -> SetupCheck {
    let id = match poi_uuid(poi) {
        Ok(id) => id,
        Err(why) => return SetupCheck::Failed(why),
    };
    let Some(client) = logged_in else {
        return SetupCheck::Inconclusive("it takes a login to ask".to_owned());
    };
    let path = format!("/api/bom/pois/{id}");
    match client.call(Method::GET, &path, None::<&()>).await {
        Ok(IgnoredAny) => SetupCheck::Passed,
        Err(failure) if failure.status == Some(StatusCode::NOT_FOUND) => {
            SetupCheck::Failed(failure.to_string())
        }
        Err(failure) => SetupCheck::Inconclusive(failure.to_string()),
    }
}
