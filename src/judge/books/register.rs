//! What each bit of the TVR and of the TSI must be, as a transaction goes on.

use super::{
    clause::Clause,
    findings::{Findings, Found},
    payment::not_checked,
};
use crate::{
    emv::{Tag, TsiBit, TvrBit},
    model::EmvCheck,
};

/// The TVR or the TSI.
pub struct Register<B> {
    tag: Tag,
    group: EmvCheck,
    bytes: usize,
    bits: Vec<TrackedBit<B>>,
    was_shown: bool,
}

struct TrackedBit<B> {
    name: B,
    check: EmvCheck,
    clause: Clause,
    mask: u64,
    due: DueBit,
    /// What the terminal last showed, unless it may have changed since.
    shown: Option<bool>,
}

enum DueBit {
    /// With the facts that make it so.
    Is(bool, String),
    /// The books allow both.
    Either,
    /// With what it would take to know.
    Unknown(&'static str),
    /// The terminal has had it wrong, and is not blamed for it again.
    Wrong,
}

impl Register<TvrBit> {
    pub fn tvr() -> Self {
        let bit = |&bit: &TvrBit| {
            TrackedBit::new(
                bit,
                EmvCheck::Tvr(Some(bit)),
                clause_of_tvr(bit),
                bit.mask(),
            )
        };
        Self::new(
            Tag::TVR,
            EmvCheck::Tvr(None),
            5,
            TvrBit::ALL.iter().map(bit),
        )
    }
}

impl Register<TsiBit> {
    pub fn tsi() -> Self {
        let bit = |&bit: &TsiBit| {
            TrackedBit::new(
                bit,
                EmvCheck::Tsi(Some(bit)),
                clause_of_tsi(bit),
                bit.mask(),
            )
        };
        Self::new(
            Tag::TSI,
            EmvCheck::Tsi(None),
            2,
            TsiBit::ALL.iter().map(bit),
        )
    }
}

impl<B: Copy + PartialEq> Register<B> {
    fn new(
        tag: Tag,
        group: EmvCheck,
        bytes: usize,
        bits: impl Iterator<Item = TrackedBit<B>>,
    ) -> Self {
        Self {
            tag,
            group,
            bytes,
            bits: bits.collect(),
            was_shown: false,
        }
    }

    pub fn set(&mut self, name: B, because: impl Into<String>) {
        self.bit(name).require(true, because.into());
    }

    pub fn clear(&mut self, name: B, because: impl Into<String>) {
        self.bit(name).require(false, because.into());
    }

    /// If the condition is false, the bit stays as it is. The facts then explain why it is clear.
    pub fn set_if(&mut self, name: B, condition: bool, because: impl Into<String>) {
        let bit = self.bit(name);
        if condition {
            bit.require(true, because.into());
        } else if let DueBit::Is(false, facts) = &mut bit.due {
            *facts = because.into();
        }
    }

    /// Lets the terminal set the bit from now on.
    pub fn allow(&mut self, name: B) {
        self.bit(name).open(DueBit::Either);
    }

    /// Lets the bit be set or clear, whatever was required of it.
    pub fn release(&mut self, name: B) {
        let bit = self.bit(name);
        bit.due = DueBit::Either;
        bit.shown = None;
    }

    /// Lets each bit that must be set be clear.
    pub fn release_set_bits(&mut self) {
        for bit in &mut self.bits {
            if matches!(bit.due, DueBit::Is(true, _)) {
                bit.due = DueBit::Either;
            }
        }
    }

    pub fn leave_out(&mut self, name: B, why: &'static str) {
        self.bit(name).open(DueBit::Unknown(why));
    }

    /// Returns `None` if the bit may be set or clear.
    pub fn value(&self, name: B) -> Option<bool> {
        self.bits.iter().find(|bit| bit.name == name)?.value()
    }

    /// Returns the bits that are surely set, and those that may be.
    pub fn bounds(&self) -> (u64, u64) {
        let mut surely = 0;
        let mut possibly = 0;
        for bit in &self.bits {
            if bit.value() == Some(true) {
                surely |= bit.mask;
            }
            if bit.value() != Some(false) {
                possibly |= bit.mask;
            }
        }
        (surely, possibly)
    }

    /// Checks each bit of a value that the terminal has shown. The value may be cut short. `place`
    /// is where it shows.
    pub fn check(&mut self, value: &[u8], place: &Found, findings: &mut Findings) {
        let mut number = 0;
        let mut visible = 0;
        for index in 0..self.bytes {
            let byte = value.get(index);
            number = number << 8 | u64::from(*byte.unwrap_or(&0));
            visible = visible << 8 | byte.map_or(0, |_| 0xFF);
        }
        self.was_shown = true;
        for bit in self.bits.iter_mut().filter(|bit| bit.mask & visible != 0) {
            bit.check(number & bit.mask != 0, place, findings);
        }
    }

