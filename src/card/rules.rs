//! The user's rules, which replace or delay the card's own answers.

use super::Reply;
use crate::{
    emv::apdu::StatusWord,
    model::{Card, CardRule, CommandFit},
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
    pub fn of(card: &Card) -> Self {
        let counted = card.all_rules().map(|(application, rule)| CountedRule {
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
        let mut first = None;
        for (
            CountedRule {
                rule,
                application,
                seen,
            },
            number,
        ) in self.0.iter_mut().zip(0..)
        {
            let is_in_force = application.is_none() || *application == selected;
            if is_in_force && rule.when.fit(command) == CommandFit::Yes {
                *seen = seen.saturating_add(1);
                if rule.instance.is_none_or(|instance| instance == *seen) {
                    first.get_or_insert((number, &*rule));
                }
            }
        }
        let Some((number, rule)) = first else {
            return own_logic();
        };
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
            rule: Some(number),
            ..reply
        }
    }
}
