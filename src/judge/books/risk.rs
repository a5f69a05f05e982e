//! Terminal risk management: Book 3, section 10.6.

use super::{
    clause::Clause,
    commands::SentCommand,
    terminal::Connectivity,
    transaction::{ContactTransaction, Stop},
};
use crate::{
    emv::{Tag, TsiBit, TvrBit},
    model::EmvCheck,
};

const FLOOR_LIMIT: Tag = Tag::new(0x9F1B);
const LOWER_LIMIT: Tag = Tag::new(0x9F14);
const UPPER_LIMIT: Tag = Tag::new(0x9F23);

const VELOCITY_BITS: [TvrBit; 4] = [
    TvrBit::LowerLimit,
    TvrBit::UpperLimit,
    TvrBit::NewCard,
    TvrBit::DataMissing,
];
const NEEDS_TYPE: &str = "it needs the terminal's type (9F35) in the configuration";

impl ContactTransaction<'_, '_> {
    pub fn manage_risk(&mut self, sent: &[SentCommand<'_>]) -> Result<(), Stop> {
        // These depend on an attendant, and on a file that swittest cannot see.
        for bit in [TvrBit::ForcedOnline, TvrBit::ExceptionFile] {
            self.tvr.allow(bit);
        }
        let is_mandatory = self.must_manage_risk();
        match is_mandatory {
            Some(true) => self.tsi.set(
                TsiBit::TerminalRiskManagement,
                "a terminal of this type manages risk, whatever the AIP says",
            ),
            Some(false) => self.tsi.allow(TsiBit::TerminalRiskManagement),
            None => self
                .tsi
                .leave_out(TsiBit::TerminalRiskManagement, NEEDS_TYPE),
        }
        self.check_floor_limit(is_mandatory);
        self.check_velocity(sent, is_mandatory == Some(true))
    }

    /// An online-only terminal need not, and neither need one that the cardholder controls.
    fn must_manage_risk(&self) -> Option<bool> {
        let [kind] = self.terminal.value(Tag::TERMINAL_TYPE)?;
        Some(kind < 0x30 && self.terminal.connectivity()? != Connectivity::OnlineOnly)
    }

    /// Below the limit, a log of split sales may still take the sum above it.
    fn check_floor_limit(&mut self, is_mandatory: Option<bool>) {
        let bit = TvrBit::FloorLimit;
        let limit = self.terminal.value(FLOOR_LIMIT).map(u32::from_be_bytes);
        let known = limit.zip(self.terminal.amount(Tag::AMOUNT));
        if is_mandatory == Some(true) && known.is_some_and(|(limit, amount)| amount >= limit.into())
        {
            let facts = "only an amount below the floor limit is selected at random";
            self.tvr.clear(TvrBit::RandomlySelected, facts);
        } else {
            self.tvr.allow(TvrBit::RandomlySelected);
        }
        let Some((limit, amount)) = known else {
            return self.tvr.leave_out(
                bit,
                "it needs the floor limit (9F1B) in the configuration, and an amount",
            );
        };
        match is_mandatory {
            _ if amount < limit.into() => self.tvr.allow(bit),
            Some(true) => self.tvr.set(
                bit,
                format!("the amount is {amount} (9F02) and the floor limit is {limit} (9F1B)"),
            ),
            Some(false) => self.tvr.allow(bit),
            None => self.tvr.leave_out(bit, NEEDS_TYPE),
        }
    }

    fn check_velocity(&mut self, sent: &[SentCommand<'_>], is_mandatory: bool) -> Result<(), Stop> {
        let limits = self
            .card
            .fixed(LOWER_LIMIT)?
            .zip(self.card.fixed(UPPER_LIMIT)?);
        let Some(([lower], [upper])) = limits else {
            for bit in [TvrBit::LowerLimit, TvrBit::UpperLimit, TvrBit::NewCard] {
                self.tvr.clear(
                    bit,
                    "the card does not have both offline limits (9F14 and 9F23)",
                );
            }
            return Ok(());
        };
        let asked_for = |tag| sent.iter().find(|command| command.is_get_data(tag));
        let commands = [asked_for(Tag::ATC), asked_for(Tag::LAST_ONLINE_ATC)];
        let counter = counter_in(commands[0])?;
        let last_online = counter_in(commands[1])?;
        if last_online == Some(0) {
            self.tvr.allow(TvrBit::NewCard);
        }
        // After one refusal, the terminal need not ask for the other counter.
        if let Some(refused) = commands
            .into_iter()
            .flatten()
            .find(|command| !command.has_succeeded())
        {
            let facts = format!(
                "the card has offline limits, and refused {}",
                refused.title()
            );
            for bit in [TvrBit::LowerLimit, TvrBit::UpperLimit, TvrBit::DataMissing] {
                self.tvr.set(bit, &facts);
            }
        } else if let Some((counter, last_online)) = counter.zip(last_online) {
            self.compare_counters(counter, last_online, [lower, upper]);
        } else {
            if is_mandatory && !self.is_cut_short {
                let requirement = Clause::Velocity.because("the card has both offline limits");
                let found = self.commands.latest().followed_by("not both");
                self.findings.fail(
                    EmvCheck::Commands,
                    &requirement,
                    "GET DATA for 9F36 and for 9F13",
                    found,
                );
            }
            for bit in VELOCITY_BITS {
                self.tvr.allow(bit);
            }
        }
        Ok(())
    }

    fn compare_counters(&mut self, counter: u16, last_online: u16, [lower, upper]: [u8; 2]) {
        let facts = format!(
            "the ATC is {counter}, the last online ATC is {last_online}, \
             and the limits are {lower} and {upper}"
        );
        if counter <= last_online {
            self.tvr.set(TvrBit::LowerLimit, &facts);
            return self.tvr.set(TvrBit::UpperLimit, facts);
        }
        let offline = counter - last_online;
        let is_above_lower = offline > lower.into();
        self.tvr.set_if(TvrBit::LowerLimit, is_above_lower, &facts);
        self.tvr.set_if(
            TvrBit::UpperLimit,
            is_above_lower && offline > upper.into(),
            &facts,
        );
        self.tvr.set_if(TvrBit::NewCard, last_online == 0, facts);
    }
}

/// Returns the counter that the card gave in answer to GET DATA.
fn counter_in(command: Option<&SentCommand<'_>>) -> Result<Option<u16>, Stop> {
    let Some(command) = command.filter(|command| command.has_succeeded()) else {
        return Ok(None);
    };
    match command.response.strip_prefix(&command.parameters()) {
        Some(&[2, high, low]) => Ok(Some(u16::from_be_bytes([high, low]))),
        _ => Err(Stop::Open(format!(
            "the answer to {} is no counter",
            command.title()
        ))),
    }
}
