//! Works out which benches a case uses, and how long it can take.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use crate::model::{Case, NodeAction, NodeId, Piece, Template};

/// The benches that a node uses, and how long it can take.
#[derive(Default)]
pub struct Usage {
    pub benches: BTreeSet<String>,
    pub longest: Duration,
    /// The longest duration if all the node's threads had to run one after another.
    sequential: Duration,
}

impl Usage {
    fn then(mut self, next: Self) -> Self {
        self.benches.extend(next.benches);
        Self {
            longest: self.longest + next.longest,
            sequential: self.sequential + next.sequential,
            ..self
        }
    }

    fn or(mut self, other: Self) -> Self {
        self.benches.extend(other.benches);
        Self {
            longest: self.longest.max(other.longest),
            sequential: self.sequential.max(other.sequential),
            ..self
        }
    }
}

/// Returns an upper bound. An orjoin counts as waiting for all its members, and threads that share
/// a bench count as running one after another.
pub fn usage(case: &Case, id: NodeId, payment_limit: Duration) -> Usage {
    let node = &case.nodes[id];
    let inner = |id: &NodeId| usage(case, *id, payment_limit);
    match &node.action {
        NodeAction::Keep(_) | NodeAction::End(_) => Usage::default(),
        NodeAction::Step(step) => {
            let mut benches = BTreeSet::new();
            let mut longest = step.delay.0;
            if let Some(pay) = node.payment() {
                benches.insert(bench_name(&pay.bench));
                longest += step.duration.map_or(payment_limit, |limit| limit.0);
            }
            Usage {
                benches,
                longest,
                sequential: longest,
            }
        }
        NodeAction::Join {
            then, otherwise, ..
        } => otherwise.iter().map(inner).fold(inner(then), Usage::or),
        NodeAction::If {
            branches,
            otherwise,
        } => {
            let last = otherwise.as_ref().map(inner).unwrap_or_default();
            branches.iter().rfold(last, |rest, (condition, then)| {
                inner(condition).then(inner(then).or(rest))
            })
        }
        NodeAction::Block(children) => block_usage(case, children, payment_limit),
    }
}

fn block_usage(case: &Case, children: &[NodeId], payment_limit: Duration) -> Usage {
    let mut all = Usage::default();
    let mut now = Duration::ZERO;
    // These are the times at which the running threads end, and the benches that they use.
    let mut due = HashMap::new();
    let mut busy = BTreeSet::new();
    let mut shares_a_bench = false;
    for child in children {
        let own = usage(case, *child, payment_limit);
        let node = &case.nodes[*child];
        if let NodeAction::Join { members, .. } = &node.action {
            now = members
                .iter()
                .filter_map(|member| due.remove(member))
                .fold(now, Duration::max);
        }
        if due.is_empty() {
            busy.clear();
        }
        shares_a_bench |= own.benches.iter().any(|bench| busy.contains(bench));
        if node.is_asynchronous {
            due.insert(*child, now + own.longest);
            busy.extend(own.benches.iter().cloned());
        } else {
            now += own.longest;
        }
        all = all.then(own);
    }
    all.longest = if shares_a_bench {
        all.sequential
    } else {
        due.into_values().fold(now, Duration::max)
    };
    all
}

fn bench_name(bench: &Template) -> String {
    let mut name = String::new();
    for piece in &bench.0 {
        match piece {
            Piece::Text(text) => name.push_str(text),
            _ => name.push_str("${poi}"),
        }
    }
    name
}
