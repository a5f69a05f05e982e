//! Selects some of a suite's tests.

use indexmap::IndexSet;
use wildmatch::WildMatchPattern;

use super::load::loaded_test::LoadedTest;
use crate::{
    model::{RunRequest, TestInfo},
    text::{Unknown, excerpt, same_name},
};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum SelectionError {
    #[error(transparent)]
    Unknown(#[from] Unknown),
    #[error(transparent)]
    Tag(Unknown),
    #[error(transparent)]
    SkippedTag(Unknown),
    #[error("no test's name matches `{0}`")]
    NoMatch(String),
    #[error("there is no test {index}: indexes run from 0 to {last}")]
    PastTheEnd { index: String, last: usize },
    #[error("`{0}` is not an index or a range, such as 8 or 0-5")]
    Range(String),
    #[error("no test of the selection is left once the tags are applied")]
    NoneLeft,
}

#[derive(Debug, Clone, Default)]
pub struct Selection {
    /// `all`, or names, IDs, patterns, indexes and ranges with commas between them.
    pub tests: Option<String>,
    /// A test must have all of these.
    pub tags: Vec<String>,
    /// A test must have none of these.
    pub skip_tags: Vec<String>,
}

/// What a test can be selected by.
pub struct Candidate<'a> {
    name: &'a str,
    id: Option<&'a str>,
    tags: &'a [String],
}

impl<'a> From<&'a LoadedTest> for Candidate<'a> {
    fn from(test: &'a LoadedTest) -> Self {
        Self {
            name: &test.name,
            id: test.id(),
            tags: test.definition.as_test().map_or(&[], |test| &test.tags),
        }
    }
}

impl<'a> From<&'a TestInfo> for Candidate<'a> {
    fn from(test: &'a TestInfo) -> Self {
        Self {
            name: &test.name,
            id: test.identity.id.as_deref(),
            tags: &test.identity.tags,
        }
    }
}

impl Selection {
    pub fn of(request: &RunRequest) -> Self {
        Self {
            tests: request.select.clone(),
            tags: request.tags.clone(),
            skip_tags: request.skip_tags.clone(),
        }
    }

    pub fn is_given(&self) -> bool {
        self.tests.is_some() || !self.tags.is_empty() || !self.skip_tags.is_empty()
    }

    /// Returns the indexes of the selected tests, each once and in the order of the selection.
    pub fn indexes<'a>(
        &self,
        tests: impl IntoIterator<Item: Into<Candidate<'a>>>,
    ) -> Result<Vec<usize>, SelectionError> {
        let tests: Vec<Candidate<'_>> = tests.into_iter().map(Into::into).collect();
        let known: IndexSet<_> = tests
            .iter()
            .flat_map(|test| test.tags)
            .map(String::as_str)
            .collect();
        check_tags(&self.tags, &known).map_err(SelectionError::Tag)?;
        check_tags(&self.skip_tags, &known).map_err(SelectionError::SkippedTag)?;
        let mut chosen = listed(&tests, self.tests.as_deref().unwrap_or("all").trim())?;
        chosen.retain(|index| {
            let has = |tag: &String| tests[*index].tags.iter().any(|own| same_name(own, tag));
            self.tags.iter().all(has) && !self.skip_tags.iter().any(has)
        });
        if chosen.is_empty() {
            Err(SelectionError::NoneLeft)
        } else {
            Ok(chosen.into_iter().collect())
        }
    }
}

fn check_tags(tags: &[String], known: &IndexSet<&str>) -> Result<(), Unknown> {
    for tag in tags {
        if !known.iter().any(|known| same_name(known, tag)) {
            return Err(Unknown::new("tag", tag, known.iter().copied()));
        }
    }
    Ok(())
}

