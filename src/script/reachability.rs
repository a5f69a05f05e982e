//! Works out which verdicts a case can reach and how long it can take. Each step may be true, false
//! or an error, and threads may run at any speed.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use crate::model::{Case, Element, NodeAction, NodeId, Piece, Verdict};

pub struct Reachability {
    /// The benches as the script names them, with `${poi}` for the run's own bench.
    pub benches: BTreeSet<String>,
    pub verdicts: BTreeSet<Verdict>,
    /// The longest possible duration, without waits for a bench to connect or recover.
    pub longest: Duration,
}

impl Reachability {
    /// Analyses a case. `payment_limit` is the time limit of a payment whose step sets none.
    pub fn of(case: &Case, payment_limit: Duration) -> Self {
        let mut analysis = FlowAnalysis::new(case);
        let results = analysis.visit(0);
        let natural = [
            (results.can_be_true, Verdict::Pass),
            (results.can_be_false, Verdict::Fail),
        ];
        analysis.verdicts.extend(
            natural
                .into_iter()
                .filter_map(|(can, verdict)| can.then_some(verdict)),
        );
        let Usage {
            benches, longest, ..
        } = usage(case, 0, payment_limit);
        Self {
            benches,
            verdicts: analysis.verdicts,
            longest,
        }
    }
}

/// Returns the first node of each part of the case that no run can reach.
pub fn unreachable(case: &Case) -> Vec<NodeId> {
    let mut analysis = FlowAnalysis::new(case);
    analysis.visit(0);
    analysis.unreachable
}

/// The results that a node can have. A node that always ends the whole case has neither.
#[derive(Clone, Copy, Default)]
struct PossibleResults {
    can_be_true: bool,
    can_be_false: bool,
}

impl PossibleResults {
    const TRUE: Self = Self {
        can_be_true: true,
        can_be_false: false,
    };
    const FALSE: Self = Self {
        can_be_true: false,
        can_be_false: true,
    };

    fn can_finish(self) -> bool {
        self.can_be_true || self.can_be_false
    }

    fn either(self, other: Self) -> Self {
        Self {
            can_be_true: self.can_be_true || other.can_be_true,
            can_be_false: self.can_be_false || other.can_be_false,
        }
    }

    /// Combines two nodes that are both waited for.
    fn and(self, other: Self) -> Self {
        Self {
            can_be_true: self.can_be_true && other.can_be_true,
            can_be_false: self.can_be_false && other.can_finish()
                || other.can_be_false && self.can_finish(),
        }
    }

    /// Combines two nodes of which the first to be true decides.
    fn or(self, other: Self) -> Self {
        Self {
            can_be_true: self.can_be_true || other.can_be_true,
            can_be_false: self.can_be_false && other.can_be_false,
        }
    }
}

struct FlowAnalysis<'c> {
    case: &'c Case,
    verdicts: BTreeSet<Verdict>,
    unreachable: Vec<NodeId>,
    /// The nodes whose results wait for a join or for the end of their block.
    started: HashMap<NodeId, PossibleResults>,
}

impl<'c> FlowAnalysis<'c> {
    fn new(case: &'c Case) -> Self {
        Self {
            case,
            verdicts: BTreeSet::new(),
            unreachable: Vec::new(),
            started: HashMap::new(),
        }
    }

    fn visit(&mut self, id: NodeId) -> PossibleResults {
        let node = &self.case.nodes[id];
        match &node.action {
            NodeAction::Block(children) => self.block(children),
            NodeAction::Keep(_) => PossibleResults::TRUE,
            NodeAction::Step(_) => {
                self.verdicts.insert(Verdict::NonConclusive);
                PossibleResults::TRUE.either(PossibleResults::FALSE)
            }
            NodeAction::End(_) => {
                self.verdicts.insert(node.origin.element.verdict());
                PossibleResults::default()
            }
            NodeAction::Join {
                any,
                members,
                then,
                otherwise,
            } => {
                let members = members
                    .iter()
                    .filter_map(|member| self.started.remove(member));
                let joined = members
                    .reduce(if *any {
                        PossibleResults::or
                    } else {
                        PossibleResults::and
                    })
                    .unwrap_or_default();
                let if_false = match otherwise {
                    Some(otherwise) => self.visit_if_false(joined, *otherwise),
                    None => PossibleResults {
                        can_be_true: false,
                        ..joined
                    },
                };
                self.visit_if_true(joined, *then).either(if_false)
            }
            NodeAction::If {
                branches,
                otherwise,
            } => {
                // A branch is tried if the condition before it is false, and the first is always
                // tried.
                let (mut results, mut previous) =
                    (PossibleResults::default(), PossibleResults::FALSE);
                for (condition, then) in branches {
                    previous = self.visit_if_false(previous, *condition);
                    results = results.either(self.visit_if_true(previous, *then));
                }
                results.either(match otherwise {
                    Some(otherwise) => self.visit_if_false(previous, *otherwise),
                    None => PossibleResults {
                        can_be_true: previous.can_be_false,
                        can_be_false: false,
                    },
                })
            }
        }
    }

