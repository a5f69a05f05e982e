//! A terminal that sends a software card the commands that a test dictates, and reports what the
//! test dictates.

use std::sync::Arc;

use super::*;
use crate::{
    card::{self, ResolvedCard, SignedCard, SoftwareCard},
    emv::{
        apdu::{RawExchange, RawTrace, TapStart},
        tlv,
    },
    judge::books::BookChecks,
    model::Card,
};

const CONFIG: &str =
    include_str!("../../../examples/card-suites/emv-contact/configs/emv-contact.yaml");
/// An amount of 10.00 in euros, for a purchase on 15 June 2030.
const TRD: &str = "9F0206000000001000 5F2A020978 9A03300615 9C0100";

/// P1 of GENERATE AC.
pub const AAC: u8 = 0x00;
pub const TC: u8 = 0x40;
pub const ARQC: u8 = 0x80;
pub const WITH_CDA: u8 = 0x10;

/// Values of the TVR, and of the CVM results.
pub const CLEAR: &str = "0000000000";
pub const NOT_AUTHENTICATED: &str = "8000000000";
pub const NO_CVM: &str = "3F0000";

pub struct ScriptedTerminal {
    card: ResolvedCard,
    software_card: SoftwareCard,
    trace: RawTrace,
    payment: TestPayment,
    /// The TVR of each GENERATE AC so far.
    sent_tvrs: Vec<String>,
    pub earlier_numbers: Vec<u32>,
}

/// A payment that has ended, ready to be checked.
#[derive(Clone)]
pub struct EndedPayment {
    pub observed: Observed,
    card: Arc<ResolvedCard>,
    payment: TestPayment,
    earlier_numbers: Vec<u32>,
}

impl ScriptedTerminal {
    /// Goes on from [`Self::selecting`] until it has read the card's records.
    pub fn reading(tags: &str, keys: &str) -> Self {
        let mut terminal = Self::selecting(tags, keys);
        terminal.start_transaction();
        terminal
    }

    /// Builds the list of candidates. The card has no action codes, and its lists ask for the TVR and
    /// the unpredictable number. `tags` and `keys` are added to it.
    pub fn selecting(tags: &str, keys: &str) -> Self {
        let yaml = format!(
            "{{extends: contact-cda, directory: false, {keys} tags: {{8C: 9505 9F3704, \
             9F0D: 0000000000, 9F0E: 0000000000, 9F0F: 0000000000, {tags}}}}}"
        );
        let written: Card = Document::parse(&yaml, Format::Yaml)
            .unwrap()
            .read()
            .unwrap();
        let card = card::complete(&written).unwrap();
        let signed = SignedCard::new(card::complete(&written).unwrap()).unwrap();
        let mut terminal = Self {
            card,
            software_card: SoftwareCard::new(&signed, None, 1),
            trace: RawTrace::default(),
            payment: TestPayment {
                expectations: expectations("emv: true"),
                ..TestPayment::default()
            },
            sent_tvrs: Vec::new(),
            earlier_numbers: Vec::new(),
        };
        for aid in ["A0000000041010", "A0000000043060"] {
            terminal.send(&format!("00A4040007 {aid} 00"));
        }
        terminal
    }

    pub fn start_transaction(&mut self) {
        self.send("00A4040007 A0000000041010 00");
        let options = tlv::read(&self.send("80A8000002 8300 00"));
        let afl = options.find(crate::emv::Tag::AFL).unwrap();
        for &[file, first, last, _] in afl.value.as_chunks().0 {
            for number in first..=last {
                self.send(&format!("00B2 {number:02X} {:02X} 00", file | 4));
            }
        }
    }

    /// Returns the data of the card's answer.
    pub fn send(&mut self, command: &str) -> Vec<u8> {
        let command: Hex = command.parse().unwrap();
        let reply = self.software_card.transmit(&command);
        let response = reply.response.unwrap();
        let is_first = command[1] == 0xA4 && self.trace.clone().into_exchanges().is_empty();
        self.trace.push(RawExchange {
            tap_start: is_first.then_some(TapStart::Arrival),
            command,
            response: Some(Hex(response.clone())),
            ..RawExchange::default()
        });
        response[..response.len() - 2].to_vec()
    }

    pub fn generate_ac(&mut self, p1: u8, tvr: &str) {
        self.sent_tvrs.push(tvr.to_owned());
        self.send(&format!("80AE {p1:02X} 0009 {tvr} 11223344 00"));
    }

    pub fn set_issuer_answer(&mut self, answer: &str) {
        self.payment.authorization_response = Some(answer.parse().unwrap());
    }

    /// After two cryptograms, this is the completion.
    pub fn report(self, outcome: OutcomeStatus, tvr: &str, tsi: &str, cvm: &str) -> EndedPayment {
        let mut observed = reported(&format!("9505{tvr} 9B02{tsi} 9F3403{cvm}"), &[]);
        if let [first, _] = &self.sent_tvrs[..] {
            let report = &mut observed.report;
            report.completion = report.authorization.replace(format!("9505{first}"));
        }
        observed.report.outcome_status = Some(outcome);
        observed.sent_trd = TRD.parse().unwrap();
        observed.trace = Some(self.trace);
        EndedPayment {
            observed,
            card: Arc::new(self.card),
            payment: self.payment,
            earlier_numbers: self.earlier_numbers,
        }
    }
}

impl EndedPayment {
    pub fn check(&self) -> BookChecks {
        let scope = Document::parse(CONFIG, Format::Yaml).unwrap().read();
        let config = Config {
            emv_scope: Some(Arc::new(scope.unwrap())),
            ..Config::default()
        };
        let circumstances = Circumstances {
            config: &card::with_shipped_ca(&config, &card::rids_of_shipped_keys(&self.card)),
            payment: &self.payment,
            card: Some(&self.card),
            ics_not: &[],
            earlier_numbers: &self.earlier_numbers,
        };
        judge(&self.observed).check_by_books(&self.payment.expectations, circumstances)
    }

    /// Names the checks that did not hold.
    pub fn unmet(&self) -> String {
        let checks = self.check().checks;
        let unmet = checks.iter().filter(|check| !check.has_held());
        join(unmet.map(|check| &check.field), " ")
    }
}
