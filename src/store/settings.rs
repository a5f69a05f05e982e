//! Where the store is, and how it is kept.

use std::{fmt, num::NonZeroU32, path::PathBuf, str::FromStr, time::Duration};

use percent_encoding::percent_decode_str;
use reqwest::Url;
use serde::Deserialize;
use serde_with::DeserializeFromStr;
use sqlx::postgres::PgConnectOptions;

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
    Postgres(Box<PgConnectOptions>),
}

impl FromStr for Location {
    type Err = &'static str;

    fn from_str(url: &str) -> Result<Self, Self::Err> {
        match url.split_once(':') {
            Some(("postgres" | "postgresql", _)) => {
                postgres(url).map(|options| Self::Postgres(Box::new(options)))
            }
            Some(("sqlite", rest)) if !rest.contains("memory:") => {
                let path = rest
                    .trim_start_matches("//")
                    .split('?')
                    .next()
                    .unwrap_or_default();
                let file = percent_decode_str(path)
                    .decode_utf8()
                    .ok()
                    .map(|path| PathBuf::from(&*path));
                file.filter(|file| file.file_name().is_some())
                    .map(Self::Sqlite)
                    .ok_or(NEITHER)
            }
            _ => Err(NEITHER),
        }
    }
}

/// Checks the URL more strictly than sqlx does. sqlx skips a parameter that it does not know, so
/// `sslmod=require` would mean no TLS. And punctuation in a password would move the rest of the
/// password into the path, which messages show.
fn postgres(text: &str) -> Result<PgConnectOptions, &'static str> {
    const SHAPE: &str = "expected postgres://USER:PASSWORD@HOST:PORT/DATABASE, with the password's punctuation percent-encoded";
    const KNOWN: [&str; 10] = [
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
    let url = Url::parse(text)
        .ok()
        .filter(|url| url.fragment().is_none() && !url.path().contains('@'))
        .ok_or(SHAPE)?;
    if url.query_pairs().any(|(key, _)| !KNOWN.contains(&&*key)) {
        return Err(
            "its parameters can be host, port, dbname, user, password, options, sslmode, sslrootcert, sslcert and sslkey",
        );
    }
    text.parse()
        .map_err(|_| "its sslmode or its port is not valid")
}

const NEITHER: &str = "expected sqlite:// and the path of a file, or postgres://";

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(file) => file.display().fmt(f),
            Self::Postgres(url) => {
                let (user, host, port) = (url.get_username(), url.get_host(), url.get_port());
                write!(
                    f,
                    "postgres://{user}@{host}:{port}/{}",
                    url.get_database().unwrap_or_default()
                )
            }
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
