//! Turns the XML tree into the nodes of each case. Templates are expanded, parameters are
//! substituted, and each join is linked to the nodes that it waits for.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::{
    Parameters, ScopeNames, Script, ScriptCase, ScriptErrors,
    parameters::VisibleParameters,
    reachability,
    size::Templates,
    xml::{Attribute, XmlElement},
};
use crate::{
    emv::mask_script_text,
    model::{
        Case, Element, Item, Keep, Node, NodeAction, NodeId, Origin, Piece, Template, boolean,
    },
    text::{Unknown, same_name},
};

pub(super) struct Expander<'a, 't> {
    templates: &'a Templates<'t>,
    used: HashSet<&'t str>,
    pub parameters: VisibleParameters,
    pub errors: &'a mut ScriptErrors,
    pub case: CaseDraft,
}

/// The case that is being expanded.
#[derive(Default)]
pub(super) struct CaseDraft {
    nodes: Vec<Node>,
    /// Each node's offset in the script.
    offsets: Vec<usize>,
    /// The scope names of each configuration, with the offset at which they were first used.
    pub configs: IndexMap<Vec<String>, usize>,
    /// Each `card` that is known before the run, with the offset at which it was first used.
    pub card_texts: IndexMap<String, usize>,
    /// How many payment fields the case has saved in parameters so far.
    slots: usize,
    /// Whether the current thread may have made a payment by this point.
    pub may_have_paid: bool,
}

pub fn script<'t>(
    suite: &'t XmlElement,
    templates: &Templates<'t>,
    given: &Parameters,
    errors: &mut ScriptErrors,
) -> Script {
    let mut expander = Expander {
        templates,
        used: HashSet::new(),
        parameters: VisibleParameters::new(given),
        errors,
        case: CaseDraft::default(),
    };
    let mut cases = Vec::new();
    for child in &suite.children {
        match child.element {
            Element::TestCase => cases.push(expander.case(child, cases.len())),
            // A parameter at the top of the suite is a default, which the run's own value
            // overrides.
            Element::SetParameter if !child.name().is_some_and(|name| given.contains_key(name)) => {
                _ = expander.set_parameter(child)
            }
            _ => {}
        }
    }
    if cases.is_empty() {
        expander
            .errors
            .add(suite.at, "the script has no <TestCase>");
    }
    let unused = templates
        .iter()
        .filter(|(name, _)| !expander.used.contains(*name));
    let warnings = unused.map(|(name, tree)| {
        format!(
            "line {}: no case uses the thread `{name}`, so it is neither run nor checked",
            tree.line
        )
    });
    Script {
        name: suite.name().map(str::to_owned),
        cases,
        warnings: warnings.collect(),
    }
}

