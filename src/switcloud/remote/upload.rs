//! Uploads each configuration once for a run, and removes it afterwards.

use std::sync::Arc;

use futures_util::future::join_all;
use indexmap::{IndexMap, IndexSet};
use reqwest::{Method, StatusCode};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_with::skip_serializing_none;
use uuid::Uuid;

use super::{
    RemoteSession,
    client::{CallError, CallResult},
};
use crate::{
    model::{Config, Scope},
    store::Upload,
};

/// The kinds of object in the order of deletion, so that no object is deleted while another refers
/// to it.
const REMOVAL_ORDER: [&[&str]; 4] = [
    &["poi-configs"],
    &["emv-configs", "bin-configs"],
    &["emv-lists", "capk-lists", "cr-lists", "bin-lists"],
    &["emvs", "capks", "crs", "bins"],
];

/// The configurations and scopes that a run has already uploaded, with their IDs in Switcloud.
#[derive(Default)]
pub struct UploadCache {
    configs: Vec<(Arc<Config>, CallResult<Uuid>)>,
    scopes: Vec<(Scope, Uuid)>,
}

#[derive(Deserialize)]
struct CreatedObject {
    id: Uuid,
}

/// The body for creating any object that consists of a name and references to other objects.
#[skip_serializing_none]
#[derive(Default, Serialize)]
struct NamedObject<'a> {
    name: &'a str,
    emv_nominal_list_id: Option<Uuid>,
    emv_failsafe_list_id: Option<Uuid>,
    emv_config_id: Option<Uuid>,
    capk_list_id: Option<Uuid>,
    cr_list_id: Option<Uuid>,
    bin_config_id: Option<Uuid>,
}

/// Waits for every call before returning the first error. A cancelled call might still create an
/// object, which would then never be removed.
async fn finish_all<T>(
    calls: impl IntoIterator<Item = impl Future<Output = CallResult<T>>>,
) -> CallResult<Vec<T>> {
    join_all(calls).await.into_iter().collect()
}

impl RemoteSession {
    /// Uploads a configuration unless this run already has, and returns the ID of its POI config.
    pub(super) async fn upload(&self, config: &Arc<Config>) -> CallResult<Uuid> {
        let mut uploaded = self.uploaded.lock().await;
        if let Some((_, known)) = uploaded
            .configs
            .iter()
            .find(|(known, _)| Arc::ptr_eq(known, config) || known == config)
        {
            return known.clone();
        }
        let id = self.upload_config(config, &mut uploaded.scopes).await;
        if matches!(id, Ok(_) | Err(CallError { is_final: true, .. })) {
            uploaded.configs.push((config.clone(), id.clone()));
        }
        id
    }

    async fn upload_config(
        &self,
        config: &Config,
        known: &mut Vec<(Scope, Uuid)>,
    ) -> CallResult<Uuid> {
        if config.emv_scope.is_none() {
            return Err(CallError::local(
                "a remote Switcloud needs at least one application; give the payment an emv_config",
            ));
        }
        let name = config
            .poi_config
            .as_ref()
            .and_then(|names| names.name.as_deref());
        let mut poi_config = NamedObject {
            name: name.unwrap_or("swittest"),
            ..NamedObject::default()
        };
        for scope in config.scopes() {
            let id = match known.iter().find(|(other, _)| *other == scope) {
                Some((_, id)) => *id,
                None => {
                    known
                        .push_mut((scope.clone(), self.upload_scope(&scope).await?))
                        .1
                }
            };
            match scope {
                Scope::Emv(_) => poi_config.emv_config_id = Some(id),
                Scope::Capk(_) => poi_config.capk_list_id = Some(id),
                Scope::Cr(_) => poi_config.cr_list_id = Some(id),
                Scope::Bin(_) => poi_config.bin_config_id = Some(id),
            }
        }
        self.create("poi-configs", &poi_config).await
    }

