//! Selects some of a suite's tests.

use indexmap::IndexSet;
use wildmatch::WildMatchPattern;

use super::LoadedTest;
use crate::text::{Unknown, excerpt};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SelectionError {
    #[error(transparent)]
    Unknown(#[from] Unknown),
    #[error("no test's name matches `{0}`")]
    NoMatch(String),
    #[error("there is no test {index}: indexes run from 0 to {last}")]
    PastTheEnd { index: String, last: usize },
    #[error("`{0}` is not an index or a range, such as 8 or 0-5")]
    Range(String),
}

/// Returns the indexes of the selected tests, each once and in the order of the selection.
pub fn select(tests: &[LoadedTest], selection: &str) -> Result<Vec<usize>, SelectionError> {
    let names: Vec<_> = tests.iter().map(|test| test.name.as_str()).collect();
    Ok(indexes(&names, selection.trim())?.into_iter().collect())
}

fn indexes(names: &[&str], selection: &str) -> Result<IndexSet<usize>, SelectionError> {
    let matching = |fits: &dyn Fn(&str) -> bool| -> IndexSet<_> {
        (0..names.len()).filter(|&index| fits(names[index])).collect()
    };
    let named = matching(&|name| name == selection);
    if selection.eq_ignore_ascii_case("all") {
        Ok((0..names.len()).collect())
    } else if !named.is_empty() {
        Ok(named)
    } else if selection.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || matches!(c, ',' | '-')) {
        let mut chosen = IndexSet::new();
        for part in selection.strip_suffix(',').unwrap_or(selection).split(',') {
            chosen.extend(range(part.trim(), names.len())?);
        }
        Ok(chosen)
    } else if selection.contains('*') {
        let pattern = WildMatchPattern::<'*', '\0'>::new_case_insensitive(selection);
        let found = matching(&|name| pattern.matches(name));
        if found.is_empty() {
            Err(SelectionError::NoMatch(excerpt(selection, 80).into_owned()))
        } else {
            Ok(found)
        }
    } else {
        let mut found = matching(&|name| name.eq_ignore_ascii_case(selection));
        if found.is_empty() {
            // A test that is named after its path can also be selected by its file name alone.
            found = matching(&|name| {
                name.rsplit_once('/').is_some_and(|(_, file)| file.eq_ignore_ascii_case(selection))
            });
        }
        if found.is_empty() {
            Err(Unknown::new("test", selection, names.iter().copied()).into())
        } else {
            Ok(found)
        }
    }
}

fn range(part: &str, count: usize) -> Result<std::ops::RangeInclusive<usize>, SelectionError> {
    let malformed = || SelectionError::Range(excerpt(part, 40).into_owned());
    let index = |text: &str| match text.trim().parse::<usize>() {
        Ok(index) if index < count => Ok(index),
        Ok(_) => {
            Err(SelectionError::PastTheEnd { index: text.trim().to_owned(), last: count.saturating_sub(1) })
        }
        Err(_) => Err(malformed()),
    };
    let (first, last) = part.split_once('-').unwrap_or((part, part));
    Some(index(first)?..=index(last)?).filter(|range| !range.is_empty()).ok_or_else(malformed)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{seeded, text::join};

    const NAMES: [&str; 5] = ["low value", "needs PIN", "PIN? no", "2024", "refund"];

    fn chosen(selection: &str) -> String {
        indexes(&NAMES, selection).map_or_else(|error| error.to_string(), |indexes| join(indexes, " "))
    }

    #[test]
    fn tests_are_chosen_by_index_name_or_pattern() {
        assert_eq!(chosen("ALL"), "0 1 2 3 4");
        assert_eq!(chosen("4, 0 - 2,1,"), "4 0 1 2");
        assert_eq!(chosen("needs pin"), "1");
        assert_eq!(chosen("2024"), "3");
        assert_eq!(chosen("*pin*"), "1 2");
        assert_eq!(chosen("*?*"), "2");
    }

    #[test]
    fn a_selection_of_nothing_or_past_the_end_is_refused() {
        assert_eq!(chosen("3-5"), "there is no test 5: indexes run from 0 to 4");
        assert_eq!(chosen("2-1"), "`2-1` is not an index or a range, such as 8 or 0-5");
        assert_eq!(chosen("visa*"), "no test's name matches `visa*`");
        assert_eq!(chosen("refnud"), "unknown test `refnud`; did you mean `refund`?");
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_selection_is_refused_or_names_tests_that_exist(selection in "[0-9 ,*e-]{0,8}") {
            if let Ok(indexes) = indexes(&NAMES, &selection) {
                prop_assert!(!indexes.is_empty() && indexes.iter().all(|&index| index < NAMES.len()));
            }
        }
    }
}
