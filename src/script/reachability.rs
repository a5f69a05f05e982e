//! Works out which verdicts a case can reach. Each step may be true, false or an error, and threads
//! may run at any speed.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use super::usage::{Usage, usage};
use crate::model::{Case, Element, NodeAction, NodeId, Verdict};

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
        if results.can_be_true {
            analysis.verdicts.insert(Verdict::Pass);
        }
        if results.can_be_false {
            analysis.verdicts.insert(Verdict::Fail);
        }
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
                let combine = if *any {
                    PossibleResults::or
                } else {
                    PossibleResults::and
                };
                let joined = members.reduce(combine).unwrap_or_default();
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
                let mut previous = PossibleResults::FALSE;
                let mut results = PossibleResults::default();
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
        let action = &self.case.nodes[id].action;
        if !matches!(action, NodeAction::Block(children) if children.is_empty()) {
            self.unreachable.push(id);
        }
        PossibleResults::default()
    }

    fn block(&mut self, children: &[NodeId]) -> PossibleResults {
        // `endless` holds the unjoined children that always end the case. A block that waits for
        // one never finishes.
        let mut endless = BTreeSet::new();
        let mut results = PossibleResults::default();
        let joined = self.case.joined_among(children);
        for (index, &child) in children.iter().enumerate() {
            let own = self.visit(child);
            let node = &self.case.nodes[child];
            if node.is_asynchronous || joined.contains(&child) && own.can_finish() {
                self.started.insert(child, own);
                if !own.can_finish() {
                    endless.insert(child);
                }
                continue;
            }
            if let NodeAction::Join { members, .. } = &node.action {
                for member in members {
                    endless.remove(member);
                }
            }
            results.can_be_false |= own.can_be_false && endless.is_empty();
            if !own.can_be_true {
                self.unreachable.extend(children.get(index + 1));
                return results;
            }
        }
        let left = children
            .iter()
            .filter_map(|child| self.started.remove(child));
        results.either(left.fold(PossibleResults::TRUE, PossibleResults::and))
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
