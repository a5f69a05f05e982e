//! Runs a query table, and pairs the page's rows with the query's results regardless of their
//! order.

use std::collections::{HashMap, VecDeque};

use super::{
    Marks, check_width,
    page::{HtmlCell, HtmlRow, HtmlTable},
    texts,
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
        .filter(|row| check_width(row, header, marks))
        .collect();
    let stated = |row: &&HtmlRow| {
        let filled = cells(row, &columns).filter(|(_, cell)| !cell.words().is_empty());
        filled
            .map(|(column, cell)| (column, column.normalize(cell.words())))
            .collect()
    };
    let (pairings, is_taken) = pair(&rows.iter().map(stated).collect::<Vec<_>>(), &results);

    for (row, paired) in rows.into_iter().zip(pairings) {
        match paired {
            Some(index) => cells(row, &columns)
                .for_each(|(column, cell)| compare(cell, column, &results[index], marks)),
            None => marks.missing(&row.cells[0]),
        }
    }
    for (surplus, _) in results
        .iter()
        .zip(is_taken)
        .filter(|(_, is_taken)| !is_taken)
    {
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
    let (actual, message) = (results.get(column), results.get(QueryColumn::Message));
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

/// Pairs rows with results. Returns the index of each row's result, and whether each result was
/// paired. Rows that match in every stated cell are paired first, and then rows that match in their
/// first one.
fn pair(rows: &[StatedValues], results: &[QueryRow]) -> (Vec<Option<usize>>, Vec<bool>) {
    let (mut pairings, mut is_taken) = (vec![None; rows.len()], vec![false; results.len()]);
    // For each set of columns that rows state, this indexes the results by their values in those
    // columns.
    let mut indexes = HashMap::<Vec<QueryColumn>, HashMap<Vec<String>, VecDeque<usize>>>::new();
    for width in [usize::MAX, 1] {
        for (row, paired) in rows
            .iter()
            .zip(&mut pairings)
            .filter(|(_, paired)| paired.is_none())
        {
            let (columns, values): (Vec<_>, Vec<_>) = row.iter().take(width).cloned().unzip();
            let index = indexes.entry(columns).or_insert_with_key(|columns| {
                let mut index = HashMap::<_, VecDeque<_>>::new();
                for (at, one) in results.iter().enumerate() {
                    index
                        .entry(
                            columns
                                .iter()
                                .map(|column| column.normalize(one.get(*column)))
                                .collect(),
                        )
                        .or_default()
                        .push_back(at);
                }
                index
            });
            let mut candidates = std::iter::from_fn(|| index.get_mut(&values)?.pop_front());
            *paired = candidates
                .find(|at| !is_taken[*at])
                .inspect(|at| is_taken[*at] = true);
        }
    }
    (pairings, is_taken)
}
