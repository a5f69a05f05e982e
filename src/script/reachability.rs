//! What a case can come to, if each step may be true, false or an error, and threads run at any speed.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use crate::model::{Case, Element, NodeAction, NodeId, Piece, Verdict};

pub struct Reachability {
    /// As written, with `${poi}` for the run's own.
    pub benches: BTreeSet<String>,
    pub verdicts: BTreeSet<Verdict>,
    /// Not counting waits for a bench to connect or recover.
    pub longest: Duration,
}

impl Reachability {
    /// `payment_limit` is the time of a payment whose step sets none.
    pub fn of(case: &Case, payment_limit: Duration) -> Self {
        let mut explorer = Explorer::new(case);
        let ends = explorer.visit(0);
        let natural = [(ends.can_be_true, Verdict::Pass), (ends.can_be_false, Verdict::Fail)];
        explorer.endings.extend(natural.into_iter().filter_map(|(can, verdict)| can.then_some(verdict)));
        let Span { benches, longest, .. } = span(case, 0, payment_limit);
        Self { benches, verdicts: explorer.endings, longest }
    }
}

/// The first node of each part of the case that no run can reach.
pub fn unreachable(case: &Case) -> Vec<NodeId> {
    let mut explorer = Explorer::new(case);
    explorer.visit(0);
    explorer.unreachable
}

/// How a node can finish without the case having ended.
#[derive(Clone, Copy, Default)]
struct Ends {
    can_be_true: bool,
    can_be_false: bool,
}

impl Ends {
    const TRUE: Self = Self { can_be_true: true, can_be_false: false };
    const FALSE: Self = Self { can_be_true: false, can_be_false: true };

    fn can_finish(self) -> bool {
        self.can_be_true || self.can_be_false
    }

    fn either(self, other: Self) -> Self {
        Self {
            can_be_true: self.can_be_true || other.can_be_true,
            can_be_false: self.can_be_false || other.can_be_false,
        }
    }

    /// When both are waited for.
    fn and(self, other: Self) -> Self {
        Self {
            can_be_true: self.can_be_true && other.can_be_true,
            can_be_false: self.can_be_false && other.can_finish() || other.can_be_false && self.can_finish(),
        }
    }

    /// When the first that is true decides.
    fn or(self, other: Self) -> Self {
        Self {
            can_be_true: self.can_be_true || other.can_be_true,
            can_be_false: self.can_be_false && other.can_be_false,
        }
    }
}

struct Explorer<'c> {
    case: &'c Case,
    endings: BTreeSet<Verdict>,
    unreachable: Vec<NodeId>,
    /// The nodes whose results wait for a join or for the end of their block.
    started: HashMap<NodeId, Ends>,
}

impl<'c> Explorer<'c> {
    fn new(case: &'c Case) -> Self {
        Self { case, endings: BTreeSet::new(), unreachable: Vec::new(), started: HashMap::new() }
    }

    fn visit(&mut self, id: NodeId) -> Ends {
        let node = &self.case.nodes[id];
        match &node.action {
            NodeAction::Block(children) => self.block(children),
            NodeAction::Keep(_) => Ends::TRUE,
            NodeAction::Step(_) => {
                self.endings.insert(Verdict::NonConclusive);
                Ends::TRUE.either(Ends::FALSE)
            }
            NodeAction::End(_) => {
                self.endings.insert(node.origin.element.verdict());
                Ends::default()
            }
            NodeAction::Join { any, members, then, otherwise } => {
                let members = members.iter().filter_map(|member| self.started.remove(member));
                let joined = members.reduce(if *any { Ends::or } else { Ends::and }).unwrap_or_default();
                let if_false = match otherwise {
                    Some(otherwise) => self.visit_if(joined.can_be_false, *otherwise),
                    None => Ends { can_be_true: false, ..joined },
                };
                self.visit_if(joined.can_be_true, *then).either(if_false)
            }
            NodeAction::If { branches, otherwise } => {
                let (mut ends, mut gets_here) = (Ends::default(), true);
                for (condition, then) in branches {
                    let condition = self.visit_if(gets_here, *condition);
                    ends = ends.either(self.visit_if(condition.can_be_true, *then));
                    gets_here = condition.can_be_false;
                }
                ends.either(otherwise.map_or(Ends { can_be_true: gets_here, can_be_false: false }, |last| {
                    self.visit_if(gets_here, last)
                }))
            }
        }
    }

