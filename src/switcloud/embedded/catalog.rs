//! Configurations as Switcloud's API serves them: trees of objects that each have an ID.

use std::{collections::HashMap, sync::Arc};

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use uuid::Uuid;

use crate::model::{BinScope, Config, EmvScope};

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
        let emv_config = config
            .emv_scope
            .as_ref()
            .map(|scope| self.add_emv_config(scope));
        let capk_list = config.capk_scope.as_ref().map(|scope| {
            let list = &scope.capk_list;
            self.add_list("capk-lists", &list.name, "capks", &list.capks, &scope.capks)
        });
        let cr_list = config.cr_scope.as_ref().map(|scope| {
            let list = &scope.cr_list;
            self.add_list("cr-lists", &list.name, "crs", &list.crs, &scope.crs)
        });
        let bin_config = config
            .bin_scope
            .as_ref()
            .map(|scope| self.add_bin_config(scope));
        let names = config.poi_config.as_ref();
        let name = names.and_then(|names| names.name.as_deref());
        let name = name.unwrap_or("swittest");
        let relations = [
            Relation::One("emv_config", emv_config),
            Relation::One("capk_list", capk_list),
            Relation::One("cr_list", cr_list),
            Relation::One("bin_config", bin_config),
        ];
        self.add("poi-configs", &NameOnly { name }, &relations)
    }

    fn add_emv_config(&mut self, scope: &EmvScope) -> Uuid {
        let nominal = self.add_emv_list(scope, &scope.emv_config.emv_nominal_list);
        let failsafe = match &scope.emv_config.emv_failsafe_list {
            Some(key) => self.add_emv_list(scope, key),
            None => None,
        };
        let name = &scope.emv_config.name;
        let relations = [
            Relation::One("emv_nominal_list", nominal),
            Relation::One("emv_failsafe_list", failsafe),
        ];
        self.add("emv-configs", &NameOnly { name }, &relations)
    }

    fn add_emv_list(&mut self, scope: &EmvScope, key: &str) -> Option<Uuid> {
        let list = scope.emv_lists.get(key)?;
        Some(self.add_list("emv-lists", &list.name, "emvs", &list.emvs, &scope.emvs))
    }

    fn add_bin_config(&mut self, scope: &BinScope) -> Uuid {
        let mut lists = Vec::new();
        for key in &scope.bin_config.bin_lists {
            if let Some(list) = scope.bin_lists.get(key) {
                lists.push(self.add_list("bin-lists", &list.name, "bins", &list.bins, &scope.bins));
            }
        }
        let name = &scope.bin_config.name;
        let relations = [Relation::Many("bin_lists", &lists)];
        self.add("bin-configs", &NameOnly { name }, &relations)
    }

    fn add_list<T: Serialize>(
        &mut self,
        kind: &'static str,
        name: &str,
        member_kind: &'static str,
        keys: &[String],
        entries: &IndexMap<String, T>,
    ) -> Uuid {
        let mut members = Vec::new();
        for key in keys {
            if let Some(entry) = entries.get(key) {
                members.push(self.add(member_kind, entry, &[]));
            }
        }
        let relations = [Relation::Many(member_kind, &members)];
        self.add(kind, &NameOnly { name }, &relations)
    }

    fn add<T: Serialize>(
        &mut self,
        kind: &'static str,
        fields: &T,
        relations: &[Relation<'_>],
    ) -> Uuid {
        let id = Uuid::new_v4();
        let entry = CatalogEntry {
            kind,
            without_related: self.json(id, fields, relations, Expansion::WithoutRelated),
            with_related: self.json(id, fields, relations, Expansion::WithRelated),
        };
        self.objects.insert(id, entry);
        id
    }

    fn json<T: Serialize>(
        &self,
        id: Uuid,
        fields: &T,
        relations: &[Relation<'_>],
        depth: Expansion,
    ) -> Box<RawValue> {
        let mut related = IndexMap::new();
        for relation in relations {
            let key = match *relation {
                Relation::One(key, related_id) => {
                    related.insert(format!("{key}_id"), related_id.map(Related::Id));
                    key
                }
                Relation::Many(key, _) => key,
            };
            let objects = match depth {
                Expansion::WithRelated => self.inline(*relation),
                Expansion::WithoutRelated => None,
            };
            related.insert(key.to_owned(), objects);
        }
        let object = CatalogObject {
            id,
            organization_id: self.organization_id,
            fields,
            related,
        };
        to_raw_value(&object).expect("a scope has only text keys")
    }

    /// Returns the objects that a relation refers to. They must have been added already.
    fn inline(&self, relation: Relation<'_>) -> Option<Related<'_>> {
        match relation {
            Relation::One(_, None) => None,
            Relation::One(_, Some(id)) => Some(Related::One(&self.objects[&id].with_related)),
            Relation::Many(_, ids) => {
                let objects = ids.iter().map(|id| &*self.objects[id].with_related);
                Some(Related::Many(objects.collect()))
            }
        }
    }
}
