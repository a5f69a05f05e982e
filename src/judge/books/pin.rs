//! Verification by a PIN: Book 3, sections 10.5.1 and 10.5.2, and Book 2, section 7.

use std::collections::VecDeque;

use super::{
    cardholder::{CvmGap, CvmResult},
    clause::Clause,
    commands::SentCommand,
    cvm_list::CvRule,
    payment::not_checked,
    signatures::{InvalidKind, RecoveredKey},
    transaction::ContactTransaction,
};
use crate::{
    emv::{
        Tag, TvrBit,
        apdu::{Instruction, StatusWord},
    },
    model::{Cardholder, EmvCheck},
};

/// VERIFY's P2.
const PLAIN: u8 = 0x80;
const ENCIPHERED: u8 = 0x88;

/// The commands for an offline PIN that no rule has accounted for yet.
pub struct PinCommands<'a> {
    commands: VecDeque<&'a SentCommand<'a>>,
    /// Whether the card has said that no try is left.
    is_blocked: bool,
    /// How many PINs the cardholder has entered.
    entered: usize,
    /// Whether a rule has called for a PIN.
    pub was_due: bool,
}

impl<'a> PinCommands<'a> {
    pub fn among(sent: &'a [SentCommand<'a>]) -> Self {
        let is_for_pin = |command: &&SentCommand<'_>| {
            command.is(Instruction::Verify)
                || command.is(Instruction::GetChallenge)
                || command.is_get_data(Tag::PIN_TRY_COUNTER)
        };
        Self {
            commands: sent.iter().filter(is_for_pin).collect(),
            is_blocked: false,
            entered: 0,
            was_due: false,
        }
    }

    /// Returns the next VERIFY. Asking for the counter or for a challenge does no harm.
    pub fn next_for_pin(&self) -> Option<&'a SentCommand<'a>> {
        let mut commands = self.commands.iter().copied();
        commands.find(|command| command.is(Instruction::Verify))
    }

    /// A terminal need not ask for the PIN try counter.
    fn take_counters(&mut self) {
        while let Some(read) = self
            .commands
            .pop_front_if(|next| next.is(Instruction::GetData))
        {
            self.is_blocked |= read.has_succeeded() && read.response == [0x9F, 0x17, 1, 0];
        }
    }

    fn take_challenge(&mut self) -> Option<&'a SentCommand<'a>> {
        self.commands
            .pop_front_if(|next| next.is(Instruction::GetChallenge))
    }

    fn take_verify(&mut self, qualifier: u8) -> Option<&'a SentCommand<'a>> {
        self.commands
            .pop_front_if(|next| next.is(Instruction::Verify) && next.parameters()[1] == qualifier)
    }
}

impl ContactTransaction<'_, '_> {
    pub fn enter_online_pin(
        &mut self,
        rule: CvRule,
        commands: &mut PinCommands<'_>,
    ) -> Result<CvmResult, CvmGap> {
        commands.was_due = true;
        if self.has_no_further_pin(commands) {
            return self.go_without_pin(commands);
        }
        let shown = self.terminal.shown_tvr().unwrap_or(0);
        if shown & TvrBit::OnlinePin.mask() == 0 && self.excuses_pin() {
            return Ok(CvmResult::Failed);
        }
        self.tvr
            .set(TvrBit::OnlinePin, format!("{rule} asks for an online PIN"));
        Ok(CvmResult::Unknown)
    }

    pub fn cardholder(&self) -> Option<&Cardholder> {
        self.payment.circumstances.payment.cardholder.as_ref()
    }

    /// Whether the test's cardholder now bypasses the PIN, or cancels.
    fn has_no_further_pin(&self, commands: &PinCommands<'_>) -> bool {
        self.cardholder().is_some_and(|cardholder| {
            (cardholder.bypass_pin || cardholder.cancel) && commands.entered >= cardholder.pin.len()
        })
    }

