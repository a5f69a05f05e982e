//! Tells whether a command to the card is the one that a card's rule or a test's expectation means.

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;
use utoipa::ToSchema;

use crate::{
    emv::apdu::{Apdu, Instruction},
    model::Pattern,
};

/// A command fits if every key that is given does.
#[skip_serializing_none]
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = RuleCondition)]
pub struct CommandPattern {
    pub command: Option<Instruction>,
    pub cla: Option<Pattern>,
    pub ins: Option<Pattern>,
    pub p1: Option<Pattern>,
    pub p2: Option<Pattern>,
    pub data: Option<Pattern>,
}

/// In rising order of certainty that the command is the one that is meant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum CommandFit {
    No,
    /// The command is malformed where it matters.
    Unknown,
    Yes,
}

impl CommandPattern {
    pub fn fit(&self, command: &[u8]) -> CommandFit {
        let instruction = Instruction::of(command);
        let apdu = Apdu::parse(command);
        let mut fit = match self.command {
            Some(wanted) if wanted != instruction => CommandFit::No,
            _ => fit_of(&self.data, apdu.map(|apdu| apdu.data)),
        };
        for (index, byte) in self.header().into_iter().enumerate() {
            fit = fit.min(fit_of(byte, command.get(index..=index)));
        }
        // These bytes may be any command, with the bytes of a link protocol around it.
        if apdu.is_none() && instruction == Instruction::Unknown {
            return fit.max(CommandFit::Unknown);
        }
        fit
    }

    /// Whether no transaction can begin without a command that fits.
    pub fn fits_every_select(&self) -> bool {
        let select_by_name = |p2| self.fit(&[0x00, 0xA4, 0x04, p2]) == CommandFit::Yes;
        self.data.is_none() && select_by_name(0x00) && select_by_name(0x02)
    }

    fn header(&self) -> [&Option<Pattern>; 4] {
        [&self.cla, &self.ins, &self.p1, &self.p2]
    }
}

fn fit_of(pattern: &Option<Pattern>, bytes: Option<&[u8]>) -> CommandFit {
    match (pattern, bytes) {
        (None, _) => CommandFit::Yes,
        (Some(_), None) => CommandFit::Unknown,
        (Some(pattern), Some(bytes)) if pattern.matches(bytes) => CommandFit::Yes,
        (Some(_), Some(_)) => CommandFit::No,
    }
}
