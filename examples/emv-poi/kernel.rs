//! Drives the kernel from step to step, and says what it decided.

use std::io;

use emv::{
    Tag, Tlv,
    contact::{
        dol_resolve::DolResolveExt,
        online_processing::{OnlineAuthorisationOutcome, OnlineAuthorisationResponse},
        transaction::TransactionContext,
        transaction_driver::Transaction,
        transaction_flow::{
            self as flow, HostMediated, TransactionFlowResult, TransactionFlowStep as Step,
        },
    },
    core::{dol::Dol, generate_ac::GenerateAcResponse},
    de::authorisation_response_code::AuthorisationResponseCode,
};

use crate::{
    adapter::{
        cardholder::{Cardholder, PinEntry},
        error::Result,
        switcloud::Outcome,
    },
    config::{Setup, Tags},
    faults::Fault,
    reader::Reader,
};

type Kernel<'t> = Transaction<'t, Reader, HostMediated>;

/// The terminal's values to report, as a data object list.
const TERMINAL_DATA: &str = "9F02069F03069F1A0295055F2A029A039C019F37049B029F33039F3501";
/// The values to report from those that the kernel has stored.
const STORED_DATA: [u32; 6] = [0x5A, 0x5F34, 0x5F24, 0x57, 0x9F34, 0x8A];
/// The response codes of ISO 8583 that approve a payment.
const APPROVALS: [&[u8; 2]; 4] = [b"00", b"08", b"10", b"11"];

/// Everything that the kernel deals with in a payment.
pub struct Surroundings<'a> {
    pub reader: Reader,
    pub cardholder: Cardholder,
    /// What a cardholder enters who was told nothing else.
    pub usual_pin: &'a str,
    /// Takes the authorization and returns the issuer's answer, both as TLV in hex. An issuer that
    /// cannot be reached gives none.
    pub ask_issuer: &'a dyn Fn(String) -> Result<Option<String>>,
    pub fault: Option<Fault>,
}

pub struct EndedPayment {
    pub outcome: Outcome,
    pub went_online: bool,
    /// The values at the end, as TLV in hex.
    pub data: String,
}

pub fn pay(setup: Setup, surroundings: Surroundings<'_>) -> Result<EndedPayment> {
    let Setup {
        mut terminal,
        inputs,
        keys,
        revoked,
    } = setup;
    let Surroundings {
        reader,
        cardholder,
        usual_pin,
        ask_issuer,
        fault,
    } = surroundings;
    // Otherwise nobody would be there to choose.
    terminal.cardholder_selection_and_confirmation_supported = cardholder.choose.is_some();
    let mut kernel = Transaction::new(reader, &terminal, inputs, HostMediated);

    let mut step = flow::start(&mut kernel, &keys, &[], &revoked, None);
    let mut went_online = false;
    let (outcome, cryptogram) = loop {
        step = match step {
            Ok(Step::SelectApplication { mut candidates }) => {
                let wanted = hex::decode(cardholder.choose.as_deref().unwrap_or_default())?;
                let chosen = candidates.iter().find(|one| one.df_name == wanted);
                let name = chosen.unwrap_or(&candidates[0]).df_name.clone();
                flow::continue_with_application(
                    &mut kernel,
                    &keys,
                    &[],
                    &revoked,
                    None,
                    &mut candidates,
                    &name,
                )
            }
            // The kernel asks only once, even after a wrong PIN.
            Ok(Step::CardholderVerification { .. }) => {
                match cardholder
                    .first_entry()
                    .unwrap_or(PinEntry::Digits(usual_pin))
                {
                    PinEntry::Digits(pin) => {
                        let digits: Vec<_> = pin.bytes().map(|digit| digit & 0x0F).collect();
                        let fill = |bytes: &mut [u8]| getrandom::fill(bytes).is_ok();
                        flow::submit_pin(&mut kernel, &keys, None, &digits, fill)
                    }
                    PinEntry::Bypass => flow::bypass_pin_entry(&mut kernel, &keys, None),
                    PinEntry::Cancel => break (Outcome::EndApplication, None),
                }
            }
            Ok(Step::OnlineRequest { first_generate_ac }) => {
                let answer = ask_issuer(report(&kernel.ctx, Some(&first_generate_ac), fault)?)?;
                went_online = true;
                let mut answer = answer.as_deref().map(issuer_answer).transpose()?;
                if let Some(fault) = fault {
                    fault.change_answer(&mut answer);
                }
                complete(&mut kernel, &first_generate_ac, answer)
            }
            Ok(Step::Approved { generate_ac }) => break (Outcome::Approved, Some(generate_ac)),
            Ok(Step::Declined { generate_ac }) => break (Outcome::Declined, Some(generate_ac)),
            Ok(Step::Terminated { .. }) | Err(_) => break (Outcome::EndApplication, None),
        };
    };
    Ok(EndedPayment {
        outcome: fault.map_or(outcome, |fault| fault.change_outcome(outcome)),
        went_online,
        data: report(&kernel.ctx, cryptogram.as_ref(), fault)?,
    })
}

