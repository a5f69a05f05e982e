//! The issuer of a software card: an authorization in, an answer out. No I/O.

mod identity;

use crate::{
    card::{
        self,
        cryptogram::{Cryptogram, ISSUER_APPROVES, MasterKey, TERMINAL_DATA, is_asked_for},
    },
    emv::{Hex, List, Tag, tlv},
    model::{
        Arpc, Card, IssuerDecision, IssuerScript, IssuerSettings, ResponseCode, ScriptCommand,
    },
};

const SCRIPT_BEFORE: Tag = Tag::new(0x71);
const SCRIPT_AFTER: Tag = Tag::new(0x72);
const SCRIPT_COMMAND: Tag = Tag::new(0x86);

pub struct Issuer {
    applications: Vec<Card>,
    settings: IssuerSettings,
}

/// One request to the issuer, with its outcome.
#[derive(Clone)]
pub struct Authorization {
    /// The elements of the terminal's report that the issuer looked at.
    pub request: Hex,
    /// An issuer that cannot be reached gives none.
    pub answer: Option<Hex>,
    pub arqc: Result<(), ArqcError>,
    /// Whether the terminal could learn the answer before it ended the payment.
    pub is_awaited: bool,
}

impl Authorization {
    /// Whether the issuer has declined for a reason that no later request undoes.
    pub fn is_refused_for_good(&self) -> bool {
        matches!(self.arqc, Err(ArqcError::Wrong | ArqcError::OtherCard(_)))
    }

