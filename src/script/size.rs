//! Collects a script's templates, and measures how large the script would be with them expanded.
//! Each template is measured once, so an oversized script is refused without being expanded.

use std::collections::HashMap;

use indexmap::IndexMap;

use super::{
    errors::ScriptErrors,
    xml::{MAX_LEVELS, XmlElement},
};
use crate::{
    model::Element,
    text::{Unknown, join},
};

const MAX_STEPS: usize = 100_000;
const MAX_ELEMENTS: usize = 1_000_000;

pub type Templates<'t> = IndexMap<&'t str, &'t XmlElement>;

/// Returns the templates by name, or `None` if the script cannot be expanded.
pub fn templates<'t>(suite: &'t XmlElement, errors: &mut ScriptErrors) -> Option<Templates<'t>> {
    let mut templates = Templates::new();
    for thread in suite
        .children
        .iter()
        .filter(|child| child.element == Element::Thread)
    {
        match thread.name() {
            None => errors.add(
                thread.at,
                "a <Thread> at the top of the suite needs a `name`, for <ThreadRef> to use",
            ),
            Some(name) if templates.insert(name, thread).is_some() => {
                errors.add(thread.at, format!("there is already a thread `{name}`"))
            }
            Some(_) => {}
        }
    }
    let mut meter = SizeMeter {
        templates: &templates,
        known: HashMap::new(),
        stack: Vec::new(),
        errors,
    };
    let mut total = Size::default();
    for child in &suite.children {
        let size = meter.measure(child, 1)?;
        if child.element == Element::TestCase {
            total = total.plus(size);
        }
        for (count, limit, what) in [
            (total.steps, MAX_STEPS, "steps"),
            (total.elements, MAX_ELEMENTS, "elements"),
        ] {
            if count > limit {
                meter.errors.add(
                    child.at,
                    format!("with this case, the script expands to more than {limit} {what}"),
                );
                return None;
            }
        }
    }
    Some(templates)
}

#[derive(Clone, Copy, Default)]
struct Size {
    steps: usize,
    elements: usize,
    levels: usize,
}

impl Size {
    fn plus(self, other: Self) -> Self {
        Self {
            steps: self.steps.saturating_add(other.steps),
            elements: self.elements.saturating_add(other.elements),
            levels: self.levels.max(other.levels),
        }
    }
}

struct SizeMeter<'a, 't> {
    templates: &'a Templates<'t>,
    known: HashMap<&'t str, Size>,
    /// The templates that are being measured, outermost first.
    stack: Vec<&'t str>,
    errors: &'a mut ScriptErrors,
}

impl<'t> SizeMeter<'_, 't> {
    fn measure(&mut self, tree: &'t XmlElement, level: usize) -> Option<Size> {
        let size = match tree.name().filter(|_| tree.element == Element::ThreadRef) {
            _ if level > MAX_LEVELS => Size {
                levels: 1,
                ..Size::default()
            },
            Some(name) => self.template(name, tree.at, level)?,
            None => {
                let own = Size {
                    steps: usize::from(tree.element == Element::TestStep),
                    elements: 1,
                    levels: 0,
                };
                let mut inner = own;
                for child in &tree.children {
                    inner = inner.plus(self.measure(child, level + 1)?);
                }
                Size {
                    levels: inner.levels + 1,
                    ..inner
                }
            }
        };
        if level + size.levels > MAX_LEVELS + 1 {
            self.errors.add(
                tree.at,
                format!("here the script expands to more than {MAX_LEVELS} levels"),
            );
            return None;
        }
        Some(size)
    }

    fn template(&mut self, name: &'t str, at: usize, level: usize) -> Option<Size> {
        if let Some(size) = self.known.get(name) {
            return Some(*size);
        }
        let Some(template) = self.templates.get(name) else {
            self.errors.add(
                at,
                Unknown::new("thread", name, self.templates.keys().copied()),
            );
            return Some(Size::default());
        };
        if let Some(start) = self.stack.iter().position(|outer| *outer == name) {
            let cycle = join(&self.stack[start..], " > ");
            let message = format!("these threads refer to each other in a cycle: {cycle} > {name}");
            self.errors.add(at, message);
            return None;
        }
        self.stack.push(name);
        let size = self.measure(template, level)?;
        self.stack.pop();
        self.known.insert(name, size);
        Some(size)
    }
}