fn issuer_answer(digits: &str) -> Result<OnlineAuthorisationResponse> {
    let tags = Tags::read(digits)?;
    Ok(OnlineAuthorisationResponse {
        authorisation_response_code: AuthorisationResponseCode(
            tags.array(0x8A)?
                .ok_or("the issuer's answer has no tag 8A")?,
        ),
        issuer_authentication_data: tags.get(0x91).map(Vec::from),
        issuer_scripts: tags
            .0
            .into_iter()
            .filter(|element| matches!(element.tag().0, 0x71 | 0x72))
            .collect(),
    })
}

fn complete(
    kernel: &mut Kernel<'_>,
    first: &GenerateAcResponse,
    answer: Option<OnlineAuthorisationResponse>,
) -> TransactionFlowResult<Step, io::Error> {
    let Some(answer) = answer else {
        return flow::submit_unable_to_go_online(kernel, first);
    };
    let outcome = if APPROVALS.contains(&&answer.authorisation_response_code.0) {
        OnlineAuthorisationOutcome::Approved
    } else {
        OnlineAuthorisationOutcome::Declined
    };
    flow::submit_authorisation_response(kernel, first, &answer, outcome)
}

/// Returns the data of an authorization or a completion, as TLV in hex.
fn report(
    context: &TransactionContext<'_>,
    response: Option<&GenerateAcResponse>,
    fault: Option<Fault>,
) -> Result<String> {
    let stored = |tag| context.tag_store.get(Tag(tag)).map(Vec::from);
    let of_terminal = Dol::parse(&hex::decode(TERMINAL_DATA)?)?.0.into_iter();
    let mut values: Vec<_> = of_terminal
        .map(|entry| (entry.tag.0, Some(Dol(vec![entry]).resolve(context))))
        .collect();
    values.extend(STORED_DATA.map(|tag| (tag, stored(tag))));
    let selected = context.selected.as_ref();
    values.push((0x84, selected.map(|selected| selected.df_name.clone())));
    values.push((0x82, context.aip.map(|aip| aip.to_bytes().into())));
    if let Some(response) = response {
        // With CDA, the kernel has taken the cryptogram out of the signature.
        let signed = || stored(0x9F26).filter(|_| !context.tvr.cda_failed);
        values.push((0x9F26, response.ac.map(Vec::from).or_else(signed)));
        values.push((0x9F27, Some(vec![response.cid.to_byte()])));
        values.push((0x9F36, Some(response.atc.into())));
        values.push((0x9F10, response.iad.clone()));
    }
    let mut encoded = Vec::new();
    for (tag, mut value) in values {
        if let Some(fault) = fault {
            fault.change_report(Tag(tag), &mut value);
        }
        if let Some(value) = value {
            encoded.extend(Tlv::primitive(Tag(tag), value).encode());
        }
    }
    Ok(hex::encode_upper(encoded))
}