/// A name may have commas in it, and so the whole text is tried as a name before it is split.
fn listed(tests: &[Candidate<'_>], selection: &str) -> Result<IndexSet<usize>, SelectionError> {
    let whole = item(tests, selection);
    if !selection.contains(',') || (whole.is_ok() && !selection.contains('*')) {
        return whole;
    }
    each_item(tests, selection).or_else(|error| whole.or(Err(error)))
}

fn each_item(tests: &[Candidate<'_>], selection: &str) -> Result<IndexSet<usize>, SelectionError> {
    let parts: IndexSet<_> = selection
        .strip_suffix(',')
        .unwrap_or(selection)
        .split(',')
        .map(str::trim)
        .collect();
    let mut all = IndexSet::new();
    for part in parts {
        // In a list, a number is an index before it is a name.
        match range(part, tests.len()) {
            Ok(indexes) => all.extend(indexes),
            Err(_) => all.extend(item(tests, part)?),
        }
    }
    Ok(all)
}

fn item(tests: &[Candidate<'_>], text: &str) -> Result<IndexSet<usize>, SelectionError> {
    let matching = |fits: &dyn Fn(&str) -> bool| {
        let found = (0..tests.len())
            .filter(|&index| fits(tests[index].name) || tests[index].id.is_some_and(fits));
        Some(IndexSet::from_iter(found)).filter(|found| !found.is_empty())
    };
    if text.eq_ignore_ascii_case("all") {
        Ok((0..tests.len()).collect())
    } else if let Some(named) = matching(&|name| name == text) {
        Ok(named)
    } else if is_range(text) {
        Ok(range(text, tests.len())?.collect())
    } else if text.contains('*') {
        let pattern = WildMatchPattern::<'*', '\0'>::new_case_insensitive(text);
        matching(&|name| pattern.matches(name))
            .ok_or_else(|| SelectionError::NoMatch(excerpt(text, 80).into_owned()))
    } else {
        // A test that is named after its path can also be selected by its file name alone.
        let is_file_name = |name: &str| {
            name.rsplit_once('/')
                .is_some_and(|(_, file)| file.eq_ignore_ascii_case(text))
        };
        let known = tests
            .iter()
            .flat_map(|test| test.id.into_iter().chain([test.name]));
        let found =
            matching(&|name| name.eq_ignore_ascii_case(text)).or_else(|| matching(&is_file_name));
        found.ok_or_else(|| Unknown::new("test", text, known).into())
    }
}

fn is_range(text: &str) -> bool {
    text.chars()
        .all(|c| c.is_ascii_digit() || c.is_whitespace() || c == '-')
}

fn range(part: &str, count: usize) -> Result<std::ops::RangeInclusive<usize>, SelectionError> {
    let malformed = || SelectionError::Range(excerpt(part, 40).into_owned());
    let index = |text: &str| match text.trim().parse::<usize>() {
        Ok(index) if index < count => Ok(index),
        Ok(_) => Err(SelectionError::PastTheEnd {
            index: text.trim().to_owned(),
            last: count.saturating_sub(1),
        }),
        Err(_) => Err(malformed()),
    };
    let (first, last) = part.split_once('-').unwrap_or((part, part));
    let range = index(first)?..=index(last)?;
    if range.is_empty() {
        return Err(malformed());
    }
    Ok(range)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{seeded, text::join};

    const NAMES: [&str; 5] = ["low value", "needs PIN", "PIN? no, sign", "2024", "refund"];

    fn indexes(names: &[&'static str], selection: &str) -> Result<IndexSet<usize>, SelectionError> {
        let candidate = |name: &&'static str| Candidate {
            name,
            id: (*name == "refund").then_some("R-1"),
            tags: &[],
        };
        listed(&Vec::from_iter(names.iter().map(candidate)), selection)
    }

    fn chosen(selection: &str) -> String {
        indexes(&NAMES, selection)
            .map_or_else(|error| error.to_string(), |indexes| join(indexes, " "))
    }

    #[test]
    fn tests_are_chosen_by_index_name_or_pattern() {
        assert_eq!(chosen("ALL"), "0 1 2 3 4");
        assert_eq!(chosen("4, 0 - 2,1,"), "4 0 1 2");
        assert_eq!(chosen("needs pin"), "1");
        assert_eq!(chosen("2024"), "3");
        assert_eq!(chosen("*pin*"), "1 2");
        assert_eq!(chosen("*?*"), "2");
        assert_eq!(chosen("r-1, low*, 1"), "4 0 1");
        assert_eq!(chosen("pin? no, sign"), "2");
        assert_eq!(chosen("*no, s*"), "2");
        assert_eq!(
            chosen("refund, lo value"),
            "unknown test `lo value`; did you mean `low value`?"
        );
    }

    #[test]
    fn a_selection_of_nothing_or_past_the_end_is_refused() {
        assert_eq!(chosen("3-5"), "there is no test 5: indexes run from 0 to 4");
        assert_eq!(
            chosen("2-1"),
            "`2-1` is not an index or a range, such as 8 or 0-5"
        );
        assert_eq!(chosen("visa*"), "no test's name matches `visa*`");
        assert_eq!(
            chosen("refnud"),
            "unknown test `refnud`; did you mean `refund`?"
        );
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_selection_is_refused_or_names_tests_that_exist(selection in "[0-9 ,*e-]{0,8}") {
            if let Ok(indexes) = indexes(&NAMES, &selection) {
                prop_assert!(!indexes.is_empty());
                prop_assert!(indexes.iter().all(|&index| index < NAMES.len()));
            }
        }
    }
}
