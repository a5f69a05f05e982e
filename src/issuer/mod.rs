//! The issuer of a software card: an authorization in, an answer out. No I/O.

use crate::{
    card::cryptogram::{Cryptogram, ISSUER_APPROVES, MasterKey, TERMINAL_DATA, is_asked_for},
    emv::{Hex, List, Tag, tlv},
    model::{Arpc, Card, IssuerDecision, IssuerScript, IssuerSettings, ResponseCode, ScriptCommand},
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
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ArqcError {
    Missing(Vec<Tag>),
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
        Self { applications: card.each_application(), settings }
    }

    /// Returns tag 8A alone, for a POI that reads only message 1003, which is sent before there is any ARQC.
    pub fn answer_in_advance(&self) -> Option<Hex> {
        self.code().map(|code| Hex(response_code(code)))
    }

    pub fn authorize(&self, report: &List) -> Authorization {
        let mut each = self.applications.iter().map(|application| verify(application, report));
        let first = each.next().expect("a card has an application");
        let verified = first.or_else(|error| each.find_map(Result::ok).ok_or(error));
        let answer = self.code().map(|code| match &verified {
            Ok(verified) => self.answer(code, verified),
            Err(_) => response_code(ResponseCode::DECLINED),
        });
        let of_card = [Tag::AIP, Tag::ATC, Tag::ISSUER_APPLICATION_DATA, Tag::CRYPTOGRAM];
        let tags = TERMINAL_DATA.into_iter().map(|(tag, _)| tag).chain(of_card);
        Authorization {
            request: Hex(tlv::encode(tags.filter_map(|tag| Some((tag, &report.find(tag)?.value))))),
            answer: answer.map(Hex),
            arqc: verified.map(drop),
        }
    }

    fn code(&self) -> Option<ResponseCode> {
        match self.settings.decision {
            Some(IssuerDecision::Unreachable) => None,
            Some(IssuerDecision::Decline) => Some(ResponseCode::DECLINED),
            Some(IssuerDecision::Approve) | None => {
                Some(self.settings.response_code.unwrap_or(ResponseCode::APPROVED))
            }
        }
    }

    fn answer(&self, code: ResponseCode, verified: &Verified) -> Vec<u8> {
        let status_update = [0, if code.approves() { ISSUER_APPROVES } else { 0 }, 0, 0];
        let mut arpc = verified.key.arpc(verified.atc, verified.arqc, &status_update);
        arpc[0] ^= u8::from(self.settings.arpc == Some(Arpc::Wrong));
        let authentication = (self.settings.arpc != Some(Arpc::None))
            .then(|| (Tag::ISSUER_AUTHENTICATION_DATA, [arpc, status_update].concat()));
        let scripts = self.settings.scripts.iter().flat_map(|script| verified.script(script));
        response_code(code).into_iter().chain(tlv::encode(authentication)).chain(scripts).collect()
    }
}

impl Verified {
    fn script(&self, script: &IssuerScript) -> Vec<u8> {
        match script {
            IssuerScript::Template(bytes) => bytes.to_vec(),
            IssuerScript::Commands(script) => {
                let commands = script.command.iter().map(|command| (SCRIPT_COMMAND, self.command(command)));
                tlv::encode([(
                    if script.before { SCRIPT_BEFORE } else { SCRIPT_AFTER },
                    tlv::encode(commands),
                )])
            }
        }
    }

    fn command(&self, command: &ScriptCommand) -> Vec<u8> {
        match command {
            ScriptCommand::Bytes(bytes) => bytes.to_vec(),
            ScriptCommand::Named(instruction) => {
                let [cla, ins] = instruction.header().expect("each script command has a header");
                let header = [cla, ins, 0, 0, 8];
                [&header[..], &self.key.script_mac(header, self.atc, self.arqc)].concat()
            }
        }
    }
}

/// Computes the ARQC from the data that the terminal reported. As in the card, a value that the card does not ask
/// for counts as zeros.
fn verify(application: &Card, report: &List) -> Result<Verified, ArqcError> {
    let mut missing = Vec::new();
    let mut reported = |tag| {
        let value = report.find(tag).map(|element| element.value.to_vec()).unwrap_or_default();
        missing.extend(value.is_empty().then_some(tag));
        value
    };
    let terminal_data = TERMINAL_DATA.map(|(tag, length)| {
        if is_asked_for(application, tag, length) { reported(tag) } else { vec![0; length] }
    });
    let (aip, atc) = (reported(Tag::AIP), reported(Tag::ATC));
    let issuer_data =
        application.tag(Tag::ISSUER_APPLICATION_DATA).map(|_| reported(Tag::ISSUER_APPLICATION_DATA));
    let given = reported(Tag::CRYPTOGRAM);
    if !missing.is_empty() {
        return Err(ArqcError::Missing(missing));
    }
    let data = [&terminal_data.concat()[..], &aip, &atc, &issuer_data.unwrap_or_default()].concat();
    let (key, atc) =
        (MasterKey::of(application), u16::from_be_bytes(atc.try_into().map_err(|_| ArqcError::Wrong)?));
    let arqc = key.cryptogram(atc, &data);
    (given == arqc).then_some(Verified { key, atc, arqc }).ok_or(ArqcError::Wrong)
}

fn response_code(code: ResponseCode) -> Vec<u8> {
    tlv::encode([(Tag::RESPONSE_CODE, code.0)])
}

#[cfg(test)]
mod tests;
