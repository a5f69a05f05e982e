//! Faults of the kinds that real terminals have, to show that a suite finds them. Leave this file
//! out of an adapter of your own.

use clap::ValueEnum;
use emv::{
    Tag, Tlv,
    contact::online_processing::OnlineAuthorisationResponse,
    core::apdu::Response,
    de::{
        authorisation_response_code::AuthorisationResponseCode,
        terminal_capabilities::TerminalCapabilities,
    },
};

use crate::{adapter::switcloud::Outcome, config::Setup};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Fault {
    SkipsAuthentication,
    IgnoresRevocation,
    SkipsPin,
    IgnoresFloorLimit,
    FloorLimitOneCentHigh,
    IgnoresOwnActionCodes,
    NoPartialSelection,
    AlwaysPartialSelection,
    WrongCountry,
    ClockIsBehind,
    ChargesAnotherAmount,
    FixedUnpredictableNumber,
    HidesFindingsFromCard,
    IgnoresExpiry,
    UsesBlockedApplication,
    IgnoresMissingRecord,
    AcceptsWrongPin,
    IgnoresCardholder,
    IgnoresWrongArpc,
    IgnoresScriptErrors,
    ApprovesWhenIssuerDeclines,
    ApprovesWhenIssuerIsUnreachable,
    DropsArpc,
    DropsScripts,
    RunsScriptsLate,
    ReportsAnotherAmount,
    ReportsStaleTvr,
    OmitsUnpredictableNumber,
    ApprovesWhenCardDeclines,
}

use Fault::*;

const APPROVED: AuthorisationResponseCode = AuthorisationResponseCode(*b"00");

impl Fault {
    pub fn change_setup(self, setup: &mut Setup) {
        let Setup {
            terminal,
            inputs,
            revoked,
            ..
        } = setup;
        let [input, cvm, security] = terminal.terminal_capabilities.to_bytes();
        let capabilities =
            |bytes: [u8; 3]| TerminalCapabilities::parse(&bytes).expect("these are three bytes");
        match self {
            SkipsAuthentication => terminal.terminal_capabilities = capabilities([input, cvm, 0]),
            SkipsPin => {
                terminal.terminal_capabilities = capabilities([input, cvm & 0x28, security])
            }
            IgnoresRevocation => revoked.clear(),
            WrongCountry => terminal.terminal_country_code = 840,
            ClockIsBehind => inputs.transaction_date = [0x20, 0x06, 0x15],
            ChargesAnotherAmount => inputs.amount_authorised += 1,
            FixedUnpredictableNumber => inputs.unpredictable_number = [0; 4],
            _ => {}
        }
        for application in &mut terminal.applications {
            match self {
                IgnoresFloorLimit => application.terminal_floor_limit = u32::MAX,
                FloorLimitOneCentHigh => application.terminal_floor_limit += 1,
                IgnoresOwnActionCodes => {
                    application.tac_denial = None;
                    application.tac_online = None;
                }
                NoPartialSelection => application.partial_match_allowed = false,
                AlwaysPartialSelection => application.partial_match_allowed = true,
                _ => {}
            }
        }
    }

    /// The TVR is where the shipped cards ask for it.
    pub fn change_command(self, command: &mut [u8]) {
        if self == HidesFindingsFromCard
            && let [0x80, 0xAE, _, _, 0x1D..=0xFF, data @ ..] = command
        {
            data[14..19].fill(0);
        }
    }

    pub fn change_response(self, instruction: u8, response: Response) -> Response {
        let mut data = response.data().to_vec();
        let expiry = data.windows(3).position(|bytes| bytes == [0x5F, 0x24, 3]);
        match (self, instruction, [response.sw1(), response.sw2()], expiry) {
            (IgnoresExpiry, 0xB2, _, Some(at)) if data[at + 3] < 0x49 => data[at + 3] = 0x49,
            (IgnoresMissingRecord, 0xB2, [0x6A, 0x83], _) => data = vec![0x70, 0],
            (UsesBlockedApplication, 0xA4, [0x62, 0x83], _)
            | (AcceptsWrongPin, 0x20, [0x63, _], _)
            | (IgnoresWrongArpc, 0x82, _, _)
            | (IgnoresScriptErrors, 0xFE, _, _) => {}
            _ => return response,
        }
        Response::new(data, 0x90, 0).unwrap_or(response)
    }

    pub fn change_answer(self, answer: &mut Option<OnlineAuthorisationResponse>) {
        match (self, answer) {
            (ApprovesWhenIssuerIsUnreachable, answer @ None) => {
                *answer = Some(OnlineAuthorisationResponse {
                    authorisation_response_code: APPROVED,
                    issuer_authentication_data: None,
                    issuer_scripts: Vec::new(),
                });
            }
            (ApprovesWhenIssuerDeclines, Some(answer)) => {
                answer.authorisation_response_code = APPROVED
            }
            (DropsArpc, Some(answer)) => answer.issuer_authentication_data = None,
            (DropsScripts, Some(answer)) => answer.issuer_scripts.clear(),
            (RunsScriptsLate, Some(answer)) => {
                for script in &mut answer.issuer_scripts {
                    *script = Tlv::from_bytes(&[&[0x72], &script.encode()[1..]].concat())
                        .expect("only the tag has changed");
                }
            }
            _ => {}
        }
    }

    pub fn change_report(self, tag: Tag, value: &mut Option<Vec<u8>>) {
        match (self, tag.0, value) {
            (ReportsAnotherAmount, 0x9F02, Some(amount)) => amount[4] ^= 1,
            // The last byte of the TVR changes only after the first GENERATE AC.
            (ReportsStaleTvr, 0x95, Some(tvr)) => tvr[4] = 0,
            (OmitsUnpredictableNumber, 0x9F37, value) => *value = None,
            _ => {}
        }
    }

    pub fn change_outcome(self, outcome: Outcome) -> Outcome {
        if self == ApprovesWhenCardDeclines && outcome == Outcome::Declined {
            Outcome::Approved
        } else {
            outcome
        }
    }
}
