//! Uploading configurations, each once for a run, and removing them.

use std::sync::Arc;

use futures_util::future::join_all;
use indexmap::{IndexMap, IndexSet};
use reqwest::{Method, StatusCode};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use serde_with::skip_serializing_none;
use uuid::Uuid;

use super::{Failure, RemoteSession, Result};
use crate::{
    model::{Config, Scope},
    store::Upload,
};

/// The kinds of object, each after all that may refer to it.
const REMOVAL_ORDER: [&[&str]; 4] = [
    &["poi-configs"],
    &["emv-configs", "bin-configs"],
    &["emv-lists", "capk-lists", "cr-lists", "bin-lists"],
    &["emvs", "capks", "crs", "bins"],
];

#[derive(Default)]
pub struct Uploaded {
    configs: Vec<(Arc<Config>, Result<Uuid>)>,
    scopes: Vec<(Scope, Uuid)>,
}

#[derive(Deserialize)]
struct Created {
    id: Uuid,
}

/// Any object that is a name and references to others.
#[skip_serializing_none]
#[derive(Default, Serialize)]
struct Holder<'a> {
    name: &'a str,
    emv_nominal_list_id: Option<Uuid>,
    emv_failsafe_list_id: Option<Uuid>,
    emv_config_id: Option<Uuid>,
    capk_list_id: Option<Uuid>,
    cr_list_id: Option<Uuid>,
    bin_config_id: Option<Uuid>,
}

/// Lets every call end before it gives the first failure: one that was dropped might still create
/// something, which nobody would then remove.
async fn all<T>(calls: impl IntoIterator<Item = impl Future<Output = Result<T>>>) -> Result<Vec<T>> {
    join_all(calls).await.into_iter().collect()
}

impl RemoteSession {
    /// Gives the ID of the POI config.
    pub(super) async fn upload(&self, config: &Arc<Config>) -> Result<Uuid> {
        let mut uploaded = self.uploaded.lock().await;
        if let Some((_, known)) =
            uploaded.configs.iter().find(|(known, _)| Arc::ptr_eq(known, config) || known == config)
        {
            return known.clone();
        }
        let id = self.upload_config(config, &mut uploaded.scopes).await;
        if id.as_ref().err().is_none_or(|failure| failure.is_final) {
            uploaded.configs.push((config.clone(), id.clone()));
        }
        id
    }

    async fn upload_config(&self, config: &Config, known: &mut Vec<(Scope, Uuid)>) -> Result<Uuid> {
        if config.emv_scope.is_none() {
            return Err(Failure::of_ours(
                "a remote Switcloud needs at least one application; give the payment an emv_config",
            ));
        }
        let name = config.poi_config.as_ref().and_then(|names| names.name.as_deref());
        let mut holder = Holder { name: name.unwrap_or("swittest"), ..Holder::default() };
        for scope in config.scopes() {
            let id = match known.iter().find(|(other, _)| *other == scope) {
                Some((_, id)) => *id,
                None => known.push_mut((scope.clone(), self.upload_scope(&scope).await?)).1,
            };
            *match scope {
                Scope::Emv(_) => &mut holder.emv_config_id,
                Scope::Capk(_) => &mut holder.capk_list_id,
                Scope::Cr(_) => &mut holder.cr_list_id,
                Scope::Bin(_) => &mut holder.bin_config_id,
            } = Some(id);
        }
        self.create("poi-configs", &holder).await
    }

    async fn upload_scope(&self, scope: &Scope) -> Result<Uuid> {
        let name = scope.name();
        match scope {
            Scope::Capk(scope) => self.list("capk", name, &scope.capk_list.capks, &scope.capks).await,
            Scope::Cr(scope) => self.list("cr", name, &scope.cr_list.crs, &scope.crs).await,
            Scope::Emv(scope) => {
                let list = |key: &String| {
                    self.list("emv", &scope.emv_lists[key].name, &scope.emv_lists[key].emvs, &scope.emvs)
                };
                let nominal = list(&scope.emv_config.emv_nominal_list).await?;
                let failsafe = match &scope.emv_config.emv_failsafe_list {
                    Some(key) if *key != scope.emv_config.emv_nominal_list => Some(list(key).await?),
                    same => same.as_ref().map(|_| nominal),
                };
                self.create(
                    "emv-configs",
                    &Holder {
                        name,
                        emv_nominal_list_id: Some(nominal),
                        emv_failsafe_list_id: failsafe,
                        ..Holder::default()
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
                    .map(|list| self.list("bin", &list.name, &list.bins, &scope.bins))
                    .collect();
                self.gather("bin-configs", name, "bin-list", all(lists).await?).await
            }
        }
    }

    async fn list(
        &self,
        member: &str,
        name: &str,
        keys: &[String],
        entries: &IndexMap<String, impl Serialize>,
    ) -> Result<Uuid> {
        let kind = format!("{member}s");
        let creations: Vec<_> = keys
            .iter()
            .collect::<IndexSet<_>>()
            .into_iter()
            .map(|key| self.create(&kind, &entries[key]))
            .collect();
        self.gather(&format!("{member}-lists"), name, member, all(creations).await?).await
    }

    /// Creates an object, and makes these its members. They are linked one at a time, to keep their order.
    async fn gather(&self, kind: &str, name: &str, member: &str, members: Vec<Uuid>) -> Result<Uuid> {
        let id = self.create(kind, &Holder { name, ..Holder::default() }).await?;
        for one in members {
            self.bodiless(Method::POST, format!("/api/config/{kind}/{id}/{member}/{one}")).await?;
        }
        Ok(id)
    }

    async fn create(&self, kind: &str, object: &impl Serialize) -> Result<Uuid> {
        self.store.health().map_err(|trouble| Failure::of_ours(trouble.to_string()))?;
        let turn = self.calls.acquire().await;
        let Created { id } =
            self.admin.call(Method::POST, &format!("/api/config/{kind}"), Some(object)).await?;
        drop(turn);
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

    async fn bodiless(&self, method: Method, path: String) -> Result<()> {
        let _turn = self.calls.acquire().await;
        self.admin.call::<IgnoredAny>(method, &path, None::<&()>).await.map(drop)
    }

    /// Deletes what the store says that this run created, and nothing else. What cannot be deleted now
    /// stays noted, for the next start.
    pub(in crate::switcloud) async fn clean_up(&self) {
        let uploads = match self.store.uploads(&self.admin.server.url, Some(self.run)).await {
            Ok(uploads) => uploads,
            Err(error) => return tracing::warn!(%error, "cannot tell what to remove from Switcloud"),
        };
        for kinds in REMOVAL_ORDER {
            let removals: Vec<_> = uploads
                .iter()
                .filter(|upload| kinds.contains(&upload.kind.as_str()))
                .map(|upload| self.remove(upload))
                .collect();
            if let Err(failure) = all(removals).await {
                return tracing::warn!(run = %self.run, cause = failure.to_string(), "cannot remove a configuration from Switcloud; the next start tries again");
            }
        }
    }

    async fn remove(&self, upload: &Upload) -> Result<()> {
        match self.bodiless(Method::DELETE, format!("/api/config/{}/{}", upload.kind, upload.id)).await {
            Ok(()) | Err(Failure { status: Some(StatusCode::NOT_FOUND), .. }) => {
                self.store.forget_upload(upload.id).await
            }
            Err(failure) => return Err(failure),
        }
        Ok(())
    }
}
