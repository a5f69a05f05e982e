//! A strict Switcloud, written from the API's published description. It refuses unknown keys, empty
//! strings, the wrong role and the deletion of what is still referred to.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use axum::{
    Json, Router,
    body::Bytes,
    extract::State,
    http::{HeaderMap, Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};
use uuid::Uuid;

use super::{POI, Value, json};

/// Each kind's required keys, and its others.
const SCHEMAS: [(&str, &str, &str); 13] = [
    (
        "emvs",
        "kernel aid tlv",
        "name technology_type transaction_type asf",
    ),
    (
        "capks",
        "rid index modulus exponent hash",
        "name hash_type algorithm_type expires_at",
    ),
    ("crs", "rid index serial_number", "name"),
    ("bins", "min_range max_range", "name"),
    ("emv-lists", "name", ""),
    ("capk-lists", "name", ""),
    ("cr-lists", "name", ""),
    ("bin-lists", "name", ""),
    ("bin-configs", "name", ""),
    (
        "emv-configs",
        "name emv_nominal_list_id",
        "emv_failsafe_list_id",
    ),
    (
        "poi-configs",
        "name emv_config_id",
        "capk_list_id cr_list_id bin_config_id",
    ),
    (
        "payments",
        "poi_id poi_config_id",
        "state outcome_status trd authorization completion pin_block",
    ),
    (
        "logs",
        "",
        "meta_data telemetry config trd all_tags apdus trace signals",
    ),
];

/// The latency of a call that [`Fault::Slow`] strikes.
const SLOW: Duration = Duration::from_millis(200);

pub enum Fault {
    Reply(u16, &'static str),
    Stall,
    /// The call is served late, so that a later one can overtake it.
    Slow,
}

#[derive(Default)]
pub struct Books {
    /// By ID: the kind, the object, and the IDs of its members.
    pub objects: BTreeMap<String, (String, Value, Vec<String>)>,
    /// Whether each is the admin's, and how many more calls it is good for.
    tokens: HashMap<String, (bool, usize)>,
    pub calls_per_token: Option<usize>,
    pub latency: Duration,
    /// Every call, the POIs' too.
    pub calls: Vec<(Instant, String)>,
    /// Each strikes the next call that starts so, and is then used up.
    pub faults: Vec<(&'static str, Fault)>,
}

#[derive(Clone)]
pub struct Cloud {
    pub url: String,
    books: Arc<Mutex<Books>>,
}

impl Cloud {
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let cloud = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            books: Arc::default(),
        };
        let routes = Router::new().fallback(handle).with_state(cloud.clone());
        tokio::spawn(axum::serve(listener, routes).into_future());
        cloud
    }

    pub fn books(&self) -> MutexGuard<'_, Books> {
        self.books.lock().unwrap()
    }

    pub fn settings(&self) -> String {
        format!(
            "[switcloud]\nurl = '{}'\nclient_id = 'machine'\nclient_secret = 'machine-secret'\n\
             admin_email = 'admin@lab.example'\nadmin_password = 'admin-secret'\n",
            self.url
        )
    }

    pub fn configuration(&self) -> usize {
        self.books()
            .objects
            .values()
            .filter(|(kind, ..)| !["payments", "logs"].contains(&kind.as_str()))
            .count()
    }

    pub fn count(&self, start: &str) -> usize {
        self.books()
            .calls
            .iter()
            .filter(|(_, call)| call.starts_with(start))
            .count()
    }
}

async fn handle(
    State(cloud): State<Cloud>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let call = format!("{method} {}", uri.path());
    let (latency, fault) = {
        let mut books = cloud.books();
        books.calls.push((Instant::now(), call.clone()));
        let due = books
            .faults
            .iter()
            .position(|(start, _)| call.starts_with(start));
        (books.latency, due.map(|due| books.faults.remove(due).1))
    };
    let delay = match fault {
        Some(Fault::Slow) => SLOW,
        _ => latency,
    };
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
    match fault {
        Some(Fault::Stall) => return std::future::pending().await,
        Some(Fault::Reply(status, body)) => {
            let status = StatusCode::from_u16(status).unwrap();
            return (status, [("retry-after", "0")], body).into_response();
        }
        None | Some(Fault::Slow) => {}
    }
    let creates = method == Method::POST && uri.path() != "/auth/token";
    match cloud.books().serve(&method, &uri, &headers, &body) {
        Ok(Value::Null) => StatusCode::NO_CONTENT.into_response(),
        Ok(object) if creates => (StatusCode::CREATED, Json(object)).into_response(),
        Ok(object) => Json(object).into_response(),
        Err((status, detail)) => {
            let status = StatusCode::from_u16(status).unwrap();
            (status, Json(json!({"detail": detail}))).into_response()
        }
    }
}

type Refusal = (u16, Value);

fn invalid(key: &str, message: &str) -> Refusal {
    (
        422,
        json!([{"loc": ["body", key], "msg": message, "type": "value_error"}]),
    )
}

