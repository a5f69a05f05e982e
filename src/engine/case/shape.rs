//! What follows from a node's place in its case.

use crate::model::{Case, NodeAction, NodeId};

/// Whether the script has another way to go if this step is false: the step is part of a condition,
/// of an orjoin, or of a join that has an `Else`.
pub fn has_alternative(case: &Case, step: NodeId) -> bool {
    let mut child = step;
    while let Some(parent) = parent_of(case, child) {
        let is_tested = match &case.nodes[parent].action {
            NodeAction::If { branches, .. } => {
                branches.iter().any(|(condition, _)| *condition == child)
            }
            NodeAction::Block(children) => children
                .iter()
                .any(|sibling| joins_with_alternative(&case.nodes[*sibling].action, child)),
            _ => false,
        };
        if is_tested {
            return true;
        }
        child = parent;
    }
    false
}

fn joins_with_alternative(action: &NodeAction, member: NodeId) -> bool {
    let NodeAction::Join {
        any,
        members,
        otherwise,
        ..
    } = action
    else {
        return false;
    };
    members.contains(&member) && (*any || otherwise.is_some())
}

fn parent_of(case: &Case, child: NodeId) -> Option<NodeId> {
    case.nodes.iter().position(|node| match &node.action {
        NodeAction::Block(children) => children.contains(&child),
        NodeAction::If {
            branches,
            otherwise,
        } => {
            *otherwise == Some(child)
                || branches
                    .iter()
                    .any(|(condition, then)| *condition == child || *then == child)
        }
        NodeAction::Join {
            then, otherwise, ..
        } => *then == child || *otherwise == Some(child),
        NodeAction::Step(_) | NodeAction::Keep(_) | NodeAction::End(_) => false,
    })
}

/// Returns the number of the node's own payment, or else of the last one that is written before it.
pub fn payment_number(case: &Case, node: NodeId) -> u32 {
    let so_far = case.nodes[..=node]
        .iter()
        .filter(|node| node.payment().is_some())
        .count();
    so_far.max(1) as u32
}