impl<'t> Expander<'_, 't> {
    fn case(&mut self, tree: &'t XmlElement, index: usize) -> ScriptCase {
        self.case = CaseDraft::default();
        self.node(tree, 0);
        let CaseDraft {
            mut nodes,
            offsets,
            mut configs,
            card_texts,
            ..
        } = std::mem::take(&mut self.case);
        if nodes.len() == 1 {
            self.errors
                .add(tree.at, "this case does nothing, and would pass");
        }
        // The run's configuration replaces the one at index 0, so the one that names no scopes must
        // be there.
        if let Some(bare @ 1..) = configs.get_index_of(&Vec::new()) {
            configs.swap_indices(0, bare);
            let steps = nodes.iter_mut().filter_map(|node| {
                if let NodeAction::Step(step) = &mut node.action {
                    Some(step)
                } else {
                    None
                }
            });
            for item in steps.flat_map(|step| &mut step.items) {
                if let Item::Pay(pay) = item
                    && [0, bare].contains(&pay.config)
                {
                    pay.config = bare - pay.config;
                }
            }
        }
        let case = Case {
            nodes,
            more_configs: Vec::new(),
            cards: IndexMap::new(),
        };
        if self.errors.0.is_empty() {
            for node in reachability::unreachable(&case) {
                self.errors.add(offsets[node], "this can never be reached");
            }
        }
        let name = case.nodes[0]
            .origin
            .name
            .clone()
            .unwrap_or_else(|| format!("case {index}"));
        ScriptCase {
            name,
            case,
            card_texts,
            configs: configs
                .into_iter()
                .map(|(names, at)| ScopeNames { names, at })
                .collect(),
        }
    }

    /// Adds a node whose action the caller fills in later, so that a parent comes before its
    /// children.
    fn reserve(&mut self, tree: &XmlElement, element: Element, depth: u8) -> NodeId {
        let name = tree.attribute("name").and_then(|name| self.name(name));
        let is_asynchronous = self.flag(tree, "asynchronous").unwrap_or(false);
        let origin = Origin {
            element,
            name,
            line: tree.line,
        };
        self.case.nodes.push(Node {
            origin,
            depth,
            is_asynchronous,
            action: NodeAction::Block(Vec::new()),
        });
        self.case.offsets.push(tree.at);
        self.case.nodes.len() - 1
    }

    fn node(&mut self, tree: &'t XmlElement, depth: u8) -> NodeId {
        let (id, had_paid) = (
            self.reserve(tree, tree.element, depth),
            self.case.may_have_paid,
        );
        let action = match tree.element {
            Element::ThreadRef => match tree
                .name()
                .and_then(|name| self.templates.get_key_value(name))
            {
                Some((name, template)) => {
                    self.used.insert(name);
                    if tree.attribute("asynchronous").is_none() {
                        self.case.nodes[id].is_asynchronous =
                            self.flag(template, "asynchronous").unwrap_or(false);
                    }
                    self.block(&template.children, depth)
                }
                None => NodeAction::Block(Vec::new()),
            },
            Element::TestStep => NodeAction::Step(Box::new(self.step(tree))),
            Element::If => self.branches(tree, depth),
            Element::Pass | Element::Success | Element::Fail | Element::Exception => {
                NodeAction::End(
                    tree.attribute("message")
                        .and_then(|message| self.template(message))
                        .unwrap_or_default(),
                )
            }
            _ => self.block(&tree.children, depth),
        };
        self.case.nodes[id].action = action;
        if self.case.nodes[id].is_asynchronous {
            self.case.may_have_paid = had_paid;
        }
        id
    }

    fn block(&mut self, children: &'t [XmlElement], depth: u8) -> NodeAction {
        let (entered, mut ids, mut unjoined) =
            (self.parameters.enter(), Vec::new(), Unjoined::default());
        for child in children {
            match child.element {
                Element::SetParameter => ids.extend(self.set_parameter(child).map(|keep| {
                    let id = self.reserve(child, child.element, depth + 1);
                    self.case.nodes[id].action = NodeAction::Keep(keep);
                    id
                })),
                Element::Join => ids.push(self.join(child, &mut unjoined, depth + 1)),
                Element::Else => self.errors.add(child.at, "<Else> comes once, and last"),
                _ => {
                    let id = self.node(child, depth + 1);
                    ids.push(id);
                    if matches!(
                        child.element,
                        Element::TestStep | Element::Thread | Element::ThreadRef
                    ) {
                        unjoined.add(id, &self.case.nodes[id]);
                    }
                }
            }
        }
        self.parameters.leave(entered);
        NodeAction::Block(ids)
    }

    fn join(&mut self, tree: &'t XmlElement, unjoined: &mut Unjoined, depth: u8) -> NodeId {
        let id = self.reserve(tree, Element::Join, depth);
        let any = tree.attribute("type").is_some_and(|kind| {
            const KINDS: [&str; 2] = ["andjoin", "orjoin"];
            if !KINDS.iter().any(|known| same_name(known, &kind.value)) {
                self.errors
                    .add(kind.at, Unknown::new("type", &kind.value, KINDS));
            }
            same_name("orjoin", &kind.value)
        });
        let mut members = Vec::new();
        match tree.attribute("of") {
            None => {
                members = unjoined.take_all();
                if members.is_empty() {
                    self.errors.add(
                        tree.at,
                        "there is nothing to join: no step or thread comes before this",
                    );
                }
            }
            Some(of) => {
                for name in self
                    .name(of)
                    .iter()
                    .flat_map(|names| names.split(','))
                    .map(str::trim)
                {
                    members.extend(
                        self.errors
                            .ok_or_add(of.at, unjoined.take(name))
                            .into_iter()
                            .flatten(),
                    );
                }
            }
        }
        members.sort_unstable();
        let (body, otherwise) = split_else(&tree.children);
        let then = self.reserve(tree, Element::Then, depth + 1);
        self.case.nodes[then].action = self.block(body, depth + 1);
        let otherwise = otherwise.map(|otherwise| self.node(otherwise, depth + 1));
        self.case.nodes[id].action = NodeAction::Join {
            any,
            members,
            then,
            otherwise,
        };
        id
    }

    fn branches(&mut self, tree: &'t XmlElement, depth: u8) -> NodeAction {
        let (body, otherwise) = split_else(&tree.children);
        let (first, more) = body.split_at(
            body.iter()
                .position(|child| child.element == Element::ElseIf)
                .unwrap_or(body.len()),
        );
        let mut branches = Vec::new();
        for (at, pair) in [(tree.at, first)]
            .into_iter()
            .chain(more.iter().map(|more| (more.at, &more.children[..])))
        {
            match pair {
                [condition @ XmlElement { element: Element::TestStep | Element::Thread | Element::ThreadRef, .. }, then @ XmlElement { element: Element::Then, .. }] => {
                    let branch = (self.node(condition, depth + 1), self.node(then, depth + 1));
                    if self.case.nodes[branch.0].is_asynchronous {
                        self.errors.add(condition.at, "a condition cannot be asynchronous");
                    }
                    branches.push(branch);
                }
                _ => self.errors.add(at, "an <If> holds a step or thread as its condition, <Then>, any <ElseIf> with the same two, and last any <Else>"),
            }
        }
        NodeAction::If {
            branches,
            otherwise: otherwise.map(|otherwise| self.node(otherwise, depth + 1)),
        }
    }

    /// Sets a parameter. If its value is a payment's field, returns the action that saves the field
    /// at run time.
    pub fn set_parameter(&mut self, tree: &XmlElement) -> Option<Keep> {
        let (value, keep) = match (tree.attribute("value"), tree.attribute("field")) {
            (Some(value), None) => (self.template(value).unwrap_or_default(), None),
            (None, Some(field)) => {
                let slot = self.case.slots;
                self.case.slots += 1;
                (
                    Template(vec![Piece::Kept(slot)]),
                    self.field(field).map(|field| Keep { slot, field }),
                )
            }
            _ => {
                self.errors
                    .add(tree.at, "<SetParameter> needs either `value` or `field`");
                (Template::default(), None)
            }
        };
        self.parameters.set(tree.name()?, value);
        keep
    }

    pub fn template(&mut self, attribute: &Attribute) -> Option<Template> {
        self.errors
            .ok_or_add(attribute.at, self.parameters.expand(&attribute.value))
    }

    /// Expands an attribute whose value must be known before the case runs.
    pub fn known(&mut self, attribute: &Attribute) -> Option<String> {
        let known = self.template(attribute)?.known();
        self.errors.ok_or_add(
            attribute.at,
            known.ok_or(
                "this must be known before the run, so it can use neither a kept field nor ${poi}",
            ),
        )
    }

    /// Expands a name. Names are shown in results, so card data that comes from a parameter is
    /// masked.
    fn name(&mut self, attribute: &Attribute) -> Option<String> {
        let name = self.known(attribute)?;
        Some(if attribute.value.contains("${") {
            mask_script_text(&name)
        } else {
            name
        })
    }

    pub fn flag(&mut self, tree: &XmlElement, name: &str) -> Option<bool> {
        let attribute = tree.attribute(name)?;
        let flag = boolean(&self.known(attribute)?);
        self.errors.ok_or_add(attribute.at, flag)
    }
}

