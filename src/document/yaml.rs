//! Parses YAML text into a tree, and resolves anchors and merge keys.

use std::{
    collections::{HashMap, HashSet},
    fmt::Display,
};

use granit_parser::{Event, Marker, Parser, StrInput};

use super::tree::{
    DocumentNode, MAX_DEPTH, MAX_NODES, MapEntry, NodeValue, SyntaxError, too_deep, too_many,
};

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
        .unwrap_or(DocumentNode::new(0, NodeValue::Null));
    while let Some(next) = builder.node(0)? {
        if !next.is_null() {
            return Err(SyntaxError::at(
                next.offset,
                "a second document starts here; a file holds one",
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
        if let Some(tag) = event.tag()
            && !tag.is_yaml_core_schema_tag("str")
        {
            let message = format!(
                "`{}` is a YAML tag, which has no meaning here",
                tag.original()
            );
            return Err(SyntaxError::at(offset, message));
        }
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar {
                value, style, tag, ..
            } => match &*value {
                _ if !style.is_plain() || tag.is_some() => NodeValue::Text(value),
                // The parser also reports `~` for an empty value, so the text is needed to tell the
                // two apart.
                "~" if self.text.as_bytes().get(offset) == Some(&b'~') => NodeValue::Null,
                "" | "~" => NodeValue::Blank,
                "null" | "Null" | "NULL" => NodeValue::Null,
                _ => NodeValue::Text(value),
            },
            Event::SequenceStart { .. } => self.list(depth + 1)?,
            Event::MappingStart { .. } => self.map(depth + 1)?,
            Event::Alias { anchor_id, .. } => {
                let Some(node) = self.anchors.get(&anchor_id) else {
                    return Err(SyntaxError::at(offset, "an alias within its own anchor"));
                };
                count_copy(&mut self.copied, node, depth, offset)?;
                node.value.clone()
            }
            _ => return Err(SyntaxError::at(offset, "not valid YAML")),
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
            let (event, span) =
                next.map_err(|error| not_yaml(self.text, offset(error.marker()), error.info()))?;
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

    fn list(&mut self, depth: usize) -> Result<NodeValue<'a>, SyntaxError> {
        let mut items = Vec::new();
        while let Some(item) = self.node(depth)? {
            items.push(item);
        }
        Ok(NodeValue::List(items))
    }

    fn map(&mut self, depth: usize) -> Result<NodeValue<'a>, SyntaxError> {
        let mut entries = Vec::new();
        let mut to_merge = Vec::new();
        while let Some(key) = self.node(depth)? {
            let blank = DocumentNode::new(key.offset, NodeValue::Blank);
            let value = self.node(depth)?.unwrap_or(blank);
            if key.text() != Some("<<") {
                entries.push((key, value));
            } else if let NodeValue::List(maps) = value.value {
                to_merge.extend(maps);
            } else {
                to_merge.push(value);
            }
        }
        if !to_merge.is_empty() {
            merge(&mut entries, to_merge)?;
        }
        Ok(NodeValue::Map(entries))
    }
}

fn not_yaml(text: &str, offset: usize, cause: impl Display) -> SyntaxError {
    let mut message = format!("not valid YAML: {cause}");
    let rest = text.get(offset.saturating_sub(1)..).unwrap_or_default();
    if rest.starts_with("${") {
        message += "; within { } or [ ], put a value that has ${…} in quotes";
    }
    SyntaxError::at(offset, message)
}

/// Adds the entries of these maps, except those whose keys are already there.
fn merge<'a>(
    entries: &mut Vec<MapEntry<'a>>,
    maps: Vec<DocumentNode<'a>>,
) -> Result<(), SyntaxError> {
    let name = |key: &DocumentNode<'_>| key.text().map(str::to_owned);
    let mut taken: HashSet<_> = entries.iter().map(|(key, _)| name(key)).collect();
    for map in maps {
        let NodeValue::Map(merged) = map.value else {
            return Err(SyntaxError::at(
                map.offset,
                "`<<` merges a map, or a list of maps",
            ));
        };
        for (key, value) in merged {
            if taken.insert(name(&key)) {
                entries.push((key, value));
            }
        }
    }
    Ok(())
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
        return Err(SyntaxError::at(
            offset,
            format!("anchors and aliases expand to more than {MAX_COPIED} values and characters"),
        ));
    }
    if depth > MAX_DEPTH {
        return Err(too_deep(offset));
    }
    match &node.value {
        NodeValue::List(items) => {
            for item in items {
                count_copy(copied, item, depth + 1, offset)?;
            }
        }
        NodeValue::Map(entries) => {
            for (key, value) in entries {
                count_copy(copied, key, depth + 1, offset)?;
                count_copy(copied, value, depth + 1, offset)?;
            }
        }
        NodeValue::Null | NodeValue::Blank | NodeValue::Text(_) => {}
    }
    Ok(())
}