    fn visit_if_true(&mut self, condition: PossibleResults, id: NodeId) -> PossibleResults {
        if condition.can_be_true {
            self.visit(id)
        } else {
            self.mark_unreachable(id)
        }
    }

    fn visit_if_false(&mut self, condition: PossibleResults, id: NodeId) -> PossibleResults {
        if condition.can_be_false {
            self.visit(id)
        } else {
            self.mark_unreachable(id)
        }
    }

    fn mark_unreachable(&mut self, id: NodeId) -> PossibleResults {
        if !matches!(&self.case.nodes[id].action, NodeAction::Block(children) if children.is_empty())
        {
            self.unreachable.push(id);
        }
        PossibleResults::default()
    }

    fn block(&mut self, children: &[NodeId]) -> PossibleResults {
        // `endless` holds the unjoined children that always end the case. A block that waits for
        // one never finishes.
        let (mut endless, mut results) = (BTreeSet::new(), PossibleResults::default());
        let joined = self.case.joined_among(children);
        for (index, &child) in children.iter().enumerate() {
            let (own, node) = (self.visit(child), &self.case.nodes[child]);
            if node.is_asynchronous || joined.contains(&child) && own.can_finish() {
                self.started.insert(child, own);
                endless.extend((!own.can_finish()).then_some(child));
                continue;
            }
            if let NodeAction::Join { members, .. } = &node.action {
                members.iter().for_each(|member| _ = endless.remove(member));
            }
            results.can_be_false |= own.can_be_false && endless.is_empty();
            if !own.can_be_true {
                self.unreachable.extend(children.get(index + 1));
                return results;
            }
        }
        results.either(
            children
                .iter()
                .filter_map(|child| self.started.remove(child))
                .fold(PossibleResults::TRUE, PossibleResults::and),
        )
    }
}

impl Element {
    /// Returns the verdict of a `Pass`, `Success`, `Fail` or `Exception` element.
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Pass | Self::Success => Verdict::Pass,
            Self::Fail => Verdict::Fail,
            _ => Verdict::NonConclusive,
        }
    }
}

/// The benches that a node uses, and how long it can take.
#[derive(Default)]
struct Usage {
    benches: BTreeSet<String>,
    longest: Duration,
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
fn usage(case: &Case, id: NodeId, payment_limit: Duration) -> Usage {
    let (node, inner) = (&case.nodes[id], |id: &NodeId| {
        usage(case, *id, payment_limit)
    });
    match &node.action {
        NodeAction::Keep(_) | NodeAction::End(_) => Usage::default(),
        NodeAction::Step(step) => {
            let name = |piece: &Piece| {
                if let Piece::Text(text) = piece {
                    text.clone()
                } else {
                    "${poi}".to_owned()
                }
            };
            let benches: BTreeSet<_> = node
                .payment()
                .map(|pay| pay.bench.0.iter().map(name).collect())
                .into_iter()
                .collect();
            let longest = step.delay.0
                + step.duration.map_or(payment_limit, |limit| limit.0) * benches.len() as u32;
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
        NodeAction::Block(children) => {
            let (mut all, mut now, mut due) = (Usage::default(), Duration::ZERO, HashMap::new());
            let (mut busy, mut shares_a_bench) = (BTreeSet::new(), false);
            for child in children {
                let (own, node) = (inner(child), &case.nodes[*child]);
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
            Usage {
                longest: if shares_a_bench {
                    all.sequential
                } else {
                    due.into_values().fold(now, Duration::max)
                },
                ..all
            }
        }
    }
}
