//! Parses a script's text into a tree of known elements with known attributes.

use quick_xml::{
    Reader, XmlVersion,
    events::{BytesStart, Event},
};

use super::ScriptErrors;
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
    let (mut reader, mut open, mut root) = (
        Reader::from_str(text),
        Vec::<Option<XmlElement>>::new(),
        None,
    );
    let (mut line, mut counted, mut is_complete) = (1, 0, true);
    loop {
        let at = reader.buffer_position() as usize;
        let event = reader
            .read_event()
            .map_err(|error| format!("not valid XML: {}", root_cause(&error)));
        let event = errors.ok_or_add(reader.error_position() as usize, event)?;
        if let Event::Start(tag) | Event::Empty(tag) = &event {
            let passed = &text[std::mem::replace(&mut counted, at)..at];
            line += (passed.matches(['\n', '\r']).count() - passed.matches("\r\n").count()) as u32;
            if open.len() > MAX_LEVELS {
                errors.add(at, format!("nested more than {MAX_LEVELS} levels deep"));
                return None;
            }
            let allowed = match open.last() {
                None if root.is_some() => Some((None, Vec::new())),
                None => Some((None, vec![Element::TestSuite])),
                Some(parent) => parent
                    .as_ref()
                    .map(|parent| (Some(parent.element), parent.element.children())),
            };
            let element = allowed
                .and_then(|(parent, allowed)| errors.ok_or_add(at, element(tag, parent, &allowed)));
            is_complete &= element.is_some();
            open.push(element.map(|element| XmlElement {
                element,
                at,
                line,
                attributes: attributes(text, tag, element, at, errors),
                children: Vec::new(),
            }));
        }
        match event {
            Event::End(_) | Event::Empty(_) => match (open.pop().flatten(), open.last_mut()) {
                (Some(done), Some(Some(parent))) => parent.children.push(done),
                (done, None) => root = root.or(done),
                _ => {}
            },
            Event::DocType(_) => {
                errors.add(
                    at,
                    "a script may have no DTD, and so no entities of its own",
                );
                return None;
            }
            Event::Text(_)
                if text[at..reader.buffer_position() as usize]
                    .trim()
                    .is_empty() => {}
            Event::Text(_) | Event::CData(_) | Event::GeneralRef(_) => {
                let spaces = text[at..].len() - text[at..].trim_start().len();
                errors.add(
                    at + spaces,
                    "text means nothing here; values go in attributes, and remarks in <!-- -->",
                );
            }
            Event::Eof => {
                match open.iter().flatten().last() {
                    Some(unclosed) => errors.add(
                        unclosed.at,
                        format!("<{}> is never closed", unclosed.element),
                    ),
                    None if root.is_none() && is_complete => {
                        errors.add(at, "expected <TestSuite>, found nothing")
                    }
                    None => {}
                }
                return root.filter(|_| is_complete);
            }
            _ => {}
        }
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
    let (known, mut attributes, mut is_complete) =
        (element.attributes(), Vec::<Attribute>::new(), true);
    for attribute in tag.attributes().with_checks(false) {
        let attribute = attribute
            .map_err(|error| format!("not valid XML: {error}; an attribute is name=\"value\""));
        let Some(attribute) = errors.ok_or_add(start, attribute) else {
            return attributes;
        };
        let (written, at) = (
            attribute.key.0,
            attribute.key.0.as_ptr().addr() - text.as_ptr().addr(),
        );
        if written.starts_with("xmlns") || written.starts_with("xsi:") {
            continue;
        }
        let name = known.iter().copied().find(|name| same_name(name, written));
        let name = errors.ok_or_add(
            at,
            name.ok_or_else(|| Unknown::new("attribute", written, known.iter().copied())),
        );
        let value = errors.ok_or_add(
            at,
            attribute
                .normalized_value(XmlVersion::Implicit1_0)
                .map_err(|error| format!("not valid XML: {}", root_cause(&error))),
        );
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
