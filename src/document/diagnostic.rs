//! Diagnostics, which say what is wrong with a document and where.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use crate::{
    model::Key,
    text::{join, printable},
};

/// The most diagnostics that are reported for one document.
pub const MAX_DIAGNOSTICS: usize = 20;

/// How many characters of a long line are shown on each side of an error.
const CONTEXT: usize = 60;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Diagnostic {
    pub file: Option<PathBuf>,
    pub place: Option<Position>,
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Position {
    pub line: usize,
    pub column: usize,
    pub(super) offset: usize,
    around: Box<LineExcerpt>,
}

/// A line's text before an error, and from the error on.
#[derive(Debug, Clone, PartialEq, Eq)]
struct LineExcerpt {
    before: String,
    after: String,
}

impl Diagnostic {
    /// Makes a diagnostic about a whole file or folder.
    pub fn of(file: &Path, message: impl ToString) -> Self {
        Self {
            file: Some(file.to_owned()),
            place: None,
            message: message.to_string(),
        }
    }

    /// Makes a diagnostic that points at a byte offset in `text`.
    pub fn at(text: &str, offset: usize, message: String) -> Self {
        let (before, after) = text.split_at(text.floor_char_boundary(offset));
        let start = &before[before.rfind(['\n', '\r']).map_or(0, |end| end + 1)..];
        let column = start.chars().count() + 1;
        let rest = after.chars().take_while(|c| !matches!(c, '\n' | '\r'));
        let around = Box::new(LineExcerpt {
            before: start.chars().skip(column.saturating_sub(CONTEXT)).collect(),
            after: rest.take(CONTEXT).collect(),
        });
        let line = before.matches(['\n', '\r']).count() - before.matches("\r\n").count() + 1;
        let message = message + &invisible_character_near(text, line).unwrap_or_default();
        Self {
            file: None,
            place: Some(Position {
                line,
                column,
                offset,
                around,
            }),
            message,
        }
    }
}

/// Describes an invisible character on this line or the one before, since a parser often fails a
/// line late. Such characters come with text that is pasted from a web page.
fn invisible_character_near(text: &str, line: usize) -> Option<String> {
    let near = text
        .lines()
        .enumerate()
        .take(line)
        .skip(line.saturating_sub(2));
    for (line_index, text) in near {
        for (index, character) in text.chars().enumerate() {
            let name = match character {
                '\u{A0}' | '\u{2007}' | '\u{202F}' => "no-break space",
                '\u{200B}' | '\u{2060}' => "zero-width space",
                _ => continue,
            };
            return Some(format!(
                " (line {} has a {name}, U+{:04X}, in column {}; type a plain space)",
                line_index + 1,
                u32::from(character),
                index + 1
            ));
        }
    }
    None
}

/// Writes one line. With `{:#}`, the line of the document and a caret follow.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let file = self
            .file
            .as_ref()
            .map(|file| printable(&file.to_string_lossy()).into_owned());
        match (file, &self.place) {
            (Some(file), Some(place)) => write!(f, "{file}:{}:{}: ", place.line, place.column)?,
            (Some(file), None) => write!(f, "{file}: ")?,
            (None, Some(place)) => write!(f, "line {}, column {}: ", place.line, place.column)?,
            (None, None) => {}
        }
        f.write_str(&printable(&self.message))?;
        if let Some(Position { line, around, .. }) = &self.place
            && f.alternate()
        {
            let shown = |text: &str| printable(&text.replace('\t', " ")).into_owned();
            let before = shown(&around.before);
            let after = shown(&around.after);
            write!(
                f,
                "\n{line:>5} | {before}{after}\n      | {}^",
                " ".repeat(before.chars().count())
            )?;
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, thiserror::Error)]
#[error("{}", join(.0, "\n"))]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    /// Labels each diagnostic with this file, unless it is about another.
    pub fn in_file(mut self, file: &Path) -> Self {
        for diagnostic in &mut self.0 {
            diagnostic.file.get_or_insert_with(|| file.to_owned());
        }
        self
    }

    /// Labels every diagnostic with this path, in place of one that a client is not to see.
    pub fn renaming_file(mut self, file: &Path) -> Self {
        for diagnostic in &mut self.0 {
            diagnostic.file = Some(file.to_owned());
        }
        self
    }

    /// Adds diagnostics and skips duplicates, which arise when many tests use one broken scope.
    pub fn merge(&mut self, more: impl Into<Self>) {
        for diagnostic in more.into().0 {
            if !self.0.contains(&diagnostic) {
                self.0.push(diagnostic);
            }
        }
    }

    /// Returns the first few diagnostics, one on each line.
    pub fn abridged(&self) -> String {
        match self.0.split_at_checked(MAX_DIAGNOSTICS) {
            Some((first, rest @ [_, ..])) => {
                format!("{}\nand {} more", join(first, "\n"), rest.len())
            }
            _ => self.to_string(),
        }
    }

    /// Returns `value` if there are no diagnostics, and the diagnostics otherwise.
    pub fn or<T>(self, value: T) -> Result<T, Self> {
        if self.0.is_empty() {
            Ok(value)
        } else {
            Err(self)
        }
    }
}

impl From<Diagnostic> for Diagnostics {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

/// An error in a value that was read successfully. It is located by the keys that lead to it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Violation {
    pub path: KeyPath,
    pub message: String,
}

impl Violation {
    /// Moves a violation of an inner value to where that value is in the document.
    pub fn under(self, outer: &KeyPath) -> Self {
        Self {
            path: KeyPath([&outer.0[..], &self.path.0].concat()),
            ..self
        }
    }
}

/// The keys and indexes that lead from the top of a document to a value.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct KeyPath(Vec<String>);

impl KeyPath {
    pub const ROOT: &Self = &Self(Vec::new());

    pub fn key(&self, step: impl ToString) -> Self {
        Self(self.0.iter().cloned().chain([step.to_string()]).collect())
    }

    pub fn violation(self, message: impl ToString) -> Violation {
        Violation {
            path: self,
            message: message.to_string(),
        }
    }

    pub fn keys(&self) -> Vec<Key> {
        let key = |step: &String| match step.parse() {
            Ok(index) => Key::Index(index),
            Err(_) => Key::Name(step.clone()),
        };
        self.0.iter().map(key).collect()
    }

    pub(super) fn steps(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }
}
