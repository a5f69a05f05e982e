//! The user's rules, which replace or delay the card's own answers.

use super::{Reply, ResolvedCard};
use crate::{
    emv::apdu::StatusWord,
    model::{CardRule, CommandFit},
};

pub struct Rules(Vec<CountedRule>);

struct CountedRule {
    rule: CardRule,
    /// The application that must be selected, for a rule in an entry of `applications`.
    application: Option<usize>,
    /// How many commands have fitted so far.
    seen: u32,
}

impl Rules {
    pub fn of(card: &ResolvedCard) -> Self {
        let rules = card.written_out().all_rules();
        let counted = rules.map(|(application, rule)| CountedRule {
            rule: rule.clone(),
            application,
            seen: 0,
        });
        Self(counted.collect())
    }

    /// `own_logic` is called unless a rule makes the command fail, so that the transaction can go
    /// on after a response that a rule has replaced.
    pub fn apply(
        &mut self,
        command: &[u8],
        selected: Option<usize>,
        own_logic: impl FnOnce() -> Reply,
    ) -> Reply {
        let Some(index) = self.count(command, selected) else {
            return own_logic();
        };
        let rule = &self.0[index].rule;
        let reply = match rule.response.as_ref().or(rule.status.as_ref()) {
            _ if rule.mute == Some(true) => Reply::default(),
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
            rule: Some(index as u32),
            ..reply
        }
    }

    /// Counts the command for every rule that it fits, and returns the first rule that applies.
    fn count(&mut self, command: &[u8], selected: Option<usize>) -> Option<usize> {
        let mut first = None;
        for (index, counted) in self.0.iter_mut().enumerate() {
            let is_in_force = counted.application.is_none() || counted.application == selected;
            if !is_in_force || counted.rule.when.fit(command) != CommandFit::Yes {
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
