//! Warns of threads whose result a `Pass` would ignore, which usually means a forgotten `Join`.

use std::collections::BTreeMap;

use crate::model::{Case, Element, NodeAction, NodeId, Origin};

pub fn warnings(case: &Case) -> impl Iterator<Item = String> {
    // A node's children come after it, so a backward walk can record the first `Pass` at or below
    // each node.
    let mut passes = vec![None; case.nodes.len()];
    let mut ignored = BTreeMap::new();
    for (id, node) in case.nodes.iter().enumerate().rev() {
        let below = children(&node.action);
        let own =
            matches!(node.origin.element, Element::Pass | Element::Success).then_some(&node.origin);
        passes[id] = own.or_else(|| below.iter().find_map(|child| passes[*child]));

        let joined = case.joined_among(&below);
        let mut open = BTreeMap::<NodeId, &Origin>::new();
        for child in below {
            let node = &case.nodes[child];
            if let NodeAction::Join { members, .. } = &node.action {
                for member in members {
                    open.remove(member);
                }
            }
            if let Some(pass) = passes[child] {
                for thread in std::mem::take(&mut open).into_values() {
                    ignored.insert(thread.line, (thread, pass));
                }
            }
            if node.is_asynchronous || joined.contains(&child) {
                open.insert(child, &node.origin);
            }
        }
    }
    ignored.into_values().map(|(thread, pass)| {
        format!("{thread}: no join waits for it before {pass}, so its failure would not count")
    })
}

fn children(action: &NodeAction) -> Vec<NodeId> {
    match action {
        NodeAction::Block(children) => children.clone(),
        NodeAction::Join {
            then, otherwise, ..
        } => [*then].into_iter().chain(*otherwise).collect(),
        NodeAction::If {
            branches,
            otherwise,
        } => branches
            .iter()
            .flat_map(|&(test, then)| [test, then])
            .chain(*otherwise)
            .collect(),
        NodeAction::Step(_) | NodeAction::Keep(_) | NodeAction::End(_) => Vec::new(),
    }
}
