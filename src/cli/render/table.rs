//! Text tables with aligned columns.

use std::fmt;

use console::{Alignment, measure_text_width, pad_str, style};

use crate::{
    model::{Labels, Timestamp},
    text::{join, printable},
};

pub struct TextTable<const COLUMNS: usize>(Vec<[String; COLUMNS]>);

impl<const COLUMNS: usize> TextTable<COLUMNS> {
    /// Cells may contain colour codes and are not escaped here, so pass untrusted text through
    /// [`cell`].
    pub fn new(heads: [&str; COLUMNS], rows: impl IntoIterator<Item = [String; COLUMNS]>) -> Self {
        let mut all = vec![heads.map(|head| style(head).bold().to_string())];
        all.extend(rows);
        Self(all)
    }
}

impl<const COLUMNS: usize> fmt::Display for TextTable<COLUMNS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut widths = [0; COLUMNS];
        for row in &self.0 {
            for (width, cell) in widths.iter_mut().zip(row) {
                *width = measure_text_width(cell).max(*width);
            }
        }
        let mut lines = Vec::new();
        for row in &self.0 {
            let cells = row
                .iter()
                .zip(widths)
                .map(|(cell, width)| pad_str(cell, width, Alignment::Left, None));
            lines.push(join(cells, "  ").trim_end().to_owned());
        }
        f.write_str(&lines.join("\n"))
    }
}

/// Formats a value for a cell, with control characters escaped, or `-` if there is no value.
pub fn cell(value: Option<impl fmt::Display>) -> String {
    match value {
        Some(value) => printable(&value.to_string()).into_owned(),
        None => "-".to_owned(),
    }
}

pub fn local_time(at: Timestamp) -> String {
    at.local().strftime("%F %T").to_string()
}

pub fn labels(labels: &Labels) -> String {
    let pairs = labels.iter().map(|(name, value)| format!("{name}={value}"));
    cell(Some(join(pairs, " ")))
}
