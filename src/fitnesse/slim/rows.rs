//! The answer to a query. One cell of it cannot be an exception, so what would be one makes the whole query one.

use super::{codec, instruction::value, plain};
use crate::{
    fitnesse::{
        column::ragged,
        query::{Column, Found, Query},
    },
    runs::Session,
    text::{excerpt, join},
};

/// A query's cells, as the page has them.
pub struct QueryTable {
    headers: Vec<String>,
    rows: Vec<Vec<String>>,
}

impl QueryTable {
    pub fn new(header: &[&str], rows: &[Vec<&str>]) -> Self {
        let owned = |cells: &[&str]| cells.iter().map(|&cell| cell.to_owned()).collect();
        Self { headers: owned(header), rows: rows.iter().map(|row| owned(row)).collect() }
    }

    /// How many rows have a cell in this column that is not blank.
    fn stating(&self, column: usize) -> usize {
        self.rows.iter().filter(|row| !row[column].trim().is_empty()).count()
    }
}

/// Each field is named as its header is.
pub async fn ask(query: &Query, table: Option<&QueryTable>, session: &mut Session) -> Result<String, String> {
    let all: Vec<_> = query.all_columns().iter().map(ToString::to_string).collect();
    let headers = table.map_or(&all, |table| &table.headers);
    let typed = headers.iter().map(|header| plain(header)).collect::<Result<Vec<_>, _>>()?;
    let columns = query.columns(&typed).map_err(|(_, message)| message)?;
    if let Some(row) = table.iter().flat_map(|table| &table.rows).find(|row| row.len() != headers.len()) {
        return Err(ragged(row.len(), headers.len()));
    }
    let found = query.ask(session).await?;

    // FitNesse passes over a blank cell, and in a subset query over a test that has no row.
    let verdicts = columns.iter().position(|column| *column == Some(Column::Verdict));
    let has_gaps = table.zip(verdicts).is_some_and(|(table, column)| table.stating(column) < found.len());
    let exception = |row: &Found| match &row.unchecked_reason {
        Some(unchecked_reason) => Some(format!("`{}` is {unchecked_reason}", row.get(Column::Test))),
        None => row.unstated_failure().filter(|_| has_gaps),
    };
    let exceptions = join(found.iter().filter_map(exception), "; ");
    if !exceptions.is_empty() {
        return Err(excerpt(&exceptions, 2000).into_owned());
    }
    session.object("FitNesse compared the rows of a query, and swittest is not told whether they matched");
    Ok(codec::list(found.iter().map(|row| {
        let field = |(header, column): (&String, &Option<_>)| {
            codec::list([header, &value(column.map_or("", |column| row.get(column)))])
        };
        codec::list(headers.iter().zip(&columns).map(field))
    })))
}
