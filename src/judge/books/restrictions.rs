//! Processing restrictions: Book 3, section 10.4.

use jiff::civil::Date;

use super::{
    reading::bad_data,
    transaction::{ContactTransaction, Stop},
};
use crate::emv::{Tag, TvrBit};

const CARD_VERSION: Tag = Tag::new(0x9F08);
const TERMINAL_VERSION: Tag = Tag::new(0x9F09);
const USAGE_CONTROL: Tag = Tag::new(0x9F07);
const ISSUER_COUNTRY: Tag = Tag::new(0x5F28);
const EFFECTIVE_DATE: Tag = Tag::new(0x5F25);

/// The bits of the application usage control. For a service, this is the domestic bit, and the next
/// lower one is the international bit.
const CASH: u16 = 0x8000;
const GOODS: u16 = 0x2000;
const SERVICES: u16 = 0x0800;
const CASHBACK: u16 = 0x0080;
const AT_ATMS: u16 = 0x0200;
const AT_OTHER_TERMINALS: u16 = 0x0100;

impl ContactTransaction<'_, '_> {
    pub fn check_restrictions(&mut self) -> Result<(), Stop> {
        self.check_dates()?;
        self.check_versions()?;
        self.check_usage()
    }

    fn check_versions(&mut self) -> Result<(), Stop> {
        let bit = TvrBit::DifferentVersions;
        let Some(of_card) = self.card.fixed::<2>(CARD_VERSION)? else {
            self.tvr.clear(bit, "the card has no version (9F08)");
            return Ok(());
        };
        let Some(of_terminal) = self.terminal.value::<2>(TERMINAL_VERSION) else {
            self.tvr.leave_out(
                bit,
                "it needs the terminal's version (9F09) in the configuration",
            );
            return Ok(());
        };
        let facts = format!(
            "the card has the version {} (9F08) and the terminal {} (9F09)",
            hex::encode_upper(of_card),
            hex::encode_upper(of_terminal)
        );
        self.tvr.set_if(bit, of_card != of_terminal, facts);
        // By Book 4, section 6.3.3, the terminal may find itself unable to go on.
        self.may_end |= of_card != of_terminal;
        Ok(())
    }

    fn check_usage(&mut self) -> Result<(), Stop> {
        let bit = TvrBit::ServiceNotAllowed;
        let Some(control) = self.card.fixed(USAGE_CONTROL)?.map(u16::from_be_bytes) else {
            self.tvr.clear(bit, "the card has no usage control (9F07)");
            return Ok(());
        };
        self.tvr.clear(
            bit,
            format!("the usage control {control:04X} (9F07) allows this payment"),
        );
        let at_atms = control & AT_ATMS != 0;
        let at_others = control & AT_OTHER_TERMINALS != 0;
        match self.terminal.is_atm() {
            Some(true) if !at_atms => self.refuse_service(control, "use at an ATM"),
            Some(false) if !at_others => {
                self.refuse_service(control, "use at a terminal that is no ATM")
            }
            None if !at_atms || !at_others => {
                self.tvr.leave_out(
                    bit,
                    "it needs the terminal's type (9F35) and 9F40 in the configuration",
                );
            }
            _ => {}
        }
        let Some(issuer_country) = self.card.fixed::<2>(ISSUER_COUNTRY)? else {
            return Ok(());
        };
        let country = self.terminal.value(Tag::TERMINAL_COUNTRY);
        match country.zip(self.terminal.transaction_type()) {
            Some((country, kind)) => self.check_services(control, kind, country == issuer_country),
            None => {
                let why = "it needs the terminal's country (9F1A) and the transaction type (9C)";
                self.tvr.leave_out(bit, why);
            }
        }
        Ok(())
    }

