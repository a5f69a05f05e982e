//! Runs a query table, and pairs the page's rows with the query's results regardless of their
//! order.

use std::collections::{HashMap, VecDeque};

use super::{
    marks::Marks,
    page::{HtmlCell, HtmlRow, HtmlTable, texts},
};
use crate::{
    fitnesse::query::{QueryColumn, QueryRow, WikiQuery},
    runs::Session,
};

/// The values in a row's non-blank cells, from left to right.
type StatedValues = Vec<(QueryColumn, String)>;

pub async fn run(
    query: &WikiQuery,
    session: &mut Session,
    table: &HtmlTable,
    marks: &mut Marks,
) -> Result<(), String> {
    let [_, header, rows @ ..] = &table.rows[..] else {
        return Err("a query table needs a row of column names".to_owned());
    };
    let columns = match query.columns(&texts(&header.cells)?) {
        Ok(columns) => columns,
        Err((index, message)) => {
            marks.exception(&header.cells[index], &message);
            return Ok(());
        }
    };
    let results = query.run(session).await?;
    let rows: Vec<_> = rows
        .iter()
        .filter(|row| marks.check_width(row, header))
        .collect();
    let stated = |row: &&HtmlRow| {
        let filled = cells(row, &columns).filter(|(_, cell)| !cell.words().is_empty());
        filled
            .map(|(column, cell)| (column, column.normalize(cell.words())))
            .collect()
    };
    let stated: Vec<StatedValues> = rows.iter().map(stated).collect();
    let Pairing {
        result_of_row,
        is_taken,
    } = pair(&stated, &results);

    for (row, paired) in rows.into_iter().zip(result_of_row) {
        let Some(index) = paired else {
            marks.missing(&row.cells[0]);
            continue;
        };
        for (column, cell) in cells(row, &columns) {
            compare(cell, column, &results[index], marks);
        }
    }
    for (surplus, is_taken) in results.iter().zip(is_taken) {
        if is_taken {
            continue;
        }
        let values: Vec<_> = columns
            .iter()
            .map(|column| column.map_or("", |column| surplus.get(column)))
            .collect();
        marks.surplus(table, values[0], &values[1..]);
    }
    Ok(())
}

fn cells<'r>(
    row: &'r HtmlRow,
    columns: &[Option<QueryColumn>],
) -> impl Iterator<Item = (QueryColumn, &'r HtmlCell)> {
    columns
        .iter()
        .zip(&row.cells)
        .filter_map(|(column, cell)| Some(((*column)?, cell)))
}

fn compare(cell: &HtmlCell, column: QueryColumn, results: &QueryRow, marks: &mut Marks) {
    let actual = results.get(column);
    let message = results.get(QueryColumn::Message);
    match (column, &results.unchecked_reason, cell.words()) {
        (QueryColumn::Verdict, Some(unchecked_reason), _) => {
            marks.exception(cell, unchecked_reason)
        }
        (QueryColumn::Verdict, _, "") if let Some(failure) = results.unstated_failure() => {
            marks.exception(cell, &failure)
        }
        (_, _, "") => marks.show(cell, actual),
        (_, _, written) if column.normalize(written) == column.normalize(actual) => {
            marks.right(cell)
        }
        (QueryColumn::Verdict, ..) if !message.is_empty() => {
            marks.wrong(cell, &format!("{actual}: {message}"))
        }
        _ => marks.wrong(cell, actual),
    }
}

struct Pairing {
    /// For each row, the index of its result.
    result_of_row: Vec<Option<usize>>,
    /// For each result, whether a row has it.
    is_taken: Vec<bool>,
}

/// The indexes of the results, by their values in some of the columns.
type ResultIndex = HashMap<Vec<String>, VecDeque<usize>>;

/// Pairs rows with results. Rows that match in every stated cell are paired first, and then rows
/// that match in their first one.
fn pair(rows: &[StatedValues], results: &[QueryRow]) -> Pairing {
    let mut result_of_row = vec![None; rows.len()];
    let mut is_taken = vec![false; results.len()];
    let mut indexes = HashMap::<Vec<QueryColumn>, ResultIndex>::new();
    for width in [usize::MAX, 1] {
        for (row, paired) in rows.iter().zip(&mut result_of_row) {
            if paired.is_some() {
                continue;
            }
            let (columns, values): (Vec<_>, Vec<_>) = row.iter().take(width).cloned().unzip();
            let index = indexes
                .entry(columns)
                .or_insert_with_key(|columns| index_by(columns, results));
            let Some(candidates) = index.get_mut(&values) else {
                continue;
            };
            while let Some(at) = candidates.pop_front() {
                if !is_taken[at] {
                    is_taken[at] = true;
                    *paired = Some(at);
                    break;
                }
            }
        }
    }
    Pairing {
        result_of_row,
        is_taken,
    }
}

fn index_by(columns: &[QueryColumn], results: &[QueryRow]) -> ResultIndex {
    let mut index = ResultIndex::new();
    for (at, result) in results.iter().enumerate() {
        let values = columns
            .iter()
            .map(|column| column.normalize(result.get(*column)));
        index.entry(values.collect()).or_default().push_back(at);
    }
    index
}
