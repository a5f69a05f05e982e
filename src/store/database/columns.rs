//! Reading a row's columns as our own types.

use std::{fmt::Display, str::FromStr};

use serde::de::DeserializeOwned;
use sqlx::{
    Row, ValueRef,
    any::{AnyRow, AnyTypeInfoKind},
};

use super::error::bad_value;

pub trait Columns: Row {
    /// The column may have been selected as text or as bytes.
    fn optional_text(&self, column: &str) -> sqlx::Result<Option<&str>>;

    fn optional_number<T: TryFrom<i64, Error: Display>>(
        &self,
        column: &str,
    ) -> sqlx::Result<Option<T>>;

    fn text(&self, column: &str) -> sqlx::Result<&str> {
        required(column, self.optional_text(column)?)
    }

    fn string(&self, column: &str) -> sqlx::Result<String> {
        Ok(self.text(column)?.to_owned())
    }

    fn number<T: TryFrom<i64, Error: Display>>(&self, column: &str) -> sqlx::Result<T> {
        required(column, self.optional_number(column)?)
    }

    /// The query must cast the column to `INTEGER`, since the `Any` driver refuses SQLite's
    /// `BOOLEAN`.
    fn optional_flag(&self, column: &str) -> sqlx::Result<Option<bool>> {
        let number: Option<i64> = self.optional_number(column)?;
        Ok(number.map(|number| number != 0))
    }

    fn flag(&self, column: &str) -> sqlx::Result<bool> {
        required(column, self.optional_flag(column)?)
    }

    fn parsed<T: FromStr<Err: Display>>(&self, column: &str) -> sqlx::Result<T> {
        self.text(column)?.parse().map_err(bad_value)
    }

    fn optional<T: FromStr<Err: Display>>(&self, column: &str) -> sqlx::Result<Option<T>> {
        let text = self.optional_text(column)?;
        text.map(str::parse).transpose().map_err(bad_value)
    }

    /// NULL is read as `null`.
    fn json<T: DeserializeOwned>(&self, column: &str) -> sqlx::Result<T> {
        let json = self.optional_text(column)?.unwrap_or("null");
        serde_json::from_str(json).map_err(bad_value)
    }

    fn json_or_default<T: DeserializeOwned + Default>(&self, column: &str) -> sqlx::Result<T> {
        self.json(column).map(Option::unwrap_or_default)
    }
}

impl Columns for AnyRow {
    fn optional_text(&self, column: &str) -> sqlx::Result<Option<&str>> {
        if self.try_get_raw(column)?.type_info().kind() != AnyTypeInfoKind::Blob {
            return self.try_get(column);
        }
        let text = str::from_utf8(self.try_get(column)?).map_err(bad_value)?;
        Ok(Some(text))
    }

    fn optional_number<T: TryFrom<i64, Error: Display>>(
        &self,
        column: &str,
    ) -> sqlx::Result<Option<T>> {
        let number: Option<i64> = self.try_get(column)?;
        number.map(T::try_from).transpose().map_err(bad_value)
    }
}

fn required<T>(column: &str, value: Option<T>) -> sqlx::Result<T> {
    value.ok_or_else(|| bad_value(format_args!("`{column}` is NULL")))
}