    /// Table 36. swittest cannot know whether a purchase is of goods or of services. Nor do the
    /// books say whether the types 09 and 17 count as a purchase and as cash.
    fn check_services(&mut self, control: u16, transaction_type: u8, is_domestic: bool) {
        let (place, shift) = if is_domestic {
            ("domestic", 0)
        } else {
            ("international", 1)
        };
        let allows = |service: u16| control & (service >> shift) != 0;
        let has_cashback = self
            .terminal
            .amount(Tag::OTHER_AMOUNT)
            .is_some_and(|amount| amount > 0);
        if has_cashback && !allows(CASHBACK) {
            self.refuse_service(control, &format!("{place} cashback"));
        }
        let may_be_refused = match transaction_type {
            0x00 if !allows(GOODS) && !allows(SERVICES) => {
                return self.refuse_service(control, &format!("{place} goods or services"));
            }
            0x01 if !allows(CASH) => return self.refuse_service(control, &format!("{place} cash")),
            0x00 => !allows(GOODS) || !allows(SERVICES),
            0x09 => !allows(GOODS) || !allows(SERVICES) || !allows(CASHBACK),
            0x17 => !allows(CASH),
            _ => false,
        };
        if may_be_refused {
            self.tvr.allow(TvrBit::ServiceNotAllowed);
        }
    }

    fn refuse_service(&mut self, control: u16, service: &str) {
        let facts = format!("the usage control {control:04X} (9F07) does not allow {service}");
        self.tvr.set(TvrBit::ServiceNotAllowed, facts);
    }

    fn check_dates(&mut self) -> Result<(), Stop> {
        let expiry = self.card_date(Tag::EXPIRY_DATE)?;
        let start = self.card_date(EFFECTIVE_DATE)?;
        let Some(today) = self.terminal.value(Tag::DATE).and_then(ShortDate::read) else {
            for bit in [TvrBit::Expired, TvrBit::NotYetEffective] {
                self.tvr
                    .leave_out(bit, "it needs the date (9A) in the transaction data");
            }
            return Ok(());
        };
        if let Some(expiry) = expiry {
            let verb = if expiry < today { "expired" } else { "expires" };
            let facts = format!("the card {verb} on {expiry} (5F24) and the date is {today} (9A)");
            self.compare_dates(TvrBit::Expired, expiry, today, facts);
        }
        match start {
            Some(start) => {
                let facts =
                    format!("the card is valid from {start} (5F25) and the date is {today} (9A)");
                self.compare_dates(TvrBit::NotYetEffective, today, start, facts);
            }
            None => self.tvr.clear(
                TvrBit::NotYetEffective,
                "the card has no effective date (5F25)",
            ),
        }
        Ok(())
    }

    /// Sets the bit if the one date is before the other. That the years 50 to 99 come before 00 is
    /// only a recommendation, in Book 4, section 6.7.3.
    fn compare_dates(&mut self, bit: TvrBit, one: ShortDate, other: ShortDate, facts: String) {
        if (one.year < 50) == (other.year < 50) {
            self.tvr.set_if(bit, one < other, facts);
        } else {
            self.tvr.allow(bit);
        }
    }

    /// A terminal need not know how many days each month has.
    fn card_date(&self, tag: Tag) -> Result<Option<ShortDate>, Stop> {
        let Some(bytes) = self.card.fixed(tag)? else {
            return Ok(None);
        };
        let date = ShortDate::read(bytes).ok_or_else(|| {
            bad_data(format!(
                "{} in tag {tag} is no date",
                hex::encode_upper(bytes)
            ))
        })?;
        Ok(Some(date))
    }
}

pub fn is_day_of_calendar(value: &[u8]) -> bool {
    let date = value.try_into().ok().and_then(ShortDate::read);
    date.is_some_and(|date| Date::new(2000 + i16::from(date.year), date.month, date.day).is_ok())
}

/// A date with a year of two digits.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct ShortDate {
    year: i8,
    month: i8,
    day: i8,
}

impl ShortDate {
    fn read(bytes: [u8; 3]) -> Option<Self> {
        let [year, month, day] = bytes.map(|byte| format!("{byte:02X}").parse().ok());
        Some(Self {
            year: year?,
            month: month.filter(|month| (1..=12).contains(month))?,
            day: day.filter(|day| (1..=31).contains(day))?,
        })
    }
}

impl std::fmt::Display for ShortDate {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let century = if self.year < 50 { 20 } else { 19 };
        write!(
            f,
            "{century}{:02}-{:02}-{:02}",
            self.year, self.month, self.day
        )
    }
}
