//! The user's rules, which replace or delay the card's own answers.

use super::Reply;
use crate::{
    emv::apdu::{Apdu, Instruction, StatusWord},
    model::{Card, CardRule, Pattern, RuleCondition},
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
        let entries =
            card.applications.iter().flatten().enumerate().map(|(index, entry)| (Some(index), entry));
        let counted = entries.chain([(None, card)]).flat_map(|(application, card)| {
            card.rules.iter().map(move |rule| CountedRule { rule: rule.clone(), application, seen: 0 })
        });
        Self(counted.collect())
    }

    /// `own_logic` is called unless a rule makes the command fail, so that the transaction can go on after a response
    /// that a rule has replaced.
    pub fn apply(
        &mut self,
        command: &[u8],
        selected: Option<usize>,
        own_logic: impl FnOnce() -> Reply,
    ) -> Reply {
        let mut first = None;
        for CountedRule { rule, application, seen } in &mut self.0 {
            if (application.is_none() || *application == selected) && fits(&rule.when, command) {
                *seen = seen.saturating_add(1);
                first = first
                    .or(Some(&*rule).filter(|rule| rule.instance.is_none_or(|instance| instance == *seen)));
            }
        }
        let Some(rule) = first else { return own_logic() };
        let reply = match rule.response.as_ref().or(rule.status.as_ref()) {
            _ if rule.mute == Some(true) => Reply::default(),
            None => own_logic(),
            Some(response) => {
                if response.ends_with(&StatusWord::SUCCESS.0) {
                    own_logic();
                }
                Reply { response: Some(response.to_vec()), ..Reply::default() }
            }
        };
        Reply { delay: rule.delay.unwrap_or_default().0, ..reply }
    }
}

fn fits(RuleCondition { command, cla, ins, p1, p2, data }: &RuleCondition, bytes: &[u8]) -> bool {
    let holds = |pattern: &Option<Pattern>, actual: Option<&[u8]>| {
        pattern.as_ref().is_none_or(|pattern| actual.is_some_and(|actual| pattern.matches(actual)))
    };
    command.is_none_or(|wanted| wanted == Instruction::of(bytes))
        && [cla, ins, p1, p2].into_iter().enumerate().all(|(at, byte)| holds(byte, bytes.get(at..=at)))
        && holds(data, Apdu::parse(bytes).map(|apdu| apdu.data))
}