    /// The card's answer shows whether it got its own PIN. A person may have mistyped the test's, so
    /// another one is not held against the terminal.
    fn note_other_pin(&mut self, verify: &SentCommand<'_>, earlier: usize) {
        let pins = self.cardholder().map_or(&[][..], |one| &one.pin);
        let (Some(entered), Some(card)) = (
            pins.get(earlier).or(pins.last()),
            self.payment.circumstances.card,
        ) else {
            return;
        };
        let was_right = match verify.status {
            _ if !verify.exchange.rules.is_empty() => return,
            Some(StatusWord::SUCCESS) => true,
            Some(StatusWord([0x63, 0xC0..=0xCF])) => false,
            _ => return,
        };
        let entered = Some(entered.to_string());
        let applications = card.applications();
        if applications
            .iter()
            .all(|one| (one.pin == entered) != was_right)
        {
            let why = format!(
                "command {} has another PIN than the test's cardholder enters",
                verify.number
            );
            self.findings
                .leave_unchecked(EmvCheck::Cvm, not_checked(why));
        }
    }

    /// Book 4, section 6.3.4.3.
    fn go_without_pin(&mut self, commands: &PinCommands<'_>) -> Result<CvmResult, CvmGap> {
        let facts = "the cardholder entered no further PIN";
        if let Some(verify) = commands.next_for_pin() {
            self.refuse(EmvCheck::Cvm, &Clause::PinBypass.because(facts), verify);
            return Err(CvmGap::Departed);
        }
        if self.excuses_pin() {
            return Ok(CvmResult::Failed);
        }
        if self
            .cardholder()
            .is_some_and(|cardholder| cardholder.cancel)
        {
            return Err(CvmGap::Cancelled);
        }
        self.tvr.set(TvrBit::PinNotEntered, facts);
        Ok(CvmResult::Failed)
    }

    /// The terminal asks again after a wrong PIN, until it is right or blocked.
    pub fn verify_offline_pin(
        &mut self,
        rule: CvRule,
        is_enciphered: bool,
        commands: &mut PinCommands<'_>,
    ) -> Result<CvmResult, CvmGap> {
        commands.was_due = true;
        let key = is_enciphered.then(|| self.key_sources().pin_key());
        let key = match &key {
            Some(Err(invalid)) if invalid.kind == InvalidKind::KeysUnknown => {
                return Err(CvmGap::LeftOut(
                    "it needs the CA keys (capk_list) in the configuration",
                ));
            }
            Some(Err(invalid)) => return self.fail_without_key(&invalid.why, commands),
            Some(Ok(key)) => Some(key),
            None => None,
        };
        let mut because = format!("{rule} applies, and the terminal supports it");
        loop {
            commands.take_counters();
            let challenge = key.and_then(|_| commands.take_challenge());
            commands.take_counters();
            if challenge.is_some_and(|challenge| {
                !challenge.has_succeeded() || challenge.response.len() != 8
            }) {
                return Ok(CvmResult::Failed);
            }
            if self.has_no_further_pin(commands) && !commands.is_blocked {
                return self.go_without_pin(commands);
            }
            let Some(verify) = commands.take_verify(if is_enciphered { ENCIPHERED } else { PLAIN })
            else {
                return self.fail_without_verify(key, &because, commands);
            };
            self.note_other_pin(verify, commands.entered);
            commands.entered += 1;
            match key {
                Some(key) => self.check_enciphered_pin(verify, challenge, key),
                None => self.check_plain_pin(verify),
            }
            // A terminal that has read a counter of zero must note that, whatever it does next.
            self.note_if_blocked(commands);
            because = verify.answer_in_words();
            match verify.status {
                Some(StatusWord::SUCCESS) => return Ok(CvmResult::Successful),
                Some(StatusWord([0x63, 0xC1..=0xCF])) => because += ", so tries are left",
                Some(
                    StatusWord([0x63, 0xC0])
                    | StatusWord::PIN_BLOCKED
                    | StatusWord::DATA_INVALIDATED,
                ) => {
                    commands.is_blocked |= verify.status != Some(StatusWord::DATA_INVALIDATED);
                    self.tvr.set(TvrBit::PinTryLimit, because);
                    return Ok(CvmResult::Failed);
                }
                _ => return Err(CvmGap::Departed),
            }
        }
    }

