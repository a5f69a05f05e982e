//! Expands a document that has `cases` or `matrix` into one document for each combination of their
//! variables.

use std::{borrow::Cow, cell::Cell};

use super::{
    Diagnostic, Document,
    secrecy::Secrecy,
    tree::{DocumentNode, MAX_DEPTH, SyntaxError, Value, too_deep},
};
use crate::text::{Unknown, excerpt, join};

const MATRIX: &str = "matrix";
const CASES: &str = "cases";

/// How large one combination, and all together, may be. Each node and each byte of text counts as
/// one.
const MAX_SIZE: usize = 1_000_000;
const MAX_TOTAL_SIZE: usize = 250_000_000;
/// How many variables may lie within one another.
const MAX_NESTING: usize = 8;

type Node<'d, 'a> = &'d DocumentNode<'a>;

#[derive(Clone, Copy)]
struct Variable<'d, 'a> {
    key: Node<'d, 'a>,
    value: Node<'d, 'a>,
}

pub struct Cases<'d, 'a> {
    document: &'d Document<'a>,
    /// The keys of the matrix, and then `cases`. Each has its rows, and each row has its variables.
    axes: Vec<Vec<Vec<Variable<'d, 'a>>>>,
    offset: usize,
}

impl<'a> Document<'a> {
    /// Returns `None` if the document has neither `cases` nor `matrix`.
    pub fn cases(&self) -> Result<Option<Cases<'_, 'a>>, Diagnostic> {
        let Value::Map(entries) = &self.root.value else {
            return Ok(None);
        };
        let (mut axes, mut offset) = (Vec::new(), None);
        for table in [MATRIX, CASES] {
            let mut found = entries.iter().filter(|(key, _)| is_key(key, table));
            let Some((key, content)) = found.next() else {
                continue;
            };
            let more = match (&content.value, found.next()) {
                (_, Some((again, _))) => {
                    Err((again.offset, format!("the key `{table}` is given twice")))
                }
                (Value::Null, _) => Ok(Vec::new()),
                _ if table == CASES => axis(key, content, None).map(|rows| vec![rows]),
                (Value::Map(keys), _) if !keys.is_empty() => keys
                    .iter()
                    .map(|(key, rows)| axis(key, rows, Some(key)))
                    .collect(),
                _ => Err((
                    key.offset,
                    "a matrix has keys, each with a list of values".to_owned(),
                )),
            };
            axes.extend(more.map_err(|error| self.diagnostic(error))?);
            offset = offset.or(Some(key.offset));
        }
        Ok(offset.map(|offset| Cases {
            document: self,
            axes,
            offset,
        }))
    }
}

/// Reads a list of rows. A row that is not a map sets the variable that `name` names.
fn axis<'d, 'a>(
    key: Node<'d, 'a>,
    rows: Node<'d, 'a>,
    name: Option<Node<'d, 'a>>,
) -> Result<Vec<Vec<Variable<'d, 'a>>>, SyntaxError> {
    let rows = match &rows.value {
        Value::List(rows) => rows,
        Value::Null | Value::Blank => &[][..],
        _ => std::slice::from_ref(rows),
    };
    if rows.is_empty() {
        return Err((
            key.offset,
            "this has no values, and so would give no test".to_owned(),
        ));
    }
    let row = |row: Node<'d, 'a>| match (&row.value, name) {
        (Value::Map(entries), _) => Ok(entries
            .iter()
            .map(|(key, value)| Variable { key, value })
            .collect()),
        (_, Some(key)) => Ok(vec![Variable { key, value: row }]),
        (_, None) => Err((
            row.offset,
            "a case has keys with values, which are its variables".to_owned(),
        )),
    };
    rows.iter().map(row).collect()
}

impl<'d, 'a> Cases<'d, 'a> {
    /// Returns how many combinations there are, or an error if there are more than `most`.
    pub fn count(&self, most: usize, limit: &str) -> Result<usize, Diagnostic> {
        let count = self
            .axes
            .iter()
            .fold(1_usize, |count, rows| count.saturating_mul(rows.len()));
        if count > most {
            let factors = excerpt(&join(self.axes.iter().map(Vec::len), " × "), 100).into_owned();
            return Err(self.document.diagnostic((
                self.offset,
                format!("this gives {factors} tests, and {limit}"),
            )));
        }
        Ok(count)
    }

