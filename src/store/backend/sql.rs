//! Statements and rows. Only text, integers and booleans are stored, which any database has.

use std::{error::Error, fmt::Write, str::FromStr};

use serde::{Serialize, de::DeserializeOwned};
use sqlx::{
    AssertSqlSafe, Decode, Postgres, Row as _, Sqlite, Type,
    postgres::{PgArguments, PgRow},
    query::Query,
    sqlite::{SqliteArguments, SqliteRow},
};

#[derive(Debug, Clone)]
pub enum SqlValue {
    Text(Option<String>),
    Integer(Option<i64>),
    Flag(Option<bool>),
}

impl SqlValue {
    /// The approximate size in bytes.
    pub fn size(&self) -> usize {
        8 + if let Self::Text(Some(text)) = self { text.len() } else { 0 }
    }
}

macro_rules! values_from {
    ($($type:ty => $variant:ident($convert:expr),)+) => {$(
        impl From<$type> for SqlValue {
            fn from(value: $type) -> Self {
                Some(value).into()
            }
        }

        impl From<Option<$type>> for SqlValue {
            fn from(value: Option<$type>) -> Self {
                Self::$variant(value.map($convert))
            }
        }
    )+};
}

values_from! {
    String => Text(without_nul),
    &str => Text(|text| without_nul(text.to_owned())),
    bool => Flag(bool::from),
    i32 => Integer(i64::from),
    u32 => Integer(i64::from),
    u64 => Integer(u64::cast_signed),
    usize => Integer(|count| count as i64),
}

/// PostgreSQL cannot store U+0000. JSON escapes it, so this changes only names, which events also hold unchanged.
fn without_nul(text: String) -> String {
    if text.contains('\0') { text.replace('\0', "␀") } else { text }
}

pub fn text(value: impl ToString) -> String {
    value.to_string()
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have only text keys")
}

/// A statement. Its text can only be put together from literals, so no value can become part of it.
#[derive(Debug, Clone, Default)]
pub struct Sql {
    text: String,
    values: Vec<SqlValue>,
}

/// Makes a statement with its values, as in `sql!("… $1 … $2", first, second)`.
macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::store::backend::sql::Sql::new($text, vec![$($value.into()),*])
    };
}

pub(in crate::store) use sql;

macro_rules! bound {
    ($sql:expr) => {
        $sql.values.into_iter().fold(sqlx::query(AssertSqlSafe($sql.text)), |query, value| match value {
            SqlValue::Text(text) => query.bind(text),
            SqlValue::Integer(integer) => query.bind(integer),
            SqlValue::Flag(flag) => query.bind(flag),
        })
    };
}

impl Sql {
    pub fn new(text: &'static str, values: Vec<SqlValue>) -> Self {
        Self { text: text.to_owned(), values }
    }

    /// Appends a statement, or the start of one, whose values are marked `?`.
    pub fn push(&mut self, text: &'static str, values: impl IntoIterator<Item = SqlValue>) {
        self.text.push_str(text);
        self.values.extend(values);
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    pub fn values(&self) -> usize {
        self.values.len()
    }

    pub fn then(mut self, text: &'static str) -> Self {
        self.text.push_str(text);
        self
    }

    /// Adds text, and a value after it.
    pub fn with(mut self, text: &'static str, value: impl Into<SqlValue>) -> Self {
        self.values.push(value.into());
        write!(self.text, "{text}${}", self.values.len()).expect("a string takes any text");
        self
    }

    pub fn with_some(self, text: &'static str, value: Option<impl Into<SqlValue>>) -> Self {
        value.into_iter().fold(self, |sql, value| sql.with(text, value))
    }

    /// Adds these values between brackets.
    pub fn list(self, values: impl IntoIterator<Item = impl Into<SqlValue>>) -> Self {
        let separators = std::iter::once("").chain(std::iter::repeat(", "));
        separators
            .zip(values)
            .fold(self.then("("), |sql, (separator, value)| sql.with(separator, value))
            .then(")")
    }

    pub fn on_sqlite(self) -> Query<'static, Sqlite, SqliteArguments> {
        bound!(self)
    }

    pub fn on_postgres(self) -> Query<'static, Postgres, PgArguments> {
        bound!(self)
    }
}

pub enum SqlRow {
    Sqlite(SqliteRow),
    Postgres(PgRow),
}

impl SqlRow {
    pub fn get<'r, T>(&'r self, column: &str) -> sqlx::Result<T>
    where
        T: Decode<'r, Sqlite> + Type<Sqlite> + Decode<'r, Postgres> + Type<Postgres>,
    {
        match self {
            Self::Sqlite(row) => row.try_get(column),
            Self::Postgres(row) => row.try_get(column),
        }
    }

    pub fn number<T: TryFrom<i64, Error: Error + Send + Sync + 'static>>(
        &self,
        column: &str,
    ) -> sqlx::Result<T> {
        self.get::<i64>(column)?.try_into().map_err(sqlx::Error::decode)
    }

    pub fn parsed<T: FromStr<Err: Error + Send + Sync + 'static>>(&self, column: &str) -> sqlx::Result<T> {
        self.get::<&str>(column)?.parse().map_err(sqlx::Error::decode)
    }

    pub fn optional<T: FromStr<Err: Error + Send + Sync + 'static>>(
        &self,
        column: &str,
    ) -> sqlx::Result<Option<T>> {
        self.get::<Option<&str>>(column)?.map(str::parse).transpose().map_err(sqlx::Error::decode)
    }

    pub fn json_or_default<T: DeserializeOwned + Default>(&self, column: &str) -> sqlx::Result<T> {
        self.json(column).map(Option::unwrap_or_default)
    }

    /// NULL is read as `null`.
    pub fn json<T: DeserializeOwned>(&self, column: &str) -> sqlx::Result<T> {
        serde_json::from_str(self.get::<Option<&str>>(column)?.unwrap_or("null")).map_err(sqlx::Error::decode)
    }
}
