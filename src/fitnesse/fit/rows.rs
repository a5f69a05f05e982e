//! Query tables: pairing the page's rows with the daemon's, in any order.

use std::collections::{HashMap, VecDeque};

use super::{
    Marks, is_ragged,
    page::{Cell, Row, Table},
    texts,
};
use crate::{
    fitnesse::query::{Column, Found, Query},
    runs::Session,
};

/// The values in a row's cells that are not blank, from left to right.
type Stated = Vec<(Column, String)>;

pub async fn run(
    query: &Query,
    session: &mut Session,
    table: &Table,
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
    let found = query.ask(session).await?;
    let rows: Vec<_> = rows.iter().filter(|row| !is_ragged(row, header, marks)).collect();
    let stated = |row: &&Row| {
        let filled = cells(row, &columns).filter(|(_, cell)| !cell.words().is_empty());
        filled.map(|(column, cell)| (column, column.respell(cell.words()))).collect()
    };
    let (partners, is_taken) = pair(&rows.iter().map(stated).collect::<Vec<_>>(), &found);

    for (row, partner) in rows.into_iter().zip(partners) {
        match partner {
            Some(index) => {
                cells(row, &columns).for_each(|(column, cell)| compare(cell, column, &found[index], marks))
            }
            None => marks.missing(&row.cells[0]),
        }
    }
    for (surplus, _) in found.iter().zip(is_taken).filter(|(_, is_taken)| !is_taken) {
        let values: Vec<_> =
            columns.iter().map(|column| column.map_or("", |column| surplus.get(column))).collect();
        marks.surplus(table, values[0], &values[1..]);
    }
    Ok(())
}

fn cells<'r>(row: &'r Row, columns: &[Option<Column>]) -> impl Iterator<Item = (Column, &'r Cell)> {
    columns.iter().zip(&row.cells).filter_map(|(column, cell)| Some(((*column)?, cell)))
}

fn compare(cell: &Cell, column: Column, found: &Found, marks: &mut Marks) {
    let (actual, message) = (found.get(column), found.get(Column::Message));
    match (column, &found.unchecked_reason, cell.words()) {
        (Column::Verdict, Some(unchecked_reason), _) => marks.exception(cell, unchecked_reason),
        (Column::Verdict, _, "") if let Some(failure) = found.unstated_failure() => {
            marks.exception(cell, &failure)
        }
        (_, _, "") => marks.show(cell, actual),
        (_, _, written) if column.respell(written) == column.respell(actual) => marks.right(cell),
        (Column::Verdict, ..) if !message.is_empty() => marks.wrong(cell, &format!("{actual}: {message}")),
        _ => marks.wrong(cell, actual),
    }
}

/// Gives each row the index of its partner, and each of `found` whether it has one. Rows that agree in
/// every cell are paired first, and then those that agree in their first.
fn pair(rows: &[Stated], found: &[Found]) -> (Vec<Option<usize>>, Vec<bool>) {
    let (mut partners, mut is_taken) = (vec![None; rows.len()], vec![false; found.len()]);
    let mut indexes = HashMap::<Vec<Column>, HashMap<Vec<String>, VecDeque<usize>>>::new();
    for width in [usize::MAX, 1] {
        for (row, partner) in rows.iter().zip(&mut partners).filter(|(_, partner)| partner.is_none()) {
            let (columns, values): (Vec<_>, Vec<_>) = row.iter().take(width).cloned().unzip();
            let index = indexes.entry(columns).or_insert_with_key(|columns| {
                let mut index = HashMap::<_, VecDeque<_>>::new();
                for (at, one) in found.iter().enumerate() {
                    index
                        .entry(columns.iter().map(|column| column.respell(one.get(*column))).collect())
                        .or_default()
                        .push_back(at);
                }
                index
            });
            let mut candidates = std::iter::from_fn(|| index.get_mut(&values)?.pop_front());
            *partner = candidates.find(|at| !is_taken[*at]).inspect(|at| is_taken[*at] = true);
        }
    }
    (partners, is_taken)
}
