//! The columns of a `Payments` table.

use std::collections::HashSet;

use crate::model::{FieldPath, Input};

/// A column, as its header defines it. An `Err` holds the reason why the header is invalid.
#[derive(Debug, Clone)]
pub enum PaymentColumn {
    Comment,
    Input(Result<Input, String>),
    Output(Result<FieldPath, String>),
}

impl PaymentColumn {
    pub fn parse_headers(headers: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Self> {
        let mut seen = HashSet::new();
        headers
            .into_iter()
            .map(|header| Self::parse(header.as_ref(), &mut seen))
            .collect()
    }

    fn parse(header: &str, seen: &mut HashSet<Input>) -> Self {
        if header.starts_with('#') {
            return Self::Comment;
        }
        match output_name(header) {
            Some(field) => {
                let field = field.trim().parse::<FieldPath>();
                Self::Output(field.map_err(|error| error.to_string()))
            }
            None => Self::Input(input(header, seen)),
        }
    }
}

fn input(header: &str, seen: &mut HashSet<Input>) -> Result<Input, String> {
    match header.parse()? {
        Input::Tag(tag) if tag.is_result() => Err(format!(
            "{tag} comes from the card or the kernel; write `{tag}?` to check it"
        )),
        input if seen.insert(input) => Ok(input),
        _ => Err(format!("the column `{header}` is there twice")),
    }
}

/// Returns the name in an output column's header, or `None` if the header has no output suffix.
fn output_name(header: &str) -> Option<&str> {
    ["?", "!", "()"]
        .iter()
        .find_map(|suffix| header.strip_suffix(suffix))
}

/// Returns the message for a row that has more or fewer cells than the header.
pub fn wrong_width_message(cells: usize, headers: usize) -> String {
    format!("this row has {cells} cells and the header has {headers}; give it one for each column")
}
