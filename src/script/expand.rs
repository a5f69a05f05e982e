//! Turns the XML tree into the nodes of each case. Templates are expanded, parameters are
//! substituted, and each join is linked to the nodes that it waits for.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::{
    errors::ScriptErrors,
    parameters::{Parameters, VisibleParameters},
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

pub struct Script {
    pub name: Option<String>,
    pub cases: Vec<ScriptCase>,
    pub warnings: Vec<String>,
}

pub struct ScriptCase {
    /// Each `card`, which may be the name of a software card, with its offset in the script.
    pub card_texts: IndexMap<String, usize>,
    pub name: String,
    /// The case, whose configurations have not been looked up yet.
    pub case: Case,
    /// The scopes that make up each configuration. Only the first may have none.
    pub configs: Vec<ScopeNames>,
}

pub struct ScopeNames {
    pub names: Vec<String>,
    /// The offset in the script at which the names were first used.
    pub at: usize,
}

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
                expander.set_parameter(child);
            }
            _ => {}
        }
    }
    if cases.is_empty() {
        expander
            .errors
            .add(suite.at, "the script has no <TestCase>");
    }
    let mut warnings = Vec::new();
    for (name, tree) in templates {
        if !expander.used.contains(name) {
            warnings.push(format!(
                "line {}: no case uses the thread `{name}`, so it is neither run nor checked",
                tree.line
            ));
        }
    }
    Script {
        name: suite.name().map(str::to_owned),
        cases,
        warnings,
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
        put_bare_config_first(&mut configs, &mut nodes);
        let case = Case {
            nodes,
            more_configs: Vec::new(),
            cards: IndexMap::new(),
        };
        if self.errors.is_empty() {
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
        let id = self.reserve(tree, tree.element, depth);
        let had_paid = self.case.may_have_paid;
        let action = match tree.element {
            Element::ThreadRef => self.thread_ref(tree, id, depth),
            Element::TestStep => NodeAction::Step(Box::new(self.step(tree))),
            Element::If => self.branches(tree, depth),
            Element::Pass | Element::Success | Element::Fail | Element::Exception => {
                let message = tree.attribute("message");
                let message = message.and_then(|message| self.template(message));
                NodeAction::End(message.unwrap_or_default())
            }
            _ => self.block(&tree.children, depth),
        };
        self.case.nodes[id].action = action;
        if self.case.nodes[id].is_asynchronous {
            self.case.may_have_paid = had_paid;
        }
        id
    }

    fn thread_ref(&mut self, tree: &XmlElement, id: NodeId, depth: u8) -> NodeAction {
        let found = tree
            .name()
            .and_then(|name| self.templates.get_key_value(name));
        let Some((name, template)) = found else {
            return NodeAction::Block(Vec::new());
        };
        self.used.insert(name);
        if tree.attribute("asynchronous").is_none() {
            self.case.nodes[id].is_asynchronous =
                self.flag(template, "asynchronous").unwrap_or(false);
        }
        self.block(&template.children, depth)
    }

    fn block(&mut self, children: &'t [XmlElement], depth: u8) -> NodeAction {
        let entered = self.parameters.enter();
        let mut ids = Vec::new();
        let mut unjoined = Unjoined::default();
        for child in children {
            match child.element {
                Element::SetParameter => {
                    if let Some(keep) = self.set_parameter(child) {
                        let id = self.reserve(child, child.element, depth + 1);
                        self.case.nodes[id].action = NodeAction::Keep(keep);
                        ids.push(id);
                    }
                }
                Element::Join => ids.push(self.join(child, &mut unjoined, depth + 1)),
                Element::Else => self.errors.add(child.at, "<Else> comes once, and last"),
                _ => {
                    let id = self.node(child, depth + 1);
                    ids.push(id);
                    if is_step_or_thread(child) {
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
        let any = self.is_orjoin(tree);
        let members = self.join_members(tree, unjoined);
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

    fn is_orjoin(&mut self, join: &XmlElement) -> bool {
        const KINDS: [&str; 2] = ["andjoin", "orjoin"];
        let Some(kind) = join.attribute("type") else {
            return false;
        };
        if !KINDS.iter().any(|known| same_name(known, &kind.value)) {
            self.errors
                .add(kind.at, Unknown::new("type", &kind.value, KINDS));
        }
        same_name("orjoin", &kind.value)
    }

    fn join_members(&mut self, join: &XmlElement, unjoined: &mut Unjoined) -> Vec<NodeId> {
        let mut members = Vec::new();
        if let Some(of) = join.attribute("of") {
            let Some(names) = self.name(of) else {
                return members;
            };
            for name in names.split(',') {
                match unjoined.take(name.trim()) {
                    Ok(nodes) => members.extend(nodes),
                    Err(unknown) => self.errors.add(of.at, unknown),
                }
            }
        } else {
            members = unjoined.take_all();
            if members.is_empty() {
                let message = "there is nothing to join: no step or thread comes before this";
                self.errors.add(join.at, message);
            }
        }
        members.sort_unstable();
        members
    }

    /// Expands a condition and its `Then`, and returns their nodes.
    fn branch(
        &mut self,
        at: usize,
        children: &'t [XmlElement],
        depth: u8,
    ) -> Option<(NodeId, NodeId)> {
        if let [condition, then] = children
            && is_step_or_thread(condition)
            && then.element == Element::Then
        {
            let condition_id = self.node(condition, depth + 1);
            let then_id = self.node(then, depth + 1);
            if self.case.nodes[condition_id].is_asynchronous {
                self.errors
                    .add(condition.at, "a condition cannot be asynchronous");
            }
            return Some((condition_id, then_id));
        }
        let message = "an <If> holds a step or thread as its condition, <Then>, any <ElseIf> with \
                       the same two, and last any <Else>";
        self.errors.add(at, message);
        None
    }

    fn branches(&mut self, tree: &'t XmlElement, depth: u8) -> NodeAction {
        let (body, otherwise) = split_else(&tree.children);
        let first_else_if = body
            .iter()
            .position(|child| child.element == Element::ElseIf);
        let (first, more) = body.split_at(first_else_if.unwrap_or(body.len()));
        let mut branches = Vec::from_iter(self.branch(tree.at, first, depth));
        for else_if in more {
            branches.extend(self.branch(else_if.at, &else_if.children, depth));
        }
        NodeAction::If {
            branches,
            otherwise: otherwise.map(|otherwise| self.node(otherwise, depth + 1)),
        }
    }

    /// Sets a parameter. If its value is a payment's field, returns the action that saves the field
    /// at run time.
    pub fn set_parameter(&mut self, tree: &XmlElement) -> Option<Keep> {
        let mut keep = None;
        let value = match (tree.attribute("value"), tree.attribute("field")) {
            (Some(value), None) => self.template(value).unwrap_or_default(),
            (None, Some(field)) => {
                let slot = self.case.slots;
                self.case.slots += 1;
                keep = self.field(field).map(|field| Keep { slot, field });
                Template(vec![Piece::Kept(slot)])
            }
            _ => {
                self.errors
                    .add(tree.at, "<SetParameter> needs either `value` or `field`");
                Template::default()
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
        if known.is_none() {
            let message =
                "this must be known before the run, so it can use neither a kept field nor ${poi}";
            self.errors.add(attribute.at, message);
        }
        known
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
        let taken = if asynchronous.is_empty() {
            in_sequence
        } else {
            asynchronous
        };
        taken.into_values().flatten().collect()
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

/// The run's configuration replaces the one at index 0, so the one that names no scopes must be
/// there.
fn put_bare_config_first(configs: &mut IndexMap<Vec<String>, usize>, nodes: &mut [Node]) {
    let Some(bare @ 1..) = configs.get_index_of(&Vec::new()) else {
        return;
    };
    configs.swap_indices(0, bare);
    for node in nodes {
        let NodeAction::Step(step) = &mut node.action else {
            continue;
        };
        for item in &mut step.items {
            match item {
                Item::Pay(pay) if pay.config == 0 => pay.config = bare,
                Item::Pay(pay) if pay.config == bare => pay.config = 0,
                _ => {}
            }
        }
    }
}

fn is_step_or_thread(tree: &XmlElement) -> bool {
    matches!(
        tree.element,
        Element::TestStep | Element::Thread | Element::ThreadRef
    )
}

fn split_else(children: &[XmlElement]) -> (&[XmlElement], Option<&XmlElement>) {
    match children {
        [body @ .., last] if last.element == Element::Else => (body, Some(last)),
        _ => (children, None),
    }
}
