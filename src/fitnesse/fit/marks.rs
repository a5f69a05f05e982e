//! Marks cells as right, wrong or in error. Marks only insert text, so the rest of the page is
//! returned byte for byte.

use std::ops::Range;

use super::page::{HtmlCell, HtmlRow, HtmlTable};
use crate::{
    engine::PaymentOutcome,
    fitnesse::{column::wrong_width_message, reply::CellCounts},
    judge::NoValue,
    model::{Check, CheckResult, FieldPath},
    text::printable,
};

#[derive(Default)]
pub struct Marks {
    /// The HTML to insert, each piece with its byte offset in the page.
    insertions: Vec<(usize, String)>,
    pub counts: CellCounts,
    /// The messages that must keep the run from passing: one for each exception, and one for each
    /// wrong cell that is not a payment's check.
    pub problems: Vec<String>,
}

impl Marks {
    pub fn right(&mut self, cell: &HtmlCell) {
        self.counts.right += 1;
        self.mark(cell, "pass", String::new());
    }

    /// Marks a cell as wrong when no stored check records the failure.
    pub fn wrong(&mut self, cell: &HtmlCell, actual: &str) {
        self.problems
            .push(format!("expected {}, got {actual}", cell.words()));
        self.mismatch(cell, actual);
    }

    pub fn check(&mut self, cell: &HtmlCell, check: &Check) {
        match &check.result {
            CheckResult::Held => self.right(cell),
            CheckResult::Failed(_) => self.mismatch(cell, &check.found_in_full()),
            CheckResult::Unchecked(reason) => self.exception(cell, &reason.to_string()),
        }
    }

    pub fn exception(&mut self, cell: &HtmlCell, message: &str) {
        self.counts.exceptions += 1;
        self.problems.push(message.to_owned());
        self.mark(cell, "error", format!("<hr>{}", escape(message)));
    }

    /// Returns whether the row has one cell for each header, and marks the row with an exception if
    /// not.
    pub fn check_width(&mut self, row: &HtmlRow, header: &HtmlRow) -> bool {
        let cells = row.cells.len();
        let headers = header.cells.len();
        if cells != headers {
            self.exception(&row.cells[0], &wrong_width_message(cells, headers));
        }
        cells == headers
    }

    /// Shows a value in a cell that states no expectation.
    pub fn show(&mut self, cell: &HtmlCell, value: &str) {
        self.insertions
            .push((cell.content_end, format!(" {}", grey(value))));
    }

    pub fn show_field(&mut self, cell: &HtmlCell, outcome: &PaymentOutcome, field: FieldPath) {
        match outcome.judge.read(field) {
            Ok(value) => self.show(cell, &value),
            Err(NoValue::NotReported(why)) => self.show(cell, &format!("nothing ({why})")),
            Err(NoValue::Unknowable(reason)) => {
                self.show(cell, &format!("unknown ({})", reason.message))
            }
        }
    }

    pub fn missing(&mut self, cell: &HtmlCell) {
        self.counts.wrong += 1;
        self.problems
            .push(format!("the row {} is missing", cell.words()));
        self.mark(cell, "fail", label("missing"));
    }

    /// Appends a row that the query returned and the table does not list.
    pub fn surplus(&mut self, table: &HtmlTable, first: &str, rest: &[&str]) {
        self.counts.wrong += 1;
        self.problems.push(format!("the row {first} is surplus"));
        let rest: String = rest
            .iter()
            .map(|value| format!("<td>{}</td>", grey(value)))
            .collect();
        let row = format!(
            "<tr><td class=\"fail\">{}{}</td>{rest}</tr>\n",
            escape(first),
            label("surplus")
        );
        self.insertions.push((table.rows_end, row));
    }

    /// Returns this part of the page with the marks inserted.
    pub fn apply(mut self, html: &str, part: Range<usize>) -> String {
        self.insertions.sort_by_key(|(at, _)| *at);
        let mut marked = String::new();
        let mut from = part.start;
        for (at, insertion) in &self.insertions {
            marked.extend([&html[from..*at], insertion]);
            from = *at;
        }
        marked + &html[from..part.end]
    }

    fn mismatch(&mut self, cell: &HtmlCell, actual: &str) {
        self.counts.wrong += 1;
        let addition = format!(
            "{}<hr>{}{}",
            label("expected"),
            escape(actual),
            label("actual")
        );
        self.mark(cell, "fail", addition);
    }

    fn mark(&mut self, cell: &HtmlCell, class: &str, addition: String) {
        self.insertions.extend([
            (cell.name_end, format!(" class=\"{class}\"")),
            (cell.content_end, addition),
        ]);
    }
}

/// Returns the table to show when a page could not be run to its end. It counts as one exception.
pub fn error_table(message: &str) -> (String, CellCounts) {
    let html = format!(
        "<table border=\"1\"><tr><td class=\"error\">swittest: {}</td></tr></table>\n",
        escape(message)
    );
    let counts = CellCounts {
        exceptions: 1,
        ..CellCounts::default()
    };
    (html, counts)
}

fn label(word: &str) -> String {
    format!(" <span class=\"fit_label\">{word}</span>")
}

fn grey(value: &str) -> String {
    format!("<span class=\"fit_grey\">{}</span>", escape(value))
}

fn escape(text: &str) -> String {
    html_escape::encode_text(&printable(text)).into_owned()
}