    fn visit_if(&mut self, is_reached: bool, id: NodeId) -> Ends {
        if is_reached {
            return self.visit(id);
        }
        if !matches!(&self.case.nodes[id].action, NodeAction::Block(children) if children.is_empty()) {
            self.unreachable.push(id);
        }
        Ends::default()
    }

    fn block(&mut self, children: &[NodeId]) -> Ends {
        // The open children that are sure to end the case: a block that waits for one never finishes.
        let (mut endless, mut ends) = (BTreeSet::new(), Ends::default());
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
            ends.can_be_false |= own.can_be_false && endless.is_empty();
            if !own.can_be_true {
                self.unreachable.extend(children.get(index + 1));
                return ends;
            }
        }
        ends.either(
            children.iter().filter_map(|child| self.started.remove(child)).fold(Ends::TRUE, Ends::and),
        )
    }
}

impl Element {
    /// The verdict of one of the four endings.
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Pass | Self::Success => Verdict::Pass,
            Self::Fail => Verdict::Fail,
            _ => Verdict::NonConclusive,
        }
    }
}

#[derive(Default)]
struct Span {
    benches: BTreeSet<String>,
    longest: Duration,
    /// If its threads all had to take turns.
    in_turns: Duration,
}

impl Span {
    fn then(mut self, next: Self) -> Self {
        self.benches.extend(next.benches);
        Self { longest: self.longest + next.longest, in_turns: self.in_turns + next.in_turns, ..self }
    }

    fn or(mut self, other: Self) -> Self {
        self.benches.extend(other.benches);
        Self { longest: self.longest.max(other.longest), in_turns: self.in_turns.max(other.in_turns), ..self }
    }
}

/// An upper bound: an orjoin counts as waiting for all, and threads that share a bench as taking turns throughout.
fn span(case: &Case, id: NodeId, payment_limit: Duration) -> Span {
    let (node, inner) = (&case.nodes[id], |id: &NodeId| span(case, *id, payment_limit));
    match &node.action {
        NodeAction::Keep(_) | NodeAction::End(_) => Span::default(),
        NodeAction::Step(step) => {
            let name = |piece: &Piece| {
                if let Piece::Text(text) = piece { text.clone() } else { "${poi}".to_owned() }
            };
            let benches: BTreeSet<_> =
                node.payment().map(|pay| pay.bench.0.iter().map(name).collect()).into_iter().collect();
            let longest =
                step.delay.0 + step.duration.map_or(payment_limit, |limit| limit.0) * benches.len() as u32;
            Span { benches, longest, in_turns: longest }
        }
        NodeAction::Join { then, otherwise, .. } => otherwise.iter().map(inner).fold(inner(then), Span::or),
        NodeAction::If { branches, otherwise } => {
            let last = otherwise.as_ref().map(inner).unwrap_or_default();
            branches.iter().rfold(last, |rest, (condition, then)| inner(condition).then(inner(then).or(rest)))
        }
        NodeAction::Block(children) => {
            let (mut all, mut now, mut due) = (Span::default(), Duration::ZERO, HashMap::new());
            let (mut busy, mut shares_a_bench) = (BTreeSet::new(), false);
            for child in children {
                let (own, node) = (inner(child), &case.nodes[*child]);
                if let NodeAction::Join { members, .. } = &node.action {
                    now = members.iter().filter_map(|member| due.remove(member)).fold(now, Duration::max);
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
            Span {
                longest: if shares_a_bench {
                    all.in_turns
                } else {
                    due.into_values().fold(now, Duration::max)
                },
                ..all
            }
        }
    }
}
