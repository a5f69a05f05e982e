//! Uploads each configuration once for a run, and removes it afterwards.

use std::sync::Arc;

use futures_util::future::join_all;
use indexmap::{IndexMap, IndexSet};
use reqwest::{Method, StatusCode};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_with::skip_serializing_none;
use uuid::Uuid;

use super::{
    error::{CallError, CallResult},
    session::RemoteSession,
};
use crate::{
    model::{BinScope, Config, EmvScope, Scope},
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
        for (known, result) in &uploaded.configs {
            if Arc::ptr_eq(known, config) || known == config {
                return result.clone();
            }
        }
        let result = self.upload_config(config, &mut uploaded.scopes).await;
        let is_final = match &result {
            Ok(_) => true,
            Err(failure) => failure.is_final,
        };
        if is_final {
            uploaded.configs.push((config.clone(), result.clone()));
        }
        result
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
                    let id = self.upload_scope(&scope).await?;
                    known.push((scope.clone(), id));
                    id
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
            Scope::Emv(scope) => self.upload_emv_config(name, scope).await,
            Scope::Bin(scope) => self.upload_bin_config(name, scope).await,
        }
    }

    async fn upload_emv_config(&self, name: &str, scope: &EmvScope) -> CallResult<Uuid> {
        let nominal_key = &scope.emv_config.emv_nominal_list;
        let nominal = self.upload_emv_list(scope, nominal_key).await?;
        let failsafe = match &scope.emv_config.emv_failsafe_list {
            Some(key) if key == nominal_key => Some(nominal),
            Some(key) => Some(self.upload_emv_list(scope, key).await?),
            None => None,
        };
        let emv_config = NamedObject {
            name,
            emv_nominal_list_id: Some(nominal),
            emv_failsafe_list_id: failsafe,
            ..NamedObject::default()
        };
        self.create("emv-configs", &emv_config).await
    }

    async fn upload_emv_list(&self, scope: &EmvScope, key: &str) -> CallResult<Uuid> {
        let list = &scope.emv_lists[key];
        self.upload_list("emv", &list.name, &list.emvs, &scope.emvs)
            .await
    }

    async fn upload_bin_config(&self, name: &str, scope: &BinScope) -> CallResult<Uuid> {
        let mut uploads = Vec::new();
        for key in &scope.bin_config.bin_lists {
            let list = &scope.bin_lists[key];
            uploads.push(self.upload_list("bin", &list.name, &list.bins, &scope.bins));
        }
        let lists = finish_all(uploads).await?;
        self.create_with_members("bin-configs", name, "bin-list", lists)
            .await
    }

    async fn upload_list(
        &self,
        member: &str,
        name: &str,
        keys: &[String],
        entries: &IndexMap<String, impl Serialize>,
    ) -> CallResult<Uuid> {
        let kind = format!("{member}s");
        let distinct_keys: IndexSet<&String> = keys.iter().collect();
        let mut creations = Vec::new();
        for key in distinct_keys {
            creations.push(self.create(&kind, &entries[key]));
        }
        let members = finish_all(creations).await?;
        let list_kind = format!("{member}-lists");
        self.create_with_members(&list_kind, name, member, members)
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
        let object = NamedObject {
            name,
            ..NamedObject::default()
        };
        let id = self.create(kind, &object).await?;
        for member_id in members {
            let path = format!("/api/config/{kind}/{id}/{member}/{member_id}");
            self.call_without_body(Method::POST, &path).await?;
        }
        Ok(id)
    }

    async fn create(&self, kind: &str, object: &impl Serialize) -> CallResult<Uuid> {
        if let Err(error) = self.store.health() {
            return Err(CallError::local(error.to_string()));
        }
        let path = format!("/api/config/{kind}");
        let permit = self.calls.acquire().await;
        let CreatedObject { id } = self.admin.call(Method::POST, &path, Some(object)).await?;
        drop(permit);
        let upload = Upload {
            server: self.admin.server.url.clone(),
            run: self.run,
            kind: kind.to_owned(),
            id,
        };
        self.store.uploads.note(upload).await;
        Ok(id)
    }

    async fn call_without_body(&self, method: Method, path: &str) -> CallResult<()> {
        let _permit = self.calls.acquire().await;
        self.admin
            .call::<IgnoredAny>(method, path, None::<&()>)
            .await?;
        Ok(())
    }

    /// Deletes exactly the objects that the store has recorded for this run. An object that cannot
    /// be deleted now stays recorded, and the daemon tries again at its next start.
    pub(in crate::switcloud) async fn clean_up(&self) {
        let url = &self.admin.server.url;
        let uploads = match self.store.uploads.list(url, Some(self.run)).await {
            Ok(uploads) => uploads,
            Err(error) => {
                tracing::warn!(%error, "cannot tell what to remove from Switcloud");
                return;
            }
        };
        for kinds in REMOVAL_ORDER {
            let mut removals = Vec::new();
            for upload in &uploads {
                if kinds.contains(&upload.kind.as_str()) {
                    removals.push(self.remove(upload));
                }
            }
            if let Err(failure) = finish_all(removals).await {
                tracing::warn!(
                    run = %self.run,
                    cause = failure.to_string(),
                    "cannot remove a configuration from Switcloud; the next start tries again"
                );
                return;
            }
        }
    }

    async fn remove(&self, upload: &Upload) -> CallResult<()> {
        let path = format!("/api/config/{}/{}", upload.kind, upload.id);
        if let Err(failure) = self.call_without_body(Method::DELETE, &path).await
            && failure.status != Some(StatusCode::NOT_FOUND)
        {
            return Err(failure);
        }
        self.store.uploads.forget(upload.id).await;
        Ok(())
    }
}