/// A block's steps and threads that no join has taken yet, by name.
#[derive(Default)]
struct Unjoined {
    asynchronous: IndexMap<String, Vec<NodeId>>,
    in_sequence: IndexMap<String, Vec<NodeId>>,
}

impl Unjoined {
    fn add(&mut self, id: NodeId, node: &Node) {
        let kind = if node.is_asynchronous {
            &mut self.asynchronous
        } else {
            &mut self.in_sequence
        };
        kind.entry(node.origin.name.clone().unwrap_or_default())
            .or_default()
            .push(id);
    }

    /// Takes all asynchronous nodes. If there are none, takes the sequential nodes since the last
    /// call.
    fn take_all(&mut self) -> Vec<NodeId> {
        let Self {
            asynchronous,
            in_sequence,
        } = std::mem::take(self);
        if asynchronous.is_empty() {
            in_sequence
        } else {
            asynchronous
        }
        .into_values()
        .flatten()
        .collect()
    }

    fn take(&mut self, name: &str) -> Result<Vec<NodeId>, Unknown> {
        self.asynchronous
            .swap_remove(name)
            .or_else(|| self.in_sequence.swap_remove(name))
            .ok_or_else(|| {
                let open = self
                    .asynchronous
                    .keys()
                    .chain(self.in_sequence.keys())
                    .filter(|name| !name.is_empty());
                Unknown::new("open sibling", name, open.map(String::as_str))
            })
    }
}

fn split_else(children: &[XmlElement]) -> (&[XmlElement], Option<&XmlElement>) {
    match children {
        [body @ .., last] if last.element == Element::Else => (body, Some(last)),
        _ => (children, None),
    }
}
