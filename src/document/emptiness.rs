//! Finds the keys of a section that look as if they checked something, and do not.

use super::{
    Diagnostics, Document, MAX_DIAGNOSTICS,
    tree::{DocumentNode, NodeValue, SyntaxError},
};

impl Document<'_> {
    /// Returns a diagnostic for each key at or under `section` that has nothing after it, and for
    /// each empty list or map that is all that a key of the section holds. Outside `section`, such
    /// a key simply counts as absent.
    pub fn blanks_in(&self, section: &str) -> Diagnostics {
        let mut errors = Vec::new();
        search(&self.root, Region::Outside(section), &mut errors);
        let first = errors.into_iter().take(MAX_DIAGNOSTICS);
        Diagnostics(first.map(|error| self.diagnostic(error)).collect())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Region<'s> {
    Outside(&'s str),
    /// The section's own value. Its keys may be empty: `completion: {}` waits for a completion.
    Section,
    Inside,
    /// Within a key that is already reported, or that a variable has emptied.
    InsideEmpty,
}

fn search(node: &DocumentNode<'_>, region: Region<'_>, errors: &mut Vec<SyntaxError>) {
    match &node.value {
        NodeValue::List(items) => {
            for item in items {
                search(item, region, errors);
            }
        }
        NodeValue::Map(entries) => {
            for (key, value) in entries {
                search_entry(key, value, region, errors);
            }
        }
        NodeValue::Null | NodeValue::Blank | NodeValue::Text(_) => {}
    }
}

fn search_entry(
    key: &DocumentNode<'_>,
    value: &DocumentNode<'_>,
    outer: Region<'_>,
    errors: &mut Vec<SyntaxError>,
) {
    let name = key.text().unwrap_or_default();
    let mut region = match outer {
        Region::Outside(section) if name.eq_ignore_ascii_case(section) => Region::Section,
        Region::Section => Region::Inside,
        other => other,
    };
    if matches!(value.value, NodeValue::Blank) && !matches!(region, Region::Outside(_)) {
        let message =
            format!("`{name}` has no value, and so would check nothing; give it one, or remove it");
        errors.push(SyntaxError::at(key.offset, message));
    }
    if region == Region::Inside && is_empty_throughout(value) {
        region = Region::InsideEmpty;
        if !has_variable(value)
            && let Some(empty) = first_empty_key(value)
        {
            let inner = empty.text().unwrap_or_default();
            let message = format!(
                "`{inner}` is empty, so `{name}` would check nothing; fill it, or remove `{name}`"
            );
            errors.push(SyntaxError::at(empty.offset, message));
        }
    }
    search(value, region, errors);
}

fn is_empty_throughout(node: &DocumentNode<'_>) -> bool {
    match &node.value {
        NodeValue::Null | NodeValue::Blank => true,
        NodeValue::Text(_) => false,
        NodeValue::List(items) => items.is_empty(),
        NodeValue::Map(entries) => entries.iter().all(|(_, value)| is_empty_throughout(value)),
    }
}

fn has_variable(node: &DocumentNode<'_>) -> bool {
    match &node.value {
        _ if node.is_from_variable => true,
        NodeValue::Map(entries) => entries.iter().any(|(_, value)| has_variable(value)),
        _ => false,
    }
}

/// Returns the first key within this node whose value is `[]` or `{}`.
fn first_empty_key<'n, 'a>(node: &'n DocumentNode<'a>) -> Option<&'n DocumentNode<'a>> {
    let NodeValue::Map(entries) = &node.value else {
        return None;
    };
    entries.iter().find_map(|(key, value)| match &value.value {
        NodeValue::List(items) if items.is_empty() => Some(key),
        NodeValue::Map(inner) if inner.is_empty() => Some(key),
        _ => first_empty_key(value),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::document::Format;

    fn errors(expectations: &str) -> String {
        let yaml = format!(
            "cases: {{none: []}}\nunused: ${{none}}\nother: {{a: {{b: []}}}}\nexpectations: \
             {expectations}"
        );
        let document = Document::parse(&yaml, Format::Yaml).unwrap();
        let case = document.cases().unwrap().unwrap().expand(0).unwrap();
        case.blanks_in("expectations").to_string()
    }

    #[test]
    fn a_key_that_holds_only_empty_values_is_an_error() {
        for (expectations, inner, outer) in [
            (
                "{authorization: {data_record: {tags_not_present: []}}}",
                "tags_not_present",
                "authorization",
            ),
            (
                "{completion: {data_record: {tags: {}, tags_present: ~}}}",
                "tags",
                "completion",
            ),
            (
                "{authorization: {outcome: {cvm: X}, data_record: {tags_present: []}}}",
                "tags_present",
                "data_record",
            ),
            (
                "{authorization: {intermediate_signals: []}}",
                "intermediate_signals",
                "authorization",
            ),
            (
                "{restart: {error_indication: {}}}",
                "error_indication",
                "restart",
            ),
            (
                "{card: {never: []}, authorization: {data_record: {tags_present: '${none}'}}}",
                "never",
                "card",
            ),
        ] {
            let found = errors(expectations);
            assert_eq!(found.lines().count(), 1, "{found}");
            assert!(
                found.contains(&format!("`{inner}` is empty, so `{outer}` would")),
                "{found}"
            );
        }
    }

    #[test]
    fn an_empty_value_may_come_from_a_variable_or_stand_beside_a_check() {
        for expectations in [
            "{authorization: {data_record: {tags_not_present: '${none}'}}}",
            "{authorization: {data_record: {tags_present: [9F02], tags_not_present: []}}}",
            "{card: {sequence: [{command: SELECT, tags: {}}], never: []}}",
            "{completion: {}}",
            "{}",
        ] {
            assert_eq!(errors(expectations), "", "{expectations}");
        }
    }
}
