//! The values that a data object list asks the terminal for: Book 3, sections 5.4 and 9.2.2.

use sha1::{Digest, Sha1};

use super::{
    card_data::{lengths_in_record, well_formed_dol},
    commands::SentCommand,
    due_value::{DueValue, check_length, resized},
    terminal::SELF_DESCRIPTION,
    transaction::{ContactTransaction, Stop},
};
use crate::emv::{Tag, TvrBit, apdu::Dol};

pub const TDOL: Tag = Tag::new(0x97);
const TRANSACTION_HASH: Tag = Tag::new(0x98);
const BINARY_AMOUNT: Tag = Tag::new(0x81);
const BINARY_OTHER_AMOUNT: Tag = Tag::new(0x9F04);
const SEQUENCE_COUNTER: Tag = Tag::new(0x9F41);
/// The card gives these in answer to GET DATA or GENERATE AC, so an earlier value need not count.
const GIVEN_LATER: [Tag; 6] = [
    Tag::ATC,
    Tag::LAST_ONLINE_ATC,
    Tag::PIN_TRY_COUNTER,
    Tag::CRYPTOGRAM,
    Tag::CRYPTOGRAM_INFORMATION,
    Tag::ISSUER_APPLICATION_DATA,
];

/// Which command a list is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    Start,
    Authentication,
    Cryptogram,
}

impl ContactTransaction<'_, '_> {
    /// The values begin at `start` in the command's data.
    pub fn check_dol(
        &mut self,
        dol: &Dol,
        command: &SentCommand<'_>,
        start: usize,
        moment: Moment,
    ) -> Result<(), Stop> {
        let data = command.data();
        if !check_length(dol, command, start, self.findings) {
            return Err(Stop::Lost);
        }
        match moment {
            Moment::Start => self.cda.covered_data = data[start..].to_vec(),
            Moment::Cryptogram => self.cda.covered_data.extend(data),
            Moment::Authentication => {}
        }
        let masked = self.payment.masker.command_data(command.exchange);
        for (tag, position) in dol
            .positions(start)
            .filter(|(_, position)| !position.is_empty())
        {
            let sent = &data[position.clone()];
            let place = command.showing(&masked[position.start * 2..position.end * 2]);
            match tag {
                Tag::TVR if moment == Moment::Cryptogram => {
                    self.tvr.check(sent, &place, self.findings)
                }
                Tag::TSI if moment == Moment::Cryptogram => {
                    self.tsi.check(sent, &place, self.findings)
                }
                _ => {}
            }
            let due = self.due_value(tag, sent, moment);
            due.judge(tag, sent, place, self.payment.masker, self.findings);
        }
        Ok(())
    }

    fn due_value(&self, tag: Tag, sent: &[u8], moment: Moment) -> DueValue {
        if tag.is_constructed() {
            return DueValue::zeros("a constructed data object is sent as zeros");
        }
        match tag {
            Tag::TVR | Tag::TSI if moment == Moment::Start => {
                DueValue::zeros("a transaction starts with every bit clear")
            }
            // Other checks judge these values, so only their padding is left.
            Tag::TVR | Tag::TSI | Tag::UNPREDICTABLE_NUMBER => match tag.fixed_length() {
                Some(length) if sent.len() > length => {
                    DueValue::one(sent[..length].to_vec(), "the value is padded with zeros")
                }
                _ => DueValue::Any,
            },
            Tag::CVM_RESULTS | Tag::DATA_AUTHENTICATION_CODE | Tag::DYNAMIC_NUMBER
                if moment == Moment::Authentication =>
            {
                DueValue::Any
            }
            _ if let Some(value) = self.learned.get(&tag) => value.clone(),
            Tag::RESPONSE_CODE
            | Tag::ISSUER_AUTHENTICATION_DATA
            | Tag::DATA_AUTHENTICATION_CODE
            | Tag::DYNAMIC_NUMBER => DueValue::zeros("the terminal has no such value yet"),
            Tag::CVM_RESULTS | Tag::TIME | Tag::PIN_DATA | SEQUENCE_COUNTER => DueValue::Any,
            TRANSACTION_HASH if moment == Moment::Cryptogram => self.transaction_hash(),
            TRANSACTION_HASH => DueValue::Any,
            _ if GIVEN_LATER.contains(&tag) => DueValue::Any,
            _ if tag.is_from_terminal() => self.terminal_value(tag, moment),
            _ => self.other_value(tag, sent, moment),
        }
    }

