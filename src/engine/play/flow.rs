//! Blocks, joins, branches and endings.

use std::collections::BTreeMap;

use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::{Ending, Outcome, Play, Start, Thread};
use crate::{
    emv::mask_script_text,
    model::{Does, Fate, Footstep, NodeId, ReasonCode, Verdict},
};

/// A block's asynchronous children, and the others that a join is to take, until they have been joined.
type Open = BTreeMap<NodeId, Child>;

struct Child {
    done: oneshot::Receiver<Outcome>,
    lost: CancellationToken,
}

impl Child {
    fn finished(outcome: Outcome) -> Self {
        let (tell, done) = oneshot::channel();
        tell.send(outcome).ok();
        Self { done, lost: CancellationToken::new() }
    }
}

impl Play<'_> {
    pub(super) fn node<'s>(&'s self, id: NodeId, thread: &'s mut Thread) -> BoxFuture<'s, Outcome> {
        async move { self.among(id, thread, &mut Open::new()).await }.boxed()
    }

    /// Runs a node whose open siblings these are, and leaves its footstep.
    async fn among(&self, id: NodeId, thread: &mut Thread, open: &mut Open) -> Outcome {
        if self.must_stop(thread) {
            return Outcome::Stopped;
        }
        let (node, now) = (&self.case.nodes[id], || self.began.elapsed().as_millis() as u64);
        let mut footstep = Footstep {
            origin: node.origin.clone(),
            depth: node.depth,
            asynchronous: node.is_asynchronous,
            result: Fate::Stopped,
            started_ms: now(),
            ended_ms: 0,
            payment_id: None,
            checks: Vec::new(),
        };
        let outcome = match &node.does {
            Does::Block(children) => Ok(self.block(children, thread).await),
            Does::Step(step) => Box::pin(self.step(id, step, thread, &mut footstep)).await,
            Does::Keep(keep) => self.keep(keep, thread).map(|()| Outcome::True),
            Does::If { branches, otherwise } => Ok(self.branch(branches, *otherwise, thread).await),
            Does::Join { any, members, then, otherwise } => {
                let members = members.iter().filter_map(|member| open.remove(member)).collect();
                Ok(match (if *any { first_true(members).await } else { all(members).await }, otherwise) {
                    (Outcome::True, _) => self.node(*then, thread).await,
                    (Outcome::False(..), Some(otherwise)) => self.node(*otherwise, thread).await,
                    (outcome, _) => outcome,
                })
            }
            Does::End(message) => {
                let message = self
                    .fill(message)
                    .filter(|message| !message.is_empty())
                    .map_or_else(|| "the script says so".to_owned(), |message| mask_script_text(&message));
                let ending = match node.origin.element.verdict() {
                    Verdict::Pass => Ending::Verdict(id, Verdict::Pass, None),
                    Verdict::Fail => self.ending(id, Verdict::Fail, ReasonCode::Script.because(message)),
                    other => self.ending(id, other, ReasonCode::Exception.because(message)),
                };
                Ok(self.end(thread, ending))
            }
        };
        footstep.result = match &outcome {
            Ok(Outcome::True) => Fate::True,
            Ok(Outcome::False(..)) => Fate::False,
            Ok(Outcome::Stopped) => Fate::Stopped,
            Err(_) => Fate::Error,
        };
        self.path.lock().insert(id, Footstep { ended_ms: now(), ..footstep });
        outcome.unwrap_or_else(|reason| self.fail_to_judge(thread, id, reason))
    }

    fn block<'s>(&'s self, children: &'s [NodeId], thread: &'s mut Thread) -> BoxFuture<'s, Outcome> {
        async move {
            let (mut open, mut outcome) = (Open::new(), Outcome::True);
            let joined = self.case.joined_among(children);
            for &child in children {
                if self.case.nodes[child].is_asynchronous {
                    open.insert(child, self.start(child, thread).await);
                } else {
                    outcome = self.among(child, thread, &mut open).await;
                    if joined.contains(&child) && !matches!(outcome, Outcome::Stopped) {
                        open.insert(child, Child::finished(std::mem::replace(&mut outcome, Outcome::True)));
                    }
                }
                if !matches!(outcome, Outcome::True) {
                    break;
                }
            }
            outcome.and(all(open.into_values().collect()).await)
        }
        .boxed()
    }

    /// Returns once the child has begun, so that children reach a bench in the order written.
    async fn start(&self, node: NodeId, parent: &Thread) -> Child {
        let ((started, has_started), (tell, done), lost) =
            (oneshot::channel(), oneshot::channel(), parent.lost.child_token());
        let thread = Thread { latest: parent.latest.clone(), lost: lost.clone() };
        if !self.must_stop(parent) {
            self.starts.send(Start { node, thread, started, done: tell }).ok();
            has_started.await.ok();
        }
        Child { done, lost }
    }

    async fn branch(
        &self,
        branches: &[(NodeId, NodeId)],
        otherwise: Option<NodeId>,
        thread: &mut Thread,
    ) -> Outcome {
        for (condition, then) in branches {
            match self.node(*condition, thread).await {
                Outcome::True => return self.node(*then, thread).await,
                Outcome::False(..) => {}
                Outcome::Stopped => return Outcome::Stopped,
            }
        }
        match otherwise {
            Some(otherwise) => self.node(otherwise, thread).await,
            None => Outcome::True,
        }
    }
}

impl Outcome {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (_, Self::Stopped) => Self::Stopped,
            (Self::True, other) => other,
            (first, _) => first,
        }
    }
}

async fn all(children: Vec<Child>) -> Outcome {
    let mut outcome = Outcome::True;
    for child in children {
        outcome = outcome.and(child.done.await.unwrap_or(Outcome::Stopped));
    }
    outcome
}

async fn first_true(children: Vec<Child>) -> Outcome {
    let (mut running, losses): (FuturesUnordered<_>, Vec<_>) =
        children.into_iter().map(|child| (child.done, child.lost)).unzip();
    let mut outcome = Outcome::True;
    while let Some(done) = running.next().await {
        match done.unwrap_or(Outcome::Stopped) {
            Outcome::True => {
                losses.iter().for_each(CancellationToken::cancel);
                return Outcome::True;
            }
            other => outcome = outcome.and(other),
        }
    }
    outcome
}
