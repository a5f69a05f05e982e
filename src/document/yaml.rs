//! Parses YAML text into a tree, and resolves anchors and merge keys.

use std::collections::{HashMap, HashSet};

use granit_parser::{Event, Marker, Parser, StrInput};

use super::tree::{DocumentNode, MAX_DEPTH, MAX_NODES, SyntaxError, Value, too_deep, too_many};

/// How much anchors and aliases may copy, counting each node and each byte of text as one.
const MAX_COPIED: usize = 1_000_000;

pub fn parse(text: &str) -> Result<DocumentNode<'_>, SyntaxError> {
    let mut builder = TreeBuilder {
        text,
        parser: Parser::new_from_str(text),
        anchors: HashMap::new(),
        copied: 0,
        nodes: 0,
    };
    let root = builder
        .node(0)?
        .unwrap_or(DocumentNode::new(0, Value::Null));
    while let Some(next) = builder.node(0)? {
        if !next.is_null() {
            return Err((
                next.offset,
                "a second document starts here; a file holds one".to_owned(),
            ));
        }
    }
    Ok(root)
}

struct TreeBuilder<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, DocumentNode<'a>>,
    copied: usize,
    nodes: usize,
}

impl<'a> TreeBuilder<'a> {
    /// Returns the next node, or `None` at the end of a list, a map or the text.
    fn node(&mut self, depth: usize) -> Result<Option<DocumentNode<'a>>, SyntaxError> {
        let Some((event, offset)) = self.event()? else {
            return Ok(None);
        };
        if depth > MAX_DEPTH {
            return Err(too_deep(offset));
        }
        self.nodes += 1;
        if self.nodes > MAX_NODES {
            return Err(too_many(offset));
        }
        // `!DECLINED` looks like "not declined", but YAML reads it as a tag on an empty value,
        // which checks nothing.
        if let Some(tag) = event
            .tag()
            .filter(|tag| !tag.is_yaml_core_schema_tag("str"))
        {
            return Err((
                offset,
                format!(
                    "`{}` is a YAML tag, which has no meaning here",
                    tag.original()
                ),
            ));
        }
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar {
                value, style, tag, ..
            } => match &*value {
                _ if !style.is_plain() || tag.is_some() => Value::Text(value),
                // The parser also reports `~` for an empty value, so the text is needed to tell the
                // two apart.
                "~" if self.text.as_bytes().get(offset) == Some(&b'~') => Value::Null,
                "" | "~" => Value::Blank,
                "null" | "Null" | "NULL" => Value::Null,
                _ => Value::Text(value),
            },
            Event::SequenceStart { .. } => Value::List(
                std::iter::from_fn(|| self.node(depth + 1).transpose())
                    .collect::<Result<_, _>>()?,
            ),
            Event::MappingStart { .. } => self.map(depth + 1)?,
            Event::Alias { anchor_id, .. } => {
                let node = self
                    .anchors
                    .get(&anchor_id)
                    .ok_or((offset, "an alias within its own anchor".to_owned()))?;
                count_copy(&mut self.copied, node, depth, offset)?;
                node.value.clone()
            }
            _ => return Err((offset, "not valid YAML".to_owned())),
        };
        let node = DocumentNode::new(offset, value);
        if let Some(anchor) = anchor {
            count_copy(&mut self.copied, &node, depth, offset)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    fn event(&mut self) -> Result<Option<(Event<'a>, usize)>, SyntaxError> {
        let offset = |marker: &Marker| marker.byte_offset().unwrap_or_default();
        for next in &mut self.parser {
            let (event, span) = next.map_err(|error| {
                let at = offset(error.marker());
                let is_at_variable = self
                    .text
                    .get(at.saturating_sub(1)..)
                    .is_some_and(|rest| rest.starts_with("${"));
                let advice = if is_at_variable {
                    "; within { } or [ ], put a value that has ${…} in quotes"
                } else {
                    ""
                };
                (at, format!("not valid YAML: {}{advice}", error.info()))
            })?;
            match event {
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } | Event::StreamEnd { .. } => {
                    break;
                }
                Event::StreamStart { .. }
                | Event::DocumentStart { .. }
                | Event::DocumentEnd { .. }
                | Event::Anchor { .. } => {}
                _ => return Ok(Some((event, offset(&span.start)))),
            }
        }
        Ok(None)
    }

    fn map(&mut self, depth: usize) -> Result<Value<'a>, SyntaxError> {
        let (mut entries, mut sources) = (Vec::new(), Vec::new());
        while let Some(key) = self.node(depth)? {
            let value = self
                .node(depth)?
                .unwrap_or(DocumentNode::new(key.offset, Value::Blank));
            match (key.text(), value) {
                (
                    Some("<<"),
                    DocumentNode {
                        value: Value::List(maps),
                        ..
                    },
                ) => sources.extend(maps),
                (Some("<<"), map) => sources.push(map),
                (_, value) => entries.push((key, value)),
            }
        }
        if !sources.is_empty() {
            let name = |key: &DocumentNode<'_>| key.text().map(str::to_owned);
            let mut taken: HashSet<_> = entries.iter().map(|(key, _)| name(key)).collect();
            for source in sources {
                let Value::Map(merged) = source.value else {
                    return Err((
                        source.offset,
                        "`<<` merges a map, or a list of maps".to_owned(),
                    ));
                };
                entries.extend(
                    merged
                        .into_iter()
                        .filter(|(key, _)| taken.insert(name(key))),
                );
            }
        }
        Ok(Value::Map(entries))
    }
}

/// Counts a copy of `node`, placed at `depth`, against the limits.
fn count_copy(
    copied: &mut usize,
    node: &DocumentNode<'_>,
    depth: usize,
    offset: usize,
) -> Result<(), SyntaxError> {
    *copied += 1 + node.text().map_or(0, str::len);
    if *copied > MAX_COPIED {
        return Err((
            offset,
            format!("anchors and aliases expand to more than {MAX_COPIED} values and characters"),
        ));
    }
    if depth > MAX_DEPTH {
        return Err(too_deep(offset));
    }
    let mut child = |child| count_copy(copied, child, depth + 1, offset);
    match &node.value {
        Value::List(items) => items.iter().try_for_each(child),
        Value::Map(entries) => entries
            .iter()
            .try_for_each(|(key, value)| child(key).and_then(|()| child(value))),
        Value::Null | Value::Blank | Value::Text(_) => Ok(()),
    }
}