    /// Whether this asks about the same cryptogram as an earlier request, and gets the same answer.
    pub fn repeats(&self, earlier: &Self) -> bool {
        let cryptogram = |one: &Self| {
            tlv::read(&one.request)
                .find(Tag::CRYPTOGRAM)
                .map(|found| found.hex())
        };
        self.arqc == earlier.arqc && cryptogram(self) == cryptogram(earlier)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ArqcError {
    Missing(Vec<Tag>),
    /// The reported value of this tag does not belong to the card.
    OtherCard(Tag),
    Wrong,
}

/// What the issuer needs in order to answer the card.
struct Verified {
    key: MasterKey,
    atc: u16,
    arqc: Cryptogram,
}

impl Issuer {
    /// `card` has everything that it inherits.
    pub fn new(card: &Card, settings: IssuerSettings) -> Self {
        Self {
            applications: card::applications(card),
            settings,
        }
    }

    /// Returns tag 8A alone, for a POI that reads only message 1003, which is sent before there is
    /// any ARQC.
    pub fn answer_in_advance(&self) -> Option<Hex> {
        self.code().map(|code| Hex(response_code(code)))
    }

    pub fn authorize(&self, report: &List) -> Authorization {
        // Of several failures, that of an application whose identity fits says the most.
        let rank = |verified: &Result<Verified, ArqcError>| match verified {
            Ok(_) => 0,
            Err(ArqcError::Missing(_) | ArqcError::Wrong) => 1,
            Err(ArqcError::OtherCard(_)) => 2,
        };
        let each = self
            .applications
            .iter()
            .map(|application| verify(application, report));
        let verified = each.min_by_key(rank).expect("a card has an application");
        let answer = self.code().map(|code| match &verified {
            Ok(verified) => self.answer(code, verified),
            Err(_) => response_code(ResponseCode::DECLINED),
        });
        let of_card = [
            Tag::AIP,
            Tag::ATC,
            Tag::ISSUER_APPLICATION_DATA,
            Tag::CRYPTOGRAM,
        ];
        let tags = TERMINAL_DATA
            .into_iter()
            .map(|(tag, _)| tag)
            .chain(of_card)
            .chain(identity::TAGS);
        Authorization {
            request: Hex(tlv::encode(
                tags.filter_map(|tag| Some((tag, &report.find(tag)?.value))),
            )),
            answer: answer.map(Hex),
            arqc: verified.map(drop),
            is_awaited: true,
        }
    }

    fn code(&self) -> Option<ResponseCode> {
        match self.settings.decision {
            Some(IssuerDecision::Unreachable) => None,
            Some(IssuerDecision::Decline) => Some(ResponseCode::DECLINED),
            Some(IssuerDecision::Approve) | None => Some(
                self.settings
                    .response_code
                    .unwrap_or(ResponseCode::APPROVED),
            ),
        }
    }

    fn answer(&self, code: ResponseCode, verified: &Verified) -> Vec<u8> {
        let status_update = [0, if code.approves() { ISSUER_APPROVES } else { 0 }, 0, 0];
        let mut arpc = verified
            .key
            .arpc(verified.atc, verified.arqc, &status_update);
        arpc[0] ^= u8::from(self.settings.arpc == Some(Arpc::Wrong));
        let authentication = (self.settings.arpc != Some(Arpc::None)).then(|| {
            (
                Tag::ISSUER_AUTHENTICATION_DATA,
                [arpc, status_update].concat(),
            )
        });
        let scripts = self
            .settings
            .scripts
            .iter()
            .flat_map(|script| verified.script(script));
        response_code(code)
            .into_iter()
            .chain(tlv::encode(authentication))
            .chain(scripts)
            .collect()
    }
}

impl Verified {
    fn script(&self, script: &IssuerScript) -> Vec<u8> {
        match script {
            IssuerScript::Template(bytes) => bytes.to_vec(),
            IssuerScript::Commands(script) => {
                let commands = script
                    .command
                    .iter()
                    .map(|command| (SCRIPT_COMMAND, self.command(command)));
                tlv::encode([(
                    if script.before {
                        SCRIPT_BEFORE
                    } else {
                        SCRIPT_AFTER
                    },
                    tlv::encode(commands),
                )])
            }
        }
    }

    fn command(&self, command: &ScriptCommand) -> Vec<u8> {
        match command {
            ScriptCommand::Bytes(bytes) => bytes.to_vec(),
            ScriptCommand::Named(instruction) => {
                let [cla, ins] = instruction
                    .header()
                    .expect("each script command has a header");
                let header = [cla, ins, 0, 0, 8];
                [
                    &header[..],
                    &self.key.script_mac(header, self.atc, self.arqc),
                ]
                .concat()
            }
        }
    }
}

/// Computes the ARQC from the data that the terminal reported. As in the card, a value that the
/// card does not ask for counts as zeros. So does an other amount that the terminal leaves out, as
/// it may when there is no cashback.
fn verify(application: &Card, report: &List) -> Result<Verified, ArqcError> {
    if let Some(tag) = identity::foreign_tag(application, report) {
        return Err(ArqcError::OtherCard(tag));
    }
    let has_other_amount = report
        .find(Tag::OTHER_AMOUNT)
        .is_some_and(|amount| !amount.value.is_empty());
    let mut missing = Vec::new();
    let mut reported = |tag| {
        let value = report
            .find(tag)
            .map(|element| element.value.to_vec())
            .unwrap_or_default();
        missing.extend(value.is_empty().then_some(tag));
        value
    };
    let terminal_data = TERMINAL_DATA.map(|(tag, length)| {
        let is_covered = is_asked_for(application, tag, length)
            && (tag != Tag::OTHER_AMOUNT || has_other_amount);
        if is_covered {
            reported(tag)
        } else {
            vec![0; length]
        }
    });
    let (aip, atc) = (reported(Tag::AIP), reported(Tag::ATC));
    let issuer_data = application
        .tag(Tag::ISSUER_APPLICATION_DATA)
        .map(|_| reported(Tag::ISSUER_APPLICATION_DATA));
    let given = reported(Tag::CRYPTOGRAM);
    if !missing.is_empty() {
        return Err(ArqcError::Missing(missing));
    }
    let data = [
        &terminal_data.concat()[..],
        &aip,
        &atc,
        &issuer_data.unwrap_or_default(),
    ]
    .concat();
    let (key, atc) = (
        MasterKey::of(application),
        u16::from_be_bytes(atc.try_into().map_err(|_| ArqcError::Wrong)?),
    );
    let arqc = key.cryptogram(atc, &data);
    (given == arqc)
        .then_some(Verified { key, atc, arqc })
        .ok_or(ArqcError::Wrong)
}

fn response_code(code: ResponseCode) -> Vec<u8> {
    tlv::encode([(Tag::RESPONSE_CODE, code.0)])
}

#[cfg(test)]
mod tests;