    /// Returns one combination's document. Its nodes keep their positions, so an error in a
    /// variable's value points at that value.
    pub fn expand(&self, index: usize) -> Result<Document<'a>, Diagnostic> {
        let filler = self.filler(index);
        let root = filler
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
        let filler = self.filler(index);
        let least = match filler.fill_test(&self.document.root) {
            Ok(_) => Secrecy::Ordinary,
            Err(_) => Secrecy::Unknown,
        };
        let pairs = filler.variables.iter().map(|(variable, usage)| {
            let shown = usage
                .get()
                .unwrap_or_default()
                .max(least)
                .show(variable.value);
            format!("{}={}", variable.name(), excerpt(&shown, 60))
        });
        excerpt(&join(pairs, ", "), 500).into_owned()
    }

    fn filler(&self, index: usize) -> Filler<'d, 'a> {
        let variables = self
            .variables(index)
            .into_iter()
            .map(|one| (one, Cell::new(None)))
            .collect();
        let count = self.axes.iter().map(Vec::len).product::<usize>();
        Filler {
            variables,
            room: Cell::new(MAX_SIZE.min(MAX_TOTAL_SIZE / count)),
        }
    }

    /// The last axis changes fastest.
    fn variables(&self, mut index: usize) -> Vec<Variable<'d, 'a>> {
        let mut rows = Vec::new();
        for axis in self.axes.iter().rev() {
            rows.push(&axis[index % axis.len()]);
            index /= axis.len();
        }
        rows.into_iter().rev().flatten().copied().collect()
    }
}

impl Variable<'_, '_> {
    fn name(&self) -> &str {
        self.key.text().unwrap_or_default().trim()
    }
}

/// Replaces the variables of one combination.
struct Filler<'d, 'a> {
    /// Each with the most secret of its uses so far, if it has been used.
    variables: Vec<(Variable<'d, 'a>, Cell<Option<Secrecy>>)>,
    room: Cell<usize>,
}

/// Where a node is in the expanded document.
#[derive(Clone, Copy, Default)]
struct Place {
    /// How many nodes lie around it.
    nodes: usize,
    /// How many variables lie around it.
    variables: usize,
    secrecy: Secrecy,
    purpose: Purpose,
}

#[derive(Clone, Copy, Default)]
enum Purpose {
    #[default]
    Value,
    /// The test's name, in which secrets are masked.
    Name,
    /// The test's ID. Masking could make two the same, so it must have no secret.
    Id,
}

impl<'d, 'a> Filler<'d, 'a> {
    fn fill_test(&self, test: &DocumentNode<'a>) -> Result<DocumentNode<'a>, SyntaxError> {
        self.spend(self.variables.len().saturating_pow(2), test.offset)?;
        let Value::Map(entries) = &test.value else {
            unreachable!("only a map has cases")
        };
        let own = entries
            .iter()
            .filter(|(key, _)| !is_key(key, MATRIX) && !is_key(key, CASES));
        let mut filled = self.fill_entries(own.clone(), Place::default())?;
        // Only now is it known which variables are secret.
        for ((key, value), (_, written)) in filled.iter_mut().zip(own) {
            if is_key(key, "name") {
                *value = self.fill(
                    written,
                    Place {
                        purpose: Purpose::Name,
                        ..Place::default()
                    },
                )?;
            } else if is_key(key, "id") {
                *value = self.fill(
                    written,
                    Place {
                        purpose: Purpose::Id,
                        ..Place::default()
                    },
                )?;
            }
        }
        for (at, (variable, usage)) in self.variables.iter().enumerate() {
            let name = variable.name();
            if self.variables[..at]
                .iter()
                .any(|(earlier, _)| is_key(earlier.key, name))
            {
                return Err((
                    variable.key.offset,
                    format!("the variable `{}` is set twice", excerpt(name, 80)),
                ));
            } else if usage.get().is_none() {
                let name = excerpt(name, 80);
                return Err((
                    variable.key.offset,
                    format!("the variable `{name}` is not used; write ${{{name}}}, or remove it"),
                ));
            }
        }
        Ok(DocumentNode::new(test.offset, Value::Map(filled)))
    }

    fn fill_entries<'e>(
        &self,
        entries: impl Iterator<Item = &'e (DocumentNode<'a>, DocumentNode<'a>)>,
        place: Place,
    ) -> Result<Vec<(DocumentNode<'a>, DocumentNode<'a>)>, SyntaxError>
    where
        'a: 'e,
    {
        let mut filled = Vec::new();
        for (key, value) in entries {
            let key = self.fill(key, place)?;
            let value = self.fill(
                value,
                Place {
                    secrecy: place.secrecy.under(&key),
                    ..place
                },
            )?;
            filled.push((key, value));
        }
        Ok(filled)
    }

