//! The `Payments` table, which makes a payment for each row and a check for each output cell.

use super::{
    marks::Marks,
    page::{HtmlCell, HtmlRow},
};
use crate::{
    fitnesse::{column::PaymentColumn, fixture::BenchFixture},
    judge,
    model::{FieldPath, Row},
    runs::Session,
};

/// What an output cell asks for.
enum OutputCell {
    Check,
    Show(FieldPath),
    Unreadable(String),
}

pub async fn run(
    mut fixture: BenchFixture,
    session: &mut Session,
    rows: &[HtmlRow],
    marks: &mut Marks,
) -> Result<(), String> {
    let Some((header, rows @ [_, ..])) = rows.split_first() else {
        return Err(
            "a Payments table needs a row of column names, and then a row for each payment"
                .to_owned(),
        );
    };
    let columns = PaymentColumn::parse_headers(header.cells.iter().map(HtmlCell::words));
    for (cell, column) in header.cells.iter().zip(&columns) {
        if let PaymentColumn::Input(Err(message)) | PaymentColumn::Output(Err(message)) = column {
            marks.exception(cell, message);
        }
    }
    // Without one of its inputs, a payment would not be the one that the page describes.
    if columns
        .iter()
        .any(|column| matches!(column, PaymentColumn::Input(Err(_))))
    {
        return Ok(());
    }
    for row in rows {
        if marks.check_width(row, header)
            && let Err((cell, message)) = pay(&mut fixture, session, &columns, row, marks).await
        {
            marks.exception(cell, &message);
        }
    }
    Ok(())
}

/// Makes a row's payment and marks its output cells. If the payment cannot be made, returns the
/// cell to mark and the exception to show in it.
async fn pay<'r>(
    fixture: &mut BenchFixture,
    session: &mut Session,
    columns: &[PaymentColumn],
    row: &'r HtmlRow,
    marks: &mut Marks,
) -> Result<(), (&'r HtmlCell, String)> {
    let mut payment = Row::default();
    let mut outputs = Vec::new();
    for (cell, column) in row.cells.iter().zip(columns) {
        match column {
            PaymentColumn::Input(Ok(input)) => {
                let text = cell.text.clone();
                text.and_then(|text| input.set(&mut payment, &text))
                    .map_err(|message| (cell, message))?;
            }
            PaymentColumn::Output(Ok(field)) => {
                outputs.push((cell, read_output(cell, *field, &mut payment)))
            }
            PaymentColumn::Output(Err(message)) => payment.unjudged = Some(message.clone()),
            PaymentColumn::Comment | PaymentColumn::Input(Err(_)) => {}
        }
    }
    let first_output = outputs.first().map_or(&row.cells[0], |(cell, _)| cell);
    let outcome = fixture
        .pay(session, payment)
        .await
        .map_err(|message| (first_output, message))?;
    let mut checks = outcome.checks.iter();
    for (cell, output) in outputs {
        match output {
            OutputCell::Check => {
                marks.check(cell, checks.next().expect("each assertion has its check"))
            }
            OutputCell::Show(field) => marks.show_field(cell, &outcome, field),
            OutputCell::Unreadable(message) => marks.exception(cell, &message),
        }
    }
    Ok(())
}

/// Adds to the payment what an output cell expects of it.
fn read_output(cell: &HtmlCell, field: FieldPath, payment: &mut Row) -> OutputCell {
    let assertion = match cell.text.as_deref() {
        Ok("") => return OutputCell::Show(field),
        Ok(text) => judge::assertion(field, text),
        Err(message) => Err(message.clone()),
    };
    match assertion {
        Ok(assertion) => {
            payment.assert(assertion);
            OutputCell::Check
        }
        Err(message) => {
            payment.unjudged = Some(message.clone());
            OutputCell::Unreadable(message)
        }
    }
}
