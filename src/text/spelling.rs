//! Recognises a name however it was typed, and suggests one when it was misspelt.

use super::{excerpt, join};

/// More choices than this are not worth listing in a message.
const MAX_LISTED: usize = 20;

/// Whether two spellings differ only in letter case, spaces and punctuation.
pub fn same_name(a: &str, b: &str) -> bool {
    letters(a).eq(letters(b))
}

/// Whether one letter is added, dropped, changed or swapped. Short names, such as SDA and DDA,
/// differ so on purpose.
pub fn is_one_slip_from(a: &str, b: &str) -> bool {
    let a: String = letters(a).collect();
    let b: String = letters(b).collect();
    a.len().max(b.len()) > 3 && a.len().abs_diff(b.len()) <= 1 && strsim::osa_distance(&a, &b) == 1
}

/// Returns only the letters and digits of a name, in lower case.
pub fn squash(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .map(|c| c.to_ascii_lowercase())
        .collect()
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars()
        .filter(|c| !c.is_whitespace() && !matches!(c, '_' | '-' | '/'))
        .map(|c| c.to_ascii_lowercase())
}

/// The error for a word that is not one of the known names.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("unknown {what} `{word}`{advice}")]
pub struct Unknown {
    what: String,
    word: String,
    advice: String,
}

impl Unknown {
    pub fn new<'a>(what: &str, word: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        let word = excerpt(word, 80).into_owned();
        let known: Vec<_> = known.into_iter().collect();
        let advice = match nearest(&word, &known) {
            Some(name) => format!("; did you mean `{name}`?"),
            None if known.is_empty() => "; there are none".to_owned(),
            None if known.len() > MAX_LISTED => String::new(),
            None => format!("; use one of `{}`", join(known, "`, `")),
        };
        Self {
            what: what.to_owned(),
            word,
            advice,
        }
    }

    pub fn has_suggestion(&self) -> bool {
        self.advice.ends_with('?')
    }
}

fn nearest<'a>(word: &str, known: &[&'a str]) -> Option<&'a str> {
    let word: String = letters(word).collect();
    let likeness =
        |name| strsim::normalized_damerau_levenshtein(&word, &letters(name).collect::<String>());
    known
        .iter()
        .map(|&name| (likeness(name), name))
        .filter(|(likeness, _)| *likeness > 0.55)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_goes_by_its_letters_alone() {
        assert!(same_name("approved_sign", "APPROVED - SIGN"));
        assert!(same_name("na", "N/A"));
        assert!(!same_name("APPROVED", "APPROVED - SIGN"));
    }

    #[test]
    fn a_near_miss_gets_the_nearest_name() {
        let unknown = Unknown::new("key", "cmv", ["cvm", "status"]);
        assert_eq!(
            unknown.to_string(),
            "unknown key `cmv`; did you mean `cvm`?"
        );
    }

    #[test]
    fn a_far_miss_gets_the_list_of_names() {
        let unknown = Unknown::new("key", "colour", ["cvm", "status"]);
        assert_eq!(
            unknown.to_string(),
            "unknown key `colour`; use one of `cvm`, `status`"
        );
    }
}
