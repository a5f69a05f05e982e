//! SQLite and PostgreSQL, both reached through sqlx's `Any` driver.

pub mod backup;
pub mod columns;
pub mod copy;
pub mod error;
mod migrations;
pub mod postgres;
pub mod sql;
pub mod sqlite;
