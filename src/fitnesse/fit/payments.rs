//! The `Payments` table: a payment for each row, and a check for each output cell.

use super::{
    Marks, is_ragged,
    page::{Cell, Row},
};
use crate::{
    fitnesse::{column::Column, fixture::BenchFixture},
    model::{self, FieldPath},
    runs::Session,
};

/// What an output cell asks for.
enum Output {
    Check,
    Show(FieldPath),
    Unreadable(String),
}

pub async fn run(
    mut till: BenchFixture,
    session: &mut Session,
    rows: &[Row],
    marks: &mut Marks,
) -> Result<(), String> {
    let Some((header, rows @ [_, ..])) = rows.split_first() else {
        return Err(
            "a Payments table needs a row of column names, and then a row for each payment".to_owned()
        );
    };
    let columns = Column::of_header(header.cells.iter().map(Cell::words));
    for (cell, column) in header.cells.iter().zip(&columns) {
        if let Column::Input(Err(message)) | Column::Output(Err(message)) = column {
            marks.exception(cell, message);
        }
    }
    // Without one of its inputs, a payment would not be the one that the page describes.
    if columns.iter().any(|column| matches!(column, Column::Input(Err(_)))) {
        return Ok(());
    }
    for row in rows {
        if !is_ragged(row, header, marks)
            && let Err((cell, message)) = pay(&mut till, session, &columns, row, marks).await
        {
            marks.exception(cell, &message);
        }
    }
    Ok(())
}

/// An error is the one exception of a row that cannot be paid.
async fn pay<'r>(
    till: &mut BenchFixture,
    session: &mut Session,
    columns: &[Column],
    row: &'r Row,
    marks: &mut Marks,
) -> Result<(), (&'r Cell, String)> {
    let (mut payment, mut outputs) = (model::Row::default(), Vec::new());
    for (cell, column) in row.cells.iter().zip(columns) {
        match (column, cell.text.as_deref()) {
            (Column::Input(Ok(input)), text) => {
                text.map_err(String::clone)
                    .and_then(|text| input.set(&mut payment, text))
                    .map_err(|message| (cell, message))?;
            }
            (Column::Output(Ok(field)), Ok("")) => outputs.push((cell, Output::Show(*field))),
            (Column::Output(Ok(field)), text) => {
                match text.map_err(String::clone).and_then(|text| field.expects(text)) {
                    Ok(assertion) => {
                        payment.assert(assertion);
                        outputs.push((cell, Output::Check));
                    }
                    Err(message) => {
                        payment.unjudged = Some(message.clone());
                        outputs.push((cell, Output::Unreadable(message)));
                    }
                }
            }
            (Column::Output(Err(message)), _) => payment.unjudged = Some(message.clone()),
            (Column::Comment | Column::Input(Err(_)), _) => {}
        }
    }
    let first_output = outputs.first().map_or(&row.cells[0], |(cell, _)| cell);
    let paid = till.pay(session, payment).await.map_err(|message| (first_output, message))?;
    let mut checks = paid.checks.iter();
    for (cell, output) in outputs {
        match output {
            Output::Check => marks.check(cell, checks.next().expect("each assertion has its check")),
            Output::Show(field) => marks.show_field(cell, &paid, field),
            Output::Unreadable(message) => marks.exception(cell, &message),
        }
    }
    Ok(())
}
