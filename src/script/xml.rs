//! Parses a script's text into a tree of known elements with known attributes.

use quick_xml::{
    Reader, XmlVersion,
    events::{BytesStart, Event},
};

use super::errors::ScriptErrors;
use crate::{
    model::Element,
    text::{Unknown, join, root_cause, same_name},
};

/// How deep elements may be nested, both as written and with templates expanded.
pub const MAX_LEVELS: usize = 64;

pub struct XmlElement {
    pub element: Element,
    /// The byte offset of the element's `<`.
    pub at: usize,
    pub line: u32,
    attributes: Vec<Attribute>,
    pub children: Vec<XmlElement>,
}

pub struct Attribute {
    name: &'static str,
    pub value: String,
    pub at: usize,
}

impl XmlElement {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes
            .iter()
            .find(|attribute| attribute.name == name)
    }

    pub fn name(&self) -> Option<&str> {
        self.attribute("name").map(|name| name.value.as_str())
    }
}

/// Returns `None` if any element had to be left out, since checking the rest would report
/// misleading errors.
pub fn read(text: &str, errors: &mut ScriptErrors) -> Option<XmlElement> {
    let mut reader = Reader::from_str(text);
    let mut tree = XmlTreeBuilder {
        text,
        errors,
        open: Vec::new(),
        root: None,
        line: 1,
        counted: 0,
        is_complete: true,
    };
    loop {
        let at = reader.buffer_position() as usize;
        let event = reader
            .read_event()
            .map_err(|error| format!("not valid XML: {}", root_cause(&error)));
        let event = tree
            .errors
            .ok_or_add(reader.error_position() as usize, event)?;
        let end = reader.buffer_position() as usize;
        match event {
            Event::Start(_) | Event::Empty(_) if tree.open.len() > MAX_LEVELS => {
                tree.errors
                    .add(at, format!("nested more than {MAX_LEVELS} levels deep"));
                return None;
            }
            Event::Start(tag) => tree.start(&tag, at),
            Event::Empty(tag) => {
                tree.start(&tag, at);
                tree.end();
            }
            Event::End(_) => tree.end(),
            Event::DocType(_) => {
                let message = "a script may have no DTD, and so no entities of its own";
                tree.errors.add(at, message);
                return None;
            }
            Event::Text(_) if text[at..end].trim().is_empty() => {}
            Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) => {
                let spaces = text[at..].len() - text[at..].trim_start().len();
                tree.errors.add(
                    at + spaces,
                    "text means nothing here; values go in attributes, and remarks in <!-- -->",
                );
            }
            Event::Eof => return tree.finish(at),
            _ => {}
        }
    }
}

struct XmlTreeBuilder<'a> {
    text: &'a str,
    errors: &'a mut ScriptErrors,
    /// The elements that have started but not ended. `None` stands for one that is left out.
    open: Vec<Option<XmlElement>>,
    root: Option<XmlElement>,
    /// The line at the offset `counted`.
    line: u32,
    counted: usize,
    is_complete: bool,
}

impl XmlTreeBuilder<'_> {
    fn start(&mut self, tag: &BytesStart<'_>, at: usize) {
        let line = self.line_at(at);
        let Some(element) = self.allowed_element(tag, at) else {
            self.is_complete = false;
            self.open.push(None);
            return;
        };
        let attributes = attributes(self.text, tag, element, at, self.errors);
        self.open.push(Some(XmlElement {
            element,
            at,
            line,
            attributes,
            children: Vec::new(),
        }));
    }

    fn line_at(&mut self, at: usize) -> u32 {
        let passed = &self.text[self.counted..at];
        let breaks = passed.matches(['\n', '\r']).count() - passed.matches("\r\n").count();
        self.line += breaks as u32;
        self.counted = at;
        self.line
    }

    /// Nothing inside an element that is left out is checked.
    fn allowed_element(&mut self, tag: &BytesStart<'_>, at: usize) -> Option<Element> {
        let element = match self.open.last() {
            None if self.root.is_some() => element(tag, None, &[]),
            None => element(tag, None, &[Element::TestSuite]),
            Some(Some(parent)) => element(tag, Some(parent.element), &parent.element.children()),
            Some(None) => return None,
        };
        self.errors.ok_or_add(at, element)
    }

    fn end(&mut self) {
        let Some(done) = self.open.pop().flatten() else {
            return;
        };
        match self.open.last_mut() {
            Some(Some(parent)) => parent.children.push(done),
            Some(None) => {}
            None => self.root = Some(done),
        }
    }

    fn finish(self, at: usize) -> Option<XmlElement> {
        if let Some(unclosed) = self.open.iter().flatten().last() {
            let message = format!("<{}> is never closed", unclosed.element);
            self.errors.add(unclosed.at, message);
        } else if self.root.is_none() && self.is_complete {
            self.errors.add(at, "expected <TestSuite>, found nothing");
        }
        self.root.filter(|_| self.is_complete)
    }
}

fn element(
    tag: &BytesStart<'_>,
    parent: Option<Element>,
    allowed: &[Element],
) -> Result<Element, String> {
    let element: Element = tag
        .name()
        .0
        .parse()
        .map_err(|unknown: Unknown| unknown.to_string())?;
    match parent {
        _ if allowed.contains(&element) => Ok(element),
        None => Err("a script is one <TestSuite>".to_owned()),
        Some(parent) if allowed.is_empty() => Err(format!("<{parent}> holds no element")),
        Some(parent) => Err(format!(
            "<{element}> cannot be in <{parent}>, which holds {}",
            join(allowed, ", ")
        )),
    }
}

fn attributes(
    text: &str,
    tag: &BytesStart<'_>,
    element: Element,
    start: usize,
    errors: &mut ScriptErrors,
) -> Vec<Attribute> {
    let known = element.attributes();
    let mut attributes = Vec::<Attribute>::new();
    let mut is_complete = true;
    for attribute in tag.attributes().with_checks(false) {
        let attribute = attribute
            .map_err(|error| format!("not valid XML: {error}; an attribute is name=\"value\""));
        let Some(attribute) = errors.ok_or_add(start, attribute) else {
            return attributes;
        };
        let written = attribute.key.0;
        let at = written.as_ptr().addr() - text.as_ptr().addr();
        if written.starts_with("xmlns") || written.starts_with("xsi:") {
            continue;
        }
        let name = known.iter().copied().find(|name| same_name(name, written));
        let name = name.ok_or_else(|| Unknown::new("attribute", written, known.iter().copied()));
        let name = errors.ok_or_add(at, name);
        let value = attribute
            .normalized_value(XmlVersion::Implicit1_0)
            .map_err(|error| format!("not valid XML: {}", root_cause(&error)));
        let value = errors.ok_or_add(at, value);
        match name.zip(value) {
            Some((name, _)) if attributes.iter().any(|other| other.name == name) => {
                errors.add(at, format!("`{name}` is given twice"))
            }
            Some((name, value)) => attributes.push(Attribute {
                name,
                value: value.trim().to_owned(),
                at,
            }),
            None => is_complete = false,
        }
    }
    for name in element.required_attributes() {
        if is_complete && !attributes.iter().any(|attribute| attribute.name == *name) {
            errors.add(start, format!("<{element}> needs `{name}`"));
        }
    }
    attributes
}
