//! Finds what went wrong between a terminal without an adapter and the lab's host. The host simulator
//! and the network are in between, so none of it is held against the terminal.

use super::{faults::device_error, observed::Observed, parsed::ParsedReport};
use crate::{
    emv::{
        List, Tag, Tlv,
        apdu::{CryptogramType, Trace},
    },
    model::{Reason, ReasonCode, Status},
};

pub fn fault(observed: &Observed, parsed: &ParsedReport<'_>) -> Option<Reason> {
    let outside = observed.outside?;
    if let Some(reply) = observed
        .reply
        .as_ref()
        .filter(|reply| reply.code == Status::HOST_ERROR)
    {
        return device_error(reply);
    }
    let trace = parsed.trace.as_ref().filter(|trace| trace.gap.is_none())?;
    let request = parsed.authorization.as_ref().and_then(|part| part.list());
    let has_arqc = trace
        .exchanges()
        .any(|one| one.given_cryptogram_type() == Some(CryptogramType::Arqc));
    let is_due = has_arqc && observed.has_issuer && !(observed.may_skip_issuer && outside.has_host);
    let has_ended = observed.reply.as_ref().is_some_and(|reply| reply.code == 0);
    let why = match request {
        Some(request) if outside.has_host && is_of_another_payment(request, trace) => {
            "the host's request has neither the cryptogram nor the unpredictable number of this \
             payment; it may be a late one"
        }
        _ if is_due && has_ended && !outside.has_host => {
            "the card gave an ARQC, and this terminal reaches the issuer only by `swittest poi --host`"
        }
        None if is_due && has_ended => {
            "the card gave an ARQC, and the host passed on no request in time"
        }
        _ => return None,
    };
    Some(ReasonCode::NotChecked.because(why))
}

fn is_of_another_payment(request: &List, trace: &Trace) -> bool {
    let value = |tag| request.find(tag).map(Tlv::hex);
    let (Some(cryptogram), Some(number)) =
        (value(Tag::CRYPTOGRAM), value(Tag::UNPREDICTABLE_NUMBER))
    else {
        return false;
    };
    !trace.exchanges().any(|one| {
        let sent = one
            .fields
            .iter()
            .flat_map(|fields| fields.find(Tag::UNPREDICTABLE_NUMBER));
        one.cryptogram().as_ref() == Some(&cryptogram)
            || sent.map(Tlv::hex).any(|sent| sent == number)
    })
}
