//! Expands a document that has `cases` or `matrix` into one document for each combination of their
//! variables.

use super::{
    Diagnostic, Document,
    exclusions::{EXCLUDE, Exclusion},
    filler::{CASES, Filler, MATRIX, Variable, is_key},
    tree::{DocumentNode, MapEntry, NodeValue, SyntaxError},
};
use crate::text::{excerpt, join};

/// The rows of `cases`, or of one key of the matrix. Each row sets some variables.
type Axis<'d, 'a> = Vec<Vec<Variable<'d, 'a>>>;

pub struct Cases<'d, 'a> {
    document: &'d Document<'a>,
    /// The keys of the matrix, and then `cases`.
    axes: Vec<Axis<'d, 'a>>,
    exclusions: Vec<Exclusion<'d>>,
    offset: usize,
}

impl<'a> Document<'a> {
    /// Returns `None` if the document has neither `cases` nor `matrix`.
    pub fn cases(&self) -> Result<Option<Cases<'_, 'a>>, Diagnostic> {
        Cases::of(self).map_err(|error| self.diagnostic(error))
    }
}

impl<'d, 'a> Cases<'d, 'a> {
    fn of(document: &'d Document<'a>) -> Result<Option<Self>, SyntaxError> {
        let NodeValue::Map(entries) = &document.root.value else {
            return Ok(None);
        };
        let mut axes = Vec::new();
        let mut exclusions = Vec::new();
        let mut first_offset = None;
        for table in [MATRIX, CASES] {
            let mut found = entries.iter().filter(|(key, _)| is_key(key, table));
            let Some((key, content)) = found.next() else {
                continue;
            };
            if let Some((again, _)) = found.next() {
                let message = format!("the key `{table}` is given twice");
                return Err(SyntaxError::at(again.offset, message));
            }
            first_offset.get_or_insert(key.offset);
            match content.value {
                NodeValue::Null => {}
                _ if table == CASES => axes.push(axis(key, content, None)?),
                _ => {
                    for (name, rows) in matrix_entries(key, content)? {
                        if is_key(name, EXCLUDE) {
                            exclusions.extend(Exclusion::read_all(rows)?);
                        } else {
                            axes.push(axis(name, rows, Some(name))?);
                        }
                    }
                }
            }
        }
        Ok(first_offset.map(|offset| Self {
            document,
            axes,
            exclusions,
            offset,
        }))
    }

    /// Returns the indexes of the combinations that are not excluded. It is an error if there are
    /// more than `most`, the excluded ones included.
    pub fn indexes(&self, most: usize, limit: &str) -> Result<Vec<usize>, Diagnostic> {
        let error = |offset, message| self.document.diagnostic(SyntaxError::at(offset, message));
        let count = self.combinations();
        if count > most {
            let factors = join(self.axes.iter().map(Vec::len), " × ");
            let message = format!("this gives {} tests, and {limit}", excerpt(&factors, 100));
            return Err(error(self.offset, message));
        }
        let mut indexes = Vec::from_iter(0..count);
        for exclusion in &self.exclusions {
            let before = indexes.len();
            indexes.retain(|index| !exclusion.fits(&self.variables(*index)));
            if indexes.is_empty() {
                let message = "this leaves no test".to_owned();
                return Err(error(exclusion.offset, message));
            }
            if indexes.len() == before {
                let message = "none of the remaining combinations has these values".to_owned();
                return Err(error(exclusion.offset, message));
            }
        }
        Ok(indexes)
    }

    /// Returns one combination's document. Its nodes keep their positions, so an error in a
    /// variable's value points at that value.
    pub fn expand(&self, index: usize) -> Result<Document<'a>, Diagnostic> {
        let root = self
            .filler(index)
            .fill_test(&self.document.root)
            .map_err(|error| self.document.diagnostic(error))?;
        Ok(Document {
            text: self.document.text,
            root,
        })
    }

    /// Returns one combination's variables, as in `scheme=visa, amount=50.00`, with its secrets
    /// masked.
    pub fn label(&self, index: usize) -> String {
        self.filler(index).label(&self.document.root)
    }

    fn combinations(&self) -> usize {
        self.axes
            .iter()
            .map(Vec::len)
            .fold(1, usize::saturating_mul)
    }

    fn filler(&self, index: usize) -> Filler<'d, 'a> {
        Filler::new(self.variables(index).into_iter(), self.combinations())
    }

    /// From one index to the next, the last axis changes fastest.
    fn variables(&self, mut index: usize) -> Vec<Variable<'d, 'a>> {
        let mut rows = Vec::new();
        for axis in self.axes.iter().rev() {
            rows.push(&axis[index % axis.len()]);
            index /= axis.len();
        }
        rows.into_iter().rev().flatten().copied().collect()
    }
}

fn matrix_entries<'d, 'a>(
    key: &DocumentNode<'a>,
    matrix: &'d DocumentNode<'a>,
) -> Result<&'d [MapEntry<'a>], SyntaxError> {
    match &matrix.value {
        NodeValue::Map(entries) if !entries.is_empty() => Ok(entries),
        _ => Err(SyntaxError::at(
            key.offset,
            "a matrix has keys, each with a list of values",
        )),
    }
}

