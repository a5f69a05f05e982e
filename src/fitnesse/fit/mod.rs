//! In the FIT protocol, FitNesse sends a page's HTML and gets it back with its cells coloured and
//! counted.

pub mod codec;
mod incoming;
mod marks;
mod page;
mod payments;
mod query;
mod script;

use tokio::sync::mpsc;

pub use codec::CellCounts;
pub use incoming::IncomingPages;
pub use marks::error_table;

use super::{
    WikiReply, WikiRunner,
    column::wrong_width_message,
    fixture::{BenchFixture, Fixture},
};
use crate::text::{excerpt, same_name, squash};
use marks::Marks;
use page::{HtmlCell, HtmlPage, HtmlRow, HtmlTable};

#[derive(Default)]
pub(super) struct FitState {
    /// The fixture of the last script. A table whose first row is only `script` continues with it.
    script_fixture: Option<BenchFixture>,
}

impl WikiRunner {
    /// Sends the page back in pieces, each as soon as its table has run.
    pub(super) async fn run_page(&mut self, html: &str, replies: &mpsc::Sender<WikiReply>) {
        let (
            HtmlPage {
                tables,
                broken_table,
            },
            mut sent,
        ) = (page::read(html), 0);
        if let Some(line) = broken_table {
            let message = format!(
                "`{}` did not become a table; end each of its rows with `|`",
                excerpt(&line, 80)
            );
            self.session.add_objection(&message);
            let (html, counts) = error_table(&message);
            self.reply(WikiReply::Chunk { html, counts }, replies).await;
        }
        for table in tables {
            let mut marks = Marks::default();
            if let Err(message) = self.run_table(&table, &mut marks).await {
                marks.exception(&table.rows[0].cells[0], &message);
            }
            marks
                .problems
                .iter()
                .for_each(|problem| self.session.add_objection(problem));
            let (counts, end) = (marks.counts, table.end.unwrap_or(html.len()));
            self.reply(
                WikiReply::Chunk {
                    html: marks.apply(html, sent..end),
                    counts,
                },
                replies,
            )
            .await;
            sent = end;
        }
        self.reply(
            WikiReply::Chunk {
                html: html[sent..].to_owned(),
                counts: CellCounts::default(),
            },
            replies,
        )
        .await;
    }

    /// Runs one table. Returns an error only for a problem with the table as a whole.
    async fn run_table(&mut self, table: &HtmlTable, marks: &mut Marks) -> Result<(), String> {
        let (title, rows) = table.rows.split_first().expect("a table has a row");
        if table.end.is_none() {
            return Err("this table never ends; look for raw HTML in its cells".to_owned());
        }
        if ["import", "comment"].contains(&squash(title.cells[0].words()).as_str()) {
            return Ok(());
        }
        let mut words = texts(&title.cells)?;
        let first = words.remove(0);
        // The fixture's name already determines the kind of table, so a SLIM prefix is ignored.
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
                self.fit.script_fixture = None;
                words.remove(0)
            }
        };
        match self.create_fixture(name.trim(), words).await? {
            Fixture::Payments(fixture) => {
                payments::run(fixture, &mut self.session, rows, marks).await
            }
            Fixture::Query(query) => query::run(&query, &mut self.session, table, marks).await,
            Fixture::Bench(fixture) => {
                self.fit.script_fixture = Some(fixture);
                self.run_script(rows, marks).await;
                Ok(())
            }
        }
    }
}

fn texts(cells: &[HtmlCell]) -> Result<Vec<String>, String> {
    cells.iter().map(|cell| cell.text.clone()).collect()
}

/// Returns whether the row has one cell for each header, and marks the row with an exception if
/// not.
fn check_width(row: &HtmlRow, header: &HtmlRow, marks: &mut Marks) -> bool {
    let (cells, headers) = (row.cells.len(), header.cells.len());
    if cells != headers {
        marks.exception(&row.cells[0], &wrong_width_message(cells, headers));
    }
    cells == headers
}
