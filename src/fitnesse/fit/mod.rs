//! FIT: FitNesse sends a page's HTML, and gets it back with its cells coloured and counted.

pub mod codec;
mod marks;
mod page;
mod payments;
mod rows;
mod script;

use tokio::sync::mpsc;

pub use codec::Counts;
pub use marks::error_table;

use super::{
    Reply, Wiki,
    column::ragged,
    fixture::{BenchFixture, Fixture},
};
use crate::text::{excerpt, same_name, squash};
use marks::Marks;
use page::{Cell, Page, Row, Table};

#[derive(Default)]
pub(super) struct Memory {
    /// The last script's bench, which a table that says only `script` goes on with.
    actor: Option<BenchFixture>,
}

impl Wiki {
    /// Sends the page back in pieces, each as soon as its table has run.
    pub(super) async fn run_page(&mut self, html: &str, replies: &mpsc::Sender<Reply>) {
        let (Page { tables, broken_table }, mut sent) = (page::read(html), 0);
        if let Some(line) = broken_table {
            let message =
                format!("`{}` did not become a table; end each of its rows with `|`", excerpt(&line, 80));
            self.session.object(&message);
            let (html, counts) = error_table(&message);
            self.reply(Reply::Chunk { html, counts }, replies).await;
        }
        for table in tables {
            let mut marks = Marks::default();
            if let Err(message) = self.run_table(&table, &mut marks).await {
                marks.exception(&table.rows[0].cells[0], &message);
            }
            marks.objections.iter().for_each(|objection| self.session.object(objection));
            let (counts, end) = (marks.counts, table.end.unwrap_or(html.len()));
            self.reply(Reply::Chunk { html: marks.apply(html, sent..end), counts }, replies).await;
            sent = end;
        }
        self.reply(Reply::Chunk { html: html[sent..].to_owned(), counts: Counts::default() }, replies).await;
    }

    /// An error is about the table as a whole.
    async fn run_table(&mut self, table: &Table, marks: &mut Marks) -> Result<(), String> {
        let (title, rows) = table.rows.split_first().expect("a table has a row");
        if table.end.is_none() {
            return Err("this table never ends; look for raw HTML in its cells".to_owned());
        }
        if ["import", "comment"].contains(&squash(title.cells[0].words()).as_str()) {
            return Ok(());
        }
        let mut words = texts(&title.cells)?;
        let first = words.remove(0);
        // The name says what kind of table it is, so SLIM's prefix adds nothing.
        let name = match first.split_once(':') {
            Some((prefix, name))
                if ["query", "script", "decision", "dt"].contains(&squash(prefix).as_str()) =>
            {
                name.to_owned()
            }
            _ if !same_name(&first, "script") => first,
            _ if words.iter().all(String::is_empty) => {
                self.run_script(rows, marks).await;
                return Ok(());
            }
            _ => {
                self.fit.actor = None;
                words.remove(0)
            }
        };
        match self.make(name.trim(), words).await? {
            Fixture::Payments(till) => payments::run(till, &mut self.session, rows, marks).await,
            Fixture::Query(query) => rows::run(&query, &mut self.session, table, marks).await,
            Fixture::Bench(till) => {
                self.fit.actor = Some(till);
                self.run_script(rows, marks).await;
                Ok(())
            }
        }
    }
}

fn texts(cells: &[Cell]) -> Result<Vec<String>, String> {
    cells.iter().map(|cell| cell.text.clone()).collect()
}

/// Marks a row that does not have a cell under each header, and says whether it is one.
fn is_ragged(row: &Row, header: &Row, marks: &mut Marks) -> bool {
    let (cells, headers) = (row.cells.len(), header.cells.len());
    if cells != headers {
        marks.exception(&row.cells[0], &ragged(cells, headers));
    }
    cells != headers
}
