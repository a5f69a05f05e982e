//! The columns of a `Payments` table.

use std::collections::HashSet;

use crate::model::{FieldPath, Input};

#[derive(Debug, Clone)]
pub enum Column {
    Comment,
    Input(Result<Input, String>),
    Output(Result<FieldPath, String>),
}

impl Column {
    pub fn of_header(headers: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Self> {
        let mut seen = HashSet::new();
        let mut column = |header: &str| match ["?", "!", "()"]
            .iter()
            .find_map(|mark| header.strip_suffix(mark))
        {
            _ if header.starts_with('#') => Self::Comment,
            Some(field) => Self::Output(field.trim().parse::<FieldPath>().map_err(|error| error.to_string())),
            None => Self::Input(header.parse().and_then(|input| match input {
                Input::Tag(tag) if tag.is_result() => {
                    Err(format!("{tag} comes from the card or the kernel; write `{tag}?` to check it"))
                }
                _ if seen.insert(input) => Ok(input),
                _ => Err(format!("the column `{header}` is there twice")),
            })),
        };
        headers.into_iter().map(|header| column(header.as_ref())).collect()
    }
}

pub fn ragged(cells: usize, headers: usize) -> String {
    format!("this row has {cells} cells and the header has {headers}; give it one for each column")
}
