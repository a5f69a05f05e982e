//! The methods of the four fixtures. FitNesse does the comparing, so a payment's stored test has no checks.

use std::collections::VecDeque;

use super::{
    codec,
    instruction::{VOID, value},
    plain,
    rows::{self, QueryTable},
};
use crate::{
    engine::PaymentOutcome,
    fitnesse::{
        action::{Action, NO_PAYMENT},
        column::{Column, ragged},
        fixture::{BenchFixture, Fixture},
        query::Query,
    },
    judge::NoValue,
    model::{FieldPath, Input, Row},
    runs::Session,
};

const UNJUDGED: &str = "judged by FitNesse";

type Answer = Result<String, String>;

pub enum Instance {
    Payments(Box<Payments>),
    Bench(Box<Script>),
    /// With its table, once that is known.
    Query(Query, Option<QueryTable>),
}

impl From<Fixture> for Instance {
    fn from(fixture: Fixture) -> Self {
        match fixture {
            Fixture::Payments(till) => Self::Payments(Box::new(Payments::new(till))),
            Fixture::Bench(till) => Self::Bench(Box::new(Script { till, last: Err(NO_PAYMENT.to_owned()) })),
            Fixture::Query(query) => Self::Query(query, None),
        }
    }
}

impl Instance {
    /// `table` comes before a decision or query table's other calls, with its cells.
    pub fn see_table(&mut self, table: &str) -> Answer {
        let rows = codec::items(table)
            .and_then(|rows| rows.into_iter().map(codec::items).collect::<Option<Vec<_>>>());
        let rows = rows.ok_or("the argument of `table` is not a table".to_owned())?;
        let Some((header, rows)) = rows.split_first() else { return Ok(VOID.to_owned()) };
        match self {
            Self::Payments(payments) => payments.see_table(header, rows)?,
            Self::Query(_, table) => *table = Some(QueryTable::new(header, rows)),
            Self::Bench(_) => return Err("Bench is a script; start the table with |script|Bench|".to_owned()),
        }
        Ok(VOID.to_owned())
    }

    pub async fn call(
        &mut self,
        session: &mut Session,
        method: &str,
        arguments: Result<Vec<String>, String>,
    ) -> Answer {
        match self {
            Self::Payments(payments) => payments.call(session, method, arguments).await,
            Self::Bench(script) => script.call(session, method, arguments).await,
            Self::Query(query, table) if method == "query" => rows::ask(query, table.as_ref(), session).await,
            Self::Query(..) => Err("this is a query; write `Query:` before the table's name".to_owned()),
        }
    }
}

pub struct Payments {
    till: BenchFixture,
    /// Why no row of this table can be paid.
    refusal: Option<String>,
    /// For each row still to come, the fields that it has a value for, or why it cannot be paid.
    expected: VecDeque<Result<Vec<FieldPath>, String>>,
    row: Result<Row, String>,
    last: Result<PaymentOutcome, String>,
}

impl Payments {
    fn new(till: BenchFixture) -> Self {
        Self {
            till,
            refusal: None,
            expected: VecDeque::new(),
            row: Ok(Row::default()),
            last: Err(NO_PAYMENT.to_owned()),
        }
    }

    fn see_table(&mut self, header: &[&str], rows: &[Vec<&str>]) -> Result<(), String> {
        let headers: Vec<_> = header.iter().map(|header| plain(header).unwrap_or_default()).collect();
        let columns = Column::of_header(&headers);
        let stated = |row: &Vec<&str>| {
            if row.len() != header.len() {
                return Err(ragged(row.len(), header.len()));
            }
            let filled = columns.iter().zip(row).filter(|(_, cell)| !cell.trim().is_empty());
            let field = |(column, _): (&Column, _)| {
                if let Column::Output(Ok(field)) = column { Some(*field) } else { None }
            };
            Ok(filled.filter_map(field).collect())
        };
        self.expected = rows.iter().map(stated).collect();
        self.refusal = headers.iter().zip(&columns).find_map(|(header, column)| {
            match (header.strip_suffix("()"), column) {
                (Some(name), Column::Output(_)) => Some(format!(
                    "under SLIM `{header}` would be an input and check nothing; write `{name}?`"
                )),
                (_, Column::Input(Err(message))) => Some(message.clone()),
                _ => None,
            }
        });
        self.refusal.clone().map_or(Ok(()), Err)
    }

    async fn call(
        &mut self,
        session: &mut Session,
        method: &str,
        arguments: Result<Vec<String>, String>,
    ) -> Answer {
        match (method, method.strip_prefix("set")) {
            ("beginTable" | "endTable", _) => {}
            ("reset", _) => (self.row, self.last) = (Ok(Row::default()), Err(NO_PAYMENT.to_owned())),
            ("execute", _) => {
                self.last = self.execute(session).await;
                self.last.as_ref().map_err(String::clone)?;
            }
            (_, Some(input)) => {
                self.set(input, arguments).inspect_err(|message| self.row = Err(message.clone()))?
            }
            ("query", _) => {
                return Err("Payments is not a query; take `Query:` from before its name".to_owned());
            }
            (field, None) => {
                let field = field.parse::<FieldPath>().map_err(|error| error.to_string())?;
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
        self.refusal.clone().map_or(Ok(()), Err)?;
        expected.into_iter().for_each(|field| row.expect(field));
        self.till.pay(session, Row { unjudged: Some(UNJUDGED.to_owned()), ..row }).await
    }
}

pub struct Script {
    till: BenchFixture,
    last: Result<PaymentOutcome, String>,
}

impl Script {
    async fn call(
        &mut self,
        session: &mut Session,
        method: &str,
        arguments: Result<Vec<String>, String>,
    ) -> Answer {
        let action = arguments
            .map_or_else(|message| Ok(Action::Pay(Err(message))), |given| Action::parse(method, &given))?;
        match action {
            Action::SendCredentials => self.till.send_credentials(session).await?,
            Action::Pay(row) => {
                self.last = match row {
                    Ok(row) => {
                        self.till.pay(session, Row { unjudged: Some(UNJUDGED.to_owned()), ..*row }).await
                    }
                    Err(message) => Err(message),
                };
                self.last.as_ref().map_err(String::clone)?;
            }
            // Any text in place of what was not reported would satisfy `check not`.
            Action::Read(field) => return read(&self.last, field, Err),
        }
        Ok(true.to_string())
    }
}

fn read(
    last: &Result<PaymentOutcome, String>,
    field: FieldPath,
    if_not_reported: fn(String) -> Answer,
) -> Answer {
    match last.as_ref().map_err(String::clone)?.judge.read(field) {
        Ok(text) if text.contains('*') => Err(format!(
            "{field} is masked ({text}), so FitNesse cannot compare it; use FIT, or evidence.keep_card_data"
        )),
        Ok(text) => Ok(value(&text)),
        Err(NoValue::NotReported(why)) => if_not_reported(why),
        Err(NoValue::Unknowable(reason)) => Err(reason.to_string()),
    }
}
