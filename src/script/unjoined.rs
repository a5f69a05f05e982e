//! Warns of threads whose result a `Pass` would ignore, which usually means a forgotten `Join`.

use std::collections::BTreeMap;

use crate::model::{Case, Element, NodeAction, Origin};

pub fn warnings(case: &Case) -> impl Iterator<Item = String> {
    // A node's children come after it, so a backward walk can record the first `Pass` at or below
    // each node.
    let (mut passes, mut ignored) = (vec![None; case.nodes.len()], BTreeMap::new());
    for (id, node) in case.nodes.iter().enumerate().rev() {
        let below = match &node.action {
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
        };
        let own =
            matches!(node.origin.element, Element::Pass | Element::Success).then_some(&node.origin);
        passes[id] = own.or_else(|| below.iter().find_map(|child| passes[*child]));

        let (mut open, joined) = (BTreeMap::new(), case.joined_among(&below));
        for (child, node) in below.iter().map(|&child| (child, &case.nodes[child])) {
            if let NodeAction::Join { members, .. } = &node.action {
                members.iter().for_each(|member| _ = open.remove(member));
            }
            if let Some(pass) = passes[child] {
                ignored.extend(
                    std::mem::take(&mut open)
                        .into_values()
                        .map(|thread: &Origin| (thread.line, (thread, pass))),
                );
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
