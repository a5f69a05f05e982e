//! The methods that SLIM can call on each fixture. FitNesse compares the values itself, so the test
//! that is stored for a payment has no checks.

use std::collections::VecDeque;

use super::{
    codec,
    instruction::{VOID, value},
    query::{self, QueryTable},
};
use crate::{
    engine::PaymentOutcome,
    fitnesse::{
        action::{Action, NO_PAYMENT},
        column::{PaymentColumn, wrong_width_message},
        fixture::{BenchFixture, Fixture},
        markup::typed_text,
        query::WikiQuery,
    },
    judge::NoValue,
    model::{FieldPath, Input, Row},
    runs::Session,
};

const UNJUDGED: &str = "judged by FitNesse";

pub enum Instance {
    Payments(Box<PaymentsTable>),
    Bench(Box<ScriptTable>),
    /// A query, with its table once FitNesse has sent it.
    Query(WikiQuery, Option<QueryTable>),
}

impl From<Fixture> for Instance {
    fn from(fixture: Fixture) -> Self {
        match fixture {
            Fixture::Payments(fixture) => Self::Payments(Box::new(PaymentsTable::new(fixture))),
            Fixture::Bench(fixture) => Self::Bench(Box::new(ScriptTable {
                fixture,
                last: Err(NO_PAYMENT.to_owned()),
            })),
            Fixture::Query(query) => Self::Query(query, None),
        }
    }
}

impl Instance {
    /// Handles the `table` call, in which FitNesse sends the cells of a decision or query table
    /// before any other call.
    pub fn set_table(&mut self, table: &str) -> Result<String, String> {
        let rows = table_cells(table).ok_or("the argument of `table` is not a table")?;
        let Some((header, rows)) = rows.split_first() else {
            return Ok(VOID.to_owned());
        };
        match self {
            Self::Payments(payments) => payments.set_table(header, rows)?,
            Self::Query(_, table) => *table = Some(QueryTable::new(header, rows)),
            Self::Bench(_) => {
                return Err("Bench is a script; start the table with |script|Bench|".to_owned());
            }
        }
        Ok(VOID.to_owned())
    }

    pub async fn call(
        &mut self,
        session: &mut Session,
        method: &str,
        arguments: Result<Vec<String>, String>,
    ) -> Result<String, String> {
        match self {
            Self::Payments(payments) => payments.call(session, method, arguments).await,
            Self::Bench(script) => script.call(session, method, arguments).await,
            Self::Query(query, table) if method == "query" => {
                query::run(query, table.as_ref(), session).await
            }
            Self::Query(..) => {
                Err("this is a query; write `Query:` before the table's name".to_owned())
            }
        }
    }
}

fn table_cells(table: &str) -> Option<Vec<Vec<&str>>> {
    codec::items(table)?.into_iter().map(codec::items).collect()
}

pub struct PaymentsTable {
    fixture: BenchFixture,
    /// The error in the header, if there is one. It prevents every payment in the table.
    header_error: Option<String>,
    /// For each remaining row, the fields that it expects a value for, or the reason why the row is
    /// invalid.
    expected: VecDeque<Result<Vec<FieldPath>, String>>,
    row: Result<Row, String>,
    last: Result<PaymentOutcome, String>,
}

impl PaymentsTable {
    fn new(fixture: BenchFixture) -> Self {
        Self {
            fixture,
            header_error: None,
            expected: VecDeque::new(),
            row: Ok(Row::default()),
            last: Err(NO_PAYMENT.to_owned()),
        }
    }

    fn set_table(&mut self, header: &[&str], rows: &[Vec<&str>]) -> Result<(), String> {
        let headers: Vec<_> = header
            .iter()
            .map(|header| typed_text(header).unwrap_or_default())
            .collect();
        let columns = PaymentColumn::parse_headers(&headers);
        self.expected = rows
            .iter()
            .map(|row| expected_fields(&columns, row))
            .collect();
        self.header_error = headers.iter().zip(&columns).find_map(|(header, column)| {
            match (header.strip_suffix("()"), column) {
                (Some(name), PaymentColumn::Output(_)) => Some(format!(
                    "under SLIM `{header}` would be an input and check nothing; write `{name}?`"
                )),
                (_, PaymentColumn::Input(Err(message))) => Some(message.clone()),
                _ => None,
            }
        });
        self.check_header()
    }

