//! Where the store is, and how it is kept.

use std::{fmt, num::NonZeroU32, path::PathBuf, str::FromStr, time::Duration};

use percent_encoding::percent_decode_str;
use reqwest::Url;
use serde::Deserialize;
use serde_with::DeserializeFromStr;
use sqlx::{ConnectOptions, postgres::PgConnectOptions};

use crate::model::Interval;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StoreSettings {
    pub url: Location,
    /// How long a run is kept after it has ended.
    pub keep_days: Option<NonZeroU32>,
    /// How long this daemon may be silent before the others declare it gone.
    pub lease: Interval,
    /// The name by which the other daemons know this one.
    pub daemon_name: Option<String>,
}

impl Default for StoreSettings {
    fn default() -> Self {
        Self {
            url: Location::Sqlite("swittest.db".into()),
            keep_days: None,
            lease: Interval(Duration::from_secs(15)),
            daemon_name: None,
        }
    }
}

/// Where the database is. It is displayed without its password.
#[derive(Clone, DeserializeFromStr)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(Box<Url>),
}

const NEITHER: &str = "expected sqlite:// and the path of a file, or postgres://";
const POSTGRES_SHAPE: &str = "expected postgres://USER:PASSWORD@HOST:PORT/DATABASE, \
    with the password's punctuation percent-encoded";
const POSTGRES_PARAMETERS: [&str; 10] = [
    "host",
    "port",
    "dbname",
    "user",
    "password",
    "options",
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
];

impl FromStr for Location {
    type Err = &'static str;

    fn from_str(url: &str) -> Result<Self, Self::Err> {
        match url.split_once(':') {
            Some(("postgres" | "postgresql", _)) => {
                Ok(Self::Postgres(Box::new(postgres_url(url)?)))
            }
            Some(("sqlite", rest)) => sqlite_file(rest).map(Self::Sqlite).ok_or(NEITHER),
            _ => Err(NEITHER),
        }
    }
}

fn sqlite_file(after_scheme: &str) -> Option<PathBuf> {
    let encoded = after_scheme.trim_start_matches("//").split('?').next()?;
    let file = PathBuf::from(&*percent_decode_str(encoded).decode_utf8().ok()?);
    let is_file = file.file_name().is_some() && !after_scheme.contains("memory:");
    is_file.then_some(file)
}

/// Checks the URL more strictly than sqlx does. sqlx skips a parameter that it does not know, so
/// `sslmod=require` would mean no TLS. And punctuation in a password would move the rest of the
/// password into the path, which messages show.
fn postgres_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text).map_err(|_| POSTGRES_SHAPE)?;
    if url.fragment().is_some() || url.path().contains('@') {
        return Err(POSTGRES_SHAPE);
    }
    if url
        .query_pairs()
        .any(|(key, _)| !POSTGRES_PARAMETERS.contains(&&*key))
    {
        return Err(
            "its parameters can be host, port, dbname, user, password, options, sslmode, \
            sslrootcert, sslcert and sslkey",
        );
    }
    PgConnectOptions::from_url(&url).map_err(|_| "its sslmode or its port is not valid")?;
    Ok(url)
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(file) => file.display().fmt(f),
            Self::Postgres(url) => {
                let options = PgConnectOptions::from_url(url).expect("it was checked when parsed");
                let user = options.get_username();
                let host = options.get_host();
                let port = options.get_port();
                let database = options.get_database().unwrap_or_default();
                write!(f, "postgres://{user}@{host}:{port}/{database}")
            }
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
