//! Turns what the issuer found into evidence.

use crate::{
    emv::{
        Hex, Masker, Tag,
        apdu::{CryptogramType, Trace, TraceSource},
        tlv,
    },
    issuer::{ArqcError, Authorization},
    model::{ArqcStatus, IssuerEvidence},
    text::join,
};

pub fn evidence(
    authorization: Option<&Authorization>,
    trace: Option<&Trace>,
    masker: &Masker,
) -> IssuerEvidence {
    let Some(authorization) = authorization else {
        return IssuerEvidence {
            arqc: ArqcStatus::None,
            causes: Vec::new(),
            request: None,
            answer: None,
            not_awaited: false,
        };
    };
    let Authorization {
        request,
        answer,
        arqc,
        is_awaited,
    } = authorization;
    let mask = |bytes: &Hex| masker.mask_tlv(bytes, &tlv::read(bytes));
    let mut causes = match (arqc, trace) {
        (Err(_), Some(trace)) => differences(request, trace, masker),
        _ => Vec::new(),
    };
    match arqc {
        Err(ArqcError::Missing(tags)) => {
            causes.push(format!("the authorization lacks {}", join(tags, ", ")))
        }
        Err(ArqcError::OtherCard(tag)) => {
            causes.push(format!("the reported {tag} is not this card's"))
        }
        Err(ArqcError::Wrong) if causes.is_empty() => {
            causes.push("the reported data gives another cryptogram".to_owned())
        }
        Ok(()) => causes.extend(trace.and_then(|trace| why_not_from_card(request, trace))),
        Err(ArqcError::Wrong) => {}
    }
    IssuerEvidence {
        arqc: if causes.is_empty() {
            ArqcStatus::Valid
        } else {
            ArqcStatus::Invalid
        },
        causes,
        request: Some(mask(request)),
        answer: answer.as_ref().map(mask),
        not_awaited: !is_awaited,
    }
}

/// The issuer can only recompute a cryptogram. That does not show that the card gave it in this
/// payment, or that it gave it as an ARQC.
fn why_not_from_card(request: &Hex, trace: &Trace) -> Option<String> {
    if trace.source != TraceSource::Probe || trace.gap.is_some() {
        return None;
    }
    let reported = tlv::read(request).find(Tag::CRYPTOGRAM)?.hex();
    let mut exchanges = trace.exchanges();
    let Some(source) = exchanges.find(|one| one.cryptogram().as_ref() == Some(&reported)) else {
        return Some("the card did not give this cryptogram in this payment".to_owned());
    };
    match source.given_cryptogram_type()? {
        CryptogramType::Arqc => None,
        other => Some(format!("the card's cryptogram is of the type {other}")),
    }
}

fn differences(request: &Hex, trace: &Trace, masker: &Masker) -> Vec<String> {
    let Some(transaction) = trace.final_transaction() else {
        return Vec::new();
    };
    let on_the_wire = transaction.values_at(transaction.cryptograms().next());
    let mut differences = Vec::new();
    for element in tlv::read(request).elements {
        let Some(wire) = on_the_wire.get(&element.tag) else {
            continue;
        };
        let passed = wire.from_terminal.as_ref().or(wire.from_card.as_ref());
        if let Some(passed) = passed.filter(|passed| **passed != element.hex()) {
            let reported = masker.value(element.tag, &element.hex());
            let passed = masker.value(element.tag, passed);
            differences.push(format!(
                "{} is {reported}, but {passed} in the exchanges",
                element.tag
            ));
        }
    }
    differences
}
