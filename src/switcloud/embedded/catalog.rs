//! Configurations as Switcloud's API serves them: trees of objects that each have an ID.

use std::{collections::HashMap, sync::Arc};

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use uuid::Uuid;

use crate::model::Config;

/// The objects of one configuration, as JSON that is ready to send.
pub(super) struct Catalog {
    pub config: Arc<Config>,
    /// The ID of its POI config.
    pub id: Uuid,
    organization_id: Uuid,
    objects: HashMap<Uuid, CatalogEntry>,
}

struct CatalogEntry {
    /// The `kind` in the object's path, `/api/config/{kind}/{id}`.
    kind: &'static str,
    without_related: Box<RawValue>,
    with_related: Box<RawValue>,
}

/// Whether an object is served with the objects that it refers to inlined.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Expansion {
    WithoutRelated,
    WithRelated,
}

/// A key under which an object refers to others.
#[derive(Clone, Copy)]
enum Relation<'a> {
    /// A single object, whose ID is under `{key}_id` and which is inlined under `{key}`.
    One(&'static str, Option<Uuid>),
    /// A list of objects, which appears only when related objects are inlined.
    Many(&'static str, &'a [Uuid]),
}

#[derive(Serialize)]
struct CatalogObject<'a, T> {
    id: Uuid,
    organization_id: Uuid,
    #[serde(flatten)]
    fields: &'a T,
    #[serde(flatten)]
    related: IndexMap<String, Option<Related<'a>>>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum Related<'a> {
    Id(Uuid),
    One(&'a RawValue),
    Many(Vec<&'a RawValue>),
}

#[derive(Serialize)]
struct NameOnly<'a> {
    name: &'a str,
}

impl Catalog {
    pub fn new(organization_id: Uuid, config: Arc<Config>) -> Self {
        let mut catalog = Self {
            config: config.clone(),
            id: Uuid::nil(),
            organization_id,
            objects: HashMap::new(),
        };
        catalog.id = catalog.publish(&config);
        catalog
    }

    pub fn get(&self, kind: &str, id: Uuid, depth: Expansion) -> Option<Box<RawValue>> {
        let object = self.objects.get(&id).filter(|object| object.kind == kind)?;
        Some(match depth {
            Expansion::WithoutRelated => object.without_related.clone(),
            Expansion::WithRelated => object.with_related.clone(),
        })
    }

    /// Adds a configuration, and returns the ID of its POI config.
    fn publish(&mut self, config: &Config) -> Uuid {
        let emv_config = config.emv_scope.as_ref().map(|scope| {
            let mut list = |key: &String| {
                let list = scope.emv_lists.get(key)?;
                Some(self.add_list("emv-lists", &list.name, "emvs", &list.emvs, &scope.emvs))
            };
            let nominal =
                Relation::One("emv_nominal_list", list(&scope.emv_config.emv_nominal_list));
            let failsafe = Relation::One(
                "emv_failsafe_list",
                scope.emv_config.emv_failsafe_list.as_ref().and_then(list),
            );
            self.add(
                "emv-configs",
                &NameOnly {
                    name: &scope.emv_config.name,
                },
                &[nominal, failsafe],
            )
        });
        let capk_list = config.capk_scope.as_ref().map(|scope| {
            self.add_list(
                "capk-lists",
                &scope.capk_list.name,
                "capks",
                &scope.capk_list.capks,
                &scope.capks,
            )
        });
        let cr_list = config.cr_scope.as_ref().map(|scope| {
            self.add_list(
                "cr-lists",
                &scope.cr_list.name,
                "crs",
                &scope.cr_list.crs,
                &scope.crs,
            )
        });
        let bin_config = config.bin_scope.as_ref().map(|scope| {
            let lists = scope
                .bin_config
                .bin_lists
                .iter()
                .filter_map(|key| scope.bin_lists.get(key));
            let lists: Vec<_> = lists
                .map(|list| self.add_list("bin-lists", &list.name, "bins", &list.bins, &scope.bins))
                .collect();
            self.add(
                "bin-configs",
                &NameOnly {
                    name: &scope.bin_config.name,
                },
                &[Relation::Many("bin_lists", &lists)],
            )
        });
        let name = config
            .poi_config
            .as_ref()
            .and_then(|names| names.name.as_deref())
            .unwrap_or("swittest");
        let scopes = [
            ("emv_config", emv_config),
            ("capk_list", capk_list),
            ("cr_list", cr_list),
            ("bin_config", bin_config),
        ];
        self.add(
            "poi-configs",
            &NameOnly { name },
            &scopes.map(|(key, id)| Relation::One(key, id)),
        )
    }

    fn add_list<T: Serialize>(
        &mut self,
        kind: &'static str,
        name: &str,
        member_kind: &'static str,
        keys: &[String],
        entries: &IndexMap<String, T>,
    ) -> Uuid {
        let members: Vec<_> = keys
            .iter()
            .filter_map(|key| entries.get(key))
            .map(|entry| self.add(member_kind, entry, &[]))
            .collect();
        self.add(
            kind,
            &NameOnly { name },
            &[Relation::Many(member_kind, &members)],
        )
    }

    fn add<T: Serialize>(
        &mut self,
        kind: &'static str,
        fields: &T,
        relations: &[Relation<'_>],
    ) -> Uuid {
        let id = Uuid::new_v4();
        let inlined = |id: &Uuid| &*self.objects[id].with_related;
        let json = |depth: Expansion| {
            let mut related = IndexMap::new();
            for relation in relations {
                let (key, objects) = match *relation {
                    Relation::Many(key, ids) => {
                        (key, Some(Related::Many(ids.iter().map(inlined).collect())))
                    }
                    Relation::One(key, id) => {
                        related.insert(format!("{key}_id"), id.map(Related::Id));
                        (key, id.as_ref().map(inlined).map(Related::One))
                    }
                };
                related.insert(
                    key.to_owned(),
                    objects.filter(|_| depth == Expansion::WithRelated),
                );
            }
            to_raw_value(&CatalogObject {
                id,
                organization_id: self.organization_id,
                fields,
                related,
            })
            .expect("a scope has only text keys")
        };
        let object = CatalogEntry {
            kind,
            without_related: json(Expansion::WithoutRelated),
            with_related: json(Expansion::WithRelated),
        };
        self.objects.insert(id, object);
        id
    }
}
