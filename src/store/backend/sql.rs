//! Statements. Only text, integers, booleans and bytes are stored, which any database has.

use std::fmt::Write;

use rusqlite::{CachedStatement, Connection, ToSql, types::ToSqlOutput};
use serde::Serialize;
use sqlx::{AssertSqlSafe, Postgres, postgres::PgArguments, query::Query};

#[derive(Debug, Clone)]
pub enum SqlValue {
    Text(Option<String>),
    Integer(Option<i64>),
    Flag(Option<bool>),
    Bytes(Option<Vec<u8>>),
}

impl SqlValue {
    /// The approximate size in bytes.
    pub fn size(&self) -> usize {
        8 + match self {
            Self::Text(Some(text)) => text.len(),
            Self::Bytes(Some(bytes)) => bytes.len(),
            _ => 0,
        }
    }
}

impl ToSql for SqlValue {
    fn to_sql(&self) -> rusqlite::Result<ToSqlOutput<'_>> {
        match self {
            Self::Text(text) => text.to_sql(),
            Self::Integer(integer) => integer.to_sql(),
            Self::Flag(flag) => flag.to_sql(),
            Self::Bytes(bytes) => bytes.to_sql(),
        }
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
    &[u8] => Bytes(<[u8]>::to_vec),
    bool => Flag(bool::from),
    i32 => Integer(i64::from),
    u32 => Integer(i64::from),
    u64 => Integer(u64::cast_signed),
    usize => Integer(|count| count as i64),
}

/// PostgreSQL cannot store U+0000. JSON escapes it, so this changes only names, which events also
/// hold unchanged.
fn without_nul(text: String) -> String {
    if text.contains('\0') {
        text.replace('\0', "␀")
    } else {
        text
    }
}

pub fn text(value: impl ToString) -> String {
    value.to_string()
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have only text keys")
}

/// A statement. Its text can only be put together from literals, so no value can become part of it.
#[derive(Debug, Clone)]
pub struct Sql {
    text: String,
    values: Vec<SqlValue>,
    /// Reading stops after the row with which the sum of the column `size` reaches this.
    byte_limit: Option<u64>,
}

/// Makes a statement with its values, as in `sql!("… $1 … $2", first, second)`.
macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::store::backend::sql::Sql::new($text, vec![$($value.into()),*])
    };
}

pub(in crate::store) use sql;

impl Sql {
    pub fn new(text: &'static str, values: Vec<SqlValue>) -> Self {
        Self {
            text: text.to_owned(),
            values,
            byte_limit: None,
        }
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
        value
            .into_iter()
            .fold(self, |sql, value| sql.with(text, value))
    }

    /// Adds these values between brackets.
    pub fn list(self, values: impl IntoIterator<Item = impl Into<SqlValue>>) -> Self {
        let separators = std::iter::once("").chain(std::iter::repeat(", "));
        separators
            .zip(values)
            .fold(self.then("("), |sql, (separator, value)| {
                sql.with(separator, value)
            })
            .then(")")
    }

    /// Has a query stop once its rows hold this many bytes, by their column `size`. It gives at
    /// least one row.
    pub fn within(self, bytes: u64) -> Self {
        Self {
            byte_limit: Some(bytes),
            ..self
        }
    }

    pub fn byte_limit(&self) -> Option<u64> {
        self.byte_limit
    }

    pub fn on_sqlite<'c>(
        &self,
        connection: &'c Connection,
    ) -> rusqlite::Result<CachedStatement<'c>> {
        // To SQLite, `$2` is a name, and `?2` is the second value.
        let mut statement = connection.prepare_cached(&self.text.replace('$', "?"))?;
        self.values
            .iter()
            .zip(1..)
            .try_for_each(|(value, number): (_, usize)| {
                statement.raw_bind_parameter(number, value)
            })?;
        Ok(statement)
    }

    pub fn on_postgres(self) -> Query<'static, Postgres, PgArguments> {
        self.values
            .into_iter()
            .fold(
                sqlx::query(AssertSqlSafe(self.text)),
                |query, value| match value {
                    SqlValue::Text(text) => query.bind(text),
                    SqlValue::Integer(integer) => query.bind(integer),
                    SqlValue::Flag(flag) => query.bind(flag),
                    SqlValue::Bytes(bytes) => query.bind(bytes),
                },
            )
    }
}
