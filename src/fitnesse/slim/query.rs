//! Answers a query table. SLIM cannot report an exception for a single cell of a query, so an
//! exception in any row fails the whole query.

use super::{codec, instruction::value};
use crate::{
    fitnesse::{
        column::wrong_width_message,
        markup::typed_text,
        query::{QueryColumn, QueryRow, WikiQuery},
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
        Self {
            headers: owned(header),
            rows: rows.iter().map(|row| owned(row)).collect(),
        }
    }

    /// Counts the rows whose cell in this column is not blank.
    fn filled_cells(&self, column: usize) -> usize {
        self.rows
            .iter()
            .filter(|row| !row[column].trim().is_empty())
            .count()
    }
}

/// Runs the query and encodes its rows. Each field is named exactly as the page spells its header.
pub async fn run(
    query: &WikiQuery,
    table: Option<&QueryTable>,
    session: &mut Session,
) -> Result<String, String> {
    let all: Vec<_> = query
        .all_columns()
        .iter()
        .map(ToString::to_string)
        .collect();
    let headers = table.map_or(&all, |table| &table.headers);
    let typed = headers
        .iter()
        .map(|header| typed_text(header))
        .collect::<Result<Vec<_>, _>>()?;
    let columns = query.columns(&typed).map_err(|(_, message)| message)?;
    if let Some(row) = table
        .iter()
        .flat_map(|table| &table.rows)
        .find(|row| row.len() != headers.len())
    {
        return Err(wrong_width_message(row.len(), headers.len()));
    }
    let results = query.run(session).await?;

    // FitNesse ignores a blank cell, and a subset query ignores a test that has no row. Either
    // could hide a FAIL.
    let verdicts = columns
        .iter()
        .position(|column| *column == Some(QueryColumn::Verdict));
    let has_gaps = table
        .zip(verdicts)
        .is_some_and(|(table, column)| table.filled_cells(column) < results.len());
    let exception = |row: &QueryRow| match &row.unchecked_reason {
        Some(unchecked_reason) => Some(format!(
            "`{}` is {unchecked_reason}",
            row.get(QueryColumn::Test)
        )),
        None => row.unstated_failure().filter(|_| has_gaps),
    };
    let exceptions = join(results.iter().filter_map(exception), "; ");
    if !exceptions.is_empty() {
        return Err(excerpt(&exceptions, 2000).into_owned());
    }
    session.add_objection(
        "FitNesse compared the rows of a query, and swittest is not told whether they matched",
    );
    let mut rows = Vec::new();
    for row in &results {
        let mut fields = Vec::new();
        for (header, column) in headers.iter().zip(&columns) {
            let text = column.map_or("", |column| row.get(column));
            fields.push(codec::list([header, &value(text)]));
        }
        rows.push(codec::list(fields));
    }
    Ok(codec::list(rows))
}