impl Books {
    fn serve(
        &mut self,
        method: &Method,
        uri: &Uri,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<Value, Refusal> {
        if uri.path() == "/auth/token" {
            return self.log_in(str::from_utf8(body).unwrap());
        }
        let token = headers
            .get("authorization")
            .and_then(|header| self.tokens.get_mut(header.to_str().unwrap()));
        let (is_admin, left) = token
            .filter(|(_, left)| *left > 0)
            .ok_or((401, json!("Token has expired")))?;
        *left -= 1;
        let is_admin = *is_admin;
        let path = uri.path().split('/').skip(2).collect::<Vec<_>>();
        if method != Method::GET && is_admin != (path[0] == "config") {
            return Err((403, json!("Not enough permissions")));
        }
        match (method.as_str(), &path[..]) {
            ("GET", ["bom", "pois", id]) if *id == POI => Ok(json!({"id": id})),
            ("GET", ["bom", "pois", _]) => Err((404, json!("POI not found"))),
            ("GET", [_, kind, id]) => {
                self.find(kind, id)?;
                Ok(self.show(id, uri.query() == Some("with_related=true")))
            }
            ("POST", [_, kind]) => self.create(kind, serde_json::from_slice(body).unwrap()),
            ("POST", ["config", kind, id, member, member_id]) => {
                self.find(kind, id)?;
                self.find(&format!("{member}s"), member_id)?;
                let (_, _, members) = self.objects.get_mut(*id).unwrap();
                members.push((*member_id).to_owned());
                Ok(Value::Null)
            }
            ("PATCH", ["payment", kind, id]) => {
                let update: Value = serde_json::from_slice(body).unwrap();
                self.find(kind, id)?;
                self.check(kind, &update, false)?;
                let (_, object, _) = self.objects.get_mut(*id).unwrap();
                for (key, value) in update.as_object().unwrap() {
                    object[key] = value.clone();
                }
                Ok(self.show(id, false))
            }
            ("DELETE", ["config", kind, id]) => {
                self.find(kind, id)?;
                let refers = |(kind, object, members): &(String, Value, Vec<String>)| {
                    kind != "payments"
                        && (members.iter().any(|member| member == id)
                            || object["id"] != *id && object.to_string().contains(id))
                };
                if self.objects.values().any(refers) {
                    return Err((409, json!("Still in use")));
                }
                self.objects.remove(*id);
                Ok(Value::Null)
            }
            _ => Err((404, json!("Not Found"))),
        }
    }

    fn log_in(&mut self, form: &str) -> Result<Value, Refusal> {
        let mut fields: Vec<_> = form.split('&').collect();
        fields.sort_unstable();
        let is_admin = match fields[..] {
            [
                "grant_type=password",
                "password=admin-secret",
                "username=admin%40lab.example",
            ] => true,
            [
                "client_id=machine",
                "client_secret=machine-secret",
                "grant_type=client_credentials",
            ] => false,
            _ => {
                let decoded: BTreeMap<_, _> = form_urlencoded::parse(form.as_bytes()).collect();
                return Err((
                    401,
                    json!(format!(
                        "Incorrect credentials: {form}, read as {}",
                        json!(decoded)
                    )),
                ));
            }
        };
        let token = Uuid::new_v4().to_string();
        self.tokens.insert(
            format!("Bearer {token}"),
            (is_admin, self.calls_per_token.unwrap_or(usize::MAX)),
        );
        Ok(json!({"token_type": "Bearer", "access_token": token, "expires_in": 300}))
    }

    fn find(&self, kind: &str, id: &str) -> Result<(), Refusal> {
        match self.objects.get(id) {
            Some((known, ..)) if known == kind => Ok(()),
            _ => Err((404, json!("Not found"))),
        }
    }

    fn check(&self, kind: &str, object: &Value, is_new: bool) -> Result<(), Refusal> {
        let (_, required, optional) = SCHEMAS
            .iter()
            .find(|(known, ..)| *known == kind)
            .ok_or((404, json!("Not Found")))?;
        for (key, value) in object.as_object().unwrap() {
            if !required
                .split(' ')
                .chain(optional.split(' '))
                .any(|known| known == key)
            {
                return Err(invalid(key, "Extra inputs are not permitted"));
            } else if value == "" {
                return Err(invalid(key, "String should have at least 1 character"));
            } else if key.ends_with("_id")
                && value
                    .as_str()
                    .is_some_and(|id| id != POI && !self.objects.contains_key(id))
            {
                return Err(invalid(key, "There is no such object"));
            }
        }
        for key in required.split_whitespace() {
            if is_new && object[key].is_null() {
                return Err(invalid(key, "Field required"));
            }
        }
        Ok(())
    }

    fn create(&mut self, kind: &str, mut object: Value) -> Result<Value, Refusal> {
        self.check(kind, &object, true)?;
        let id = Uuid::new_v4().to_string();
        object["id"] = json!(id);
        if kind == "payments" {
            object["log_data_set_id"] = self.create("logs", json!({}))?["id"].clone();
        }
        self.objects
            .insert(id, (kind.to_owned(), object.clone(), Vec::new()));
        Ok(object)
    }

    fn show(&self, id: &str, with_related: bool) -> Value {
        let (kind, object, members) = &self.objects[id];
        let mut shown = object.clone();
        if with_related {
            for (key, id) in object
                .as_object()
                .unwrap()
                .iter()
                .filter_map(|(key, id)| key.strip_suffix("_id").zip(id.as_str()))
            {
                shown[key] = self.show(id, true);
            }
            shown[kind.replace("-lists", "s")] = members
                .iter()
                .map(|member| self.show(member, true))
                .collect();
        }
        shown
    }
}