    /// Lists the bits that the terminal has not shown since they were last due to change.
    pub fn leave_out_unshown(&self, findings: &mut Findings) {
        let why = format!("it needs tag {} in the terminal's last report", self.tag);
        if !self.was_shown {
            return findings.leave_out(self.group, why);
        }
        for bit in &self.bits {
            if matches!(bit.due, DueBit::Is(..)) && bit.shown.is_none() {
                findings.leave_out(bit.check, &why);
            }
        }
    }

    /// Such a bit notes what the test's card has provoked, so a PASS without it would say little.
    pub fn demand_set_bits_shown(&self, findings: &mut Findings) {
        for bit in &self.bits {
            if let DueBit::Is(true, because) = &bit.due
                && bit.shown.is_none()
            {
                let why = format!(
                    "the terminal has no adapter, and nothing shows {}, which must be set because \
                     {because}",
                    bit.check
                );
                findings.leave_unchecked(bit.check, not_checked(why));
            }
        }
    }

    fn bit(&mut self, name: B) -> &mut TrackedBit<B> {
        let found = self.bits.iter_mut().find(|bit| bit.name == name);
        found.expect("a register has every bit")
    }
}

impl<B> TrackedBit<B> {
    fn new(name: B, check: EmvCheck, clause: Clause, mask: u64) -> Self {
        Self {
            name,
            check,
            clause,
            mask,
            due: DueBit::Is(false, "nothing so far sets it".to_owned()),
            shown: None,
        }
    }

    fn value(&self) -> Option<bool> {
        match self.due {
            DueBit::Is(is_set, _) => Some(is_set),
            _ => self.shown,
        }
    }

    fn require(&mut self, is_set: bool, because: String) {
        if !matches!(self.due, DueBit::Wrong) {
            self.due = DueBit::Is(is_set, because);
        }
        self.shown = self.shown.filter(|shown| *shown == is_set);
    }

    /// A bit that must be set stays so.
    fn open(&mut self, due: DueBit) {
        if matches!(self.due, DueBit::Is(false, _) | DueBit::Either) {
            self.due = due;
        }
        self.shown = self.shown.filter(|shown| *shown);
    }

    fn check(&mut self, is_set: bool, place: &Found, findings: &mut Findings) {
        let word = |is_set| if is_set { "set" } else { "clear" };
        self.shown = Some(is_set);
        match &self.due {
            DueBit::Is(must_be_set, because) => {
                let found = Found {
                    actual: word(is_set).to_owned(),
                    ..place.clone()
                };
                let holds = is_set == *must_be_set;
                let requirement = self.clause.because(because);
                findings.judge(self.check, &requirement, word(*must_be_set), found, holds);
                if !holds {
                    self.due = DueBit::Wrong;
                }
            }
            DueBit::Either => {
                let because = format!("it was so {}, and nothing changes it", place.exchange);
                self.due = DueBit::Is(is_set, because);
            }
            DueBit::Unknown(why) => findings.leave_out(self.check, *why),
            DueBit::Wrong => {}
        }
    }
}

fn clause_of_tvr(bit: TvrBit) -> Clause {
    use TvrBit::*;
    match bit {
        NotAuthenticated | SdaFailed | DdaFailed | CdaFailed | SdaSelected | XdaSelected
        | XdaFailed | EccKeyMissing | EccRecoveryFailed => Clause::Authentication,
        DataMissing => Clause::BadData,
        ExceptionFile => Clause::ExceptionFile,
        DifferentVersions => Clause::Versions,
        ServiceNotAllowed => Clause::UsageControl,
        Expired | NotYetEffective => Clause::Dates,
        CvmFailed | UnrecognisedCvm | NoPinPad | BiometricSuccessful | BiometricFormat
        | NoBiometricDevice | BiometricNotEntered | BiometricTryLimit | BiometricType => {
            Clause::Cardholder
        }
        PinTryLimit | PinNotEntered => Clause::OfflinePin,
        OnlinePin => Clause::OnlinePin,
        FloorLimit => Clause::FloorLimit,
        RandomlySelected => Clause::RandomSelection,
        NewCard | LowerLimit | UpperLimit => Clause::Velocity,
        ForcedOnline => Clause::ForcedOnline,
        DefaultTdol => Clause::TransactionHash,
        IssuerAuthenticationFailed => Clause::Online,
        ScriptFailedBefore | ScriptFailedAfter => Clause::Scripts,
        Reserved => Clause::ReservedBits,
    }
}

fn clause_of_tsi(bit: TsiBit) -> Clause {
    match bit {
        TsiBit::DataAuthentication => Clause::Authentication,
        TsiBit::CardholderVerification => Clause::Cardholder,
        TsiBit::CardRiskManagement => Clause::CardAction,
        TsiBit::IssuerAuthentication => Clause::Online,
        TsiBit::TerminalRiskManagement => Clause::Risk,
        TsiBit::ScriptProcessing => Clause::Scripts,
        TsiBit::Reserved => Clause::ReservedBits,
    }
}
