//! A row from either database.

use std::{fmt::Display, str::FromStr, sync::Arc};

use rusqlite::types::{FromSqlResult, Value, ValueRef};
use serde::de::DeserializeOwned;
use sqlx::{Decode, Postgres, Row, Type, postgres::PgRow};

use super::{
    error::{DatabaseError, DatabaseResult},
    packed::unpack,
};

pub enum SqlRow {
    Sqlite {
        columns: Arc<[String]>,
        values: Vec<Value>,
    },
    Postgres(PgRow),
}

/// A type that a column of either database can be read as.
pub trait Cell<'r>: Decode<'r, Postgres> + Type<Postgres> {
    fn from_sqlite(value: ValueRef<'r>) -> FromSqlResult<Self>;
}

macro_rules! cells {
    ($($type:ty => $read:expr,)+) => {$(
        impl<'r> Cell<'r> for $type {
            fn from_sqlite(value: ValueRef<'r>) -> FromSqlResult<Self> { $read(&value) }
        }
    )+};
}

cells! {
    &'r str => ValueRef::as_str,
    &'r [u8] => ValueRef::as_blob,
    i64 => ValueRef::as_i64,
    String => |value: &ValueRef<'_>| value.as_str().map(str::to_owned),
    bool => |value: &ValueRef<'_>| value.as_i64().map(|number| number != 0),
}

impl<'r, T: Cell<'r>> Cell<'r> for Option<T> {
    fn from_sqlite(value: ValueRef<'r>) -> FromSqlResult<Self> {
        (value != ValueRef::Null)
            .then(|| T::from_sqlite(value))
            .transpose()
    }
}

impl SqlRow {
    pub fn get<'r, T: Cell<'r>>(&'r self, column: &str) -> DatabaseResult<T> {
        match self {
            Self::Sqlite { columns, values } => {
                let index = columns
                    .iter()
                    .position(|name| name == column)
                    .expect("the query has the column");
                T::from_sqlite((&values[index]).into()).map_err(DatabaseError::data)
            }
            Self::Postgres(row) => row.try_get(column).map_err(DatabaseError::data),
        }
    }

    pub fn number<T: TryFrom<i64, Error: Display>>(&self, column: &str) -> DatabaseResult<T> {
        self.get::<i64>(column)?
            .try_into()
            .map_err(DatabaseError::data)
    }

    pub fn parsed<T: FromStr<Err: Display>>(&self, column: &str) -> DatabaseResult<T> {
        self.get::<&str>(column)?
            .parse()
            .map_err(DatabaseError::data)
    }

    pub fn optional<T: FromStr<Err: Display>>(&self, column: &str) -> DatabaseResult<Option<T>> {
        self.get::<Option<&str>>(column)?
            .map(str::parse)
            .transpose()
            .map_err(DatabaseError::data)
    }

    pub fn json_or_default<T: DeserializeOwned + Default>(
        &self,
        column: &str,
    ) -> DatabaseResult<T> {
        self.json(column).map(Option::unwrap_or_default)
    }

    /// NULL is read as `null`.
    pub fn json<T: DeserializeOwned>(&self, column: &str) -> DatabaseResult<T> {
        serde_json::from_str(self.get::<Option<&str>>(column)?.unwrap_or("null"))
            .map_err(DatabaseError::data)
    }

    /// Returns the JSON in the columns `packed` and `size` or, if there is none, that in the column
    /// `plain`.
    pub fn unpacked(&self, plain: &str) -> DatabaseResult<String> {
        match self.get("packed")? {
            Some(bytes) => unpack(bytes, self.number("size")?).map_err(DatabaseError::data),
            None => self.get(plain),
        }
    }

    pub fn unpacked_json<T: DeserializeOwned>(&self, plain: &str) -> DatabaseResult<T> {
        serde_json::from_str(&self.unpacked(plain)?).map_err(DatabaseError::data)
    }
}

/// The rows of a query, up to its limit in bytes.
pub struct Rows {
    pub all: Vec<SqlRow>,
    room: Option<u64>,
}

impl Rows {
    pub fn within(byte_limit: Option<u64>) -> Self {
        Self {
            all: Vec::new(),
            room: byte_limit,
        }
    }

    pub fn is_full(&self) -> bool {
        self.room == Some(0)
    }

    pub fn push(&mut self, row: SqlRow) {
        if let Some(room) = &mut self.room {
            // A damaged size is reported by whoever reads the row.
            *room = room.saturating_sub(row.number("size").unwrap_or_default());
        }
        self.all.push(row);
    }
}