/// Reads a list of rows. A row that is not a map sets the variable that `name` names.
fn axis<'d, 'a>(
    key: &DocumentNode<'a>,
    rows: &'d DocumentNode<'a>,
    name: Option<&'d DocumentNode<'a>>,
) -> Result<Axis<'d, 'a>, SyntaxError> {
    let rows = match &rows.value {
        NodeValue::List(rows) => rows,
        NodeValue::Null | NodeValue::Blank => &[][..],
        _ => std::slice::from_ref(rows),
    };
    if rows.is_empty() {
        return Err(SyntaxError::at(
            key.offset,
            "this has no values, and so would give no test",
        ));
    }
    let mut axis = Vec::new();
    for row in rows {
        if let NodeValue::Map(entries) = &row.value {
            let variables = entries.iter().map(|(key, value)| Variable { key, value });
            axis.push(variables.collect());
        } else if let Some(key) = name {
            axis.push(vec![Variable { key, value: row }]);
        } else {
            let message = "a case has keys with values, which are its variables";
            return Err(SyntaxError::at(row.offset, message));
        }
    }
    Ok(axis)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::document::{Format, secrecy::Secrecy};

    fn flow(node: &DocumentNode<'_>) -> String {
        Secrecy::Ordinary.show(node)
    }

    fn label(yaml: &str) -> String {
        Document::parse(yaml, Format::Yaml)
            .unwrap()
            .cases()
            .unwrap()
            .unwrap()
            .label(0)
    }

    #[test]
    fn a_label_masks_a_variable_by_where_it_is_used() {
        for (variables, test, shown) in [
            ("a: 4321", "card: {PIN: '${a}'}", "a=****"),
            ("a: 4321", "amount: ${a}", "a=4321"),
            (
                "a: 0123 4567",
                "card: {issuer_master_key: '${a}${a}'}",
                "a=****",
            ),
            (
                "a: {ca: {p: EE2D}}",
                "card: {keys: '${a}'}",
                "a={ca: {p: ****}}",
            ),
            (
                "a: {pin: 4321, pin_tries: 1}",
                "card: ${a}",
                "a={pin: ****, pin_tries: 1}",
            ),
            (
                "a: {pin: '${b}'}, b: 4321",
                "card: ${a}",
                "a={pin: ****}, b=****",
            ),
            ("k: pin, v: 4321", "card: {'${k}': '${v}'}", "k=pin, v=****"),
            (
                "k: pin, a: {'${k}': 4321}",
                "card: ${a}",
                "k=pin, a={${k}: ****}",
            ),
            (
                "a: 5413 3300 8902 0011",
                "tags: {5a: '${a}'}",
                "a=541333******0011",
            ),
            ("a: 0089020011", "tags: {5A: '541333${a}'}", "a=****"),
            ("a: 11", "tags: {5A: '54133300890200${a}'}", "a=11"),
            ("a: 5413330089020011D4912", "tags: {57: '${a}'}", "a=****"),
            (
                "a: 5413330089020011",
                "vcard: 5A08${a}",
                "a=541333******0011",
            ),
            (
                "a: DF0100 5A08 5413330089020011",
                "vcard: ${a}",
                "a=DF01005A08541333******0011",
            ),
            (
                "a: 4F07A0000000041010",
                "vcard: ${a}",
                "a=4F07A0000000041010",
            ),
            ("a: 244321FFFFFFFFFF", "data: ${a}", "a=****"),
            ("a: 4321, b: visa", "v: ${misspelt}", "a=****, b=visa"),
        ] {
            assert_eq!(
                label(&format!("cases: {{{variables}}}\n{test}")),
                shown,
                "{test}"
            );
        }
    }

    #[test]
    fn a_name_masks_a_variable_that_is_secret_elsewhere() {
        let yaml = "cases: {a: 4321, b: 'PIN ${a}'}\nname: ${b}\nv: ${a}\npin: ${a}";
        assert_eq!(
            expanded(yaml).unwrap(),
            ["{name: PIN ****, v: 4321, pin: ****}"]
        );
    }

    fn expanded(yaml: &str) -> Result<Vec<String>, String> {
        let all = || {
            let document = Document::parse(yaml, Format::Yaml)?;
            let Some(cases) = document.cases()? else {
                return Ok(vec![flow(&document.root)]);
            };
            cases
                .indexes(100, "no more")?
                .into_iter()
                .map(|index| Ok(flow(&cases.expand(index)?.root)))
                .collect()
        };
        all().map_err(|error: Diagnostic| error.to_string())
    }

    #[test]
    fn a_later_axis_changes_faster() {
        let yaml = "cases: [{c: 00}, {c: 1E10}]\nMatrix: {a: [1, 2], more: [{b: x}, {b: y}]}\n\
                    v: ${a}${B}${ c }";
        let all = [
            "1x00", "1x1E10", "1y00", "1y1E10", "2x00", "2x1E10", "2y00", "2y1E10",
        ];
        assert_eq!(
            expanded(yaml).unwrap(),
            all.map(|value| format!("{{v: {value}}}"))
        );
    }

    #[test]
    fn an_exclusion_leaves_out_each_combination_that_has_its_values() {
        let yaml = "cases: [{c: x}, {c: y}]\n\
                    matrix: {a: [1, 2, 3], Exclude: [{a: 1}, {A: 2, c: ' Y'}]}\nv: ${a}${c}";
        assert_eq!(expanded(yaml).unwrap(), ["{v: 2x}", "{v: 3x}", "{v: 3y}"]);
    }

    #[test]
    fn a_variable_may_stand_for_any_node() {
        let yaml = "cases: {k: 9F02, v: [{n: '${k}'}]}\n${k}: ${v}\ntext: $${k} costs $5";
        assert_eq!(
            expanded(yaml).unwrap(),
            ["{9F02: [{n: 9F02}], text: ${k} costs $5}"]
        );
    }

    #[test]
    fn a_document_without_cases_has_no_variables() {
        assert_eq!(
            expanded("text: ${k} $${k}").unwrap(),
            ["{text: ${k} $${k}}"]
        );
    }

    #[test]
    fn each_mistake_is_named_at_its_place() {
        for (yaml, error) in [
            (
                "cases: [{amount: 1}]\nv: ${amont}",
                "line 2, column 4: unknown variable `amont`; did you mean `amount`?",
            ),
            (
                "cases: [{a: 1, b: 2}]\nv: ${a}",
                "column 16: the variable `b` is not used",
            ),
            (
                "cases: [{a: 1}]\nmatrix: {a: 2}\nv: ${a}",
                "line 1, column 10: the variable `a` is set twice",
            ),
            ("cases: [{a: [1]}]\nv: x${a}", "cannot be part of a text"),
            ("cases: [{a: '${a}'}]\nv: ${a}", "refers to itself"),
            ("cases: [{a: 1}]\nv: x${a", "has no `}`"),
            (
                "cases: [{a: 4321}]\nid: T-${a}\npin: ${a}",
                "line 2, column 5: `${a}` is card data, a PIN or a key",
            ),
            (
                "matrix: {a: [1, 2], exclude: [{b: 1}]}",
                "column 31: none of the remaining combinations has these values",
            ),
            ("matrix: {a: 1, exclude: {a: 1}}", "this leaves no test"),
            ("matrix: {a: 1, exclude: [{a: [1]}]}", "each with one value"),
            ("matrix: {a: 1, exclude: [{}]}", "each with one value"),
            ("cases: []", "would give no test"),
            ("cases:\nv: 1", "would give no test"),
            ("cases: [1]", "a case has keys"),
            ("matrix: [1]", "a matrix has keys"),
            (
                "matrix: {a: &five [1, 2, 3, 4, 5], b: *five, c: *five}",
                "this gives 5 × 5 × 5 tests, and no more",
            ),
            ("cases: [{a: 1}]\nv: {k: ${a}}", "in quotes"),
            ("cases: [{a: 1}]\nv: [x, ${a}]", "in quotes"),
        ] {
            let found = expanded(yaml).unwrap_err();
            assert!(found.contains(error), "{yaml}: {found}");
        }
    }

    #[test]
    fn variables_that_multiply_each_other_meet_the_limit() {
        let row = join(
            (0..7)
                .map(|level| format!("v{level}: '{}'", format!("${{v{}}}", level + 1).repeat(50))),
            ", ",
        );
        assert!(
            expanded(&format!("cases: {{{row}, v7: x}}\nv: ${{v0}}"))
                .unwrap_err()
                .contains("expands to at most")
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_label_has_a_planted_secret(
            pan in "[45][0-9]{12,18}",
            pin in "[0-9]{6,12}",
            key in "[0-9A-F]{32}",
        ) {
            let tags = format!("{{5A: {pan}, 57: {pan}D4912}}");
            let card = format!("{{pin: {pin}, issuer_master_key: {key}, tags: {tags}}}");
            let cases = format!("cases: {{a: {pin}, b: {key}, c: {pan}}}");
            for yaml in [
                format!("cases: {{a: {card}}}\ncard: ${{a}}"),
                format!("{cases}\npin: ${{a}}\nkeys: ${{b}}\nvcard: ${{c}}"),
                format!("{cases}\nv: ${{misspelt}}"),
            ] {
                let shown = label(&yaml);
                prop_assert!(!shown.contains(&pan) && !shown.contains(&key[..16]), "{}", shown);
                prop_assert!(!shown.replace(&pan[..6], "").contains(&pin), "{}", shown);
            }
        }

        #[test]
        fn escaped_text_comes_out_as_it_was(text in "[${}aé ]{0,12}") {
            let yaml = format!("cases: {{a: 1}}\nused: ${{a}}\nv: '{}'", text.replace("${", "$${"));
            prop_assert_eq!(expanded(&yaml), Ok(vec![format!("{{used: 1, v: {text}}}")]));
            _ = expanded(&format!("cases: {{a: '{text}'}}\nv: '{text}${{a}}'"));
        }
    }
}
