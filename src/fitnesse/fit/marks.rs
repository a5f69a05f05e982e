//! Colouring cells. Marks are only ever added, so the rest of a page comes back byte for byte.

use std::ops::Range;

use super::{
    Counts,
    page::{Cell, Table},
};
use crate::{
    engine::PaymentOutcome,
    judge::NoValue,
    model::{Check, CheckResult, FieldPath},
    text::printable,
};

#[derive(Default)]
pub struct Marks {
    /// What to insert where.
    insertions: Vec<(usize, String)>,
    pub counts: Counts,
    /// Each exception, and each wrong cell that is not a payment's check.
    pub objections: Vec<String>,
}

impl Marks {
    pub fn right(&mut self, cell: &Cell) {
        self.counts.right += 1;
        self.mark(cell, "pass", String::new());
    }

    /// A wrong cell that no stored check stands for.
    pub fn wrong(&mut self, cell: &Cell, actual: &str) {
        self.objections.push(format!("expected {}, got {actual}", cell.words()));
        self.differs(cell, actual);
    }

    pub fn check(&mut self, cell: &Cell, check: &Check) {
        match &check.result {
            CheckResult::Held => self.right(cell),
            CheckResult::Failed(_) => self.differs(cell, &check.found_in_full()),
            CheckResult::Unchecked(reason) => self.exception(cell, &reason.to_string()),
        }
    }

    pub fn exception(&mut self, cell: &Cell, message: &str) {
        self.counts.exceptions += 1;
        self.objections.push(message.to_owned());
        self.mark(cell, "error", format!("<hr>{}", escape(message)));
    }

    /// Shows a value that nothing was expected of.
    pub fn show(&mut self, cell: &Cell, value: &str) {
        self.insertions.push((cell.content_end, format!(" {}", grey(value))));
    }

    pub fn show_field(&mut self, cell: &Cell, paid: &PaymentOutcome, field: FieldPath) {
        match paid.judge.read(field) {
            Ok(value) => self.show(cell, &value),
            Err(NoValue::NotReported(why)) => self.show(cell, &format!("nothing ({why})")),
            Err(NoValue::Unknowable(reason)) => self.show(cell, &format!("unknown ({})", reason.message)),
        }
    }

    pub fn missing(&mut self, cell: &Cell) {
        self.counts.wrong += 1;
        self.objections.push(format!("the row {} is missing", cell.words()));
        self.mark(cell, "fail", label("missing"));
    }

    /// Adds a row that the table should have had.
    pub fn surplus(&mut self, table: &Table, first: &str, rest: &[&str]) {
        self.counts.wrong += 1;
        self.objections.push(format!("the row {first} is surplus"));
        let rest: String = rest.iter().map(|value| format!("<td>{}</td>", grey(value))).collect();
        let row = format!("<tr><td class=\"fail\">{}{}</td>{rest}</tr>\n", escape(first), label("surplus"));
        self.insertions.push((table.rows_end, row));
    }

    /// This part of the page, with the marks in it.
    pub fn apply(mut self, html: &str, part: Range<usize>) -> String {
        self.insertions.sort_by_key(|(at, _)| *at);
        let (mut marked, mut from) = (String::new(), part.start);
        for (at, insertion) in &self.insertions {
            marked.extend([&html[from..*at], insertion]);
            from = *at;
        }
        marked + &html[from..part.end]
    }

    fn differs(&mut self, cell: &Cell, actual: &str) {
        self.counts.wrong += 1;
        self.mark(cell, "fail", format!("{}<hr>{}{}", label("expected"), escape(actual), label("actual")));
    }

    fn mark(&mut self, cell: &Cell, class: &str, addition: String) {
        self.insertions
            .extend([(cell.name_end, format!(" class=\"{class}\"")), (cell.content_end, addition)]);
    }
}

/// The answer for a page that could not be run, or not to its end. It counts as one exception.
pub fn error_table(message: &str) -> (String, Counts) {
    let html = format!(
        "<table border=\"1\"><tr><td class=\"error\">swittest: {}</td></tr></table>\n",
        escape(message)
    );
    (html, Counts { exceptions: 1, ..Counts::default() })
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
