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
        Self(
            [heads.map(|head| style(head).bold().to_string())]
                .into_iter()
                .chain(rows)
                .collect(),
        )
    }
}

impl<const COLUMNS: usize> fmt::Display for TextTable<COLUMNS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths: [usize; COLUMNS] = std::array::from_fn(|column| {
            self.0
                .iter()
                .map(|row| measure_text_width(&row[column]))
                .fold(0, usize::max)
        });
        let lines = self.0.iter().map(|row| {
            let cells = row
                .iter()
                .zip(widths)
                .map(|(cell, width)| pad_str(cell, width, Alignment::Left, None));
            cells.collect::<Vec<_>>().join("  ").trim_end().to_owned()
        });
        f.write_str(&lines.collect::<Vec<_>>().join("\n"))
    }
}

/// Formats a value for a cell, with control characters escaped, or `-` if there is no value.
pub fn cell(value: Option<impl fmt::Display>) -> String {
    value.map_or_else(
        || "-".to_owned(),
        |value| printable(&value.to_string()).into_owned(),
    )
}

pub fn local_time(at: Timestamp) -> String {
    at.local().strftime("%F %T").to_string()
}

pub fn labels(labels: &Labels) -> String {
    cell(Some(join(
        labels.iter().map(|(name, value)| format!("{name}={value}")),
        " ",
    )))
}