    async fn upload_scope(&self, scope: &Scope) -> CallResult<Uuid> {
        let name = scope.name();
        match scope {
            Scope::Capk(scope) => {
                self.upload_list("capk", name, &scope.capk_list.capks, &scope.capks)
                    .await
            }
            Scope::Cr(scope) => {
                self.upload_list("cr", name, &scope.cr_list.crs, &scope.crs)
                    .await
            }
            Scope::Emv(scope) => {
                let list = |key: &String| {
                    self.upload_list(
                        "emv",
                        &scope.emv_lists[key].name,
                        &scope.emv_lists[key].emvs,
                        &scope.emvs,
                    )
                };
                let nominal = list(&scope.emv_config.emv_nominal_list).await?;
                let failsafe = match &scope.emv_config.emv_failsafe_list {
                    Some(key) if *key == scope.emv_config.emv_nominal_list => Some(nominal),
                    Some(key) => Some(list(key).await?),
                    None => None,
                };
                self.create(
                    "emv-configs",
                    &NamedObject {
                        name,
                        emv_nominal_list_id: Some(nominal),
                        emv_failsafe_list_id: failsafe,
                        ..NamedObject::default()
                    },
                )
                .await
            }
            Scope::Bin(scope) => {
                let lists: Vec<_> = scope
                    .bin_config
                    .bin_lists
                    .iter()
                    .map(|key| &scope.bin_lists[key])
                    .map(|list| self.upload_list("bin", &list.name, &list.bins, &scope.bins))
                    .collect();
                self.create_with_members("bin-configs", name, "bin-list", finish_all(lists).await?)
                    .await
            }
        }
    }

    async fn upload_list(
        &self,
        member: &str,
        name: &str,
        keys: &[String],
        entries: &IndexMap<String, impl Serialize>,
    ) -> CallResult<Uuid> {
        let kind = format!("{member}s");
        let creations: Vec<_> = keys
            .iter()
            .collect::<IndexSet<_>>()
            .into_iter()
            .map(|key| self.create(&kind, &entries[key]))
            .collect();
        self.create_with_members(
            &format!("{member}-lists"),
            name,
            member,
            finish_all(creations).await?,
        )
        .await
    }

    /// Creates an object and links the members to it, one at a time so that they keep their order.
    async fn create_with_members(
        &self,
        kind: &str,
        name: &str,
        member: &str,
        members: Vec<Uuid>,
    ) -> CallResult<Uuid> {
        let id = self
            .create(
                kind,
                &NamedObject {
                    name,
                    ..NamedObject::default()
                },
            )
            .await?;
        for one in members {
            self.call_without_body(
                Method::POST,
                format!("/api/config/{kind}/{id}/{member}/{one}"),
            )
            .await?;
        }
        Ok(id)
    }

    async fn create(&self, kind: &str, object: &impl Serialize) -> CallResult<Uuid> {
        self.store
            .health()
            .map_err(|trouble| CallError::local(trouble.to_string()))?;
        let permit = self.calls.acquire().await;
        let CreatedObject { id } = self
            .admin
            .call(Method::POST, &format!("/api/config/{kind}"), Some(object))
            .await?;
        drop(permit);
        self.store
            .note_upload(Upload {
                server: self.admin.server.url.clone(),
                run: self.run,
                kind: kind.to_owned(),
                id,
            })
            .await;
        Ok(id)
    }

    async fn call_without_body(&self, method: Method, path: String) -> CallResult<()> {
        let _permit = self.calls.acquire().await;
        self.admin
            .call::<IgnoredAny>(method, &path, None::<&()>)
            .await
            .map(drop)
    }

    /// Deletes exactly the objects that the store has recorded for this run. An object that cannot
    /// be deleted now stays recorded, and the daemon tries again at its next start.
    pub(in crate::switcloud) async fn clean_up(&self) {
        let uploads = match self
            .store
            .uploads(&self.admin.server.url, Some(self.run))
            .await
        {
            Ok(uploads) => uploads,
            Err(error) => {
                return tracing::warn!(%error, "cannot tell what to remove from Switcloud");
            }
        };
        for kinds in REMOVAL_ORDER {
            let removals: Vec<_> = uploads
                .iter()
                .filter(|upload| kinds.contains(&upload.kind.as_str()))
                .map(|upload| self.remove(upload))
                .collect();
            if let Err(failure) = finish_all(removals).await {
                return tracing::warn!(run = %self.run, cause = failure.to_string(), "cannot remove a configuration from Switcloud; the next start tries again");
            }
        }
    }

    async fn remove(&self, upload: &Upload) -> CallResult<()> {
        match self
            .call_without_body(
                Method::DELETE,
                format!("/api/config/{}/{}", upload.kind, upload.id),
            )
            .await
        {
            Ok(())
            | Err(CallError {
                status: Some(StatusCode::NOT_FOUND),
                ..
            }) => self.store.forget_upload(upload.id).await,
            Err(failure) => return Err(failure),
        }
        Ok(())
    }
}