    fn check_header(&self) -> Result<(), String> {
        match &self.header_error {
            Some(message) => Err(message.clone()),
            None => Ok(()),
        }
    }

    async fn call(
        &mut self,
        session: &mut Session,
        method: &str,
        arguments: Result<Vec<String>, String>,
    ) -> Result<String, String> {
        match (method, method.strip_prefix("set")) {
            ("beginTable" | "endTable", _) => {}
            ("reset", _) => {
                self.row = Ok(Row::default());
                self.last = Err(NO_PAYMENT.to_owned());
            }
            ("execute", _) => {
                self.last = self.execute(session).await;
                self.last.as_ref().map_err(String::clone)?;
            }
            (_, Some(input)) => self
                .set(input, arguments)
                .inspect_err(|message| self.row = Err(message.clone()))?,
            ("query", _) => {
                return Err(
                    "Payments is not a query; take `Query:` from before its name".to_owned(),
                );
            }
            (field, None) => {
                let field = field
                    .parse::<FieldPath>()
                    .map_err(|error| error.to_string())?;
                return read(&self.last, field, |why| Ok(format!("nothing ({why})")));
            }
        }
        Ok(VOID.to_owned())
    }

    fn set(&mut self, input: &str, arguments: Result<Vec<String>, String>) -> Result<(), String> {
        let input: Input = input.parse()?;
        match (&mut self.row, &arguments?[..]) {
            (Ok(row), [value]) => input.set(row, value),
            (Err(_), [_]) => Ok(()),
            _ => Err("an input takes one value".to_owned()),
        }
    }

    async fn execute(&mut self, session: &mut Session) -> Result<PaymentOutcome, String> {
        let expected = self.expected.pop_front().transpose()?.unwrap_or_default();
        let mut row = std::mem::replace(&mut self.row, Ok(Row::default()))?;
        self.check_header()?;
        for field in expected {
            row.expect(field);
        }
        row.unjudged = Some(UNJUDGED.to_owned());
        self.fixture.pay(session, row).await
    }
}

/// Returns the fields for which a row's cell is not blank.
fn expected_fields(columns: &[PaymentColumn], row: &[&str]) -> Result<Vec<FieldPath>, String> {
    if row.len() != columns.len() {
        return Err(wrong_width_message(row.len(), columns.len()));
    }
    let mut fields = Vec::new();
    for (column, cell) in columns.iter().zip(row) {
        if let PaymentColumn::Output(Ok(field)) = column
            && !cell.trim().is_empty()
        {
            fields.push(*field);
        }
    }
    Ok(fields)
}

pub struct ScriptTable {
    fixture: BenchFixture,
    last: Result<PaymentOutcome, String>,
}

impl ScriptTable {
    async fn call(
        &mut self,
        session: &mut Session,
        method: &str,
        arguments: Result<Vec<String>, String>,
    ) -> Result<String, String> {
        let action = match arguments {
            Ok(given) => Action::parse(method, &given)?,
            Err(message) => Action::Pay(Err(message)),
        };
        match action {
            Action::SendCredentials => self.fixture.send_credentials(session).await?,
            Action::Pay(row) => {
                self.last = match row {
                    Ok(mut row) => {
                        row.unjudged = Some(UNJUDGED.to_owned());
                        self.fixture.pay(session, *row).await
                    }
                    Err(message) => Err(message),
                };
                self.last.as_ref().map_err(String::clone)?;
            }
            // A value that was not reported is an error here, because any placeholder would satisfy
            // `check not`.
            Action::Read(field) => return read(&self.last, field, Err),
        }
        Ok(true.to_string())
    }
}

fn read(
    last: &Result<PaymentOutcome, String>,
    field: FieldPath,
    if_not_reported: fn(String) -> Result<String, String>,
) -> Result<String, String> {
    match last.as_ref().map_err(String::clone)?.judge.read(field) {
        Ok(text) if text.contains('*') => Err(format!(
            "{field} is masked ({text}), so FitNesse cannot compare it; use FIT, or \
             evidence.keep_card_data"
        )),
        Ok(text) => Ok(value(&text)),
        Err(NoValue::NotReported(why)) => if_not_reported(why),
        Err(NoValue::Unknowable(reason)) => Err(reason.to_string()),
    }
}
