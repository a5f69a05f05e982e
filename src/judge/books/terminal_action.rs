//! Terminal action analysis, which decides what to ask the card for: Book 3, section 10.7.

use std::collections::BTreeSet;

use super::{
    clause::{Clause, Requirement},
    commands::SentCommand,
    terminal::{Connectivity, as_number},
    transaction::{ContactTransaction, Stop},
};
use crate::{
    emv::{
        Tag, TvrBit,
        apdu::CryptogramType::{self, Aac, Arqc, Tc},
    },
    model::EmvCheck,
    text::join,
};

/// An issuer action code with the terminal's of the same purpose.
struct ActionCodes {
    purpose: &'static str,
    issuer: Tag,
    /// Book 3 gives the terminal's codes no tags, so these are those of contactless kernel 2.
    terminal: Tag,
    /// What counts if the card has no code.
    default: [u8; 5],
}

const DENIAL: ActionCodes = ActionCodes {
    purpose: "denial",
    issuer: Tag::new(0x9F0E),
    terminal: Tag::new(0xDF8121),
    default: [0; 5],
};

const ONLINE: ActionCodes = ActionCodes {
    purpose: "online",
    issuer: Tag::new(0x9F0F),
    terminal: Tag::new(0xDF8122),
    default: [0xFF; 5],
};

const DEFAULT: ActionCodes = ActionCodes {
    purpose: "default",
    issuer: Tag::new(0x9F0D),
    terminal: Tag::new(0xDF8120),
    default: [0xFF; 5],
};

/// Whether a pair of action codes has a bit of the TVR.
struct CodeMatch {
    /// One value, or both if it is not known.
    possible: &'static [bool],
    lacks_setting: bool,
    in_words: String,
}

impl ContactTransaction<'_, '_> {
    /// A terminal may analyse its TVR after any step, and leave out the rest if it must decline.
    pub fn may_have_declined_early(&self) -> Result<bool, Stop> {
        if self.next_cryptogram().and_then(SentCommand::asks_for) != Some(Aac) {
            return Ok(false);
        }
        let shown = self.terminal.shown_tvr();
        let denial = self.matches(&DENIAL, shown.unwrap_or(0), shown.unwrap_or(u64::MAX))?;
        Ok(denial.possible.contains(&true))
    }

    pub fn check_first_decision(&mut self, command: &SentCommand<'_>) -> Result<(), Stop> {
        let (mut surely, possibly) = self.tvr.bounds();
        // The terminal may set these only when it builds the command, after it has decided.
        surely &= !TvrBit::DefaultTdol.mask();
        if self.cda.is_selected() {
            surely &= !TvrBit::NotAuthenticated.mask();
        }
        let denial = self.matches(&DENIAL, surely, possibly)?;
        let online = self.matches(&ONLINE, surely, possibly)?;
        let default = self.matches(&DEFAULT, surely, possibly)?;

        let mut allowed = BTreeSet::new();
        let mut used = vec![&denial];
        let mut facts = Vec::new();
        if denial.possible.contains(&true) {
            allowed.insert(Aac);
        }
        if denial.possible.contains(&false) {
            for connectivity in self.connectivities() {
                match connectivity {
                    Connectivity::OnlineOnly => {
                        allowed.insert(Arqc);
                        facts.push("the terminal is online only".to_owned());
                    }
                    Connectivity::Both => {
                        allowed.extend(online.choose(Arqc, Tc));
                        used.push(&online);
                    }
                    // Such a terminal may use the online codes, or leave them out.
                    Connectivity::OfflineOnly => {
                        allowed.extend(online.possible.contains(&true).then_some(Arqc));
                        allowed.extend(default.choose(Aac, Tc));
                        used.push(&default);
                        facts.push("the terminal is offline only".to_owned());
                    }
                }
            }
        }
        if self.terminal.connectivity().is_none() && allowed.len() > 1 {
            self.findings.leave_out(EmvCheck::Decision, NEEDS_SETTINGS);
            facts.clear();
        }
        self.leave_out_unless_set(&used);
        facts.splice(..0, used.iter().map(|codes| codes.in_words.clone()));
        self.check_request(
            command,
            &allowed,
            &Clause::TerminalAction.because(join(facts, ", and ")),
        );
        Ok(())
    }

    /// An online-only terminal may decline without looking at the default codes.
    pub fn check_default_decision(&mut self, command: &SentCommand<'_>) -> Result<(), Stop> {
        let (surely, possibly) = self.tvr.bounds();
        let default = self.matches(&DEFAULT, surely & !TvrBit::DefaultTdol.mask(), possibly)?;
        let mut allowed = BTreeSet::from_iter(default.choose(Aac, Tc));
        if self.connectivities().contains(&Connectivity::OnlineOnly) || self.cda.may_fail() {
            allowed.insert(Aac);
        }
        self.leave_out_unless_set(&[&default]);
        let facts = format!("the issuer was not reached, and {}", default.in_words);
        self.check_request(command, &allowed, &Clause::UnableToGoOnline.because(facts));
        Ok(())
    }

    pub fn check_request(
        &mut self,
        command: &SentCommand<'_>,
        allowed: &BTreeSet<CryptogramType>,
        requirement: &Requirement,
    ) {
        let Some(asked) = command
            .asks_for()
            .filter(|_| allowed.len() < CryptogramType::ALL.len())
        else {
            return;
        };
        let found = command.showing(asked.name());
        self.findings.judge(
            EmvCheck::Decision,
            requirement,
            join(allowed, " or "),
            found,
            allowed.contains(&asked),
        );
    }

    fn leave_out_unless_set(&mut self, used: &[&CodeMatch]) {
        if used.iter().any(|codes| codes.lacks_setting) {
            self.findings.leave_out(EmvCheck::Decision, NEEDS_SETTINGS);
        }
    }

    fn connectivities(&self) -> Vec<Connectivity> {
        match self.terminal.connectivity() {
            Some(known) => vec![known],
            None => vec![
                Connectivity::OnlineOnly,
                Connectivity::Both,
                Connectivity::OfflineOnly,
            ],
        }
    }

    /// Takes the bits of the TVR that are surely set, and those that may be.
    fn matches(&self, codes: &ActionCodes, surely: u64, possibly: u64) -> Result<CodeMatch, Stop> {
        let of_issuer = as_number(self.card.fixed(codes.issuer)?.unwrap_or(codes.default));
        let of_terminal = match self.terminal.given(codes.terminal) {
            Some([]) => Some(0),
            given => given.and_then(|code| code.try_into().ok()).map(as_number),
        };
        let known = of_issuer | of_terminal.unwrap_or(0);
        let may_have = of_issuer | of_terminal.unwrap_or(u64::MAX);
        let (possible, verb): (&[bool], _) = if surely & known != 0 {
            (&[true], "have")
        } else if possibly & may_have == 0 {
            (&[false], "do not have")
        } else {
            (&[true, false], "may have")
        };
        Ok(CodeMatch {
            possible,
            lacks_setting: possible.len() > 1 && of_terminal.is_none(),
            in_words: format!(
                "the {} codes {known:010X} {verb} a bit of the TVR {surely:010X}",
                codes.purpose
            ),
        })
    }
}

const NEEDS_SETTINGS: &str =
    "it needs the terminal's type (9F35) and action codes (DF8120 to DF8122) in the configuration";

impl CodeMatch {
    fn choose(
        &self,
        if_matched: CryptogramType,
        otherwise: CryptogramType,
    ) -> impl Iterator<Item = CryptogramType> {
        self.possible
            .iter()
            .map(move |is_matched| if *is_matched { if_matched } else { otherwise })
    }
}