    fn terminal_value(&self, tag: Tag, moment: Moment) -> DueValue {
        let because = "the terminal was given that value";
        let binary = |amount| {
            let amount = u32::try_from(self.terminal.amount(amount)?).ok()?;
            Some(DueValue::or_zeros(
                amount.to_be_bytes().to_vec(),
                "that is the amount in binary",
            ))
        };
        // By Book 4, section 6.3.1, only an attended terminal must have the amounts so early.
        let may_lack_amount = moment == Moment::Start && self.terminal.is_attended() != Some(true);
        match (tag, self.terminal.given(tag)) {
            _ if SELF_DESCRIPTION.contains(&tag) => DueValue::Any,
            (Tag::AMOUNT | Tag::OTHER_AMOUNT, Some(value)) if may_lack_amount => {
                DueValue::or_zeros(value.to_vec(), because)
            }
            (_, Some(value)) => DueValue::one(value.to_vec(), because),
            (Tag::OTHER_AMOUNT | BINARY_OTHER_AMOUNT, None)
                if self.terminal.given(Tag::AMOUNT).is_some()
                    && self.terminal.given(Tag::OTHER_AMOUNT).is_none() =>
            {
                DueValue::zeros("the payment has no other amount")
            }
            (BINARY_AMOUNT, None) => binary(Tag::AMOUNT).unwrap_or(DueValue::Any),
            (BINARY_OTHER_AMOUNT, None) => binary(Tag::OTHER_AMOUNT).unwrap_or(DueValue::Any),
            // The check of the report compares the two.
            (_, None) if self.terminal.was_reported(tag) => DueValue::Any,
            (_, None) => DueValue::NotGiven,
        }
    }

    /// A terminal need not know a proprietary tag, or keep a value from outside the records.
    fn other_value(&self, tag: Tag, sent: &[u8], moment: Moment) -> DueValue {
        let is_from_records =
            lengths_in_record(tag).is_some() || matches!(tag, Tag::AIP | Tag::AFL);
        let because = "the card gave that value";
        match (self.card.get(tag), self.terminal.given(tag)) {
            (Some(value), _) if is_from_records && moment != Moment::Start => {
                DueValue::one(value.to_vec(), because)
            }
            (Some(value), None) => DueValue::or_zeros(value.to_vec(), because),
            (None, None) if is_from_records => DueValue::zeros("the card has not given that value"),
            (None, Some(value)) => {
                DueValue::or_zeros(value.to_vec(), "the terminal was given that value")
            }
            (None, None) if !tag.is_known() && sent.iter().any(|byte| *byte != 0) => {
                DueValue::NotGiven
            }
            _ => DueValue::Any,
        }
    }

    /// Section 9.2.2.
    pub fn note_default_tdol(&mut self, cdol: &Dol) {
        let bit = TvrBit::DefaultTdol;
        if self.card.has(TDOL) {
            return self
                .tvr
                .set_if(bit, false, "the card has a TDOL of its own");
        }
        if !cdol.has(TRANSACTION_HASH) {
            let others = [Tag::PDOL, Tag::DDOL, Tag::CDOL_2].into_iter();
            let mut others = others.filter_map(|tag| Dol::parse(self.card.get(tag)?));
            if others.any(|other| other.has(TRANSACTION_HASH)) {
                self.tvr.allow(bit);
            }
            return;
        }
        match self.terminal.given(TDOL) {
            Some([]) => self
                .tvr
                .set_if(bit, false, "the terminal has no default TDOL"),
            Some(_) => self
                .tvr
                .set(bit, "the card asks for the TC hash value, and has no TDOL"),
            None => self
                .tvr
                .leave_out(bit, "it needs the default TDOL (97) in the configuration"),
        }
    }

    /// The hash is known if each value that the TDOL asks for is.
    fn transaction_hash(&self) -> DueValue {
        let tdol = self.card.get(TDOL).or(self.terminal.given(TDOL));
        let Some(tdol) = tdol
            .and_then(well_formed_dol)
            .filter(|tdol| !tdol.has(TRANSACTION_HASH))
        else {
            return DueValue::NotGiven;
        };
        let latest = self.commands.latest();
        let mut hash = Sha1::new();
        for (tag, position) in tdol.positions(0) {
            let sent = latest
                .sent(tag)
                .filter(|sent| sent.value.len() == position.len());
            match (self.due_value(tag, &[], Moment::Cryptogram), sent) {
                (_, Some(sent)) => hash.update(&sent.value),
                (DueValue::OneOf(values, _), None) if values.len() == 1 => {
                    hash.update(resized(tag, &values[0], position.len()))
                }
                _ => return DueValue::NotGiven,
            }
        }
        DueValue::one(
            hash.finalize().to_vec(),
            "that is the hash of what the TDOL asks for",
        )
    }
}