    /// The terminal may read the counter and get a challenge before it finds the key bad.
    fn fail_without_key(
        &mut self,
        why: &str,
        commands: &mut PinCommands<'_>,
    ) -> Result<CvmResult, CvmGap> {
        commands.take_counters();
        commands.take_challenge();
        if commands.is_blocked {
            self.tvr.allow(TvrBit::PinTryLimit);
        }
        // It may also ask for the PIN first.
        if self.has_no_further_pin(commands) {
            self.tvr.allow(TvrBit::PinNotEntered);
            self.may_end = true;
        }
        match commands.take_verify(ENCIPHERED) {
            Some(verify) => {
                self.refuse(EmvCheck::Cvm, &Clause::PinKey.because(why), verify);
                Err(CvmGap::Departed)
            }
            None => Ok(CvmResult::Failed),
        }
    }

    fn fail_without_verify(
        &mut self,
        key: Option<&RecoveredKey>,
        because: &str,
        commands: &PinCommands<'_>,
    ) -> Result<CvmResult, CvmGap> {
        self.note_if_blocked(commands);
        if commands.is_blocked || key.is_some_and(|key| key.is_doubtful) || self.excuses_pin() {
            return Ok(CvmResult::Failed);
        }
        if self.is_cut_short {
            return Err(CvmGap::Departed);
        }
        if self.terminal.shown_tvr().is_none() {
            return Err(CvmGap::LeftOut(
                "it needs the TVR (95) in the terminal's report, or in the CDOL1",
            ));
        }
        let expected = if key.is_some() {
            "VERIFY enciphered PIN"
        } else {
            "VERIFY plain PIN"
        };
        let found = match commands.next_for_pin() {
            Some(other) => other.showing(other.title()),
            None => self.commands.latest().followed_by("no further VERIFY"),
        };
        self.findings.fail(
            EmvCheck::Cvm,
            &Clause::OfflinePin.because(because),
            expected,
            found,
        );
        Err(CvmGap::Departed)
    }

    fn note_if_blocked(&mut self, commands: &PinCommands<'_>) {
        if commands.is_blocked {
            self.tvr
                .set(TvrBit::PinTryLimit, "the card has no try left for its PIN");
        }
    }

    /// Whether the terminal says that the cardholder entered no PIN, or that its PIN pad does not
    /// work. swittest takes its word, unless the test says what the cardholder does.
    fn excuses_pin(&mut self) -> bool {
        let shown = self.terminal.shown_tvr().unwrap_or(0);
        let mut is_excused = false;
        let mut excuses = vec![TvrBit::NoPinPad];
        if self.cardholder().is_none() {
            excuses.push(TvrBit::PinNotEntered);
        }
        for bit in excuses {
            if shown & bit.mask() != 0 && self.tvr.value(bit) != Some(true) {
                self.tvr.allow(bit);
                is_excused = true;
            }
        }
        is_excused
    }

    fn check_plain_pin(&mut self, verify: &SentCommand<'_>) {
        let digits = verify.exchange.data();
        if digits.contains('*') {
            let why = "the form of the PIN block is not checked, since a PIN is never stored";
            return self.findings.leave_out(EmvCheck::Commands, why);
        }
        let pin = digits.get(2..).unwrap_or_default().trim_end_matches('F');
        let is_pin =
            (4..=12).contains(&pin.len()) && pin.bytes().all(|digit| digit.is_ascii_digit());
        if !is_pin || digits != format!("2{:X}{pin:F<14}", pin.len()) {
            let requirement = Clause::PinBlock.because("the PIN is sent in plain");
            let expected = "2, the PIN's length, its digits, and then F up to 8 bytes";
            self.findings.fail(
                EmvCheck::Commands,
                &requirement,
                expected,
                verify.showing("another PIN block"),
            );
        }
    }

    fn check_enciphered_pin(
        &mut self,
        verify: &SentCommand<'_>,
        challenge: Option<&SentCommand<'_>>,
        key: &RecoveredKey,
    ) {
        let requirement = Clause::EncipheredPin.because("the PIN is enciphered");
        if challenge.is_none() {
            let found = verify.showing("no new challenge");
            self.findings.fail(
                EmvCheck::Commands,
                &requirement,
                "GET CHALLENGE before each VERIFY",
                found,
            );
        } else if verify.data().len() != key.length() {
            let found = verify.showing(format!("{} bytes", verify.data().len()));
            self.findings.fail(
                EmvCheck::Commands,
                &requirement,
                format!("{} bytes, as the key has", key.length()),
                found,
            );
        }
    }
}
