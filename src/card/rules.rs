//! The user's rules, which replace or delay the card's own answers.

use super::{Reply, ResolvedCard};
use crate::{
    emv::apdu::StatusWord,
    model::{CardRule, CommandFit, RuleScope, RuleTaps, SelectedKind},
};

pub struct Rules(Vec<CountedRule>);

struct CountedRule {
    rule: CardRule,
    scope: RuleScope,
    /// How many commands have fitted so far.
    seen: u32,
}

/// How far the payment has come when a command arrives.
#[derive(Clone, Copy)]
pub struct CardSituation {
    /// Counted from 1.
    pub tap: u32,
    /// The index of the selected application.
    pub selected: Option<usize>,
    pub selected_kind: Option<SelectedKind>,
}

impl CountedRule {
    fn is_in_force(&self, situation: CardSituation) -> bool {
        let CardSituation {
            tap,
            selected,
            selected_kind,
        } = situation;
        let is_in_scope = match self.scope.taps {
            RuleTaps::All => true,
            RuleTaps::First => tap == 1,
            RuleTaps::Later => tap > 1,
        };
        let application = self.scope.application;
        is_in_scope
            && (application.is_none() || application == selected)
            && (self.rule.selected.is_none() || self.rule.selected == selected_kind)
            && self.rule.tap.is_none_or(|wanted| wanted == tap)
    }
}

impl Rules {
    pub fn of(card: &ResolvedCard) -> Self {
        let rules = card.written_out().all_rules();
        let counted = rules.into_iter().map(|(scope, rule)| CountedRule {
            rule: rule.clone(),
            scope,
            seen: 0,
        });
        Self(counted.collect())
    }

    /// `own_logic` is called unless a rule makes the command fail, so that the transaction can go
    /// on after a response that a rule has replaced.
    pub fn apply(
        &mut self,
        command: &[u8],
        situation: CardSituation,
        own_logic: impl FnOnce() -> Reply,
    ) -> Reply {
        let Some(index) = self.count(command, situation) else {
            return own_logic();
        };
        let rule = &self.0[index].rule;
        let leaves = rule.leave == Some(true);
        let reply = match rule.response.as_ref().or(rule.status.as_ref()) {
            _ if rule.mute == Some(true) || leaves => Reply::default(),
            None => own_logic(),
            Some(response) => {
                if response.ends_with(&StatusWord::SUCCESS.0) {
                    own_logic();
                }
                Reply {
                    response: Some(response.to_vec()),
                    ..Reply::default()
                }
            }
        };
        Reply {
            delay: rule.delay.unwrap_or_default().0,
            leaves,
            rule: Some(index as u32),
            ..reply
        }
    }

    /// Counts the command for every rule that it fits, and returns the first rule that applies.
    fn count(&mut self, command: &[u8], situation: CardSituation) -> Option<usize> {
        let mut first = None;
        for (index, counted) in self.0.iter_mut().enumerate() {
            if !counted.is_in_force(situation) || counted.rule.when.fit(command) != CommandFit::Yes
            {
                continue;
            }
            counted.seen = counted.seen.saturating_add(1);
            if counted
                .rule
                .instance
                .is_none_or(|instance| instance == counted.seen)
            {
                first.get_or_insert(index);
            }
        }
        first
    }
}
