//! Runs the tables of a page, each with the fixture that its first row names.

use tokio::sync::mpsc;

use super::{
    marks::{Marks, error_table},
    page::{self, HtmlPage, HtmlRow, HtmlTable, texts},
    payments, query, script,
};
use crate::{
    fitnesse::{
        fixture::{BenchFixture, Fixture, Fixtures},
        reply::{CellCounts, WikiReply},
    },
    runs::Session,
    text::{excerpt, same_name, squash},
};

#[derive(Default)]
pub struct FitRunner {
    fixtures: Fixtures,
    /// The fixture of the last script. A table whose first row is only `script` continues with it.
    script_fixture: Option<BenchFixture>,
}

impl FitRunner {
    /// Sends the page back in pieces, each as soon as its table has run.
    pub async fn run_page(
        &mut self,
        session: &mut Session,
        html: &str,
        replies: &mpsc::Sender<WikiReply>,
    ) {
        let HtmlPage {
            tables,
            broken_table,
        } = page::read(html);
        if let Some(line) = broken_table {
            let message = format!(
                "`{}` did not become a table; end each of its rows with `|`",
                excerpt(&line, 80)
            );
            session.add_objection(&message);
            let (html, counts) = error_table(&message);
            let chunk = WikiReply::Chunk { html, counts };
            chunk.send(session, replies).await;
        }
        let mut sent = 0;
        for table in tables {
            let mut marks = Marks::default();
            if let Err(message) = self.run_table(session, &table, &mut marks).await {
                marks.exception(&table.rows[0].cells[0], &message);
            }
            for problem in &marks.problems {
                session.add_objection(problem);
            }
            let end = table.end.unwrap_or(html.len());
            let chunk = WikiReply::Chunk {
                counts: marks.counts,
                html: marks.apply(html, sent..end),
            };
            chunk.send(session, replies).await;
            sent = end;
        }
        let rest = WikiReply::Chunk {
            html: html[sent..].to_owned(),
            counts: CellCounts::default(),
        };
        rest.send(session, replies).await;
    }

    /// Runs one table. Returns an error only for a problem with the table as a whole.
    async fn run_table(
        &mut self,
        session: &mut Session,
        table: &HtmlTable,
        marks: &mut Marks,
    ) -> Result<(), String> {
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
                self.run_script(session, rows, marks).await;
                return Ok(());
            }
            _ => {
                self.script_fixture = None;
                words.remove(0)
            }
        };
        match self.fixtures.create(session, name.trim(), words).await? {
            Fixture::Payments(fixture) => payments::run(fixture, session, rows, marks).await,
            Fixture::Query(query) => query::run(&query, session, table, marks).await,
            Fixture::Bench(fixture) => {
                self.script_fixture = Some(fixture);
                self.run_script(session, rows, marks).await;
                Ok(())
            }
        }
    }

    async fn run_script(&mut self, session: &mut Session, rows: &[HtmlRow], marks: &mut Marks) {
        script::run(
            &mut self.script_fixture,
            &mut self.fixtures,
            session,
            rows,
            marks,
        )
        .await;
    }
}
