//! Statements with their values. sqlx's `QueryBuilder` does not serve, because for the `Any` driver
//! it writes placeholders that PostgreSQL refuses, and its statements cannot be executed twice.

use futures_util::TryStreamExt;
use serde::Serialize;
use sqlx::{
    Any, AnyConnection, AssertSqlSafe, Database, Postgres,
    any::{AnyArguments, AnyRow},
    query::Query,
};

use super::columns::Columns;

/// Each number of rows needs a prepared statement of its own, and a connection keeps only 100.
pub const ROWS_PER_STATEMENT: usize = 16;

/// Only the types that both databases have are stored.
#[derive(Debug, Clone)]
pub enum SqlValue {
    Text(Option<String>),
    Integer(Option<i64>),
    Flag(Option<bool>),
    Bytes(Option<Vec<u8>>),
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
    String => Text(|text| without_nul(&text)),
    &str => Text(without_nul),
    &[u8] => Bytes(<[u8]>::to_vec),
    bool => Flag(bool::from),
    i32 => Integer(i64::from),
    u32 => Integer(i64::from),
    u64 => Integer(u64::cast_signed),
    usize => Integer(|count| count as i64),
}

/// PostgreSQL cannot store U+0000. JSON escapes it, so this changes only names, which events also
/// hold unchanged.
fn without_nul(text: &str) -> String {
    text.replace('\0', "␀")
}

pub fn text(value: impl ToString) -> String {
    value.to_string()
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("stored types have only text keys")
}

/// A statement. Its text is put together only from literals, so no value can become part of it.
#[derive(Debug, Clone, Default)]
pub struct Sql {
    on_sqlite: String,
    on_postgres: String,
    values: Vec<SqlValue>,
    byte_limit: Option<u64>,
}

/// Makes a statement with its values, as in `sql!("… $1 … $2", first, second)`.
macro_rules! sql {
    ($text:expr $(, $value:expr)* $(,)?) => {
        $crate::store::database::sql::Sql::new($text, vec![$($value.into()),*])
    };
}

/// Makes the values of one row, for [`Sql::for_rows`].
macro_rules! values {
    ($($value:expr),+ $(,)?) => {
        vec![$($crate::store::database::sql::SqlValue::from($value)),+]
    };
}

pub(in crate::store) use {sql, values};

impl Sql {
    pub fn new(text: &'static str, values: Vec<SqlValue>) -> Self {
        let empty = Self {
            values,
            ..Self::default()
        };
        empty.then(text)
    }

    /// Returns `head VALUES (…), (…) tail`, in as many statements as the rows need.
    pub fn for_rows(head: &'static str, rows: Vec<Vec<SqlValue>>, tail: &'static str) -> Vec<Self> {
        let mut statements = Vec::new();
        let mut rows = rows.into_iter();
        while let Some(first) = rows.next() {
            let mut statement = sql!(head).then(" VALUES ").list(first);
            for row in rows.by_ref().take(ROWS_PER_STATEMENT - 1) {
                statement = statement.then(", ").list(row);
            }
            statements.push(statement.then(tail));
        }
        statements
    }

    pub fn then(self, text: &'static str) -> Self {
        self.then_by_database(text, text)
    }

    pub fn then_by_database(mut self, sqlite: &'static str, postgres: &'static str) -> Self {
        self.on_sqlite.push_str(sqlite);
        self.on_postgres.push_str(postgres);
        self
    }

    /// Adds text, and a value after it.
    pub fn with(mut self, text: &'static str, value: impl Into<SqlValue>) -> Self {
        self.values.push(value.into());
        let addition = format!("{text}${}", self.values.len());
        self.on_sqlite.push_str(&addition);
        self.on_postgres.push_str(&addition);
        self
    }

    pub fn with_some(self, text: &'static str, value: Option<impl Into<SqlValue>>) -> Self {
        match value {
            Some(value) => self.with(text, value),
            None => self,
        }
    }

    /// Adds these values between brackets.
    pub fn list(mut self, values: impl IntoIterator<Item = impl Into<SqlValue>>) -> Self {
        self = self.then("(");
        for (index, value) in values.into_iter().enumerate() {
            self = self.with(if index == 0 { "" } else { ", " }, value);
        }
        self.then(")")
    }

    /// Adds columns of text to a `SELECT`. SQLite gives them as bytes, because sqlx would fail the
    /// whole query for one damaged value that is not UTF-8.
    pub fn text_columns(mut self, columns: &[&'static str]) -> Self {
        for column in columns {
            self = self.then_by_database(", CAST(", ", ").then(column);
            self = self.then_by_database(" AS BLOB) AS ", " AS ").then(column);
        }
        self
    }

    /// Makes a query stop once its rows hold this many bytes, by their column `size`. It gives at
    /// least one row.
    pub fn within(self, bytes: u64) -> Self {
        Self {
            byte_limit: Some(bytes),
            ..self
        }
    }

    /// Returns the number of rows that the statement changed.
    pub async fn execute(self, connection: &mut AnyConnection) -> sqlx::Result<u64> {
        let result = self.into_query(connection).execute(connection).await?;
        Ok(result.rows_affected())
    }

    pub async fn fetch(self, connection: &mut AnyConnection) -> sqlx::Result<Vec<AnyRow>> {
        let Some(mut room) = self.byte_limit else {
            return self.into_query(connection).fetch_all(connection).await;
        };
        let mut found = self.into_query(connection).fetch(connection);
        let mut rows = Vec::new();
        while room > 0
            && let Some(row) = found.try_next().await?
        {
            // A damaged size is reported by whoever reads the row.
            room = room.saturating_sub(row.number("size").unwrap_or_default());
            rows.push(row);
        }
        Ok(rows)
    }

    fn into_query(self, connection: &AnyConnection) -> Query<'static, Any, AnyArguments> {
        let text = if is_postgres(connection) {
            self.on_postgres
        } else {
            self.on_sqlite
        };
        let mut query = sqlx::query(AssertSqlSafe(text));
        for value in self.values {
            query = match value {
                SqlValue::Text(text) => query.bind(text),
                SqlValue::Integer(integer) => query.bind(integer),
                SqlValue::Flag(flag) => query.bind(flag),
                SqlValue::Bytes(bytes) => query.bind(bytes),
            };
        }
        query
    }
}

pub fn is_postgres(connection: &AnyConnection) -> bool {
    connection.backend_name() == Postgres::NAME
}

/// Returns the number of rows that the statements changed.
pub async fn execute_all(
    statements: Vec<Sql>,
    connection: &mut AnyConnection,
) -> sqlx::Result<u64> {
    let mut changed = 0;
    for statement in statements {
        changed += statement.execute(connection).await?;
    }
    Ok(changed)
}