    fn fill(&self, node: &DocumentNode<'a>, place: Place) -> Result<DocumentNode<'a>, SyntaxError> {
        self.spend(1 + node.text().map_or(0, str::len), node.offset)?;
        if place.nodes > MAX_DEPTH {
            return Err(too_deep(node.offset));
        }
        let inner = Place {
            nodes: place.nodes + 1,
            ..place
        };
        let value = match &node.value {
            Value::List(items) => Value::List(
                items
                    .iter()
                    .map(|item| self.fill(item, inner))
                    .collect::<Result<_, _>>()?,
            ),
            Value::Map(entries) => Value::Map(self.fill_entries(entries.iter(), inner)?),
            Value::Text(text) if text.contains("${") => {
                let whole = text
                    .strip_prefix("${")
                    .and_then(|rest| rest.strip_suffix('}'));
                match whole.filter(|name| !name.contains('}')) {
                    Some(name) => return self.value_of(name, node.offset, place),
                    None => Value::Text(Cow::Owned(self.fill_text(text, node.offset, place)?)),
                }
            }
            other => other.clone(),
        };
        let mut filled = DocumentNode::new(node.offset, value);
        filled.is_from_variable = place.variables > 0;
        Ok(filled)
    }

    fn fill_text(
        &self,
        mut rest: &str,
        offset: usize,
        place: Place,
    ) -> Result<String, SyntaxError> {
        let mut filled = String::new();
        while let Some((before, after)) = rest.split_once("${") {
            filled += before;
            if before.ends_with('$') {
                filled.push('{');
                rest = after;
                continue;
            }
            let unclosed = || {
                (
                    offset,
                    "a `${` has no `}`; for the text itself, write `$${`".to_owned(),
                )
            };
            let (name, after) = after.split_once('}').ok_or_else(unclosed)?;
            let not_text = || {
                (
                    offset,
                    format!("`${{{name}}}` is not a single value, so it cannot be part of a text"),
                )
            };
            filled += self
                .value_of(name, offset, place)?
                .text()
                .ok_or_else(not_text)?;
            rest = after;
        }
        Ok(filled + rest)
    }

    fn value_of(
        &self,
        name: &str,
        offset: usize,
        place: Place,
    ) -> Result<DocumentNode<'a>, SyntaxError> {
        let names = || self.variables.iter().map(|(variable, _)| variable.name());
        let found = self
            .variables
            .iter()
            .find(|(variable, _)| is_key(variable.key, name.trim()));
        let (variable, usage) =
            found.ok_or_else(|| (offset, Unknown::new("variable", name, names()).to_string()))?;
        if place.variables == MAX_NESTING {
            return Err((
                offset,
                format!(
                    "`${{{name}}}` refers to itself, or lies within {MAX_NESTING} other variables"
                ),
            ));
        }
        let secrecy = usage.get().unwrap_or_default().max(place.secrecy);
        usage.set(Some(secrecy));
        let mut value = self.fill(
            variable.value,
            Place {
                variables: place.variables + 1,
                ..place
            },
        )?;
        match (place.purpose, value.text()) {
            (Purpose::Name, Some(text)) => {
                value.value = Value::Text(Cow::Owned(secrecy.show_text(text)))
            }
            (Purpose::Id, Some(text))
                if secrecy != Secrecy::Ordinary && secrecy.show_text(text) != text =>
            {
                let message = format!(
                    "`${{{name}}}` is card data, a PIN or a key, which an id would show in every report"
                );
                return Err((offset, message));
            }
            _ => {}
        }
        Ok(value)
    }

    fn spend(&self, size: usize, offset: usize) -> Result<(), SyntaxError> {
        let too_large = || {
            (
                offset,
                format!(
                    "a case expands to at most {MAX_SIZE} values and characters, and all together to {MAX_TOTAL_SIZE}"
                ),
            )
        };
        self.room
            .get()
            .checked_sub(size)
            .map(|left| self.room.set(left))
            .ok_or_else(too_large)
    }
}

fn is_key(key: &DocumentNode<'_>, name: &str) -> bool {
    key.text()
        .is_some_and(|key| key.trim().eq_ignore_ascii_case(name))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::document::Format;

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
            (0..cases.count(100, "no more")?)
                .map(|index| Ok(flow(&cases.expand(index)?.root)))
                .collect()
        };
        all().map_err(|error: Diagnostic| error.to_string())
    }

    #[test]
    fn the_last_key_changes_faster_and_the_cases_fastest() {
        let yaml = "cases: [{c: 00}, {c: 1E10}]\nMatrix: {a: [1, 2], more: [{b: x}, {b: y}]}\nv: ${a}${B}${ c }";
        let all = [
            "1x00", "1x1E10", "1y00", "1y1E10", "2x00", "2x1E10", "2y00", "2y1E10",
        ];
        assert_eq!(
            expanded(yaml).unwrap(),
            all.map(|value| format!("{{v: {value}}}"))
        );
    }

    #[test]
    fn a_variable_may_be_a_key_a_list_or_a_map_and_may_use_another() {
        let yaml = "cases: {k: 9F02, v: [{n: '${k}'}]}\n${k}: ${v}\ntext: $${k} costs $5";
        assert_eq!(
            expanded(yaml).unwrap(),
            ["{9F02: [{n: 9F02}], text: ${k} costs $5}"]
        );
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
        fn no_label_has_a_planted_secret(pan in "[45][0-9]{12,18}", pin in "[0-9]{6,12}", key in "[0-9A-F]{32}") {
            let card = format!("{{pin: {pin}, issuer_master_key: {key}, tags: {{5A: {pan}, 57: {pan}D4912}}}}");
            for yaml in [
                format!("cases: {{a: {card}}}\ncard: ${{a}}"),
                format!("cases: {{a: {pin}, b: {key}, c: {pan}}}\npin: ${{a}}\nkeys: ${{b}}\nvcard: ${{c}}"),
                format!("cases: {{a: {pin}, b: {key}, c: {pan}}}\nv: ${{misspelt}}"),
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
